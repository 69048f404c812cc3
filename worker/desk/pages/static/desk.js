// Every page works without this script. It adds the keys and blurring, and in the queue it shows
// the next comment at once while the decision is saved behind it.

const REFRESH_MS = 4000;
const IDLE_MS = 5 * 60_000;  // after this the moderator's hold is left to run out
const TIMEOUT_MS = 15_000;
const SURPRISE_MS = 700;  // keys are ignored this long after a comment changes by itself

const $ = (selector, root = document) => root.querySelector(selector);

function setUpBlur(button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const on = document.documentElement.classList.toggle("blurred");
    button.ariaPressed = on;
    document.cookie = `flagline_blur=${Number(on)}; max-age=31536000; samesite=lax`;
  });
  document.addEventListener("click", ({ target }) => {
    const veil = target.closest(".reveal")?.parentElement;
    veil?.classList.add("revealed");
    veil?.querySelector(".comment").focus({ preventScroll: true });
  });
}

function setUpKeys(undo) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing) return;
    if (event.target.matches("select, input:not([type=checkbox])")) {
      const leavesNote = event.target.dataset.key && ["Enter", "Escape"].includes(event.key);
      if (leavesNote) $("#case").focus({ preventScroll: true });
      return;
    }
    // Go by the key's place where the layout has no plain digit or Latin letter on it.
    const isPlain = /^[a-z0-9]$/i.test(event.key);
    const key = (isPlain ? event.key : event.code.match(/^(?:Key|Digit)(.)$/)?.[1])?.toLowerCase();
    const control = $(`[data-key="${key}"]`);
    if (key === "u") undo?.();
    if (!control) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else control.click();
  });
}

// A choice made by pointer applies at once. By keyboard it waits for the button, since every
// arrow key would load a page.
function setUpFilters(form) {
  let byPointer = false;
  form.addEventListener("pointerdown", () => { byPointer = true; });
  form.addEventListener("keydown", () => { byPointer = false; });
  form.addEventListener("change", () => byPointer && form.requestSubmit());
}

function setUpQueue(form) {
  const address = form.getAttribute("action");
  let requests = Promise.resolve();
  let pending = 0;
  let unsaved = 0;
  let activeAt = Date.now();
  let surprisedAt = 0;

  const shownItem = () => $("#case").dataset.item ?? "";

  function show(element) {
    const hadFocus = !document.activeElement.closest(".actions, .bar, #filters");
    $("#case").replaceWith(element);
    element.classList.add("arrived");
    if (hadFocus) element.focus({ preventScroll: true });
    scrollTo(0, 0);
    showFirstMark();
  }

  function showFirstMark() {
    const mark = $("#case mark");
    if (mark) mark.parentElement.scrollTop = mark.offsetTop - 80;
  }

  function warn(message) {
    const notice = Object.assign(document.createElement("p"), { className: "notice review" });
    notice.textContent = message;
    $("#alert").replaceChildren(notice);
  }

  function copyFrom(page, ...selectors) {
    for (const selector of selectors) {
      const [ours, theirs] = [$(selector), $(selector, page)];
      if (ours.innerHTML !== theirs.innerHTML) ours.innerHTML = theirs.innerHTML;
    }
  }

  async function load(url, body) {
    const method = body ? "POST" : "GET";
    const response = await fetch(url, { method, body, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (new URL(response.url).pathname.endsWith("/login")) {
      unsaved = 0;
      location.assign(response.url);
    }
    if (!$("#review", page)) throw new Error("refused", { cause: $("#problem", page)?.textContent });
    return page;
  }

  // One request at a time, in order. Only the last one's answer says what is on the screen now.
  function enqueue(request) {
    pending += 1;
    requests = requests.then(request).finally(() => { pending -= 1; });
  }

  function update(page, { expected = false } = {}) {
    copyFrom(page, "#waiting", "#troubles");
    if (pending > 1) return;
    copyFrom(page, "#next");
    const theirs = $("#case", page);
    const isSame = shownItem() ? theirs.dataset.item === shownItem()
      : theirs.textContent === $("#case").textContent;
    if (isSame) return;
    if (shownItem() && !expected) {
      surprisedAt = Date.now();
      warn("The comment that you were reading was edited, deleted or taken by another moderator.");
    }
    show(theirs);
  }

  async function save(body, options, restore) {
    try {
      const page = await load(address, body);
      if (!options.keepAlert || $("#alert p", page)) copyFrom(page, "#alert");
      copyFrom(page, "#last");
      update(page, options);
    } catch (error) {
      restore?.();
      warn(`Your last action may not be saved. ${error.cause ?? "The desk did not answer. Try again."}`);
    }
  }

  function decide(button) {
    if (!shownItem() || Date.now() - surprisedAt < SURPRISE_MS) return;
    const body = new URLSearchParams(new FormData(form, button));
    const decided = $("#case");
    const loading = Object.assign(document.createElement("section"), { id: "case", tabIndex: -1 });
    loading.className = "card";
    show($("#next").content.firstElementChild ?? loading);
    $("#alert").replaceChildren();
    body.set("keep", shownItem());
    unsaved += 1;
    enqueue(async () => {
      await save(body, { keepAlert: true }, () => show(decided));
      unsaved -= 1;
    });
  }

  // What there is to take back is known only once the earlier requests are answered.
  function takeBack(action = null) {
    enqueue(() => {
      action ??= $("#undo")?.value;
      const body = new URLSearchParams({ action, csrf: form.elements.csrf.value });
      return action && save(body, { expected: true });
    });
  }

  function refresh() {
    const isWatched = shownItem() ? Date.now() - activeAt < IDLE_MS : !document.hidden;
    if (pending || !isWatched) return;
    enqueue(() => load(`${address}&keep=${shownItem()}`).then(update, () => {}));
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.submitter.closest(".actions")) decide(event.submitter);
    else takeBack(event.submitter.id === "undo" ? null : event.submitter.value);
  });
  // The second click of a double click would decide a comment that nobody has read.
  $(".actions").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  for (const type of ["keydown", "pointermove", "pointerdown"]) {
    addEventListener(type, () => { activeAt = Date.now(); });
  }
  addEventListener("beforeunload", (event) => unsaved > 0 && event.preventDefault());
  setInterval(refresh, REFRESH_MS);

  const isNarrow = matchMedia("(max-width: 44rem)");
  (isNarrow.onchange = () => { $("#filters").open = !isNarrow.matches; })();
  showFirstMark();
  return takeBack;
}

if ($("#blur")) setUpBlur($("#blur"));
document.querySelectorAll("[data-live]").forEach(setUpFilters);
setUpKeys($("#review") && setUpQueue($("#review")));

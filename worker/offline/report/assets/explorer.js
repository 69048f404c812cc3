// The controls. They only look up what was computed for each stop of the slider.

const views = JSON.parse(document.getElementById("views").textContent);
const element = (id) => document.getElementById(id);
const slider = element("threshold");
const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "-");

const chosenView = () => views[element("community").selectedIndex];
const chosenScore = () => chosenView().scores[element("score").selectedIndex];

function offer(id, names) {
  const select = element(id);
  const previous = select.value;
  select.replaceChildren(...names.map((name) => new Option(name)));
  select.selectedIndex = Math.max(0, names.indexOf(previous));
  select.parentElement.hidden = names.length < 2;
}

function showCommunity() {
  const template = document.querySelectorAll("template.view")[element("community").selectedIndex];
  for (const part of template.content.cloneNode(true).children) {
    element(part.dataset.for).replaceChildren(...part.children);
  }
  offer("score", chosenView().scores.map((score) => score.name));
  showScore();
}

function showScore() {
  const score = chosenScore();
  slider.max = score.stops.length - 1;
  element("reset").textContent = `Reset to ${score.stops[score.now] ?? "never"}`;
  element("paste").hidden = !score.snippets.length;
  element("counted").textContent =
    score.name === "toxic"
      ? "The counts are whole verdicts, from every score and rule."
      : `Reviews and hides are whole verdicts. The other counts are for ${score.name} alone.`;
  document.querySelectorAll(".labelled").forEach((tile) => (tile.hidden = !score.coverage));
  drawCharts(chosenView(), score);
  reset();
}

function reset() {
  slider.value = chosenScore().now;
  showStop();
}

function showStop() {
  const { comments, days } = chosenView();
  const score = chosenScore();
  const stop = slider.valueAsNumber;
  const at = (name) => score[name]?.[stop];
  const load = (name) =>
    percent(at(name) / comments) + (days ? ` · ${count(at(name) / days)} a day` : "");
  const about = score.coverage === "sample" ? "about " : "";
  const abuse = score.name === "toxic" ? "abusive" : score.name;
  const tiles = {
    review: [count(at("review")), load("review")],
    hide: [count(at("hide")), load("hide")],
    precision: [percent(at("precision") ?? NaN), "of flags are right"],
    recall: [percent(at("recall") ?? NaN), about ? "caught, by the sample" : "caught"],
    false_flags: [
      count(at("false_flags")),
      `of ${about}${count(at("false_flags") + at("passed"))} clean`,
    ],
    missed: [count(at("missed")), `of ${about}${count(at("missed") + at("caught"))} ${abuse}`],
  };
  if (score.coverage === "flags") {
    const upheld = count(score.caught[score.now]);
    tiles.recall = ["unknown", "allowed comments have no labels"];
    tiles.missed = ["unknown", `${count(at("caught"))} of ${upheld} right flags stay`];
    tiles.false_flags[1] = "among the labelled flags";
    if (stop < score.now) {
      tiles.precision = tiles.false_flags = tiles.missed = ["unknown", "new flags have no labels"];
    }
  }
  for (const [name, [figure, note]] of Object.entries(tiles)) {
    element(name).textContent = figure;
    element(`${name}-note`).textContent = note;
  }
  element("threshold-value").textContent = slider.ariaValueText = at("stops") ?? "never";
  element("snippet").textContent = at("snippets") ?? "";
  element("reset").disabled = stop === score.now;
  element("copy").textContent = "Copy";
  markThreshold(at("stops") ?? 1);
}

async function copy() {
  await navigator.clipboard.writeText(element("snippet").textContent);
  element("copy").textContent = "Copied";
}

const redraw = () => drawCharts(chosenView(), chosenScore());

element("community").onchange = showCommunity;
element("score").onchange = showScore;
element("reset").onclick = reset;
element("copy").onclick = copy;
element("copy").hidden = !navigator.clipboard;
slider.oninput = showStop;
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = redraw;

// A browser may put back a control's value after Back, and it sends no event for that.
window.onpageshow = () => setTimeout(showStop);

offer("community", views.map((view) => view.community ?? "All communities"));
showCommunity();

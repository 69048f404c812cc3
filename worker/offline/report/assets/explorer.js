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
      ? "The counts are whole verdicts, from every score and blocked phrase."
      : `Reviews and hides are whole verdicts. The other counts are for ${score.name} alone.`;
  document.querySelectorAll(".labelled").forEach((tile) => (tile.hidden = !score.quality));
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
  const at = (name) => score[name][stop];
  const load = (name) =>
    percent(at(name) / comments) + (days ? ` · ${count(at(name) / days)} a day` : "");
  const tiles = {
    review: [count, load("review")],
    hide: [count, load("hide")],
    false_flags: [count, `of ${count(at("false_flags") + at("passed"))} clean`],
    missed: [count, `of ${count(at("missed") + at("caught"))} ${score.name}`],
    precision: [percent, "of flags are right"],
    recall: [percent, score.flags_only ? "of confirmed flags stay" : "are caught"],
  };
  for (const [name, [format, note]] of Object.entries(tiles)) {
    element(name).textContent = format(at(name));
    element(`${name}-note`).textContent = note;
  }
  if (score.flags_only && stop < score.now) {
    for (const name of ["false_flags", "missed", "precision", "recall"]) {
      element(name).textContent = "-";
      element(`${name}-note`).textContent = "new flags have no labels";
    }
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

offer("community", views.map((view) => view.community ?? "All communities"));
showCommunity();

// The charts, on uPlot. `drawCharts` replaces them all; `markThreshold` moves their markers.

const HEIGHT = 190;
const UNIT = { time: false, range: [0, 1] };

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const decimal = (value) => (value == null ? "-" : value.toFixed(3));

let plots = [];
let marked = 0;

function drawCharts(view, score) {
  plots.forEach((chart) => chart.destroy());
  plots = [];
  const quality = score.quality?.curve && score.quality;
  const charts = {
    distribution: distribution(score),
    timeline: timeline(view),
    "precision-recall":
      quality && curve(quality, "recall", "precision", "average_precision", "Average"),
    roc: quality && curve(quality, "false_flag_rate", "recall", "auc", "AUC"),
    kappa: quality && curve(quality, "false_flag_rate", "kappa", "auk", "AUK"),
    calibration: quality && calibration(quality.calibration),
  };
  const missing = document.getElementById("no-curves");
  missing.hidden = Boolean(quality);
  missing.textContent = `There are no curves or calibration, because ${whyNoCurves(score)}.`;
  // Every card is shown or hidden first, since that sets the width of its neighbours.
  for (const [id, chart] of Object.entries(charts)) document.getElementById(id).hidden = !chart;
  for (const [id, chart] of Object.entries(charts)) if (chart) plot(id, chart);
}

function whyNoCurves({ quality, coverage, name }) {
  if (!quality) return `none of these comments has a label for ${name}`;
  if (coverage === "flags") return "the labels cover only flagged comments";
  return "all the labels are the same, and a curve needs both kinds";
}

function markThreshold(threshold) {
  marked = threshold;
  plots.forEach((chart) => chart.redraw(false, true));
}

// `read(index)` gives the values under the pointer. A chart without `data` has only its note.
function plot(id, { note, data, draw, read, binned, x, y, ...options }) {
  const card = document.getElementById(id);
  const holder = card.querySelector(".plot");
  const reading = card.querySelector(".reading");
  card.querySelector(".about").textContent = note;
  reading.replaceChildren();
  if (!data) return;
  const keys = options.series.filter((series) => series.key).map(({ label, key }) => {
    const span = Object.assign(document.createElement("span"), { className: "key" });
    span.style.setProperty("--key", key);
    span.append(label);
    return span;
  });
  const show = ({ cursor: { idxs } }) =>
    reading.replaceChildren(...(idxs?.[0] == null ? keys : [read(idxs[0])]));
  // A bin starts at its point, so the nearest point is the next bin's for half of its width.
  const dataIdx = (_, series, nearest, at) =>
    binned && nearest > 0 && data[0][nearest] > at ? nearest - 1 : nearest;
  reading.replaceChildren(...keys);
  const axis = {
    stroke: colour("faint"),
    font: "11px system-ui, sans-serif",
    labelFont: "11px system-ui, sans-serif",
    labelSize: 16,
    grid: { stroke: colour("line"), width: 1 },
    ticks: { show: false },
  };
  const shared = {
    width: holder.clientWidth,
    height: HEIGHT,
    padding: [8, 18, 0, 0],
    cursor: { drag: { x: false }, y: false, dataIdx, ...(binned && { points: { show: false } }) },
    axes: [{ ...axis, size: 24, ...x }, { ...axis, size: 36, ...y }],
    hooks: { draw: draw ? [draw] : [], setCursor: [show] },
  };
  plots.push(new uPlot({ ...shared, ...options }, data, holder));
}

function area(label, tone, more) {
  const stroke = colour(tone);
  return { label, stroke, fill: `${stroke}26`, width: 2, points: { show: false }, ...more };
}

function distribution({ histogram, name }) {
  const classes = Object.entries(histogram);
  const bins = classes[0]?.[1].length;
  if (!bins) return { note: "There are no comments to show." };
  const tones = { unlabelled: "faint", clean: "allow-fill", toxic: "hide-fill" };
  const title = (kind) => (kind === "toxic" ? name : kind);
  const paths = uPlot.paths.stepped({ align: 1 });
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  return {
    note: `Comments by their score for ${name}, on a logarithmic scale`,
    binned: true,
    read(index) {
      const bin = Math.min(index, bins - 1);
      const parts = classes.map(([kind, counts]) => `${count(counts[bin])} ${title(kind)}`);
      return `${(bin / bins).toFixed(2)} to ${((bin + 1) / bins).toFixed(2)}: ${parts.join(", ")}`;
    },
    data: [
      Array.from({ length: bins + 1 }, (_, bin) => bin / bins),
      ...classes.map(([, counts]) => [...counts, counts.at(-1)]),
    ],
    series: [
      { label: "score" },
      ...classes.map(([kind]) => area(title(kind), tones[kind], { paths, key: colour(tones[kind]) })),
    ],
    scales: { x: UNIT, y: { distr: 4, range: (_, low, high) => [0, high * 1.5] } },
    y: {
      splits: (_, axis, low, high) =>
        [0, ...Array.from({ length: Math.log10(high) }, (_, power) => 10 ** (power + 1))],
      filter: (_, splits) => splits,
      values: (_, splits) => splits.map(compact.format),
    },
    draw({ ctx, bbox }) {
      ctx.fillStyle = colour("accent");
      const left = bbox.left + marked * bbox.width - uPlot.pxRatio;
      ctx.fillRect(left, bbox.top, 2 * uPlot.pxRatio, bbox.height);
    },
  };
}

function timeline({ comments, timeline: { times, step, review, hide, untimed, strays } }) {
  const gaps = [
    untimed ? ` ${count(untimed)} of ${count(comments)} comments have no time (created_at).` : "",
    strays ? ` Left out for a time far from all others: ${count(strays)}.` : "",
  ].join("");
  if (!times) return { note: `There is no chart, as too few comments have a time.${gaps}` };
  const paths = uPlot.paths.bars({ align: 1, size: [0.8] });
  const bars = (label) => {
    const fill = colour(`${label}-fill`);
    return area(label, `${label}-fill`, { paths, width: 0, fill, key: fill });
  };
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]].find(
    ([seconds]) => step >= seconds,
  );
  return {
    note: `Per ${step > size ? `${step / size} ${unit}s` : unit}, at the present thresholds, in UTC.${gaps}`,
    binned: true,
    read(bin) {
      const start = new Date(times[bin] * 1000).toISOString().slice(0, step < 60 ? 19 : 16);
      return `From ${start.replace("T", " ")}: ${count(review[bin])} review, ${count(hide[bin])} hide`;
    },
    data: [times, review.map((reviews, bin) => reviews + hide[bin]), hide],
    series: [{ label: "time" }, bars("review"), bars("hide")],
    scales: {
      x: { range: [times[0], times.at(-1) + step] },
      y: { range: (_, low, high) => [0, Math.max(high, 4) * 1.1] },
    },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    x: { space: 70, values: [[86400, "{D} {MMM}"], [60, "{WWW} {HH}:{mm}"], [0, "{HH}:{mm}:{ss}"]] },
    y: { size: 48 },
  };
}

function curve(quality, across, up, figure, name) {
  const { threshold, [across]: xs, [up]: ys } = quality.curve;
  const [low, high] = quality.intervals[figure].map(decimal);
  const label = across.replaceAll("_", " ");
  return {
    note: `${name} ${decimal(quality[figure])} (${low} to ${high})`,
    data: [xs, ys],
    read: (point) =>
      `Threshold ${threshold[point]?.toPrecision(3) ?? "never"}: ` +
      `${label} ${decimal(xs[point])}, ${up} ${decimal(ys[point])}`,
    series: [{ label }, area(up, "accent")],
    scales: { x: UNIT, y: { range: (_, lowest) => [lowest < -0.05 ? -1 : 0, 1] } },
    x: { label },
    y: { label: up },
    draw(chart) {
      const point = threshold.findLastIndex((level) => level == null || level >= marked);
      if (ys[point] == null) return;
      const { ctx } = chart;
      const centre = [chart.valToPos(xs[point], "x", true), chart.valToPos(ys[point], "y", true)];
      ctx.fillStyle = colour("accent");
      ctx.beginPath();
      ctx.arc(...centre, 5 * uPlot.pxRatio, 0, 2 * Math.PI);
      ctx.fill();
    },
  };
}

function calibration({ comments, promised, observed, error }) {
  const filled = (values) => values.filter((_, bin) => comments[bin]);
  const scores = [0, ...filled(promised), 1];
  return {
    note: `Mean error ${decimal(error)}; dashed is perfect`,
    data: [scores, scores, [null, ...filled(observed), null]],
    read(index) {
      const bin = Math.min(Math.max(index, 1), scores.length - 2) - 1;
      const [size, score, share] = [comments, promised, observed].map((all) => filled(all)[bin]);
      return `${count(size)} comments: mean score ${decimal(score)}, observed ${decimal(share)}`;
    },
    series: [
      {},
      area("perfect", "faint", { fill: null, width: 1, dash: [4, 4] }),
      area("observed", "accent", { fill: null, points: { show: true, size: 6 } }),
    ],
    scales: { x: UNIT, y: UNIT },
    x: { label: "score" },
    y: { label: "observed share" },
  };
}

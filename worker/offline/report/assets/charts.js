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
    timeline: view.timeline && timeline(view.timeline),
    "precision-recall":
      quality && curve(quality, "recall", "precision", "average_precision", "Average precision"),
    roc: quality && curve(quality, "false_flag_rate", "recall", "auc", "AUC"),
    kappa: quality && curve(quality, "false_flag_rate", "kappa", "auk", "AUK"),
    calibration: quality && calibration(quality.calibration),
  };
  // Every card is shown or hidden first, since that sets the width of its neighbours.
  for (const [id, chart] of Object.entries(charts)) document.getElementById(id).hidden = !chart;
  for (const [id, chart] of Object.entries(charts)) if (chart) plot(id, chart);
}

function markThreshold(threshold) {
  marked = threshold;
  plots.forEach((chart) => chart.redraw(false, true));
}

function plot(id, { note, data, draw, x, y, ...options }) {
  const card = document.getElementById(id);
  const holder = card.querySelector(".plot");
  card.querySelector(".note").textContent = note;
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
    cursor: { drag: { x: false }, y: false },
    axes: [{ ...axis, size: 24, ...x }, { ...axis, size: 36, ...y }],
    hooks: { draw: draw ? [draw] : [] },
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
  if (!bins) return null;
  const tones = { unlabelled: "faint", clean: "clean", toxic: "toxic" };
  const paths = uPlot.paths.stepped({ align: 1 });
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  return {
    note: "Comments by score, on a logarithmic scale",
    data: [
      Array.from({ length: bins + 1 }, (_, bin) => bin / bins),
      ...classes.map(([, counts]) => [...counts, counts.at(-1)]),
    ],
    series: [
      { label: "score" },
      ...classes.map(([kind]) => area(kind === "toxic" ? name : kind, tones[kind], { paths })),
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

function timeline({ times, step, review, hide }) {
  const paths = uPlot.paths.bars({ align: 1, size: [0.8] });
  const bars = (label, tone, counts) =>
    area(label, tone, { paths, width: 0, fill: colour(tone), value: (...at) => counts[at[3]] ?? "--" });
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]].find(
    ([seconds]) => step >= seconds,
  );
  return {
    note: `Per ${step > size ? `${step / size} ${unit}s` : unit}, at the present thresholds, in UTC`,
    data: [times, review.map((reviews, bin) => reviews + hide[bin]), hide],
    series: [{ label: "time" }, bars("review", "review", review), bars("hide", "toxic", hide)],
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
    series: [{ label }, area(up, "accent")],
    scales: { x: UNIT, y: { range: (_, lowest) => [lowest < -0.05 ? -1 : 0, 1] } },
    x: { label },
    y: { label: up },
    legend: { show: false },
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
    series: [
      {},
      area("perfect", "faint", { fill: null, width: 1, dash: [4, 4] }),
      area("observed", "accent", { fill: null, points: { show: true, size: 6 } }),
    ],
    scales: { x: UNIT, y: UNIT },
    x: { label: "score" },
    y: { label: "observed share" },
    legend: { show: false },
  };
}

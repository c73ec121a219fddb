// Latency against accuracy, by stage and by input size.
/** @import { Dataset, Scored } from "report/data.js" */
/** @import { Axis } from "report/plot.js" */
import { figures } from "report/data.js";
import { add, finding, remark } from "report/dom.js";
import { distinct, highest, hundredfold, millis, points, shorten } from "report/format.js";
import { bars, GREY, guide, isWideRange, line, look, MOST_LINES, plain, plot } from "report/plot.js";
import { firstRuns, plainTable } from "report/tables.js";

const MOST_NUMBERED = 24;

/** @type {(parent: HTMLElement, data: Dataset, draw: (runs: Scored[]) => void) => void} No two machines share a chart. */
function eachHardware(parent, data, draw) {
  const timed = data.scored.filter((run) => run.row.total_ms !== null);
  const names = distinct(timed.map((run) => run.row.key.hardware));
  for (const name of names) {
    if (names.length > 1) add(parent, "h4", {}, `On ${name}`);
    draw(timed.filter((run) => run.row.key.hardware === name));
  }
}

/** @type {(title: string, times: number[]) => Axis} */
const timeAxis = (title, times) =>
  isWideRange(times) ? { title: `${title} (log scale)`, type: "log", minorloglabels: "complete" } : { title };

/** @type {(own: Scored[], all: Scored[]) => object} */
const numbered = (own, all) => ({
  mode: "markers+text",
  text: own.map((run) => (all.indexOf(run) < MOST_NUMBERED ? String(all.indexOf(run) + 1) : "")),
  hovertext: own.map((run) => plain(run.name)),
  ...{ textposition: "top right", cliponaxis: false, hoverinfo: "text" },
});

/** @type {(parent: HTMLElement, data: Dataset, runs: Scored[], time: (run: Scored) => number, title: string) => void} */
function frontChart(parent, data, runs, time, title) {
  const models = distinct(data.every.filter((run) => run.row.total_ms).map((run) => run.row.key.model));
  /** @type {(own: Scored[]) => object} */
  const placed = (own) => ({ x: own.map(time), y: own.map((run) => hundredfold(run.row.map)) });
  const front = runs.filter((run) => run.on_front).sort((a, b) => time(a) - time(b));
  const steps = {
    ...placed(front),
    mode: "lines",
    line: { shape: "hv", color: GREY, width: 1 },
    showlegend: false,
    hoverinfo: "skip",
  };
  const marks = distinct(runs.map((run) => run.row.key.model)).map((model) => {
    const [own, { color, symbol }] = [runs.filter((run) => run.row.key.model === model), look(models.indexOf(model))];
    const marker = {
      color,
      size: 11,
      symbol: own.map((run) => symbol + (run.on_front ? "" : "-open")),
      line: { width: 2, color },
    };
    return {
      ...placed(own),
      ...numbered(own, runs),
      marker,
      name: plain(shorten(model, 30)),
      showlegend: models.length <= MOST_LINES,
    };
  });
  const baseline = data.every.find((run) => run.row.kind === "baseline");
  const floor = baseline
    ? [guide("y", 100 * (baseline.row.map ?? 0), `best baseline: ${points(baseline.row.map)}`)]
    : [];
  plot(parent, [steps, ...marks], timeAxis(title, runs.map(time)), { title: figures.map }, floor);
  remark(parent, "Filled marks are on the front. It takes a model with native preprocessing where that was run.");
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export const drawFront = (parent, data) =>
  eachHardware(parent, data, (runs) => {
    const isPaired = runs.every((run) => run.is_paired);
    /** @type {(run: Scored) => number} */
    const time = ({ row }) => (isPaired ? row.head_to_head_ms : row.total_ms) ?? 0;
    const [title, grid] = [
      `${figures[isPaired ? "head_to_head_ms" : "total_ms"]}, ms`,
      add(parent, "div", { class: "grid" }),
    ];
    frontChart(add(grid, "div"), data, runs, time, title);
    const beside = add(grid, "div");
    const rows = firstRuns(beside, runs, MOST_NUMBERED).map((run, place) => [
      `${place + 1}. ${run.name}`,
      ...[millis(time(run)), points(run.row.map), run.outcome],
    ]);
    plainTable(beside, "The chart's figures", ["run", title.replace(" ", "\n"), figures.map, "verdict"], rows);
  });

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export const drawStages = (parent, data) =>
  eachHardware(parent, data, (runs) => {
    const rows = firstRuns(parent, runs, MOST_NUMBERED).map(({ name, row }) => ({
      name,
      values: [row.preprocess_ms ?? 0, row.inference_ms ?? 0, row.postprocess_ms ?? 0],
    }));
    bars(parent, ["preprocess", "inference", "postprocess"], rows, millis);
  });

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawSizes(parent, data) {
  const runs = data.scored.filter((run) => run.row.key.image_size);
  const sizes = distinct(runs.map((run) => run.row.key.image_size ?? 0)).sort((a, b) => a - b);
  if (sizes.length < 2) return;
  const series = firstRuns(parent, distinct(runs.map((run) => run.series)), MOST_LINES).map((name) => ({
    name,
    rows: sizes.map((size) => runs.find((run) => run.series === name && run.row.key.image_size === size)?.row),
  }));
  const measured = series[0].rows.flatMap((row) => row ?? []);
  const [best, worst] = [1, -1].map((sign) => highest(measured, (row) => sign * (row.map ?? 0)));
  const contrast = best === worst ? "" : `, against ${points(worst.map)} at ${worst.key.image_size}`;
  finding(
    parent,
    `${series[0].name} is most accurate at ${best.key.image_size} pixels: ${points(best.map)} mAP${contrast}.`,
  );
  const lines = series.map(({ name, rows }, place) =>
    line(
      name,
      place,
      rows.map((row, at) => [sizes[at], hundredfold(row?.map)]),
    ),
  );
  plot(parent, lines, { title: "input size, pixels", tickvals: sizes, rangemode: "normal" }, { title: figures.map });
  const cells = series.map(({ name, rows }) => [
    name,
    ...rows.map((row) =>
      row ? [points(row.map), millis(row.head_to_head_ms ?? row.total_ms) || "untimed"].join(", ") : "",
    ),
  ]);
  plainTable(parent, "Input sizes", ["run", ...sizes.map((size) => `${size}:\nmAP, ms`)], cells);
}

// The first screen's chart: the very figures that the verdict judges, with their limits.

/** @import { Dataset, Scored } from "report/data.js" */
/** @import { RunLine } from "report/shapes.js" */
import { figures, isOn } from "report/data.js";
import { add, remark } from "report/dom.js";
import { distinct, highest, hundredfold, points, shorten } from "report/format.js";
import { bars, guide, MOST_LINES, plain, plot, timeAxis } from "report/plot.js";
import { judgedRuns, MOST_NAMED } from "report/verdict.js";

const [HEIGHT, MOST_NUMBERED, LONGEST_LABEL] = [330, 24, 18];
// About half of a letter's width and height, as shares of the chart's.
const [LETTER, LINE] = [0.008, 0.05];
const LOOKS = {
  recommended: { color: "#009e73", symbol: "star", size: 18 },
  pass: { color: "#009e73", symbol: "circle", size: 11 },
  unsure: { color: "#e69f00", symbol: "diamond", size: 11 },
  fail: { color: "#d55e00", symbol: "x", size: 11 },
};

/** @type {(values: (number | null)[][], color: string) => object} Each has its value and its interval's ends. */
const whiskers = (values, color) => ({
  array: values.map(([value, , high]) => (high ?? value ?? 0) - (value ?? 0)),
  arrayminus: values.map(([value, low]) => (value ?? 0) - (low ?? value ?? 0)),
  ...{ color: `${color}80`, symmetric: false, thickness: 1, width: 0 },
});

/** @type {(data: Dataset, listed: RunLine[], run: Scored) => string} Beyond a few runs, the numbers of the table below. */
function labelOf(data, listed, run) {
  const number = listed.findIndex((own) => own.id === run.id) + 1;
  const name = plain(shorten(run.name, LONGEST_LABEL));
  if (run.row.recommended) return `<b>Ship${run.name.length <= LONGEST_LABEL ? ` ${name}` : ""}</b>`;
  const label = listed.length <= MOST_NAMED ? name : number <= MOST_NUMBERED ? String(number) : "";
  return data.summary.answers.some((answer) => answer.run === run.place) ? `<b>${label}</b>` : label;
}

/**
 * Each label goes to the corner of its mark that is furthest from the other marks and labels.
 * @type {(marks: number[][]) => string[]} Each has its x and y, which run from 0 to 1, and its label's length.
 */
function corners(marks) {
  const taken = marks.map(([x, y]) => [x, y, LETTER]);
  return marks.map(([x, y, letters], mark) => {
    const reach = LETTER * (letters + 1);
    const sides = [1, -1].filter((side) => Math.abs(x + 2 * side * reach - 0.5) < 0.55);
    const places = sides.flatMap((side) => [1, -1].map((height) => [x + side * reach, y + height * LINE]));
    const others = taken.filter((_, place) => place !== mark);
    /** @type {(place: number[]) => number} */
    const room = ([left, top]) =>
      Math.min(
        2,
        ...others.map(([a, b, own]) => Math.max(Math.abs(a - left) / (reach + own), Math.abs(b - top) / LINE)),
      );
    const [left, top] = highest(places, room);
    taken.push([left, top, reach]);
    return `${top > y ? "top" : "bottom"} ${left > x ? "right" : "left"}`;
  });
}

/** @type {(parent: HTMLElement, data: Dataset, runs: Scored[]) => void} */
function drawChart(parent, data, runs) {
  const { most_p95_ms: most, least_map: least } = data.summary;
  const times = [...runs.map(({ row }) => row.judged_p95_ms ?? 0), ...(most ? [most] : [])];
  const axis = timeAxis(`${figures.judged_p95_ms}, ms`, times);
  const [shortest, longest] = axis.type
    ? [Math.min(...times), Math.max(...times)].map(Math.log)
    : [0, Math.max(...times)];
  const top = Math.max(least ?? 0, ...runs.map(({ row }) => row.map_high ?? row.map ?? 0)) || 1;
  const listed = judgedRuns(data);
  const labels = runs.map((run) => labelOf(data, listed, run));
  const positions = corners(
    runs.map(({ row }, place) => [
      ((axis.type ? Math.log(times[place]) : times[place]) - shortest) / (longest - shortest),
      (row.map_corrected ?? row.map ?? 0) / top,
      Math.min(LONGEST_LABEL + 5, labels[place].replace(/<.*?>/g, "").length),
    ]),
  );
  const traces = Object.entries(LOOKS).flatMap(([outcome, marker]) => {
    const own = runs.filter((run) => run.outcome === outcome);
    const x = own.map(({ row }) => [row.judged_p95_ms, row.total_p95_ms_low, row.total_p95_ms_high]);
    const y = own.map(({ row }) => [row.map_corrected ?? row.map, row.map_low, row.map_high].map(hundredfold));
    const trace = {
      name: own[0]?.row.recommended ? plain(`Ship ${shorten(own[0].name, 48)}`) : outcome,
      ...{ marker, mode: "markers+text", cliponaxis: false, hoverinfo: "text" },
      ...{ x: x.map(([value]) => value), y: y.map(([value]) => value) },
      ...{ error_x: whiskers(x, marker.color), error_y: whiskers(y, marker.color) },
      text: own.map((run) => labels[runs.indexOf(run)]),
      textposition: own.map((run) => positions[runs.indexOf(run)]),
      hovertext: own.map((run) => plain(run.name)),
    };
    return own.length ? [trace] : [];
  });
  const limits = [
    ...(most ? [guide("x", most, `at most ${most} ms`)] : []),
    ...(least ? [guide("y", 100 * least, `at least ${points(least)}`)] : []),
  ];
  const hasIntervals = runs.some(({ row }) => row.map_corrected !== null);
  plot(
    parent,
    traces,
    axis,
    { title: hasIntervals ? figures.map_corrected : figures.map, range: [0, 112 * top] },
    limits,
    HEIGHT,
  );
}

/** @type {(parent: HTMLElement, data: Dataset) => void} No two machines share a chart. */
export function drawChoice(parent, data) {
  const here = data.every.filter((run) => isOn(run, data.hardware));
  const timed = here.filter((run) => run.row.judged_p95_ms !== null && run.outcome in LOOKS);
  const machines = distinct(timed.map(({ row }) => row.key.hardware));
  for (const name of machines) {
    if (machines.length > 1) add(parent, "h3", {}, `On ${name}`);
    drawChart(
      parent,
      data,
      timed.filter(({ row }) => row.key.hardware === name),
    );
  }
  if (timed.length)
    return void remark(
      parent,
      "Up and to the left is better. Thin lines are 95% intervals, and dotted lines your limits.",
    );
  const rows = here.slice(0, MOST_LINES).map(({ name, row }) => ({ name, values: [row.map ?? 0] }));
  bars(parent, [figures.map], rows, points);
  if (rows.length) remark(parent, "No run was timed, so latency is not shown.");
}

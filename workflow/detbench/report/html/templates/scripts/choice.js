// The first screen's chart: the very figures that the verdict judges, with their limits.

/** @import { Dataset, Scored } from "report/data.js" */
import { figures, isOn } from "report/data.js";
import { add, remark } from "report/dom.js";
import { distinct, hundredfold, points, shorten } from "report/format.js";
import { bars, guide, MOST_LINES, plain, plot, timeAxis } from "report/plot.js";
import { judgedRuns, MOST_NAMED } from "report/verdict.js";

const [HEIGHT, MOST_NUMBERED] = [330, 24];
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

/** @type {(data: Dataset, run: Scored) => string} Beyond a few runs, the numbers of the table below. */
function labelOf(data, run) {
  const [listed, name] = [judgedRuns(data), plain(shorten(run.name, 36))];
  const number = listed.findIndex((own) => own.id === run.id) + 1;
  if (run.row.recommended) return `<b>Ship ${name}</b>`;
  if (data.summary.answers.some((answer) => answer.run === run.place)) return `<b>Nearest: ${name}</b>`;
  return listed.length <= MOST_NAMED ? name : number <= MOST_NUMBERED ? String(number) : "";
}

/** @type {(parent: HTMLElement, data: Dataset, runs: Scored[]) => void} */
function drawChart(parent, data, runs) {
  const { most_p95_ms: most, least_map: least } = data.summary;
  const times = [...runs.map(({ row }) => row.judged_p95_ms ?? 0), ...(most ? [most] : [])];
  const axis = timeAxis(`${figures.judged_p95_ms}, ms`, times);
  const middle = axis.type ? Math.sqrt(Math.min(...times) * Math.max(...times)) : Math.max(...times) / 2;
  const traces = Object.entries(LOOKS).flatMap(([outcome, marker]) => {
    const own = runs.filter((run) => run.outcome === outcome);
    const x = own.map(({ row }) => [row.judged_p95_ms, row.total_p95_ms_low, row.total_p95_ms_high]);
    const y = own.map(({ row }) => [row.map_corrected ?? row.map, row.map_low, row.map_high].map(hundredfold));
    const trace = {
      ...{ name: outcome, marker, mode: "markers+text", cliponaxis: false, hoverinfo: "text" },
      ...{ x: x.map(([value]) => value), y: y.map(([value]) => value) },
      ...{ error_x: whiskers(x, marker.color), error_y: whiskers(y, marker.color) },
      text: own.map((run) => labelOf(data, run)),
      textposition: x.map(([value]) => ((value ?? 0) > middle ? "top left" : "top right")),
      hovertext: own.map((run) => plain(run.name)),
    };
    return own.length ? [trace] : [];
  });
  const limits = [
    ...(most ? [guide("x", most, `at most ${most} ms`)] : []),
    ...(least ? [guide("y", 100 * least, `at least ${points(least)}`)] : []),
  ];
  const hasIntervals = runs.some(({ row }) => row.map_corrected !== null);
  plot(parent, traces, axis, { title: hasIntervals ? figures.map_corrected : figures.map }, limits, HEIGHT);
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

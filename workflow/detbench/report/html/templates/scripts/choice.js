// The first screen's chart: the very figures that the verdict judges, with their limits.

/** @import { Overview } from "report/data.js" */
/** @import { RunLine, Summary } from "report/shapes.js" */
import { figures, isOn } from "report/data.js";
import { add, remark } from "report/dom.js";
import { distinct, hundredfold, points, shorten } from "report/format.js";
import { bars, isWideRange, MOST_LINES } from "report/plot.js";
import { scatter } from "report/scatter.js";
import { judgedRuns, MOST_NAMED } from "report/verdict.js";

const [MOST_NUMBERED, LONGEST_LABEL, LONGEST_WINNER] = [16, 24, 41];
/** @type {Record<string, string>} */
const SIGNS = { recommended: "★", pass: "●", unsure: "◆", fail: "✕" };

/** @type {(summary: Summary, listed: RunLine[], run: RunLine) => string} Beyond a few runs, their numbers in the table. */
function labelOf({ answers, runs }, listed, run) {
  const answer = answers.find((own) => runs[own.run] === run);
  if (answer && run.row.recommended) return shorten(answer.headline, LONGEST_WINNER);
  const number = listed.indexOf(run) + 1;
  return listed.length <= MOST_NAMED ? shorten(run.name, LONGEST_LABEL) : number <= MOST_NUMBERED ? String(number) : "";
}

/** @type {(parent: HTMLElement, data: Overview, listed: RunLine[], runs: RunLine[]) => void} */
function drawChart(parent, { summary }, listed, runs) {
  const { most_p95_ms: most, least_map: least } = summary;
  const isLog = isWideRange([...runs.map(({ row }) => row.judged_p95_ms ?? 0), ...(most ? [most] : [])]);
  const marks = runs.map((run) => ({
    x: [run.row.judged_p95_ms, run.row.total_p95_ms_low, run.row.total_p95_ms_high],
    y: [run.row.map_corrected ?? run.row.map, run.row.map_low, run.row.map_high].map(hundredfold),
    ...{ sign: SIGNS[run.outcome], style: run.outcome, label: labelOf(summary, listed, run), name: run.name },
  }));
  const accuracy = runs.some(({ row }) => row.map_corrected !== null) ? figures.map_corrected : figures.map;
  scatter(
    parent,
    marks,
    {
      title: `${figures.judged_p95_ms}, ms${isLog ? " (log scale)" : ""}`,
      limit: most,
      limitText: `at most ${most} ms`,
      isLog,
    },
    { title: accuracy, limit: hundredfold(least), limitText: `at least ${points(least)}` },
  );
}

/** @type {(parent: HTMLElement, data: Overview) => void} No two machines share a chart. */
export function drawChoice(parent, data) {
  const listed = judgedRuns(data);
  const timed = listed.filter(({ row, outcome }) => row.judged_p95_ms !== null && row.map !== null && outcome in SIGNS);
  const machines = distinct(timed.map(({ row }) => row.key.hardware));
  for (const name of machines) {
    if (machines.length > 1) add(parent, "h3", {}, `On ${name}`);
    drawChart(
      parent,
      data,
      listed,
      timed.filter(({ row }) => row.key.hardware === name),
    );
  }
  if (timed.length) {
    const key = distinct(timed.map((run) => `${SIGNS[run.outcome]} ${run.outcome}`)).join(", ");
    return void remark(parent, `${key}. Up and left is better. Thin lines are 95% intervals.`);
  }
  const scored = data.summary.runs.filter((run) => run.row.map !== null && isOn(run, data.hardware));
  const rows = scored.slice(0, MOST_LINES).map(({ name, row }) => ({ name, values: [row.map ?? 0] }));
  bars(parent, [figures.map], rows, points);
  if (rows.length) remark(parent, "No run was timed, so latency is not shown.");
}

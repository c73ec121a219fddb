// The table of runs, with its filter and order, and the runs that were not measured.
/** @import { Overview } from "report/data.js" */
/** @import { RunLine, Summary } from "report/shapes.js" */
import { COLUMNS, columnsOf } from "report/columns.js";
import { inputs } from "report/controls.js";
import { figures, isOn } from "report/data.js";
import { add, bullets, button, finding, remark, sentence } from "report/dom.js";
import { count, counted, distinct, highest, millis, points } from "report/format.js";
import { choose, state } from "report/state.js";
import { addRow, emptyTable } from "report/tables.js";

/** @type {(runs: RunLine[]) => RunLine[]} A run with no value goes last, either way. */
function sorted(runs) {
  const column = COLUMNS.find((own) => own.key === state("sort").replace(/^-/, ""));
  if (!column) return runs;
  const direction = state("sort").startsWith("-") ? -1 : 1;
  return runs.toSorted((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (column.isText ? String(a).localeCompare(String(b)) : Number(a) - Number(b));
  });
}

/** @type {(summary: Summary, hardware: string) => RunLine[]} */
export function chosenRuns(summary, hardware) {
  const words = state("filter").toLowerCase().split(/\s+/);
  const runs = summary.runs.filter((run) => {
    const { key, verdict, note, status } = run.row;
    const axes = [key.model, key.preprocessing, key.format, key.hardware];
    const text = [run.name, ...axes, run.outcome, status === "ok" ? verdict : "", note].join(" ").toLowerCase();
    return isOn(run, hardware) && words.every((word) => text.includes(word));
  });
  return sorted(runs);
}

/** @type {(runs: RunLine[]) => string} Latencies are compared only on one machine. */
function bestOf(runs) {
  const models = runs.filter(({ row }) => row.kind === "model" && row.map !== null);
  if (!models.length) return "";
  const best = points(highest(models, ({ row }) => row.map ?? 0).row.map);
  const equals = models.filter(({ row }) => points(row.map) === best);
  const others = equals.length > 1 ? ` and ${counted(equals.length - 1, "more run")}` : "";
  const said = `Highest mAP: ${highest(equals, ({ row }) => Number(row.recommended)).name}${others}, ${best}.`;
  const timed = models.filter(({ row }) => row.total_ms && row.status === "ok");
  if (distinct(timed.map(({ row }) => row.key.hardware)).length !== 1) return said;
  const key = timed.every((run) => run.is_paired) ? "head_to_head_ms" : "total_ms";
  const fastest = highest(timed, ({ row }) => -(row[key] ?? 0));
  return `${said} Lowest ${figures[key]}: ${fastest.name}, ${millis(fastest.row[key])} ms.`;
}

/** @type {(parent: HTMLElement, data: Overview) => void} */
export function drawTable(parent, { summary, runs }) {
  for (const input of inputs("filter")) input.value = state("filter");
  for (const input of inputs("columns")) input.checked = state("columns") === "all";
  finding(parent, `${bestOf(runs)} Showing ${count(runs.length)} of ${counted(summary.runs.length, "run")}.`.trim());
  const columns = columnsOf(summary.runs, state("columns") === "all");
  const table = emptyTable(parent, "Runs", [], "comparison");
  for (const { key, heading, isText } of columns) {
    const cell = add(table.rows[0], "th", { scope: "col", class: isText ? "text" : "" });
    const order = { [key]: "ascending", [`-${key}`]: "descending" };
    if (Object.hasOwn(order, state("sort"))) cell.setAttribute("aria-sort", order[state("sort")]);
    button(cell, heading, () => choose({ sort: state("sort") === key ? `-${key}` : key }), { "data-focus": key });
  }
  for (const run of runs) {
    const row = addRow(table, run.name, [run.row.kind, run.row.status, run.on_front ? "strong" : ""].join(" "));
    for (const column of columns.slice(1)) add(row, "td", { class: column.isText ? "text" : "" }, column.text(run));
  }
  if (!summary.baselines.length) return;
  remark(parent, "A baseline is a naive method, which a useful model must clearly beat.");
  bullets(parent, summary.baselines, "quiet");
}

/** @type {(data: Overview) => RunLine[]} */
export const unmeasured = ({ summary, hardware }) =>
  summary.runs.filter((run) => run.row.status !== "ok" && isOn(run, hardware));

/** @type {(parent: HTMLElement, data: Overview) => void} Runs that share a cause share a line. */
export function drawFailed(parent, data) {
  const runs = unmeasured(data).sort((a, b) => a.outcome.localeCompare(b.outcome));
  const numbers = distinct(runs.map((run) => run.outcome)).map((outcome) =>
    counted(runs.filter((run) => run.outcome === outcome).length, `${outcome} run`),
  );
  finding(parent, `${numbers.join(" and ")}.`);
  const list = add(parent, "ul");
  /** @type {(run: RunLine) => string} */
  const causeOf = (run) => `${run.outcome}: ${run.row.note}`;
  for (const cause of distinct(runs.map(causeOf))) {
    const own = runs.filter((run) => causeOf(run) === cause);
    const [item, names] = [sentence(list, "li", ` ${own[0].row.note ?? ""}`), own.map((run) => run.name).join(", ")];
    item.prepend(add(item, "strong", { class: own[0].outcome }, `${names}, ${own[0].outcome}:`));
  }
}

// The first screen: the answers, the runs against the requirements, and the warnings that could change them.

/** @import { Overview } from "report/data.js" */
/** @import { Answer, Mark, RunLine } from "report/shapes.js" */
import { EXPECTED_MAP, P95 } from "report/columns.js";
import { figures, isOn, summaries } from "report/data.js";
import { add, bullets, button, finding, one, remark, sentence } from "report/dom.js";
import { counted } from "report/format.js";
import { unmeasured } from "report/runs.js";
import { goTo } from "report/state.js";
import { addRow, emptyTable, moveByArrows } from "report/tables.js";
import { copy } from "report/take_away.js";

const [RUNS_AT_FIRST, WARNINGS_AT_FIRST] = [6, 3];
/** With more runs, the chart and the table number them. */
export const MOST_NAMED = 4;
const ORDER = ["pass", "unsure", "fail", "failed"];
/** @type {Record<Mark["status"], string>} */
const SIGNS = { pass: "✓", unsure: "?", fail: "✗", waived: "(waived)", "not checked": "(not checked)" };
const RULE =
  "✓ the whole 95% interval meets the limit. ✗ none of it does. ? part of it does, or the figure is missing: " +
  "that is no pass. Choose a cell for the reason.";

/** @type {(before: Element, status: Mark["status"]) => void} */
const drawSign = (before, status) =>
  before.prepend(add(before, "span", { class: status, role: "img", "aria-label": status }, SIGNS[status]));

/** @type {(data: Overview) => Answer[]} */
const answersOf = ({ summary, hardware }) => summary.answers.filter((own) => isOn(summary.runs[own.run], hardware));

/** @type {(parent: HTMLElement, data: Overview) => void} Of every dataset and machine, if there are several. */
export function drawAnswers(parent, data) {
  if (summaries.length === 1 && data.summary.answers.length < 2) return;
  const list = add(parent, "ul", { class: "answers" });
  for (const summary of summaries) {
    for (const answer of summary.answers.length ? summary.answers : [null]) {
      const hardware = answer?.hardware ?? "";
      const isShown = summary === data.summary && (!answer || answersOf(data).includes(answer));
      const open = () => goTo("verdict", { dataset: summary.name, hardware });
      const control = button(add(list, "li"), "", open, { "aria-current": String(isShown) });
      add(control, "span", { class: "quiet" }, summary.name + (hardware && ` on ${hardware}`));
      const style = answer && summary.runs[answer.run].row.recommended ? "pass" : "unsure";
      add(control, "strong", { class: style }, answer?.headline ?? "No model was run");
    }
  }
}

/** @type {(parent: HTMLElement, data: Overview) => void} */
export function drawAdvice(parent, data) {
  const answers = answersOf(data);
  for (const { run, hardware, headline, reason, stated } of answers) {
    const panel = add(parent, "div", { class: `advice ${data.summary.runs[run].row.recommended ? "" : "refusal"}` });
    add(panel, "h2", {}, answers.length > 1 ? `On ${hardware}: ${headline}` : headline);
    sentence(panel, "p", reason);
    const list = add(panel, "ul", { class: "stated" });
    for (const { status, text } of stated) drawSign(sentence(list, "li", ` ${text}`), status);
  }
  if (!answers.length) add(parent, "p", { class: "advice" }, "No model was run, so there is nothing to ship.");
  remark(parent, data.summary.description);
}

/** @type {(data: Overview) => RunLine[]} The answer's run, then the others from the best verdict down. */
export function judgedRuns(data) {
  const first = answersOf(data).map((answer) => data.summary.runs[answer.run]);
  /** @type {(run: RunLine) => number} */
  const order = (run) => (first.includes(run) ? -1 : ORDER.indexOf(run.outcome));
  return data.summary.runs
    .filter((run) => run.row.kind === "model" && run.outcome !== "skipped" && isOn(run, data.hardware))
    .sort((a, b) => order(a) - order(b));
}

/** @type {(parent: HTMLElement, data: Overview, most: number) => void} */
function drawGrid(parent, data, most) {
  const [{ requirements }, runs] = [data.summary, judgedRuns(data)];
  // The chart's figures are given even where nothing is required of them.
  const columns = [EXPECTED_MAP, P95].filter(
    (own) => !requirements.some(({ name }) => name === figures[own.key]) && runs.some((run) => own.value(run) !== null),
  );
  const headings = [
    ...columns.map((own) => own.heading),
    ...requirements.map((own) => `${own.name}\n${own.limit}`.trim()),
  ];
  const table = emptyTable(parent, "Runs against requirements", ["run", "verdict", ...headings], "requirements");
  const reasons = add(parent, "p", { class: "reasons", role: "status" });
  remark(parent, RULE);
  for (const [place, run] of runs.slice(0, most).entries()) {
    const row = addRow(
      table,
      runs.length > MOST_NAMED ? `${place + 1}. ${run.name}` : run.name,
      run.row.recommended ? "strong" : "",
    );
    add(row, "td", { class: run.outcome }, run.outcome);
    for (const column of columns) add(row, "td", {}, column.text(run));
    for (const marks of run.cells) {
      const cell = add(row, "td");
      if (!marks.length) continue;
      const explain = () =>
        reasons.replaceChildren([`${run.name}:`, ...marks.map((own) => own.note)].join("\n").replaceAll("`", ""));
      const control = button(cell, "", explain);
      for (const { status, text } of marks)
        drawSign(add(control, "span", { class: `mark ${status}` }, ` ${text}`), status);
    }
  }
  moveByArrows(table);
}

/** @type {(parent: HTMLElement, data: Overview) => void} */
export function drawVerdict(parent, data) {
  const [{ urgent }, runs, grid] = [data.summary, judgedRuns(data), add(parent, "div")];
  if (runs.length) drawGrid(grid, data, RUNS_AT_FIRST);
  bullets(parent, urgent.slice(0, WARNINGS_AT_FIRST), "warnings");
  const links = add(parent, "div", { class: "controls" });
  if (runs.length > RUNS_AT_FIRST) {
    const more = button(links, `Show all ${runs.length} runs`, () => {
      grid.replaceChildren();
      drawGrid(grid, data, runs.length);
      one(".scroll", grid).focus();
      more.remove();
    });
  }
  const hidden = urgent.length - WARNINGS_AT_FIRST;
  if (hidden > 0) button(links, counted(hidden, "more warning"), () => goTo("warnings"));
  for (const status of ["failed", "skipped"]) {
    const number = unmeasured(data).filter((run) => run.row.status === status).length;
    if (number) button(links, counted(number, `${status} run`), () => goTo("failed"));
  }
  button(links, "Copy the command", () => copy(one("#command").textContent ?? ""));
}

/** @type {(parent: HTMLElement, data: Overview) => void} */
export function drawWarnings(parent, data) {
  const { urgent, remarks } = data.summary;
  finding(parent, `${urgent.length ? counted(urgent.length, "warning") : "No warning"} could change the decision.`);
  bullets(parent, urgent, "warnings");
  const parts = [
    { title: "Why a more accurate or faster run lost", texts: answersOf(data).flatMap((answer) => answer.losers) },
    { title: "Notes", texts: remarks },
  ];
  for (const { title, texts } of parts.filter((part) => part.texts.length)) {
    add(parent, "h3", {}, title);
    bullets(parent, texts);
  }
}

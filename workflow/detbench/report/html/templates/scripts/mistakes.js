// Errors by type, and the confusion matrix.

/** @import { Dataset, Scored } from "report/data.js" */
import { finding } from "report/dom.js";
import { count, counted, highest, points, sum } from "report/format.js";
import { confusedNames, examplesOf, offerRuns } from "report/gallery.js";
import { NEARLY, UNSEEN } from "report/objects.js";
import { distinctRuns } from "report/shared_columns.js";
import { heatTable, MOST_COLUMNS } from "report/tables.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  class: "on a label of another class",
  localisation: "the right class, but a poor fit",
  "class and localisation": "another class, and a poor fit",
  duplicate: "on a label that is already found",
  background: "on no label",
  [UNSEEN]: "no detection nearly hits it",
  [NEARLY]: "a class or localisation error lies on it",
};

/** @type {(run: Scored) => { kind: string, name: string, number: number }[]} Each total, then its parts. */
function errorsOf({ details: { errors, missed } }) {
  const [wrong, unseen] = [errors.slice(0, -1), errors[errors.length - 1].count];
  /** @type {(kind: string, number: number) => ReturnType<typeof errorsOf>[0]} */
  const part = (kind, number) => ({ kind, name: `${kind}: ${MEANINGS[kind]}`, number });
  return [
    { kind: "false_positive", name: "All false positives", number: sum(wrong.map((row) => row.count)) },
    ...wrong.map((row) => part(row.type, row.count)),
    { kind: "missed", name: "All missed labels", number: missed },
    ...[part(UNSEEN, unseen), part(NEARLY, missed - unseen)],
  ];
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawErrors(parent, data) {
  const models = data.scored.filter((run) => run.row.kind === "model" && run.details.errors.length);
  if (!models.length) return;
  const { runs, lead } = distinctRuns(parent, data, models, MOST_COLUMNS);
  const [columns, costliest] = [runs.map(errorsOf), highest(lead.details.errors, (row) => row.map50_lost)];
  const cause = costliest.type === "missed" ? `${UNSEEN} labels` : `${costliest.type} errors`;
  const gain = costliest.map50_lost
    ? ` Fixing its ${cause} would gain most: ${points(costliest.map50_lost)} points of mAP50.`
    : "";
  const [wrong, missed] = [
    counted(columns[0][0].number, "false positive"),
    counted(lead.details.missed, "missed label"),
  ];
  finding(parent, `${lead.name} has ${wrong} and ${missed}.${gain}`);
  const names = columns[0].map((own) => own.name);
  const table = heatTable(
    parent,
    "error",
    names,
    runs.map((run) => run.name),
    (row, column) => {
      const { kind, number } = columns[column][row];
      const shade = kind in MEANINGS ? -number / (columns[column][0].number + runs[column].details.missed || 1) : 0;
      return { text: count(number), shade, open: number ? examplesOf(runs[column], { kind }) : undefined };
    },
  );
  for (const [row, { kind }] of columns[0].entries())
    table.rows[row + 1].className = kind in MEANINGS ? "part" : "strong";
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawConfusion(parent, data) {
  if (!data.every.length) return;
  const run = offerRuns(data, "run");
  const [{ classes, counts }, names] = [run.details.confusion, confusedNames(data, run)];
  const swaps = classes.flatMap((_, row) => classes.flatMap((__, column) => (row === column ? [] : [[row, column]])));
  const [from, to] = swaps.length ? highest(swaps, ([row, column]) => counts[row][column]) : [0, 0];
  finding(
    parent,
    from !== to && counts[from][to]
      ? `Of these classes, ${run.name} most often takes ${names[from]} for ${names[to]}: ${counted(counts[from][to], "time")}.`
      : `${run.name} takes none of these classes for another of them.`,
  );
  const places = [...names.keys()].filter(
    (at) => at !== classes.length || sum(counts.map((row) => row[at])) + sum(counts[at]),
  );
  const headings = places.map((at) => (names[at] === null ? "background" : names[at] || "other classes"));
  heatTable(parent, "label", headings, headings, (row, column) => {
    const [cell, number] = [[names[places[row]], names[places[column]]], counts[places[row]][places[column]]];
    const part = number ? Math.sqrt(number / sum(counts[places[row]])) : 0;
    const open = number ? examplesOf(run, { kind: "any", cell: JSON.stringify(cell) }) : undefined;
    return { text: number ? count(number) : "", shade: row === column ? part : -part, open };
  });
}

// Accuracy by class, subgroup, corruption and fold.
/** @import { Dataset, Scored } from "report/data.js" */
import { offer } from "report/controls.js";
import { add, finding, remark } from "report/dom.js";
import { count, counted, distinct, highest, hundredfold, interval, percent, points } from "report/format.js";
import { examplesOf } from "report/gallery.js";
import { line, MOST_LINES, plot } from "report/plot.js";
import { distinctRuns, SAME_MAP } from "report/shared_columns.js";
import { heatTable, MOST_COLUMNS, plainTable } from "report/tables.js";

const [MOST_CLASSES, FULL_SHADE, HIGH_PRECISION] = [200, 0.2, 0.9];
const RECALLS = [10, 25, 50, 75, 90];

/** @type {(data: Dataset) => Scored[]} A baseline's weak spots are of no use, unless there is nothing else. */
function modelsOf({ scored }) {
  const models = scored.filter((run) => run.row.kind === "model");
  return models.length ? models : scored;
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawClasses(parent, data) {
  const { classes } = data.details;
  const labelled = [...classes.keys()].filter((place) => classes[place].boxes);
  if (!(data.scored.length && labelled.length)) return;
  const { runs, lead } = distinctRuns(parent, data, modelsOf(data), MOST_COLUMNS);
  /** @type {(place: number) => number} */
  const ap = (place) => lead.details.classes[place][0] ?? 0;
  /** @type {(place: number) => string} */
  const said = (place) =>
    `${classes[place].name}, AP ${points(ap(place))} on ${counted(classes[place].boxes, "label")}`;
  const [weakest, strongest] = [highest(labelled, (place) => -ap(place)), highest(labelled, ap)];
  const alike = labelled.filter((place) => place !== weakest && points(ap(place)) === points(ap(weakest))).length;
  const ties = alike ? ` (${count(alike)} more as weak)` : "";
  const contrast = strongest === weakest ? "" : ` Strongest: ${said(strongest)}.`;
  finding(
    parent,
    `${labelled.length > 1 ? "Weakest" : "The only"} class for ${lead.name}: ${said(weakest)}${ties}.${contrast}`,
  );
  /** @type {Record<string, [string, (a: number, b: number) => number]>} */
  const orders = {
    "": ["weakest first", (a, b) => ap(a) - ap(b)],
    strongest: ["strongest first", (a, b) => ap(b) - ap(a)],
    labels: ["most labels first", (a, b) => a - b],
    name: ["by name", (a, b) => classes[a].name.localeCompare(classes[b].name)],
  };
  const order = offer(
    "order",
    Object.entries(orders).map(([key, [text]]) => [key, text]),
  );
  const shown = labelled.toSorted(orders[order][1]).slice(0, MOST_CLASSES);
  if (labelled.length > shown.length) remark(parent, `The first ${shown.length} classes. per_class.parquet has all.`);
  const names = shown.map((place) => `${classes[place].name} (${count(classes[place].boxes)})`);
  heatTable(
    parent,
    "class",
    names,
    runs.map((run) => run.name),
    (row, column) => {
      const [own, precision, recall] = runs[column].details.classes[shown[row]];
      const open = examplesOf(runs[column], { class: classes[shown[row]].name });
      return { text: points(own), below: `P ${percent(precision)} R ${percent(recall)}`, shade: own ?? 0, open };
    },
  );
}

/** @type {(data: Dataset, run: Scored, places: number[]) => string} `places` go from the lowest mAP. */
function weakestInWords({ details }, run, places) {
  const rows = run.details.subgroups;
  const weakest = `Weakest subgroup for ${run.name}: ${details.subgroups[places[0]].name}, ${points(rows[places[0]].map)}.`;
  /** @type {(place: number) => number} */
  const loss = (place) => (rows[place].map_expected ?? 0) - (rows[place].map ?? 0);
  const clear = places.filter((place) => rows[place].collapsed);
  if (!clear.length) return `${weakest} Object size aside, no subgroup is clearly weaker than chance would make it.`;
  const worst = highest(clear, loss);
  return `${weakest} The largest clear loss, object size aside: ${points(loss(worst))} points, for ${details.subgroups[worst].name}.`;
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawSubgroups(parent, data) {
  const [{ subgroups }, models] = [data.details, modelsOf(data).filter((run) => run.details.subgroups.length)];
  const kept = [...subgroups.keys()].filter((place) => typeof models[0]?.details.subgroups[place].map === "number");
  if (!kept.length) return;
  const { runs, lead } = distinctRuns(parent, data, models, MOST_COLUMNS);
  kept.sort((a, b) => (lead.details.subgroups[a].map ?? 0) - (lead.details.subgroups[b].map ?? 0));
  finding(parent, weakestInWords(data, lead, kept));
  const names = kept.map((place) => `${subgroups[place].name} (${count(subgroups[place].boxes)})`);
  heatTable(
    parent,
    "subgroup",
    names,
    runs.map((run) => run.name),
    (row, column) => {
      const own = runs[column].details.subgroups[kept[row]];
      return {
        text: points(own.map) + (own.collapsed ? " ▼" : ""),
        below: `${interval(points, own.map_low, own.map_high)}\nrandom ${points(own.map_expected)}`.trim(),
        shade: ((own.map ?? 0) - (own.map_expected ?? 0)) / FULL_SHADE,
        open: examplesOf(runs[column], { subgroup: subgroups[kept[row]].key }),
      };
    },
  );
  const rest = subgroups.length - kept.length;
  if (rest) remark(parent, `Left out for having too few labels: ${counted(rest, "subgroup")}.`);
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawCurves(parent, data) {
  const models = data.scored.filter((run) => run.row.kind === "model" && run.details.curve.length);
  if (!models.length) return;
  const { runs, lead } = distinctRuns(parent, data, models, MOST_LINES);
  const reach = lead.details.curve.findLastIndex((precision) => precision >= HIGH_PRECISION);
  finding(
    parent,
    reach > 0
      ? `${lead.name} keeps a precision of ${percent(HIGH_PRECISION)} up to a recall of ${reach}%.`
      : `${lead.name} has a precision of ${percent(lead.details.curve[RECALLS[0]])} at a recall of ${RECALLS[0]}%.`,
  );
  const grid = add(parent, "div", { class: "grid" });
  const lines = runs.map((run, place) =>
    line(
      run.name,
      place,
      run.details.curve.map((value, recall) => [recall, 100 * value]),
    ),
  );
  plot(add(grid, "div"), lines, { title: "recall, %" }, { title: "precision, %", range: [0, 102] });
  const rows = runs.map((run) => [run.name, ...RECALLS.map((recall) => percent(run.details.curve[recall]))]);
  plainTable(
    add(grid, "div"),
    "Precision by recall",
    ["precision at recall", ...RECALLS.map((own) => `${own}%`)],
    rows,
  );
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawCorruptions(parent, data) {
  const tried = data.scored.filter((run) => run.details.robustness.length);
  if (!tried.length) return;
  const { runs, lead } = distinctRuns(parent, data, tried, MOST_LINES);
  const [trials, worst] = [
    runs.flatMap((run) => run.details.robustness),
    highest(lead.details.robustness, (row) => -(row.map ?? 1)),
  ];
  finding(
    parent,
    (lead.row.map ?? 0) - (worst.map ?? 1) < SAME_MAP
      ? `None of these corruptions lowers the mAP of ${lead.name}.`
      : `${lead.name} is weakest under ${worst.corruption} at severity ${worst.severity}: ${points(worst.map)} mAP, against ${points(lead.row.map)} on clean images.`,
  );
  const grid = add(parent, "div", { class: "grid" });
  const severities = [0, ...distinct(trials.map((row) => row.severity)).sort()];
  for (const name of distinct(trials.map((row) => row.corruption))) {
    const scores = runs.map(({ row, details }) =>
      severities.map((level) =>
        level ? details.robustness.find((own) => own.corruption === name && own.severity === level)?.map : row.map,
      ),
    );
    const cell = add(grid, "div");
    add(cell, "h4", {}, name);
    const lines = runs.map((run, place) =>
      line(
        run.name,
        place,
        scores[place].map((map, at) => [severities[at], hundredfold(map)]),
      ),
    );
    plot(cell, lines, { title: "severity", dtick: 1 }, { title: "mAP" });
    const rows = runs.map((run, place) => [run.name, ...scores[place].map(points)]);
    plainTable(cell, `mAP under ${name}`, ["mAP at severity", ...severities.map(String)], rows);
  }
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawFolds(parent, data) {
  const folded = data.scored.filter((run) => run.details.folds.length);
  if (!folded.length) return;
  const { runs } = distinctRuns(parent, data, folded, MOST_LINES);
  const grid = add(parent, "div", { class: "grid" });
  const marks = runs.map((run, place) => ({
    ...line(
      run.name,
      place,
      run.details.folds.map((row) => [row.fold, hundredfold(row.map)]),
    ),
    mode: "markers",
  }));
  plot(add(grid, "div"), marks, { title: "fold", dtick: 1, rangemode: "normal" }, { title: "mAP" });
  const headings = runs[0].details.folds.map((row) => `fold ${row.fold}\n${counted(row.groups, "group")}`);
  const rows = runs.map((run) => [run.name, points(run.row.map), ...run.details.folds.map((row) => points(row.map))]);
  plainTable(add(grid, "div"), "Folds", ["run", "all", ...headings], rows);
}

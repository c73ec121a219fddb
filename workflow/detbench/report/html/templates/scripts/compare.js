// Two runs, on the same images and the same resamples.
/** @import { Dataset, Scored } from "report/data.js" */
import { leadOf, project } from "report/data.js";
import { add, button, remark, share } from "report/dom.js";
import { count, counted, highest, interval, millis, points, signed, withInterval } from "report/format.js";
import { offerRuns, sampleOf } from "report/gallery.js";
import { objectsOn } from "report/objects.js";
import { SAME_MAP } from "report/shared_columns.js";
import { choose } from "report/state.js";
import { addRow, emptyTable } from "report/tables.js";
import { copy } from "report/take_away.js";
import { drawTiles } from "report/viewer.js";

const MOST_PARTS = 200;

/** @typedef {{ name: string, boxes: number, a: number, b: number, margin: number | null }} Difference */

/** @type {(difference: Pick<Difference, "a" | "b" | "margin">) => [number, number | null, number | null]} */
const bounds = ({ a, b, margin }) =>
  margin === null ? [a - b, null, null] : [a - b, Math.max(-1, a - b - margin), Math.min(1, a - b + margin)];

/** @type {Record<string, (run: Scored) => unknown>} */
const SETTINGS = {
  model: ({ row }) => row.key.model,
  format: ({ row }) => row.key.format,
  hardware: ({ row }) => row.key.hardware,
  "input size": ({ row }) => row.key.image_size,
  preprocessing: ({ row }) => row.key.preprocessing,
  tiling: ({ row }) => row.key.tiling,
};

/** @type {(a: Scored, b: Scored) => string[]} A baseline or a predictions file has no settings to differ in. */
const differing = (a, b) =>
  a.row.key.format && b.row.key.format
    ? Object.keys(SETTINGS).filter((name) => SETTINGS[name](a) !== SETTINGS[name](b))
    : ["model"];

/** @type {(data: Dataset, run: Scored) => Scored} Another model with the same settings, so that it alone differs. */
function rivalOf(data, run) {
  /** @type {(other: Scored) => number} */
  const merit = (other) => {
    const settings = differing(run, other).filter((name) => name !== "model").length;
    const isOtherModel = other.row.key.model !== run.row.key.model;
    return (
      (other.row.kind === "model" ? 100 : 0) + (isOtherModel ? 1.5 : 0) + (other.row.total_ms ? 0.25 : 0) - 2 * settings
    );
  };
  return highest(
    data.every.filter((other) => other !== run),
    merit,
  );
}

/** @type {(row: Pick<Difference, "a" | "b" | "margin">) => number} Above 0 for a difference that is clear, and shows. */
const clarity = ({ a, b, margin }) => Math.abs(a - b) - Math.max(margin ?? 2, SAME_MAP);

/** @type {(a: Scored, b: Scored, margin: number | null) => string} */
function accuracyInWords(a, b, margin) {
  const row = { a: a.row.map ?? 0, b: b.row.map ?? 0, margin };
  const [difference, low, high] = bounds(row);
  const figures = `A minus B is ${withInterval(signed, difference, low, high)} mAP: ${points(row.a)} against ${points(row.b)}.`;
  if (Math.abs(difference) < SAME_MAP) return `They have the same mAP. ${figures}`;
  if (margin === null) return `With no interval, the difference in mAP may be chance. ${figures}`;
  if (clarity(row) <= 0) return `Neither is clearly more accurate. ${figures}`;
  return `${(difference > 0 ? a : b).name} is clearly more accurate. ${figures}`;
}

/** @type {(a: Scored, b: Scored, factor: number | null) => string} */
function timeInWords(a, b, factor) {
  const [first, second] = [a.row.head_to_head_ms, b.row.head_to_head_ms];
  if (!(factor && first && second)) return "They were not timed head to head, so their speed is not compared.";
  const ratio = first / second;
  const [value, low, high] = [ratio, ratio / factor, ratio * factor];
  const answer = high < 1 ? `${a.name} is faster` : low > 1 ? `${b.name} is faster` : "Neither is clearly faster";
  const figures = `${value.toFixed(2)} (${low.toFixed(2)} to ${high.toFixed(2)})`;
  return `${answer}. Head to head, A takes ${figures} times as long as B: ${millis(first)} against ${millis(second)} ms.`;
}

/** @type {(parent: HTMLElement, part: string, rows: Difference[]) => void} The clearest differences come first. */
function drawDifferences(parent, part, rows) {
  if (!rows.length) return;
  add(parent, "h3", {}, `By ${part}`);
  const shown = rows.toSorted((a, b) => clarity(b) - clarity(a)).slice(0, MOST_PARTS);
  if (rows.length > shown.length) remark(parent, `The ${shown.length} clearest of ${count(rows.length)}.`);
  const headings = [`${part} (labels)`, "A − B", "95% interval", "B ← → A", "A", "B"];
  const table = emptyTable(parent, `Differences by ${part}`, headings, "differences");
  const reach = Math.max(0.01, ...shown.flatMap(bounds).map((value) => Math.abs(value ?? 0)));
  for (const own of shown) {
    const [difference, low, high] = bounds(own);
    const row = addRow(table, `${own.name} (${count(own.boxes)})`, clarity(own) > 0 ? "strong" : "");
    add(row, "td", {}, signed(difference));
    add(row, "td", {}, interval(signed, low, high) || "none");
    const range = add(add(row, "td"), "span", { class: "range" });
    const [left, width] = [(low ?? difference) + reach, (high ?? 0) - (low ?? 0)].map((own) => share(own, 2 * reach));
    Object.assign(add(range, "span").style, { left, width });
    add(range, "span").style.left = share(difference + reach, 2 * reach);
    for (const value of [own.a, own.b]) add(row, "td", {}, points(value));
  }
}

/** @type {(parent: HTMLElement, data: Dataset, list: string, finder: Scored, other: Scored, number: number) => void} */
function drawFoundOnlyBy(parent, data, list, finder, other, number) {
  add(parent, "h4", {}, `${finder.name} finds ${counted(number, "object")} that ${other.name} misses`);
  const tiles = data.photos.gallery.flatMap((photo, image) => {
    const [own, theirs] = [finder, other].map((run) => objectsOn(data, run, image, data.details.speed_step));
    const missed = new Set(theirs.filter((box) => box.kind === "missed").map((box) => box.labelId));
    const found = own.filter((box) => box.kind === "hit" && missed.has(box.labelId));
    return found.map((box, turn) => {
      /** @type {(run: Scored, boxes: typeof own) => import("report/viewer.js").Panel} */
      const panel = (run, boxes) => ({
        title: run.name,
        boxes: boxes.map((each) => ({
          ...each,
          isChosen: each.labelId === box.labelId && each.kind !== "false_positive",
        })),
      });
      const panels = () => [panel(finder, own), panel(other, theirs)];
      return { photo, box, caption: `${box.name} ${box.score?.toFixed(2)}`, panels, turn };
    });
  });
  drawTiles(
    parent,
    list,
    tiles.sort((a, b) => a.turn - b.turn),
  );
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawComparison(parent, data) {
  if (data.every.length < 2) return;
  const { pairs, classes, subgroups } = data.details;
  const a = offerRuns(data, "a");
  const b = offerRuns(data, "b", rivalOf(data, leadOf(data)));
  const [first, second] = [Math.min(a.place, b.place), Math.max(a.place, b.place)];
  if (a === b) return void remark(parent, "A and B are the same run. Choose another for either.");
  if (second >= pairs.runs)
    return void remark(parent, `This page compares the best ${count(pairs.runs)} runs. pairwise.parquet has all.`);
  const entry = (second * (second - 1)) / 2 + first;
  const answer = add(parent, "div", { class: "advice" });
  add(answer, "p", {}, accuracyInWords(a, b, pairs.margins[entry]));
  add(answer, "p", {}, timeInWords(a, b, pairs.time_factors[entry]));
  const settings = differing(a, b);
  const mixed =
    settings.length > 1 ? ` They differ in ${settings.join(" and ")}, and any of these may be the cause.` : "";
  remark(answer, `A is ${a.name}, and B is ${b.name}.${mixed}`);
  const controls = add(parent, "div", { class: "controls" });
  button(controls, "Swap A and B", () => choose({ a: b.id, b: a.id }), { "data-focus": "swap" });
  const gate = `detbench check ${project.results} --candidate=${a.argument} --against=${b.argument}`;
  if (a.row.kind === "model" && b.row.kind === "model")
    button(controls, "Copy the command that gates A against B", () => copy(gate));
  /** @type {(parts: typeof classes, margins: typeof pairs.class_margins, score: (run: Scored, place: number) => number | null) => Difference[]} */
  const differences = (parts, margins, score) =>
    parts.flatMap((part, place) => {
      const [own, theirs, margin] = [score(a, place), score(b, place), margins[place]?.[entry] ?? -1];
      return own === null || theirs === null
        ? []
        : [{ ...part, a: own, b: theirs, margin: margin < 0 ? null : margin / 1e4 }];
    });
  remark(parent, "Bold rows differ clearly: the interval leaves out 0. Chance alone does that to about 1 row in 20.");
  const grid = add(parent, "div", { class: "grid" });
  drawDifferences(
    add(grid, "div"),
    "class",
    differences(classes, pairs.class_margins, (run, at) => run.details.classes[at][0]),
  );
  drawDifferences(
    add(grid, "div"),
    "subgroup",
    differences(subgroups, pairs.subgroup_margins, (run, at) => run.details.subgroups[at].map),
  );

  if (!(a.details.objects && b.details.objects)) return;
  add(parent, "h3", {}, "Objects that only one finds");
  const conf = data.details.thresholds[data.details.speed_step];
  remark(parent, `Counted on all the scored images, at confidence ${conf}. ${sampleOf(data)}`);
  const sides = add(parent, "div", { class: "grid" });
  drawFoundOnlyBy(add(sides, "div"), data, "only_a", a, b, a.details.objects.found - pairs.found_by_both[entry]);
  drawFoundOnlyBy(add(sides, "div"), data, "only_b", b, a, b.details.objects.found - pairs.found_by_both[entry]);
}

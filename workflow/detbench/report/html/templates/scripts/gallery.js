// One run's hits and mistakes, as crops.

/** @import { Dataset, Scored } from "report/data.js" */
/** @import { Cell, Judged } from "report/objects.js" */
/** @import { Changes, Key } from "report/state.js" */
import { drawLegend, KINDS, tagOf } from "report/boxes.js";
import { drawFilters, inputs, named, offer } from "report/controls.js";
import { leadOf } from "report/data.js";
import { finding, remark } from "report/dom.js";
import { count, counted, percent } from "report/format.js";
import { NEARLY, objectsOn, totals, UNSEEN } from "report/objects.js";
import { goTo, state } from "report/state.js";
import { drawTiles } from "report/viewer.js";

/** @type {(data: Dataset, key: "run" | "a" | "b", fallback?: Scored) => Scored} */
export function offerRuns(data, key, fallback = leadOf(data)) {
  const id = offer(
    key,
    data.every.map((run) => [run.id, run.name]),
    fallback.id,
  );
  return data.every.find((run) => run.id === id) ?? fallback;
}

/** @type {(run: Scored, filters: Changes) => (() => void) | undefined} What opens them, with no other filter. */
export const examplesOf = (run, filters) =>
  run.details.objects
    ? () => goTo("failures", { run: run.id, class: "", kind: "", subgroup: "", cell: "", confidence: "", ...filters })
    : undefined;

/** @type {(data: Dataset, run: Scored) => (string | null)[]} Of its confusion matrix. "" is every other class. */
export const confusedNames = (data, run) => [
  ...run.details.confusion.classes.map((label) => data.details.classes[label].name),
  ...["", null],
];

/** @type {(cell: Cell) => string} */
const cellInWords = (cell) => cell.map((name) => (name === null ? "background" : name || "other classes")).join(" → ");

/** @type {(data: Dataset) => number} */
function offerThresholds({ details }) {
  const chosen = details.thresholds.map(String).indexOf(state("confidence"));
  const step = chosen < 0 ? details.speed_step : chosen;
  for (const slider of inputs("confidence")) {
    slider.dataset.values = details.thresholds.join(" ");
    Object.assign(slider, { max: details.thresholds.length - 1, value: step, ariaValueText: details.thresholds[step] });
  }
  return step;
}

/** @type {(data: Dataset) => [string, string][]} */
const kindsOf = ({ details }) => [
  ["", "all mistakes"],
  ["missed", "missed labels"],
  [UNSEEN, `missed labels: ${UNSEEN}`],
  [NEARLY, `missed labels: ${NEARLY}`],
  ["false_positive", "false positives"],
  ...details.error_types
    .filter((type) => type !== "missed")
    .map((type) => /** @type {[string, string]} */ ([type, `false positives: ${type}`])),
  ["hit", "hits"],
  ["ignored", "ignored"],
  ["any", "everything"],
];

/** @type {(data: Dataset, run: Scored) => { cell?: Cell, isIn: (box: Judged) => boolean }} */
function chosenCell(data, run) {
  const names = confusedNames(data, run);
  const cells = names.flatMap((labelled) => names.map((found) => /** @type {Cell} */ ([labelled, found])));
  const cell = cells.find((own) => JSON.stringify(own) === state("cell"));
  const isIn = (/** @type {Judged} */ box) =>
    !cell || Boolean(box.cell?.every((name, side) => (names.includes(name) ? name : "") === cell[side]));
  return { cell, isIn };
}

/** @param {Dataset} data @param {Scored} run @param {number} step */
function offerFilters(data, run, step) {
  const { classes, subgroups, thresholds, speed_step } = data.details;
  const [kinds, { cell, isIn }] = [kindsOf(data), chosenCell(data, run)];
  const name = offer("class", [["", "all"], ...named(classes.map((own) => own.name).sort())]);
  const key = offer("subgroup", [
    ["", "all"],
    ...subgroups.map((own) => /** @type {[string, string]} */ ([own.key, own.name])),
  ]);
  const [kind, subgroup] = [offer("kind", kinds), subgroups.find((own) => own.key === key)];
  /** @type {[string | false | undefined, Key][]} */
  const active = [
    [name && `Class: ${name}`, "class"],
    [subgroup && `Subgroup: ${subgroup.name}`, "subgroup"],
    [kind && `Outcome: ${kinds.find(([own]) => own === kind)?.[1]}`, "kind"],
    [cell && `Confusion: ${cellInWords(cell)}`, "cell"],
    [step !== speed_step && `Confidence: ${thresholds[step]}`, "confidence"],
  ];
  /** @type {(box: Judged, ofImage: string[]) => boolean} */
  const keeps = (box, ofImage) =>
    (kind ? ["any", box.kind, box.error].includes(kind) : box.kind === "missed" || box.kind === "false_positive") &&
    [box.name, ""].includes(name) &&
    [...box.subgroups, ...ofImage, ""].includes(key) &&
    isIn(box);
  return { name, subgroup, keeps, active: /** @type {[string, Key][]} */ (active.filter(([text]) => text)) };
}

/** @type {(box: Judged) => string} */
function captionOf(box) {
  const cause = box.error === "class" && box.labelled ? `labelled ${box.labelled}` : box.error;
  return `${tagOf(box)}: ${KINDS[box.kind][1]}${cause ? `, ${cause}` : ""}`;
}

/** @type {(data: Dataset) => string} */
export function sampleOf({ photos, summary }) {
  const shown = photos.gallery.length;
  if (!shown) return "This report has no pictures. objects.parquet lists every hit and mistake.";
  if (shown === summary.images) return `The pictures are all ${count(shown)} scored images.`;
  return (
    `The pictures are ${count(shown)} of the ${count(summary.images)} scored images, chosen to show each class, ` +
    "subgroup and kind of mistake, so they are not a random sample. objects.parquet lists every hit and mistake."
  );
}

/** @type {(found: ReturnType<typeof totals>, subject: string, threshold: number) => string} */
function ratesInWords(found, subject, threshold) {
  if (!found) return `This page does not hold precision and recall for ${subject}. Clear a filter to see them.`;
  const { hits, wrong, labels } = found;
  const [precision, recall] = [hits + wrong, labels].map((whole) => percent(whole ? hits / whole : null));
  return (
    `At confidence ${threshold}: precision ${precision}, recall ${recall} for ${subject}. Over all the scored images: ` +
    `${counted(hits, "hit")}, ${counted(labels - hits, "missed label")} and ${counted(wrong, "false positive")}.`
  );
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawGallery(parent, data) {
  if (!data.every.some((run) => run.details.objects)) return;
  const [run, step] = [offerRuns(data, "run"), offerThresholds(data)];
  const [{ name, subgroup, keeps, active }, threshold] = [offerFilters(data, run, step), data.details.thresholds[step]];
  if (!run.details.objects) return finding(parent, "This run comes from results that list no objects. Run it again.");
  const narrowed = [name, subgroup?.name].filter(Boolean).join(", ");
  const subject = run.name + (narrowed && ` (${narrowed})`);
  finding(parent, ratesInWords(totals(data, run, name, subgroup?.key ?? "", step), subject, threshold));
  drawFilters(parent, active);
  const tiles = data.photos.gallery.flatMap((photo, image) => {
    const boxes = objectsOn(data, run, image, step);
    const own = boxes.filter((box) => keeps(box, photo.subgroups));
    return own.map((box, turn) => ({
      ...{ photo, box, caption: captionOf(box), turn: (turn + image) % own.length },
      panels: () => [
        { title: `${run.name} at ${threshold}`, boxes: boxes.map((each) => ({ ...each, isChosen: each === box })) },
      ],
    }));
  });
  const matches = data.photos.gallery.length ? `${counted(tiles.length, "object")} in the pictures. ` : "";
  remark(parent, matches + sampleOf(data));
  if (tiles.length) drawLegend(parent);
  // The images take turns, from different boxes, so that no one image or kind of mistake fills the screen.
  drawTiles(
    parent,
    "gallery",
    tiles.sort((a, b) => a.turn - b.turn),
  );
}

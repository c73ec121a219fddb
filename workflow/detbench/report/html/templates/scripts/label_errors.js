// Likely label errors, to review and to take to a labelling tool.

/** @import { Drawn } from "report/boxes.js" */
/** @import { Dataset } from "report/data.js" */
/** @import { LabelErrorRow } from "report/shapes.js" */
import { drawLegend } from "report/boxes.js";
import { add, all, button, finding, remark } from "report/dom.js";
import { count, counted, distinct, fixed } from "report/format.js";
import { labelsOn } from "report/objects.js";
import { plainTable } from "report/tables.js";
import { download } from "report/take_away.js";
import { drawTiles } from "report/viewer.js";

const MOST_ROWS = 200;
const [OPEN, CONFIRMED] = ["not reviewed", "label is wrong"];
const MARKS = [OPEN, CONFIRMED, "label is right"];

/** @type {Map<string, Record<string, string>>} By where the browser keeps them, for when it will not. */
const marksOf = new Map();

/** @type {(row: LabelErrorRow) => string} */
const idOf = (row) => JSON.stringify([row.file, row.class, ...[row.x, row.y, row.width, row.height].map(Math.round)]);

/** @param {string} place The reader's marks outlast a reload, and a new run on the same labels. */
function rememberedMarks(place) {
  /** @type {Record<string, string>} */
  let marks = marksOf.get(place) ?? {};
  try {
    marks = { ...JSON.parse(localStorage.getItem(place) ?? "{}"), ...marks };
  } catch {}
  marksOf.set(place, marks);
  return {
    /** @type {(row: LabelErrorRow) => string} */
    of: (row) => marks[idOf(row)] ?? OPEN,
    /** @type {(row: LabelErrorRow, mark: string) => boolean} Whether the browser has kept it. */
    set(row, mark) {
      marks[idOf(row)] = mark;
      try {
        localStorage.setItem(place, JSON.stringify(marks));
        return true;
      } catch {
        return false;
      }
    },
  };
}

/** @type {(data: Dataset, rows: LabelErrorRow[], markOf: (row: LabelErrorRow) => string) => string} */
function asCoco({ details, photos }, rows, markOf) {
  const firstOn = new Map(rows.toReversed().map((row) => [row.file, row]));
  const images = distinct(rows.map((row) => row.file)).map((file, place) => {
    const [row, photo] = [firstOn.get(file), photos.gallery.find((own) => own.file === file)];
    const [width, height] = [row?.image_width ?? photo?.width, row?.image_height ?? photo?.height];
    return { id: place + 1, file_name: file, width, height };
  });
  const categories = details.classes.map(({ name }, place) => ({ id: place + 1, name, supercategory: "" }));
  const imageIds = new Map(images.map((image) => [image.file_name, image.id]));
  const classIds = new Map(categories.map((own) => [own.name, own.id]));
  const annotations = rows.map((row, place) => ({
    ...{ id: place + 1, image_id: imageIds.get(row.file), category_id: classIds.get(row.class) },
    ...{ bbox: [row.x, row.y, row.width, row.height], area: row.width * row.height, iscrowd: 0, segmentation: [] },
    score: row.score,
    attributes: { review: markOf(row), labelled_as: row.label_class ?? "", models: row.models },
  }));
  return JSON.stringify({ info: {}, licenses: [], images, categories, annotations });
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawLabelErrors(parent, data) {
  const { label_errors: rows, label_error_count: total } = data.details;
  if (!rows.length) return;
  const marks = rememberedMarks(`detbench label errors ${data.summary.sha256}`);
  const unlabelled = rows.filter((row) => !row.label_class).length;
  const listed =
    total > rows.length ? ` This page holds the ${count(rows.length)} likeliest, and label_errors.parquet all.` : "";
  const kinds = `${count(unlabelled)} with no label, and ${count(rows.length - unlabelled)} labelled as another class`;
  finding(parent, `${counted(total, "likely label error")}.${listed} There are ${kinds}.`);
  const controls = add(parent, "div", { class: "controls" });
  const confirmed = () => rows.filter((row) => marks.of(row) === CONFIRMED);
  /** @type {(own: LabelErrorRow[], name: string) => void} */
  const save = (own, name) => download(asCoco(data, own, marks.of), data.summary.name, name);
  button(controls, `Download all ${count(rows.length)} as COCO`, () => save(rows, "label-errors.json"));
  const saveConfirmed = button(controls, "", () => save(confirmed(), "confirmed-label-errors.json"));
  const progress = add(controls, "span", { class: "quiet", role: "status" });
  function showProgress(isKept = true) {
    saveConfirmed.textContent = `Download those marked wrong (${count(confirmed().length)})`;
    saveConfirmed.disabled = !confirmed().length;
    const reviewed = `${count(rows.filter((row) => marks.of(row) !== OPEN).length)} of ${count(rows.length)} reviewed.`;
    progress.textContent = reviewed + (isKept ? "" : " This browser does not keep the marks, so download them.");
  }
  showProgress();

  /** @type {(holder: Element, place: number) => void} */
  function drawMark(holder, place) {
    const menu = add(holder, "select", { "data-mark": place, "aria-label": `Review of label error ${place + 1}` });
    menu.append(...MARKS.map((mark) => new Option(mark, mark, false, mark === marks.of(rows[place]))));
    menu.addEventListener("input", () => {
      for (const own of all(`[data-mark="${place}"]`)) Object.assign(own, { value: menu.value });
      showProgress(marks.set(rows[place], menu.value));
    });
  }
  const images = new Map(data.photos.gallery.map((photo, image) => [photo.file, image]));
  const tiles = rows.flatMap((row, place) => {
    const image = images.get(row.file);
    if (image === undefined) return [];
    /** @type {Drawn} */
    const box = { ...row, kind: "detection", name: row.class, isChosen: false };
    /** @type {() => Drawn[]} */
    const labels = () => [...labelsOn(data, image).values()].map((own) => ({ ...own, kind: "label" }));
    return {
      ...{ photo: data.photos.gallery[image], box },
      caption: `${row.class}, by ${row.models} models: ${row.label_class ? `labelled ${row.label_class}` : "no label"}`,
      panels: () => [
        { title: "The labels, and what the models add", boxes: [...labels(), { ...box, isChosen: true }] },
      ],
      drawControls: (/** @type {Element} */ holder) => drawMark(holder, place),
    };
  });
  if (tiles.length) drawLegend(parent, ["detection", "label"]);
  drawTiles(parent, "label_errors", tiles);

  const rest = [...rows.keys()].filter((place) => !images.has(rows[place].file));
  if (!rest.length) return;
  const shown = rest.slice(0, MOST_ROWS);
  remark(
    parent,
    `${count(rest.length)} have no picture in this report${rest.length > MOST_ROWS ? `. The first ${MOST_ROWS}` : ""}:`,
  );
  const cells = shown
    .map((place) => rows[place])
    .map((row) => [row.file, row.class, row.label_class ?? "nothing", count(row.models), fixed(row.score, 2), ""]);
  const headings = ["file", "detected as", "labelled as", "models", "mean score", "review"];
  const table = plainTable(parent, "Likely label errors", headings, cells);
  for (const [row, place] of shown.entries()) drawMark(table.rows[row + 1].cells[5], place);
}

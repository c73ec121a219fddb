// The pictures outside the gallery, and the sections on the data itself.
/** @import { Dataset } from "report/data.js" */
/** @import { Panel, Slide } from "report/viewer.js" */
/** @import { Picture } from "report/shapes.js" */
import { drawLegend, drawPhoto } from "report/boxes.js";
import { add, button, finding, remark } from "report/dom.js";
import { count, counted, distinct, fixed, percent, points, shorten } from "report/format.js";
import { bars } from "report/plot.js";
import { plainTable } from "report/tables.js";
import { offerSlides } from "report/viewer.js";

// More names than this would cover a thumbnail.
const MOST_NAMED = 4;

/** @type {(parent: HTMLElement, slide: Slide, panel: Panel, open: () => void) => void} */
function drawThumbnail(parent, slide, panel, open) {
  const figure = add(parent, "figure", { class: panel.boxes.length > MOST_NAMED ? "crowded" : "" });
  drawPhoto(button(figure, "", open), panel.photo ?? slide.photo, panel.boxes);
  add(figure, "figcaption", {}, panel.title);
}

/** @type {(picture: Picture) => Slide[]} One for each of its panels. */
function slidesOf({ photo, caption, panels }) {
  const own = panels.map(({ title, boxes }) => ({
    title,
    boxes: boxes.map(({ kind, box }) => ({ ...box, kind, name: box.class })),
  }));
  const shown = own.length ? own : [{ title: `${shorten(photo.file, 50)}: ${caption}`, boxes: [] }];
  return shown.map((panel) => ({ photo, caption: panel.title, panels: () => [panel] }));
}

/** @type {(parent: HTMLElement, data: Dataset, section: string, title?: string) => Picture[]} */
export function drawPictures(parent, { photos }, section, title) {
  const pictures = photos.pictures.filter((picture) => picture.section === section);
  if (!pictures.length) return [];
  const holder = add(parent, "div", {
    class: ["scene", "cluster"].includes(section) ? "strips" : "",
    "data-pictures": section,
  });
  if (title) add(holder, "h4", {}, title);
  const kinds = pictures.flatMap((own) => own.panels.flatMap((panel) => panel.boxes.map((box) => box.kind)));
  drawLegend(holder, distinct(kinds).sort());
  const [shared, each] = [add(holder, "div", { class: "panels" }), pictures.map(slidesOf)];
  const open = offerSlides(section, each.flat());
  for (const [place, { photo, panels }] of pictures.entries()) {
    if (panels.length) add(holder, "h4", {}, photo.file);
    const row = panels.length ? add(holder, "div", { class: "panels" }) : shared;
    for (const slide of each[place])
      drawThumbnail(row, slide, slide.panels()[0], () => open(each.flat().indexOf(slide)));
  }
  return pictures;
}

/** @type {(picture: Picture) => number} By all the runs that are shown. */
const mistakesOn = ({ panels }) =>
  panels.flatMap((panel) => panel.boxes).filter(({ kind }) => kind === "missed" || kind === "false_positive").length;

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawWorstImages(parent, data) {
  const [hardest] = drawPictures(parent, data, "worst");
  if (hardest) finding(parent, `The models make the most mistakes on ${hardest.photo.file}.`);
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawEdgeCases(parent, data) {
  const pictures = drawPictures(parent, data, "edge");
  const judged = pictures.filter(({ panels }) =>
    panels.some((panel) => panel.boxes.some(({ kind }) => kind === "label")),
  );
  const flawed = `Some model makes a mistake on ${count(judged.filter(mistakesOn).length)} of the ${count(judged.length)} that have labels.`;
  const outcome = judged.length ? flawed : "They have no labels, so judge the detections by eye.";
  if (pictures.length) finding(parent, `${counted(pictures.length, "edge case")} shown. ${outcome}`);
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
function drawLeakedPairs(parent, { details, photos }) {
  const { leaked_pairs: pairs, leaked_pair_count: total } = details;
  if (!total) return;
  const others = total - details.pairs_with_train;
  const where = others ? `: ${count(total - others)} with train, and ${count(others)} between held-out splits` : "";
  add(parent, "h4", {}, counted(total, "leaked pair") + where);
  const byFile = new Map(
    photos.pictures.filter((own) => own.section === "leak").map(({ photo }) => [photo.file, photo]),
  );
  /** @type {(pair: typeof pairs[0]) => string} */
  const likeness = (pair) => (pair.exact ? "exact copy" : fixed(pair.similarity, 2));
  const slides = pairs.flatMap((pair) => {
    const [photo, other] = [byFile.get(pair.file), byFile.get(pair.other_file)];
    if (!(photo && other)) return [];
    const panels = [
      { title: `${pair.split}: ${shorten(pair.file, 28)}`, boxes: [], photo },
      { title: `${pair.other_split}: ${shorten(pair.other_file, 28)}`, boxes: [], photo: other },
    ];
    return { photo, caption: `Similarity: ${likeness(pair)}`, panels: () => panels };
  });
  const [list, open] = [add(parent, "ul", { class: "pairs", "data-pictures": "leak" }), offerSlides("leak", slides)];
  for (const [place, slide] of slides.entries()) {
    const item = add(list, "li");
    add(item, "strong", {}, slide.caption);
    for (const panel of slide.panels()) drawThumbnail(item, slide, panel, () => open(place));
  }
  if (total > pairs.length) remark(parent, `The first ${count(pairs.length)}. leaked_pairs.parquet lists them all.`);
  const rows = pairs.map((pair) => [pair.file, pair.split, pair.other_file, pair.other_split, likeness(pair)]);
  plainTable(
    parent,
    "Leaked pairs",
    ["held-out image", "its split", "near-duplicate", "that one's split", "similarity"],
    rows,
  );
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawLeakage(parent, data) {
  const measured = data.details.leakage.filter((row) => row.gap !== null);
  /** @type {(model: string) => string} */
  const nameOf = (model) =>
    data.every.find(({ row }) => row.kind === "baseline" && row.key.model === model)?.name ?? model;
  const rows = measured.map((row) => ({ name: nameOf(row.model), values: [row.map_leaky ?? 0, row.map_grouped ?? 0] }));
  bars(parent, ["split by frame", "split by group"], rows, points, false);
  drawLeakedPairs(parent, data);
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawProduction(parent, data) {
  const rows = data.details.coverage.map((row) => ({
    name: row.condition,
    values: [row.production_share, row.scored_share],
    note: `${count(row.scored_images)} scored${row.covered ? (row.differs ? "; differs" : "") : "; not covered"}`,
  }));
  bars(parent, ["production", "test set"], rows, percent, false);
  drawPictures(parent, data, "cluster", "Production's clusters");
  drawPictures(parent, data, "unlike", "Least like any scored image");
  drawPictures(parent, data, "to_label", "Most worth labelling");
}

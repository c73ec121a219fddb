// What draws each section of the page, and the choices that it follows beside the dataset and hardware.
/** @import { Dataset, Overview } from "report/data.js" */
/** @import { Key } from "report/state.js" */
import { drawClasses, drawCorruptions, drawCurves, drawFolds, drawSubgroups } from "report/accuracy.js";
import { drawChoice } from "report/choice.js";
import { drawComparison } from "report/compare.js";
import { drawGallery } from "report/gallery.js";
import { drawLabelErrors } from "report/label_errors.js";
import { drawCameras, drawThroughput } from "report/load.js";
import { drawConfusion, drawErrors } from "report/mistakes.js";
import { drawEdgeCases, drawLeakage, drawPictures, drawProduction, drawWorstImages } from "report/pictures.js";
import { drawFailed, drawTable } from "report/runs.js";
import { drawFront, drawSizes, drawStages } from "report/speed.js";
import { drawAdvice, drawAnswers, drawVerdict, drawWarnings } from "report/verdict.js";

/**
 * @template Data
 * @typedef {[draw: (parent: HTMLElement, data: Data) => void, ...follows: Key[]]} View
 */

/** @type {Key[]} */
const TABLE = ["filter", "sort"];

/** @type {Record<string, View<Overview>>} */
export const AT_ONCE = {
  answers: [drawAnswers],
  advice: [drawAdvice],
  choice: [drawChoice],
  verdict: [drawVerdict],
  table: [drawTable, ...TABLE, "columns"],
  failed: [drawFailed],
  warnings: [drawWarnings],
};

/** @type {Record<string, View<Dataset>>} */
export const ONCE_UNPACKED = {
  compare: [drawComparison, "a", "b"],
  gallery: [drawGallery, "run", "class", "kind", "subgroup", "cell", "confidence"],
  errors: [drawErrors, ...TABLE],
  confusion: [drawConfusion, "run"],
  label_errors: [drawLabelErrors],
  worst: [drawWorstImages],
  edge: [drawEdgeCases],
  front: [drawFront, ...TABLE],
  stages: [drawStages, ...TABLE],
  sizes: [drawSizes, ...TABLE],
  throughput: [drawThroughput, ...TABLE],
  cameras: [drawCameras, ...TABLE],
  classes: [drawClasses, ...TABLE, "order"],
  subgroups: [drawSubgroups, ...TABLE],
  curves: [drawCurves, ...TABLE],
  corruptions: [drawCorruptions, ...TABLE],
  folds: [drawFolds, ...TABLE],
  leakage: [drawLeakage],
  scenes: [(parent, data) => drawPictures(parent, data, "scene")],
  production: [drawProduction],
};

// The columns of the table of runs.

/** @import { Run, RunLine } from "report/shapes.js" */
/** @import { Figure } from "report/format.js" */
import { figures } from "report/data.js";
import { count, fixed, hundredfold, interval, millis, points, signed, withInterval } from "report/format.js";

/**
 * `key` names it in the address. One that `isMinor` is shown on request. `ends` are those of its interval or range.
 * `value` is in the unit of `text`.
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {(run: RunLine) => string | number | null} value
 * @property {(run: RunLine) => string} text
 * @property {(run: RunLine) => (number | null)[]} [ends]
 * @property {boolean} [isText]
 * @property {boolean} [isMinor]
 * @typedef {{ [Key in keyof Run]: Run[Key] extends number | null ? Key : never }[keyof Run]} FigureKey
 */

/** @type {(key: string, heading: string, value: (run: RunLine) => string | null) => Column} */
const words = (key, heading, value) => ({ key, heading, value, text: (run) => value(run) ?? "", isText: true });

/** @type {(key: FigureKey, heading: string, write: (value: Figure) => string, ends?: FigureKey[]) => Column} */
function figure(key, heading, write, ends) {
  const inUnit = write === points || write === signed ? hundredfold : (/** @type {number | null} */ value) => value;
  return {
    key,
    heading,
    value: ({ row }) => inUnit(row[key]),
    text: ({ row }) => withInterval(write, row[key], ends && row[ends[0]], ends && row[ends[1]]),
    ends: ends && (({ row }) => ends.map((end) => inUnit(row[end]))),
  };
}

/** @type {(key: FigureKey, ends?: FigureKey[]) => Column} */
const accuracy = (key, ends) => figure(key, figures[key], points, ends);

/** @type {(key: FigureKey, ends?: FigureKey[]) => Column} */
const time = (key, ends) => figure(key, `${figures[key]}, ms`, millis, ends);

/** @type {(...columns: Column[]) => Column[]} */
const minor = (...columns) => columns.map((column) => ({ ...column, isMinor: true }));

/** @type {(digits: number) => (value: Figure) => string} */
const decimals = (digits) => (value) => fixed(value, digits);

/** @type {(row: Run) => number | null} */
const inProduction = (row) => row.production_map_corrected ?? row.production_map;

export const EXPECTED_MAP = accuracy("map_corrected", ["map_low", "map_high"]);
const P95_AS_MEASURED = time("judged_p95_ms", ["total_p95_ms_low", "total_p95_ms_high"]);
/** @type {Column} A disturbed timing sets no lower bound. */
export const P95 = { ...P95_AS_MEASURED, text: (run) => P95_AS_MEASURED.text(run).replace("(0.00 to", "(up to") };

/** @type {Column[]} */
export const COLUMNS = [
  words("run", "run", (run) => run.name),
  words("verdict", "verdict", (run) => run.outcome),
  accuracy("map"),
  EXPECTED_MAP,
  { ...accuracy("box_map"), value: ({ row }) => (row.task === "detect" ? null : hundredfold(row.box_map)) },
  accuracy("probiou_map"),
  {
    ...accuracy("production_map", ["production_map_low", "production_map_high"]),
    value: ({ row }) => hundredfold(inProduction(row)),
    text: ({ row }) => withInterval(points, inProduction(row), row.production_map_low, row.production_map_high),
  },
  figure("baseline_margin", figures.baseline_margin, signed),
  P95,
  time("head_to_head_ms"),
  figure("streams", figures.streams, count),
  ...minor(
    figure("rank", "rank", count),
    accuracy("map50"),
    {
      ...accuracy("fold_map_min", ["fold_map_min", "fold_map_max"]),
      text: ({ row }) => interval(points, row.fold_map_min, row.fold_map_max),
    },
    words("weakest", "weakest subgroup", (run) => run.weakest),
    {
      key: "weakest_map",
      heading: "mAP in weakest subgroup",
      value: (run) => hundredfold(run.weakest_map),
      text: (run) => points(run.weakest_map),
    },
    figure("rpc", "mean mAP kept under corruption, %", points),
    time("total_ms"),
    time("preprocess_ms"),
    time("inference_ms"),
    time("postprocess_ms"),
    figure("fps", figures.fps, millis),
    figure("shipped_false_positives", figures.shipped_false_positives, decimals(2)),
    figure("threshold", "single threshold", decimals(3)),
    figure("threshold_precision", "precision at single threshold, %", points),
    figure("threshold_recall", "recall at single threshold, %", points),
    figure("false_positives_per_image", "false positives per image at single threshold", decimals(2)),
    words("input_size", "input size", ({ row }) => row.input_size),
    figure("parameters", "parameters", count),
    figure("file_mb", `${figures.file_mb}, MB`, decimals(1)),
    figure("peak_memory_mb", "peak memory, MB", decimals(0)),
    words("note", "note", ({ row }) => row.note),
  ),
];

/** @type {(runs: RunLine[], withMinor: boolean) => Column[]} Those that have a value. */
export const columnsOf = (runs, withMinor) =>
  COLUMNS.filter((column) => (withMinor || !column.isMinor) && runs.some((run) => column.value(run) !== null));

// Copying and downloading. Users' names stay text in a spreadsheet and in Markdown.
/** @import { Overview } from "report/data.js" */
import { columnsOf } from "report/columns.js";
import { all, one } from "report/dom.js";
import { state } from "report/state.js";

let clearing = 0;

/** @param {string} text */
export async function copy(text) {
  const status = one("#status");
  try {
    await navigator.clipboard.writeText(text);
    status.textContent = "Copied.";
  } catch {
    status.textContent = "This browser does not let the page copy. Download or select the text instead.";
  }
  clearTimeout(clearing);
  clearing = setTimeout(() => status.replaceChildren(), 4000);
}

/** @type {(value: string | number | null) => string} */
function csvCell(value) {
  if (typeof value !== "string") return value === null ? "" : String(Number(value.toPrecision(10)));
  const safe = /^ *[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** @type {(text: string) => string} As report/text/markdown.py escapes it. */
const markdownCell = (text) =>
  text.replace(/\s+/g, " ").replace(/[\\`*[\]<>|&~$#]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&");

/** @type {(data: Overview) => string} Every column, with each end of an interval in one of its own. */
function csvOf({ summary, runs }) {
  const columns = columnsOf(summary.runs, true);
  const headings = columns.flatMap(({ heading, ends }) => [
    heading,
    ...(ends ? [`${heading}: low`, `${heading}: high`] : []),
  ]);
  const rows = runs.map((run) => [
    ...columns.flatMap((column) => [column.value(run), ...(column.ends?.(run) ?? [])]),
    ...[summary.name, run.id],
  ]);
  return [[...headings, "dataset", "run id"], ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
}

/** @type {(data: Overview) => string} The table as it is shown. */
function markdownOf({ summary, runs }) {
  const columns = columnsOf(summary.runs, state("columns") === "all");
  const rows = [columns.map((column) => column.heading), ...runs.map((run) => columns.map((own) => own.text(run)))];
  const rule = columns.map((column) => (column.isText ? "---" : "---:"));
  return rows
    .map((row) => row.map(markdownCell))
    .toSpliced(1, 0, rule)
    .map((row) => `| ${row.join(" | ")} |\n`)
    .join("");
}

/** @type {(text: string, dataset: string, name: string) => void} Excel needs the byte order mark to read UTF-8. */
export function download(text, dataset, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([name.endsWith(".csv") ? "\ufeff" : "", text]));
  link.download = `${dataset.replace(/[^\p{L}\p{N}_-]+/gu, "_")}-${name}`;
  link.click();
}

/** @param {() => Overview} current */
export function watchExports(current) {
  for (const control of all("[data-export]")) {
    const [action, format] = (control.dataset.export ?? "").split(" ");
    control.addEventListener("click", () => {
      const data = current();
      const text = (format === "csv" ? csvOf : markdownOf)(data);
      if (action === "copy") copy(text);
      else download(text, data.summary.name, `runs.${format}`);
    });
  }
  for (const control of all("[data-copy]")) {
    control.addEventListener("click", () => copy(one(`#${control.dataset.copy}`).textContent ?? ""));
  }
}

// Tables that scroll within the page, by keyboard too.
import { add, all, button, remark } from "report/dom.js";
import { shorten } from "report/format.js";

export const MOST_COLUMNS = 10;

/** @type {(parent: Element, label: string, headings: string[], style?: string) => HTMLTableElement} */
export function emptyTable(parent, label, headings, style = "") {
  const frame = add(parent, "div", { class: "scroll tall", tabindex: 0, role: "group", "aria-label": label });
  const table = add(frame, "table", { class: style });
  const row = add(add(table, "thead"), "tr");
  for (const [place, heading] of headings.entries())
    add(row, "th", { scope: "col", class: place ? "" : "text" }, heading);
  add(table, "tbody");
  return table;
}

/** @type {(table: HTMLTableElement, name: string, style?: string) => HTMLTableRowElement} */
export function addRow(table, name, style = "") {
  const row = add(table.tBodies[0], "tr", { class: style });
  add(add(row, "th", { scope: "row", class: "text" }), "span", {}, name);
  return row;
}

/** @type {(parent: Element, label: string, headings: string[], rows: string[][]) => HTMLTableElement} */
export function plainTable(parent, label, headings, rows) {
  const table = emptyTable(parent, label, headings);
  for (const [name, ...cells] of rows) {
    const row = addRow(table, name);
    for (const cell of cells) add(row, "td", {}, cell);
  }
  return table;
}

/** @type {Record<string, [rows: number, columns: number]>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** @param {HTMLTableElement} table Its buttons become one stop for Tab, and the arrow keys move among them. */
export function moveByArrows(table) {
  const buttons = all("td button", table);
  for (const [place, own] of buttons.entries()) own.tabIndex = place ? -1 : 0;
  table.addEventListener("keydown", (event) => {
    const cell = /** @type {Element} */ (event.target).closest("td");
    if (!cell || !(event.key in ARROWS)) return;
    event.preventDefault();
    const [down, right] = ARROWS[event.key];
    let [row, column] = [/** @type {HTMLTableRowElement} */ (cell.parentElement).rowIndex, cell.cellIndex];
    do {
      [row, column] = [row + down, column + right];
    } while (table.rows[row]?.cells[column] && !table.rows[row].cells[column].querySelector("button"));
    table.rows[row]?.cells[column]?.querySelector("button")?.focus();
  });
}

/**
 * `shade` runs from -1, red, to 1, blue.
 * @typedef {{ text: string, below?: string, shade: number, open?: () => void }} HeatCell
 * @param {Element} parent
 * @param {string} corner
 * @param {string[]} rows
 * @param {string[]} columns
 * @param {(row: number, column: number) => HeatCell} cellAt
 */
export function heatTable(parent, corner, rows, columns, cellAt) {
  const headings = columns.map((name) =>
    name
      .split(" ")
      .map((word) => shorten(word, 16))
      .join("\n"),
  );
  const table = emptyTable(parent, `Figures by ${corner}`, [corner, ...headings], "heat");
  for (const [row, name] of rows.entries()) {
    const line = addRow(table, name);
    for (const column of columns.keys()) {
      const { text, below, shade, open } = cellAt(row, column);
      const cell = add(line, "td");
      cell.style.background = `rgb(${shade < 0 ? "230 90 50" : "50 140 220"} / ${0.55 * Math.min(1, Math.abs(shade))})`;
      const holder = open ? button(cell, text, open) : add(cell, "span", {}, text);
      if (below) add(holder, "small", {}, below);
    }
  }
  moveByArrows(table);
  return table;
}

/** @type {<T>(parent: Element, runs: T[], most: number) => T[]} */
export function firstRuns(parent, runs, most) {
  if (runs.length > most)
    remark(parent, `The first ${most} of ${runs.length} runs. Sort or filter Runs to see others.`);
  return runs.slice(0, most);
}

// Charts. Each has its figures beside it as text, since a phone cannot hover.
import { startPlotly } from "report/data.js";
import { add, share } from "report/dom.js";
import { shorten, sum } from "report/format.js";

// Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes, dashes and hatching repeat them.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "pentagon", "triangle-down", "star", "hexagram"];
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];
const HATCH_ANGLES = [45, null, -45, 90, null, 0];
export const GREY = "#888";
export const MOST_LINES = 8;

/** @type {(text: string) => string} Plotly reads tags in its strings, and percent templates in some. */
export const plain = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

/** @type {(place: number) => { color: string, symbol: string }} */
export const look = (place) => ({ color: COLOURS[place % COLOURS.length], symbol: SYMBOLS[place % SYMBOLS.length] });

/** @type {(name: string, place: number, points: (number | null)[][]) => object} */
export const line = (name, place, points) => ({
  name: plain(shorten(name, 40)),
  x: points.map(([x]) => x),
  y: points.map(([, y]) => y),
  mode: points.length > 20 ? "lines" : "lines+markers",
  line: { color: look(place).color, dash: DASHES[place % DASHES.length] },
  marker: { symbol: look(place).symbol, size: 8 },
});

/** @type {(axis: "x" | "y", value: number, text: string) => object} */
export const guide = (axis, value, text) => ({
  type: "line",
  ...(axis === "x"
    ? { yref: "paper", y0: 0, y1: 1, x0: value, x1: value }
    : { xref: "paper", x0: 0, x1: 1, y0: value, y1: value }),
  line: { dash: "dot", width: 1.5, color: GREY },
  // Above a limit that is the highest value, its label would be cut off.
  label: {
    text: plain(text),
    ...(axis === "x" ? { textposition: "middle" } : { textposition: "start", yanchor: "top" }),
  },
});

/** @type {(times: number[]) => boolean} Whether they need a log scale. */
export const isWideRange = (times) => Math.max(...times) > 8 * Math.min(...times);

/**
 * Draws later, when the layout has given each chart its width.
 * @type {(() => void)[]}
 */
const waiting = [];

/**
 * @typedef {{ title: string } & Record<string, unknown>} Axis
 * @param {Element} parent
 * @param {object[]} traces
 * @param {Axis} x
 * @param {Axis} y
 * @param {object[]} [shapes]
 */
export function plot(parent, traces, x, y, shapes = []) {
  /** @type {(own: Axis) => object} */
  const axis = (own) => ({
    zeroline: false,
    automargin: true,
    fixedrange: true,
    rangemode: "tozero",
    ...own,
    title: { text: plain(own.title) },
  });
  const holder = add(parent, "div", {
    class: "chart",
    role: "img",
    "aria-label": `Chart of ${y.title} against ${x.title}`,
  });
  const layout = {
    ...{
      shapes,
      xaxis: axis(x),
      yaxis: axis(y),
      height: 400,
      showlegend: true,
      margin: { l: 10, r: 20, t: 20, b: 10 },
    },
    ...{
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: "system-ui, sans-serif", size: 12 },
    },
    legend: {
      orientation: "h",
      x: 0,
      y: 0,
      yref: "container",
      yanchor: "bottom",
      itemclick: false,
      itemdoubleclick: false,
    },
  };
  waiting.push(() => Plotly.newPlot(holder, traces, layout, { displayModeBar: false, responsive: true }));
}

export function drawWaitingCharts() {
  if (waiting.length) startPlotly();
  for (const draw of waiting.splice(0)) draw();
}

/** @param {Element} parent */
export function clearCharts(parent) {
  for (const chart of parent.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
}

/** @type {(node: HTMLElement, place: number) => void} */
function paint(node, place) {
  const angle = HATCH_ANGLES[place % HATCH_ANGLES.length];
  const hatching = angle === null ? "" : `repeating-linear-gradient(${angle}deg, #fff6 0 2px, #0000 2px 6px), `;
  node.style.background = hatching + look(place).color;
}

/**
 * @param {Element} parent
 * @param {string[]} series
 * @param {{ name: string, values: number[], note?: string }[]} rows
 * @param {(value: number) => string} write
 */
export function bars(parent, series, rows, write, isStacked = true) {
  if (!rows.length) return;
  const legend = add(parent, "ul", { class: "legend" });
  for (const [place, name] of series.entries()) {
    const item = add(legend, "li");
    paint(add(item, "span", { class: "swatch" }), place);
    item.append(name);
  }
  const longest = Math.max(...rows.flatMap((row) => (isStacked ? [sum(row.values)] : row.values))) || 1;
  const list = add(parent, "ul", { class: "bars" });
  for (const { name, values, note } of rows) {
    const item = add(list, "li");
    add(item, "span", {}, name);
    const bar = add(item, "span", { class: isStacked ? "bar" : "bar apart" });
    for (const [place, value] of values.entries()) {
      const part = add(bar, "span");
      paint(part, place);
      part.style.width = share(value, longest);
    }
    const figures = values.map((value, place) => `${series[place]} ${write(value)}`).join(", ");
    add(item, "span", { class: "quiet" }, figures + (note ? `; ${note}` : ""));
  }
}

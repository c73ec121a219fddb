// A chart of labelled marks with intervals. It is plain SVG, as starting Plotly would stall the first screen.

import { addSvg } from "report/dom.js";
import { highest } from "report/format.js";

const [HEIGHT, WIDEST, LEFT, RIGHT, TOP, BOTTOM] = [290, 620, 46, 14, 10, 42];
// About half of a letter's width and of a line's height, and the most ticks that a linear axis has.
const [LETTER, LINE, MOST_TICKS] = [3.7, 7, 6];

/**
 * `x` and `y` each have a value and its interval's ends. `sign` is the character that marks it.
 * @typedef {{ x: (number | null)[], y: (number | null)[], sign: string, style: string, label: string, name: string }} Point
 * @typedef {{ title: string, limit: number | null, limitText: string, isLog?: boolean }} Axis
 * @typedef {{ at: (value: number) => number, ticks: number[] }} Scale
 */

/** @type {(values: number[], axis: Axis, start: number, end: number) => Scale} It holds them all, and the limit. */
function scaleOf(values, { limit, isLog }, start, end) {
  const shown = [...values, limit ?? 0].filter((value) => value > 0);
  const [low, high] = isLog ? [Math.min(...shown) / 1.3, Math.max(...shown) * 1.3] : [0, Math.max(1, ...shown) * 1.12];
  const spread = isLog ? Math.log : (/** @type {number} */ value) => value;
  const round = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((own) => own * 10 ** (power - 4))).flat();
  const step = round.find((own) => high / own < MOST_TICKS) ?? high;
  const ticks = isLog ? round : Array.from({ length: MOST_TICKS }, (_, place) => place * step);
  return {
    at: (value) =>
      start + ((end - start) * (spread(Math.max(low, value)) - spread(low))) / (spread(high) - spread(low)),
    ticks: ticks.filter((own) => low <= own && own <= high).map((own) => Number(own.toPrecision(3))),
  };
}

/**
 * Each label goes to the corner of its mark that is furthest from the other marks and labels.
 * @type {(marks: number[][], labels: string[], width: number) => number[][]} The middle of each.
 */
function labelPlaces(marks, labels, width) {
  const taken = marks.map(([x, y]) => [x, y, LINE]);
  return marks.map(([x, y], mark) => {
    const reach = LETTER * labels[mark].length;
    if (!reach) return [x, y];
    const lefts = [x + reach + LINE, x - reach - LINE].map((own) =>
      Math.max(LEFT + reach, Math.min(width - reach, own)),
    );
    const places = lefts.flatMap((left) => [y - 2 * LINE, y + 2 * LINE].map((top) => [left, top]));
    const others = taken.filter((_, place) => place !== mark);
    /** @type {(place: number[]) => number} */
    const room = ([left, top]) =>
      Math.min(
        1.2,
        ...others.map(([a, b, own]) => Math.max(Math.abs(a - left) / (reach + own), Math.abs(b - top) / (2 * LINE))),
      );
    const place = highest(
      places.filter(([, top]) => TOP < top && top < HEIGHT - BOTTOM),
      room,
    );
    taken.push([...place, reach]);
    return place;
  });
}

/** @type {(parent: HTMLElement, points: Point[], xAxis: Axis, yAxis: Axis) => void} Earlier points lie on top. */
export function scatter(parent, points, xAxis, yAxis) {
  const [width, floor] = [Math.min(WIDEST, parent.closest(".grid")?.clientWidth ?? WIDEST), HEIGHT - BOTTOM];
  const svg = addSvg(parent, "svg", { class: "scatter", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img" });
  svg.ariaLabel = `Chart of ${yAxis.title} against ${xAxis.title}`;
  const x = scaleOf(
    points.flatMap((own) => [own.x[0] ?? 0, own.x[2] ?? 0]),
    xAxis,
    LEFT,
    width - RIGHT,
  );
  const y = scaleOf(
    points.flatMap((own) => [own.y[0] ?? 0, own.y[2] ?? 0]),
    yAxis,
    floor,
    TOP,
  );
  /** @type {(style: string, ...ends: number[]) => void} */
  const line = (style, x1, y1, x2, y2) => addSvg(svg, "line", { class: style, x1, y1, x2, y2 });
  /** @type {(style: string, words: string, x: number, y: number, angle?: number) => Element} */
  const text = (style, words, x, y, angle = 0) =>
    addSvg(svg, "text", { class: style, transform: `translate(${x} ${y}) rotate(${angle})` }, words);
  for (const tick of x.ticks) {
    line("rule", x.at(tick), TOP, x.at(tick), floor);
    text("x-tick", String(tick), x.at(tick), floor + 12);
  }
  for (const tick of y.ticks) {
    line("rule", LEFT, y.at(tick), width - RIGHT, y.at(tick));
    text("y-tick", String(tick), LEFT - 4, y.at(tick));
  }
  text("", xAxis.title, (LEFT + width) / 2, HEIGHT - 9);
  text("", yAxis.title, 8, floor / 2, -90);
  if (xAxis.limit) {
    line("limit", x.at(xAxis.limit), TOP, x.at(xAxis.limit), floor);
    text("limit", xAxis.limitText, x.at(xAxis.limit) + 9, TOP, -90);
  }
  if (yAxis.limit) {
    line("limit", LEFT, y.at(yAxis.limit), width - RIGHT, y.at(yAxis.limit));
    text(
      "limit",
      yAxis.limitText,
      (xAxis.limit ? Math.max(LEFT + 90, x.at(xAxis.limit)) : width - RIGHT) - 4,
      y.at(yAxis.limit) + 9,
    );
  }
  const marks = points.map((own) => [x.at(own.x[0] ?? 0), y.at(own.y[0] ?? 0)]);
  for (const [place, own] of points.entries()) {
    const [left, top] = marks[place];
    if (own.x[2] !== null) line(`interval ${own.style}`, x.at(own.x[1] ?? 0), top, x.at(own.x[2]), top);
    if (own.y[2] !== null) line(`interval ${own.style}`, left, y.at(own.y[1] ?? 0), left, y.at(own.y[2]));
  }
  const labels = labelPlaces(
    marks,
    points.map((own) => own.label),
    width,
  );
  for (const [place, own] of [...points.entries()].reverse()) {
    addSvg(text(`sign ${own.style}`, own.sign, marks[place][0], marks[place][1]), "title", {}, own.name);
    if (own.label) text(`label ${own.style}`, own.label, labels[place][0], labels[place][1]);
  }
}

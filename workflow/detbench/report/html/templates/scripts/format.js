// Figures are written as results/wording.py writes them. mAP is in points.

/** @typedef {number | null | undefined} Figure */

/** @type {(value: Figure, digits: number) => string} */
export const fixed = (value, digits) => (value === null || value === undefined ? "" : value.toFixed(digits));

/** @type {(value: Figure) => number | null} */
export const hundredfold = (value) => (value === null || value === undefined ? null : 100 * value);

/** @type {(value: Figure) => string} */
export const points = (value) => fixed(hundredfold(value), 1);

/** @type {(value: Figure) => string} */
export const signed = (value) => ((value && value > 0 ? "+" : "") + points(value)).replace(/^[+-]0\.0$/, "0.0");

/** @type {(value: Figure) => string} */
export const percent = (value) => (points(value) ? `${fixed(hundredfold(value), 0)}%` : "none");

/** @type {(value: Figure) => string} */
export const millis = (value) => fixed(value, (value ?? 0) < 10 ? 2 : (value ?? 0) < 1000 ? 1 : 0);

/** @type {(value: Figure) => string} */
export const count = (value) => value?.toLocaleString("en") ?? "";

/** @type {(number: number, thing: string) => string} */
export const counted = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;

/** @type {(write: (value: Figure) => string, low: Figure, high: Figure) => string} */
export const interval = (write, low, high) => (write(low) ? `${write(low)} to ${write(high)}` : "");

/** @type {(write: (value: Figure) => string, value: Figure, low: Figure, high: Figure) => string} */
export const withInterval = (write, value, low, high) =>
  write(low) ? `${write(value)} (${interval(write, low, high)})` : write(value);

/** @type {(text: string, most: number) => string} */
export const shorten = (text, most) =>
  text.length > most ? `${text.slice(0, Math.floor(most / 2) - 2)}…${text.slice(-Math.ceil(most / 2) - 1)}` : text;

/** @type {<T>(values: T[]) => T[]} */
export const distinct = (values) => [...new Set(values)];

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {<T>(items: T[], measure: (item: T) => number) => T} The first of the highest; `items` is not empty. */
export const highest = (items, measure) => items.reduce((best, item) => (measure(item) > measure(best) ? item : best));

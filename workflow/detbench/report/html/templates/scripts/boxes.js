// A picture, or a region of it, with boxes and shapes drawn over it.
/** @import { Crop, JudgedBox, Photo } from "report/shapes.js" */
import { bytesOf } from "report/data.js";
import { add, addSvg, share } from "report/dom.js";

/**
 * @typedef {{ x: number, y: number, width: number, height: number }} Region
 * @typedef {Region & { kind: JudgedBox["kind"], name: string, score: number | null, path?: string, isChosen?: boolean }} Drawn
 */

/** @type {Record<JudgedBox["kind"], [sign: string, words: string]>} */
export const KINDS = {
  hit: ["✓ ", "hit"],
  missed: ["− ", "missed label"],
  false_positive: ["✗ ", "false positive"],
  ignored: ["~ ", "ignored"],
  label: ["", "label"],
  detection: ["", "detection"],
};

/** @type {JudgedBox["kind"][]} */
const OUTCOMES = ["hit", "missed", "false_positive", "ignored"];

/** @type {WeakMap<Photo | Crop, string>} */
const addresses = new WeakMap();

/** @type {(own: Photo | Crop) => string} */
function addressOf(own) {
  const address = addresses.get(own) ?? URL.createObjectURL(new Blob([bytesOf(own.jpeg)], { type: "image/jpeg" }));
  addresses.set(own, address);
  return address;
}

/** @type {(node: HTMLElement, own: Region, view: Region) => void} */
function place(node, own, view) {
  node.style.left = share(own.x - view.x, view.width);
  node.style.top = share(own.y - view.y, view.height);
  node.style.width = share(own.width, view.width);
  node.style.height = share(own.height, view.height);
}

/** @type {(frame: HTMLElement, box: Drawn, view: Region) => void} */
function drawShape(frame, { kind, path = "" }, view) {
  const style = `shape ${kind} ${path.includes("l") ? "outline" : "points"}`;
  const svg = addSvg(frame, "svg", { class: style, viewBox: `${view.x} ${view.y} ${view.width} ${view.height}` });
  addSvg(svg, "path", { d: path });
}

/** @type {(a: Region, b: Region) => boolean} */
const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** @type {(box: Drawn) => string} */
export const tagOf = (box) => `${KINDS[box.kind][0]}${box.name}${box.score === null ? "" : ` ${box.score.toFixed(2)}`}`;

/** @type {(photo: Photo) => Region} */
const whole = ({ width, height }) => ({ x: 0, y: 0, width, height });

/** @type {(photo: Photo, box: Region) => Region} A square with a margin, kept inside the picture where it fits. */
export function around(photo, box) {
  const longest = Math.max(box.width, box.height);
  const side = Math.min(Math.max(photo.width, photo.height), Math.max(48, longest + Math.min(longest, 80)));
  /** @type {(middle: number, size: number) => number} */
  const start = (middle, size) =>
    side > size ? (size - side) / 2 : Math.max(0, Math.min(size - side, middle - side / 2));
  const [x, y] = [start(box.x + box.width / 2, photo.width), start(box.y + box.height / 2, photo.height)];
  return { x, y, width: side, height: side };
}

/** @type {(parent: Element, photo: Photo, boxes: Drawn[], crop?: Region) => HTMLElement} A crop's caption names its box. */
export function drawPhoto(parent, photo, boxes, crop) {
  const view = crop ?? whole(photo);
  const frame = add(parent, "span", { class: "frame", role: "img", "aria-label": photo.file });
  frame.style.aspectRatio = `${view.width} / ${view.height}`;
  place(add(frame, "img", { src: addressOf(photo), alt: "" }), whole(photo), view);
  for (const own of photo.crops.filter((own) => overlap(own, view))) {
    place(add(frame, "img", { src: addressOf(own), alt: "" }), own, view);
  }
  for (const box of boxes) if (box.path) drawShape(frame, box, view);
  for (const box of boxes) {
    const node = add(frame, "span", { class: `box ${box.kind}` });
    node.classList.toggle("shaped", Boolean(box.path?.includes("l")));
    node.classList.toggle("chosen", Boolean(box.isChosen));
    node.classList.toggle("at-top", box.y < 0.06 * photo.height);
    node.classList.toggle("at-bottom", box.y + box.height > 0.94 * photo.height);
    node.classList.toggle("at-right", box.x > 0.75 * photo.width);
    place(node, box, view);
    if (!crop) add(node, "span", {}, tagOf(box));
  }
  return frame;
}

/** @type {(parent: Element, kinds?: JudgedBox["kind"][]) => void} */
export function drawLegend(parent, kinds = OUTCOMES) {
  if (!kinds.length) return;
  const list = add(parent, "ul", { class: "legend", "aria-label": "Legend" });
  for (const kind of kinds) {
    const item = add(list, "li");
    add(item, "span", { class: `box ${kind}` });
    item.append(KINDS[kind].join(""));
  }
}

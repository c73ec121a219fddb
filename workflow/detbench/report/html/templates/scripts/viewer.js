// Crops, and the viewer that shows the whole image of each in turn.

/** @import { Drawn } from "report/boxes.js" */
/** @import { Photo } from "report/shapes.js" */
import { around, drawLegend, drawPhoto, KINDS, tagOf } from "report/boxes.js";
import { add, all, button, one, remark } from "report/dom.js";
import { count, distinct } from "report/format.js";
import { choose, leavePicture, state, visit } from "report/state.js";

const [TILES_AT_ONCE, MOST_ZOOM] = [24, 16];

/**
 * `drawControls` adds what can be done with it.
 * @typedef {{ title: string, boxes: Drawn[], photo?: Photo }} Panel
 * @typedef {{ photo: Photo, caption: string, panels: () => Panel[], drawControls?: (parent: Element) => void }} Slide
 * @typedef {Slide & { box: Drawn }} Tile
 */

export const viewer = /** @type {HTMLDialogElement} */ (one("dialog"));
/** @type {Map<string, Slide[]>} */
const lists = new Map();
/** @type {Slide | undefined} */
let shown;
let zoom = 1;

/** @type {(list: string, slides: Slide[]) => (place: number) => void} Gives what opens one of them. */
export function offerSlides(list, slides) {
  lists.set(list, slides);
  return (place) => visit({ picture: `${list}:${place + 1}` });
}

function position() {
  const [list, number] = state("picture").split(":");
  return { list, number: Number(number), slides: lists.get(list) ?? [] };
}

/** @param {number} steps */
function turn(steps) {
  const { list, number, slides } = position();
  choose({ picture: `${list}:${((number - 1 + steps + slides.length) % slides.length) + 1}` });
}

/** @type {(own: HTMLElement) => number[]} The chosen box while it is in view, and else the middle of the view. */
function focusOf(own) {
  const middle = [own.scrollLeft + own.clientWidth / 2, own.scrollTop + own.clientHeight / 2];
  const box = /** @type {HTMLElement | null} */ (own.querySelector(".chosen"));
  if (!box) return middle;
  const [x, y] = [box.offsetLeft + box.offsetWidth / 2, box.offsetTop + box.offsetHeight / 2];
  return Math.abs(x - middle[0]) <= own.clientWidth / 2 && Math.abs(y - middle[1]) <= own.clientHeight / 2
    ? [x, y]
    : middle;
}

/** @param {number} factor */
function zoomBy(factor) {
  const [before, windows] = [zoom, all(".window", viewer)];
  const middles = windows.map(focusOf);
  zoom = Math.min(MOST_ZOOM, Math.max(1, zoom * factor));
  viewer.style.setProperty("--zoom", String(zoom));
  for (const [place, own] of windows.entries()) {
    const [x, y] = middles[place].map((value) => (value * zoom) / before);
    own.scrollTo(x - own.clientWidth / 2, y - own.clientHeight / 2);
  }
}

/** @type {(parent: Element, photo: Photo, panel: Panel) => void} */
function drawPanel(parent, photo, { title, boxes }) {
  const figure = add(parent, "figure");
  const holder = add(figure, "div", { class: "window", tabindex: 0, role: "group", "aria-label": title });
  holder.style.width = `min(100%, ${(68 * photo.width) / photo.height}vh)`;
  holder.style.aspectRatio = `${photo.width} / ${photo.height}`;
  drawPhoto(holder, photo, boxes);
  const groups = Object.entries(KINDS).flatMap(([kind, [sign, words]]) => {
    const tags = boxes.filter((box) => box.kind === kind).map((box) => tagOf(box).slice(sign.length));
    return tags.length ? [` ${sign}${words} (${tags.length}): ${tags.join(", ")}.`] : [];
  });
  add(figure, "figcaption", {}, `${title}.${groups.join("")}`);
}

/** @param {Slide} slide */
function drawSlide({ photo, caption, panels, drawControls }) {
  const [body, own] = [one(".body", viewer), panels()];
  one("#viewed").textContent = caption;
  body.replaceChildren();
  zoomBy(0);
  drawControls?.(add(body, "div", { class: "controls" }));
  const grid = add(body, "div", { class: "grid" });
  for (const panel of own) drawPanel(grid, panel.photo ?? photo, panel);
  drawLegend(body, distinct(own.flatMap((panel) => panel.boxes.map((box) => box.kind))).sort());
  remark(body, [photo.file, ...photo.conditions].join("; "));
}

/** @param {boolean} isReady Whether every list that the address may name has been drawn. */
export function followAddress(isReady) {
  const { number, slides } = position();
  const slide = slides[number - 1];
  if (slide && slide !== shown) drawSlide(slide);
  shown = slide;
  one("#position").textContent = `${count(number)} of ${count(slides.length)}`;
  if (slide && !viewer.open) viewer.showModal();
  if (!slide && viewer.open) viewer.close();
  if (!slide && isReady && state("picture")) choose({ picture: "" });
}

export function watchViewer() {
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowLeft: () => turn(-1),
    ArrowRight: () => turn(1),
    "+": () => zoomBy(2),
    "-": () => zoomBy(0.5),
    Escape: leavePicture,
  };
  for (const control of all("[data-key]", viewer))
    control.addEventListener("click", actions[control.dataset.key ?? ""]);
  viewer.addEventListener("keydown", (event) => {
    // There the arrow keys scroll, or choose.
    const needsArrows = /** @type {Element} */ (event.target).matches(zoom > 1 ? ".window, select" : "select");
    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (!Object.hasOwn(actions, event.key) || isShortcut || (needsArrows && event.key.startsWith("Arrow"))) return;
    event.preventDefault();
    actions[event.key]();
  });
  // A phone's own Back gesture closes a dialog.
  viewer.addEventListener("close", () => shown && !viewer.open && leavePicture());
  /** @type {HTMLInputElement} */ (one("#names")).checked = matchMedia("(min-width: 601px)").matches;
}

/** @type {(parent: Element, list: string, tiles: Tile[]) => void} */
export function drawTiles(parent, list, tiles) {
  const [holder, open] = [add(parent, "ul", { class: "tiles" }), offerSlides(list, tiles)];
  const more = button(parent, "", () => addTiles()[0].focus());
  function addTiles() {
    const first = holder.children.length;
    const added = tiles.slice(first, first + TILES_AT_ONCE).map((tile, place) => {
      const item = add(holder, "li");
      const control = button(item, "", () => open(first + place));
      drawPhoto(control, tile.photo, [tile.box], around(tile.photo, tile.box));
      add(control, "span", {}, tile.caption);
      tile.drawControls?.(item);
      return control;
    });
    more.textContent = `Show more (${count(tiles.length - holder.children.length)} left)`;
    more.hidden = tiles.length === holder.children.length;
    return added;
  }
  addTiles();
}

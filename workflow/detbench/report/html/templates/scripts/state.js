// All that the reader chooses is kept in the address, so that a link shows the same view, and Back the last one.

/**
 * @typedef {"dataset" | "hardware" | "open" | "at" | "filter" | "sort" | "columns" | "a" | "b" | "run" | "class"
 *   | "kind" | "subgroup" | "cell" | "confidence" | "order" | "picture"} Key
 * @typedef {Partial<Record<Key, string>>} Changes
 */

let chosen = new URLSearchParams(location.hash.slice(1));
let listener = () => {};
let writing = 0;
// A browser goes back only later. Until it has, the address must not be written.
let settled = Promise.resolve();
/** @type {(() => void) | null} */
let onceBack = null;

/** @type {(key: Key) => string} */
export const state = (key) => chosen.get(key) ?? "";

/** @param {Changes} changes An empty value stands for the default. */
function apply(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value) chosen.set(key, value);
    else chosen.delete(key);
  }
  clearTimeout(writing);
}

/** @param {Changes} changes They alter the present view, so Back does not undo them one by one. */
export function choose(changes) {
  apply(changes);
  // Browsers refuse many changes of address in a second, as dragging a slider would make.
  writing = setTimeout(() => settled.then(() => history.replaceState(history.state, "", `#${chosen}`)), 100);
  listener();
}

/** @param {Changes} changes They make a new view, which Back leaves. */
export function visit(changes) {
  const [left, scrolled] = [`#${chosen}`, scrollY];
  apply(changes);
  settled.then(() => {
    history.replaceState({ ...history.state, scrolled }, "", left);
    history.pushState({ isPicture: "picture" in changes }, "", `#${chosen}`);
  });
  listener();
}

/** As Back would, unless the page was opened at the picture. */
export function leavePicture() {
  if (history.state?.isPicture && !onceBack) {
    settled = new Promise((resolve) => {
      onceBack = resolve;
    });
    history.back();
  }
  choose({ picture: "" });
}

export const openGroups = () => state("open").split(" ").filter(Boolean);

/** @type {(group: string, changes?: Changes) => void} */
export function goTo(group, changes = {}) {
  const open = group === "verdict" ? openGroups() : [...new Set([...openGroups(), group])];
  visit({ ...changes, open: open.join(" "), at: group });
  dispatchEvent(new Event("arrive"));
}

/** @param {() => void} redraw */
export function follow(redraw) {
  listener = redraw;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    if (onceBack) {
      onceBack();
      onceBack = null;
      return;
    }
    clearTimeout(writing);
    chosen = new URLSearchParams(location.hash.slice(1));
    redraw();
    if (typeof history.state?.scrolled === "number") scrollTo(0, history.state.scrolled);
    else dispatchEvent(new Event("arrive"));
  });
}

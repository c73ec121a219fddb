// The inputs that hold a part of the state. They are never redrawn, so they keep the focus.
/** @import { Changes, Key } from "report/state.js" */
import { add, all, button } from "report/dom.js";
import { choose, state, visit } from "report/state.js";

/** @type {(key: Key) => HTMLInputElement[]} */
export const inputs = (key) => /** @type {HTMLInputElement[]} */ (all(`[data-state=${key}]`));

/**
 * Fills the menus of `key`, and gives the chosen value. One that is not offered gives way to `fallback`.
 * @param {Key} key
 * @param {[value: string, text: string][]} options
 */
export function offer(key, options, fallback = options[0]?.[0] ?? "") {
  const value = options.some(([own]) => own === state(key) && own) ? state(key) : fallback;
  const listed = JSON.stringify(options);
  for (const menu of inputs(key)) {
    if (menu.dataset.listed !== listed) menu.replaceChildren(...options.map(([own, text]) => new Option(text, own)));
    menu.dataset.listed = listed;
    menu.value = value;
    (menu.closest("label") ?? menu).hidden = options.length < 2;
  }
  return value;
}

/** @type {(names: string[]) => [string, string][]} */
export const named = (names) => names.map((name) => [name, name]);

/** @type {(parent: Element, filters: [text: string, key: Key][]) => void} Each can be cleared where it acts. */
export function drawFilters(parent, filters) {
  if (!filters.length) return;
  const holder = add(parent, "div", { class: "controls filters", role: "group", "aria-label": "Active filters" });
  for (const [text, key] of filters) button(holder, `${text} ✕`, () => choose({ [key]: "" }), { title: "Clear" });
  /** @type {Changes} */
  const none = Object.fromEntries(filters.map(([, key]) => [key, ""]));
  if (filters.length > 1) button(holder, "Clear all", () => choose(none));
}

export function watchControls() {
  for (const input of /** @type {HTMLInputElement[]} */ (all("[data-state]"))) {
    const value = () => {
      if (input.type === "checkbox") return input.checked ? input.value : "";
      // A slider's positions stand for the values that it lists.
      return input.dataset.values?.split(" ")[input.valueAsNumber] ?? input.value;
    };
    const change = input.closest("nav") ? visit : choose;
    input.addEventListener("input", () => change({ [input.dataset.state ?? ""]: value() }));
  }
}

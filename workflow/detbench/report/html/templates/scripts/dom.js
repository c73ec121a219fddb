// Users' names reach the page only as text nodes and attribute values, or through plot.js.

/** @type {<Own extends Element>(parent: Element, node: Own, attributes: Record<string, string | number>, text: string) => Own} */
function attach(parent, node, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  if (text) node.textContent = text;
  return parent.appendChild(node);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Record<string, string | number>} [attributes]
 * @param {string} [text]
 */
export function add(parent, tag, attributes = {}, text = "") {
  return attach(parent, document.createElement(tag), attributes, text);
}

/** @type {(parent: Element, tag: string, attributes?: Record<string, string | number>, text?: string) => Element} */
export const addSvg = (parent, tag, attributes = {}, text = "") =>
  attach(parent, document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, text);

/**
 * With what stands between backticks as code.
 * @param {Element} parent
 * @param {"p" | "li"} tag
 * @param {string} text
 */
export function sentence(parent, tag, text) {
  const node = add(parent, tag);
  for (const [place, part] of text.split(/`([^`]+)`/).entries()) add(node, place % 2 ? "code" : "span", {}, part);
  return node;
}

/** @type {(parent: Element, texts: string[], style?: string) => void} */
export function bullets(parent, texts, style = "") {
  if (!texts.length) return;
  const list = add(parent, "ul", { class: style });
  for (const text of texts) sentence(list, "li", text);
}

/** @type {(body: Element, text: string) => void} It opens the section that `body` is in. */
export function finding(body, text) {
  const holder = one(".sentences", body.closest("section") ?? body);
  holder.prepend(sentence(holder, "p", text));
}

/** @type {(parent: Element, text: string) => HTMLElement} */
export const remark = (parent, text) => add(parent, "p", { class: "quiet" }, text);

/**
 * @param {Element} parent
 * @param {string} text
 * @param {() => void} action
 * @param {Record<string, string | number>} [attributes]
 */
export function button(parent, text, action, attributes = {}) {
  const node = add(parent, "button", { type: "button", ...attributes }, text);
  node.addEventListener("click", action);
  return node;
}

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const all = (selector, within = document) =>
  /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
export const one = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

/** @type {(start: number, length: number) => string} */
export const share = (start, length) => `${(100 * start) / length}%`;

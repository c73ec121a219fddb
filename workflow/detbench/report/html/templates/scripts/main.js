// Draws the open sections for the state in the address, and again when a choice that they follow changes.
/** @import { Overview, Unpacked } from "report/data.js" */
/** @import { Summary } from "report/shapes.js" */
/** @import { View } from "report/views.js" */
import { drawFilters, named, offer, watchControls } from "report/controls.js";
import { summaries, unpackDataset } from "report/data.js";
import { add, all, one, remark, sentence } from "report/dom.js";
import { distinct } from "report/format.js";
import { clearCharts, drawWaitingCharts } from "report/plot.js";
import { chosenRuns, unmeasured } from "report/runs.js";
import { choose, follow, goTo, openGroups, state } from "report/state.js";
import { watchExports } from "report/take_away.js";
import { followAddress, viewer, watchViewer } from "report/viewer.js";
import { AT_ONCE, ONCE_UNPACKED } from "report/views.js";

const EVERY_ENTRY = "*";
const groups = /** @type {HTMLDetailsElement[]} */ (all("details[data-group]"));
/** @type {Map<Summary, Unpacked | null>} null while it is being unpacked. */
const unpacked = new Map();
let isPrinting = false;

/** @returns {Overview} */
function overview() {
  const name = offer("dataset", named(summaries.map((own) => own.name)));
  const summary = summaries.find((own) => own.name === name) ?? summaries[0];
  const entries = named(distinct(summary.runs.flatMap((run) => run.row.key.hardware ?? [])).sort());
  const chosen = offer("hardware", entries.length > 1 ? [...entries, [EVERY_ENTRY, "all"]] : entries);
  const hardware = chosen === EVERY_ENTRY ? "" : chosen;
  return { summary, hardware, runs: chosenRuns(summary, hardware) };
}

/** @param {Element} parent */
function drawRunFilter(parent) {
  if (state("filter").trim()) drawFilters(parent, [[`Only runs with “${state("filter").trim()}”`, "filter"]]);
}

/** @type {<Data extends Overview>(section: HTMLElement, view: View<Data>, data: Data) => void} */
function drawView(section, [draw, ...follows], data) {
  const drawnFor = JSON.stringify([data.summary.name, data.hardware, ...follows.map(state)]);
  if (section.dataset.drawnFor === drawnFor) return;
  section.dataset.drawnFor = drawnFor;
  const [sentences, body] = [one(".sentences", section), one(".body", section)];
  const focus = body.querySelector(":focus")?.getAttribute("data-focus");
  const scrolled = body.querySelector(".scroll")?.scrollLeft ?? 0;
  clearCharts(body);
  sentences.replaceChildren();
  body.replaceChildren();
  for (const { view, hardware, text } of data.summary.sentences) {
    const isShown = !(hardware && data.hardware) || hardware === data.hardware;
    if (view === section.dataset.view && isShown) sentence(sentences, "p", text);
  }
  draw(body, data);
  section.hidden = !(sentences.children.length || body.children.length);
  if (follows.includes("filter")) drawRunFilter(sentences);
  body.querySelector(".scroll")?.scrollTo(scrolled, 0);
  if (focus) one(`[data-focus=${focus}]`, body).focus();
}

/** @type {(group: HTMLElement, isReady: boolean) => void} */
function sayIfEmpty(group, isReady) {
  const sections = all("[data-view]", group);
  group.querySelector(":scope > .empty")?.remove();
  if (!sections.length || sections.some((section) => !section.hidden)) return;
  const holder = add(group, "div", { class: "empty" });
  const subject = state("filter") ? "the runs that pass the filter" : "this dataset";
  remark(holder, isReady ? `Nothing to show for ${subject}.` : "Loading…");
  drawRunFilter(holder);
}

function redraw() {
  const data = overview();
  for (const node of all("[data-group=failed], [data-go=failed]")) node.hidden = !unmeasured(data).length;
  for (const group of groups) group.open = isPrinting || openGroups().includes(group.dataset.group ?? "");
  const rest = unpacked.get(data.summary);
  const byId = new Map(rest?.every.map((run) => [run.id, run]));
  const whole = rest && { ...data, ...rest, scored: data.runs.flatMap((run) => byId.get(run.id) ?? []) };
  for (const section of all("#first [data-view], details[open] [data-view]")) {
    const name = section.dataset.view ?? "";
    if (name in AT_ONCE) drawView(section, AT_ONCE[name], data);
    else if (whole) drawView(section, ONCE_UNPACKED[name], whole);
    else Object.assign(section, { hidden: true }).removeAttribute("data-drawn-for");
  }
  drawWaitingCharts();
  followAddress(Boolean(whole));
  for (const group of groups) sayIfEmpty(group, Boolean(whole));
  one("main").ariaBusy = String(!whole);
  if (!unpacked.has(data.summary)) unpackThenRedraw(data.summary);
}

/** @param {Summary} summary */
async function unpackThenRedraw(summary) {
  const isFirst = !unpacked.size;
  unpacked.set(summary, null);
  await new Promise((resolve) => setTimeout(resolve));
  unpacked.set(summary, await unpackDataset(summary));
  redraw();
  if (isFirst) arrive();
}

function arrive() {
  const group = groups.find((own) => own.dataset.group === state("at"));
  const target = group ? one("summary", group) : state("at") === "verdict" ? one("#verdict") : null;
  target?.scrollIntoView();
  if (!viewer.open) target?.focus({ preventScroll: true });
}

for (const link of all("[data-go]")) link.addEventListener("click", () => goTo(link.dataset.go ?? ""));
for (const group of groups) {
  one("summary", group).addEventListener("click", (event) => {
    event.preventDefault();
    const name = group.dataset.group ?? "";
    const others = openGroups().filter((own) => own !== name);
    choose({ open: (group.open ? others : [...others, name]).join(" "), at: group.open ? "" : name });
  });
}
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    isPrinting = event === "beforeprint";
    redraw();
  });
}
addEventListener("arrive", arrive);
watchControls();
watchViewer();
watchExports(overview);
follow(redraw);
redraw();

// The summaries are read at once. The rest, and Plotly, are unpacked after the first screen has been drawn.
/** @import { Details, Photos, Project, RunDetails, RunLine, Summary } from "report/shapes.js" */
import { add, one } from "report/dom.js";

/**
 * `runs` are those of the chosen hardware that pass the filter, in the table's order. `scored` are those with an mAP.
 * @typedef {{ summary: Summary, hardware: string, runs: RunLine[] }} Overview
 * @typedef {RunLine & { place: number, details: RunDetails }} Scored
 * @typedef {{ details: Details, photos: Photos, every: Scored[] }} Unpacked
 * @typedef {Overview & Unpacked & { scored: Scored[] }} Dataset
 */

/** @type {(id: string) => string} */
const contentOf = (id) => one(`#${id}`).textContent ?? "";

/** @type {(base64: string) => Uint8Array<ArrayBuffer>} */
export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return bytes;
}

/** @type {(id: string) => Promise<string>} */
const unpack = (id) =>
  new Response(new Blob([bytesOf(contentOf(id))]).stream().pipeThrough(new DecompressionStream("gzip"))).text();

/** @type {Project} */
export const project = JSON.parse(contentOf("project"));
export const { summaries, figures } = project;

let plotlySource = "";

/** Running it blocks the page for about a second, so that waits for the first chart. Printing cannot wait to unpack. */
export function startPlotly() {
  if (!("Plotly" in window)) add(document.head, "script", {}, plotlySource);
}

/** @type {(summary: Summary) => Promise<Unpacked>} */
export async function unpackDataset(summary) {
  const place = summaries.indexOf(summary);
  plotlySource ||= await unpack("plotly");
  /** @type {Details} */
  const details = JSON.parse(await unpack(`details-${place}`));
  const every = details.runs.map((own, place) => ({ ...summary.runs[place], place, details: own }));
  return { details, photos: JSON.parse(contentOf(`photos-${place}`)), every };
}

/** @type {(run: RunLine, hardware: string) => boolean} A baseline or a predictions file belongs with every entry. */
export const isOn = (run, hardware) => !hardware || [hardware, null].includes(run.row.key.hardware);

/** @type {(data: Dataset, among?: Scored[]) => Scored} The recommended run or the nearest, else the first model. */
export function leadOf(data, among = data.every) {
  const here = among.filter((run) => isOn(run, data.hardware));
  const isAnswer = (/** @type {Scored} */ run) => data.summary.answers.some((answer) => answer.run === run.place);
  return here.find(isAnswer) ?? here.find((run) => run.row.kind === "model") ?? here[0] ?? among[0];
}

// What a run makes of the labels at one confidence threshold, given as its place among `details.thresholds`.

/** @import { Drawn } from "report/boxes.js" */
/** @import { Dataset, Scored } from "report/data.js" */
import { sum } from "report/format.js";

/**
 * `labelled` is the class of the label that it is, hit or nearly hit. `cell` is where the confusion matrix counts it:
 * its label's class and its detection's, with null for none.
 * @typedef {[labelled: string | null, found: string | null]} Cell
 * @typedef {Drawn & { error: string, labelId: number, labelled: string, subgroups: string[], cell?: Cell }} Judged
 */

/** The causes of a miss, beside the types of false positive. */
export const [UNSEEN, NEARLY] = ["unseen", "nearly found"];

/** @type {(data: Dataset, image: number) => Map<number, Judged>} As they are before any detection. */
export const labelsOn = ({ details }, image) =>
  new Map(
    details.labels[image].map(([label, x, y, width, height, labelId, counted, subgroups, path]) => {
      const name = details.classes[label].name;
      const drawn = { x, y, width, height, path, name, score: null, labelId, labelled: name, subgroups };
      /** @type {Judged} */
      const judged = counted
        ? { ...drawn, kind: "missed", error: UNSEEN, cell: [name, null] }
        : { ...drawn, kind: "ignored", error: "" };
      return [labelId, judged];
    }),
  );

/** @type {(data: Dataset, run: Scored, image: number, step: number) => Judged[]} As scoring/errors/counts.py counts. */
export function objectsOn(data, run, image, step) {
  const [{ details }, labels] = [data, labelsOn(data, image)];
  const kept = (run.details.objects?.boxes[image] ?? []).filter((box) => box[6] >= step);
  /** @type {Judged[]} */
  const found = kept.map(([label, x, y, width, height, percent, , outcome, error, labelId, subgroups, path]) => {
    const [kind, name] = [details.outcomes[outcome], details.classes[label].name];
    return {
      ...{ x, y, width, height, path, kind, labelId, name, score: percent / 100 },
      error: details.error_types[error] ?? "",
      labelled: labels.get(labelId)?.name ?? "",
      subgroups: details.label_subgroups.filter((_, bit) => subgroups & (1 << bit)),
      cell: kind === "ignored" ? undefined : [kind === "hit" ? name : null, name],
    };
  });
  for (const box of found) if (box.kind === "hit") labels.delete(box.labelId);
  for (const box of found) {
    const label = labels.get(box.labelId);
    if (box.kind !== "false_positive" || label?.kind !== "missed") continue;
    label.error = NEARLY;
    if (box.error === "class" && label.cell) [box.cell, label.cell] = [[label.name, box.name], undefined];
  }
  return [...labels.values(), ...found];
}

/**
 * On all the scored images, where "" is every class or subgroup. null if the page does not hold those counts.
 * @type {(data: Dataset, run: Scored, name: string, subgroup: string, step: number)
 *   => Record<"hits" | "wrong" | "labels", number> | null}
 */
export function totals({ details }, run, name, subgroup, step) {
  const [every, place] = [
    run.details.objects?.counts ?? [],
    details.subgroups.findIndex((own) => own.key === subgroup),
  ];
  const inSubgroup = every.filter(([own]) => own === place);
  if (subgroup && !every.some(([own]) => own >= 0)) return null;
  if (name && inSubgroup.some(([, label]) => label < 0)) return null;
  const counts = inSubgroup.filter(([, label]) => !name || details.classes[label].name === name);
  return {
    labels: sum(counts.map(([, , labels]) => labels)),
    hits: sum(counts.flatMap(([, , , hits]) => hits.slice(step))),
    wrong: sum(counts.flatMap(([, , , , wrong]) => wrong.slice(step))),
  };
}

// Formats and machines that give a model the same accuracy share a column or a line.

/** @import { Dataset, Scored } from "report/data.js" */
import { leadOf } from "report/data.js";
import { remark } from "report/dom.js";
import { firstRuns } from "report/tables.js";

/** Under this, a difference in mAP is written as 0.0. */
export const SAME_MAP = 0.0005;
const SAME_PART = 0.005;

/** @type {(run: Scored) => number[]} */
const partsOf = ({ details }) => [
  ...details.classes.map(([ap]) => ap ?? 0),
  ...[...details.subgroups, ...details.robustness, ...details.folds].map((own) => own.map ?? 0),
];

/** @type {(a: Scored, b: Scored) => boolean} */
function areEqual(a, b) {
  if (a.family !== b.family || Math.abs((a.row.map ?? 0) - (b.row.map ?? 0)) >= SAME_MAP) return false;
  const [ours, theirs] = [a, b].map(partsOf);
  return ours.length === theirs.length && ours.every((value, place) => Math.abs(value - theirs[place]) <= SAME_PART);
}

/**
 * The first `most` of the distinct runs, of which `lead` is one. Each keeps the figures of one run.
 * @type {(parent: Element, data: Dataset, runs: Scored[], most: number) => { runs: Scored[], lead: Scored }}
 */
export function distinctRuns(parent, data, runs, most) {
  const first = leadOf(data, runs);
  /** @type {Scored[][]} */
  const groups = first ? [[first]] : [];
  for (const run of runs.filter((own) => own !== first)) {
    const group = groups.find(([own]) => areEqual(own, run));
    if (group) group.push(run);
    else groups.push([run]);
  }
  const named = groups.map((group) =>
    group.length > 1
      ? { ...group[0], name: `${group[0].family} ${group.map((run) => run.variant).join(", ")}` }
      : group[0],
  );
  const shown = firstRuns(parent, named, most);
  if (groups.slice(0, most).some((group) => group.length > 1))
    remark(
      parent,
      "Runs with equal mAP, and within 0.5 points on every part, stand together with the figures of the first.",
    );
  return { runs: shown, lead: first };
}

// Throughput and cameras.
/** @import { Dataset, Scored } from "report/data.js" */
import { bullets, finding, remark } from "report/dom.js";
import { count, counted, distinct, highest, millis } from "report/format.js";
import { bars, guide, line, MOST_LINES, plot } from "report/plot.js";
import { firstRuns, plainTable } from "report/tables.js";

/**
 * The rows that were measured, by run, batch size and number of workers.
 * @template {{ batch_size: number, workers: number, status: string }} Row
 * @param {Dataset} data
 * @param {(run: Scored) => Row[]} rowsOf
 */
function bySetting(data, rowsOf) {
  return data.scored.flatMap((run) => {
    const rows = rowsOf(run).filter((row) => row.status === "ok");
    const names = rows.map((row) => `${run.name}, batch ${row.batch_size}, ${counted(row.workers, "worker")}`);
    return distinct(names).map((name) => ({ name, rows: rows.filter((_, place) => names[place] === name) }));
  });
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawThroughput(parent, data) {
  if (!data.details.load) return;
  remark(parent, data.details.load.legend);
  const every = bySetting(data, (run) => run.details.throughput);
  const settings = firstRuns(parent, every, MOST_LINES);
  // In Offline every image waits from the start, so its latency says nothing.
  const timed = settings.map(({ name, rows }) => ({ name, rows: rows.filter((row) => row.scenario !== "Offline") }));
  const lines = timed.map(({ name, rows }, place) =>
    line(
      name,
      place,
      rows.map((row) => [row.images_per_s, row.p95_ms]),
    ),
  );
  const figures = timed.flatMap(({ name, rows }) =>
    rows.map((row) => [
      name,
      row.scenario,
      millis(row.images_per_s),
      millis(row.p95_ms),
      row.valid ? "valid" : "invalid",
    ]),
  );
  if (figures.length) {
    plot(parent, lines, { title: "images a second" }, { title: "p95 with queueing, ms" });
    plainTable(parent, "Throughput against latency", ["run", "scenario", "images/s", "p95, ms", "LoadGen"], figures);
  }
  const offline = every.flatMap(({ name, rows }) =>
    rows
      .filter((row) => row.scenario === "Offline")
      .map((row) => ({ name, values: [row.images_per_s ?? 0], note: row.valid ? "" : "invalid" })),
  );
  const valid = offline.filter((own) => !own.note);
  const best = valid.length ? highest(valid, (own) => own.values[0]) : null;
  finding(
    parent,
    best
      ? `Highest throughput: ${millis(best.values[0])} images a second, by ${best.name}.`
      : "No run has a valid figure for throughput.",
  );
  bars(parent, ["Offline, images a second"], offline, millis);
  plainTable(parent, "Throughput of every run", data.details.load.headers, data.details.load.rows);
  bullets(parent, data.details.load.notes, "warnings");
}

/** @type {(parent: HTMLElement, data: Dataset) => void} */
export function drawCameras(parent, data) {
  const tried = bySetting(data, (run) => run.details.cameras.toSorted((a, b) => (a.streams ?? 0) - (b.streams ?? 0)));
  const settings = firstRuns(parent, tried, MOST_LINES);
  if (!settings.length) return;
  const held = tried.flatMap(({ name, rows }) => rows.filter((row) => row.holds).map((row) => ({ name, row })));
  const best = held.length ? highest(held, ({ row }) => row.streams ?? 0) : null;
  finding(
    parent,
    best
      ? `Most cameras: ${count(best.row.streams)} at ${best.row.fps} fps, by ${best.name}.`
      : "No run holds even one camera.",
  );
  for (const text of data.details.load?.on_cameras ?? []) remark(parent, text);
  const lines = settings.map(({ name, rows }, place) =>
    line(
      name,
      place,
      rows.map((row) => [row.streams, row.p95_ms]),
    ),
  );
  const limits = distinct(settings.map(({ rows }) => rows[0].limit_ms)).map((limit) =>
    guide("y", limit, `at most ${limit} ms`),
  );
  plot(parent, lines, { title: "cameras", tickformat: "d" }, { title: "p95 with queueing, ms" }, limits);
  const figures = settings.flatMap(({ name, rows }) =>
    rows.map((row) => [
      name,
      `${count(row.streams)} at ${row.fps} fps`,
      millis(row.p95_ms),
      row.holds ? "holds" : (row.note ?? "does not hold"),
    ]),
  );
  plainTable(parent, "Cameras", ["run", "cameras", "p95, ms", "outcome"], figures).classList.add("ends-in-prose");
}

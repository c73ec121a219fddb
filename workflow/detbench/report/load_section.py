"""Throughput and cameras, as the terminal, the Markdown file and the page all show them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from detbench.base.errors import examples
from detbench.measure.steps import CameraRow, Scenario, ThroughputRow
from detbench.results.gather.runs import most_streams
from detbench.results.keys import varying
from detbench.results.rows import Run
from detbench.results.tables import Tables
from detbench.results.wording import counted, millis

HEADERS = [
    "run",
    "batch",
    "workers",
    "Offline images/s",
    "SingleStream p95 ms",
    "Server images/s",
    "Server limit ms",
    "cameras",
]
LEGEND = (
    "From file to boxes. Offline has every image at once, SingleStream one at a time, and Server random arrivals "
    "within a p95 limit. MLPerf's LoadGen drove them, but these are not MLPerf submissions."
)
MOST_NOTES = 8


@dataclass(frozen=True)
class LoadSection:
    """`on_cameras` and `on_throughput` give the table's answer. `notes` say what is missing or doubtful."""

    headers: list[str]
    rows: list[list[str]]
    on_cameras: list[str]
    on_throughput: list[str]
    notes: list[str]
    legend: str = LEGEND


def _setting(row: ThroughputRow | CameraRow) -> str:
    return f"batch {row.batch_size} and {counted(row.workers, 'worker')}"


def _figure(row: ThroughputRow | None, value: float | None) -> str:
    if row is None or row.status != "ok":
        return row.status if row else ""
    return millis(value) if row.valid else f"{millis(value)} invalid"


def _cells(rows: list[ThroughputRow], cameras: list[CameraRow]) -> list[str]:
    by_scenario: dict[Scenario, ThroughputRow] = {row.scenario: row for row in rows}
    offline, single, server = by_scenario.get("Offline"), by_scenario.get("SingleStream"), by_scenario.get("Server")
    streams = most_streams(cameras)
    return [
        _figure(offline, offline.images_per_s if offline else None),
        _figure(single, single.p95_ms if single else None),
        _figure(server, server.images_per_s if server else None),
        f"{server.limit_ms:g}" if server and server.limit_ms else "",
        "" if not cameras else cameras[0].status if streams is None else str(streams),
    ]


def _rows(name: str, rows: list[ThroughputRow], cameras: list[CameraRow]) -> Iterator[list[str]]:
    for setting in dict.fromkeys(map(_setting, rows)):
        own = [row for row in rows if _setting(row) == setting]
        cells = _cells(own, [row for row in cameras if _setting(row) == setting])
        yield [name, str(own[0].batch_size), str(own[0].workers), *cells]


def _camera_sentences(cameras: dict[str, list[CameraRow]]) -> Iterator[str]:
    """Merged results may have asked for different cameras."""
    by_camera = defaultdict(list)
    for name, rows in cameras.items():
        if (streams := most_streams(rows)) is None:
            continue
        best = [row for row in rows if row.holds and row.streams == streams]
        how = f" (p95 {millis(best[0].p95_ms)} ms, {_setting(best[0])})" if best else ""
        by_camera[rows[0].fps, rows[0].limit_ms, next((row.video for row in rows if row.video), None)].append(
            (streams, f"{name} holds {streams or 'none'}{how}")
        )
    for (fps, limit_ms, video), found in by_camera.items():
        texts = [text for _, text in sorted(found, key=lambda pair: -pair[0])]
        decoding = f", with the decoding of {video}" if video else ""
        yield f"Cameras at {fps:g} fps, within {limit_ms:g} ms at p95{decoding}: {examples(texts, MOST_NOTES)}."


def _most_images(throughput: dict[str, list[ThroughputRow]]) -> Iterator[str]:
    offline = [(name, row) for name, rows in throughput.items() for row in rows if row.scenario == "Offline"]
    if valid := [(name, row) for name, row in offline if row.status == "ok" and row.valid and row.images_per_s]:
        name, row = max(valid, key=lambda pair: pair[1].images_per_s or 0.0)
        yield f"Highest throughput: {millis(row.images_per_s)} images a second, by {name} with {_setting(row)}."


def _notes(throughput: dict[str, list[ThroughputRow]]) -> list[str]:
    """A note that all of a job's rows share is said once, without its scenarios."""
    touched: dict[str, dict[str, None]] = defaultdict(dict)
    for name, rows in throughput.items():
        for row in rows:
            siblings = [other.note or "" for other in rows if _setting(other) == _setting(row)]
            for note in [row.note or ""] if row.status != "ok" else (row.note or "").split("; "):
                scenario = "" if all(note in other for other in siblings) else f" in {row.scenario}"
                text = f"{'skipped, as ' if row.status == 'skipped' else ''}{note.rstrip('.')}"
                if note:
                    touched[text][f"{name}{scenario} with {_setting(row)}"] = None
    notes = [f"{examples(list(subjects), 3)}: {text}." for text, subjects in touched.items()]
    more = [f"The `throughput` table has {len(notes) - MOST_NOTES} more notes."] if len(notes) > MOST_NOTES else []
    return notes[:MOST_NOTES] + more


def load_section(results: Tables, dataset: str) -> LoadSection | None:
    runs: list[Run] = [run for run in results.comparison if run.key.dataset == dataset]
    axes = varying([run.key for run in runs])
    keys = {run.key.name(axes): run.key for run in runs if results.throughput.get(run.key)}
    if not keys:
        return None
    throughput = {name: results.throughput[key] for name, key in keys.items()}
    cameras = {name: results.cameras.get(key, []) for name, key in keys.items()}
    rows = [row for name in keys for row in _rows(name, throughput[name], cameras[name])]
    shown = len(HEADERS) - (not any(cameras.values()))
    answers = list(_camera_sentences(cameras)), list(_most_images(throughput))
    return LoadSection(HEADERS[:shown], [row[:shown] for row in rows], *answers, _notes(throughput))

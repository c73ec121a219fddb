"""The verdict and the comparison as Markdown, in which users' names stay text."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from detbench.report.load_section import LoadSection, load_section
from detbench.results.files import MARKDOWN, results_folder
from detbench.results.glossary import FIGURES, meanings, outcome, run_name, subgroup_in_words, weakest_subgroup
from detbench.results.keys import AXES, FIRST_FIELDS
from detbench.results.rows import Run
from detbench.results.tables import DescribedTables
from detbench.results.wording import expected_map, interval, millis, points, production_map
from detbench.scoring.rows import SubgroupRow
from detbench.storage.files import replacing
from detbench.verdict.advice import Advice, advice_on, hard_for_every_model

# By the column of `comparison` that names each.
CELLS: dict[str, Callable[[Run], str | None]] = {
    "map": lambda run: points(run.map) or run.status,
    "map_corrected": expected_map,
    "box_map": lambda run: None if run.task == "detect" else points(run.box_map),
    "probiou_map": lambda run: points(run.probiou_map),
    "fold_map_min": lambda run: interval(run.fold_map_min, run.fold_map_max),
    "production_map": production_map,
    "map50": lambda run: points(run.map50),
    "baseline_margin": lambda run: points(run.baseline_margin, "+"),
    "preprocess_ms": lambda run: millis(run.preprocess_ms),
    "inference_ms": lambda run: millis(run.inference_ms),
    "postprocess_ms": lambda run: millis(run.postprocess_ms),
    "total_ms": lambda run: millis(run.total_ms),
    "judged_p95_ms": lambda run: millis(run.judged_p95_ms or run.total_p95_ms),
    "fps": lambda run: millis(run.fps),
    "head_to_head_ms": lambda run: millis(run.head_to_head_ms),
}


def _cells(run: Run, axes: list[str], figures: list[str], subgroups: list[SubgroupRow]) -> list[object]:
    key = {"format": "baseline" if run.kind == "baseline" else "predictions"} | run.key.values(axes)
    row = weakest_subgroup(subgroups)
    weakest = row and f"{subgroup_in_words(row.attribute, row.value)}, {points(row.map)}"
    cells = (CELLS[name](run) for name in figures)
    return [run.rank, run_name(run, ()), *map(key.get, axes), outcome(run), *cells, weakest, run.note]


def _under_load(load: LoadSection) -> list[str]:
    said = [*load.on_cameras, *load.on_throughput, load.legend, *load.notes]
    return ["### Throughput and cameras", "", *bullets(said), *table(load.headers, load.rows)]


def verdict_lines(advice: Advice, below: list[str], with_hardware: bool = True) -> list[str]:
    where = f"**On {plain(advice.hardware)}:** " if advice.hardware and with_hardware else ""
    return [where + plain(advice.verdict), "", *(bullets(below) if below else [])]


def _verdict_lines(results: DescribedTables, dataset: str) -> list[str]:
    lines = [line for own in advice_on(results, dataset) for line in verdict_lines(own, [*own.lines, *own.losers])]
    return lines + [line for sentence in hard_for_every_model(results, dataset) for line in (plain(sentence), "")]


def write_markdown(folder: Path, results: DescribedTables) -> None:
    runs = results.comparison
    axes = [axis for axis in AXES if axis in FIRST_FIELDS or any(run.key.values([axis]) for run in runs)]
    figures = [name for name, cell in CELLS.items() if any(map(cell, runs))]
    headers = ["rank", "model", *(axis.replace("_", " ") for axis in axes), "verdict"]
    headers += [*(FIGURES[name] for name in figures), "weakest subgroup", "note"]
    legend = " ".join(["mAP@50-95 is in points, and times are in ms.", *meanings(figures)])
    lines = ["# Comparison", ""]
    for name, facts in results.about.datasets.items():
        lines += [f"## {plain(name)}", "", *_verdict_lines(results, name), f"Dataset {plain(facts.describe(name))}", ""]
        own = (run for run in runs if run.key.dataset == name)
        lines += table(headers, [_cells(run, axes, figures, results.subgroups.get(run.key, [])) for run in own])
        lines += [legend, ""]
        lines += _under_load(load) if (load := load_section(results, name)) else []
    with results_folder(folder).writing([MARKDOWN]), replacing(folder / MARKDOWN) as partial:
        partial.write_text("\n".join(lines), "utf-8")


def plain(value: object) -> str:
    """An underscore inside a word marks nothing up, so `my_model` stays as it is."""
    text = " ".join(str("" if value is None else value).split())
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = (headers, ["---"] * len(headers), *(map(plain, row) for row in rows))
    return [*(f"| {' | '.join(line)} |" for line in lines), ""]


def bullets(items: Iterable[str]) -> list[str]:
    return [*(f"- {plain(item)}" for item in items), ""]

"""The verdict and the comparison as Markdown, in which users' names stay text."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from detbench.report.load_section import LoadSection, load_section
from detbench.results.files import MARKDOWN, results_folder
from detbench.results.keys import AXES, FIRST_FIELDS
from detbench.results.rows import Run
from detbench.results.tables import DescribedTables
from detbench.results.wording import BESIDE_MAP, expected_map, interval, millis, points, production_map
from detbench.storage.files import replacing
from detbench.verdict.advice import Advice, advice_on, hard_for_every_model

BOX_MAP, PROBIOU, HEAD_TO_HEAD, FOLDS, PRODUCTION = ONLY_IF_MEASURED = (
    *BESIDE_MAP["obb"].values(),
    "head to head ms",
    "on single folds",
    "expect in production (95%)",
)
FIGURES: dict[str, Callable[[Run], str | None]] = {
    "mAP on these images": lambda run: points(run.map) or run.status,
    "expect on many more (95%)": expected_map,
    BOX_MAP: lambda run: None if run.task == "detect" else points(run.box_map),
    PROBIOU: lambda run: points(run.probiou_map),
    FOLDS: lambda run: interval(run.fold_map_min, run.fold_map_max),
    PRODUCTION: production_map,
    "verdict": lambda run: run.verdict,
    "mAP50": lambda run: points(run.map50),
    "over baseline": lambda run: points(run.baseline_margin, "+"),
    "worst subgroup": lambda run: run.worst_subgroup and f"{run.worst_subgroup}, {points(run.worst_subgroup_map)}",
    "pre ms": lambda run: millis(run.preprocess_ms),
    "inference ms": lambda run: millis(run.inference_ms),
    "post ms": lambda run: millis(run.postprocess_ms),
    "total ms": lambda run: millis(run.total_ms),
    "p95 ms": lambda run: millis(run.total_p95_ms),
    "FPS": lambda run: millis(run.fps),
    HEAD_TO_HEAD: lambda run: millis(run.head_to_head_ms),
    "note": lambda run: run.note,
}


def _cells(run: Run, axes: list[str], figures: list[str]) -> list[object]:
    key = {"format": "baseline" if run.kind == "baseline" else "predictions"} | run.key.values(axes)
    return [run.rank, run.key.model, *map(key.get, axes), *(FIGURES[name](run) for name in figures)]


def _under_load(load: LoadSection) -> list[str]:
    return ["### Throughput and cameras", "", *table(load.headers, load.rows), *bullets(load.sentences + load.notes)]


def verdict_line(advice: Advice, with_hardware: bool = True) -> str:
    return (f"**On {plain(advice.hardware)}:** " if advice.hardware and with_hardware else "") + plain(advice.verdict)


def _verdict_lines(results: DescribedTables, dataset: str) -> list[str]:
    lines = []
    for advice in advice_on(results, dataset):
        lines += [verdict_line(advice), "", *(bullets(advice.lines) if advice.lines else [])]
    return lines + [line for sentence in hard_for_every_model(results, dataset) for line in (plain(sentence), "")]


def write_markdown(folder: Path, results: DescribedTables) -> None:
    runs = results.comparison
    lines = [
        "# Comparison",
        "",
        "mAP@50-95 in points. On a small sample it is too high, so expect less on many more.",
        "",
    ]
    axes = [axis for axis in AXES if axis in FIRST_FIELDS or any(run.key.values([axis]) for run in runs)]
    figures = [name for name in FIGURES if name not in ONLY_IF_MEASURED or any(map(FIGURES[name], runs))]
    headers = ["rank", "model", *axes, *figures]
    for name, facts in results.about.datasets.items():
        lines += [f"## {plain(name)}", "", f"Dataset {plain(facts.describe(name))}", "", *_verdict_lines(results, name)]
        lines += table(headers, [_cells(run, axes, figures) for run in runs if run.key.dataset == name])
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

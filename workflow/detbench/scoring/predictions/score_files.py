"""Scores predictions against an annotation file, with no workflow around it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import asdict, replace

from detbench.base.compiling import start_numba
from detbench.base.limits import check_runs
from detbench.base.records import Record
from detbench.scoring.diagnosis.warnings import small_sample_warning
from detbench.scoring.predictions.file_matching import Judging, MatchedFile, match_files
from detbench.scoring.predictions.form import Caller, Form
from detbench.scoring.predictions.in_memory import InMemory
from detbench.scoring.predictions.truth_file import Labelled
from detbench.scoring.rows import CocoFigures, Interval, PairRow
from detbench.scoring.statistics.ranking import Ranking

if TYPE_CHECKING:
    from detbench.scoring.statistics.intervals import Estimate


class ModelScore(CocoFigures, frozen=True):
    """One results file: COCO's twelve figures, and mAP corrected for the sample's size with its 95% interval.

    They are those of the task. `box_map` judges the boxes alone, and `probiou_map` rotated boxes by ProbIoU.
    `per_class` has the AP of each class that has labels.
    """

    name: str
    map_corrected: float | None
    map_low: float | None
    map_high: float | None
    warnings: list[str]
    rank: int = 1
    tied_with: list[str] = []
    box_map: float | None = None
    probiou_map: float | None = None
    per_class: dict[str, float] = {}


class Scores(Record, frozen=True):
    """`models` are in the order of their files. `pairs` holds the difference in mAP of every two."""

    models: list[ModelScore]
    pairs: list[PairRow]


def _model_score(file: MatchedFile, interval: Interval) -> ModelScore:
    small_sample = small_sample_warning(file.figures.map, interval.corrected, len(file.groups))
    return ModelScore(
        **asdict(file.figures),
        name=file.name,
        map_corrected=interval.corrected,
        map_low=interval.low,
        map_high=interval.high,
        warnings=file.warnings + ([small_sample] if small_sample else []),
        box_map=file.box_map,
        probiou_map=file.probiou_map,
        per_class=file.per_class,
    )


def _ranked(models: list[ModelScore], estimates: "list[Estimate]") -> Scores:
    margins = None
    if estimates:
        from detbench.scoring.statistics.uncertainty import paired_half_width

        margins = paired_half_width(np.array([item.replicates for item in estimates]), estimates[0].groups)
    ranking, names = Ranking([model.map or 0.0 for model in models], margins), [model.name for model in models]
    ranked = [
        replace(model, rank=ranking.rank(index), tied_with=[names[other] for other in ranking.ties(index)])
        for index, model in enumerate(models)
    ]
    return Scores(ranked, ranking.pairs(names))


def _with_intervals(files: Iterable[MatchedFile], resamples: int, seed: int, quiet: bool) -> Scores:
    from detbench.scoring.statistics.intervals import Resampling, interval_of  # SciPy is slow to import

    models, estimates = [], []
    for file in files:
        if estimate := Resampling(file.groups, resamples, seed, quiet=quiet).estimate(file.matches):
            estimates.append(estimate)
        models.append(_model_score(file, interval_of(estimate)))
    return _ranked(models, estimates)


def score_files(
    read_labels: Callable[[], Labelled],
    results: Mapping[str, Path | InMemory],
    *,
    resamples: int = 1000,
    seed: int = 0,
    judging: Judging | None = None,
    form: Form | None = None,
    caller: Caller = "python",
) -> Scores:
    check_runs({"the truth": len(results)}, "Give fewer results files.")
    files = match_files(read_labels, results, judging or Judging(), form or Form(), caller)
    if not resamples:
        return _ranked([_model_score(file, Interval()) for file in files], [])
    if caller == "python":  # the caller's program may have threads, which a fork would break
        return _with_intervals(files, resamples, seed, quiet=True)
    from detbench.base.processes.launcher import in_second_process

    with in_second_process(files, "the process that reads and matches the files") as ready:
        start_numba()  # it takes as long as reading and matching a large file
        return _with_intervals(ready, resamples, seed, quiet=False)

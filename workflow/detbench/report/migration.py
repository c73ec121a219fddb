"""Works out, for results of format versions 1 and 2, the figures that today's verdict needs."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from detbench.report.about import About
from detbench.report.p95 import Times, set_p95
from detbench.report.rows import Run
from detbench.report.tables import DescribedTables
from detbench.scoring.results import ClassRow, ThresholdRow

# How those versions told of a job that an interrupt had stopped, or kept from starting.
SIGNS_OF_AN_INTERRUPT = ("interrupted before it finished", "did not start")


def is_from_before_version_3(about: About) -> bool:
    return about.interrupted is None


def _add_p95(results: DescribedTables, run: Run) -> None:
    """Version 1 has no interval, but does have the samples."""
    run.judged_p95_ms, run.timing_disturbed = run.total_p95_ms, bool(run.warning("timing"))
    if run.total_p95_ms_low is None and (samples := results.timing_samples.get(run.key)):
        totals = np.array([row.preprocess_ms + row.inference_ms + row.postprocess_ms for row in samples])
        set_p95(run, [Times(totals, is_disturbed=run.timing_disturbed)])
    elif run.timing_disturbed:
        run.total_p95_ms_low = 0.0


def _at_conf_speed(row: ClassRow, conf: float) -> ThresholdRow:
    """Version 1 chose no threshold for each class."""
    return ThresholdRow(
        row.class_name, conf, row.precision, None, None, row.recall, None, None, row.boxes, "cross_fit", None, None
    )


def _add_false_positives(results: DescribedTables, run: Run) -> None:
    """From a class's precision and recall. One with no hit has `conf_speed`, at which the confusion was counted."""
    conf, confused = float(results.about.protocol["conf_speed"] or 0), Counter[str | None]()
    for cell in results.confusion.get(run.key, ()):
        confused[cell.predicted_class] += cell.count if cell.true_class != cell.predicted_class else 0
    rows = results.thresholds.get(run.key) or [_at_conf_speed(row, conf) for row in results.per_class.get(run.key, ())]
    counts = [
        round(row.recall * row.boxes * (1 / row.precision - 1))
        if row.precision and row.recall
        else confused[row.class_name]
        for row in rows
    ]
    results.thresholds[run.key] = [
        replace(row, false_positives_per_image=count / (run.images or 1))
        for row, count in zip(rows, counts, strict=True)
    ]


def migrate(results: DescribedTables) -> None:
    """In memory: no file is changed."""
    if not is_from_before_version_3(results.about):
        return
    notes = [run.note or "" for run in results.comparison]
    results.about = replace(
        results.about, interrupted=any(sign in note for note in notes for sign in SIGNS_OF_AN_INTERRUPT)
    )
    for run in results.comparison:
        if run.total_p95_ms is not None:
            _add_p95(results, run)
        if run.kind == "model" and run.map is not None:
            _add_false_positives(results, run)

"""The errors by type and the confusion matrix. Both only count a run's objects, so they agree with `objects`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from detbench.scoring.coco.metrics import RECALL_STEPS
from detbench.scoring.errors import error_types
from detbench.scoring.errors.error_types import CLASS, TYPES
from detbench.scoring.errors.objects import FALSE_POSITIVE, HIT, MISSED, Objects
from detbench.scoring.rows import ConfusionRow, ErrorRow


def _summed_ap(label: NDArray[np.intp], hit: NDArray[np.bool_], boxes: NDArray[np.intp]) -> float:
    """Over the classes, from detections in rank order."""
    starts, total = np.searchsorted(label, np.arange(len(boxes) + 1)), 0.0
    for own in np.unique(label[hit]).tolist():
        ranks = np.flatnonzero(hit[starts[own] : starts[own + 1]]) + 1
        found = np.arange(1, len(ranks) + 1)
        envelope = np.append(np.maximum.accumulate((found / ranks)[::-1])[::-1], 0)
        total += float(envelope[(found / boxes[own]).searchsorted(RECALL_STEPS)].mean())
    return total


def _parts(objects: Objects) -> tuple[Objects, Objects]:
    """The detections that count, and the missed labels by rising row."""
    missed = objects.take(objects.outcome == MISSED)
    return objects.take(np.isin(objects.outcome, (HIT, FALSE_POSITIVE))), missed.take(np.argsort(missed.truth))


def _nearest_tries(found: Objects, among: NDArray[np.bool_], missed: Objects) -> tuple[NDArray, NDArray]:
    """The highest-scoring detection that nearly hit each missed label: their places in `found`, and in `missed`."""
    aimed = np.flatnonzero(among & np.isin(found.truth, missed.truth))
    aimed = aimed[np.argsort(-found.score[aimed], kind="stable")]
    rows, first = np.unique(found.truth[aimed], return_index=True)
    return aimed[first], missed.truth.searchsorted(rows)


def error_counts(objects: Objects) -> list[int]:
    counts: list[int] = np.bincount(objects.error[objects.error >= 0], minlength=len(TYPES)).tolist()
    return counts


def error_rows(objects: Objects, classes: int) -> list[ErrorRow]:
    """TIDE's counts, and the mAP50 that fixing each type would gain. The detections are in rank order."""
    found, missed = _parts(objects)
    hit, unexplained = found.outcome == HIT, missed.label[missed.error == error_types.MISSED]
    boxes = np.bincount(np.append(found.label[hit], missed.label), minlength=classes)
    tries, targets = _nearest_tries(found, ~hit, missed)

    def with_fixed(error: int) -> float:
        if error == error_types.MISSED:
            return _summed_ap(found.label, hit, boxes - np.bincount(unexplained, minlength=classes))
        is_own, fixed, label = found.error[tries] == error, np.zeros(len(found), bool), found.label.copy()
        fixed[tries[is_own]], label[tries[is_own]] = True, missed.label[targets[is_own]]
        rows = np.flatnonzero(fixed | (found.error != error))
        if error == CLASS:  # a detection that changes class ranks after those that tie with it there
            rows = rows[np.lexsort((fixed[rows], -found.score[rows], label[rows]))]
        return _summed_ap(label[rows], (hit | fixed)[rows], boxes)

    counts = error_counts(objects)
    as_it_is, scored_classes = _summed_ap(found.label, hit, boxes), max(1, int(np.count_nonzero(boxes)))
    return [
        ErrorRow(name, counts[error], max(0.0, with_fixed(error) - as_it_is) / scored_classes)
        for error, name in enumerate(TYPES)
    ]


def confusion_rows(objects: Objects, class_names: Sequence[str]) -> list[ConfusionRow]:
    """The filled cells. A missed label and the highest-scoring class error on it make one confusion between classes.

    So a row adds up to its class's labels, and a column to its hits and false positives.
    """
    found, missed = _parts(objects)
    names, background = [*class_names, None], len(class_names)
    tries, targets = _nearest_tries(found, found.error == CLASS, missed)
    true = np.where(found.outcome == HIT, found.label, background)
    true[tries], unseen = missed.label[targets], np.delete(missed.label, targets)
    cell = np.append(true * len(names) + found.label, unseen * len(names) + background)
    cells, counts = np.unique(cell, return_counts=True)
    return [
        ConfusionRow(names[cell // len(names)], names[cell % len(names)], count)
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
    ]

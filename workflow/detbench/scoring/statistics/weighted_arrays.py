"""Weighted AP in NumPy, for rankings with few hits. A curve has a point for each hit, and all curves lie end to end."""

import numpy as np
from numpy.typing import NDArray

from detbench.scoring.coco.greedy import EVERY_THRESHOLD, IOU_THRESHOLDS
from detbench.scoring.coco.matching import Matches
from detbench.scoring.coco.metrics import RECALL_STEPS

THRESHOLDS, STEPS = len(IOU_THRESHOLDS), len(RECALL_STEPS)
# Precision is a whole number of these, so that its sums are exact in any order.
PRECISION_UNITS = 2.0**42
VALUES_AT_ONCE = 2**16
Rows = NDArray[np.intp]


def _running(values: NDArray) -> NDArray:
    """Column k is the sum of the first k."""
    sums = np.zeros((len(values), values.shape[1] + 1), np.int32)
    np.cumsum(values, axis=1, dtype=np.int32, out=sums[:, 1:])
    return sums


def _between(sums: NDArray, start: Rows, end: Rows) -> NDArray:
    return sums.take(end, axis=1) - sums.take(start, axis=1)


def _down_to_last_hits(matches: Matches) -> Matches:
    """Nothing that is ranked below the last hit of its class, or ignored throughout, bears on a curve."""
    lowest, hits = np.full(matches.classes, np.inf), np.flatnonzero(matches.hit)
    lowest[matches.label[hits]] = matches.score[hits]  # the last one stays
    return matches.only(np.flatnonzero((matches.score >= lowest[matches.label]) & (matches.ignored != EVERY_THRESHOLD)))


def _turns(matches: Matches, most: NDArray) -> tuple[Rows, Rows]:
    """The detections that are not plain false positives, each with the copy of its image that it stands for.

    Each copy brings all its tied detections in turn. Where their outcomes are alike, one turn, -1, serves for all.
    """

    def changes(*columns: NDArray) -> NDArray[np.bool_]:
        return np.append(True, np.any([column[1:] != column[:-1] for column in columns], axis=0))

    is_first = changes(matches.label, matches.image, matches.score)
    tie = np.cumsum(is_first) - 1
    is_mixed = np.bincount(tie, changes(matches.hit, matches.ignored) & ~is_first)[tie] > 0
    rows = np.flatnonzero(is_mixed | (matches.hit | matches.ignored > 0))
    copies = np.where(is_mixed[rows], np.maximum(1, most[matches.image[rows]]), 1)
    rows = np.repeat(rows, copies)
    copy = np.where(is_mixed[rows], np.arange(len(rows)) - np.repeat(np.cumsum(copies) - copies, copies), -1)
    order = np.lexsort((copy, tie[rows]))
    return rows[order], copy[order]


def _points(bits: NDArray[np.uint16], label: Rows) -> tuple[Rows, Rows]:
    """The curve and the row of each bit that is set, curve by curve."""
    threshold, row = np.nonzero(bits >> np.arange(THRESHOLDS, dtype=np.uint16)[:, None] & 1)
    order = np.argsort(curve := label[row] * THRESHOLDS + threshold, kind="stable")
    return curve[order], row[order]


class _Curves:
    """Of matches with a hit. `labels` are the classes that have one."""

    def __init__(self, matches: Matches, most: NDArray) -> None:
        matches = _down_to_last_hits(matches)
        rows, self._copy = _turns(matches, most)
        self._image, label, hit = matches.image[rows], matches.label[rows], matches.hit[rows]
        self.labels, self._first_of_class = np.unique(label), label.searchsorted(label)

        # Plain false positives are only counted: for each image, those that come just before each of the others.
        others, plain = np.unique(rows), np.flatnonzero(np.bincount(rows, minlength=len(matches.hit)) == 0)
        before = np.searchsorted(others, plain)
        counts = np.append(matches.label[others], -1)[before] == matches.label[plain]
        cells = matches.image[plain[counts]] * len(others) + before[counts]
        self._wrong = np.bincount(cells, minlength=len(most) * len(others)).reshape(len(most), -1).astype(np.float32)
        self._wrong_span = matches.label[others].searchsorted(label), others.searchsorted(rows) + 1

        # Precision never falls along a run of hits, so only the end of each run can raise the envelope.
        curve, self._hit = _points(hit, label)
        goes_on = (np.diff(curve) == 0) & (np.diff(self._hit) == 1) & (np.diff(rows[self._hit]) <= 1)
        ends = np.flatnonzero(~np.append(goes_on, False))
        self._found_span, curve, self._end = (curve.searchsorted(curve[ends]), ends + 1), curve[ends], self._hit[ends]
        self._place, self._is_last = self.labels.searchsorted(curve // THRESHOLDS), np.diff(curve, append=-1) != 0
        self._class_starts = self._place.searchsorted(np.arange(len(self.labels)))
        # Each curve is lifted above all later ones, so that one running maximum gives every envelope.
        self._lift = np.cumsum(self._is_last[::-1])[::-1] * int(PRECISION_UNITS + 1)
        skipped_curve, self._skipped = _points(matches.ignored[rows], label)
        places = skipped_curve * len(rows) + self._skipped
        self._skipped_span = places.searchsorted([curve * len(rows), curve * len(rows) + self._end])

    def _areas(self, weights: NDArray, wrong: NDArray, boxes: NDArray) -> NDArray:
        own = weights.take(self._image, axis=1)
        own = np.where(self._copy < 0, own, own > self._copy)
        found, turns = _between(_running(own.take(self._hit, axis=1)), *self._found_span), _running(own)
        seen = turns[:, 1:] - turns.take(self._first_of_class, axis=1) + _between(wrong, *self._wrong_span)
        seen = seen.take(self._end, axis=1) - _between(_running(own.take(self._skipped, axis=1)), *self._skipped_span)
        precision = np.rint(PRECISION_UNITS * found / np.maximum(1, seen)).astype(np.int64)
        envelope = np.maximum.accumulate((precision + self._lift)[:, ::-1], axis=1)[:, ::-1] - self._lift
        envelope[:, :-1] -= envelope[:, 1:] * ~self._is_last[:-1]
        recall = found / np.maximum(1, boxes).take(self._place, axis=1)
        nearest = np.rint(recall * (STEPS - 1))
        steps = nearest + (nearest * RECALL_STEPS[1] <= recall)  # rounded as pycocotools does
        return np.add.reduceat(steps * envelope, self._class_starts, axis=1)

    def areas(self, weights: NDArray, boxes: NDArray) -> NDArray:
        """Resamples x `labels`, as `boxes` is."""
        wrong, at_once = _running(weights.astype(np.float32) @ self._wrong), max(1, VALUES_AT_ONCE // len(self._hit))
        parts = (slice(start, start + at_once) for start in range(0, len(weights), at_once))
        return np.concatenate([self._areas(weights[part], wrong[part], boxes[part]) for part in parts])


def ap_by_arrays(matches: Matches, weights: NDArray) -> NDArray[np.float64]:
    weights, labelled = weights.astype(np.uint8), np.unique(matches.truth_label)
    boxes, area = np.zeros((2, len(weights), matches.classes))
    if len(labelled):
        order = np.argsort(matches.truth_label, kind="stable")
        starts, images = matches.truth_label[order].searchsorted(labelled), matches.truth_image[order]
        boxes[:, labelled] = np.add.reduceat(weights.take(images, axis=1), starts, axis=1, dtype=np.int32)
    if matches.hit.any() and len(weights):
        curves = _Curves(matches, weights.max(axis=0))
        area[:, curves.labels] = curves.areas(weights, boxes[:, curves.labels])
    return np.where(boxes > 0, area / (PRECISION_UNITS * THRESHOLDS * STEPS), np.nan)

"""TIDE's types of false positive, at an IoU of 0.5.

hotcoco keeps every IoU of every image to compute them, hence this code. The tests hold it to hotcoco.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.data.boxes import DetectionRows, Truth
from detbench.geometry.overlaps import Overlaps

TYPES = ("class", "localisation", "class and localisation", "duplicate", "background", "missed")
CLASS, LOCALISATION, BOTH, DUPLICATE, BACKGROUND, MISSED = range(len(TYPES))
MATCH_IOU, BACKGROUND_IOU = 0.5, 0.1


class _Closest(NamedTuple):
    """For each detection, its highest IoU with some labels, and that label's row. The earlier wins a tie."""

    overlap: NDArray[np.float64]
    row: NDArray[np.intp]


def _closest(truth: Truth, found: DetectionRows) -> list[_Closest]:
    """Among the labels of its own class, and of the other classes less crowds. Under `BACKGROUND_IOU` counts as 0."""
    both = [_Closest(np.zeros(len(found)), np.full(len(found), len(truth))) for _ in range(2)]
    for pairs in Overlaps(found.image, found.geometry, truth.image, truth.geometry, truth.crowd).at_least(
        BACKGROUND_IOU
    ):
        own, other = pairs.own, pairs.other
        is_same = truth.label[other] == found.label[own]
        for closest, kept in zip(both, (is_same, ~is_same & ~truth.crowd[other]), strict=True):
            np.maximum.at(closest.overlap, own, pairs.overlap * kept)
            is_best = kept & (pairs.overlap == closest.overlap[own])
            np.minimum.at(closest.row, own[is_best], other[is_best])
    return both


def classify(truth: Truth, wrong: DetectionRows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each false positive's type, and the box that it would hit if it were fixed, or -1."""
    # Of equally close boxes TIDE blames the first by class, and one that counts before one that does not.
    order = np.lexsort((~truth.counted, truth.label))
    same, other = _closest(truth.take(order), wrong)
    tests = {  # in TIDE's order of precedence
        LOCALISATION: (same.overlap >= BACKGROUND_IOU) & (same.overlap <= MATCH_IOU),
        CLASS: other.overlap >= MATCH_IOU,
        DUPLICATE: same.overlap > MATCH_IOU,
        BACKGROUND: other.overlap <= BACKGROUND_IOU,
    }
    kind = np.select(list(tests.values()), list(tests), BOTH)
    return kind, np.append(order, -1)[np.select([kind == LOCALISATION, kind == CLASS], [same.row, other.row], -1)]

"""Weighted AP as a compiled loop, for rankings with many hits.

Many resamples go through the ranking together. They lie along the last axis of every array, so the loops vectorise.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from detbench.base.processes.cpus import job_threads
from detbench.scoring.coco.greedy import EVERY_THRESHOLD
from detbench.scoring.coco.matching import Matches
from detbench.scoring.coco.metrics import RECALL_STEPS
from detbench.scoring.statistics.weighted_arrays import PRECISION_UNITS, STEPS, THRESHOLDS

RESAMPLES_AT_ONCE = 128
# The rows of the running counts. The last two begin a row for each threshold.
BOXES, SEEN, FOUND, SKIPPED = 0, 1, 2, 2 + THRESHOLDS
compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
inlined = numba.njit(inline="always")  # a call would count the references to each of its arrays


class _Ranked(NamedTuple):
    """Matches and true boxes, class by class."""

    image: NDArray[np.intp]
    score: NDArray[np.float64]
    hit: NDArray[np.uint16]
    ignored: NDArray[np.uint16]
    truth_image: NDArray[np.intp]
    first_detection: NDArray[np.intp]
    first_box: NDArray[np.intp]


@inlined
def _add(counts: NDArray, row: int, weights: NDArray, image: int, sign: int) -> None:
    for resample in range(weights.shape[1]):
        counts[row, resample] += sign * weights[image, resample]


@inlined
def _count(counts: NDArray, hits: np.int64, ignores: np.int64, weights: NDArray, image: int, sign: int) -> None:
    """Put one detection into the counts, or with a `sign` of -1 take it out."""
    if ignores != EVERY_THRESHOLD:
        _add(counts, SEEN, weights, image, sign)
        for threshold in range(THRESHOLDS if hits | ignores else 0):
            if (hits | ignores) >> threshold & 1:
                _add(counts, (FOUND if hits >> threshold & 1 else SKIPPED) + threshold, weights, image, sign)


@inlined
def _raise_envelopes(thresholds: np.int64, counts: NDArray, envelope: NDArray, area: NDArray) -> None:
    """To the point at `counts`, on the curves that `thresholds` has a bit for. A rise holds at each step up to it."""
    for threshold in range(THRESHOLDS if thresholds else 0):
        if not thresholds >> threshold & 1:
            continue
        for resample in range(len(area)):
            found = counts[FOUND + threshold, resample]
            seen = np.float64(counts[SEEN, resample]) - counts[SKIPPED + threshold, resample]
            precision = np.rint(PRECISION_UNITS * found / max(1.0, seen))
            recall = found / np.float64(counts[BOXES, resample])
            nearest = np.rint(recall * (STEPS - 1))
            steps = nearest if nearest * RECALL_STEPS[1] > recall else nearest + 1  # rounded as pycocotools does
            highest = max(precision, envelope[threshold, resample])
            area[resample] += steps * (highest - envelope[threshold, resample])
            envelope[threshold, resample] = highest


@inlined
def _ties_with_last(image: NDArray, score: NDArray, index: int) -> bool:
    return image[index - 1] == image[index] and score[index - 1] == score[index]


@compiled
def _class_ap(weights: NDArray, ranked: _Ranked, label: int) -> NDArray:
    """One class's AP for each column of weights, from its last hit back up to its highest-scoring detection.

    Precision never falls along a run of hits, so only the end of each run can raise the envelope.
    """
    resamples, image, score, hit, ignored = weights.shape[1], ranked.image, ranked.score, ranked.hit, ranked.ignored
    counts, each = np.zeros((SKIPPED + THRESHOLDS, resamples), np.int32), np.empty((1, resamples), np.uint8)
    envelope, area = np.zeros((THRESHOLDS, resamples)), np.zeros(resamples)
    first, last = ranked.first_detection[label], ranked.first_detection[label + 1]
    end = last
    while end > first and not hit[end - 1]:
        end -= 1
    while first < end < last and _ties_with_last(image, score, end):
        end += 1
    for box in range(ranked.first_box[label], ranked.first_box[label + 1]):
        _add(counts, BOXES, weights, ranked.truth_image[box], 1)
    for index in range(first, end):
        _count(counts, np.int64(hit[index]), np.int64(ignored[index]), weights, image[index], 1)
    before_miss = np.int64(EVERY_THRESHOLD)  # a bit for each threshold at which a hit here would end a run
    while end > first:
        start, is_mixed = end - 1, False
        while start > first and _ties_with_last(image, score, start):
            start -= 1
            is_mixed |= hit[start] != hit[start + 1] or ignored[start] != ignored[start + 1]
        # Each copy of an image brings all its tied detections in turn, which matters only if their outcomes differ.
        own = image[start]
        for repeat in range(weights[own].max() if is_mixed else 1):
            for resample in range(resamples):
                each[0, resample] = weights[own, resample] > repeat if is_mixed else weights[own, resample]
            for member in range(end - 1, start - 1, -1):
                hits, ignores = np.int64(hit[member]), np.int64(ignored[member])
                _raise_envelopes(hits & before_miss, counts, envelope, area)
                before_miss = before_miss & ignores | ~(hits | ignores)
                _count(counts, hits, ignores, each, 0, -1)
        end = start
    return np.where(counts[BOXES] > 0, area / (PRECISION_UNITS * THRESHOLDS * STEPS), np.nan)


@compiled
def _every_class_ap(weights: NDArray, ranked: _Ranked) -> NDArray:
    resamples, classes = weights.shape[1], len(ranked.first_box) - 1
    result = np.full((resamples, classes), np.nan)
    for label in range(classes):
        if ranked.first_box[label] < ranked.first_box[label + 1]:
            for resample, ap in enumerate(_class_ap(weights, ranked, label)):
                result[resample, label] = ap
    return result


def _ranked(matches: Matches) -> _Ranked:
    return _Ranked(
        matches.image,
        matches.score,
        matches.hit,
        matches.ignored,
        truth_image=matches.truth_image[np.argsort(matches.truth_label)],
        first_detection=matches.class_starts,
        first_box=np.append(0, np.cumsum(matches.boxes)),
    )


def ap_by_loop(matches: Matches, weights: NDArray) -> NDArray[np.float64]:
    ranked = _ranked(matches)

    def of_rows(rows: NDArray) -> NDArray[np.float64]:
        return _every_class_ap(np.ascontiguousarray(rows.T, np.uint8), ranked)

    if len(weights) <= RESAMPLES_AT_ONCE:
        return of_rows(weights)
    with ThreadPoolExecutor(job_threads()) as pool:
        parts = np.split(weights, range(RESAMPLES_AT_ONCE, len(weights), RESAMPLES_AT_ONCE))
        return np.concatenate(list(pool.map(of_rows, parts)))

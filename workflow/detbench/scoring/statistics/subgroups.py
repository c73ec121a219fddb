"""Each subgroup's mAP beside what random subsets of its size score, since small subsets score high by chance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from detbench.base.progress import track
from detbench.data.conditions.attributes import image_attributes, occlusion
from detbench.data.dataset import Dataset
from detbench.scoring.coco.matching import AREA_RANGES, Matcher, Matches
from detbench.scoring.coco.metrics import SIZES
from detbench.scoring.rows import SIZE_ATTRIBUTE, PartResamplesRow, SubgroupRow
from detbench.scoring.statistics.intervals import Estimate, Resampling, interval_of, of_subgroup
from detbench.scoring.statistics.rates import Rate
from detbench.scoring.statistics.uncertainty import half_width
from detbench.scoring.statistics.weighted import mean_over_classes, weighted_ap

FEWEST_BOXES = 30
IMAGE_DRAWS, OBJECT_DRAWS, SIZE_DRAWS = 200, 60, 20
MOST_RESAMPLES = 400
FALSE_ALARMS = 0.025  # the chance of any false flag in a run: one tail of a 95% interval
SMALLEST_COLLAPSE = 0.01
Mask = NDArray[np.bool_]
# By attribute and value.
LabelSubgroups = dict[tuple[str, str], Mask]


def of_each_size(area: NDArray) -> LabelSubgroups:
    return {(SIZE_ATTRIBUTE, size): (area >= AREA_RANGES[size][0]) & (area <= AREA_RANGES[size][1]) for size in SIZES}


def label_subgroups(data: Dataset) -> LabelSubgroups:
    """The subgroups that divide an image's labels."""
    attribute, members = occlusion(data.truth, image_attributes(data))
    return {(attribute, value): own for value, own in members.items()} | of_each_size(data.truth.area)


@dataclass(frozen=True)
class _Score:
    """A subgroup's mAP, the mean of random subsets on the same classes, and how far each of those lies from it."""

    map: float
    expected: float
    scatter: NDArray[np.float64]


@dataclass(frozen=True)
class _Subgroup:
    """`spread`, if known, is a floor for the scatter of the random subsets."""

    attribute: str
    value: str
    images: int
    boxes: int
    score: _Score | None = None
    estimate: Estimate | None = None
    spread: float = 0.0


def _like_shaped_subsets(chosen: Mask, groups: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.uint8]:
    """Random subsets that take the same shares of as many groups: whole clips where `chosen` is whole clips."""
    sizes = np.bincount(groups)
    shares = np.bincount(groups, chosen) / sizes
    by_group = np.argsort(groups, kind="stable")
    place = np.empty(len(groups))
    place[by_group] = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups[by_group]]
    weights = np.empty((IMAGE_DRAWS, len(groups)), np.uint8)
    for row in weights:
        row[:] = (place / sizes[groups] + random.random(len(sizes))[groups]) % 1 < random.permutation(shares)[groups]
    return weights


class Subgroups:
    def __init__(self, matcher: Matcher, groups: NDArray[np.intp], resamples: int, seed: int) -> None:
        self._matcher, self._groups, self._seed = matcher, groups, seed
        self._matches, self._resamples = matcher.match_area(), min(resamples, MOST_RESAMPLES)
        self._overall = self._ap(self._matches)
        self._found: list[_Subgroup] = []

    def _ap(self, matches: Matches) -> NDArray[np.float64]:
        return weighted_ap(matches, np.ones((1, len(self._groups)), np.uint8))[0]

    def _score(self, matches: Matches, chance: NDArray[np.float64]) -> _Score:
        """`chance` is each class's AP in each random subset, which is too much to keep for every subgroup."""
        ap = self._ap(matches)
        present = ~np.isnan(ap)
        by_class = mean_over_classes(chance[:, present].T)
        by_class = np.where(np.isnan(by_class), self._overall[present], by_class)
        scatter = mean_over_classes(chance[:, present] - by_class)
        return _Score(float(ap[present].mean()), float(by_class.mean()), scatter[~np.isnan(scatter)])

    def add_images(self, attribute: str, value: str, chosen: Mask) -> None:
        matches = self._matches.on_images(chosen)
        counts = (attribute, value, int(chosen.sum()), len(matches.truth_label))
        if len(matches.truth_label) < FEWEST_BOXES:
            self._found.append(_Subgroup(*counts))
            return
        estimate = Resampling(self._groups, self._resamples, self._seed, chosen).estimate(matches)
        subsets = _like_shaped_subsets(chosen, self._groups, np.random.default_rng(self._seed))
        self._found.append(_Subgroup(*counts, self._score(matches, weighted_ap(self._matches, subsets)), estimate))

    def _random_objects(self, left_out: Mask, excused: Mask, draws: int) -> Iterator[Matches]:
        """As many boxes of each class left out, and as many of its stray detections excused, but at random."""
        truth, random = self._matcher.truth, np.random.default_rng(self._seed)
        counted = np.flatnonzero(truth.counted)
        counted = counted[np.argsort(truth.label[counted], kind="stable")]
        labels = self._matches.label
        share = np.bincount(labels, excused) / np.maximum(1, np.bincount(labels))
        for _ in track(range(draws), draws, "random subsets"):
            shuffled = left_out.copy()
            shuffled[counted] = left_out[counted[np.argsort(truth.label[counted] + random.random(len(counted)))]]
            yield self._matcher.match(shuffled, random.random(len(labels)) < share[labels])

    def add_objects(self, attribute: str, value: str, left_out: Mask) -> None:
        """The other objects are ignored, as COCO does for size."""
        excused = np.zeros(len(self._matches.label), bool)
        self._add_matched(attribute, value, self._matcher.match(left_out, excused), left_out, excused)

    def _add_matched(self, attribute: str, value: str, matches: Matches, left_out: Mask, excused: Mask) -> None:
        counts = (attribute, value, len(np.unique(matches.truth_image)), len(matches.truth_label))
        if len(matches.truth_label) < FEWEST_BOXES:
            self._found.append(_Subgroup(*counts))
            return
        estimate = Resampling(self._groups, self._resamples, self._seed).estimate(matches)
        draws = SIZE_DRAWS if attribute == SIZE_ATTRIBUTE else OBJECT_DRAWS
        chance = np.array([self._ap(subset) for subset in self._random_objects(left_out, excused, draws)])
        # One object seen in many frames is not many objects, which only the resampled groups know.
        others = 1 - len(matches.truth_label) / len(self._matches.truth_label)
        spread = float(estimate.replicates.std() * np.sqrt(others)) if estimate else 0.0
        self._found.append(_Subgroup(*counts, self._score(matches, chance), estimate, spread))

    def add_sizes(self) -> None:
        for size in SIZES:
            self._add_matched(SIZE_ATTRIBUTE, size, self._matcher.match_area(size), *self._matcher.outside_area(size))

    def rows(self) -> list[SubgroupRow]:
        tried = sum(item.score is not None and item.attribute != SIZE_ATTRIBUTE for item in self._found)
        return [_row(item, max(1, tried)) for item in self._found]

    def resamples(self) -> list[PartResamplesRow]:
        return [of_subgroup(item.estimate, item.attribute, item.value) for item in self._found if item.estimate]


def _has_collapsed(item: _Subgroup, score: _Score, tried: int) -> bool:
    if len(score.scatter) <= 2 or item.attribute == SIZE_ATTRIBUTE:
        return False
    allowed = stdtrit(len(score.scatter) - 1, 1 - FALSE_ALARMS / tried) * max(score.scatter.std(ddof=1), item.spread)
    return bool(score.expected - score.map > max(allowed, SMALLEST_COLLAPSE))


def _retained(score: _Score, estimate: Estimate | None) -> Rate:
    """A subgroup of too few groups to resample is taken to vary as the random subsets do."""
    if not score.expected:
        return Rate()
    share = score.map / score.expected
    if estimate:
        margin = half_width(estimate.groups) * float(estimate.replicates.std(ddof=1))
    elif len(score.scatter) > 2 and score.scatter.any():
        margin = half_width(len(score.scatter)) * float(score.scatter.std())
    else:
        return Rate(share)
    return Rate(share, max(0.0, share - margin / score.expected), share + margin / score.expected)


def _row(item: _Subgroup, tried: int) -> SubgroupRow:
    which = item.attribute, item.value, item.images, item.boxes
    if item.score is None:
        return SubgroupRow(*which, note=f"too few boxes to score: {item.boxes}, where {FEWEST_BOXES} are needed")
    interval, retained = interval_of(item.estimate), _retained(item.score, item.estimate)
    return SubgroupRow(
        *which,
        map=item.score.map,
        map_corrected=interval.corrected,
        map_low=interval.low,
        map_high=interval.high,
        map_expected=item.score.expected,
        collapsed=_has_collapsed(item, item.score, tried),
        retained=retained.value,
        retained_low=retained.low,
        retained_high=retained.high,
    )


def _shortfall(row: SubgroupRow) -> float:
    return 0.0 if row.map is None or row.map_expected is None else row.map_expected - row.map


def worst_subgroup(rows: list[SubgroupRow]) -> SubgroupRow | None:
    """The largest shortfall from `map_expected`, object size aside."""
    worst = max((row for row in rows if row.attribute != SIZE_ATTRIBUTE), key=_shortfall, default=None)
    return worst if worst and _shortfall(worst) >= 1e-9 else None

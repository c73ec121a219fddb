"""Is a candidate no worse than another run at the thresholds that would be deployed with it?"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.base.records import Record
from detbench.report.judging.bounds import FAR_AS_A_SHARE, Figure
from detbench.report.judging.parts import ALL_BUT_LOST, FEWEST_LABELS
from detbench.report.judging.regression import Basis, decide
from detbench.report.large_tables import MatchRows, read_matches
from detbench.report.rows import Run, Verdict
from detbench.report.tables import DescribedTables
from detbench.scoring.goals import FLOOD_PER_IMAGE, SMALLEST_FLOOD
from detbench.scoring.objects import FALSE_POSITIVE, HIT
from detbench.scoring.uncertainty import FEWEST_GROUPS, effective_groups, half_width

Thresholds = Literal["own", "deployed"]
Fault = Literal["blind", "floods", "lower_f1"]
ALL_CLASSES = "all classes"
# A class goes blind where it had this recall, and keeps under this share of its hits. A run's own thresholds may trade
# some recall for precision, and the other run's trade nothing.
FOUND_WELL, BLIND_UNDER = 0.3, {"own": ALL_BUT_LOST, "deployed": 0.4}
# It floods with this many times the false positives, if those that it adds outnumber this share of its labels.
FLOOD_TIMES, FLOOD_PER_LABEL = 3, 0.5
# Either change must also be this many times the noise of the two counts.
BEYOND_CHANCE = 2.5


class Point(Record, frozen=True):
    """What a threshold gives on the scored images, at an IoU of 0.5. All classes together have no `threshold`."""

    threshold: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    false_positives_per_image: float


class PointComparison(Record, frozen=True):
    """The candidate is at its `own` thresholds or the `deployed` run's. `change`, `low` and `high` are of F1."""

    name: str
    thresholds: Thresholds
    candidate: Point
    against: Point
    change: float
    low: float | None
    high: float | None
    verdict: Verdict
    decided_by: Basis
    fault: Fault | None


class _Counts(NamedTuple):
    """Each array has an item for each group."""

    hits: NDArray[np.intp]
    wrong: NDArray[np.intp]
    labels: NDArray[np.intp]
    threshold: float | None = None

    @classmethod
    def at(cls, threshold: float, rows: MatchRows, groups: int) -> "_Counts":
        kept, is_wrong = rows.score >= threshold, rows.outcome == FALSE_POSITIVE
        chosen = kept & (rows.outcome == HIT), kept & is_wrong, ~is_wrong
        hits, wrong, labels = (np.bincount(rows.group[own], minlength=groups) for own in chosen)
        return cls(hits, wrong, labels, threshold)

    def plus(self, other: "_Counts") -> "_Counts":
        return _Counts(self.hits + other.hits, self.wrong + other.wrong, self.labels + other.labels)

    @property
    def totals(self) -> tuple[int, int, int]:
        return int(self.hits.sum()), int(self.wrong.sum()), int(self.labels.sum())

    def point(self, images: int) -> Point:
        hits, wrong, labels = self.totals
        recall, f1 = (hits / labels, 2 * hits / (hits + wrong + labels)) if labels else (None, None)
        return Point(self.threshold, hits / (hits + wrong) if hits + wrong else None, recall, f1, wrong / images)

    def f1_errors(self) -> NDArray[np.float64]:
        """Each group's part in the error of F1, to first order."""
        size = self.hits + self.wrong + self.labels
        return 2 * (self.hits - self.hits.sum() * size / size.sum()) / size.sum()


def _is_beyond_chance(more: int, fewer: int) -> bool:
    return more - fewer > BEYOND_CHANCE * (more + fewer) ** 0.5


def _breakdown(new: _Counts, old: _Counts, thresholds: Thresholds, images: int) -> Fault | None:
    (hits, wrong, labels), (old_hits, old_wrong, _) = new.totals, old.totals
    if (
        old_hits >= FOUND_WELL * labels
        and hits < BLIND_UNDER[thresholds] * old_hits
        and _is_beyond_chance(old_hits, hits)
    ):
        return "blind"
    # A threshold that finds more of the objects may bring more false positives with them.
    added = wrong - old_wrong - FLOOD_TIMES * max(0, hits - old_hits)
    is_many = added > max(FLOOD_PER_LABEL * labels, FLOOD_PER_IMAGE * images, SMALLEST_FLOOD)
    return "floods" if is_many and wrong > FLOOD_TIMES * old_wrong and _is_beyond_chance(wrong, old_wrong) else None


class _Comparer(NamedTuple):
    images: int
    margin: float
    tail: float

    def _change(self, new: _Counts, old: _Counts) -> Figure:
        change = (new.point(self.images).f1 or 0.0) - (old.point(self.images).f1 or 0.0)
        if np.count_nonzero(new.labels) < FEWEST_GROUPS or new.labels.sum() < FEWEST_LABELS:
            return Figure(change)
        groups = effective_groups(np.arange(len(new.labels)), new.labels)
        reach = half_width(groups, self.tail) * float(np.linalg.norm(new.f1_errors() - old.f1_errors()))
        return Figure(change, max(-1.0, change - reach), min(1.0, change + reach))

    def compare(self, name: str, thresholds: Thresholds, new: _Counts, old: _Counts) -> PointComparison:
        """Precision and recall trade against each other, so F1 says whether a change in them is a loss."""
        ours, theirs, change = new.point(self.images), old.point(self.images), self._change(new, old)
        fault = _breakdown(new, old, thresholds, self.images)
        verdict, basis = decide("unsure", bool(fault))
        if thresholds == "own" and not fault:
            is_far_worse = name == ALL_CLASSES and -change.value > FAR_AS_A_SHARE * (theirs.f1 or 0.0)
            verdict, basis = decide(change.at_least(-self.margin), is_far_worse)
            fault = "lower_f1" if verdict == "fail" else None
        return PointComparison(name, thresholds, ours, theirs, *change, verdict, basis, fault)


def point_comparisons(
    results: DescribedTables, candidate: Run, against: Run, margin: float, false_alarms: float, tried: list[Thresholds]
) -> Iterator[PointComparison]:
    """For each of `tried`: all classes together, then each that has enough labels or a fault."""
    facts, deployed = results.about.datasets[candidate.key.dataset], results.thresholds[against.key]
    names, common = [row.class_name for row in deployed], sum(row.boxes >= FEWEST_LABELS for row in deployed)
    ours, theirs = (read_matches(results.matches[run.key], names) for run in (candidate, against))
    comparer = _Comparer(facts.images, margin, false_alarms / (1 + common))
    for thresholds in tried:
        used = results.thresholds[candidate.key] if thresholds == "own" else deployed
        new_sum = old_sum = _Counts(none := np.zeros(facts.groups, np.intp), none, none)
        by_class = []
        for new_row, old_row, new_rows, old_rows in zip(used, deployed, ours, theirs, strict=True):
            new = _Counts.at(new_row.threshold, new_rows, facts.groups)
            old = _Counts.at(old_row.threshold, old_rows, facts.groups)
            new_sum, old_sum = new_sum.plus(new), old_sum.plus(old)
            item = comparer.compare(old_row.class_name, thresholds, new, old)
            by_class += [item] if item.fault or old_row.boxes >= FEWEST_LABELS else []
        yield comparer.compare(ALL_CLASSES, thresholds, new_sum, old_sum)
        yield from by_class

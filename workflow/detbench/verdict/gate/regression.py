"""Is a candidate no worse than another run, in mAP, on each class, in each subgroup and in latency?"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.base.records import Record
from detbench.measure.machine.drift import LEAST_CHANGE_MS
from detbench.results.rows import Run, RunPairRow, Verdict
from detbench.results.tables import Tables
from detbench.results.wording import subgroup_name
from detbench.scoring.statistics.uncertainty import half_width
from detbench.verdict.bounds import FAR_IN_MARGINS, Figure, large_loss
from detbench.verdict.checks.parts import ALL_BUT_LOST, FEWEST_LABELS, FOUND_WELL
from detbench.verdict.speeds import time_ratios

Kind = Literal["map", "class", "class_recall", "subgroup", "latency"]
Basis = Literal["interval", "measured", "nothing"]
# The chance that any of the accuracy intervals lies wholly below the true difference.
FALSE_ALARMS = 0.05
# With fewer labels, an equally good model may all but lose a class by chance.
FEWEST_TO_LOSE = 8
# Pairs of an old AP, and the share of it under which the part counts as lost. A lower one must be lost more fully.
LOST = ((FOUND_WELL, ALL_BUT_LOST), (FOUND_WELL / 2, ALL_BUT_LOST / 10))


class Margins(Record, frozen=True):
    """The losses that are let pass: of mAP, AP or F1 as a fraction, and of speed as a share of the time."""

    map: float
    latency: float


class Comparison(Record, frozen=True):
    """`change` is the candidate's figure less the other's or, for latency, over it. `limit` is on that scale."""

    kind: Kind
    name: str
    candidate: float | None
    against: float | None
    change: float | None
    low: float | None
    high: float | None
    limit: float
    verdict: Verdict
    decided_by: Basis


def decide(by_interval: Verdict, is_far_worse: bool) -> tuple[Verdict, Basis]:
    """Where the interval cannot decide, or there is none, the measured figure does."""
    if by_interval != "unsure":
        return by_interval, "interval"
    return "fail" if is_far_worse else "pass", "measured"


class _Scored(NamedTuple):
    value: float
    groups: float = 0.0
    replicates: NDArray[np.floating] = np.empty(0)


def _scores(tables: Tables, run: Run) -> dict[tuple[Kind, str], _Scored]:
    kept = {(row.attribute, row.value): row for row in tables.part_resamples.get(run.key, ())}

    def scored(value: float, attribute: str | None, name: str, is_recall: bool = False) -> _Scored:
        if not (row := kept.get((attribute, name))):
            return _Scored(value)
        return _Scored(value, row.groups, np.frombuffer(row.ar_replicates if is_recall else row.replicates, "<f4"))

    whole = next(((row.groups, np.array(row.replicates)) for row in tables.resamples.get(run.key, ())), ())
    scores: dict[tuple[Kind, str], _Scored] = {("map", "mAP"): _Scored(run.map or 0.0, *whole)}
    for row in tables.per_class.get(run.key, ()):
        if row.ap is not None and row.boxes >= FEWEST_TO_LOSE:
            scores["class", row.class_name] = scored(row.ap, None, row.class_name)
            if row.ar is not None and row.boxes >= FEWEST_LABELS:
                scores["class_recall", row.class_name] = scored(row.ar, None, row.class_name, is_recall=True)
    for part in tables.subgroups.get(run.key, ()):
        if part.map is not None:
            scores["subgroup", subgroup_name(part.attribute, part.value)] = scored(part.map, part.attribute, part.value)
    return scores


def _difference(new: _Scored, old: _Scored, tail: float) -> Figure:
    change = new.value - old.value
    if not len(new.replicates) == len(old.replicates) > 1:
        return Figure(change)
    margin = half_width(new.groups, tail) * float((new.replicates - old.replicates).std(ddof=1))
    return Figure(change, max(-1.0, change - margin), min(1.0, change + margin))


def _accuracy(tables: Tables, candidate: Run, against: Run, margin: float, false_alarms: float) -> Iterator[Comparison]:
    """Where a class's AP fell, its AR is compared too: that shows lost objects with far less noise.

    A class with few labels counts only if it is all but lost.
    """
    new, old = _scores(tables, candidate), _scores(tables, against)
    rare = {("class", row.class_name) for row in tables.per_class.get(candidate.key, ()) if row.boxes < FEWEST_LABELS}
    shared = [key for key in new if key in old]
    tail = false_alarms / sum(key not in rare for key in shared)
    for kind, name in shared:
        ours, theirs = new[kind, name], old[kind, name]
        change = _difference(ours, theirs, tail)
        is_far_worse = any(theirs.value >= least and ours.value < share * theirs.value for least, share in LOST)
        if kind == "map":
            is_far_worse = -change.value > large_loss(theirs.value, margin)
        elif kind == "class_recall" and new["class", name].value >= old["class", name].value:
            continue
        if is_far_worse or (kind, name) not in rare:
            decision = decide(change.at_least(-margin), is_far_worse)
            yield Comparison(kind, name, ours.value, theirs.value, *change, -margin, *decision)


def latency_comparison(pairs: list[RunPairRow], candidate: Run, against: Run, margin: float) -> Iterator[Comparison]:
    """Two predictions files have none to compare."""
    far, own = 1 + FAR_IN_MARGINS * margin, (candidate.total_ms, against.total_ms)
    if ratio := time_ratios(pairs).get((candidate.key.id, against.key.id)):
        decision = decide(Figure(*ratio).at_most(1 + margin), ratio.value > far)
        yield Comparison(
            "latency", "latency", candidate.head_to_head_ms, against.head_to_head_ms, *ratio, 1 + margin, *decision
        )
    elif own[0] and own[1] and not (candidate.timing_disturbed or against.timing_disturbed):
        # A machine's speed varies between two timings, so the median must lie far beyond the other's p95.
        is_far_worse = (candidate.total_p50_ms or 0) > far * (against.total_p95_ms or 0) + LEAST_CHANGE_MS
        yield Comparison(
            "latency", "latency", *own, own[0] / own[1], None, None, 1 + margin, *decide("unsure", is_far_worse)
        )
    elif candidate.key.format or against.key.format:
        yield Comparison("latency", "latency", *own, None, None, None, 1 + margin, "unsure", "nothing")


def comparisons(
    tables: Tables, candidate: Run, against: Run, margins: Margins, false_alarms: float = FALSE_ALARMS
) -> list[Comparison]:
    """Of two scored runs on one dataset."""
    overall, *parts = _accuracy(tables, candidate, against, margins.map, false_alarms)
    return [overall, *latency_comparison(tables.pairwise, candidate, against, margins.latency), *parts]

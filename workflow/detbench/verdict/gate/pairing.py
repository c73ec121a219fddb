"""Two runs of different results folders, scored again on what both scored, as if they were of one folder."""

import dataclasses
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.base.names import name_key
from detbench.base.records import Record
from detbench.data.boxes import DetectionRows, Truth
from detbench.results.rows import Run
from detbench.results.scored_set import ScoredSet, Shared, shared_by
from detbench.results.store import ResultTables
from detbench.results.tables import OnDisk
from detbench.scoring.coco.matching import Matcher, comparable
from detbench.scoring.coco.metrics import mean_ap
from detbench.scoring.rows import PartResamplesRow
from detbench.scoring.score import class_rows, subgroup_rows
from detbench.scoring.statistics.intervals import Resampling, of_classes, resamples_of
from detbench.scoring.steps import Resamples
from detbench.scoring.thresholds.class_matches import MATCHES, GroupedMatches

Rows = TypeVar("Rows", Truth, DetectionRows)


class NotComparable(UserError):
    pass


class Side(NamedTuple):
    """One run, with its results. `name` is their folder as the user gave it."""

    name: str
    folder: Path
    results: ResultTables
    run: Run

    @property
    def date(self) -> datetime:
        """Merged results, and those of format version 1, tell only when their runs were timed."""
        timed = [run.timed_at.timestamp() for run in self.results.runs if run.timed_at]
        written = (self.folder / "comparison.parquet").stat().st_mtime
        return datetime.fromtimestamp(self.results.about.started or max(timed, default=written), UTC)


class Pairing(Record, frozen=True):
    """Accuracy is compared on `images`, which both runs scored with the same labels, and `relabelled` are left out.

    `other_machine` says what differs, where the two were not timed on the same kind of machine.
    """

    results: str
    date: datetime
    images: int
    labels: int
    candidate_images: int
    against_images: int
    relabelled: int
    new_classes: list[str]
    dropped_classes: list[str]
    other_machine: str | None


class Paired(NamedTuple):
    results: ResultTables
    candidate: Run
    against: Run
    pairing: Pairing


def other_machine(new: Run, old: Run) -> str | None:
    """A host's name says nothing: CI's runners have a new one each time."""
    pairs = (
        (name, getattr(new, name), getattr(old, name)) for name in ("cpu", "gpu", "board", "accelerator", "threads")
    )
    differing = [f"{name} {own or 'none'} against {other or 'none'}" for name, own, other in pairs if own != other]
    return ", ".join(differing) if differing and new.total_ms and old.total_ms else None


def _check_comparable(new: Side, old: Side) -> None:
    if new.run.task != old.run.task:
        raise NotComparable(
            f"{old.name} judged the task `{old.run.task}`, and {new.name} `{new.run.task}`. Give two of one."
        )
    cuts = [side.results.about.protocol.get("conf_map") for side in (new, old)]
    if cuts[0] != cuts[1]:
        raise NotComparable(
            f"{new.name} and {old.name} differ in protocol.conf_map, {cuts[0]} and {cuts[1]}, which alone changes mAP. "
            "Run both with one protocol."
        )


def _renumbered(rows: Rows, images: NDArray[np.intp], labels: NDArray[np.intp]) -> Rows:
    rows = rows.take((images[rows.image] >= 0) & (labels[rows.label] >= 0))
    return dataclasses.replace(rows, image=images[rows.image], label=labels[rows.label])


class _Scorer:
    """On the candidate's labels, groups and subgroups, with its resamples."""

    def __init__(self, new: Side, ours: ScoredSet, shared: Shared, with_subgroups: bool) -> None:
        about, chosen = new.results.about, shared.images[0] >= 0
        facts, self._names = about.datasets[new.run.key.dataset], shared.class_names
        self.truth, self._cap = _renumbered(ours.truth, shared.images[0], shared.labels[0]), facts.caps.max_detections
        self._groups = np.unique(np.array(ours.groups)[chosen], return_inverse=True)[1]
        self._ignored = ours.ignored.on_images(chosen)
        self._federated = ours.federated.on_images(chosen).with_classes(ours.reference.class_names, shared.labels[0])
        attributes = {name: np.array(values, object)[chosen].tolist() for name, values in ours.attributes.items()}
        self._attributes = attributes if with_subgroups else None
        self._resamples = Resamples(int(about.protocol["resamples"] or 0), int(about.protocol["seed"] or 0))
        self._conf = float(about.protocol["conf_speed"] or 0)
        facts = replace(facts, images=len(self._groups), groups=len(set(self._groups.tolist())))
        self.results = ResultTables(replace(about, datasets={new.run.key.dataset: facts}))

    def add(self, side: Side, run: Run, found: DetectionRows, folder: Path) -> Run:
        results, key, names, groups, (count, seed) = (
            self.results,
            run.key,
            self._names,
            self._groups,
            astuple(self._resamples),
        )
        found = comparable(found, self.truth)
        matcher = Matcher(self._ignored.added_to(self.truth, found), found, len(names), self._cap, self._federated)
        sample = GroupedMatches(matcher.match_area(), groups)
        results.per_class[key], parts = class_rows(sample, names, self._conf), list[PartResamplesRow]()
        if self._attributes is not None:
            results.subgroups[key], parts = subgroup_rows(matcher, groups, self._attributes, self._resamples)
        if row := resamples_of(estimate := Resampling(groups, count, seed).estimate(sample.matches)):
            assert estimate
            results.resamples[key] = [row]
            parts += of_classes(estimate, sample.matches, names, groups, seed)
        results.part_resamples[key] = parts
        if thresholds := {name_key(own.class_name): own for own in side.results.thresholds.get(side.run.key, ())}:
            sample.save(folder, names)
            results.matches[key] = OnDisk(folder / MATCHES)
            results.thresholds[key] = [
                replace(thresholds[name_key(own.class_name)], class_name=own.class_name, boxes=own.boxes)
                for own in results.per_class[key]
            ]
        return replace(run, map=mean_ap(sample.matches), images=len(groups))


@contextmanager
def paired(new: Side, old: Side, with_subgroups: bool = True) -> Iterator[Paired]:
    """Both must have been scored. The old run is given another key, and no latency if its machine was another kind."""
    _check_comparable(new, old)
    ours, theirs = (ScoredSet.read(side.folder, side.results, side.run.key.dataset) for side in (new, old))
    shared = shared_by(ours, theirs)
    scorer = _Scorer(new, ours, shared, with_subgroups) if (shared.images[0] >= 0).any() else None
    if not (scorer and scorer.truth.counted.any()):
        cause = f": {shared.relabelled:,} that both have are labelled otherwise" if shared.relabelled else ""
        raise NotComparable(
            f"{new.name} and {old.name} scored no image with the same labels{cause}. Score both models in one run."
        )
    earlier = replace(
        old.run, key=replace(new.run.key, model=f"{old.run.key.model}@{old.name}", format=old.run.key.format)
    )
    if elsewhere := other_machine(new.run, old.run):
        earlier = replace(earlier, total_ms=None)
    only_ours, only_theirs = (
        [
            name
            for label, name in enumerate(own.reference.class_names)
            if labels[label] < 0 and label in own.reference.truth.label
        ]
        for own, labels in zip((ours, theirs), shared.labels, strict=True)
    )
    pairing = Pairing(
        results=old.name,
        date=old.date,
        images=int((shared.images[0] >= 0).sum()),
        labels=int(scorer.truth.counted.sum()),
        candidate_images=len(ours.groups),
        against_images=len(theirs.groups),
        relabelled=shared.relabelled,
        new_classes=only_ours,
        dropped_classes=only_theirs,
        other_machine=elsewhere,
    )
    with tempfile.TemporaryDirectory() as scratch:
        for index, (side, run, scored) in enumerate(((new, new.run, ours), (old, earlier, theirs))):
            found = _renumbered(scored.detections(side.run.key), shared.images[index], shared.labels[index])
            scorer.results.comparison.append(scorer.add(side, run, found, Path(tempfile.mkdtemp(dir=scratch))))
        candidate, against = scorer.results.comparison
        scorer.results.verdicts[candidate.key] = list(new.results.verdicts.get(new.run.key, ()))
        yield Paired(scorer.results, candidate, against, pairing)

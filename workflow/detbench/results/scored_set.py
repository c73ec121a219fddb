"""The images that a results folder scored and a run's detections on them, read back from that folder alone."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.base.names import name_key
from detbench.data.boxes import DetectionRows, Truth
from detbench.data.conditions.attributes import Values
from detbench.data.labels.federated import Federated
from detbench.data.labels.ignored_regions import IgnoredRegions
from detbench.results.files import detections_file, labels_file
from detbench.results.keys import RunKey
from detbench.results.rows import ScoredImageRow
from detbench.results.tables import DescribedTables
from detbench.scoring.predictions.json_file import read_json_file
from detbench.scoring.predictions.reference import Reference
from detbench.scoring.predictions.shapes import shapes_of
from detbench.scoring.predictions.truth_file import read_truth

# Another export of the same labels rounds them otherwise.
SAME_PIXELS, SAME_AREA = 0.5, 0.02


class NotKept(UserError):
    """The folder lacks the labels or the detections."""


def _kept(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise NotKept(f"{folder} holds no {name}. Keep the whole results folder, with its labels/ and detections/.")
    return folder / name


@dataclass(frozen=True)
class ScoredSet:
    """`rows` has an item for each of the reference's images, or is empty before format version 3."""

    folder: Path
    reference: Reference
    groups: list[str]
    rows: list[ScoredImageRow]

    @classmethod
    def read(cls, folder: Path, results: DescribedTables, dataset: str) -> "ScoredSet":
        facts = results.about.datasets[dataset]
        reference = read_truth(_kept(folder, labels_file(dataset)), facts.task, facts.keypoint_sigmas).reference
        groups = {row.file: row.group for row in results.splits if row.dataset == dataset}
        rows = {row.file: row for row in results.scored_images if row.dataset == dataset}
        if not groups.keys() >= set(reference.files) or (rows and rows.keys() != set(reference.files)):
            raise UserError(
                f"{folder / labels_file(dataset)} is not that of the tables beside it. Copy the folder again."
            )
        listed = [rows[file] for file in reference.files] if rows else []
        return cls(folder, reference, [groups[file] for file in reference.files], listed)

    @property
    def truth(self) -> Truth:
        """With the marks that COCO's file cannot hold."""
        truth, ids = self.reference.truth, np.arange(1, len(self.reference.truth) + 1)
        difficult = np.isin(ids, [id for row in self.rows for id in row.difficult])
        occluded = np.isin(ids, [id for row in self.rows for id in row.occluded]).astype(np.int8)
        return replace(truth, crowd=truth.crowd & ~difficult, difficult=difficult, occluded=occluded)

    @property
    def ignored(self) -> IgnoredRegions:
        image = np.repeat(np.arange(len(self.rows)), [len(row.ignored_regions) for row in self.rows] or 0)
        return IgnoredRegions(image, np.reshape([box for row in self.rows for box in row.ignored_regions], (-1, 4)))

    @property
    def federated(self) -> Federated:
        labels = {name: label for label, name in enumerate(self.reference.class_names)}
        listed = (
            (image, row.checked_classes) for image, row in enumerate(self.rows) if row.checked_classes is not None
        )
        cells = [(image, label) for image, names in listed for label in (-1, *(labels[name] for name in names))]
        return Federated(*np.array(cells, np.intp).reshape(-1, 2).T)

    @property
    def attributes(self) -> dict[str, Values]:
        values: dict[str, Values] = defaultdict(lambda: [None] * len(self.rows))
        for image, row in enumerate(self.rows):
            for condition in row.subgroups:
                values[condition.attribute][image] = condition.value
        return dict(values)

    def detections(self, key: RunKey) -> DetectionRows:
        reference, path = self.reference, _kept(self.folder, detections_file(key))
        saved, images = (
            read_json_file(path, reference.truth.geometry.task),
            {id: at for at, id in enumerate(reference.ids)},
        )
        try:
            image = np.array([images[own.id] for own in saved.images], np.intp)[saved.image]
            label = np.array([reference.category_ids[own.id] for own in saved.categories], np.intp)[saved.category]
        except KeyError:
            raise UserError(f"{path} does not fit the labels beside it. Copy the folder again.") from None
        return DetectionRows(image, label, saved.numbers, saved.score, shapes=shapes_of(saved, image, reference, []))


def _same_images(ours: ScoredSet, theirs: ScoredSet) -> NDArray[np.intp]:
    """For each of their images, its place among ours, or -1. Results with no hashes have only names and sizes."""
    place, taken = np.full(len(theirs.groups), -1), set[int]()
    if ours.rows and theirs.rows:
        keys = [
            [[(row.sha256, row.file) for row in own.rows], [row.sha256 for row in own.rows]] for own in (ours, theirs)
        ]
    else:
        keys = [[list(zip(own.reference.files, *own.reference.sizes.T, strict=True))] for own in (ours, theirs)]
    for our_keys, their_keys in zip(*keys, strict=True):  # a renamed image takes a place that no namesake has
        free = {key: image for image, key in enumerate(our_keys) if image not in taken}
        for image in np.flatnonzero(place < 0).tolist():
            place[image] = free.pop(their_keys[image], -1)
        taken = set(place.tolist())
    return place


def _labels_by_image(truth: Truth, image_of: NDArray[np.intp], label_of: NDArray[np.intp], count: int) -> list[NDArray]:
    table = np.column_stack([image_of[truth.image], label_of[truth.label], truth.crowd, truth.box, truth.geometry.area])
    table = table[(table[:, :2] >= 0).all(axis=1)]
    table = table[np.lexsort(table.round(1).T[::-1])]
    return np.split(table, table[:, 0].searchsorted(np.arange(1, count)))


@dataclass(frozen=True)
class Shared:
    """What two sets have in common. Each array has, for a set's images or classes, their new numbers or -1."""

    images: tuple[NDArray[np.intp], NDArray[np.intp]]
    labels: tuple[NDArray[np.intp], NDArray[np.intp]]
    class_names: list[str]
    relabelled: int


def shared_by(ours: ScoredSet, theirs: ScoredSet) -> Shared:
    """The classes that both scored, and the images that both scored with the same labels of those classes."""
    their_names = set(map(name_key, theirs.reference.class_names))
    names = [name for name in ours.reference.class_names if name_key(name) in their_names]
    numbers, count = {name_key(name): label for label, name in enumerate(names)}, len(ours.groups)
    our_labels, their_labels = (
        np.array([numbers.get(name_key(name), -1) for name in own.reference.class_names]) for own in (ours, theirs)
    )
    place = _same_images(ours, theirs)
    first = _labels_by_image(ours.reference.truth, np.arange(count), our_labels, count)
    second = _labels_by_image(theirs.reference.truth, place, their_labels, count)
    is_same = np.zeros(count, bool)
    for image in place[place >= 0].tolist():
        a, b = first[image], second[image]
        is_near = a.shape == b.shape and bool((np.abs(a - b)[:, :-1] < SAME_PIXELS).all())
        is_same[image] = is_near and np.allclose(a[:, -1], b[:, -1], SAME_AREA, 1)
    number = np.append(np.where(is_same, np.cumsum(is_same) - 1, -1), -1)
    return Shared(
        (number[:-1], number[place]), (our_labels, their_labels), names, int((place >= 0).sum() - is_same.sum())
    )

"""Each run's detections, as the gallery and its filters need them. Every count on the page is taken from these."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.report.html.drawing import svg_path
from detbench.report.html.membership import Membership
from detbench.report.html.shapes import Counts, Found, RunObjects
from detbench.results.keys import RunKey
from detbench.results.large_tables import read_areas, read_objects, read_shapes
from detbench.results.tables import OnDisk, Tables
from detbench.scoring.errors.counts import confusion_rows, error_counts
from detbench.scoring.errors.objects import FALSE_POSITIVE, HIT, MISSED, Objects
from detbench.scoring.rows import LOWEST_LISTED_SCORE, ConfusionRow

THRESHOLD_STEP = 0.05
# On the page, a shape takes about as much room as this many boxes.
BOXES_A_SHAPE = 8
# Of runs, classes and subgroups together. With more, a subgroup is counted only over all its classes.
MOST_COUNTS = 40_000
EVERY = -1


def slider_thresholds(conf: float) -> list[float]:
    return sorted({conf, *np.arange(LOWEST_LISTED_SCORE, 1, THRESHOLD_STEP).round(2).tolist()})


class _Pictured(NamedTuple):
    """A run's detections on the gallery's images. `subgroups` are as in `Found`."""

    found: Objects
    subgroups: NDArray[np.intp]
    shapes: NDArray[np.object_]


class ListedObjects:
    """Reads a run at a time, and keeps its boxes only on the first `images` of the files.

    `found` has the rows of the labels that each run hits.
    """

    def __init__(
        self, membership: Membership, images: int, class_names: Sequence[str], subgroups: list[str], conf: float
    ) -> None:
        self._membership, self._images, self._class_names, self._conf = membership, images, class_names, conf
        self._subgroups = {key: place for place, key in enumerate(subgroups if membership.is_complete else ())}
        self.thresholds = slider_thresholds(conf)
        self.found: dict[RunKey, NDArray[np.intp]] = {}
        self.confusion: dict[RunKey, list[ConfusionRow]] = {}
        self.errors: dict[RunKey, list[int]] = {}
        self._counts: dict[RunKey, list[Counts]] = {}
        self._pictured: dict[RunKey, _Pictured] = {}

    def read(self, tables: Tables, keys: list[RunKey]) -> None:
        is_by_class = len(keys) * len(self._class_names) * len(self._subgroups) <= MOST_COUNTS
        for key in filter(tables.objects.__contains__, keys):
            stored = [table[key] for table in (tables.objects, tables.low_score_objects) if key in table]
            self._add(key, stored, is_by_class)

    def _is_pictured(self, objects: Objects) -> NDArray[np.bool_]:
        return (objects.image >= 0) & (objects.image < self._images) & ~np.isnan(objects.score)

    def _add(self, key: RunKey, stored: list[OnDisk], is_by_class: bool) -> None:
        parts = [read_objects(rows, self._membership.files, self._class_names) for rows in stored]
        shapes = (read_shapes(rows, self._is_pictured(own)) for rows, own in zip(stored, parts, strict=True))
        confident, objects = parts[0], Objects.joined(parts)
        self.found[key] = confident.truth[confident.outcome == HIT]
        self.confusion[key], self.errors[key] = confusion_rows(confident, self._class_names), error_counts(confident)
        by_label = list(self._membership.by_label(objects, np.concatenate(list(map(read_areas, stored)))))
        members = dict(itertools.chain(by_label, self._membership.by_image(objects)))
        columns = self._columns(objects)
        self._counts[key] = list(self._count(EVERY, objects.label, columns))
        for name, place in self._subgroups.items():
            if (own := members.get(name)) is not None:
                labels = objects.label[own] if is_by_class else np.full(np.count_nonzero(own), EVERY)
                self._counts[key] += self._count(place, labels, columns[own])
        shown = self._is_pictured(objects)
        bits = np.sum([own[shown] << place for place, (_, own) in enumerate(by_label)], axis=0)
        self._pictured[key] = _Pictured(objects.take(shown), bits, np.array([*itertools.chain(*shapes)], object))

    def _steps(self, scores: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.searchsorted(self.thresholds, scores, side="right") - 1

    def _columns(self, objects: Objects) -> NDArray[np.intp]:
        """Where each object is counted: hits by their step, false positives likewise, missed labels, and the rest."""
        steps, count = self._steps(objects.score), len(self.thresholds)
        outcomes = [objects.outcome == own for own in (HIT, FALSE_POSITIVE, MISSED)]
        return np.select(outcomes, [steps, count + steps, 2 * count], 2 * count + 1)

    def _count(self, subgroup: int, labels: NDArray[np.intp], columns: NDArray[np.intp]) -> Iterator[Counts]:
        count, width = len(self.thresholds), 2 * len(self.thresholds) + 2
        cells = np.bincount((labels - EVERY) * width + columns, minlength=(len(self._class_names) + 1) * width)
        for label, row in enumerate(cells.reshape(-1, width).tolist(), EVERY):
            if any(row):
                hits, wrong, missed = row[:count], row[count : 2 * count], row[2 * count]
                yield Counts(subgroup, label, missed + sum(hits[self.thresholds.index(self._conf) :]), hits, wrong)

    def images_within(self, boxes: int) -> int:
        """How many of the first images hold no more boxes than that, over all runs."""
        images = np.concatenate([np.empty(0, np.intp), *(own.found.image for own in self._pictured.values())])
        boxes //= BOXES_A_SHAPE if any(any(own.shapes) for own in self._pictured.values()) else 1
        return int(np.searchsorted(np.bincount(images, minlength=self._images).cumsum(), boxes, side="right"))

    def of_run(self, key: RunKey, images: int) -> RunObjects | None:
        if key not in self._pictured:
            return None
        found, subgroups, shapes = self._pictured[key]
        rows = np.argsort(-found.score, kind="stable")
        own, boxes = found.take(rows := rows[found.image[rows] < images]), [list[Found]() for _ in range(images)]
        scores = np.floor(100 * own.score + 1e-9), self._steps(own.score)
        columns = (own.label, own.box.round(), *scores, own.outcome, own.error, own.truth + 1, subgroups[rows])
        for image, row, shape in zip(
            own.image.tolist(), np.column_stack(columns).astype(int).tolist(), shapes[rows], strict=True
        ):
            boxes[image].append(Found(*row, svg_path(shape) if shape else ""))  # type: ignore[call-arg]
        return RunObjects(self._counts[key], len(self.found[key]), boxes)

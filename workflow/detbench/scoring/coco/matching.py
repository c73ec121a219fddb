"""COCO's greedy matching, kept for each detection so that any resample or subgroup can reuse it.

No evaluator exposes that as arrays, hence this one. The tests hold it to pycocotools.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.data.boxes import DetectionRows, Truth
from detbench.data.labels.federated import Federated
from detbench.geometry.keypoints import Keypoints
from detbench.geometry.neighbours import places
from detbench.geometry.overlaps import Overlaps
from detbench.scoring.coco.greedy import EVERY_THRESHOLD, Greedy

AREA_RANGES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@dataclass(frozen=True)
class Matches:
    """Detections in rank order. Bit t of `hit` and `ignored` is the outcome at IoU threshold t.

    `place` is a detection's rank within its image and class. The `truth_` arrays list the boxes that count.
    """

    image: NDArray[np.intp]
    label: NDArray[np.intp]
    score: NDArray[np.float64]
    place: NDArray[np.intp]
    hit: NDArray[np.uint16]
    ignored: NDArray[np.uint16]
    truth_image: NDArray[np.intp]
    truth_label: NDArray[np.intp]
    classes: int

    @property
    def boxes(self) -> NDArray[np.intp]:
        return np.bincount(self.truth_label, minlength=self.classes)

    @property
    def class_starts(self) -> NDArray[np.intp]:
        return np.searchsorted(self.label, np.arange(self.classes + 1))

    def only(self, kept: NDArray) -> "Matches":
        """Sound where `kept` cuts by score, place or image: a match never depends on a later detection."""
        names = ("image", "label", "score", "place", "hit", "ignored")
        return replace(self, **{name: getattr(self, name)[kept] for name in names})

    def on_images(self, chosen: NDArray[np.bool_]) -> "Matches":
        kept = chosen[self.truth_image]
        return replace(
            self.only(chosen[self.image]),
            truth_image=self.truth_image[kept],
            truth_label=self.truth_label[kept],
        )


def _stable_order(keys: NDArray[np.intp]) -> NDArray[np.intp]:
    """NumPy sorts 16-bit keys by radix, several times faster than wider ones."""
    return np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 2**16 else keys, kind="stable")


def _inverse(order: NDArray[np.intp], rows: int) -> NDArray[np.intp]:
    """The place in `order` of each row that it holds."""
    place = np.empty(rows, np.intp)
    place[order] = np.arange(len(order))
    return place


def rank_order(found: DetectionRows) -> NDArray[np.intp]:
    """By class, then falling score; ties by image, then by row, exactly as pycocotools ranks them."""
    order = np.argsort(-found.score)
    order = order[_stable_order(found.label[order])]
    same = (np.diff(found.score[order]) == 0) & (np.diff(found.label[order]) == 0)
    # One number for each detection's run of ties and its place by image sorts faster than two keys.
    by_image, run = _stable_order(found.image), np.cumsum(np.append(False, ~same))[: len(found)]
    return by_image[np.sort(run * len(found) + _inverse(by_image, len(found))[order]) % len(found)]


def sorted_by_box(found: DetectionRows) -> DetectionRows:
    """Rows in an order that does not depend on the one they came in, so that no tie does either."""
    return found.take(np.lexsort(found.box.T[::-1]))


def comparable(found: DetectionRows, truth: Truth) -> DetectionRows:
    """With shapes of the labels' kind, or none where they have none."""
    if truth.shapes is None:
        return found.boxes_alone()
    if not len(found):
        return replace(found, shapes=truth.shapes.take(slice(0)))
    assert found.geometry.task == truth.shapes.task, "the detections were made for another task"
    if isinstance(found.shapes, Keypoints) and isinstance(truth.shapes, Keypoints):
        own, wanted = found.shapes.points.shape[1], truth.shapes.points.shape[1]
        if own != wanted:
            raise UserError(
                f"it gives {own} keypoints for an object, and the dataset has {wanted}. "
                "Use a model of that skeleton, or list just the model's points under `keypoint_names`."
            )
    return found


class Matcher:
    """Ranks the detections and finds their overlaps once. `match` then serves for any set of ignored boxes."""

    def __init__(
        self, truth: Truth, found: DetectionRows, classes: int, max_detections: int, federated: Federated | None = None
    ) -> None:
        order, cell = rank_order(found), found.image * classes + found.label
        by_cell = order[_stable_order(found.image[order])]
        place = np.empty(len(found), np.intp)
        place[by_cell] = places(cell[by_cell])
        # Overlaps are found image by image, which keeps the true boxes in the CPU's cache.
        by_cell, order = (rows[place[rows] < max_detections] for rows in (by_cell, order))
        labels = truth.image * classes + truth.label, truth.geometry, truth.crowd
        overlaps = Overlaps(cell[by_cell], found.geometry.take(by_cell), *labels)
        self._greedy = Greedy(overlaps, truth.crowd, _inverse(order, len(found))[by_cell])

        self.truth, self.found, self.classes, self._place = truth, found.take(order), classes, place[order]
        self.max_detections = max_detections
        self._area = self.found.geometry.area
        self.unchecked = (federated or Federated()).unchecked(self.found.image, self.found.label)
        self._by_area: dict[str, Matches] = {}

    def match(self, left_out: NDArray[np.bool_], excused: NDArray[np.bool_]) -> Matches:
        """`left_out` true boxes are ignored, as are `excused` and `unchecked` detections that match nothing."""
        truth, found = self.truth, self.found
        skipped = left_out | ~truth.counted
        matched, ignored, _ = self._greedy.assign(skipped)
        ignored |= (EVERY_THRESHOLD & ~matched) * (excused | self.unchecked)
        return Matches(
            found.image, found.label, found.score, self._place, matched & ~ignored, ignored,
            truth.image[~skipped], truth.label[~skipped], self.classes,
        )  # fmt: skip

    def partners(self, left_out: NDArray[np.bool_]) -> NDArray[np.int32]:
        """The row of the true box, ignored or not, that each of `found` takes at an IoU of 0.5; -1 for none."""
        return self._greedy.assign(left_out | ~self.truth.counted).partner

    def outside_area(self, name: str) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The true boxes and the detections outside one of COCO's size ranges."""
        low, high = AREA_RANGES[name]
        return (self.truth.area < low) | (self.truth.area > high), (self._area < low) | (self._area > high)

    def match_area(self, name: str = "all") -> Matches:
        """Each range is matched once, however many figures need it."""
        if name not in self._by_area:
            self._by_area[name] = self.match(*self.outside_area(name))
        return self._by_area[name]

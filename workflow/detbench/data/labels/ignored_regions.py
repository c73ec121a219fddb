"""The boxes of `ignore_classes`, inside which a detection of any class is neither a hit nor a false positive."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from detbench.data.boxes import DetectionRows, Truth
from detbench.geometry.boxes import iou
from detbench.geometry.neighbours import find_neighbours

LOWEST_IOU = 0.5


@dataclass(frozen=True)
class IgnoredRegions:
    image: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    box: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))

    def __len__(self) -> int:
        return len(self.image)

    def on_images(self, chosen: NDArray[np.bool_]) -> "IgnoredRegions":
        """With the chosen images numbered anew."""
        kept = chosen[self.image]
        return IgnoredRegions((np.cumsum(chosen) - 1)[self.image[kept]], self.box[kept])

    def _pairs(self, found: DetectionRows) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """The rows of detections, and of the regions that hold enough of them to excuse them at some IoU."""
        for detection, region in find_neighbours(found.image, found.box, self.image, self.box).pairs():
            inside = iou(found.box[detection], self.box[region], crowd=True) >= LOWEST_IOU
            yield detection[inside], region[inside]

    def added_to(self, truth: Truth, found: DetectionRows) -> Truth:
        """A COCO crowd excuses one class, so a region becomes a crowd of each class that is detected in it."""
        if not len(self):
            return truth
        cells, inside = [], np.zeros(len(self), np.intp)
        for detection, region in self._pairs(found):
            cells.append(np.unique(found.label[detection] * len(self) + region))
            inside[region] = detection
        label, region = np.divmod(np.unique(np.concatenate(cells)), len(self))
        box, yes = self.box[region], np.ones(len(region), bool)
        shapes = None if found.shapes is None else found.shapes.take(inside[region]).regions(box)
        flags = yes, ~yes, -yes.astype(np.int8)
        return Truth.joined(
            [truth, Truth(self.image[region], label, box, box[:, 2] * box[:, 3], *flags, shapes=shapes)]
        )

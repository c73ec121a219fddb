"""What the baselines learn from and look at. Boxes here are fractions of the image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from detbench.data.boxes import Truth
from detbench.data.images.pixels import Image, decode, to_image
from detbench.data.images.rows import ImageRow
from detbench.data.images.verified import verified_content
from detbench.models.detections import Detections
from detbench.models.outputs.nms import suppress

MOST_BOXES, MOST_KEPT = 100, 10_000
JPEG_MARK = b"\xff\xd8"
REDUCED = (0, cv2.IMREAD_REDUCED_GRAYSCALE_2, cv2.IMREAD_REDUCED_GRAYSCALE_4, cv2.IMREAD_REDUCED_GRAYSCALE_8)


class Pictures:
    """Each image squeezed to a square, read when first asked for."""

    def __init__(self, images: list[ImageRow], side: int, is_grey: bool) -> None:
        self._images, self._side, self._is_grey = images, side, is_grey
        self._kept: dict[int, Image] = {}

    def _decoded(self, row: ImageRow) -> Image:
        """A JPEG is decoded at no more of its size than is needed, which is much of a baseline's time."""
        content = verified_content(row)
        if content.startswith(JPEG_MARK) and not row.pixel_range:
            halvings = int(np.clip(np.log2(min(row.width, row.height) / self._side), 0, 3))
            flags = REDUCED[halvings] | (cv2.IMREAD_GRAYSCALE if self._is_grey else cv2.IMREAD_COLOR)
            return cv2.imdecode(np.frombuffer(content, np.uint8), flags)
        image = to_image(decode(content, row.path), row.pixel_range)
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if self._is_grey else image

    def read(self, index: int) -> Image:
        if index in self._kept:
            return self._kept[index]
        picture = cv2.resize(self._decoded(self._images[index]), (self._side,) * 2, interpolation=cv2.INTER_AREA)
        if len(self._kept) < MOST_KEPT:
            self._kept[index] = picture
        return picture


@dataclass(frozen=True)
class Examples:
    """`images` are the ones to learn from, and `truth` holds their boxes alone.

    `pictures` takes their side, and whether they are grey.
    """

    images: NDArray[np.intp]
    truth: Truth
    classes: int
    pictures: Callable[[int, bool], Pictures]
    descriptors: NDArray[np.float32]
    random: np.random.Generator

    def some_images(self, most: int) -> NDArray[np.intp]:
        return self.random.permutation(self.images)[:most]


class Baseline(Protocol):
    def detect(self, images: NDArray[np.intp]) -> list[Detections]: ...


def strongest(boxes: Detections, nms_iou: float) -> Detections:
    return boxes.take(suppress(boxes.corners, boxes.scores, boxes.labels, nms_iou, MOST_BOXES))


def usual_shapes(sizes: NDArray, most: int, random: np.random.Generator) -> tuple[NDArray, NDArray[np.intp]]:
    """Up to `most` shapes, by k-means on log sizes, and the shape that each box belongs to."""
    points = np.log(sizes)
    centres = random.permutation(np.unique(points, axis=0))[:most]
    for _ in range(10):
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        nearest = np.unique(nearest, return_inverse=True)[1]
        centres = np.stack([np.bincount(nearest, side) for side in points.T], axis=1) / np.bincount(nearest)[:, None]
    return np.exp(centres), nearest

"""`histogram`: a linear classifier of windows, by the colours inside each and in the ring around it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from detbench.base.progress import track
from detbench.data.images.pixels import Image
from detbench.geometry.boxes import iou, to_corners
from detbench.models.baselines.examples import Examples, strongest, usual_shapes
from detbench.models.detections import Detections

GRID = 64
SHAPES = 8
MOST_IMAGES = 120
BACKGROUND_WINDOWS, CANDIDATES = 150, 300
MOVED, VOTING_IOU, VOTE_POWER = 30, 0.5, 4
LIGHTNESS_BINS = (np.arange(256) // 16).astype(np.uint8)
TINT_BINS = np.digitize(np.arange(256), [108, 118, 124, 132, 138, 148, 163]).astype(np.uint8)
BINS = 32
CLASSES_AT_ONCE = 256


def _summed_counts(picture: Image) -> NDArray[np.int16]:
    """An integral image of the count in each bin: 16 of lightness, and 8 of each of Lab's two tints."""
    lightness, a, b = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2Lab))
    member, first = np.zeros(GRID * GRID * BINS, np.uint8), np.arange(0, GRID * GRID * BINS, BINS).reshape(GRID, GRID)
    for bins in (LIGHTNESS_BINS.take(lightness), 16 + TINT_BINS.take(a), 24 + TINT_BINS.take(b)):
        member[first + bins] = 1
    return cv2.integral(member.reshape(GRID, GRID, BINS)).reshape(-1, BINS).astype(np.int16)


class _Regions(NamedTuple):
    """Rectangles, by their four corners' places in an integral image, and their areas."""

    corners: NDArray[np.intp]
    area: NDArray[np.float32]

    @classmethod
    def of(cls, corners: NDArray[np.intp]) -> "_Regions":
        x1, y1, x2, y2 = corners.clip(0, GRID).T
        places = np.array([y * (GRID + 1) + x for y, x in ((y2, x2), (y1, x1), (y1, x2), (y2, x1))])
        return cls(places, ((x2 - x1) * (y2 - y1)).astype(np.float32)[:, None])

    def counts(self, summed: NDArray[np.int16], chosen: NDArray[np.intp] | slice) -> NDArray[np.int16]:
        a, b, c, d = summed.take(self.corners[:, chosen], axis=0)
        return a + b - c - d


class _Fit(NamedTuple):
    """The class of each box of an image, and how well it fits each window, boxes x windows."""

    labels: NDArray[np.intp]
    fit: NDArray[np.float32]

    def by_class(self, labels: NDArray[np.intp]) -> NDArray[np.float32]:
        """Windows x `labels`, which are sorted: the best fit to a box of each."""
        result, own = np.zeros((len(labels), self.fit.shape[1]), np.float32), np.isin(self.labels, labels)
        np.maximum.at(result, labels.searchsorted(self.labels[own]), self.fit[own])
        return result.T


class Fitted:
    """Ridge regression from a window's histograms and shape to how well it fits a box of each class."""

    def __init__(self, examples: Examples) -> None:
        self._pictures, truth, random = examples.pictures(GRID, False), examples.truth, examples.random
        windows, shape_numbers = [], []
        for number, shape in enumerate(usual_shapes(truth.box[:, 2:], SHAPES, random)[0]):
            size = (shape * GRID).round().clip(2, GRID).astype(np.intp)
            xs, ys = np.meshgrid(*(np.arange(0, GRID - side + 1, max(2, side // 4)) for side in size))
            windows.append(np.column_stack([xs.ravel(), ys.ravel(), np.tile(size, (xs.size, 1))]))
            shape_numbers += [number] * xs.size
        self._windows = np.concatenate(windows)
        self._shape = np.eye(SHAPES, dtype=np.float32)[shape_numbers]

        corners, margin = to_corners(self._windows), np.maximum(1, self._windows[:, 2:] // 4)
        self._inner, self._outer = _Regions.of(corners), _Regions.of(corners + np.hstack([-margin, margin]))
        self._shares = 1 / self._inner.area, 1 / np.maximum(1, self._outer.area - self._inner.area)
        features, fits = [], list[_Fit]()
        for image in examples.some_images(MOST_IMAGES):
            own = truth.take(np.flatnonzero(truth.image == image)[:50])
            overlap = iou(own.box[:, None] * GRID, self._windows[None].astype(np.float64))
            fitting = np.argpartition(-overlap, min(3, len(self._windows) - 1), axis=1)[:, :3].ravel()
            chosen = np.concatenate([fitting, random.integers(len(self._windows), size=BACKGROUND_WINDOWS)])
            features.append(self._features(self._pictures.read(image), chosen))
            fits.append(_Fit(own.label, (2 * overlap[:, chosen] - 0.6).clip(0, 1).astype(np.float32)))
        # Every class that these images lack scores 0 everywhere, so the first of them stands for all.
        seen = np.concatenate([fit.labels for fit in fits])
        self._labels = np.union1d(seen, np.setdiff1d(np.arange(examples.classes), seen)[:1])
        x = np.concatenate(features)
        moments = [
            x.T @ np.concatenate([fit.by_class(labels) for fit in fits])
            for labels in np.array_split(self._labels, 1 + len(self._labels) // CLASSES_AT_ONCE)
        ]
        self._weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1], dtype=np.float32), np.hstack(moments)).T.copy()

    def _features(self, picture: Image, chosen: NDArray[np.intp] | slice) -> NDArray[np.float32]:
        summed = _summed_counts(picture)
        inner, outer = (regions.counts(summed, chosen) for regions in (self._inner, self._outer))
        pairs = zip((inner, outer - inner), self._shares, strict=True)
        inside, ring = (cv2.sqrt(counts.astype(np.float32) * share[chosen]) for counts, share in pairs)
        return cv2.hconcat([inside, ring, cv2.absdiff(inside, ring), self._shape[chosen]])

    def _detect(self, picture: Image) -> Detections:
        """A kept window moves to the mean of the strong ones that it stands for, which lies between the strides."""
        scores = self._weights @ self._features(picture, slice(None)).T
        best = scores.max(axis=0).clip(0, 1)
        kept = np.sort(np.argpartition(-best, min(CANDIDATES, len(best) - 1))[:CANDIDATES])
        corners, labels = to_corners(self._windows[kept]) / GRID, self._labels[scores[:, kept].argmax(axis=0)]
        found = strongest(Detections(corners, best[kept], labels), 0.3)
        first, others = found.take(slice(MOVED)), self._windows[kept] / GRID
        boxes = np.hstack([first.corners[:, :2], first.corners[:, 2:] - first.corners[:, :2]])
        is_near = (iou(boxes[:, None], others[None]) >= VOTING_IOU) & (first.labels[:, None] == labels)
        votes = is_near * (best[kept] ** VOTE_POWER + 1e-30)
        found.corners[:MOVED] = votes @ corners / votes.sum(axis=1, keepdims=True)
        return found

    def detect(self, images: NDArray[np.intp]) -> list[Detections]:
        return [self._detect(self._pictures.read(image)) for image in track(images, len(images), "images")]

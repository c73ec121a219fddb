"""How much fine detail an image has, apart from its contrast and its sensor noise."""

import cv2
import numpy as np
from numpy.typing import NDArray

from detbench.data.images.pixels import Image

SMOOTHING = 1.5
# Immerkaer's filter: it keeps the variance of noise, and little of any edge.
NOISE_FILTER = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6
MEDIAN_OF_UNIT_NOISE = 0.6745


def _smoothed_and_edges(grey: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    smooth = cv2.GaussianBlur(grey, (0, 0), SMOOTHING)
    return smooth, cv2.Laplacian(smooth, cv2.CV_32F)


_IMPULSE = np.pad(np.ones((1, 1), np.float32), 8)
_NOISE_IN_SMOOTHED, _NOISE_IN_EDGES = (float((part**2).sum()) for part in _smoothed_and_edges(_IMPULSE))


def sharpness(grey: Image) -> float:
    """The variance of the Laplacian over that of the image, each less what the noise adds to it."""
    pixels = grey.astype(np.float32)
    noise = float(np.median(np.abs(cv2.filter2D(pixels, -1, NOISE_FILTER))) / MEDIAN_OF_UNIT_NOISE) ** 2
    smooth, edges = _smoothed_and_edges(pixels)
    detail = max(0.0, float(edges.var()) - _NOISE_IN_EDGES * noise)
    return detail / (max(0.0, float(smooth.var()) - _NOISE_IN_SMOOTHED * noise) + 1)

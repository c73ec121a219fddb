"""`template`: normalised cross-correlation with the mean look of each class at its usual shapes."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from detbench.base.progress import track
from detbench.data.images.pixels import Image
from detbench.geometry.boxes import to_corners
from detbench.geometry.neighbours import places
from detbench.models.baselines.examples import Examples, Pictures, strongest, usual_shapes
from detbench.models.detections import Detections

TEMPLATES = 24
CROPS = 30
MOST_IMAGES = 120
# A template is matched on the smallest copy of the image in which it is this many pixels across.
SIDES, LEAST_ACROSS = (32, 64, 128), 6
MARGIN = 2  # pixels of surroundings, so that a template holds its object's outline
PEAKS, LEAST_MATCH, CANDIDATES = 15, 0.1, 200
LEAST_VARIANCE = 1.0  # of a window's grey levels: below it, a match is rounding noise


def _shrunk(grey: Image, side: int) -> Image:
    return cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)


def _padded(grey: Image) -> Image:
    """As a Fourier transform sees it."""
    return cv2.copyMakeBorder(grey, *[MARGIN] * 4, cv2.BORDER_WRAP)


def _template(examples: Examples, pictures: Pictures, rows: NDArray[np.intp], shape: NDArray, side: int) -> NDArray:
    """The mean of the crops that look like the most typical one, since unlike ones would average to a blur."""
    size = (shape * side).round().clip(3, side - 2 * MARGIN).astype(int) + 2 * MARGIN
    crops, corners = [], (to_corners(examples.truth.box[rows]) * side).round().clip(0, side).astype(int)
    for image, (x1, y1, x2, y2) in zip(examples.truth.image[rows], corners.tolist(), strict=True):
        grey = _padded(_shrunk(pictures.read(image), side))
        crops.append(cv2.resize(grey[y1 : y2 + 2 * MARGIN, x1 : x2 + 2 * MARGIN], size.tolist()).ravel())
    values = np.array(crops, np.float32)
    values = (values - values.mean(axis=1, keepdims=True)) / (values.std(axis=1, keepdims=True) + 1)
    alike = values @ values.T
    weights = alike[alike.clip(0).sum(axis=1).argmax()].clip(0)
    return (weights @ values / (weights.sum() + 1e-6)).reshape(size[::-1])


def _spectrum(template: NDArray, side: int) -> NDArray[np.float32]:
    placed = np.zeros((side, side), np.float32)
    placed[: template.shape[0], : template.shape[1]] = template - template.mean()
    return cv2.dft(np.roll(placed, -MARGIN, (0, 1)) / np.float32(template.std() * template.size * side**2 + 1e-9))


def _between_pixels(before: NDArray, peak: NDArray, after: NDArray) -> NDArray:
    """Where the parabola through three matches has its top. There is none at the image's edge."""
    return (before != 0) * (after != 0) * (after - before) / (2 * (2 * peak - before - after) + 1e-9)


class _Level:
    """The templates that are matched on one size of the image. Each comes with its label and its object's shape."""

    def __init__(self, side: int, templates: list[tuple[int, NDArray, NDArray]]) -> None:
        labels, shapes, looks = zip(*templates, strict=True)
        self._side, self._labels, self._shapes = side, np.array(labels), np.array(shapes)
        self._sizes = np.array([look.shape[::-1] for look in looks])
        self._spectra = [_spectrum(look, side) for look in looks]
        # One tall image of all the templates' matches, with a row that stays 0 around each.
        self._tops = np.cumsum([1, *(side + 2 * MARGIN + 2 - self._sizes[:, 1])])
        self._matches = np.zeros((self._tops[-1], side), np.float32)

    def _match(self, grey: Image) -> None:
        """As `cv2.matchTemplate` with TM_CCOEFF_NORMED, which would transform the image anew for each template."""
        spectrum = cv2.dft(grey - np.float32(cv2.mean(grey)[0]))
        sums = np.array(cv2.integral2(_padded(grey)), np.int32)  # of the values, and of their squares
        for own, (width, height), top in zip(self._spectra, self._sizes.tolist(), self._tops.tolist(), strict=False):
            strips, area = sums[:, height:] - sums[:, :-height], width * height
            total, power = (strips[..., width:] - strips[..., :-width]).astype(np.float32)
            spread = cv2.sqrt(cv2.addWeighted(power, 1 / area, total * total, -1 / area**2, LEAST_VARIANCE))
            match = cv2.idft(cv2.mulSpectrums(spectrum, own, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
            rows, columns = spread.shape
            cv2.divide(match[:rows, :columns], spread, self._matches[top : top + rows, :columns])

    def detect(self, picture: Image) -> Detections:
        self._match(_shrunk(picture, self._side))
        side, matches, steps = self._side, self._matches.ravel(), np.array([1, self._side])
        peaks = np.flatnonzero(self._matches >= cv2.max(cv2.dilate(self._matches, None), LEAST_MATCH))
        template = self._tops.searchsorted(peaks // side, "right") - 1
        best = np.argsort(2.0 * template - matches[peaks])[places(template) < PEAKS]
        peaks, template = peaks[best, None], template[best]
        centres = np.hstack([peaks % side, peaks // side - self._tops[template, None]]) + self._sizes[template] / 2
        centres += _between_pixels(matches[peaks - steps], matches[peaks], matches[peaks + steps]) - MARGIN
        halves = self._shapes[template] / 2
        corners = np.hstack([centres / side - halves, centres / side + halves]).clip(0, 1)
        return Detections(corners, matches[peaks[:, 0]], self._labels[template])


class Fitted:
    """Classes share a fixed number of templates by the root of their counts, so the rarest of many get none."""

    def __init__(self, examples: Examples) -> None:
        self._pictures, truth, random = examples.pictures(SIDES[-1], True), examples.truth, examples.random
        usable = np.isin(truth.image, random.permutation(np.unique(truth.image))[:MOST_IMAGES])
        counts = np.bincount(truth.label[usable])
        claims = np.sqrt(counts)[:, None] / np.arange(1, TEMPLATES + 1)
        shares = np.bincount(np.argsort(-claims.ravel(), kind="stable")[:TEMPLATES] // TEMPLATES)
        by_side = defaultdict(list)
        for label in np.flatnonzero(shares).tolist():
            rows = np.flatnonzero(usable & (truth.label == label))
            shapes, member = usual_shapes(truth.box[rows, 2:], shares[label], random)
            for number, shape in enumerate(shapes):
                chosen = random.permutation(rows[member == number])[:CROPS]
                side = next((side for side in SIDES if side * shape.min() >= LEAST_ACROSS), SIDES[-1])
                by_side[side].append((label, shape, _template(examples, self._pictures, chosen, shape, side)))
        self._levels = [_Level(side, templates) for side, templates in by_side.items()]

    def _detect(self, picture: Image) -> Detections:
        found = Detections.joined([level.detect(picture) for level in self._levels])
        return strongest(found.strongest(CANDIDATES), 0.3)

    def detect(self, images: NDArray[np.intp]) -> list[Detections]:
        return [self._detect(self._pictures.read(image)) for image in track(images, len(images), "images")]

"""Chooses the images of the page's gallery, within a size budget, and keeps copies of them with their labels."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from detbench.data.conditions.attributes import image_attributes
from detbench.data.dataset import Dataset
from detbench.data.images.verified import read_verified
from detbench.results.pictures.examples import BestRun, small_jpeg
from detbench.results.rows import Crop, GalleryLabel, GalleryRow, LabelErrorRow
from detbench.results.store import ResultTables
from detbench.results.wording import subgroup_name
from detbench.scoring.errors.error_types import CLASS, TYPES
from detbench.scoring.errors.objects import HIT, shapes_as_json
from detbench.scoring.statistics.subgroups import LabelSubgroups, label_subgroups

MOST_IMAGES, LONGEST_SIDE, LABEL_ERRORS_SHOWN = 400, 800, 48
# An object that is under SMALL_SIDE pixels in the copy gets a crop from the original.
SMALL_SIDE, MOST_CROPS, CROP_SIDE, CROP_MARGIN, LEAST_CROP = 40, 12, 160, 3, 64
BASE64_GROWTH = 4 / 3
# What an image shows: for each thing, the image's number, the thing's, and how much it counts.
Shown = tuple[NDArray[np.intp], NDArray[np.intp], float]


def _image_subgroups(data: Dataset) -> list[list[str]]:
    attributes = image_attributes(data)
    return [
        [subgroup_name(name, value) for name, values in attributes.items() if (value := values[image])]
        for image in range(len(data.images))
    ]


def _things(data: Dataset, runs: list[BestRun], subgroups: list[list[str]], suspects: list[int]) -> Iterator[Shown]:
    """`suspects` has the image of each likely label error."""
    for objects in (run.objects for run in runs):
        yield objects.image, objects.label * (len(TYPES) + 1) + objects.error + 1, 1 / len(runs)
        confused = objects.take(objects.error == CLASS)
        yield confused.image, confused.label * len(data.class_names) + data.truth.label[confused.truth], 1 / len(runs)
    images = np.repeat(np.arange(len(subgroups)), list(map(len, subgroups)))
    yield images, np.unique([name for own in subgroups for name in own], return_inverse=True)[1], 10.0
    yield np.array(suspects, np.intp), np.arange(len(suspects)), 2.0


def _most_telling(images: int, things: Iterator[Shown]) -> Iterator[int]:
    """Each next image shows the most of what the earlier ones show least of."""
    rows, columns, worths = [], [], np.empty(0)
    for showing, thing, worth in things:
        kinds, number = np.unique(thing, return_inverse=True)
        rows.append(showing)
        columns.append(number + len(worths))
        worths = np.append(worths, np.full(len(kinds), worth))
    places = np.concatenate(rows), np.concatenate(columns)
    shows = csr_array((np.ones(len(places[0])), places), (images, len(worths))).sign()
    seen, is_left = np.zeros(len(worths)), np.ones(images, bool)
    for _ in range(min(images, MOST_IMAGES)):
        image = int(np.where(is_left, shows @ (worths / (1 + seen) ** 2), -1).argmax())
        is_left[image] = False
        seen[shows.indices[shows.indptr[image] : shows.indptr[image + 1]]] += 1
        yield image


def _crops(pixels: NDArray[np.uint8], boxes: NDArray[np.float64]) -> list[Crop]:
    """Around the first of `boxes` that the smaller copy blurs."""
    size = np.array(pixels.shape[1::-1])
    if (scale := LONGEST_SIDE / size.max()) >= 1:
        return []
    crops: list[Crop] = []
    boxes = boxes[boxes[:, 2:].max(axis=1) * scale < SMALL_SIDE]
    while len(boxes) and len(crops) < MOST_CROPS:
        sides = np.minimum(size, max(LEAST_CROP, int(CROP_MARGIN * boxes[0, 2:].max())))
        corner = np.clip(boxes[0, :2] + (boxes[0, 2:] - sides) / 2, 0, size - sides).astype(int)
        (x, y), (width, height) = corner.tolist(), sides.tolist()
        crops.append(Crop(x, y, width, height, small_jpeg(pixels[y : y + height, x : x + width], CROP_SIDE)))
        is_inside = ((boxes[:, :2] >= corner) & (boxes[:, :2] + boxes[:, 2:] <= corner + sides)).all(axis=1)
        boxes = boxes[1:][~is_inside[1:]]
    return crops


def _boxes_to_crop(image: int, runs: list[BestRun], errors: Sequence[LabelErrorRow]) -> NDArray[np.float64]:
    """Label errors first, then mistakes, then hits."""
    own = [run.objects.take(run.objects.image == image) for run in runs]
    doubted = np.array([(row.x, row.y, row.width, row.height) for row in errors]).reshape(-1, 4)
    by_outcome = (objects.box[(objects.outcome == HIT) == is_hit] for is_hit in (False, True) for objects in own)
    return np.concatenate([doubted, *by_outcome])


def _labels(data: Dataset, rows: NDArray[np.intp], subgroups: LabelSubgroups) -> Iterator[GalleryLabel]:
    truth = data.truth.take(rows)
    columns = rows.tolist(), truth.label.tolist(), truth.box.tolist(), truth.counted.tolist()
    for row, label, (x, y, width, height), counted in zip(*columns, strict=True):
        own = [subgroup_name(*key) for key, members in subgroups.items() if members[row]]
        yield GalleryLabel(data.class_names[label], x, y, width, height, None, row + 1, counted, own)


def _trim_other_pictures(results: ResultTables, name: str, budget: float) -> float:
    """They may take half of the budget. Gives what is left of it."""
    kept, used = [], 0
    for row in results.pictures:
        if row.dataset != name or used + len(row.jpeg) <= budget / 2:
            kept.append(row)
            used += len(row.jpeg) * (row.dataset == name)
    results.pictures = kept
    return budget - used


def add_gallery(results: ResultTables, name: str, data: Dataset, runs: list[BestRun], page_bytes: float) -> None:
    """After the dataset's other pictures, with which it shares `page_bytes`."""
    if not ((room := _trim_other_pictures(results, name, page_bytes / BASE64_GROWTH)) and runs):
        return
    errors = [row for row in results.label_errors if row.dataset == name][:LABEL_ERRORS_SHOWN]
    numbers = {file: number for number, file in enumerate(data.files)}
    of_images, of_labels = _image_subgroups(data), label_subgroups(data)
    for number in _most_telling(len(numbers), _things(data, runs, of_images, [numbers[row.file] for row in errors])):
        image = data.images[number]
        pixels = read_verified(image)
        jpeg = small_jpeg(pixels, LONGEST_SIDE)
        crops = _crops(pixels, _boxes_to_crop(number, runs, [row for row in errors if row.file == image.file]))
        if (room := room - len(jpeg) - sum(len(crop.jpeg) for crop in crops)) < 0:
            return
        labels = list(_labels(data, rows := np.flatnonzero(data.truth.image == number), of_labels))
        shapes = None if data.truth.shapes is None else shapes_as_json(data.truth.shapes.take(rows))
        results.gallery.append(
            GalleryRow(name, image.file, image.width, image.height, of_images[number], labels, jpeg, crops, shapes)
        )

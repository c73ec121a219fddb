"""Attributes of images and of objects that cut a dataset into subgroups, with no labelling by the user."""

from collections.abc import Container, Iterator

import numpy as np
from numpy.typing import NDArray

from detbench.base.progress import track
from detbench.data.boxes import Truth
from detbench.data.dataset import Dataset
from detbench.data.images.rows import ImageRow
from detbench.data.metadata.numbers import UnclearNumber, read_numbers
from detbench.geometry.boxes import intersection
from detbench.geometry.neighbours import find_neighbours

DARK_BELOW, BRIGHT_FROM = 70, 160
MOST_VALUES = 30
COVERED_SHARE = 0.3
SHARPNESS_NAMES = ["softest fifth", "middle", "sharpest fifth"]
Values = list[str | None]


def binned(values: NDArray, cuts: list[float] | NDArray, names: list[str]) -> Values:
    return [names[index] for index in np.searchsorted(cuts, values, side="right")]


def _thirds(values: Values) -> Values | None:
    """A numeric column in three ranges; None for any other column."""
    try:
        numbers = read_numbers([value for value in values if value])
    except ValueError:
        return None
    low, high = np.quantile(numbers, [1 / 3, 2 / 3])
    ranges = iter(binned(np.array(numbers), [low, high], [f"below {low:g}", f"{low:g} to {high:g}", f"from {high:g}"]))
    return [next(ranges) if value else None for value in values]


def unclear_columns(metadata: dict[str, Values]) -> Iterator[str]:
    """A sentence for each numeric column that would be cut into ranges, if its numbers could be read."""
    for name, values in metadata.items():
        if len(distinct := dict.fromkeys(filter(None, values))) > MOST_VALUES:
            try:
                read_numbers(list(distinct))
            except UnclearNumber as error:
                yield f"The metadata column `{name}` may give no subgroups: {error}."
            except ValueError:
                pass


def as_conditions(values: Values) -> Values | None:
    """A text column with more than `MOST_VALUES` values names things rather than conditions, and gives None."""
    return values if len(set(values) - {None}) <= MOST_VALUES else _thirds(values)


def lighting(images: list[ImageRow]) -> Values:
    return binned(
        np.array([image.brightness for image in images]), [DARK_BELOW, BRIGHT_FROM], ["dark", "normal", "bright"]
    )


def sharpness_cuts(images: list[ImageRow]) -> NDArray[np.float64]:
    return np.quantile([image.sharpness for image in images], [0.2, 0.8])


def image_attributes(dataset: Dataset) -> dict[str, Values]:
    sharpness = np.array([image.sharpness for image in dataset.images])
    objects = np.bincount(dataset.truth.image[dataset.truth.counted], minlength=len(dataset.images))
    measured = {
        "lighting": lighting(dataset.images),
        "sharpness": binned(sharpness, sharpness_cuts(dataset.images), SHARPNESS_NAMES),
        "crowding": binned(objects, [4, 11], ["up to 3 objects", "4 to 10 objects", "over 10 objects"]),
    }
    attributes = {
        f"{name} (measured)" if name in dataset.metadata else name: values for name, values in measured.items()
    }
    for name, values in dataset.metadata.items():
        if len(set(values) - {None}) > 1 and (usable := as_conditions(values)):
            attributes[name] = usable
    return attributes


def _covered_by_another(truth: Truth) -> NDArray[np.bool_]:
    covered = np.zeros(len(truth), bool)
    single = np.flatnonzero(~truth.crowd)
    image, box = truth.image[single], truth.box[single]
    enough = COVERED_SHARE * box[:, 2:].prod(axis=1)
    for own, other in track(find_neighbours(image, box, image, box).pairs(), 0, "batches of boxes"):
        shared = intersection(box.take(own, axis=0), box.take(other, axis=0))
        covered[single[own[(shared >= enough[own]) & (own != other)]]] = True
    return covered


def occlusion(truth: Truth, columns: Container[str]) -> tuple[str, dict[str, NDArray[np.bool_]]]:
    """The attribute's name, and each value's boxes: by the dataset's flag where it sets any, else by overlap.

    `columns` are those of the metadata.
    """
    flag = truth.occluded
    if (flag == 1).any():
        name = "occlusion (objects)" if "occlusion" in columns else "occlusion"
        return name, {"occluded": flag == 1, "visible": flag != 1}
    covered = _covered_by_another(truth)
    return "occlusion (proxy: box overlap)", {"overlapped": covered, "clear": ~covered}

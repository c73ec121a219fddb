"""Detections as a file holds them, and what they are read against: a dataset, or an annotation file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.data.boxes import Truth
from detbench.data.readers.drawings import Drawn
from detbench.geometry.tasks import Task


@dataclass(frozen=True)
class Splits:
    """For each image: its split in this run, its split in the export or "", and whether it is scored."""

    used: NDArray[np.str_]
    given: NDArray[np.str_]
    is_scored: NDArray[np.bool_]


@dataclass(frozen=True)
class Reference:
    """`ids`, `files` and `sizes` have a row for each image. A file or size that is not known is "" or NaN.

    Images in `unsampled` and classes that `category_ids` maps to -1 are known, but not scored. `listed` has the
    images in the order of their file, where that is another.
    """

    truth: Truth
    class_names: list[str]
    category_ids: dict[str, int]
    ids: list[str]
    files: list[str]
    sizes: NDArray[np.float64]
    splits: Splits | None = None
    unsampled: Collection[str] = ()
    listed: Sequence[int] = ()


class Key(NamedTuple):
    """What a file calls an image or a class. Either part may be empty."""

    id: str
    name: str = ""

    def __str__(self) -> str:
        return self.name or self.id


@dataclass(frozen=True)
class Saved:
    """`image` and `category` are each row's place among the keys. `numbers` are its box, as written.

    `box_format` and `first_class_id` are the conventions of this kind of file; None stands for the dataset's ids.
    `sizes` are the widths and heights that it declares, by image. Where more than boxes are judged, `drawn` has each
    row's shape, in the units of `in_fractions`. Otherwise `unjudged` are the tasks that it has shapes for.
    """

    images: list[Key]
    categories: list[Key]
    image: NDArray[np.intp]
    category: NDArray[np.intp]
    numbers: NDArray[np.float64]
    score: NDArray[np.float64]
    box_format: str = "xywh"
    first_class_id: int | None = None
    warnings: list[str] = field(default_factory=list)
    sizes: dict[Key, tuple[float, float]] = field(default_factory=dict)
    drawn: list[Drawn] = field(default_factory=list)
    in_fractions: bool = False
    unjudged: list[Task] = field(default_factory=list)

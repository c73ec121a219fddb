"""A prepared dataset: images with their groups and splits, boxes, classes, metadata and the audit."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from detbench.data.boxes import Truth
from detbench.data.detection_table import BOX_COLUMNS
from detbench.data.images.image_table import read_images, write_images
from detbench.data.images.rows import ImageRow
from detbench.data.labels.federated import Federated
from detbench.data.labels.ignored_regions import IgnoredRegions
from detbench.data.shape_columns import as_columns, shapes_in
from detbench.data.steps import PREPARE_DATASET, Prepared
from detbench.storage.columns import to_numpy
from detbench.storage.tables import read_table, write_table

FLAGS = ("area", "crowd", "difficult", "occluded")


def _box_columns(box: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    return dict(zip(BOX_COLUMNS, box.T, strict=True))


def _boxes(table: pa.Table) -> NDArray[np.float64]:
    return np.stack([to_numpy(table[name]) for name in BOX_COLUMNS], axis=1)


def _regions(path: Path) -> IgnoredRegions:
    table = read_table(path)
    return IgnoredRegions(to_numpy(table["image"]), _boxes(table))


@dataclass(frozen=True)
class Dataset:
    """`truth.image` indexes `images`. In a part of a dataset, `info` still describes the whole.

    `unscored` has the labels of classes that are not scored. No score depends on them.
    """

    images: list[ImageRow]
    truth: Truth
    class_names: list[str]
    metadata: dict[str, list[str | None]]
    info: Prepared
    federated: Federated = field(default_factory=Federated)
    ignored: IgnoredRegions = field(default_factory=IgnoredRegions)
    unscored: IgnoredRegions = field(default_factory=IgnoredRegions)

    @property
    def files(self) -> list[str]:
        return [image.file for image in self.images]

    @property
    def pixel_range(self) -> tuple[float, float] | None:
        """That of its images of more than 8 bits, if it has any."""
        return next((image.pixel_range for image in self.images if image.pixel_range), None)

    @property
    def splits(self) -> list[str]:
        return [image.split for image in self.images]

    @property
    def groups(self) -> list[str]:
        return [image.group for image in self.images]

    @property
    def sizes(self) -> NDArray[np.float64]:
        return np.array([(image.width, image.height) for image in self.images], np.float64).reshape(-1, 2)

    @property
    def group_numbers(self) -> NDArray[np.intp]:
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def folds(self) -> NDArray[np.intp]:
        return np.array([image.fold for image in self.images], np.intp)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max(initial=0))

    @property
    def scored_split(self) -> str:
        return self.info.scope.split

    def _kept_in(self, split: str | None) -> NDArray[np.bool_]:
        left_out = set(self.info.scope.left_out)
        return np.array([image.split == split and image.file not in left_out for image in self.images], bool)

    @property
    def is_scored(self) -> NDArray[np.bool_]:
        return self._kept_in(self.scored_split)

    @property
    def sets_thresholds(self) -> NDArray[np.bool_]:
        return self._kept_in(self.info.scope.threshold_split)

    def where(self, chosen: NDArray[np.bool_]) -> "Dataset":
        indices = np.flatnonzero(chosen).tolist()
        truth = self.truth.take(chosen[self.truth.image])
        return replace(
            self,
            images=[self.images[index] for index in indices],
            truth=replace(truth, image=(np.cumsum(chosen) - 1)[truth.image]),
            metadata={name: [values[index] for index in indices] for name, values in self.metadata.items()},
            federated=self.federated.on_images(chosen),
            ignored=self.ignored.on_images(chosen),
            unscored=self.unscored.on_images(chosen),
        )

    def boxes_alone(self) -> "Dataset":
        return replace(self, truth=self.truth.boxes_alone())

    def part(self, split: str) -> "Dataset":
        return self.where(np.array([image.split == split for image in self.images], bool))

    def scored(self) -> "Dataset":
        return self.where(self.is_scored)

    def training(self, fold: int = 0) -> "Dataset":
        """For the model that predicts that fold; with 0, the training split."""
        return self.where((self.folds > 0) & (self.folds != fold)) if fold else self.part("train")

    def validation(self) -> "Dataset":
        """What a trainer may choose its epoch on: `val`, less every group that the scored split has a part of."""
        splits, groups = np.array(self.splits), self.group_numbers
        return self.where((splits == "val") & ~np.isin(groups, groups[splits == self.scored_split]))

    def save_tables(self, folder: Path) -> None:
        """All but `info`, which is the step's result."""
        truth = self.truth
        boxes = {"image": truth.image, "label": truth.label, **_box_columns(truth.box)}
        write_images(folder, self.images)
        shapes, kind = as_columns(truth.shapes)
        write_table(folder / "boxes.parquet", boxes | {name: getattr(truth, name) for name in FLAGS} | shapes, kind)
        for name, regions in (("ignored", self.ignored), ("unscored", self.unscored)):
            write_table(folder / f"{name}.parquet", {"image": regions.image, **_box_columns(regions.box)})
        write_table(folder / "federated.parquet", {"image": self.federated.image, "label": self.federated.label})
        write_table(
            folder / "metadata.parquet",
            {name: pa.array(values, pa.string()) for name, values in self.metadata.items()},
        )

    def save(self, folder: Path) -> None:
        self.save_tables(folder)
        PREPARE_DATASET.write(folder, self.info)

    @classmethod
    def load(cls, folder: Path) -> "Dataset":
        boxes, info = read_table(folder / "boxes.parquet"), PREPARE_DATASET.read(folder)
        federated = read_table(folder / "federated.parquet")
        flags = (to_numpy(boxes[name]) for name in FLAGS)
        return cls(
            read_images(folder),
            Truth(to_numpy(boxes["image"]), to_numpy(boxes["label"]), _boxes(boxes), *flags, shapes=shapes_in(boxes)),
            info.class_names,
            read_table(folder / "metadata.parquet").to_pydict(),
            info,
            Federated(to_numpy(federated["image"]), to_numpy(federated["label"])),
            _regions(folder / "ignored.parquet"),
            # Weights of format version 2 are matched by a dataset that has no such file.
            _regions(path) if (path := folder / "unscored.parquet").exists() else IgnoredRegions(),
        )

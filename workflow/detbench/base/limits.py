"""The largest jobs that detbench takes on. docs/datasets.md states them."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from detbench.base.errors import UserError

if TYPE_CHECKING:  # the command line reads these limits before it knows whether it needs NumPy
    from numpy.typing import NDArray

MAX_BOXES_AN_IMAGE = 1_000_000
MAX_CLASSES = 100_000
MAX_RESAMPLES = 100_000
MAX_RUNS_A_DATASET = 10_000
MAX_RUNS = 100_000


def check_boxes(file: object, counts: "NDArray", image_name: Callable[[int], str], fix: str) -> None:
    """`counts` is the number of labels, or of one run's detections, in each image."""
    if counts.max(initial=0) > MAX_BOXES_AN_IMAGE:
        raise UserError(
            f"{file}: image {image_name(int(counts.argmax()))} has {counts.max():,} boxes, "
            f"over the limit of {MAX_BOXES_AN_IMAGE:,} an image. {fix}"
        )


def check_classes(file: object, count: int, fix: str) -> None:
    if count > MAX_CLASSES:
        raise UserError(f"{file} has {count:,} classes, over the limit of {MAX_CLASSES:,}. {fix}")


def check_runs(by_dataset: Mapping[str, int], fix: str) -> None:
    """Every two runs on a dataset are compared, so that table grows with the square of their number."""
    for dataset, count in by_dataset.items():
        if count > MAX_RUNS_A_DATASET:
            raise UserError(
                f"{count:,} runs on {dataset} are over the limit of {MAX_RUNS_A_DATASET:,} a dataset. {fix}"
            )
    if (total := sum(by_dataset.values())) > MAX_RUNS:
        raise UserError(f"{total:,} runs are over the limit of {MAX_RUNS:,}. {fix}")

"""Whatever a user gives as the truth, or as a dataset, read for scoring."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detbench.base.errors import UserError, explain, naming
from detbench.base.urls import hide_secrets
from detbench.geometry.tasks import Task
from detbench.scoring.predictions.file_matching import Judging
from detbench.scoring.predictions.in_memory import in_memory
from detbench.scoring.predictions.truth_file import Labelled, of_dataset, of_objects, read_truth

if TYPE_CHECKING:
    from detbench.data.dataset import Dataset

# Any other file is taken for COCO annotations.
EXPORT_FILES = (".yaml", ".yml", ".data", ".csv", ".xml", ".ndjson", ".parquet")


@contextmanager
def in_users_process() -> Iterator[None]:
    """Importing OpenCV adds its own folder, and the working one, to where child processes look for libraries."""
    library_path = os.environ.get("LD_LIBRARY_PATH")
    try:
        yield
    except OSError as error:
        raise UserError(hide_secrets(explain(error))) from error
    finally:
        if library_path is None:
            os.environ.pop("LD_LIBRARY_PATH", None)
        else:
            os.environ["LD_LIBRARY_PATH"] = library_path


def read_dataset(
    place: str | os.PathLike[str], task: Task, split: str | None, encoding: str, sigmas: Any = ()
) -> "Dataset":
    with in_users_process():
        from detbench.autodetect.export import located, look_at  # it loads OpenCV and Arrow
        from detbench.data.images.check_images import inspecting_once

        with inspecting_once():
            return look_at(located(place), encoding).whole(task, split, sigmas)


def _is_an_export(place: str) -> bool:
    from detbench.data.sources.locations import needs_fetching

    return os.path.isdir(place) or needs_fetching(place) or place.lower().endswith(EXPORT_FILES)


def labelled(truth: Any, judging: Judging, box_format: str | None, split: str | None, encoding: str) -> Labelled:
    task, sigmas = judging.task, judging.keypoint_sigmas
    is_path = isinstance(truth, str | os.PathLike)
    if is_path and _is_an_export(os.fspath(truth)):
        return of_dataset(read_dataset(truth, task, split, encoding, sigmas))
    if split:
        raise UserError("only a dataset's export has a split to score. Give its folder as the truth.")
    if is_path:
        return read_truth(Path(truth), task, sigmas)
    with naming("truth"):
        return of_objects(in_memory(truth, task), box_format, task, sigmas)

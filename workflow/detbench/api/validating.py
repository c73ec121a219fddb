"""`detbench.val`."""

import copy
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from detbench.api import jupyter
from detbench.api.running import launch
from detbench.api.scoring import choice, whole_number
from detbench.api.truth import in_users_process, read_dataset
from detbench.base.errors import UserError
from detbench.geometry.tasks import TASKS, Task
from detbench.report.text.validation import CLASS_HEADERS, class_cells, findings, validation_text
from detbench.results.validation import Validation
from detbench.storage.documents import UTF_8, encoding_named

FilePath = str | os.PathLike[str]


class ValidationTable(Validation, frozen=True):
    """The fields of `detbench val --json`. It prints as the command does, and in Jupyter it shows as a table."""

    def __repr__(self) -> str:
        return validation_text(self)

    def _repr_html_(self) -> str:
        said = jupyter.sentences([*findings(self), *self.warnings])
        return jupyter.shown(said, jupyter.table(CLASS_HEADERS, class_cells(self)), jupyter.sentences(self.notes))


def _is_ultralytics(model: object) -> bool:
    return any(kind.__module__ == "ultralytics.engine.model" for kind in type(model).__mro__)


def _as_file(model: Any, scratch: Path) -> FilePath:
    """The weights as they now are, which training or loading may have changed since they were read from a file."""
    if isinstance(model.model, str | os.PathLike):
        return model.model
    import torch

    network = copy.deepcopy(model.model).cpu()
    network.criterion = None
    size = model.overrides.get("imgsz") or (model.ckpt or {}).get("train_args", {}).get("imgsz")
    path = scratch / f"{Path(model.ckpt_path or model.model_name or 'model').stem}.pt"
    torch.save({"model": network, "train_args": {"imgsz": size}}, path)
    return path


def _of_file(model: Any, dataset: FilePath, options: dict[str, object], quiet: bool) -> Validation:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        file = _as_file(model, Path(scratch)) if _is_ultralytics(model) else model
        words = [f"--{name}={value}" for name, value in options.items() if value is not None]
        status, last_lines = launch(["val", "--json", *words, "--", os.fspath(file), os.fspath(dataset)], quiet, output)
        if status:
            raise UserError(f"the model was not measured:\n{last_lines}")
        output.seek(0)
        return msgspec.json.decode(output.read(), type=Validation)


def val(
    model: FilePath | Callable[..., Any],
    dataset: FilePath,
    *,
    split: str | None = None,
    task: Task | None = None,
    image_size: int | None = None,
    hardware: str | None = None,
    encoding: str = UTF_8,
    quiet: bool = False,
) -> ValidationTable:
    """Score and time one model on one dataset, as `detbench val` does. Nothing is written.

    `model` is a file, an Ultralytics model, or a function. A function gets each image as a BGR array, and gives
    (boxes, scores, class names), with x1, y1, x2, y2 in pixels, or any one image's detections that `score` takes.
    It should keep scores down to 0.001. Bad input raises `UserError`. `quiet` hides the progress lines.

    Example:
        found = detbench.val("best.onnx", "my-dataset")
        print(found.map, found.map_low, found.map_high, found.total_ms, found.leak)
    """
    if not isinstance(dataset, str | os.PathLike):
        raise UserError(f"dataset: give the path or URL of an export, not a {type(dataset).__name__}.")
    task, encoding = task and choice("task", task, TASKS), encoding_named(encoding)
    image_size = None if image_size is None else whole_number("image_size", image_size, 32, 8192)
    if isinstance(model, str | os.PathLike) or _is_ultralytics(model):
        options = {"split": split, "task": task, "image-size": image_size, "hardware": hardware, "encoding": encoding}
        found = _of_file(model, dataset, dict(options), quiet)
    elif not callable(model):
        raise UserError(f"model: give a file, an Ultralytics model or a function, not a {type(model).__name__}.")
    elif image_size or hardware:
        raise UserError(
            "a function sizes its images and chooses its device itself. Remove `image_size` and `hardware`."
        )
    else:
        with in_users_process():
            from detbench.api.functions import validate_function
        found = validate_function(model, read_dataset(dataset, task or "detect", split, encoding), dataset, quiet)
    return ValidationTable(**msgspec.structs.asdict(found))

"""`detbench.score`."""

import itertools
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from detbench.api import jupyter
from detbench.api.truth import in_users_process, labelled
from detbench.base.errors import UserError, naming
from detbench.base.limits import MAX_RESAMPLES
from detbench.data.labels.skeleton import read_sigmas
from detbench.geometry.tasks import TASKS, Task
from detbench.report.text.scores import PAIR_HEADERS, model_table, pair_cells
from detbench.scoring.predictions.file_matching import Judging, by_name
from detbench.scoring.predictions.form import BOX_FORMATS, Form
from detbench.scoring.predictions.in_memory import InMemory, by_model, in_memory
from detbench.scoring.predictions.score_files import Scores, score_files
from detbench.storage.documents import UTF_8, encoding_named

Word = TypeVar("Word", bound=str)
Engine = Literal["fast", "pycocotools"]
Ties = Literal["row", "box"]


class ScoreTable(Scores, frozen=True):
    """In Jupyter it shows as a table."""

    def _repr_html_(self) -> str:
        has_shapes = any(model.box_map != model.map for model in self.models)
        task: Task = "obb" if self.models[0].probiou_map is not None else "segment" if has_shapes else "detect"
        warnings = (f"{model.name}: {warning}" for model in self.models for warning in model.warnings)
        pairs = jupyter.table(PAIR_HEADERS, map(pair_cells, self.pairs))
        return jupyter.shown(jupyter.table(*model_table(self, task)), pairs, jupyter.sentences(warnings))


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise UserError(f"{name}: give a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def _sigmas(value: object) -> list[float]:
    try:
        return read_sigmas(value)
    except ValueError as error:
        raise UserError(f"keypoint_sigmas: {error}") from None


def choice(name: str, value: Word, choices: tuple[str, ...]) -> Word:
    if value not in choices:
        raise UserError(f"{name}: give {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _sources(detections: Any, task: Task) -> dict[str, Path | InMemory]:
    if isinstance(detections, Iterable) and not (_is_path(detections) or hasattr(detections, "__getitem__")):
        first = list(itertools.islice(rest := iter(detections), 1))
        detections = [*first, *rest] if all(map(_is_path, first)) else itertools.chain(first, rest)
    files = [detections] if _is_path(detections) else detections
    if isinstance(files, list | tuple) and all(map(_is_path, files)):
        if not files:
            raise UserError("detections: give at least one results file.")
        return dict(by_name(list(map(Path, files))))
    sources: dict[str, Path | InMemory] = {}
    with in_users_process():
        for name, own in by_model(detections).items():
            with naming("detections" if own is detections else name):
                sources[name] = Path(own) if _is_path(own) else in_memory(own, task)
    return sources


def _texts(name: str, values: Iterable[object], is_right_type: bool, example: str) -> None:
    if not (is_right_type and all(isinstance(value, str) for value in values)):
        raise UserError(f"{name}: give names as text, as in {example}.")


def _form(
    box_format: str | None, first_class_id: int | None, class_names: Sequence[str], classes: Mapping[str, str]
) -> Form:
    _texts("class_names", class_names, isinstance(class_names, list | tuple), '["cat", "dog"]')
    is_mapping = isinstance(classes, Mapping)
    _texts("classes", [*classes, *classes.values()] if is_mapping else (), is_mapping, '{"people": "person"}')
    return Form(
        None if box_format is None else choice("box_format", box_format, tuple(BOX_FORMATS)),
        None if first_class_id is None else whole_number("first_class_id", first_class_id, -(10**9), 10**9),
        list(class_names) or None,
        dict(classes),
    )


def score(
    truth: Any,
    detections: Any,
    *,
    resamples: int = 1000,
    seed: int = 0,
    max_detections: int | None = None,
    engine: Engine = "fast",
    ties: Ties = "row",
    box_format: str | None = None,
    first_class_id: int | None = None,
    class_names: Sequence[str] = (),
    classes: Mapping[str, str] | None = None,
    task: Task = "detect",
    keypoint_sigmas: float | Sequence[float] | Literal["coco"] = (),
    split: str | None = None,
    encoding: str = UTF_8,
) -> ScoreTable:
    """Score detections against the truth, as `detbench score` does.

    `truth` is COCO annotations, as a file or a dict; a dataset's export, of which `split` is scored; or each image's
    labels, in the forms of detections. `detections` are COCO results files or `save_txt` folders; a DataFrame or a list
    with a row for each; or a dict or a list with, for each image, Ultralytics' Results, supervision's Detections or
    torchmetrics' dict. A dict from models' names to any of these compares the models.

    `task` says what is judged. `max_detections` is by default 100; 20 for `pose`, and none for `obb`.
    Files may be gzipped. `resamples=0` gives no intervals. Bad input raises `UserError`, and doubtful input
    is told of in each model's `warnings`. `box_format` to `classes` say how the detections are written, as the
    config's keys of those names do.

    Example:
        scores = detbench.score("truth.json", ["first.json", "second.json"])
        for model in scores.models:
            print(model.name, model.map, model.map_low, model.map_high)
        print(scores.pairs[0].diff, scores.pairs[0].is_tie)
    """
    judging = Judging(
        choice("task", task, TASKS),
        _sigmas(keypoint_sigmas),
        None if max_detections is None else whole_number("max_detections", max_detections, 1, 10**6),
        choice("engine", engine, get_args(Engine)),
        choice("ties", ties, get_args(Ties)),
    )
    form = _form(box_format, first_class_id, class_names, classes or {})
    scores = score_files(
        partial(labelled, truth, judging, box_format, split, encoding_named(encoding)),
        _sources(detections, task),
        resamples=whole_number("resamples", resamples, 0, MAX_RESAMPLES),
        seed=whole_number("seed", seed, 0, 2**32 - 1),
        judging=judging,
        form=form,
    )
    return ScoreTable(scores.models, scores.pairs)

"""The config that `detbench init` writes, and that `detbench val` runs."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from detbench.autodetect.dataset_entry import DatasetEntry, class_hints, quoted
from detbench.autodetect.task import task_lines
from detbench.base.extras import require_extras
from detbench.base.urls import hide_secrets
from detbench.models.card import ModelSpec
from detbench.runtimes import RUNTIMES
from detbench.runtimes.formats import (
    DEFAULT_FORMAT,
    EXPORT_RUNTIME,
    Format,
    file_in_folder,
    file_runtime,
    source_extras,
)

if TYPE_CHECKING:
    from detbench.autodetect.model_entry import ModelEntry

NARROW_FORMAT = Format(EXPORT_RUNTIME, "int8")
TRIED_ON_SCORED = "The dataset has no other labelled images, so the recipes were tried on some that will be scored."


class Proposal(NamedTuple):
    """`notes` say how the models were tried, `faults` are those of a sample's labels, and `warnings` the rest."""

    text: str
    models: "dict[str, ModelEntry]"
    notes: list[str] = []
    faults: list[str] = []
    warnings: list[str] = []


def require_extras_to_try(files: list[str]) -> None:
    specs = {file: ModelSpec(weights=file_in_folder(file)) for file in files}
    tried = {
        file: spec for file, spec in specs.items() if "cpu" in RUNTIMES[file_runtime(spec) or EXPORT_RUNTIME].devices
    }
    require_extras((extra, hide_secrets(file)) for file, spec in tried.items() for extra in source_extras(spec, file))


def _indented(name: str, lines: list[str]) -> list[str]:
    return [f"  {quoted(name)}:", *(f"    {line}" for line in lines)]


def config_text(dataset: str, dataset_lines: list[str], models: "dict[str, ModelEntry]") -> str:
    needs_gpu = any(model.device == "cuda" for model in models.values())
    lines = [
        "datasets:",
        *_indented(dataset, dataset_lines),
        "",
        "models:  # every model here is run; with none, the naive baselines alone are",
        *(line for name, model in models.items() for line in _indented(name, model.lines)),
        "  # mine: {weights: best.onnx, trained_on: given}",
        "  # ready: {predictions: detections.json}",
        "  # fitted: {family: yolo11, architecture: yolo11n, train: {epochs: 50}}",
        "  # yolox_nano: {}  # from the catalogue: see `detbench list`",
        "",
        "benchmark:",
        f"  # formats: [{DEFAULT_FORMAT}, {NARROW_FORMAT}]  # by default, each exported file as it is",
        "  preprocessing: [native]  # each model's own preprocessing; `uniform` gives all the same tensor",
        *(["  hardware: [local, cuda]  # a model that needs the GPU is skipped on the CPU"] if needs_gpu else []),
        "",
        "requirements:  # the report recommends the most accurate run that meets these",
        "  # p95_ms: 50",
        "  # map: 30  # in points",
        "  # map_loss: 1  # points behind the most accurate run; with `prefer: fastest`, the fastest within that",
    ]
    return "\n".join(lines) + "\n"


def propose(dataset: DatasetEntry, files: list[str], base: Path, image_size: int | None) -> Proposal:
    """Tries each of the models' `files` on the dataset. `base` is the config's folder."""
    models: dict[str, ModelEntry] = {}
    classes, notes = class_hints(dataset.export.sample.class_names), []
    if files:
        from detbench.autodetect.model_entry import class_lines, model_entry, named  # it loads the runtimes

        images = dataset.export.trial_images()
        models = {name: model_entry(file, images, base, image_size) for name, file in named(files).items()}
        classes = class_lines(list(models.values()), images.class_names)
        if images.is_scored.any() and any(model.was_searched for model in models.values()):
            notes.append(TRIED_ON_SCORED)
    task = task_lines(dataset.export, [model.tasks for model in models.values()])
    text = config_text(dataset.name, [*dataset.lines, *task.lines, *classes], models)
    return Proposal(text, models, notes, task.warnings, [*dataset.warnings, *task.why_only_boxes])

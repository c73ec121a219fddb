"""The models' entries in the config that `detbench init --model` writes, found by trying each on a few images."""

import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from detbench.autodetect.class_names import confused_classes, likeliest_names, proposed_renaming
from detbench.autodetect.dataset_entry import quoted
from detbench.autodetect.preprocessing.search import Search, SearchResult
from detbench.base.errors import UserError
from detbench.base.names import name_key
from detbench.base.urls import is_url, without_secrets
from detbench.config.schema import BASELINES
from detbench.data.dataset import Dataset
from detbench.data.sources.locations import data_dir
from detbench.geometry.tasks import TASKS, Task
from detbench.measure.artifacts import resolve_model
from detbench.measure.artifacts.describe_file import Examined, examine
from detbench.models.card import Card, ModelSpec
from detbench.models.coco_classes import COCO_NAMES
from detbench.models.families.class_names import as_coco_spells
from detbench.models.outputs.decoding import not_understood
from detbench.models.sources.hub import SCHEME
from detbench.models.sources.weights import locate_weights
from detbench.models.steps import ResolveSettings
from detbench.runtimes import RUNTIMES, file_runtime
from detbench.runtimes.formats import file_in_folder
from detbench.scoring.coco.classes import labels_of

UNNAMED_CLASSES = 2000  # a list of boxes does not show how many there are
TRAINED_ON = "# trained_on: given  # what it has seen of this dataset: `given`, `none`, or a file of image names"


@dataclass(frozen=True)
class ModelEntry:
    """`lines` are the YAML under its name, not indented. `renaming` is for the dataset's classes.

    `confused` are those of them that it lacks, and takes for one that it has.
    """

    lines: list[str]
    summary: str
    class_names: list[str] = field(default_factory=list)
    renaming: dict[str, str] = field(default_factory=dict)
    confused: list[str] = field(default_factory=list)
    device: str = "cpu"
    tasks: list[Task] = field(default_factory=list)
    was_searched: bool = False


def _is_remote(weights: str) -> bool:
    return is_url(weights) or weights.startswith(SCHEME)


def _stem(weights: str) -> str:
    path = Path(without_secrets(weights) if _is_remote(weights) else os.path.abspath(weights))
    return path.name if path.is_dir() else path.stem


def named(files: list[str]) -> dict[str, str]:
    """Each by its stem. Where that is taken, by its suffix or its folder too, or else a number."""
    names: dict[str, str] = {}
    for file in dict.fromkeys(files):
        stem, path = _stem(file), Path(without_secrets(file) if _is_remote(file) else os.path.abspath(file))
        twin = Path(names.get(stem, file))
        more = path.suffix.removeprefix(".") if twin.suffix != path.suffix else path.parent.name
        options = (stem, f"{stem}_{more}", f"{stem}_{len(names) + 1}")
        names[next(name for name in options if name not in {*names, *BASELINES})] = file
    return names


def _examined(weights: str, image_size: int | None) -> Examined:
    spec = ModelSpec(weights=weights, image_size=image_size)
    if file_runtime(spec):
        return examine(replace(spec, weights=str(locate_weights(weights, None, data_dir()))))
    with tempfile.TemporaryDirectory() as unused:
        card = resolve_model.run(Path(unused), ResolveSettings(spec, str(data_dir())))
    return Examined(card, card.class_names, len(card.class_names))


def _on_its_device(weights: str, written: str, device: str) -> ModelEntry:
    """The machine that writes a config need not have the GPU, so such a file is not tried."""
    backend = RUNTIMES[file_runtime(ModelSpec(weights=weights)) or ""]
    signature = backend.inspect(locate_weights(weights, None, data_dir()))
    lines = [written]
    if not signature.precision:
        guess = next((name for name in backend.precisions if name in _stem(weights).lower()), "fp32")
        lines.append(f"precision: {guess}  # a guess, as the file does not say: check it")
    summary = f"not tried, as it runs only on `{device}`"
    tasks = [task for task in TASKS[1:] if task == signature.metadata.task]
    return ModelEntry([*lines, TRAINED_ON], summary, signature.metadata.names or [], device=device, tasks=tasks)


def _recipe_lines(choice: SearchResult, card: Card) -> tuple[list[str], str]:
    """With no mAP, since each model is tried on images and classes of its own."""
    chosen, runner_up, outputs = choice.chosen, choice.runner_up, card.outputs
    if not choice.finds_objects:
        summary = "no recipe finds the labelled objects, so its usual one is kept"
        lines = [f"# {choice.own.settings()[0]}  # {summary}"]
        if outputs.known_by == "shapes":
            cause = f"Read as {outputs.taken_for}, they miss the labelled objects under every recipe."
            summary = str(not_understood("its outputs", outputs.listed, cause))
            lines.append("# decode: mine.py:decode  # its outputs were not understood, so it will not be scored")
        return lines, summary
    reason = "its usual recipe" if chosen == choice.own else "clearly better than its usual recipe"
    reason = reason if runner_up else "as its file declares"
    # A checkpoint's own recipe holds more than `input` can say, such as how its library rounds sizes.
    is_written, (first, *others) = card.runtime or chosen != choice.own, chosen.settings()
    lines = [f"{'' if is_written else '# '}{first}  # {reason}", *others]
    if runner_up and choice.maps[chosen]:
        share = choice.maps[runner_up] / choice.maps[chosen]
        lines.append(f"# runner-up, with {share:.0%} of that mAP: {', '.join(runner_up.settings())}")
    return lines, f"{chosen.in_words()}, {reason}"


def model_entry(given: str, images: Dataset | None, base: Path, image_size: int | None = None) -> ModelEntry:
    """`images` are labelled ones to try it on; with None, it is only to be timed. `base` is the config's folder."""
    is_remote = _is_remote(given)
    weights = given if is_remote else str(file_in_folder(os.path.abspath(given)))
    written = f"weights: {quoted(given if is_remote else os.path.relpath(given, base))}"
    if not (is_remote or os.path.exists(weights)):
        raise UserError(f"the model {given} does not exist. Check its path.")
    runtime = file_runtime(ModelSpec(weights=weights))
    if runtime and "cpu" not in RUNTIMES[runtime].devices:
        return _on_its_device(weights, written, RUNTIMES[runtime].devices[0])
    if images is not None and not images.images:
        raise UserError(f"the dataset has no labelled image to try {given} on. Check it with `detbench audit`.")
    model, lines = _examined(weights, image_size), [written]
    if image_size in (model.card.native.height, model.card.native.width):  # a graph may fix another
        lines.append(f"image_size: {image_size}")
    if images is None:
        numbered = [f"class {index}" for index in range(model.classes or UNNAMED_CLASSES)]
        lines += [] if model.names else [f"class_names: {numbered}"]
        return ModelEntry(lines, model.card.native.in_words(), tasks=model.card.tasks)
    search = Search(replace(model.card, class_names=as_coco_spells(model.names or [])), images, believes_file=True)
    tried, working = search.images, search.found()
    names = as_coco_spells(model.names) if model.names else likeliest_names(tried, working, model.classes)
    renaming = proposed_renaming(tried, working, names)
    to_dataset = {new: old for old, new in renaming.items()}
    choice = search.choose(names, to_dataset)
    confused = confused_classes(tried, search.found(choice.chosen), labels_of(names, to_dataset, tried.class_names))
    recipe_lines, summary = _recipe_lines(choice, model.card)
    lines += recipe_lines
    if not choice.finds_objects and model.card.outputs.known_by == "shapes":
        return ModelEntry([*lines, TRAINED_ON], summary, was_searched=True)
    if not model.names and names == COCO_NAMES:
        lines.append("# class_names: [nut, bolt]  # the file names none, so COCO's 80 are assumed")
    elif not model.names:
        listed = json.dumps(names, ensure_ascii=False)
        lines.append(f"class_names: {listed}  # the file names none, so these are a guess: check them")
    tasks, was_searched = model.card.tasks, not search.is_settled
    return ModelEntry([*lines, TRAINED_ON], summary, names, renaming, confused, "cpu", tasks, was_searched)


def class_lines(models: list[ModelEntry], class_names: list[str]) -> list[str]:
    """For the dataset's entry: the renames that the models need, and the classes that any of them has."""
    renaming = {old: new for model in reversed(models) for old, new in model.renaming.items()}
    renamed = list(dict.fromkeys(renaming.get(name, name) for name in class_names))
    known = {name_key(renaming.get(name, name)) for model in models for name in model.class_names}
    shared, lines = [name for name in renamed if name_key(name) in known], []
    if renaming:
        lines.append(f"classes: {json.dumps(renaming, ensure_ascii=False)}  # renamed to the models' names: check them")
    if 0 < len(shared) < len(renamed) and all(model.class_names for model in models):
        lacking = len(renamed) - len(shared)
        lines.append(f"score_classes: {json.dumps(shared, ensure_ascii=False)}  # no model has the other {lacking}")
        if confused := [name for name in renamed if name not in shared and any(name in own.confused for own in models)]:
            reason = "a model finds these as a scored class, which would count as false positives"
            lines.append(f"ignore_classes: {json.dumps(confused, ensure_ascii=False)}  # {reason}")
    return lines

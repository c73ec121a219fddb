"""Reads config files into one checked Config, in which every name is defined and every path absolute."""

import copy
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from detbench.base.errors import UserError, suggest
from detbench.base.limits import check_runs
from detbench.base.names import name_key
from detbench.base.urls import VARIABLE, hide_secrets, is_url, with_variables
from detbench.config import builtin
from detbench.config.schema import Config, Dataset, Model, is_split_file
from detbench.config.training import TINY_KEYS, training_problem
from detbench.data.conditions.corruption_names import SETS
from detbench.data.readers import READERS
from detbench.data.steps import SOURCE_KEYS
from detbench.models.card import ModelSpec
from detbench.models.catalogue import catalogue
from detbench.models.families import TINY_FAMILY
from detbench.runtimes.formats import file_in_folder, file_runtime
from detbench.storage.yaml_files import read_yaml

PATH_KEYS = {
    "datasets": (*SOURCE_KEYS, "calibration", "edge_cases", "split", "production", "production_metadata"),
    "models": ("weights", "predictions", "module", "decode", "trained_on", "architecture", "train"),
    "hardware": ("ssh_config",),
}
AS_WRITTEN = {
    "datasets": ("where", "classes", "score_classes", "ignore_classes"),
    "models": ("classes", "class_names"),
}
NEVER_URLS = ("split", "production", "production_metadata", "predictions", "module", "trained_on", "ssh_config")
SOURCES_OF_MODELS = ("weights", "module", "predictions", "train", "endpoint")


def _filled_in(text: str) -> str:
    """Variables from the environment, until the text is a URL: the rest are keys, which only the download sees."""
    while not is_url(text) and (variable := VARIABLE.search(text)) and (value := os.environ.get(variable[1])):
        if VARIABLE.search(value):
            break
        text = text.replace(variable[0], value, 1)
    return text


def _anchored(key: str, value: Any, folder: Path) -> Any:
    if key == "decode" and isinstance(value, dict) and "function" in value:
        return value | {"function": _anchored(key, value["function"], folder)}
    if key == "train" and isinstance(value, dict) and "command" in value:
        return value | {"folder": _anchored("folder", value.get("folder") or ".", folder)}
    if key == "architecture" and not (isinstance(value, str) and (folder / os.path.expanduser(value)).is_file()):
        return value
    if not isinstance(value, str) or (key == "split" and not is_split_file(value)):
        return value
    value = _filled_in(value)
    if is_url(value) or value.startswith("hf://"):
        return value
    if key == "trained_on" and value.lower() in ("given", "exported", "none"):
        return value.lower()
    if key in ("module", "decode") and ".py:" not in value:
        return value
    return os.path.normpath(folder / os.path.expanduser(value.replace("\\", "/")))


def _with_absolute_paths(raw: dict[Any, Any], folder: Path) -> dict[Any, Any]:
    for section, keys in PATH_KEYS.items():
        entries = raw.get(section)
        for entry in entries.values() if isinstance(entries, dict) else ():
            if isinstance(entry, dict):
                entry |= {key: _anchored(key, entry[key], folder) for key in keys if key in entry}
    streams: Any = raw
    for key in ("benchmark", "load", "streams"):
        streams = streams.get(key) if isinstance(streams, dict) else None
    if isinstance(streams, dict) and "video" in streams:
        streams["video"] = _anchored("video", streams["video"], folder)
    return raw


def _read_config(file: Path) -> dict[Any, Any]:
    """Classes and metadata values stay as they are written: YAML makes 8 of `010`, and False of `no`."""
    raw, as_text = read_yaml(file), read_yaml(file, as_text=True)
    for section, keys in AS_WRITTEN.items():
        if isinstance(entries := raw.get(section), dict):
            for entry, written in zip(entries.values(), as_text[section].values(), strict=False):
                if isinstance(entry, dict):
                    entry |= {key: written[key] for key in keys if entry.get(key) is not None}
    if isinstance(required := raw.get("requirements"), dict) and isinstance(required.get("classes"), dict):
        required["classes"] = as_text["requirements"]["classes"]
    return raw


def _merged(base: dict[Any, Any], over: Mapping[Any, Any]) -> dict[Any, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict)}
    return base | {key: _merged(base[key], value) if key in both else value for key, value in over.items()}


def _validated(raw: dict[Any, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:5]:
            where = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] != "value_error":
                message += f", not `{str(hide_secrets(problem['input']))[:60]}`."
            problems.append(f"{where}: {message}" if where else message)
        raise UserError("\n  ".join(problems)) from None


def _spelled_as_known(name: str, known: list[str], kind: str) -> str:
    fitting = [name] if name in known else [other for other in known if other.casefold() == name.casefold()]
    if not fitting:
        raise UserError(f"there is no `{name}` among the {kind}. {suggest(name, known)}")
    return fitting[0]


def _check_paths(config: Config) -> None:
    streams = config.benchmark.load and config.benchmark.load.streams
    if streams and streams.video and not os.path.isfile(streams.video):
        raise UserError(
            f"benchmark.load.streams.video: {hide_secrets(streams.video)} is no file. Give a recording's path."
        )
    for section, keys in PATH_KEYS.items():
        for name, entry in getattr(config, section).items():
            for key in (key for key in keys if key != "train"):
                try:
                    if is_url(with_variables(str(getattr(entry, key)))) and key in NEVER_URLS:
                        raise UserError("this must be a file, not a URL. Download it, and give its path.")
                except UserError as error:
                    raise UserError(f"{section}.{name}.{key}: {error}") from None


def _check_dataset(name: str, dataset: Dataset) -> None:
    if not (dataset.path or dataset.annotations or name in builtin.DATASETS):
        raise UserError(f"datasets.{name}: give `path`, or `annotations` with `images`.")
    if dataset.format and not (dataset.path or READERS[dataset.format].takes_annotations):
        raise UserError(f"datasets.{name}: a {dataset.format} dataset takes `path`, the folder of its export.")


def _check_model(name: str, model: Model) -> None:
    given = [key for key in SOURCES_OF_MODELS if getattr(model, key)]
    file = model.train.output if model.train and model.train.command else file_in_folder(model.weights)
    problem = None
    if model.endpoint:
        unfit = [
            key for key in (*SOURCES_OF_MODELS, "precision", "sha256") if key != "endpoint" and getattr(model, key)
        ]
        problem = f"a served model takes no `{unfit[0]}`. Remove it." if unfit else None
    elif model.train and (untrainable := training_problem(model, model.train)):
        problem = untrainable
    elif not model.train and len(given) != 1 and given != ["weights", "module"]:
        problem = "give one of `weights`, `module`, `predictions`, `train` and `endpoint`."
    elif (model.decode or model.precision) and not file_runtime(ModelSpec(weights=file)):
        problem = "`decode` and `precision` are for an exported file, such as an ONNX file."
    elif model.input and model.predictions:
        problem = "`input` is for a model with `weights` or a `module`."
    elif given == ["weights"] and not model.family and (model.weights or "").endswith(".pth"):
        problem = "a checkpoint needs `family`; `detbench list` names them."
    elif not model.predictions and (model.box_format or model.first_class_id is not None):
        problem = "`box_format` and `first_class_id` describe a `predictions` file. Remove them."
    if problem:
        raise UserError(f"models.{name}: {problem}")


def _check_reach(config: Config) -> None:
    for name, entry in config.hardware.items():
        if entry.ssh_config and not os.path.isfile(entry.ssh_config):
            raise UserError(f"hardware.{name}.ssh_config: {entry.ssh_config} does not exist.")
        if entry.ssh and entry.device == "cuda" and not entry.python:
            raise UserError(f"hardware.{name}: a GPU needs the board's own runtimes. Name their Python as `python`.")
    for name, model in config.models.items():
        if model.train and model.train.hardware and config.hardware[model.train.hardware].ssh:
            raise UserError(f"models.{name}.train.hardware: nothing is trained on a board. Name another entry.")


def _check_requirements(config: Config) -> None:
    """Each must be one that this config measures."""
    given, benchmark = config.requirements, config.benchmark
    if given.streams and not (benchmark.load and benchmark.load.streams):
        raise UserError(
            "requirements.streams: no cameras are counted. Set `fps` and `p95_ms` in `benchmark.load.streams`."
        )
    if given.corruption_retained is not None and not benchmark.corruptions:
        raise UserError("requirements.corruption_retained: no corruption is run. Name some in `benchmark.corruptions`.")
    if config.models and all(model.predictions for model in config.models.values()):
        for key in ("p95_ms", "streams", "corruption_retained", "file_mb"):
            if getattr(given, key) is not None:
                raise UserError(f"requirements.{key}: saved `predictions` cannot show it. Give a model's `weights`.")
    for name, count in Counter(map(name_key, given.classes)).items():
        if count > 1:
            raise UserError(f"requirements.classes: `{name}` is there twice, in two spellings. Join the two entries.")


def _with_catalogue_model(entry: dict[str, Any], listed: dict[str, Any]) -> dict[str, Any]:
    """A user's own weights share a catalogue model's shape, but none of its record."""
    training = entry.get("train", {})
    is_own_training = {"command", *TINY_KEYS}.intersection(training) or entry.get("family") == TINY_FAMILY
    if not any(key in entry for key in SOURCES_OF_MODELS):
        return listed | {"trained_on": "none"} | entry
    if "weights" in entry or ("train" in entry and "architecture" in entry and not is_own_training):
        return {key: listed[key] for key in ("family", "architecture") if key in listed} | entry
    if "train" in entry and listed and not is_own_training:
        unpublished = {key: value for key, value in listed.items() if not key.startswith("published_")}
        return unpublished | {"trained_on": "none"} | entry
    return entry


def _with_built_in(kind: str, entry: dict[str, Any], standard: dict[str, Any]) -> dict[str, Any]:
    if kind == "models":
        return _with_catalogue_model(entry, standard)
    return entry if "path" in entry or "annotations" in entry else standard | entry


def _complete(own: Config) -> Config:
    """Fill in the built-in entries that the benchmark names, and drop the entries that it does not."""
    raw = own.model_dump(exclude_unset=True)
    benchmark = raw.setdefault("benchmark", {})
    built_in = {"datasets": builtin.DATASETS, "models": catalogue(), "hardware": builtin.HARDWARE}
    own_hardware = raw.get("hardware", {})
    for kind, standard in built_in.items():
        defined = raw.get(kind, {})
        names = benchmark.get(kind, own.benchmark.hardware if kind == "hardware" else list(defined))
        benchmark[kind] = [_spelled_as_known(name, [*defined, *standard], kind) for name in names]
        raw[kind] = {
            name: _with_built_in(kind, defined.get(name, {}), standard.get(name, {})) for name in benchmark[kind]
        }
    for model in raw["models"].values():
        if name := model.get("train", {}).get("hardware"):
            model["train"]["hardware"] = name = _spelled_as_known(name, [*own_hardware, *builtin.HARDWARE], "hardware")
            raw["hardware"][name] = builtin.HARDWARE.get(name, {}) | own_hardware.get(name, {})
        if "datasets" in model:
            known = [*own.datasets, *builtin.DATASETS]
            model["datasets"] = [_spelled_as_known(name, known, "datasets") for name in model["datasets"]]
    benchmark["corruptions"] = [name for item in own.benchmark.corruptions for name in SETS.get(item, [item])]

    config = _validated(raw)
    if not config.datasets or not (config.models or config.benchmark.baselines):
        raise UserError("there is nothing to run. Name a dataset and a model under `benchmark`.")
    _check_paths(config)
    for name, dataset in config.datasets.items():
        _check_dataset(name, dataset)
    for name, model in config.models.items():
        _check_model(name, model)
        if name in config.benchmark.baselines:
            raise UserError(f"models.{name}: a baseline has that name. Choose another.")
    _check_reach(config)
    _check_requirements(config)
    check_runs(runs_by_dataset(config), "Name fewer models, formats or hardware, or split the config up.")
    return config


def config_file(name: str) -> Path:
    if Path(name).is_file():
        return Path(name).absolute()
    if name not in builtin.PRESETS:
        nearby = [path.name for path in Path().glob("*.y*ml")]
        raise UserError(f"{name} is neither a file nor a preset. {suggest(name, [*builtin.PRESETS, *nearby])}")
    return builtin.PRESETS[name]


def anchored_at(raw: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A copy of a config whose relative paths, which were relative to `folder`, are absolute."""
    return _with_absolute_paths(copy.deepcopy(dict(raw)), folder)


def load_config(
    files: Sequence[Path], overrides: Mapping[str, Any] | None = None, origin: str = "the command line"
) -> Config:
    """Later files override earlier ones, and `overrides` from `origin` all of them, with paths relative to here."""
    raw: dict[Any, Any] = {}
    for file in files:
        raw = _merged(raw, _with_absolute_paths(_read_config(file), file.absolute().parent))
    raw = _merged(raw, anchored_at(overrides or {}, Path.cwd()))
    try:
        return _complete(_validated(raw))
    except UserError as error:
        raise UserError(f"{', '.join(map(str, files)) or origin}: {error}") from None


def runs_by_dataset(config: Config) -> dict[str, int]:
    benchmark = config.benchmark
    variants = len(benchmark.preprocessing) * len(benchmark.formats) * len(benchmark.hardware)
    variants *= math.prod(map(len, benchmark.sweeps.values()))
    counts = dict.fromkeys(benchmark.datasets, len(benchmark.baselines))
    for model in config.models.values():
        for name in counts.keys() & (model.datasets or counts):
            counts[name] += 1 if model.predictions else variants // (len(benchmark.formats) if model.endpoint else 1)
    return counts

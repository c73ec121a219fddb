"""Lists the user's files that a run's results depend on, for `check` and `ship` to hold them to."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from detbench.config.builtin import PRESETS
from detbench.config.schema import Config
from detbench.data.sources.archives import MIRRORS, is_archive
from detbench.data.sources.locations import data_dir, split_source
from detbench.engine.hashes import FileHashes
from detbench.engine.job_folders import WORK
from detbench.plan.datasets import DatasetPlanner
from detbench.results.inputs import Inputs
from detbench.results.staleness import config_sha256


def _is_the_users(path: str) -> bool:
    """Not a download, a preset, or what a job made."""
    file, ours = Path(path), (WORK.absolute(), data_dir() / "downloads", data_dir() / MIRRORS, *PRESETS.values())
    return file.is_absolute() and not any(map(file.is_relative_to, ours))


def _named(config: Config) -> Iterator[str | None]:
    """A dataset's folder is listed by its reader, and a model's files by the job that loads it."""
    for dataset in config.datasets.values():
        archives = (split_source(place)[0] for place in (dataset.path, dataset.annotations, dataset.images) if place)
        yield from (*filter(is_archive, archives), dataset.metadata, dataset.split_file)
    for model in config.models.values():
        yield from (model.predictions, model.trained_on)
    if (load := config.benchmark.load) and load.streams:
        yield load.streams.video


def with_files(inputs: Inputs, files: Mapping[str, str | None]) -> Inputs:
    return replace(inputs, files=inputs.files | {path: own for path, own in files.items() if _is_the_users(path)})


def named_inputs(config: Config, files: list[str], datasets: list[DatasetPlanner], hashes: FileHashes) -> Inputs:
    configs = {path: config_sha256(path) for path in filter(_is_the_users, map(os.path.abspath, files))}
    named = {path: hashes.of(path) for path in _named(config) if path and _is_the_users(path)}
    return Inputs(os.getcwd(), configs, named, [*filter(None, (dataset.as_input() for dataset in datasets))])

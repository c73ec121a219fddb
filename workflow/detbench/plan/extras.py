"""Refuses a config that lacks a library, which a job would find out only after the plain runs."""

import re
from collections.abc import Iterable

from detbench.base.errors import UserError
from detbench.config.builtin import WORKFLOW_ROOT
from detbench.config.schema import Config
from detbench.data.conditions.corruption_names import EXTRAS, Extra
from detbench.runtimes.backend import missing_extra

CONDA_FILE = WORKFLOW_ROOT / "envs" / "models.yaml"
LOAD_EXTRA = Extra("load", "mlperf_loadgen", "mlcommons-loadgen")
FAISS, TRANSFORMERS = Extra("scenes", "faiss", "faiss-cpu"), Extra("scenes", "transformers", "transformers")


def _fix(extra: Extra, conda: bool) -> str | None:
    if conda:
        is_pinned = re.search(rf"^\s*- ['\"]?{extra.library}(?![\w-])", CONDA_FILE.read_text("utf-8"), re.MULTILINE)
        return None if is_pinned else f"Add the pin of {extra.library} to {CONDA_FILE}"
    commands = missing_extra(extra.module, extra.name)
    return f"Run {commands[0]} in the detbench checkout" if commands else None


def check_corruption_extras(corruptions: Iterable[str], conda: bool) -> None:
    for name in corruptions:
        if (extra := EXTRAS.get(name)) and (fix := _fix(extra, conda)):
            raise UserError(f"the corruption `{name}` needs the `{extra.name}` extra. {fix}, or leave `{name}` out.")


def check_extras(config: Config, conda: bool) -> None:
    benchmark = config.benchmark
    for name, dataset in config.datasets.items():
        key = "production" if dataset.production else "scenes" if dataset.finds_scenes else None
        if key and (fix := _fix(FAISS, conda) or _fix(TRANSFORMERS, conda)):
            raise UserError(f"datasets.{name}: `{key}` needs the `scenes` extra. {fix}.")
    check_corruption_extras(benchmark.corruptions, conda)
    if benchmark.load and (fix := _fix(LOAD_EXTRA, conda)):
        raise UserError(f"`benchmark.load` needs the `load` extra, which has MLPerf's LoadGen. {fix}.")

"""The dataset's entry in the config that `detbench init` writes."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from detbench.base.errors import examples
from detbench.base.names import name_key
from detbench.base.urls import is_url, without_secrets
from detbench.cli.init_split import split_lines
from detbench.data.auditing.faults import describe_faults
from detbench.data.first_look import FirstLook, look_at
from detbench.data.proposed_groups import propose_groups
from detbench.data.sources.archives import SUFFIXES, path_in_archive
from detbench.data.sources.locations import data_dir, needs_fetching, split_source
from detbench.data.steps import GroupRule
from detbench.models.coco_classes import COCO_NAMES


@dataclass(frozen=True)
class DatasetEntry:
    """`lines` are the YAML under its name, not indented. `warnings` are for the terminal."""

    name: str
    lines: list[str]
    warnings: list[str]
    export: FirstLook


def quoted(text: object) -> str:
    """As YAML that reads back as this text."""
    return str(text) if re.fullmatch(r"[A-Za-z][\w./-]*[./_-][\w./-]*", str(text)) else json.dumps(str(text))


def _name(location: str) -> str:
    outer = split_source(location)[0]
    path = PurePosixPath(without_secrets(outer) if is_url(outer) else outer)
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), path.suffix)
    return path.name[: len(path.name) - len(suffix)] or "dataset"


def _as_written(location: str, base: Path) -> str:
    outer, inner = split_source(location)
    return location if is_url(location) else os.path.relpath(outer, base) + (inner and f"#{inner}")


def _metadata_location(location: str, file: Path) -> str:
    """A file at the top of an archive's export is named by its path within that archive."""
    if not needs_fetching(location):
        return str(file)
    return f"{split_source(location)[0]}#{path_in_archive(file, data_dir())}"


def _group_line(rule: GroupRule | None) -> str:
    if rule is None:
        return "# group_by: clip  # what must not cross splits: a metadata column, a pattern, or {scenes: true}"
    if rule.column:
        return f"group_by: {quoted(rule.column)}  # what must not cross splits"
    keys = (f"{key}: {value!r}".replace("\\\\", "\\") for key, value in msgspec.to_builtins(rule).items())
    return f"group_by: {{{', '.join(keys)}}}  # what must not cross splits, as the file names suggest"


def _lines(location: str, export: FirstLook, base: Path, has_models: bool) -> list[str]:
    lines = [f"format: {export.format}", f"path: {quoted(_as_written(location, base))}"]
    columns = list(export.metadata.full_columns) if export.metadata else []
    if export.metadata:
        written = _as_written(_metadata_location(location, export.metadata.path), base)
        lines.append(f"metadata: {quoted(written)}  # its columns become subgroups")
    rule = propose_groups([entry.file for entry in export.images], export.metadata)
    lines += [_group_line(rule), *split_lines(export, rule, has_models)]
    if columns:
        lines.append(f"# where: {{{json.dumps(columns[-1])}: [VALUE]}}  # scores only the images with these values")
    lines.append("# production: live_frames  # unlabelled images or videos, to check that the test set looks like them")
    return lines


def class_hints(classes: list[str]) -> list[str]:
    """For a config whose models are not known yet."""
    lines = []
    if unmatched := [name for name in classes if name_key(name) not in COCO_NAMES]:
        lacking = examples([json.dumps(name) for name in unmatched], 8)
        lines.append(f"# Classes are matched by name. Models trained on COCO lack {lacking}.")
        lines.append("# classes: {people: person}  # renames the dataset's classes")
    lines.append(f"# score_classes: {json.dumps(classes[:3])}  # by default, all")
    if len(classes) > 1:
        lines.append(f"# ignore_classes: {json.dumps(classes[-1:])}  # no detection on one of their boxes counts")
    return lines


def dataset_entry(dataset: str | Path, base: Path, has_models: bool = False) -> DatasetEntry:
    """`dataset` is a folder, file, archive or URL. `base` is the config's folder."""
    location = str(dataset) if is_url(str(dataset)) else os.path.abspath(dataset)
    export = look_at(location)
    warnings = [f"not used as metadata: {reason}" for reason in export.refused_metadata]
    if faults := describe_faults((audit := export.sample.info.audit).faults, audit.fault_files):
        heading = f"Label faults, with {audit.images:,} images read (`detbench audit` reads all):"
        warnings.append("\n  ".join([heading, *faults]))
    return DatasetEntry(_name(location), _lines(location, export, base, has_models), warnings, export)

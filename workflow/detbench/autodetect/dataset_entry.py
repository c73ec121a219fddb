"""The dataset's entry in the config that `detbench init` writes."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from detbench.autodetect.export import FirstLook, located, look_at
from detbench.autodetect.groups import propose_groups
from detbench.base.errors import examples
from detbench.base.names import name_key
from detbench.base.urls import is_url, without_secrets
from detbench.data.auditing.faults import describe_faults
from detbench.data.images.depth import as_setting
from detbench.data.sources.archives import SUFFIXES, path_in_archive
from detbench.data.sources.locations import data_dir, needs_fetching, split_source
from detbench.data.splitting.groups import key_values
from detbench.data.steps import GroupRule
from detbench.models.coco_classes import COCO_NAMES
from detbench.storage.documents import UTF_8

SHARES = "{train: 0.7, val: 0.1, test: 0.2}"
FOLDS = 5
# Under this, a fifth of the groups is too few for a useful interval.
MANY_GROUPS = 50
FEWEST_GROUPS = 3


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


def dataset_name(location: str) -> str:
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
    if export.encoding != UTF_8:
        lines.append(f"encoding: {export.encoding}")
    if pixel_range := export.sample.pixel_range:
        lines.append(f"{as_setting(pixel_range)}  # black and white, from the images' values: give your training's")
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


def dataset_entry(dataset: str | Path, base: Path, has_models: bool = False, encoding: str = UTF_8) -> DatasetEntry:
    """`dataset` is a folder, file, archive or URL. `base` is the config's folder."""
    location = located(dataset)
    export = look_at(location, encoding)
    warnings = [f"not used as metadata: {reason}" for reason in export.refused_metadata]
    return DatasetEntry(dataset_name(location), _lines(location, export, base, has_models), warnings, export)


def fault_lines(export: FirstLook) -> list[str]:
    faults = describe_faults((audit := export.sample.info.audit).faults, audit.fault_files)
    heading = f"Label faults, with {audit.images:,} images read (`detbench audit` reads all):"
    return [heading, *(f"  {fault}" for fault in faults)] if faults else []


def _own_split_serves(export: FirstLook, groups: list[str]) -> bool:
    """Whether it keeps the groups whole, and scores enough of them."""
    by_split = defaultdict(set)
    for entry, group in zip(export.images, groups, strict=True):
        by_split[entry.given_split].add(group)
    scored = by_split[export.sample.scored_split]
    return len(scored) >= FEWEST_GROUPS and scored.isdisjoint(by_split["train"])


def split_lines(export: FirstLook, rule: GroupRule | None, has_models: bool) -> list[str]:
    """A model that is given may have been trained on the export's own split, which therefore stays."""
    files, columns = [entry.file for entry in export.images], export.metadata.full_columns if export.metadata else {}
    groups = key_values(rule, files, columns) if rule else []
    count = len(set(groups))
    keeps_own = export.has_own_split and (
        has_models or export.score_split or not rule or _own_split_serves(export, groups)
    )
    if FEWEST_GROUPS <= count < MANY_GROUPS and not keeps_own:
        own = "; `given` is the export's own" if export.has_own_split else ""
        return [f"split: {{folds: {min(FOLDS, count)}}}  # {count} groups are too few to hold some out{own}"]
    if not export.has_own_split:
        return [f"# split: {SHARES}  # without it, every image is scored"]
    other = f"{{folds: {min(FOLDS, count)}}}" if FEWEST_GROUPS <= count < MANY_GROUPS else SHARES
    lines = [f"split: given  # the export's own, audited for leaks; or split by group: {other}"]
    if export.score_split:
        lines.append(f"score_split: {export.score_split}  # no boxes were found in test")
    elif {"val", "test"} <= {*export.sample.splits}:
        lines.append("# score_split: val  # by default, test")
    return lines

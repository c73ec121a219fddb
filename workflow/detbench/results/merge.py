"""Joins the results folders of several machines into one."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from detbench.base.errors import UserError
from detbench.data.labels.caps import Caps
from detbench.engine.ownership import refuse_if_any
from detbench.results.files import RESULT_FILES, detections_file, labels_file, results_folder
from detbench.results.gather.coco_files import copy_coco_files
from detbench.results.gather.relations import relate
from detbench.results.keys import RunKey
from detbench.results.migrations.figures import migrate
from detbench.results.reading import find_results
from detbench.results.rows import DatasetRow
from detbench.results.staleness import seen_from
from detbench.results.store import ResultTables
from detbench.results.tables import TABLES
from detbench.storage.files import remove_partials
from detbench.storage.folders import MARKER, read_marker

# Each dataset has the caps that it was scored under.
MAY_DIFFER = ("repeats", "engine", *Caps.__struct_fields__)


def _check_comparable(first: ResultTables, other: ResultTables, names: str) -> None:
    for key, value in first.about.protocol.items():
        if key not in MAY_DIFFER and other.about.protocol.get(key) != value:
            raise UserError(
                f"{names} differ in protocol.{key}: {value} and {other.about.protocol.get(key)}. "
                "Run both with one protocol."
            )
    ours, theirs = ({name: facts.sha256 for name, facts in side.about.datasets.items()} for side in (first, other))
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            raise UserError(
                f"{names} differ in the dataset {name}: its name, images, labels, classes or split. "
                "Run both on the same one."
            )
        if first.about.datasets[name].caps != other.about.datasets[name].caps:
            raise UserError(f"{names} differ in `max_detections` or `max_boxes` on {name}. Run both with the same.")


def _machines(results: ResultTables, hardware: str) -> list[tuple[str, ...]]:
    runs = [run for run in results.runs if run.key.hardware == hardware]
    return sorted({(run.machine, run.cpu or "", run.gpu or "") for run in runs if run.machine})


def _hardware_names(parts: list[ResultTables], labels: list[str]) -> list[dict[str, str]]:
    """A name that stands for different machines, or for the same run twice, gets its machine's or folder's added."""
    renamed: list[dict[str, str]] = [{} for _ in parts]
    for hardware in {run.key.hardware for part in parts for run in part.runs if run.key.hardware}:
        keys = [[run.key for run in part.runs if run.key.hardware == hardware] for part in parts]
        machines = {index: _machines(part, hardware) for index, part in enumerate(parts) if keys[index]}
        if (
            len({tuple(found) for found in machines.values()}) > 1
            or max(Counter(key for own in keys for key in own).values()) > 1
        ):
            hosts = {index: found[0][0] if found else "" for index, found in machines.items()}
            distinct = len(set(hosts.values()) - {""}) == len(hosts)
            for index, host in hosts.items():
                renamed[index][hardware] = f"{hardware}@{host if distinct else labels[index]}"
    return renamed


def _new_keys(
    merged: ResultTables, part: ResultTables, hardware_names: dict[str, str], label: str
) -> dict[RunKey, RunKey]:
    """What each of the part's runs is called once merged. One that is already there is left out."""
    present, keys = {run.key: run for run in merged.runs}, {}
    for run in part.runs:
        key = run.key
        if key.hardware in hardware_names:
            keys[key] = replace(key, hardware=hardware_names[key.hardware])
        elif key not in present:
            keys[key] = key
        elif run.source_sha256 != present[key].source_sha256:  # two predictions files under one name
            keys[key] = replace(key, model=f"{key.model}@{label}")
    return keys


def _add_part(merged: ResultTables, part: ResultTables, keys: dict[RunKey, RunKey]) -> None:
    merged.comparison += [replace(run, key=keys[run.key]) for run in part.runs if run.key in keys]
    for name, table in TABLES.items():
        ours, theirs = getattr(merged, name), getattr(part, name)
        if table.is_by_run:
            ours.update({keys[key]: rows for key, rows in theirs.items() if key in keys})
        elif issubclass(table.row, DatasetRow):
            known = {(row.dataset, row.subject) for row in ours}
            ours.extend(row for row in theirs if (row.dataset, row.subject) not in known)


def _clear(target: Path) -> None:
    """Of an earlier merge, whole or not. Its comparison goes first, so that it is never read beside new tables."""
    owned = results_folder(target)
    for name in sorted(made := owned.made(), key=lambda name: name != "comparison.parquet"):
        (target / name).unlink()
    listed = list(read_marker(target) or made)
    for name in (MARKER, *listed):
        remove_partials(target / name)
    owned.release(listed)


def merged_tables(paths: Sequence[Path | str], directory: Path, command: str) -> ResultTables:
    """The tables, to be judged and saved in `directory`, which is made ready for them."""
    folders = list(dict.fromkeys(find_results(path).resolve() for path in paths))
    target = (directory / "results").resolve()
    if target in folders or (directory / "work").exists():
        raise UserError(
            f"{directory} holds a run of its own, whose results would be lost. Choose a new folder with -d."
        )
    refuse_if_any(results_folder(target).in_the_way(RESULT_FILES))
    parts = [ResultTables.load(folder, leave_out=("pairwise",)) for folder in folders]
    for folder, part in zip(folders[1:], parts[1:], strict=True):
        _check_comparable(parts[0], part, f"{folders[0]} and {folder}")
    for part in parts:
        migrate(part)
    labels = [folder.parent.name if folder.name == "results" else folder.name for folder in folders]
    if len(set(labels)) < len(labels):
        labels = [str(number + 1) for number in range(len(labels))]
    configs: dict[str, object] = {label: part.about.config for label, part in zip(labels, parts, strict=True)}
    interrupted = any(part.about.interrupted for part in parts)
    own_inputs = zip(folders, (part.about.inputs for part in parts), strict=True)
    inputs = seen_from(directory, {folder.parent: own for folder, own in own_inputs if own})
    about = replace(parts[0].about, command=command, config=configs, started=None, interrupted=interrupted)
    merged = ResultTables(replace(about, inputs=inputs))
    coco_files: dict[str, Path] = {}
    for folder, part, names, label in zip(folders, parts, _hardware_names(parts, labels), labels, strict=True):
        _add_part(merged, part, keys := _new_keys(merged, part, names, label))
        coco_files |= {detections_file(new): folder / detections_file(old) for old, new in keys.items()}
        coco_files |= {
            name: folder / name for name in map(labels_file, part.about.datasets) if (folder / name).exists()
        }
    relate(merged)
    _clear(target)
    copy_coco_files(target, coco_files)
    return merged

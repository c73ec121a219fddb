"""Result tables that may not fit in memory. They are copied and read a run at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from detbench.data.detection_table import BOX_COLUMNS
from detbench.results.about import About
from detbench.results.arrow import ROWS_AT_ONCE, SCHEMAS, own_fields, with_keys
from detbench.results.keys import RunKey
from detbench.results.tables import OnDisk, Table
from detbench.scoring.errors.error_types import TYPES
from detbench.scoring.errors.objects import OUTCOMES, Objects
from detbench.storage.tables import opened, write_row_groups

OBJECT_COLUMNS = ["file", "class", *BOX_COLUMNS, "score", "outcome", "error_type", "label_id"]


def _read(rows: OnDisk, columns: list[str]) -> pa.Table:
    """A column that came after the file is null."""
    with opened(rows.path) as file:
        groups = range(file.num_row_groups) if rows.row_groups is None else rows.row_groups
        table = file.read_row_groups(groups, columns, use_threads=False)
    return pa.table([table[name] if name in table.column_names else pa.nulls(len(table)) for name in columns], columns)


def write_by_run(path: Path, table: Table, by_run: Mapping[RunKey, OnDisk], about: About) -> None:
    """No row group holds two runs."""
    names = [field.encode_name for field in own_fields(table.row)]

    def groups() -> Iterator[pa.Table]:
        for key, rows in by_run.items():
            for batch in _read(rows, names).to_batches(ROWS_AT_ONCE):
                if len(batch):
                    yield with_keys(table, batch.columns, {key: len(batch)}, about)

    write_row_groups(path, SCHEMAS[table.name], groups())


def find_by_run(path: Path, keys: Mapping[str, RunKey]) -> dict[RunKey, OnDisk]:
    """`keys` are those of the run ids. Results from before the table came have none of it."""
    if not path.exists():
        return {}
    groups = defaultdict(list)
    with opened(path) as file:
        for group in range(file.num_row_groups):
            first = next(file.iter_batches(1, [group], ["run_id"], use_threads=False))
            groups[first["run_id"][0].as_py()].append(group)
    return {keys[run_id]: OnDisk(path, tuple(own)) for run_id, own in groups.items() if run_id in keys}


def _places(column: pa.ChunkedArray, names: Sequence[str]) -> NDArray[np.intp]:
    return pc.index_in(column, pa.array(names, pa.string())).fill_null(-1).to_numpy().astype(np.intp)


class MatchRows(NamedTuple):
    """One class's rows, as in `MatchRow`, with names as numbers, and NaN for a null score."""

    image: NDArray[np.intp]
    group: NDArray[np.intp]
    score: NDArray[np.float64]
    outcome: NDArray[np.intp]


def read_matches(rows: OnDisk, class_names: Sequence[str]) -> list[MatchRows]:
    table = _read(rows, ["class", *MatchRows._fields])
    label, outcome = _places(table["class"], class_names), _places(table["outcome"], OUTCOMES)
    image, group, score = (table[name].to_numpy() for name in ("image", "group", "score"))
    order = np.argsort(label, kind="stable")
    each = np.split(order, np.searchsorted(label[order], np.arange(1, len(class_names))))
    return [MatchRows(image[own], group[own], score[own], outcome[own]) for own in each]


def read_objects(rows: OnDisk, files: Sequence[str], class_names: Sequence[str]) -> Objects:
    """Images and classes are numbered by these lists, and are -1 where not listed."""
    table = _read(rows, OBJECT_COLUMNS)
    return Objects(
        image=_places(table["file"], files),
        label=_places(table["class"], class_names),
        box=np.stack([table[name].to_numpy() for name in BOX_COLUMNS], axis=1, dtype=np.float64),
        score=table["score"].to_numpy(),
        outcome=_places(table["outcome"], OUTCOMES).astype(np.int8),
        error=_places(table["error_type"], TYPES).astype(np.int8),
        truth=table["label_id"].fill_null(0).to_numpy() - 1,
    )


def read_shapes(rows: OnDisk, wanted: NDArray[np.bool_]) -> list[str | None]:
    """Of the `wanted` ones of `read_objects`."""
    return _read(rows, ["shape"])["shape"].filter(pa.array(wanted)).to_pylist()


def read_areas(rows: OnDisk) -> NDArray[np.float64]:
    """Of the detections of `read_objects`. Format version 2 has only their boxes."""
    table = _read(rows, ["area", "width", "height"])
    of_boxes = pc.multiply(table["width"], table["height"])
    return np.asarray(pc.coalesce(table["area"].cast(of_boxes.type), of_boxes).to_numpy(), np.float64)

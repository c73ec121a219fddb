"""Between typed rows and Arrow tables."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from detbench.report.about import About
from detbench.report.rows import Run
from detbench.report.run_key import RunKey
from detbench.report.schemas import SCHEMAS, own_fields
from detbench.report.tables import Table

Row = TypeVar("Row", bound=msgspec.Struct)
ROWS_AT_ONCE = 100_000


def _own_columns(table: Table, rows: Sequence[msgspec.Struct]) -> list[pa.Array]:
    columns = []
    for field in own_fields(table.row):
        values, kind = list(map(attrgetter(field.name), rows)), SCHEMAS[table.name].field(field.encode_name).type
        holds_records = pa.types.is_list(kind) and pa.types.is_struct(kind.value_type)
        columns.append(pa.array(msgspec.to_builtins(values, builtin_types=[bytes]) if holds_records else values, kind))
    return columns


def to_arrow(table: Table, rows: Sequence[msgspec.Struct]) -> pa.Table:
    return pa.table(_own_columns(table, rows), schema=SCHEMAS[table.name])


def with_keys(table: Table, own: list[pa.Array], counts: Mapping[RunKey, int], about: About) -> pa.Table:
    """`counts` says how many of the rows in `own` each run has."""
    keys = [
        {"run_id": key.id, "split": about.datasets[key.dataset].split, **msgspec.structs.asdict(key)} for key in counts
    ]
    schema = SCHEMAS[table.name]
    run_of_row = np.repeat(np.arange(len(keys)), np.fromiter(counts.values(), np.intp))
    columns = [
        pa.array([key[name] for key in keys], schema.field(name).type).take(run_of_row) for name in table.key_columns
    ]
    return pa.table(columns + own, schema=schema)


def to_arrow_by_run(table: Table, by_run: Mapping[RunKey, Sequence[msgspec.Struct]], about: About) -> pa.Table:
    own = _own_columns(table, [row for rows in by_run.values() for row in rows])
    return with_keys(table, own, {key: len(rows) for key, rows in by_run.items()}, about)


def _select(stored: pa.Table, row: type[msgspec.Struct]) -> pa.Table:
    return stored.select([field.encode_name for field in own_fields(row)])


def from_arrow(stored: pa.Table, row: type[Row]) -> list[Row]:
    """Each value is checked against its field."""
    rows: list[Row] = []
    for batch in _select(stored, row).to_batches(ROWS_AT_ONCE):
        rows += msgspec.convert(batch.to_pylist(), list[row])  # type: ignore[valid-type]
    return rows


def runs_from_arrow(stored: pa.Table) -> list[Run]:
    pairs = zip(_select(stored, RunKey).to_pylist(), _select(stored, Run).to_pylist(), strict=True)
    return msgspec.convert([{"key": key, **own} for key, own in pairs], list[Run])

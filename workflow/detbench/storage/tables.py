"""Parquet files, each marked with the format version that wrote it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from detbench.base.errors import UserError
from detbench.storage.files import replacing

FORMAT_VERSION = 3
VERSION_KEY = b"detbench.format_version"
ABOUT_KEY = b"detbench.about"


def _marks(about: Any = None) -> dict[bytes, str]:
    return {VERSION_KEY: str(FORMAT_VERSION), ABOUT_KEY: json.dumps(about)}


def write_table(path: Path, content: pa.Table | Mapping[str, Any], about: Any = None) -> None:
    """`about` is any JSON value that belongs to the table as a whole."""
    table = content if isinstance(content, pa.Table) else pa.table(content)
    with replacing(path) as partial:
        pq.write_table(table.replace_schema_metadata(_marks(about)), partial)


def write_row_groups(path: Path, schema: pa.Schema, groups: Iterable[pa.Table]) -> None:
    """For a table that need not fit in memory."""
    marked = schema.with_metadata(_marks())
    with replacing(path) as partial, pq.ParquetWriter(partial, marked, compression="zstd") as writer:
        for group in groups:
            writer.write_table(group)


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            version = (file.schema_arrow.metadata or {}).get(VERSION_KEY)
            if version is None:
                raise UserError(f"{path} was not written by detbench. Give a detbench results folder.")
            if int(version) > FORMAT_VERSION:
                raise UserError(f"{path} has format version {int(version)}, newer than this detbench. Upgrade it.")
            yield file
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"cannot read the table {path}: {error}. Run detbench again to rewrite it.") from error


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    with opened(path) as file:
        return file.read(columns, use_threads=False)


def about(table: pa.Table) -> Any:
    return json.loads(table.schema.metadata[ABOUT_KEY])

"""Finds a results folder of any format version, and reads its tables as today's columns."""

from pathlib import Path

import msgspec
import pyarrow as pa

from detbench.base.errors import UserError
from detbench.base.urls import hide_secrets, is_bucket
from detbench.results.about import About
from detbench.results.arrow import SCHEMAS
from detbench.results.migrations.tables import TABLES_OF_VERSION_1, todays_about, todays_column
from detbench.storage.tables import about, read_table


def _is_of_results(name: str) -> bool:
    """Not the exported split, which holds the dataset's images."""
    return "/" not in name or name.startswith(("labels/", "detections/"))


def _from_bucket(url: str) -> Path:
    from detbench.data.sources.buckets import Bucket
    from detbench.data.sources.locations import data_dir

    bucket = Bucket(url)
    for place in (bucket, bucket.child("results")):
        if place.child("comparison.parquet").is_object():
            return place.mirror(data_dir(), _is_of_results)
    raise UserError(f"{hide_secrets(url)} holds no comparison.parquet. Give the results folder of a finished run.")


def find_results(place: Path | str) -> Path:
    """`place` is a run's folder, or its results/, here or in a bucket."""
    if is_bucket(str(place)):
        return _from_bucket(str(place))
    path = Path(place)
    for folder in (path, path / "results"):
        if (folder / "comparison.parquet").is_file():
            return folder
    raise UserError(
        f"{hide_secrets(str(place))} holds no comparison.parquet. Give the results folder of a finished run."
    )


def damaged(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} is not as detbench wrote it: {error}. Run detbench again to rewrite it.")


def read_about(folder: Path) -> About:
    path = folder / "comparison.parquet"
    try:
        return msgspec.convert(todays_about(about(read_table(path, ["run_id"]))), About)
    except msgspec.ValidationError as error:
        raise damaged(path, error) from error


def read_stored(folder: Path, name: str) -> pa.Table:
    """A column that came after the folder was written is null, and such a table is empty."""
    path, schema = folder / f"{name}.parquet", SCHEMAS[name]
    if name not in TABLES_OF_VERSION_1 and not path.exists():
        return schema.empty_table()
    table = read_table(path)
    return pa.table({field.name: todays_column(table, field) for field in schema})

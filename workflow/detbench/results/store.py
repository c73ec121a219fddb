"""A results folder as typed rows: what the merge fills, and the report reads."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa

from detbench.base.errors import UserError, examples, suggest
from detbench.base.names import name_key
from detbench.results.arrow import from_arrow, runs_from_arrow, to_arrow, to_arrow_by_run
from detbench.results.files import MARKDOWN, TABLE_FILES, results_folder
from detbench.results.keys import RunKey
from detbench.results.large_tables import find_by_run, write_by_run
from detbench.results.reading import damaged, read_about, read_stored
from detbench.results.rows import Run
from detbench.results.tables import TABLES, DescribedTables, Table
from detbench.storage.spreadsheets import write_csv
from detbench.storage.tables import write_table

# No decision rests on these.
ONLY_TO_SHOW = (
    *("timing_samples", "pictures", "confusion", "errors", "worst_images", "edge_cases"),
    *("gallery", "label_errors", "objects", "low_score_objects"),
)


@dataclass
class ResultTables(DescribedTables):
    @property
    def runs(self) -> list[Run]:
        return self.comparison

    def arrow(self, name: str) -> pa.Table:
        """One table that is held in memory, as it is written."""
        table = TABLES[name]
        if table.row is Run:
            return to_arrow_by_run(table, {run.key: [run] for run in self.runs}, self.about)
        rows = getattr(self, name)
        return to_arrow_by_run(table, rows, self.about) if table.is_by_run else to_arrow(table, rows)

    def save(self, folder: Path) -> None:
        for run in self.runs:
            run.note = "; ".join(warning.in_words for warning in run.warnings) or None
        with results_folder(folder).writing(name for name in TABLE_FILES if name != MARKDOWN):
            # The comparison goes last: whoever finds it finds the other tables too.
            for name in reversed(TABLES):
                if TABLES[name].is_on_disk:
                    write_by_run(folder / f"{name}.parquet", TABLES[name], getattr(self, name), self.about)
                    continue
                table = self.arrow(name)
                about = msgspec.to_builtins(self.about, str_keys=True, enc_hook=str) if name == "comparison" else None
                write_table(folder / f"{name}.parquet", table, about)
            flat = table.drop_columns("warnings")
            write_csv(folder / "comparison.csv", flat.column_names, (row.values() for row in flat.to_pylist()))

    @classmethod
    def load(cls, folder: Path, leave_out: Collection[str] = ()) -> "ResultTables":
        """Of any format version. A column that came later is null, and URLs are without their keys."""
        results, keys = cls(read_about(folder)), dict[str, RunKey]()
        for name, table in TABLES.items():
            if name in leave_out:
                continue
            if table.is_on_disk:
                setattr(results, name, find_by_run(folder / f"{name}.parquet", keys))
                continue
            stored = read_stored(folder, name)
            try:
                if table.row is Run:
                    results.comparison = runs_from_arrow(stored)
                    keys = dict(zip(stored["run_id"].to_pylist(), (run.key for run in results.runs), strict=True))
                else:
                    rows = _by_run(table, stored, keys) if table.is_by_run else from_arrow(stored, table.row)
                    setattr(results, name, rows)
            except msgspec.ValidationError as error:
                raise damaged(folder / f"{name}.parquet", error) from error
        return results


def _by_run(table: Table, stored: pa.Table, keys: Mapping[str, RunKey]) -> dict[RunKey, list[msgspec.Struct]]:
    """The rows of a run that the comparison no longer holds are left out."""
    by_id: dict[str, list[msgspec.Struct]] = {}
    for run_id, row in zip(stored["run_id"].to_pylist(), from_arrow(stored, table.row), strict=True):
        by_id.setdefault(run_id, []).append(row)
    return {keys[run_id]: rows for run_id, rows in by_id.items() if run_id in keys}


def find_run(runs: list[Run], name: str) -> Run:
    """`name` is a run id, or the name of a model of which just one run was not skipped."""
    named = [run for run in runs if name == run.key.id] or [run for run in runs if name == run.key.model]
    named = named or [run for run in runs if name_key(name) == name_key(run.key.model)]
    named = [run for run in named if run.status != "skipped"] or named
    if not named:
        known = [run.key.id if "/" in name else run.key.model for run in runs]
        raise UserError(f"the results hold no run or model `{name}`. {suggest(name, known)}")
    if len(named) > 1:
        ids = examples([run.key.id for run in named], 10)
        raise UserError(f"`{name}` has {len(named)} runs. Give the id of one: {ids}.")
    return named[0]

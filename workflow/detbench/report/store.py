"""A results folder as typed rows: what the merge fills, and the report reads."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa

from detbench.report.arrow_rows import from_arrow, runs_from_arrow, to_arrow, to_arrow_by_run
from detbench.report.judging.judge import judge
from detbench.report.large_tables import find_by_run, write_by_run
from detbench.report.markdown import write_markdown
from detbench.report.migration import is_from_before_version_3, migrate
from detbench.report.reading import damaged, read_about, read_stored
from detbench.report.results import TABLE_FILES, results_folder
from detbench.report.rows import Run
from detbench.report.run_key import RunKey
from detbench.report.tables import TABLES, DescribedTables, Table
from detbench.storage.spreadsheets import write_csv
from detbench.storage.tables import write_table


@dataclass
class Results(DescribedTables):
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
            run.note = "; ".join(warning.text for warning in run.warnings) or None
        with results_folder(folder).writing(TABLE_FILES):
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
            write_markdown(folder / "comparison.md", self)

    @classmethod
    def load(cls, folder: Path, leave_out: Collection[str] = ()) -> "Results":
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


def load_judged(folder: Path, leave_out: Collection[str] = ()) -> Results:
    """Older results are judged again, so that no verdict stands that today's rules would not give."""
    if not is_from_before_version_3(read_about(folder)):
        return Results.load(folder, leave_out)
    results = Results.load(folder)
    migrate(results)
    judge(results, results.about)
    return results

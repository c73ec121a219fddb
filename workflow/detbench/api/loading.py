"""`detbench.load`."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from detbench.api import jupyter
from detbench.results.files import PAGE, SUMMARY
from detbench.results.reading import find_results, read_stored
from detbench.results.tables import TABLES
from detbench.results.wording import millis, points, points_with_interval
from detbench.storage.tables import opened


def _summary(folder: Path) -> str:
    """Written anew if it is missing, or if it holds a URL, whose key format version 1 showed."""
    path = folder / SUMMARY
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    if text and "://" not in "".join(text.split()):  # a line may break anywhere in a URL
        return text
    from detbench.report.text.terminal import summarise  # these are slow to import
    from detbench.verdict.judge import load_judged

    return summarise(load_judged(folder), folder / PAGE)


class Results:
    """Every result table as a DataFrame. docs/results.md says what their columns mean.

    All are read at once, so a later run in the same folder changes none of them.

    Example:
        results = detbench.load("out")
        print(results.summary)
        results.subgroups.query("collapsed")[["model", "attribute", "value", "map"]]
    """

    folder: Path
    """The results folder, as an absolute path."""
    summary: str
    """What the terminal showed at the end of the run."""

    comparison: pd.DataFrame
    per_class: pd.DataFrame
    subgroups: pd.DataFrame
    pairwise: pd.DataFrame
    robustness: pd.DataFrame
    errors: pd.DataFrame
    confusion: pd.DataFrame
    worst_images: pd.DataFrame
    edge_cases: pd.DataFrame
    splits: pd.DataFrame
    leakage: pd.DataFrame
    leaked_pairs: pd.DataFrame
    timing_samples: pd.DataFrame
    resamples: pd.DataFrame
    pictures: pd.DataFrame
    throughput: pd.DataFrame
    cameras: pd.DataFrame
    head_to_head: pd.DataFrame
    verdicts: pd.DataFrame
    thresholds: pd.DataFrame
    part_resamples: pd.DataFrame
    folds: pd.DataFrame
    coverage: pd.DataFrame
    production_images: pd.DataFrame
    label_errors: pd.DataFrame
    gallery: pd.DataFrame
    objects: pd.DataFrame
    low_score_objects: pd.DataFrame
    matches: pd.DataFrame
    scored_images: pd.DataFrame

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._packed: dict[str, bytes] = {}
        for name, table in TABLES.items():
            if table.is_on_disk and (path := self.folder / f"{name}.parquet").exists():
                with opened(path):
                    self._packed[name] = path.read_bytes()
            else:
                setattr(self, name, read_stored(self.folder, name).to_pandas())
        self.summary = _summary(self.folder)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> pd.DataFrame:
            """The largest tables are unpacked when they are first used."""
            if name not in vars(self).get("_packed", ()):
                raise AttributeError(f"the results have no table `{name}`")
            setattr(self, name, pd.read_parquet(io.BytesIO(self._packed[name])))
            del self._packed[name]
            return getattr(self, name)

    def _repr_html_(self) -> str:
        runs, cells = self.comparison.astype(object).where(self.comparison.notna(), None), []
        for run in runs.to_dict("records"):
            expected = points_with_interval(run["map_corrected"], run["map_low"], run["map_high"])
            times = map(millis, (run["total_ms"], run["judged_p95_ms"] or run["total_p95_ms"]))
            verdict = "recommended" if run["recommended"] else run["verdict"] or run["kind"]
            outcome = verdict if run["status"] == "ok" else run["status"]
            cells.append([run["run_id"], points(run["map"]), expected, *times, outcome])
        headers = ["run", "mAP", "expected mAP (95%)", "mean latency, ms", "p95 latency, ms", "verdict"]
        return jupyter.shown(jupyter.table(headers, cells))

    def __repr__(self) -> str:
        statuses = ", ".join(f"{count} {status}" for status, count in self.comparison["status"].value_counts().items())
        datasets = ", ".join(self.comparison["dataset"].unique())
        tables = ", ".join(name for name in TABLES if name in self._packed or len(getattr(self, name)))
        return f"<Results in {self.folder}\n runs on {datasets}: {statuses}\n tables with rows: {tables}>"


def load(directory: str | os.PathLike[str] = ".") -> Results:
    """Read the results of a finished run or merge, from its folder or from the results/ in it.

    Any released format version opens, with null in the columns that came later. A folder without results raises
    `UserError`.

    Example:
        results = detbench.load("out")
        results.comparison[["model", "format", "map", "total_p95_ms"]]
    """
    return Results(find_results(os.fspath(directory)))

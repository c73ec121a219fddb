"""The most accurate run of each of the best models, from whose objects pictures and label errors are chosen."""

from dataclasses import dataclass

from detbench.data.dataset import Dataset
from detbench.report.large_tables import read_objects
from detbench.report.rows import Run
from detbench.report.run_key import RunKey, varying
from detbench.report.tables import Tables
from detbench.scoring.objects import Objects

MOST_MODELS = 8


@dataclass(frozen=True)
class BestRun:
    run: Run
    title: str
    objects: Objects

    @property
    def key(self) -> RunKey:
        return self.run.key


def best_runs(tables: Tables, dataset: str, scored: Dataset) -> list[BestRun]:
    """The comparison comes best first."""
    runs = [run for run in tables.comparison if run.key.dataset == dataset and run.kind == "model"]
    runs = [run for run in runs if run.map is not None]
    best: dict[str, Run] = {}
    for run in runs:
        best.setdefault(run.key.model, run)
    axes, files = varying([run.key for run in runs]), scored.files
    return [
        BestRun(run, run.key.name(axes), read_objects(tables.objects[run.key], files, scored.class_names))
        for run in list(best.values())[:MOST_MODELS]
    ]

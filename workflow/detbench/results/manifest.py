"""What the planner tells the merge: every row of the comparison, and the folders of the jobs behind it.

A job that cannot be planned until a dataset or model has been read is stood in for by the job that reads it.
"""

from pathlib import Path
from typing import Literal

from detbench.base.records import Record
from detbench.data.labels.caps import Caps
from detbench.engine.failures import JobOrigin
from detbench.geometry.tasks import Task
from detbench.measure.steps import Trials
from detbench.models.steps import Accelerator
from detbench.results.inputs import Inputs
from detbench.results.keys import RunKey
from detbench.results.requirements import Requirements

MANIFEST = Path("work", "manifest.json")
# The timing jobs whose disturbance left a verdict unsure, which the next run takes again.
TO_RETIME = Path("work", "to_retime.json")
# The start of the name of a config that was given in Python, and that lasts only for its run.
FLEETING_CONFIG = ".config-"
PICTURES_MB = 10.0
Scalar = int | float | str | None


class Declared(Record, frozen=True):
    """What the config says of a model, for its rows to be held against."""

    licence: str | None = None
    published_map: float | None = None
    image_size: int | None = None
    predates_export: bool = False


class PlannedCorruption(Record, frozen=True):
    name: str
    severity: int
    score: str


class PlannedLoad(Record, frozen=True):
    """One that has no `job` says why it is `skipped`."""

    trials: Trials
    job: str = ""
    skipped: str = ""


class PlannedRun(Record, frozen=True):
    """`detections` are its shards, and `classes` renames their classes. A run that is `skipped` has no jobs.

    With a `fold`, its `artifact` made the detections of that fold alone. `further` has its other jobs, by rule.
    """

    key: RunKey
    kind: Literal["model", "baseline"]
    declared: Declared = Declared()
    skipped: str | None = None
    detections: list[str] = []
    classes: dict[str, str] = {}
    score: str | None = None
    timings: list[str] = []
    robustness: list[PlannedCorruption] = []
    fp32_score: str | None = None
    loads: list[PlannedLoad] = []
    artifact: str | None = None
    device: str = "cpu"
    accelerator: Accelerator | None = None
    fold: int = 0
    further: dict[str, str] = {}


class PlannedProduction(Record, frozen=True):
    sample: str
    coverage: str


class PlannedDataset(Record, frozen=True):
    """`leakage` holds each model's job."""

    name: str
    generated: bool
    is_all_of_val2017: bool
    split_without_groups: bool
    prepared: str
    exported: str | None
    edge_cases: str | None
    leakage: dict[str, str]
    has_score_classes: bool = False
    calibration: str | None = None
    scenes: str | None = None
    production: PlannedProduction | None = None
    caps: Caps | None = None
    task: Task = "detect"


class Manifest(Record, frozen=True):
    """`config` is only shown. `inputs_in_results` are files there that the config reads, and that stay as they are.

    `timing_groups` are the head-to-head jobs of each dataset and hardware entry.
    """

    config: dict[str, object]
    protocol: dict[str, Scalar]
    requirements: Requirements
    datasets: list[PlannedDataset]
    runs: list[PlannedRun]
    jobs: dict[str, JobOrigin]
    inputs_in_results: list[str] = []
    timing_groups: list[list[str]] = []
    command: str = ""
    started: float = 0.0
    pictures_mb: float = PICTURES_MB
    interrupted: bool = False
    inputs: Inputs | None = None

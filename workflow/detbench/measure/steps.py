"""The settings and results of the steps that make and run artifacts. The planner imports this, so it stays light."""

from pathlib import Path
from typing import Literal

from detbench.base.digests import file_sha256
from detbench.base.records import Record
from detbench.engine.receipts import RECEIPT
from detbench.engine.steps import Step
from detbench.geometry.tasks import Task
from detbench.models.card import Card
from detbench.models.steps import Accelerator, Machine, Provenance


class Device(Record, frozen=True):
    """The part of a hardware entry that decides a result."""

    device: str = "cpu"
    expect: str | None = None
    cuda_graphs: bool = False
    accelerator: Accelerator | None = None


class Setup(Record, frozen=True):
    """What decides the boxes of an artifact. `defaults` names the limits that a recipe's own may replace.

    `tile` is the side in pixels of the tiles that each image is cut into.
    """

    format: str
    preprocessing: str
    image_size: int
    hardware: Device
    conf: float
    nms_iou: float
    max_boxes: int
    defaults: list[str] = []
    tile: int | None = None
    task: Task = "detect"


class Corruption(Record, frozen=True):
    name: str
    severity: int
    seed: int


class ResizeSettings(Record, frozen=True):
    image_size: int


class ExportSettings(Record, frozen=True):
    preprocessing: str
    image_size: int


class ConvertSettings(Record, frozen=True):
    """`calibration` says where the images for int8 come from."""

    format: str
    calibration: Literal["own", "train", "scored"] | None = None


class RebatchSettings(Record, frozen=True):
    """`export` says how a source that runs as it is would be fed."""

    format: str
    batch_size: int
    export: ExportSettings


class BuildSettings(Record, frozen=True):
    """`export` is for a file that came ready-built, which has not been through that step."""

    format: str
    hardware: Device
    export: ExportSettings | None = None


class PredictSettings(Record, frozen=True):
    setup: Setup
    corruption: Corruption | None = None


class TimeSettings(Record, frozen=True):
    setup: Setup
    warmup: int
    iterations: int


class Health(Record, frozen=True):
    """What else the machine did during a timing, under the names of the comparison's columns."""

    other_cpu_load: float
    gpu_clock_mhz: float | None
    gpu_throttled: bool | None
    gpu_other_processes: int | None
    gpu_energy_mj: float | None
    gpu_memory_mb: float | None
    temperature_c: float | None = None
    throttled: bool | None = None


class Iteration(Record, frozen=True, array_like=True):
    """One timed iteration."""

    file: str
    preprocess_ms: float
    inference_ms: float
    postprocess_ms: float

    @property
    def total_ms(self) -> float:
        return self.preprocess_ms + self.inference_ms + self.postprocess_ms


STAGES = Iteration.__struct_fields__[1:]


class Timing(Record, frozen=True):
    """`started` and `finished` are seconds since 1970. Each of the `warnings` makes the figures doubtful.

    `is_busy` says that other processes competed with it, and `has_drifted` that its speed changed as it went.
    `shares_cpus` says that a server on this machine did its work, whose load cannot be told from any other.
    """

    samples: list[Iteration]
    machine: Machine
    health: Health
    warnings: list[str]
    threads: int
    warmup: int
    started: float
    finished: float
    peak_memory_mb: float
    setup: Setup
    is_busy: bool = False
    has_drifted: bool = False
    load_ms: float | None = None
    cuda_graphs: bool | None = None
    accelerator_share: float | None = None
    shares_cpus: bool = False

    @property
    def is_disturbed(self) -> bool:
        """A GPU that throttles steadily would do so in deployment too."""
        return self.is_busy or self.has_drifted


RESIZE = Step("detbench.measure.artifacts.resize", ResizeSettings, Card, "artifacts")
EXPORT = Step("detbench.measure.artifacts.export", ExportSettings, Card, "artifacts")
CONVERT = Step("detbench.measure.artifacts.convert", ConvertSettings, Card, "artifacts")
REBATCH = Step("detbench.measure.artifacts.rebatch", RebatchSettings, Card, "artifacts")
BUILD_ENGINE = Step("detbench.measure.artifacts.build_engine", BuildSettings, Card, "artifacts")
PREDICT = Step("detbench.measure.predict", PredictSettings, Provenance, "predictions")
TIME = Step("detbench.measure.time", TimeSettings, Timing, "timings")


class HeadToHeadSettings(Record, frozen=True):
    """`artifact_of` has, for each timing, the index of its artifact. Results of another `method` are not reused."""

    artifact_of: list[int]
    seconds: float | None
    seed: int
    method: str


class TimingGroup(Record, frozen=True):
    """Runs that took turns. `ms[round][run]` holds the total time of each image of that turn.

    `is_busy` says that other processes competed for the CPUs.
    """

    runs: list[str]
    ms: list[list[list[float]]]
    started: float
    is_busy: bool = False


class HeadToHead(Record, frozen=True):
    """`left_out` says why a run is in no group."""

    groups: list[TimingGroup]
    left_out: dict[str, str]
    method: str


def timed_run_id(timing: Path | str) -> str:
    """A run enters as its own finished timing, so whatever retimes it also takes it out of its groups."""
    return file_sha256(Path(timing, RECEIPT))[:16]


HEAD_TO_HEAD = Step(
    "detbench.measure.head_to_head.head_to_head", HeadToHeadSettings, HeadToHead, "timings", outlives_inputs=True
)


Scenario = Literal["SingleStream", "Offline", "Server"]
Status = Literal["ok", "skipped", "failed"]


class Camera(Record, frozen=True):
    fps: float
    p95_ms: float


class Trials(Record, frozen=True):
    """What one job measures."""

    batch_size: int
    workers: int
    scenarios: list[Scenario]
    camera: Camera | None = None


class ThroughputSettings(Record, frozen=True):
    """`seconds` is the least that each trial lasts."""

    setup: Setup
    trials: Trials
    seconds: float
    warmup: int
    seed: int


class ThroughputRow(Record, frozen=True, kw_only=True):
    """One row for each run, scenario, batch size and number of workers."""

    scenario: Scenario
    """LoadGen's `SingleStream`, `Offline` or `Server`: see [load.md](load.md)"""
    batch_size: int
    workers: int

    status: Status = "ok"
    """`ok`, `skipped` or `failed`"""
    images_per_s: float | None = None
    """from file to boxes"""
    mean_ms: float | None = None
    p50_ms: float | None = None
    p90_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    """latency with queueing; in Offline, every image waits from the start"""
    limit_ms: float | None = None
    """the p95 that Server had to hold"""
    images: int | None = None

    valid: bool | None = None
    """LoadGen's verdict on this trial, which is not an MLPerf submission"""
    note: str | None = None
    """why it was not measured or is invalid, and any warning"""


class CameraRow(Record, frozen=True, kw_only=True):
    """One row for each run, batch size, number of workers and number of cameras tried."""

    batch_size: int
    workers: int

    fps: float
    limit_ms: float
    """the config's `fps` and `p95_ms`"""
    status: Status = "ok"
    streams: int | None = None
    frames: int | None = None

    p50_ms: float | None = None
    p95_ms: float | None = None
    """from a frame's arrival to its boxes"""
    holds: bool | None = None
    """whether the p95 held, with no growing backlog"""
    note: str | None = None
    """why not, and any warning"""
    video: str | None = None
    """the video that the frames were decoded from; null where they were the dataset's image files"""


class Throughput(Record, frozen=True):
    """Each of the `warnings` makes the figures doubtful."""

    scenarios: list[ThroughputRow]
    cameras: list[CameraRow]
    warnings: list[str]


THROUGHPUT = Step("detbench.measure.load.throughput", ThroughputSettings, Throughput, "timings")

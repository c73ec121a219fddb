"""The settings and results of the steps that make and run artifacts. The planner imports this, so it stays light."""

from typing import Literal

from detbench.base.records import Record
from detbench.jobs.steps import Step
from detbench.models.card import Card
from detbench.models.steps import Machine, Provenance


class Device(Record, frozen=True):
    """The part of a hardware entry that decides a result."""

    device: str = "cpu"
    expect: str | None = None
    cuda_graphs: bool = False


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


class Sample(Record, frozen=True, array_like=True):
    """One timed iteration."""

    file: str
    preprocess_ms: float
    inference_ms: float
    postprocess_ms: float

    @property
    def total_ms(self) -> float:
        return self.preprocess_ms + self.inference_ms + self.postprocess_ms


STAGES = Sample.__struct_fields__[1:]


class Timing(Record, frozen=True):
    """`started` and `finished` are seconds since 1970. Each of the `warnings` makes the figures doubtful.

    `is_busy` says that other processes competed with it, and `has_drifted` that its speed changed as it went.
    """

    samples: list[Sample]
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

    @property
    def is_disturbed(self) -> bool:
        """A GPU that throttles steadily would do so in deployment too."""
        return self.is_busy or self.has_drifted


RESIZE = Step("resize", "detbench.measure.artifacts.resize", ResizeSettings, Card)
EXPORT = Step("export", "detbench.measure.artifacts.export", ExportSettings, Card)
CONVERT = Step("convert", "detbench.measure.artifacts.convert", ConvertSettings, Card)
REBATCH = Step("rebatch", "detbench.measure.artifacts.rebatch", RebatchSettings, Card)
BUILD_ENGINE = Step("build_engine", "detbench.measure.artifacts.engine", BuildSettings, Card)
PREDICT = Step("predict", "detbench.measure.predict", PredictSettings, Provenance)
TIME = Step("time", "detbench.measure.timing", TimeSettings, Timing)

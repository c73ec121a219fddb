"""The settings and result of the throughput step. The planner imports this, so it stays light."""

from typing import Literal

from detbench.base.records import Record
from detbench.jobs.steps import Step
from detbench.measure.steps import Setup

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


class Throughput(Record, frozen=True):
    """Each of the `warnings` makes the figures doubtful."""

    scenarios: list[ThroughputRow]
    cameras: list[CameraRow]
    warnings: list[str]


THROUGHPUT = Step("throughput", "detbench.measure.load.step", ThroughputSettings, Throughput)

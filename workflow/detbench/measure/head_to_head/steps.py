"""The settings and result of the head-to-head step. The planner imports this, so it stays light."""

from pathlib import Path

from detbench.base.digests import file_sha256
from detbench.base.records import Record
from detbench.jobs.receipts import RECEIPT
from detbench.jobs.steps import Step


class HeadToHeadSettings(Record, frozen=True):
    """`artifact_of` has, for each timing, the index of its artifact. Results of another `method` are not reused."""

    artifact_of: list[int]
    seconds: float | None
    seed: int
    method: str


class Heat(Record, frozen=True):
    """Runs that were alive together. `ms[round][entrant]` holds the total time of each image of that turn.

    `is_busy` says that other processes competed for the CPUs.
    """

    entrants: list[str]
    ms: list[list[list[float]]]
    started: float
    is_busy: bool = False


class HeadToHead(Record, frozen=True):
    """`left_out` says why an entrant is in no heat."""

    heats: list[Heat]
    left_out: dict[str, str]
    method: str


def entrant_id(timing: Path | str) -> str:
    """A run enters as its own finished timing, so whatever retimes it also takes it out of its heats."""
    return file_sha256(Path(timing, RECEIPT))[:16]


HEAD_TO_HEAD = Step(
    "head_to_head", "detbench.measure.head_to_head.step", HeadToHeadSettings, HeadToHead, outlives_inputs=True
)

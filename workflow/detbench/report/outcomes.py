"""What became of a planned job."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from detbench.base.exits import MESSAGE_MARK
from detbench.base.progress import STALL_MARK
from detbench.jobs.steps import ERROR_MARK, SKIPPED, log_of
from detbench.report.manifest import JobOrigin

Jobs = Mapping[str, JobOrigin]


class Shortfall(NamedTuple):
    status: Literal["skipped", "failed"]
    reason: str


def last_words(log: Path) -> str:
    if not log.exists():
        return "it did not start; see Snakemake's log, in .snakemake/log"
    for line in reversed(log.read_text(errors="replace").splitlines()):
        if ERROR_MARK in line:
            return line.partition(ERROR_MARK)[2]
        if line.startswith(MESSAGE_MARK):
            return line.removeprefix(MESSAGE_MARK)
        if STALL_MARK in line:
            return f"it made no progress for `benchmark.stall_seconds`, and was stopped; {log} shows where it stood"
    return f"it crashed or was killed; see {log}"


def shortfall(folder: str, jobs: Jobs) -> Shortfall | None:
    """None if the job has its results. Else why not, traced to the first job in its chain that failed."""
    if Path(folder, SKIPPED).exists():
        return Shortfall("skipped", Path(folder, SKIPPED).read_text("utf-8"))
    if Path(folder).exists():
        return None
    job = jobs[folder]
    for earlier in job.inputs:
        if cause := shortfall(earlier, jobs):
            return cause
    log, step = Path(log_of(folder)), job.rule.replace("_", " ")
    if not log.exists():
        return Shortfall("failed", f"{step} did not start: run the same command again")
    return Shortfall("failed", f"{step} failed: {last_words(log)}")

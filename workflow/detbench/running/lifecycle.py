"""What happens to a run's folder as a run begins, goes on and ends."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import psutil

from detbench.base.processes.interrupts import PASSED_ON
from detbench.config.builtin import PACKAGE
from detbench.engine.job_folders import PLAN, RESULTS
from detbench.engine.locks import claim_folder
from detbench.engine.steps import interruption_mark, log_of
from detbench.plan.planning import Plan, Planner
from detbench.results.files import SUMMARY
from detbench.results.manifest import MANIFEST
from detbench.running.folder import LINKED_CODE, STAMPS, RunFolder
from detbench.running.progress import DueJob
from detbench.storage.files import replacing

if TYPE_CHECKING:
    from detbench.running.display import JobDisplay

GRACE_SECONDS = 2.0
_interrupted = threading.Event()
was_interrupted = _interrupted.is_set
LAUNCHER_VARIABLE = "DETBENCH_COMMAND"
RETIME_VARIABLE = "DETBENCH_RETIME"
CLOSING_JOBS = {"compare": "merge the results", "report": "write the report"}
CONDA_PYTHON = ["env", f"PYTHONPATH={LINKED_CODE}", "python"]


def _jobs(*modules: str) -> list[psutil.Process]:
    jobs = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            jobs += [child] if set(modules).intersection(child.cmdline()) else []
    return jobs


def _end_jobs(jobs: list[psutil.Process]) -> None:
    """Ask first, so that they clean up. Then insist until the process exits: a queued step may yet start."""
    number = PASSED_ON
    while True:
        for job in jobs:
            with contextlib.suppress(psutil.Error):
                job.send_signal(number)
        time.sleep(GRACE_SECONDS)
        number, jobs = signal.SIGKILL, _jobs("detbench.step")


def _interrupt(number: int, _: object) -> None:
    """Ctrl-C again cuts the ending short."""
    if not was_interrupted():
        _interrupted.set()
        jobs = _jobs("detbench.step", "detbench.report.compare", "detbench.report.report")
        threading.Thread(target=_end_jobs, args=[jobs], daemon=True).start()
    elif number == signal.SIGTERM:
        return
    raise KeyboardInterrupt


def end_on_signals() -> bool:
    """Snakemake's own handler waits for every running job, and a container's first process has none at all."""
    if is_possible := threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _interrupt)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, _interrupt)
    return is_possible


@cache
def show_summary(results: Path) -> None:
    """Print the closing table, once."""
    if (results / SUMMARY).exists():
        print((results / SUMMARY).read_text("utf-8"), end="", flush=True)


def has_results(plan: Plan) -> bool:
    return not plan.unread and (STAMPS / plan.key).exists()


class LiveRun:
    """Making one locks the folder, and takes down results that are not those of this plan."""

    def __init__(self, folder: RunFolder, planner: Planner, is_local: bool) -> None:
        claim_folder(Path.cwd().resolve())
        self._folder, self._planner = folder, planner
        self._published: set[str] = set()
        self._display: JobDisplay | None = None
        planner.renaming.settle()
        self._publish()
        if not has_results(planner.plan):
            folder.remove_stamps()
            folder.set_results_aside()
            if LAUNCHER_VARIABLE in os.environ:
                from detbench.running.display import open_display  # rich is slow to import

                self._display = open_display(is_local)
        if planner.plan.launch.conda:
            link_code()

    def _publish(self) -> None:
        """A cluster job reads the Snakefile again, and finds its job here."""
        for path, content in ((PLAN, self._planner.plan), (MANIFEST, self._planner.manifest)):
            with replacing(path) as partial:
                partial.write_bytes(msgspec.json.encode(content))
        for folder in self._planner.plan.jobs.keys() - self._published:
            if not os.path.exists(folder):  # so that an old failure is not given as this run's
                Path(log_of(folder)).unlink(missing_ok=True)
        self._published = set(self._planner.plan.jobs)

    def extend(self) -> None:
        if self._planner.extend():
            self._publish()

    def expect(self, folders: list[str], then_report: bool) -> None:
        """The jobs that the run's target needs, each after its inputs."""
        if not self._display:
            return
        plan, unread = self._planner.plan, set(self._planner.plan.unread)
        jobs = {str(folder): plan.jobs[folder] for folder in folders if not os.path.exists(folder)}
        due = {
            log_of(folder): DueJob(job.rule, job.label, tuple(map(log_of, job.input_paths)), folder in unread)
            for folder, job in jobs.items()
        }
        closing = {log_of(rule): DueJob(rule, label) for rule, label in CLOSING_JOBS.items() if then_report}
        self._display.expect(due | closing)

    def stop_display(self) -> None:
        if self._display:
            self._display.stop()

    def _ran_all_it_could(self) -> bool:
        """False after Ctrl-C, or where one failure stopped the other jobs."""
        jobs = self._planner.plan.jobs
        failed = [
            name for name in jobs if not os.path.exists(name) and all(map(os.path.exists, jobs[name].input_paths))
        ]
        logs = [Path(log_of(name)) for name in failed]
        return all(log.exists() and not interruption_mark(log).exists() for log in logs)

    def _time_the_rest_head_to_head(self) -> None:
        self._planner.leave_out_failed()
        self._publish()
        plan = self._planner.plan
        for folder in itertools.chain(*self._planner.manifest.timing_groups):
            if not (os.path.exists(folder) or os.path.exists(log_of(folder))):
                job = plan.jobs[folder]
                words = [*job.arguments(plan.stall_seconds), "--output", folder, "--log", log_of(folder)]
                subprocess.run(
                    [sys.executable, "-m", "detbench.step", *words],
                    env=os.environ | {"OMP_NUM_THREADS": str(job.allocation.threads)},
                    check=False,
                )

    def report_what_finished(self, may_time_here: bool) -> None:
        """Snakemake runs no job whose input failed, so after a failure this runs the last ones, leaving no stamp."""
        self.stop_display()
        self.extend()
        self._folder.remove_stamps()
        if was_interrupted() or not self._ran_all_it_could():
            self._planner.mark_interrupted()
            self._publish()
        elif may_time_here:
            self._time_the_rest_head_to_head()
        for step in (["detbench.report.compare", "--manifest", str(MANIFEST)], ["detbench.report.report"]):
            if subprocess.run([sys.executable, "-m", *step, "--results", RESULTS], check=False).returncode:
                break


def link_code() -> None:
    """So that a conda environment runs the code that was hashed: the package, and its metadata for the entry points."""
    record = next(file for file in metadata.files("detbench") or () if file.name == "entry_points.txt")
    LINKED_CODE.mkdir(exist_ok=True)
    for name, target in (("detbench", PACKAGE), ("detbench.dist-info", Path(record.locate()).parent)):
        (LINKED_CODE / name).unlink(missing_ok=True)
        (LINKED_CODE / name).symlink_to(target)

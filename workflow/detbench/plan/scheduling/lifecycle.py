"""What happens to a run's folder as a run begins, goes on and ends."""

import itertools
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from detbench.base.locks import claim_folder
from detbench.jobs.steps import INTERRUPTED, log_of
from detbench.plan.planning import Plan, Planner
from detbench.plan.run_folder import PLAN, RESULTS, STAMPS, RunFolder
from detbench.plan.scheduling.conda import link_code
from detbench.plan.scheduling.signals import was_interrupted
from detbench.plan.scheduling.tally import DueJob
from detbench.report.manifest import MANIFEST
from detbench.report.results import SUMMARY
from detbench.storage.files import replacing

if TYPE_CHECKING:
    from detbench.plan.scheduling.display import JobDisplay

LAUNCHER_VARIABLE = "DETBENCH_COMMAND"
RETIME_VARIABLE = "DETBENCH_RETIME"
CLOSING_JOBS = {"compare": "merge the results", "report": "write the report"}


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
                from detbench.plan.scheduling.display import open_display  # rich is slow to import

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
        return all(log.exists() and INTERRUPTED not in log.read_text(errors="replace") for log in logs)

    def _time_the_rest_head_to_head(self) -> None:
        self._planner.leave_out_failed()
        self._publish()
        plan = self._planner.plan
        for folder in itertools.chain(*self._planner.manifest.heats):
            if not (os.path.exists(folder) or os.path.exists(log_of(folder))):
                job = plan.jobs[folder]
                options = ["--log", log_of(folder), "--label", job.label, "--stall-seconds", str(plan.stall_seconds)]
                subprocess.run(
                    [sys.executable, "-m", "detbench.step", *job.arguments(folder), *options],
                    env=os.environ | {"OMP_NUM_THREADS": str(job.placement.threads)},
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
        for step in (["detbench.report.compare", "--manifest", str(MANIFEST)], ["detbench.report.page"]):
            if subprocess.run([sys.executable, "-m", *step, "--results", RESULTS], check=False).returncode:
                break

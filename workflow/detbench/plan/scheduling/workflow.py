"""What the rules ask of the plan. A job's wildcard ends in its hash, so it names one job whatever the rule."""

import inspect
import logging
import math
import os
import shlex
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from snakemake.io import IOFile, ancient, checkpoint_target

from detbench.base.cpus import available_cpus
from detbench.base.errors import UserError
from detbench.base.exits import stopping_on_error
from detbench.base.telemetry import turn_telemetry_off
from detbench.base.urls import hide_secrets
from detbench.config.builtin import PRESETS
from detbench.config.load import load_config
from detbench.plan.extras import check_extras
from detbench.plan.jobs import Job
from detbench.plan.planning import Launch, Plan, Planner
from detbench.plan.run_folder import PENDING_STAMP, PLAN, RESULTS, STAMPS, RunFolder
from detbench.plan.scheduling import conda
from detbench.plan.scheduling.chatter import explain_full_disk
from detbench.plan.scheduling.lifecycle import LAUNCHER_VARIABLE, RETIME_VARIABLE, LiveRun, has_results, show_summary
from detbench.plan.scheduling.signals import end_on_sigterm
from detbench.plan.scheduling.slurm import gpu_request
from detbench.report.manifest import MANIFEST
from detbench.report.results import TABLE_FILES, scene_table, split_table
from detbench.step import STEPS

T = TypeVar("T")
# A timing job takes the whole of this counted resource, and any other job 1 of it, so none overlaps it.
WHOLE_MACHINE = 1000
CHECKPOINTS = tuple(rule for rule, step in STEPS.items() if step.reads_user_files)
ESTIMATE = (
    "Some datasets or models have not been read yet, so the jobs after them are an estimate: "
    "one shard a dataset, and nothing reused."
)


def _with_signature(function: Callable[..., T]) -> Callable[..., T]:
    """Snakemake asks each function for its signature several times a job, which would slow a large dry run."""
    vars(function)["__signature__"] = inspect.signature(function)
    return function


class WorkflowPlan:
    manifest = str(MANIFEST)

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        turn_telemetry_off()
        logging.raiseExceptions = False  # on a full disk, every line of Snakemake's log would print a traceback
        if "machine" not in workflow.global_resources:
            workflow.register_resource("machine", WHOLE_MACHINE)
        self._workflow = workflow
        self._planner: Planner | None = None
        self._by_wildcard: dict[str, Job] = {}
        with stopping_on_error():
            if workflow.is_main_process:
                self._planner = self._make_planner(config)
            else:
                self._published = msgspec.json.decode(PLAN.read_bytes(), type=Plan)
        # Which plan the results belong to may be known only once everything has been read.
        self.stamp = str(PENDING_STAMP if self._plan.unread else STAMPS / self._plan.key)

    def _make_planner(self, module_config: Mapping[str, Any]) -> Planner:
        workflow, modifier = self._workflow, self._workflow.modifier
        if modifier.path_modifier.prefix or modifier.path_modifier.modifies_prefixes:
            raise UserError("the module writes to work/ and results/, and takes no `prefix` or `replace_prefix`.")
        if modifier.is_main_snakefile():
            explain_full_disk()
            files = [Path(file) for file in workflow.overwrite_configfiles] or [PRESETS["demo"]]
            overrides, origin = workflow.config_settings.config, "the command line"
        else:
            files, overrides, origin = [], module_config, "the module's `config`"
        config = load_config(files, overrides, origin)
        launch = Launch(
            cores=workflow.resource_settings.cores or available_cpus(),
            conda=any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method),
            config_files=[] if overrides else [os.path.relpath(file) for file in files],
        )
        check_extras(config, launch.conda)
        command = os.environ.get(LAUNCHER_VARIABLE) or shlex.join(["snakemake", *hide_secrets(sys.argv[1:])])
        self._folder = RunFolder(Path(), config)
        return Planner(self._folder, config, launch, bool(os.environ.get(RETIME_VARIABLE)), command)

    @property
    def _plan(self) -> Plan:
        return self._planner.plan if self._planner else self._published

    @cached_property
    def _live_run(self) -> LiveRun | None:
        """Settled when Snakemake first asks for a job: only then is it known whether jobs will run.

        It cannot wait for `onstart`, which Snakemake does not call for a module.
        """
        if not self._planner:
            return None
        if not has_results(self._plan):
            # A parent workflow whose own outputs exist would not ask for the tables again.
            self._workflow.dag.forcefiles.add(self.stamp)
        if self._workflow.executor_plugin and not self._workflow.dryrun:
            live_run = LiveRun(self._folder, self._planner, self._workflow.local_exec)
            self._keep_finished_jobs()
            return live_run
        if self._workflow.dryrun and self._plan.unread:
            print(ESTIMATE, file=sys.stderr)
        self._planner.estimate()
        return None

    def _keep_finished_jobs(self) -> None:
        """A job's folder is whole once it exists, even if a kill or a full disk kept Snakemake from recording that.

        Snakemake would take it for incomplete, and delete it while the planner reads it.
        """
        if has_results(self._plan):
            return
        persistence = self._workflow.persistence
        for folder in map(IOFile, filter(os.path.exists, self._plan.jobs)):
            if not persistence.metadata(folder):
                persistence.cleanup_metadata(folder)

    @stopping_on_error()
    def _latest_plan(self) -> Plan:
        if self._live_run:
            self._live_run.extend()
        return self._plan

    def _job(self, wildcards: Any) -> Job:
        if wildcards.job not in self._by_wildcard:
            self._by_wildcard = {os.path.basename(folder): job for folder, job in self._latest_plan().jobs.items()}
        return self._by_wildcard[wildcards.job]

    def _of_job(self, read: Callable[[Job], T]) -> Callable[[Any], T]:
        return _with_signature(lambda wildcards: read(self._job(wildcards)))

    def jobs(self, *rules: str, after: tuple[str, ...] = CHECKPOINTS) -> Callable[[Any], list[str]]:
        """The jobs of these rules, or else the last of every chain. Snakemake asks again `after` each checkpoint.

        The jobs behind them are named too, if they have finished or may do so at any moment. Where one that is due
        has its output, as after a kill, Snakemake drops whatever depends on it only through an `ancient` input, and
        would end with nothing made.
        """

        def folders(wildcards: Any) -> list[str]:
            plan = self._latest_plan()
            unread, wanted = set(plan.unread), []
            needed: set[str] = set()
            for name, job in reversed(plan.jobs.items()):
                is_target = job.rule in after or (job.rule in rules if rules else name not in needed)
                if is_target or name in needed:
                    needed.update(job.input_paths)
                    if is_target or self._live_run or os.path.exists(name):
                        wanted.append(checkpoint_target(name) if name in unread else name)
            if self._live_run:
                self._live_run.expect(wanted[::-1], then_report=not rules)
            return wanted[::-1]

        return folders

    def input(self, name: str) -> Callable[[Any], list[str]]:
        """Hashes and receipts decide what runs again, so file times must not, unless a rule is forced to run."""

        def paths(job: Job) -> list[str]:
            settings = self._workflow.dag_settings
            is_forced = settings.forcerun or settings.forceall
            return job.inputs.get(name, []) if is_forced else list(map(ancient, job.inputs.get(name, ())))

        return self._of_job(paths)

    def if_given(self, input: str, value: str, otherwise: str) -> Callable[[Any], str]:
        return self._of_job(lambda job: value if job.inputs.get(input) else otherwise)

    def setting(self, name: str) -> Callable[[Any], str]:
        return self._of_job(lambda job: job.settings[name])

    @property
    def python(self) -> list[str]:
        return conda.PYTHON if self._plan.launch.conda else [sys.executable]

    @property
    def step(self) -> Callable[[Any], list[str]]:
        """The start of the job's command."""
        runner, patience = [*self.python, "-m", "detbench.step"], ["--stall-seconds", f"{self._plan.stall_seconds:g}"]
        return self._of_job(lambda job: [*runner, job.rule, "--label", job.label, *patience])

    @property
    def threads(self) -> Callable[[Any], int]:
        return self._of_job(lambda job: job.placement.threads)

    @property
    def gpu(self) -> Callable[[Any], int]:
        return self._of_job(lambda job: job.placement.gpus)

    def _doubling(self, resource: str, base: float, each: float) -> Callable[[Any, int], int]:
        """A plain number under a profile's `default-resources` is the least that any job asks for."""
        default = (self._workflow.resource_settings.default_resources or {}).get(resource)
        least = default.value if default and not default.is_evaluable() and isinstance(default.value, int) else 0

        def amount(wildcards: Any, attempt: int) -> int:
            return max(least, math.ceil(base + each * self._job(wildcards).size)) << (attempt - 1)

        return _with_signature(amount)

    def mem_mb(self, base: int, each: float = 0) -> Callable[[Any, int], int]:
        """`each` is for every image of the job. It doubles on every retry."""
        return self._doubling("mem_mb", base, each)

    def minutes(self, base: int, each: float = 0) -> Callable[[Any, int], int]:
        """`each` is for every image, iteration or training step of the job. It doubles on every retry."""
        return self._doubling("runtime", base, each)

    def slurm(self, *flags: str) -> dict[str, Callable[[Any], str | None]]:
        """The job's partition and GPU type. Each is set only if it is needed, as it hides a profile's default."""
        resources: dict[str, Callable[[Job], str | None]] = {}
        if any(partition for partition, _ in self._plan.slurm_requests):
            resources["slurm_partition"] = lambda job: job.placement.slurm_partition
        requests = [gpu_request(gres) for _, gres in self._plan.slurm_requests]
        if any(request.gres for request in requests):
            resources["gres"] = lambda job: gpu_request(job.placement.gres).gres
        if flags or any(request.gpu_flag for request in requests):
            resources["slurm_extra"] = lambda job: " ".join(
                filter(None, [*flags, gpu_request(job.placement.gres).gpu_flag])
            )
        return {name: self._of_job(read) for name, read in resources.items()}

    @property
    def result_tables(self) -> list[str]:
        """All that the merge writes, so that it runs again when any is deleted."""
        names = (*TABLE_FILES, *map(split_table, self._plan.exported), *map(scene_table, self._plan.with_scenes))
        return [str(RESULTS / name) for name in names if name not in self._plan.inputs_in_results]

    def final_stamp(self, wildcards: Any) -> str:
        return str(STAMPS / self._plan.key)

    def begin(self) -> None:
        end_on_sigterm()

    def finish(self) -> None:
        if self._live_run:
            self._live_run.stop_display()
        show_summary(RESULTS.resolve())

    @stopping_on_error()
    def report_what_finished(self) -> None:
        if self._live_run:
            self._live_run.report_what_finished(self._workflow.local_exec and not self._plan.launch.conda)
        self.finish()

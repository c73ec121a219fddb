"""What the rules ask of the plan. A job's wildcard ends in its hash, so it names one job whatever the rule."""

import math
import os
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from detbench.base.errors import UserError
from detbench.base.processes.cpus import available_cpus
from detbench.base.processes.exits import stopping_on_error
from detbench.base.telemetry import turn_telemetry_off
from detbench.base.urls import as_typed
from detbench.config.builtin import PRESETS
from detbench.config.load import load_config
from detbench.data.steps import PREPARE_DATASET
from detbench.engine.job_folders import PLAN, RESULTS
from detbench.engine.jobs import Job
from detbench.engine.slurm import gpu_request
from detbench.engine.snakemake import NO_STORAGE_PROVIDER, Workflow, for_rules
from detbench.engine.steps import Stage
from detbench.plan.extras import check_extras
from detbench.plan.planning import Launch, Plan, Planner
from detbench.results.files import TABLE_FILES, scene_table, split_table
from detbench.results.manifest import MANIFEST
from detbench.running.folder import PENDING_STAMP, STAMPS, RunFolder
from detbench.running.lifecycle import (
    CONDA_PYTHON,
    LAUNCHER_VARIABLE,
    RETIME_VARIABLE,
    LiveRun,
    end_on_signals,
    has_results,
    show_summary,
)
from detbench.step import STEPS

T = TypeVar("T")
# A timing job takes the whole of this counted resource, and any other job 1 of it, so none overlaps it.
WHOLE_MACHINE = 1000
CHECKPOINTS = tuple(rule for rule, step in STEPS.items() if step.reads_user_files)
ESTIMATE = (
    "Some datasets or models have not been read yet, so the jobs after them are an estimate: "
    "one shard a dataset, and nothing reused."
)


def _is_on(destination: str, job: Job) -> bool:
    return job.allocation.destination == destination


def _amount(takes: Callable[[Job], bool], job: Job) -> int:
    return int(takes(job))


class WorkflowPlan:
    manifest = str(MANIFEST)

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        turn_telemetry_off()
        self._workflow = Workflow(workflow)
        self._workflow.cap("machine", WHOLE_MACHINE)
        self._planner: Planner | None = None
        self._by_wildcard: dict[str, Job] = {}
        self._checked: set[bool] = set()
        with stopping_on_error():
            if self._workflow.is_cluster_job:
                self._published = msgspec.json.decode(PLAN.read_bytes(), type=Plan)
            else:
                self._planner = self._make_planner(config)
        if self._plan.boards:  # they are reached from here, and a cluster's node would only wait for them
            self._workflow.keep_here(lambda folder: bool((job := self._plan.jobs.get(folder)) and job.allocation.board))
        # Which plan the results belong to may be known only once everything has been read.
        self.stamp = str(PENDING_STAMP if self._plan.unread else STAMPS / self._plan.key)

    def _make_planner(self, module_config: Mapping[str, Any]) -> Planner:
        workflow = self._workflow
        if workflow.has_storage_provider:
            raise UserError(NO_STORAGE_PROVIDER)
        if workflow.has_prefix:
            raise UserError("the module writes to work/ and results/, and takes no `prefix` or `replace_prefix`.")
        if workflow.is_module:
            files, overrides, origin = [], module_config, "the module's `config`"
        else:
            files, overrides = workflow.config_files or [PRESETS["demo"]], workflow.config_overrides
            origin = "the command line"
        config = load_config(files, overrides, origin)
        launch = Launch(
            cores=workflow.cores or available_cpus(),
            conda=workflow.uses_conda,
            config_files=[] if overrides else [os.path.relpath(file) for file in files],
        )
        self._config = config
        # Snakemake has changed folder by now, which leaves the shell's PWD as it was.
        command = os.environ.get(LAUNCHER_VARIABLE) or as_typed("snakemake", os.environ.get("PWD", os.getcwd()))
        self._folder = RunFolder(Path(), config)
        self._folder.open()
        return Planner(config, launch, self._folder.inputs, bool(os.environ.get(RETIME_VARIABLE)), command)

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
            self._workflow.force(self.stamp)
        if self._workflow.runs_jobs:
            live_run = LiveRun(self._folder, self._planner, self._workflow.runs_here)
            if not has_results(self._plan):
                self._workflow.take_as_complete(filter(os.path.exists, self._plan.jobs))
            return live_run
        if self._workflow.is_dry and self._plan.unread:
            print(ESTIMATE, file=sys.stderr)
        self._planner.estimate()
        return None

    @stopping_on_error()
    def _check_extras(self, runs_models: bool) -> None:
        """A dry run only says what is missing, since it may be for another machine."""
        if not self._planner or runs_models in self._checked:
            return
        self._checked.add(runs_models)
        try:
            check_extras(self._config, self._workflow.uses_conda, runs_models)
        except UserError as error:
            if self._workflow.runs_jobs:
                raise
            print(f"Before a real run: {error}", file=sys.stderr)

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
        return for_rules(lambda wildcards: read(self._job(wildcards)))

    def jobs(self, stage: Stage | None = None) -> Callable[[Any], list[str]]:
        """The jobs of that stage, or else the last of every chain. Snakemake asks again after each checkpoint.

        The jobs behind them are named too, if they have finished or may do so at any moment. Where one that is due
        has its output, as after a kill, Snakemake drops whatever depends on it only through an `ancient` input, and
        would end with nothing made.
        """

        rules = {rule for rule, step in STEPS.items() if stage and step.stage == stage}
        after = (PREPARE_DATASET.rule,) if stage == "datasets" else CHECKPOINTS

        def folders(wildcards: Any) -> list[str]:
            self._check_extras(runs_models=stage != "datasets")
            plan = self._latest_plan()
            unread, wanted = set(plan.unread), []
            needed: set[str] = set()
            for name, job in reversed(plan.jobs.items()):
                is_target = job.rule in after or (job.rule in rules if rules else name not in needed)
                if is_target or name in needed:
                    needed.update(job.input_paths)
                    if is_target or self._live_run or os.path.exists(name):
                        wanted.append(self._workflow.checkpoint(name) if name in unread else name)
            if self._live_run:
                self._live_run.expect(wanted[::-1], then_report=not rules)
            return wanted[::-1]

        return folders

    def input(self, name: str) -> Callable[[Any], list[str]]:
        """Hashes and receipts decide what runs again, so file times must not."""
        return self._of_job(lambda job: self._workflow.ignoring_times(job.inputs.get(name, [])))

    def if_given(self, input: str, value: str, otherwise: str) -> Callable[[Any], str]:
        return self._of_job(lambda job: value if job.inputs.get(input) else otherwise)

    @property
    def python(self) -> list[str]:
        return CONDA_PYTHON if self._plan.launch.conda else [sys.executable]

    @property
    def step(self) -> Callable[[Any], list[str]]:
        """The job's command, with its inputs and settings."""
        return self._of_job(lambda job: [*self.python, "-m", "detbench.step", *job.arguments(self._plan.stall_seconds)])

    @property
    def threads(self) -> Callable[[Any], int]:
        return self._of_job(lambda job: job.allocation.threads)

    @property
    def gpu(self) -> Callable[[Any], int]:
        return self._of_job(lambda job: job.allocation.gpus)

    @property
    def whole_machine(self) -> Callable[[Any], int] | int:
        """For a timing. One on a board leaves this machine to other jobs."""
        if not self._plan.boards:
            return WHOLE_MACHINE
        return self._of_job(lambda job: WHOLE_MACHINE if job.allocation.threads else 1)

    def turns(self) -> dict[str, Callable[[Any], int]]:
        """A resource for each board, and for this machine's GPU, which takes one job at a time.

        `gpu` cannot serve: Snakemake enforces only a capped resource, and a cap would cut a request to Slurm.
        """
        takes: dict[str, Callable[[Job], bool]] = {
            f"board_{board.destination}": partial(_is_on, board.destination) for board in self._plan.boards
        }
        takes["local_gpu"] = lambda job: bool(job.allocation.gpus or job.allocation.gres) and self._workflow.runs_here
        for resource in takes:
            self._workflow.cap(resource, 1)
        return {resource: self._of_job(partial(_amount, takes[resource])) for resource in takes}

    def _doubling(self, resource: str, base: float, each: float) -> Callable[[Any, int], int]:
        """A profile's default is the least that any job asks for."""
        least = self._workflow.default_amount(resource)

        def amount(wildcards: Any, attempt: int) -> int:
            return max(least, math.ceil(base + each * self._job(wildcards).size)) << (attempt - 1)

        return for_rules(amount)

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
            resources["slurm_partition"] = lambda job: job.allocation.slurm_partition
        requests = [gpu_request(gres) for _, gres in self._plan.slurm_requests]
        if any(request.gres for request in requests):
            resources["gres"] = lambda job: gpu_request(job.allocation.gres).gres
        if flags or any(request.gpu_flag for request in requests):
            resources["slurm_extra"] = lambda job: " ".join(
                filter(None, [*flags, gpu_request(job.allocation.gres).gpu_flag])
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
        if end_on_signals():
            self._workflow.shield_jobs_from_ctrl_c()  # they hear of it from this process

    def finish(self) -> None:
        if self._live_run:
            self._live_run.stop_display()
        show_summary(RESULTS.resolve())

    @stopping_on_error()
    def report_what_finished(self) -> None:
        if self._live_run:
            self._live_run.report_what_finished(self._workflow.runs_here and not self._plan.launch.conda)
        self.finish()

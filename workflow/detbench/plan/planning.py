"""Plans a run in the current folder, from its config and from what the folder holds of earlier runs."""

import os
import time
from typing import Any

from msgspec.structs import replace

from detbench.base import progress
from detbench.base.digests import value_sha256
from detbench.base.records import Record
from detbench.base.urls import hide_secrets
from detbench.boards.board import Board
from detbench.config.builtin import PACKAGE, WORKFLOW_ROOT
from detbench.config.schema import Config
from detbench.data.sources.locations import data_dir
from detbench.engine.code_hashes import CodeHashes
from detbench.engine.failures import JobOrigin
from detbench.engine.hashes import FileHashes
from detbench.engine.jobs import Job
from detbench.engine.receipts import HASHES
from detbench.models.steps import TRAIN
from detbench.plan.datasets import DatasetPlanner
from detbench.plan.image_lists import Shards
from detbench.plan.inputs import named_inputs, with_files
from detbench.plan.jobs import PlanJobs
from detbench.plan.renaming import Renaming
from detbench.plan.requirements import check_class_names, stated_requirements
from detbench.plan.runs import DatasetRuns
from detbench.plan.sites import board_of
from detbench.plan.timing_groups import TimedVariant, TimingGroupPlanner
from detbench.results.manifest import TO_RETIME, Manifest
from detbench.results.migrations.weights import notice_of_earlier_weights, take_over_earlier_weights
from detbench.step import STEPS
from detbench.storage.documents import decode_json, read_text


class Launch(Record, frozen=True):
    """How a run was started, which is enough to plan it again. `config_files` are relative to the run's folder.

    There are none where any of the config came from elsewhere, such as another workflow.
    Unless its folder `is_kept`, no job is ever looked for again.
    """

    cores: int
    conda: bool = False
    config_files: list[str] = []
    data_dir: str = ""
    is_kept: bool = True


class Plan(Record, frozen=True):
    """`unread` are the jobs that have yet to read a dataset or a model. Until they have, later jobs are missing.

    `key` is the same for two plans that give the same results. `exported` names the datasets with a split, and
    `slurm_requests` holds each hardware entry's partition and GPU request. `seen` is what `Sites` found.
    """

    jobs: dict[str, Job]
    unread: list[str]
    key: str
    exported: list[str]
    inputs_in_results: list[str]
    slurm_requests: list[tuple[str | None, str | None]]
    stall_seconds: float
    launch: Launch
    with_scenes: list[str] = []
    boards: list[Board] = []
    seen: dict[str, Any] = {}


def _disturbed_timings() -> list[str]:
    if not TO_RETIME.exists():
        return []
    return decode_json(read_text(TO_RETIME), TO_RETIME, list[str], "a list of jobs")


class Planner:
    """Holds the `plan` and `manifest` as far as they can be known, and extends them as more is read."""

    plan: Plan
    manifest: Manifest

    def __init__(
        self,
        config: Config,
        launch: Launch,
        inputs_in_results: list[str],
        retime: bool = False,
        command: str = "",
        asks_servers: bool = True,
    ) -> None:
        self._config, self._command, self._started = config, command, time.time()
        self._inputs_in_results = inputs_in_results
        self._launch = replace(launch, data_dir=str(data_dir()))
        hashes = FileHashes(HASHES)
        code = CodeHashes(hashes, hashes.of(WORKFLOW_ROOT / "envs") if launch.conda else None, launch.is_kept)
        self._jobs = PlanJobs(hashes, code, ["time", "throughput"] if retime else _disturbed_timings(), asks_servers)
        self._jobs.sites.connect(config.hardware.values())
        take_over_earlier_weights(self._jobs)
        self._notice = notice_of_earlier_weights()
        templates = hashes.of(PACKAGE / "report" / "html" / "templates")
        self._report_code = [code.of("detbench.report.compare", "detbench.report.report"), templates]
        shards = Shards(config.benchmark.shard_images)
        self._datasets = [
            DatasetPlanner(self._jobs, shards, name, config.datasets[name], config.protocol)
            for name in config.benchmark.datasets
        ]
        self._inputs = named_inputs(config, launch.config_files, self._datasets, hashes)
        self.renaming = Renaming({dataset.name: dataset.marks for dataset in self._datasets})
        self.renaming.copy_memory()
        self._plan_round(is_estimating=False)

    def extend(self) -> bool:
        """Plan on from whatever has been read since. False if nothing has."""
        if has_news := any(map(os.path.exists, self.plan.unread)):
            self._plan_round(is_estimating=False)
        return has_news

    def estimate(self) -> None:
        """Plan past what is unread, as if each dataset were one shard and each model new. For looking at only."""
        if self.plan.unread:
            self._plan_round(is_estimating=True)

    def leave_out_failed(self) -> None:
        """Plan head-to-head jobs that wait for no unfinished timing."""
        self._plan_round(is_estimating=False, has_failed=True)

    def mark_interrupted(self) -> None:
        self.manifest = replace(self.manifest, interrupted=True)

    def _unread(self) -> list[str]:
        jobs = self._jobs
        readers = (folder for folder, job in jobs.by_folder.items() if STEPS[job.rule].reads_user_files)
        return [folder for folder in readers if not jobs.was_there(folder)]

    def _timing_groups(self, entries: list[TimedVariant], has_failed: bool) -> list[list[str]]:
        """None is planned until all the runs are known, since each would need a group of its own."""
        are_all_known = has_failed or self._jobs.is_estimating or not self._unread()
        if not (self._config.benchmark.head_to_head and are_all_known):
            return []
        return TimingGroupPlanner(self._jobs, self._config).plan(
            [entry for entry in entries if entry.id or not has_failed]
        )

    def _plan_round(self, is_estimating: bool, has_failed: bool = False) -> None:
        jobs, config = self._jobs, self._config
        jobs.begin_round(is_estimating)
        check_class_names(config, [dataset.data for dataset in self._datasets])
        planners = [DatasetRuns(jobs, config, dataset, self._launch.cores) for dataset in self._datasets]
        runs = [run for planner in planners for run in planner.runs()]
        datasets = [planner.describe() for planner in planners]
        manifest = Manifest(
            config=hide_secrets(config.model_dump(exclude_unset=True)),
            protocol=config.protocol.model_dump(),
            requirements=stated_requirements(config),
            datasets=datasets,
            runs=runs,
            jobs={},
            inputs_in_results=self._inputs_in_results,
            pictures_mb=config.report.pictures_mb,
            timing_groups=self._timing_groups([entry for planner in planners for entry in planner.entries], has_failed),
            inputs=with_files(self._inputs, jobs.model_files),
        )
        self.plan = Plan(
            jobs=dict(jobs.by_folder),
            unread=self._unread(),
            key=value_sha256([manifest, self._report_code])[:16],
            exported=[dataset.name for dataset in self._datasets if dataset.spec.split],
            inputs_in_results=self._inputs_in_results,
            slurm_requests=[(entry.slurm_partition, entry.slurm_gres) for entry in config.hardware.values()],
            stall_seconds=config.benchmark.stall_seconds,
            launch=self._launch,
            with_scenes=[dataset.name for dataset in self._datasets if dataset.scenes],
            boards=[*filter(None, map(board_of, config.hardware.values()))],
            seen=dict(jobs.sites.seen),
        )
        origins = {
            folder: JobOrigin(job.rule, [path for path in job.input_paths if path in jobs.by_folder])
            for folder, job in jobs.by_folder.items()
        }
        self.manifest = replace(manifest, jobs=origins, command=self._command, started=self._started)
        jobs.hashes.save()
        due = {job.rule for folder, job in jobs.by_folder.items() if not jobs.was_there(folder)}
        if self._notice and TRAIN.rule in due and not is_estimating:
            progress.say(self._notice)
            self._notice = None

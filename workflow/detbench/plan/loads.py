"""The jobs that put a run under load: one for each batch size and number of workers."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

from msgspec.structs import replace as amend

from detbench.config.schema import Load, Protocol
from detbench.engine.jobs import Allocation, Content, Jobs
from detbench.measure.machine.nvml import visible_gpus
from detbench.measure.steps import THROUGHPUT, Camera, Scenario, ThroughputSettings, Trials
from detbench.plan.variants import Timeable, Variant
from detbench.results.manifest import PlannedLoad

TILES_IN_NO_BATCH = "a tiled run infers one tile at a time, so it takes no batch of images"


def _trials(load: Load) -> list[Trials]:
    """SingleStream and Server send one image at a time, so batch 1 has a job whatever `batch_sizes` says."""
    camera = Camera(load.streams.fps, load.streams.p95_ms) if load.streams else None

    def scenarios(size: int) -> list[Scenario]:
        offline: list[Scenario] = ["Offline"] if size in load.batch_sizes else []
        return ["SingleStream", *offline, "Server"] if size == 1 else offline

    pairs = itertools.product(sorted(load.workers), sorted({1, *load.batch_sizes}))
    return [Trials(size, workers, scenarios(size), camera) for workers, size in pairs]


def _with_gpus(allocation: Allocation, count: int) -> Allocation:
    """A hardware entry's request, such as `gpu:a100:1`, gets that count in place of its own."""
    if not (allocation.gres and count > 1):
        return amend(allocation, gpus=allocation.gpus * count)

    def counted(request: str) -> str:
        kind, _, own = request.rpartition(":")
        return f"{kind if own.isdigit() else request}:{count}" if request.partition(":")[0] == "gpu" else request

    return amend(allocation, gres=",".join(map(counted, allocation.gres.split(","))))


def _plan(jobs: Jobs, run: Timeable, single: Timeable, settings: ThroughputSettings, video: Content | None) -> str:
    trials, hardware = settings.trials, run.variant.hardware
    gpus = trials.workers if hardware.device == "cuda" else 0
    gpus_here = (
        list(visible_gpus().values())[:gpus] if gpus and not (hardware.slurm_partition or hardware.ssh) else None
    )
    return jobs.add(
        THROUGHPUT,
        f"{run.subject}, batch {trials.batch_size}, {trials.workers} worker{'s' if trials.workers > 1 else ''}",
        settings,
        run.inputs | {"single": single.artifact if trials.batch_size > 1 else None, "video": video},
        reads=video.sha256 if video else None,
        depends_on=[run.variant.environment, run.threads, gpus_here],
        modules=run.modules,
        allocation=_with_gpus(run.variant.allocation(run.threads), gpus),
        size=trials.workers * math.ceil(trials.batch_size / 8),
        is_shared=False,
    )


def plan_loads(
    jobs: Jobs, timeable: Callable[[Variant], Timeable], variant: Variant, load: Load | None, protocol: Protocol
) -> list[PlannedLoad]:
    file = load.streams.video if load and load.streams else None
    video = Content(file, jobs.hashes.of(file) or "") if file else None

    def planned(trials: Trials, seconds: float) -> PlannedLoad:
        if variant.tiling and trials.batch_size > 1:
            return PlannedLoad(trials, skipped=TILES_IN_NO_BATCH)
        run = timeable(replace(variant, batch_size=trials.batch_size))
        settings = ThroughputSettings(run.setup, trials, seconds, protocol.warmup, protocol.seed)
        return PlannedLoad(trials, _plan(jobs, run, timeable(variant), settings, video))

    return [planned(trials, load.seconds) for trials in _trials(load)] if load else []

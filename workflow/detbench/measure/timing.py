"""Step: time the three stages, batch 1, on real images."""

import gc
import itertools
import re
import resource
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detbench.base.cpus import job_threads
from detbench.base.locks import taking_turns
from detbench.base.progress import track
from detbench.data.images.image_table import listed_images
from detbench.data.images.pixels import read_image
from detbench.data.images.rows import ImageRow
from detbench.measure.drift import drift_warning
from detbench.measure.health import Watch
from detbench.measure.machine import MACHINE_LOCK, describe_machine
from detbench.measure.stages import StageClock
from detbench.measure.steps import Sample, Setup, TimeSettings, Timing
from detbench.measure.tiling import AnyPipeline, open_pipeline

MOST_TRIES = 3


def time_stages(pipeline: AnyPipeline, paths: list[str]) -> NDArray[np.float64]:
    """Milliseconds of each stage, a row for each path."""
    rows = []
    gc.collect()
    for path in track(paths, len(paths), "iterations"):
        clock = StageClock()
        pipeline.detect(read_image(path), clock.lap)
        rows.append(clock.nanoseconds)
    return np.array(rows, np.int64).reshape(-1, 3) / 1e6


def warm_up_paths(pipeline: AnyPipeline, rows: Iterable[ImageRow], count: int) -> list[str]:
    """At least `count` paths, and one of every input shape: a runtime tunes and allocates on each new one."""
    shapes = {row.path: pipeline.input_shapes(row.width, row.height) for row in rows}
    one_of_each = list({own: path for path, own in shapes.items()}.values())
    return one_of_each + list(itertools.islice(itertools.cycle(shapes), max(0, count - len(one_of_each))))


def _peak_memory_mb() -> float:
    # On Linux, ru_maxrss starts from the size of the process that launched this one.
    status = Path("/proc/self/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return int(peak[1]) * 1024 / 1e6
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _time_once(pipeline: AnyPipeline, timed: list[ImageRow], setup: Setup, threads: int, warmup: int) -> Timing:
    device = setup.hardware.device
    with Watch(device, threads) as watch:
        started = time.time()
        stages = time_stages(pipeline, [row.path for row in timed])
        finished = time.time()
    drift = drift_warning(stages)
    return Timing(
        samples=[Sample(row.file, *times) for row, times in zip(timed, stages.tolist(), strict=True)],
        machine=describe_machine(pipeline.format, device),
        health=watch.health(len(timed)),
        warnings=watch.warnings() + ([drift] if drift else []),
        threads=threads,
        warmup=warmup,
        started=started,
        finished=finished,
        peak_memory_mb=_peak_memory_mb(),
        setup=setup,
        is_busy=watch.is_busy,
        has_drifted=bool(drift),
    )


def run(output: Path, settings: TimeSettings, *, artifact: Path, dataset: Path, images: Path) -> Timing:
    """The first undisturbed try, else the last that only drifted, else the least busy. Never simply the fastest."""
    threads, sample, tries = job_threads(), listed_images(dataset, images), list[Timing]()
    timed = list(itertools.islice(itertools.cycle(sample), settings.iterations))
    with taking_turns(MACHINE_LOCK, "another run's timing"):
        pipeline = open_pipeline(artifact, settings.setup, threads)
        warm_up = warm_up_paths(pipeline, sample, settings.warmup)
        time_stages(pipeline, warm_up)
        for _ in range(MOST_TRIES):
            tries.append(_time_once(pipeline, timed, settings.setup, threads, len(warm_up)))
            if not tries[-1].is_disturbed:
                return tries[-1]
    drifting = [timing for timing in tries if not timing.is_busy]
    return drifting[-1] if drifting else min(tries, key=lambda timing: timing.health.other_cpu_load)

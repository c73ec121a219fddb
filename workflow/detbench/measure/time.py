"""Step: time the three stages, batch 1, on real images."""

import gc
import itertools
import os
import re
import resource
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import psutil
from msgspec.structs import replace
from numpy.typing import NDArray

from detbench.base.processes.cpus import job_threads
from detbench.base.processes.launcher import on_device
from detbench.base.progress import track
from detbench.data.images.pixels import Image, read_image
from detbench.data.images.rows import ImageRow
from detbench.data.images.verified import images_unchanged
from detbench.engine.locks import taking_turns
from detbench.measure.machine.drift import drift_warning
from detbench.measure.machine.health import Watch
from detbench.measure.machine.identity import MACHINE_LOCK, describe_machine
from detbench.measure.pipeline import StageClock
from detbench.measure.steps import Iteration, Setup, TimeSettings, Timing
from detbench.measure.tiling import AnyPipeline, open_pipeline
from detbench.models.card import Card
from detbench.runtimes import Format

MOST_TRIES = 3


class Frames:
    """Where a timing gets its pixels. `spare` images may warm it up, in place of the timed ones."""

    spare: Sequence[ImageRow] = ()
    tries = MOST_TRIES

    def read(self, row: ImageRow) -> Image:
        return read_image(row.path, row.pixel_range)

    def after(self, row: ImageRow, pipeline: AnyPipeline) -> None:
        """Off the clock, while the runtime still holds the image's outputs."""


FILES = Frames()


def time_stages(pipeline: AnyPipeline, images: list[ImageRow], frames: Frames = FILES) -> NDArray[np.float64]:
    """Milliseconds of each stage, a row for each image."""
    rows = []
    gc.collect()
    for image in track(images, len(images), "iterations"):
        clock = StageClock()
        pipeline.detect(frames.read(image), clock.lap)
        rows.append(clock.nanoseconds)
        frames.after(image, pipeline)
    return np.array(rows, np.int64).reshape(-1, 3) / 1e6


def warm_up_images(
    pipeline: AnyPipeline, rows: Iterable[ImageRow], count: int, spare: Iterable[ImageRow] = ()
) -> list[ImageRow]:
    """At least `count`, and one of every input shape: a runtime tunes and allocates on each new one."""
    shapes = {row: pipeline.input_shapes(row.width, row.height) for row in rows}
    one_of_each = list({own: row for row, own in shapes.items()}.values())
    others = itertools.chain(spare, itertools.cycle(shapes))
    return one_of_each + list(itertools.islice(others, max(0, count - len(one_of_each))))


def _peak_memory_mb() -> float:
    # On Linux, ru_maxrss starts from the size of the process that launched this one.
    status = Path("/proc/self/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return int(peak[1]) * 1024 / 1e6
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _seconds_since_start() -> float:
    """Of this process. On Linux psutil's figure may be a second off, as it counts from the boot's whole second."""
    if sys.platform == "linux" and (ticks := int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])):
        return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return float(time.time() - psutil.Process().create_time())


def _time_once(
    pipeline: AnyPipeline, timed: list[ImageRow], setup: Setup, threads: int, warmup: int, frames: Frames
) -> Timing:
    device, runtime = setup.hardware.device, pipeline.runtime
    shares_cpus = pipeline.format.backend.shares_cpus(pipeline.card)
    with Watch(device, threads, shares_cpus=shares_cpus) as watch:
        started = time.time()
        stages = time_stages(pipeline, timed, frames)
        finished = time.time()
    drift = drift_warning(stages)
    return Timing(
        samples=[Iteration(row.file, *times) for row, times in zip(timed, stages.tolist(), strict=True)],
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
        cuda_graphs=getattr(runtime, "replays_graph", False) if device == "cuda" else None,
        accelerator_share=getattr(runtime, "accelerator_share", None),
        shares_cpus=shares_cpus,
    )


def _steadiest(
    pipeline: AnyPipeline, timed: list[ImageRow], setup: Setup, threads: int, warmup: int, frames: Frames
) -> Timing:
    """The first undisturbed try, else the last that only drifted, else the least busy. Never simply the fastest."""
    tries = []
    for _ in range(frames.tries):
        tries.append(_time_once(pipeline, timed, setup, threads, warmup, frames))
        if not tries[-1].is_disturbed:
            return tries[-1]
    drifting = [timing for timing in tries if not timing.is_busy]
    return drifting[-1] if drifting else min(tries, key=lambda timing: timing.health.other_cpu_load)


def time_frames(settings: TimeSettings, artifact: Path, sample: list[ImageRow], frames: Frames) -> Timing:
    """`load_ms` leaves out the wait for the machine, and the hashing of the images."""
    starting, threads = _seconds_since_start(), job_threads()
    timed = list(itertools.islice(itertools.cycle(sample), settings.iterations))
    with taking_turns(MACHINE_LOCK, "another run's timing"), images_unchanged([*sample, *frames.spare]):
        began = time.perf_counter()
        pipeline = open_pipeline(artifact, settings.setup, threads)
        warm_up = warm_up_images(pipeline, sample, settings.warmup, frames.spare)
        pipeline.detect(frames.read(warm_up[0]))
        load_ms = 1000 * (starting + time.perf_counter() - began)
        time_stages(pipeline, warm_up[1:], frames)
        return replace(_steadiest(pipeline, timed, settings.setup, threads, len(warm_up), frames), load_ms=load_ms)


def time_run(settings: TimeSettings, artifact: Path, sample: list[ImageRow]) -> Timing:
    return time_frames(settings, artifact, sample, FILES)


def run(output: Path, settings: TimeSettings, *, artifact: Path, dataset: Path, images: Path) -> Timing:
    from detbench.data.images.image_table import listed_images  # a board has no Arrow

    backend, sample = Format.parse(settings.setup.format).backend, listed_images(dataset, images)
    with backend.unchanged(Card.load(artifact)):
        return on_device(time_run, backend.modules(settings.setup.hardware.device))(settings, artifact, sample)

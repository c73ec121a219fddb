"""Step: put one batch size and one number of workers under load."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace as amend

from detbench.base.errors import Skip
from detbench.base.processes.cpus import job_threads
from detbench.base.processes.launcher import on_device
from detbench.data.images.rows import ImageRow
from detbench.data.images.verified import images_unchanged
from detbench.data.images.video import Video
from detbench.engine.locks import taking_turns
from detbench.engine.receipts import as_planned
from detbench.measure.load import scenarios
from detbench.measure.load.cameras import CameraSearch, play
from detbench.measure.load.forecast import TRIALS_OF_A_SEARCH
from detbench.measure.load.loadgen import SINGLE_STREAM_QUERIES, LoadGen, import_loadgen
from detbench.measure.load.search import Queue
from detbench.measure.load.worker import Share, Task
from detbench.measure.load.workers import Workers, shares_for, started
from detbench.measure.machine.health import Watch
from detbench.measure.machine.identity import MACHINE_LOCK
from detbench.measure.steps import Camera, CameraRow, Throughput, ThroughputRow, ThroughputSettings
from detbench.models.card import Card
from detbench.models.detections import Detections
from detbench.models.outputs.agreement import MAY_DIFFER, differing_boxes
from detbench.runtimes import Format

FEWEST_CHECKED_IMAGES = 16
CAMERAS, VIDEO_OFFLINE = "cameras", "Offline on the video"


def check_batched(
    images: Sequence[ImageRow], alone: Sequence[Detections], batched: Sequence[Detections], conf: float, precision: str
) -> str | None:
    """A note if a few boxes differ, and `Skip` if more do."""
    differing = [
        differing_boxes(one, many, conf, precision, max(image.width, image.height))
        for image, one, many in zip(images, alone, batched, strict=True)
    ]
    if not any(differing):
        return None
    boxes = max(sum(len(found.scores) for found in side) for side in (alone, batched))
    worst = images[int(np.argmax(differing))].file
    text = f"in a batch, {sum(differing)} of {boxes} boxes are not those that the images get alone, as in {worst}"
    if sum(differing) > MAY_DIFFER * boxes:
        raise Skip(text)
    return text


Row = TypeVar("Row", ThroughputRow, CameraRow)


def _noted(rows: list[Row], notes: list[str | None]) -> list[Row]:
    return [amend(row, note="; ".join(filter(None, [row.note, *notes])) or None) for row in rows]


def _check_batches(workers: Workers, task: Task, single: Path, share: Share) -> str | None:
    """Every place of a batch is filled, in every worker."""
    count = max(FEWEST_CHECKED_IMAGES, task.batch_size * workers.count)
    with started(replace(task, artifact=single, batch_size=1, warmup=0), [share]) as reference:
        once = reference.detect(min(count, len(task.images)))
    order = [index % len(task.images) for index in range(count)]
    images, alone = [task.images[index] for index in order], [once[index] for index in order]
    precision = Format.parse(task.setup.format).precision
    return check_batched(images, alone, workers.detect(count), task.setup.conf, precision)


def _offline(workers: Workers, settings: ThroughputSettings, logs: Path, phase: str) -> tuple[ThroughputRow, Queue]:
    workers.forecast.begin(phase)
    row = scenarios.offline(LoadGen(workers, logs, settings.seconds, settings.seed), workers, settings.seconds)
    return row, Queue(workers.count, workers.batch_size, row.images_per_s or 0.0)


def _camera_phase(search: CameraSearch) -> dict[str, tuple[float, float]]:
    """No trial is needed of more frames than Offline took."""
    possible = math.ceil(search.queue.images_per_s / search.camera.fps) - 1
    trials = min(possible, 1 if search.guess in (0, possible) else TRIALS_OF_A_SEARCH)
    return {CAMERAS: (trials, search.seconds_of(max(1, search.guess)))}


def _phases(
    loadgen: LoadGen, queue: Queue, settings: ThroughputSettings, has_video: bool
) -> dict[str, tuple[float, float]]:
    """Those after Offline."""
    wanted, camera, seconds = settings.trials.scenarios, settings.trials.camera, settings.seconds
    phases: dict[str, tuple[float, float]] = {}
    if "SingleStream" in wanted or "Server" in wanted:
        phases["SingleStream"] = 1, max(seconds, SINGLE_STREAM_QUERIES * queue.service_seconds)
    if "Server" in wanted:
        limit_ms = camera.p95_ms if camera else scenarios.DEFAULT_LIMIT_IN_P95S * 1000 * queue.service_seconds
        tenths = scenarios.likely_tenths(queue, limit_ms)
        trials = 1 if tenths < scenarios.FEWEST_TENTHS else TRIALS_OF_A_SEARCH
        phases["Server"] = (
            trials,
            loadgen.server_seconds(queue.images_per_s * max(tenths, scenarios.FEWEST_TENTHS) / 10),
        )
    if has_video:
        phases[VIDEO_OFFLINE] = 1, scenarios.OFFLINE_SLACK * seconds
    return phases | (_camera_phase(CameraSearch(camera, queue, seconds, settings.seed)) if camera else {})


def _cameras(workers: Workers, settings: ThroughputSettings, camera: Camera, queue: Queue) -> list[CameraRow]:
    def begin(streams: int) -> None:
        workers.forecast.begin(CAMERAS, f"{streams:,} x {camera.fps:g} fps", search.seconds_of(streams))

    search = CameraSearch(camera, queue, settings.seconds, settings.seed, begin)
    workers.forecast.expect(_camera_phase(search))
    return search.trials(partial(play, workers))


def _measure(
    workers: Workers, settings: ThroughputSettings, logs: Path, video: str | None
) -> tuple[list[ThroughputRow], list[CameraRow]]:
    """Offline runs even where it was not asked for, as its rate scales the rest. `video` describes the cameras'."""
    wanted, camera = settings.trials.scenarios, settings.trials.camera
    loadgen, (offline, queue) = (
        LoadGen(workers, logs, settings.seconds, settings.seed),
        _offline(workers, settings, logs, "Offline"),
    )
    workers.forecast.expect(phases := _phases(loadgen, queue, settings, bool(video)))
    rows = {"Offline": offline}
    if "SingleStream" in phases:
        workers.forecast.begin("SingleStream")
        rows["SingleStream"] = loadgen.single_stream(4 * queue.images_per_s)
    if "Server" in wanted:
        limit_ms = camera.p95_ms if camera else scenarios.default_limit_ms(rows["SingleStream"])
        rows["Server"] = scenarios.server(loadgen, queue, limit_ms)
    if video:
        workers.plays_video = True
        _, queue = _offline(workers, settings, logs / "video", VIDEO_OFFLINE)
    cameras = _cameras(workers, settings, camera, queue) if camera else []
    return [rows[scenario] for scenario in wanted], [amend(row, video=video) for row in cameras]


def put_under_load(
    output: Path,
    settings: ThroughputSettings,
    artifact: Path,
    sample: list[ImageRow],
    single: Path | None,
    video: Path | None = None,
) -> Throughput:
    """`single` is the artifact that was scored, where `artifact` takes a batch."""
    import_loadgen()
    trials, threads, device = settings.trials, job_threads(), settings.setup.hardware.device
    task = Task(artifact, settings.setup, trials.batch_size, sample, settings.warmup, video)
    described = Video(video).description if video else None
    card, backend = Card.load(artifact), Format.parse(settings.setup.format).backend
    shares, notes = shares_for(trials.workers, threads, device), [card.batch_note]
    if trials.workers > threads:
        notes.append(f"{trials.workers} workers of one thread each are more than the job's {threads} CPU threads")
    with (
        taking_turns(MACHINE_LOCK, "another run's timing"),
        images_unchanged(task.images),
        started(task, shares) as workers,
    ):
        if single:
            notes.append(_check_batches(workers, task, single, shares[0]))
        with Watch(device, threads, workers.pids, [share.gpu for share in shares], backend.shares_cpus(card)) as watch:
            rows, cameras = _measure(workers, settings, output / "loadgen", described)
    warnings = watch.warnings()
    return Throughput(_noted(rows, [*notes, *warnings]), _noted(cameras, [*notes, *warnings]), warnings)


def run(
    output: Path,
    settings: ThroughputSettings,
    *,
    artifact: Path,
    dataset: Path,
    images: Path,
    single: Path | None = None,
    video: Path | None = None,
) -> Throughput:
    from detbench.data.images.image_table import listed_images  # a board has no Arrow

    backend = Format.parse(settings.setup.format).backend
    modules = [*backend.modules(settings.setup.hardware.device), "mlperf_loadgen"]
    sample = listed_images(dataset, images)
    with backend.unchanged(Card.load(artifact)), as_planned(str(video), lambda hashes: hashes.of(video or "")):
        return on_device(put_under_load, modules)(output, settings, artifact, sample, single, video)

"""What runs in a worker's process: threads that prepare images, and one that infers."""

import contextlib
import gc
import os
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from detbench.data.images.pixels import Image, read_image
from detbench.data.images.rows import ImageRow
from detbench.data.images.video import Video
from detbench.measure.load.overlap import Halves, halves_of
from detbench.measure.steps import Setup
from detbench.measure.tiling import open_pipeline
from detbench.measure.time import warm_up_images
from detbench.models.detections import Detections

FEWEST_WARM_UP_BATCHES = 2


@dataclass(frozen=True)
class Task:
    """What every worker runs. `warmup` counts images."""

    artifact: Path
    setup: Setup
    batch_size: int
    images: list[ImageRow]
    warmup: int
    video: Path | None = None


class Share(NamedTuple):
    """One worker's share of the machine. `gpu` is an entry for CUDA_VISIBLE_DEVICES."""

    threads: int
    gpu: str | None = None


class Request(NamedTuple):
    """`image` indexes the task's images. None asks for the next frame of its video."""

    id: int
    image: int | None


class Answer(NamedTuple):
    id: int
    boxes: Detections


def _read(row: ImageRow) -> Image:
    return read_image(row.path, row.pixel_range)


class _Inbox:
    """Each image is prepared from the moment that it is asked for."""

    def __init__(self, connection: Connection, halves: Halves[Any], task: Task, threads: int) -> None:
        self._connection, self._halves, self._task = connection, halves, task
        self._own = threading.local()
        self._preparers = ThreadPoolExecutor(threads)
        self._waiting: deque[tuple[int, Future[Any]]] = deque()
        self._has_work = threading.Condition()
        threading.Thread(target=self._receive, daemon=True).start()

    def _prepare(self, image: int | None) -> Any:
        """Each thread decodes the video in order, as each camera's decoder would."""
        if image is not None:
            return self._halves.prepare(_read(self._task.images[image]))
        if not hasattr(self._own, "video"):
            assert self._task.video
            self._own.video = Video(self._task.video)
        return self._halves.prepare(self._own.video.read())

    def _receive(self) -> None:
        with contextlib.suppress(EOFError, ConnectionError):
            while requests := self._connection.recv():
                with self._has_work:
                    for id, image in requests:
                        self._waiting.append((id, self._preparers.submit(self._prepare, image)))
                    self._has_work.notify()
        os._exit(1)  # the parent has gone

    def take(self, most: int) -> dict[int, Any]:
        """The oldest images, by their ids. It never waits for a batch to fill."""
        with self._has_work:
            self._has_work.wait_for(lambda: self._waiting)
            taken = [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]
        return {id: prepared.result() for id, prepared in taken}


def _open_warm(task: Task, share: Share) -> Halves[Any]:
    os.environ["OMP_NUM_THREADS"] = str(share.threads)
    if share.gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = share.gpu
    pipeline, size = open_pipeline(task.artifact, task.setup, share.threads), task.batch_size
    halves = halves_of(pipeline, size)
    images = warm_up_images(pipeline, task.images, max(task.warmup, FEWEST_WARM_UP_BATCHES * size))
    for start in range(0, len(images), size):
        halves.finish([halves.prepare(_read(row)) for row in images[start : start + size]])
    gc.collect()
    gc.freeze()  # or a collection would walk through every library's objects, in some frame's time
    return halves


def serve(connection: Connection, task: Task, share: Share) -> None:
    """Sends an empty list once it is warm, and then a list of `Answer`s for each inference."""
    halves = _open_warm(task, share)
    inbox = _Inbox(connection, halves, task, share.threads)
    connection.send([])
    while True:
        batch = inbox.take(task.batch_size)
        connection.send(list(map(Answer, batch, halves.finish(list(batch.values())))))

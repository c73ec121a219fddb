"""The worker processes, and the one queue that feeds them."""

import contextlib
import select
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from detbench.base.errors import Skip
from detbench.base.processes.launcher import Child, launched
from detbench.measure.load.forecast import Forecast
from detbench.measure.load.worker import Answer, Request, Share, Task, serve
from detbench.measure.machine.nvml import visible_gpus
from detbench.models.detections import Detections

IF_ONE_DIES = "Use fewer `workers` or smaller `batch_sizes`."


def shares_for(workers: int, threads: int, device: str) -> list[Share]:
    shares = [max(1, (threads + index) // workers) for index in reversed(range(workers))]
    gpus = visible_gpus() if device == "cuda" else {}
    if not gpus:  # where one is needed, opening the pipeline says so
        return list(map(Share, shares))
    if len(gpus) < workers:
        raise Skip(f"{workers} workers need {workers} GPUs, and this machine shows {len(gpus)}")
    if len(names := set(list(gpus.values())[:workers])) > 1:
        raise Skip(f"the GPUs differ ({', '.join(sorted(names))}): choose equal ones with CUDA_VISIBLE_DEVICES")
    return list(map(Share, shares, gpus))


@dataclass
class _Worker:
    """It holds the images that it was sent and has not answered."""

    child: Child
    most_held: int
    held: int = 0

    def fileno(self) -> int:
        return self.child.fileno()


class Workers:
    """Any thread may `submit`, while one collects. An image goes to the worker that holds the fewest."""

    def __init__(self, task: Task, workers: list[_Worker]) -> None:
        self.images, self.batch_size, self.count = len(task.images), task.batch_size, len(workers)
        self._workers, self.pids = workers, [worker.child.pid for worker in workers]
        self._queue: deque[Request] = deque()
        self._lock = threading.Lock()
        self.forecast = Forecast()
        # Whether each request is for the video's next frame, in place of its image.
        self.plays_video = False

    def _dispatch(self) -> None:
        while count := min(self.batch_size, len(self._queue)):
            worker = min(self._workers, key=lambda worker: worker.held)
            if worker.held + count > worker.most_held:
                return
            worker.held += count
            worker.child.send([self._queue.popleft() for _ in range(count)])

    def submit(self, requests: Iterable[Request]) -> None:
        with self._lock:
            self._queue.extend(Request(id, None if self.plays_video else image) for id, image in requests)
            self._dispatch()

    def collect(self, timeout: float | None = None) -> list[Answer]:
        """Whatever has finished, as soon as anything has. A worker's error is raised here."""
        answers: list[Answer] = []
        for worker in select.select(self._workers, (), (), timeout)[0]:
            answers += (own := worker.child.receive())
            with self._lock:
                worker.held -= len(own)
                self._dispatch()
            self.forecast.update(len(own))
        return answers

    def detect(self, count: int) -> list[Detections]:
        """The boxes of that many images, which go round from the first."""
        self.submit(Request(id, id % self.images) for id in range(count))
        found: dict[int, Detections] = {}
        while len(found) < count:
            found.update(self.collect())
        return [found[id] for id in range(count)]


@contextlib.contextmanager
def started(task: Task, shares: Sequence[Share]) -> Iterator[Workers]:
    """Warm workers, none of which outlives the block."""
    with contextlib.ExitStack() as stack:
        workers = []
        for share in shares:
            child = stack.enter_context(launched("a worker", serve, task, share, advice=IF_ONE_DIES))
            # One batch runs, while enough wait behind it to give each thread an image to prepare.
            batches = 1 + -(-share.threads // task.batch_size)
            workers.append(_Worker(child, batches * task.batch_size))
        for worker in workers:
            worker.child.receive()
        yield Workers(task, workers)

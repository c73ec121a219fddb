"""One run's live process, which is stopped whenever it is not its turn."""

import gc
import multiprocessing
import os
import signal
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

from detbench.base.children import leave_signals_to_parent
from detbench.base.errors import UserError, explain
from detbench.data.images.rows import ImageRow
from detbench.measure.steps import Timing

# The run's own timing has already warmed the disk cache and the GPU's clocks, and each turn begins untimed.
WARM_UP = 4


@dataclass(frozen=True)
class Entrant:
    id: str
    name: str
    artifact: Path
    timing: Timing

    @property
    def mean_ms(self) -> float:
        return sum(sample.total_ms for sample in self.timing.samples) / len(self.timing.samples)


def _serve(connection: Connection, entrant: Entrant, sample: list[ImageRow]) -> None:
    """Says when it is warm, and then answers each list of paths with their times."""
    leave_signals_to_parent()
    from detbench.measure.tiling import open_pipeline
    from detbench.measure.timing import time_stages, warm_up_paths

    try:
        pipeline = open_pipeline(entrant.artifact, entrant.timing.setup, entrant.timing.threads)
        time_stages(pipeline, warm_up_paths(pipeline, sample, WARM_UP))
        gc.freeze()  # the stopwatch collects garbage before each turn
        connection.send([])
        while True:
            connection.send(time_stages(pipeline, connection.recv()).sum(axis=1).tolist())
    except Exception as error:
        connection.send(explain(error))
        raise


class LiveEntrant:
    """Entering starts to load it. Being stopped, its runtime's threads cannot spin while another is timed."""

    def __init__(self, entrant: Entrant, sample: list[ImageRow]) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA and thread pools do not survive a fork
        self._name = entrant.name
        self._connection, self._theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._theirs, entrant, sample))

    def __enter__(self) -> Self:
        self._process.start()
        self._theirs.close()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    @property
    def pid(self) -> int:
        assert self._process.pid
        return self._process.pid

    def _answer(self, paths: list[str] | None = None) -> list[float]:
        try:
            if paths:
                self._connection.send(paths)
            answer: list[float] | str = self._connection.recv()
        except (EOFError, ConnectionError):
            answer = "its process died, perhaps for lack of memory"
        if isinstance(answer, str):
            raise UserError(
                f"{self._name} did not run beside the others: {answer.rstrip('.')}. "
                "`benchmark.head_to_head: false` times each run alone."
            )
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return answer

    def wait_until_warm(self) -> None:
        self._answer()

    def take_turn(self, paths: list[str]) -> list[float]:
        """Milliseconds for each image."""
        os.kill(self.pid, signal.SIGCONT)
        return self._answer(paths)

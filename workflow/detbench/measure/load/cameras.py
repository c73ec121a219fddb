"""How many cameras the workers hold. A camera is regular, so LoadGen's random arrivals would not stand for it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from detbench.measure.load.search import Queue, Seconds, most_that_hold
from detbench.measure.load.worker import Request
from detbench.measure.load.workers import Workers
from detbench.measure.steps import Camera, CameraRow

FEWEST_FRAMES = 200
LATE_SHARE = 0.05
# Cameras' clocks differ, so over hours their frames meet in every way. This much shows it within one trial.
DRIFT = 0.05
# Of a trial's length. An overload smaller than this is left to the comparison with Offline's rate.
BACKLOG_SHARE = 0.01
LONGEST_IDLE_SECONDS = 0.25

# From the frames' arrivals and the limit to the latencies of the first frames, or of all.
Play = Callable[[Seconds, float], Seconds]


def arrivals(streams: int, fps: float, seconds: float, seed: int) -> Seconds:
    """When the frames of unsynchronised cameras come, in order. Their mean rate is `fps`."""
    seconds = max(seconds, FEWEST_FRAMES / (streams * fps))
    rates = fps * (1 + DRIFT * (2 * np.arange(streams) + 1 - streams) / streams)
    phases = np.random.default_rng([seed, streams]).random((streams, 1))
    times = (phases + np.arange(math.ceil(seconds * rates[-1]))) / rates[:, None]
    return np.sort(times[times < seconds])


def play(workers: Workers, due: Seconds, limit: float) -> Seconds:
    """Latency counts from when a frame was due. No more are sent once too many have been late."""
    times, latencies = due.tolist(), np.empty_like(due)
    sent = answered = late = 0
    start = time.perf_counter()
    while (is_sending := sent < len(times) and late <= LATE_SHARE * len(times)) or answered < sent:
        wait = times[sent] - (time.perf_counter() - start) if is_sending else None
        if wait is not None and wait <= 0:
            workers.submit([Request(sent, sent % workers.images)])
            sent, wait = sent + 1, 0
        elif wait is not None and answered == sent and wait > LONGEST_IDLE_SECONDS:
            start, wait = start - (wait - LONGEST_IDLE_SECONDS), LONGEST_IDLE_SECONDS
        for answer in workers.collect(wait):
            latencies[answer.id] = latency = time.perf_counter() - start - times[answer.id]
            answered, late = answered + 1, late + (latency > limit)
    return latencies[:sent]


def backlog_grows(due: Seconds, latencies: Seconds) -> bool:
    """A queue that keeps up empties now and then, so its quickest frames stay as quick as at the start."""
    quarter = max(1, len(latencies) // 4)
    first, last = latencies[:quarter].min(), latencies[-quarter:].min()
    return bool(last - first > max(first, BACKLOG_SHARE * due[len(latencies) - 1]))


@dataclass(frozen=True)
class CameraSearch:
    camera: Camera
    queue: Queue
    seconds: float
    seed: int
    begin: Callable[[int], None] = lambda streams: None

    def seconds_of(self, streams: int) -> float:
        """Of a trial, in which long pauses are cut short."""
        rate = streams * self.camera.fps
        return max(self.seconds * rate, FEWEST_FRAMES) * min(
            1 / rate, LONGEST_IDLE_SECONDS + self.queue.service_seconds
        )

    def _trial(self, streams: int, play: Play) -> CameraRow:
        camera, queue = self.camera, self.queue
        row = CameraRow(
            batch_size=queue.batch_size, workers=queue.workers, fps=camera.fps, limit_ms=camera.p95_ms, streams=streams
        )
        if (rate := streams * camera.fps) >= queue.images_per_s:
            note = f"a backlog would grow at {rate:g} frames a second, as it can take {queue.images_per_s:.4g} at most"
            return replace(row, holds=False, note=note)
        self.begin(streams)
        due = arrivals(streams, camera.fps, self.seconds, self.seed)
        latencies = play(due, camera.p95_ms / 1000)
        p50, p95 = (1000 * np.percentile(latencies, (50, 95), method="inverted_cdf")).tolist()
        faults = ["the p95 was over the limit"] if p95 > camera.p95_ms else []
        faults += ["the backlog grew"] if backlog_grows(due, latencies) else []
        why_not = ", and ".join(faults) or None
        return replace(row, frames=len(latencies), p50_ms=p50, p95_ms=p95, holds=not faults, note=why_not)

    def _search(self, play: Play, guess: int) -> tuple[int, list[CameraRow]]:
        rows: dict[int, CameraRow] = {}

        def holds(streams: int) -> bool:
            rows[streams] = self._trial(streams, play)
            return bool(rows[streams].holds)

        most = most_that_hold(holds, guess, 1, int(self.queue.images_per_s / self.camera.fps) + 1)
        return most, [rows[streams] for streams in sorted(rows)]

    @cached_property
    def guess(self) -> int:
        """From the model of the queue."""
        silent, most = CameraSearch(self.camera, self.queue, self.seconds, self.seed), self.queue.images_per_s
        return silent._search(lambda due, _: self.queue.latencies(due), int(most / self.camera.fps))[0]

    def trials(self, play: Play) -> list[CameraRow]:
        """Among them are the most cameras that held, if any did, and one more, which did not."""
        return self._search(play, self.guess)[1]

"""Finds the highest load that holds, in few trials, since each takes many seconds."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]


def most_that_hold(holds: Callable[[int], bool], guess: int, least: int, most: int) -> int:
    """A load that held while the next did not, or `least` - 1. A right guess costs two trials."""
    held, failed = least - 1, most + 1
    load, step = min(max(guess, least), most), max(1, guess // 16)
    while failed - held > 1:
        held, failed = (load, failed) if holds(load) else (held, load)
        load = load + step if load == held else load - step
        step *= 2
        if not held < load < failed:
            load = (held + failed) // 2
    return held


@dataclass(frozen=True)
class Queue:
    """A model of the workers, which says where a search should start. No figure comes from it."""

    workers: int
    batch_size: int
    images_per_s: float

    @property
    def service_seconds(self) -> float:
        return self.workers * self.batch_size / self.images_per_s

    def latencies(self, arrivals: Seconds) -> Seconds:
        """A free worker takes all that waits, up to a batch, and a short batch costs as much as a full one."""
        service, free = self.service_seconds, [0.0] * self.workers
        done, first = np.empty_like(arrivals), 0
        while first < len(arrivals):
            start = max(free[0], arrivals[first])
            end = first + int(arrivals[first : first + self.batch_size].searchsorted(start, "right"))
            done[first:end], first = start + service, end
            heapq.heapreplace(free, start + service)
        return done - arrivals

"""Progress lines on standard error, plain enough for parallel jobs and cluster logs, and the limit on having none."""

import faulthandler
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TextIO, TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 10
# Setting the watchdog starts a thread, which is too slow to do for every image.
SECONDS_BETWEEN_RESETS = 1.0
STALL_MARK = "Timeout ("  # how faulthandler begins the stack that it logs
# Under the live display, a step's lines go to its log, where these marks tell them from its libraries' output.
TO_LOG_VARIABLE, NOTE_MARK, COUNT_MARK = "DETBENCH_PROGRESS_TO_LOG", "detbench note: ", "detbench progress: "

_terminal: TextIO | None = None
_note_prefix = _count_prefix = ""
_patience: float | None = None
_last_reset = 0.0


def speak_for_step(label: str) -> None:
    """Before standard error is sent to the step's log."""
    global _terminal, _note_prefix, _count_prefix
    if os.environ.pop(TO_LOG_VARIABLE, None):
        _note_prefix, _count_prefix = NOTE_MARK, COUNT_MARK
    else:
        _terminal, _note_prefix = os.fdopen(os.dup(2), "w"), f"  {label}: "
        _count_prefix = _note_prefix


@contextmanager
def libraries_silenced(label: str) -> Iterator[None]:
    """For steps that run in a command's own process. Only their progress is shown."""
    global _terminal, _note_prefix, _count_prefix
    streams = os.dup(1), os.dup(2)
    speak_for_step(label)
    try:
        with open(os.devnull, "w") as nowhere:
            for number in (1, 2):
                os.dup2(nowhere.fileno(), number)
        yield
    finally:
        for number, (stream, kept) in enumerate(zip((sys.stdout, sys.stderr), streams, strict=True), 1):
            stream.flush()
            os.dup2(kept, number)
            os.close(kept)
        _terminal, _note_prefix, _count_prefix = None, "", ""


def say(message: str) -> None:
    print(f"{_note_prefix}{message}", file=_terminal or sys.stderr, flush=True)


def say_how_far(message: str) -> None:
    """The live display shows only the latest of these."""
    print(f"{_count_prefix}{message}", file=_terminal or sys.stderr, flush=True)


def exit_when_stalled(seconds: float | None) -> None:
    """End the process once no meter has moved for that long. faulthandler does so even inside a C library."""
    global _patience, _last_reset
    _patience, _last_reset = seconds, time.monotonic()
    if seconds:
        faulthandler.dump_traceback_later(seconds + SECONDS_BETWEEN_RESETS, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


@contextmanager
def no_stall() -> Iterator[float | None]:
    """Time spent waiting for another process is no stall. Gives the limit that holds outside the block."""
    patience = _patience
    exit_when_stalled(None)
    try:
        yield patience
    finally:
        exit_when_stalled(patience)


def waiting_for(what: str) -> AbstractContextManager[object]:
    say(f"waiting for {what}")
    return no_stall()


class Meter:
    """Counts work done, and says so now and then."""

    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        self._total, self._unit, self._done = total, unit, done
        self._last_line = time.monotonic()

    def update(self, amount: int, detail: str = "") -> None:
        self._done += amount
        now = time.monotonic()
        if _patience and now - _last_reset >= SECONDS_BETWEEN_RESETS:
            exit_when_stalled(_patience)
        if now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say(detail)

    def say(self, detail: str = "") -> None:
        count = f"{self._done:,} of {self._total:,} {self._unit}" if self._total else f"{self._done:,} {self._unit}"
        say_how_far(f"{count}, {detail}" if detail else count)


def track(items: Iterable[T], total: int, unit: str) -> Iterator[T]:
    meter = Meter(total, unit)
    for item in items:
        yield item
        meter.update(1)


def rough_time(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"

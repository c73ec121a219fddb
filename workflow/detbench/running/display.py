"""Shows a run's progress: one live display on a terminal, and a plain line now and then in a pipe."""

import atexit
import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from detbench.base.progress import COUNT_MARK, NOTE_MARK, TO_LOG_VARIABLE
from detbench.engine.failures import cause_in_log
from detbench.engine.snakemake import JobEvents, consoles
from detbench.engine.steps import ERROR_MARK
from detbench.report.text.layout import printable
from detbench.running.progress import DueJob, RunProgress

MOST_RUNNING_SHOWN, BAR_WIDTH = 8, 24
SECONDS_BETWEEN_DRAWINGS, SECONDS_BETWEEN_PLAIN_LINES = 0.5, 15
# Drawing takes the processor from a job that is being timed.
TIMED_RULES, SECONDS_WHILE_TIMING = ("time", "head_to_head", "throughput", "build_engine"), 10
COUNT = re.compile(r"([\d,]+) of ([\d,]+) ")


class JobDisplay(JobEvents):
    """A step that `is_heard` prints its own lines, as one on a cluster cannot."""

    def __init__(self, is_heard: bool) -> None:
        super().__init__()
        self._is_heard = is_heard
        self._progress = RunProgress()
        self._guard = threading.RLock()
        self._last_line = time.monotonic()

    def expect(self, jobs: Mapping[str, DueJob]) -> None:
        with self._guard:
            self._progress.due.update(jobs)

    def job_started(self, log: str, rule: str) -> None:
        with self._guard, contextlib.suppress(OSError):  # a closed terminal must not end the run
            self._progress.start(log, rule, time.monotonic())
            self._started(log)

    def job_ended(self, log: str, has_failed: bool) -> None:
        with self._guard, contextlib.suppress(OSError):
            self._ended(log, has_failed)
            self._progress.end(log, time.monotonic(), has_failed)
            self._changed()

    def _say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def _started(self, log: str) -> None:
        pass

    def _ended(self, log: str, has_failed: bool) -> None:
        path = Path(log)
        if has_failed and not (self._is_heard and path.exists() and ERROR_MARK in path.read_text(errors="replace")):
            self._say(f"  {self._progress.due[log].label}: failed: {cause_in_log(path)}")

    def _changed(self) -> None:
        if (now := time.monotonic()) - self._last_line >= SECONDS_BETWEEN_PLAIN_LINES:
            self._last_line = now
            self._say(self._progress.sentence(now))


class LiveDisplay(JobDisplay):
    """The steps write their lines to their logs. Counts are shown in place, and notes above."""

    def __init__(self) -> None:
        super().__init__(is_heard=True)
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        self._read: dict[str, int] = {}
        self._stopped = False
        self._news = threading.Event()
        os.environ[TO_LOG_VARIABLE] = "1"
        atexit.register(self.stop)

    def _say(self, line: str) -> None:
        self._live.console.print(Text(printable(line)))

    def _lend_stderr(self) -> None:
        for handler in consoles():
            if handler.stream is not sys.stdout:
                handler.setStream(sys.stderr)

    def _started(self, log: str) -> None:
        self._read[log] = 0
        if not self._live.is_started:
            self._live.start()
            self._live.console.show_cursor()  # kill -9 would leave it hidden
            self._lend_stderr()
            threading.Thread(target=self._keep_drawing, daemon=True).start()
        self._changed()

    def _ended(self, log: str, has_failed: bool) -> None:
        self._follow(log)
        super()._ended(log, has_failed)

    def _changed(self) -> None:
        self._news.set()

    def _new_lines(self, log: str) -> Iterator[str]:
        with contextlib.suppress(FileNotFoundError), open(log, "rb") as stream:
            stream.seek(self._read[log])
            for line in stream:
                if line.endswith(b"\n"):
                    self._read[log] += len(line)
                    yield line.decode(errors="replace").rstrip()

    def _follow(self, log: str) -> None:
        job = self._progress.running[log]
        for line in self._new_lines(log):
            if NOTE_MARK in line:
                self._say(f"  {self._progress.due[log].label}: {line.partition(NOTE_MARK)[2]}")
            elif COUNT_MARK in line:
                job.detail = line.partition(COUNT_MARK)[2]
                count = COUNT.match(job.detail)
                done, total = (int(own.replace(",", "")) for own in count.groups()) if count else (0, 1)
                job.share_done, job.counted = done / total, time.monotonic()

    def _picture(self) -> Group:
        progress, now = self._progress, time.monotonic()
        head = Table.grid(padding=(0, 1))
        head.add_row(
            ProgressBar(len(progress.due), len(progress.seconds), BAR_WIDTH), Text(progress.sentence(now), "bold")
        )
        lines = [
            f"  {progress.due[log].label} ({now - job.started:,.0f} s){job.detail and ': '}{job.detail}"
            for log, job in progress.running.items()
        ]
        if len(lines) > MOST_RUNNING_SHOWN:
            lines[MOST_RUNNING_SHOWN:] = [f"  and {len(lines) - MOST_RUNNING_SHOWN:,} more"]
        return Group(head, *(Text(printable(line), no_wrap=True, overflow="ellipsis") for line in lines))

    def _keep_drawing(self) -> None:
        while True:
            self._news.clear()
            with self._guard, contextlib.suppress(OSError):
                if self._stopped:
                    return
                is_timing = any(self._progress.due[log].rule in TIMED_RULES for log in self._progress.running)
                for log in self._progress.running:
                    self._follow(log)
                self._live.update(self._picture(), refresh=True)
            time.sleep(SECONDS_BETWEEN_DRAWINGS)
            if is_timing:
                self._news.wait(SECONDS_WHILE_TIMING)

    def stop(self) -> None:
        super().stop()
        os.environ.pop(TO_LOG_VARIABLE, None)
        with self._guard, contextlib.suppress(OSError):
            self._stopped = True
            self._live.stop()
            self._lend_stderr()


def open_display(is_local: bool) -> JobDisplay:
    return LiveDisplay() if sys.stderr.isatty() and Console(stderr=True).is_interactive else JobDisplay(is_local)

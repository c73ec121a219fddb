"""Shows a run's progress: one live display on a terminal, and a plain line now and then in a pipe."""

import atexit
import contextlib
import logging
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
from detbench.jobs.steps import ERROR_MARK
from detbench.plan.scheduling.chatter import SNAKEMAKE_LOG, consoles, event_of
from detbench.plan.scheduling.tally import DueJob, Tally
from detbench.report.layout import printable
from detbench.report.outcomes import last_words

MOST_RUNNING_SHOWN, BAR_WIDTH = 8, 24
SECONDS_BETWEEN_DRAWINGS, SECONDS_BETWEEN_PLAIN_LINES = 0.5, 15
# Drawing takes the processor from a job that is being timed.
TIMED_RULES, SECONDS_WHILE_TIMING = ("time", "head_to_head", "throughput", "build_engine"), 10
COUNT = re.compile(r"([\d,]+) of ([\d,]+) ")


class JobDisplay(logging.Handler):
    """Follows Snakemake's job events. A step that `is_heard` prints its own lines, as one on a cluster cannot."""

    def __init__(self, is_heard: bool) -> None:
        super().__init__()
        self._is_heard = is_heard
        self._tally, self._logs = Tally(), dict[int, str]()
        self._guard = threading.RLock()
        self._last_line = time.monotonic()
        SNAKEMAKE_LOG.addHandler(self)

    def expect(self, jobs: Mapping[str, DueJob]) -> None:
        with self._guard:
            self._tally.due.update(jobs)

    def emit(self, record: logging.LogRecord) -> None:
        event, fields, now = event_of(record), vars(record), time.monotonic()
        with self._guard, contextlib.suppress(OSError):  # a closed terminal must not end the run
            if event == "JOB_INFO" and fields["log"]:
                self._logs[fields["jobid"]] = log = fields["log"][0]
                self._tally.start(log, fields["rule_name"], now)
                self._started(log)
            elif event == "JOB_FINISHED":
                self._end(fields["job_id"], has_failed=False)
            elif event == "JOB_ERROR":
                self._end(fields["jobid"], has_failed=True)

    def _end(self, job_id: int, has_failed: bool) -> None:
        if log := self._logs.pop(job_id, None):
            self._ended(log, has_failed)
            self._tally.end(log, time.monotonic(), has_failed)
            self._changed()

    def _say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def _started(self, log: str) -> None:
        pass

    def _ended(self, log: str, has_failed: bool) -> None:
        path = Path(log)
        if has_failed and not (self._is_heard and path.exists() and ERROR_MARK in path.read_text(errors="replace")):
            self._say(f"  {self._tally.due[log].label}: failed: {last_words(path)}")

    def _changed(self) -> None:
        if (now := time.monotonic()) - self._last_line >= SECONDS_BETWEEN_PLAIN_LINES:
            self._last_line = now
            self._say(self._tally.sentence(now))

    def stop(self) -> None:
        SNAKEMAKE_LOG.removeHandler(self)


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
        job = self._tally.running[log]
        for line in self._new_lines(log):
            if NOTE_MARK in line:
                self._say(f"  {self._tally.due[log].label}: {line.partition(NOTE_MARK)[2]}")
            elif COUNT_MARK in line:
                job.detail = line.partition(COUNT_MARK)[2]
                count = COUNT.match(job.detail)
                done, total = (int(own.replace(",", "")) for own in count.groups()) if count else (0, 1)
                job.share_done = done / total

    def _picture(self) -> Group:
        tally, now = self._tally, time.monotonic()
        head = Table.grid(padding=(0, 1))
        head.add_row(ProgressBar(len(tally.due), len(tally.seconds), BAR_WIDTH), Text(tally.sentence(now), "bold"))
        lines = [
            f"  {tally.due[log].label} ({now - job.started:,.0f} s){job.detail and ': '}{job.detail}"
            for log, job in tally.running.items()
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
                is_timing = any(self._tally.due[log].rule in TIMED_RULES for log in self._tally.running)
                for log in self._tally.running:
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

"""SIGTERM, as Slurm and Docker send it, ends a run as Ctrl-C does. Either is remembered."""

import contextlib
import itertools
import signal
import threading
import time
from typing import NoReturn

import psutil

GRACE_SECONDS = 1.0
_interrupted = threading.Event()
was_interrupted = _interrupted.is_set


def _end_steps() -> None:
    """Ask first, so that they clean up. Then insist until the process exits: a queued step may yet start."""
    for number in itertools.chain([signal.SIGINT], itertools.repeat(signal.SIGKILL)):
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "detbench.step" in child.cmdline():
                    child.send_signal(number)
        time.sleep(GRACE_SECONDS)


def _interrupt(*_: object) -> NoReturn:
    _interrupted.set()
    raise KeyboardInterrupt


def _terminate(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=_end_steps, daemon=True).start()
    _interrupt()


def end_on_sigterm() -> None:
    """Snakemake's own handler waits for every running job, and a container's first process has none at all."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, _interrupt)

"""Runs a generator in a second process, so that its consumer can do other work meanwhile."""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TypeVar

from detbench.base.children import leave_signals_to_parent
from detbench.base.cpus import job_threads
from detbench.base.errors import UserError, explain

Item = TypeVar("Item")


def _send(items: Iterator[object], connection: Connection) -> None:
    leave_signals_to_parent()
    try:
        for item in items:
            connection.send(item)
        connection.send(StopIteration())
    except (UserError, OSError) as error:
        connection.send(UserError(explain(error)))


def _received(connection: Connection, job: str) -> Iterator[Item]:
    try:
        while not isinstance(item := connection.recv(), StopIteration):
            if isinstance(item, UserError):
                raise item
            yield item
    except (EOFError, OSError) as error:
        raise UserError(f"the process that {job} died, perhaps for lack of memory.") from error


@contextmanager
def in_second_process(items: Iterator[Item], job: str) -> Iterator[Iterator[Item]]:
    """`items` must not have started, and this process must have no threads of its own. `job` is said if it dies.

    They are made in this process where there is one CPU, and off Linux, where a fork is not safe.
    """
    if sys.platform != "linux" or job_threads() < 2:
        yield items
        return
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_send, args=(items, theirs))
    process.start()
    theirs.close()
    try:
        yield _received(ours, job)
    finally:
        process.kill()
        process.join()
        ours.close()

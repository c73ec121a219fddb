"""Errors that are shown as a message, with no traceback."""

import difflib
import errno
import importlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType


class UserError(Exception):
    """Bad input or a missing part. The message names the cause and the fix."""


class Skip(Exception):
    """What was asked for cannot exist. The run becomes a `skipped` row with this reason."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Puts it before the message of any `UserError`."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{subject}: {error}") from None


def is_disk_full(error: BaseException | None) -> bool:
    """Compiled libraries pass the system's words on, but not its error number."""
    if error is None:
        return False
    is_said = any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))
    return is_said or is_disk_full(error.__cause__ or error.__context__)


def explain(error: Exception) -> str:
    if not is_disk_full(error):
        return str(error)
    where = f" at {file}" if (file := getattr(error, "filename", None)) else ""
    return f"the disk is full{where}. Free some space, then run the same command to resume."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"{error.name} is not installed. It comes with the `{extra}` extra: "
            f'run pip install ".[{extra}]" in the detbench checkout.'
        ) from error


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them."""
    options = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(word.casefold(), options, n=1)
    if close:
        return f"Did you mean `{options[close[0]]}`?"
    return f"Known: {examples(list(options.values()), 20)}."


def examples(items: Sequence[object], most: int = 5) -> str:
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def cause_of(error: Exception) -> str:
    """On one line. An error that no user could expect is named by its class, and cut short."""
    cause = " ".join(explain(error).split())
    return cause if is_expected(error) else f"{type(error).__name__}: {cause[:400]}"


def is_expected(error: Exception) -> bool:
    return isinstance(error, UserError) or is_disk_full(error)

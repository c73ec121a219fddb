"""What the terminal shows of Snakemake's own messages. Its log file keeps every line."""

import contextlib
import io
import logging
import sys
from typing import NoReturn

from detbench.base.errors import explain, is_disk_full

SNAKEMAKE_LOG = logging.getLogger("snakemake.logging")
# Snakemake logs these as warnings or errors, though they ask nothing of the user.
ROUTINE = ("Exiting because a job", "At least one job did not complete")


def event_of(record: logging.LogRecord) -> str | None:
    return getattr(getattr(record, "event", None), "name", None)


def consoles() -> list[logging.StreamHandler]:
    streams = (handler for handler in SNAKEMAKE_LOG.handlers if isinstance(handler, logging.StreamHandler))
    return [handler for handler in streams if not isinstance(handler, logging.FileHandler)]


def _needs_action(record: logging.LogRecord) -> bool:
    """A failed job's cause is in its own log, and the display gives it."""
    message = str(record.msg)
    is_failed_command = message.startswith("RuleException") and " -m detbench." in message and "Command '" in message
    is_failed_job = is_failed_command or event_of(record) == "JOB_ERROR"
    return record.levelno >= logging.WARNING and not (is_failed_job or any(own in message for own in ROUTINE))


def _filter_consoles(record: logging.LogRecord) -> bool:
    for handler in consoles():
        handler.addFilter(_needs_action)
    return True


def run_snakemake_quietly(words: list[str]) -> NoReturn:
    """As `snakemake.cli.main`, which also prints the profiles that it uses, past its logger."""
    from snakemake.cli import args_to_api, parse_args
    from snakemake.exceptions import print_exception

    # Snakemake replaces its handlers as it starts, so they get their filter when a record comes.
    SNAKEMAKE_LOG.addFilter(_filter_consoles)
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            parser, args = parse_args(words)
        printed.truncate(0)
        sys.exit(0 if args_to_api(args, parser) else 1)
    except Exception as error:
        print_exception(error)
        sys.exit(1)
    finally:
        sys.stderr.write(printed.getvalue())


def _name_a_full_disk(record: logging.LogRecord) -> bool:
    if is_disk_full(error := OSError(str(record.msg))):
        record.msg, record.args = f"detbench: {explain(error)}", ()
    return True


def explain_full_disk() -> None:
    """Snakemake's own advice is to check permissions."""
    for handler in consoles():
        handler.addFilter(_name_a_full_disk)

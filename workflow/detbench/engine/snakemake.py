"""The one adapter to Snakemake. Much that it uses is no public interface, so pyproject.toml pins the minor version."""

import contextlib
import inspect
import io
import logging
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from detbench.base.errors import explain, is_disk_full

T = TypeVar("T")
SNAKEMAKE_LOG = logging.getLogger("snakemake.logging")
# Snakemake logs these as warnings or errors, though they ask nothing of the user.
ROUTINE = ("Exiting because a job", "At least one job did not complete")
NO_STORAGE_PROVIDER = (
    "--default-storage-provider cannot be used: jobs are planned from the files in work/, which must be on a disk. "
    "Remove it. Give datasets and weights as s3:// or gs:// paths, and copy results/ to the bucket afterwards."
)


def _event_of(record: logging.LogRecord) -> str | None:
    return getattr(getattr(record, "event", None), "name", None)


def consoles() -> list[logging.StreamHandler]:
    streams = (handler for handler in SNAKEMAKE_LOG.handlers if isinstance(handler, logging.StreamHandler))
    return [handler for handler in streams if not isinstance(handler, logging.FileHandler)]


def _needs_action(record: logging.LogRecord) -> bool:
    """A failed job's cause is in its own log, and the display gives it."""
    message = str(record.msg)
    is_failed_command = message.startswith("RuleException") and " -m detbench." in message and "Command '" in message
    is_failed_job = is_failed_command or _event_of(record) == "JOB_ERROR"
    return record.levelno >= logging.WARNING and not (is_failed_job or any(own in message for own in ROUTINE))


def _filter_consoles(record: logging.LogRecord) -> bool:
    for handler in consoles():
        handler.addFilter(_needs_action)
    return True


def _run_quietly(words: list[str]) -> NoReturn:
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


def load_snakemake(is_verbose: bool) -> Callable[[list[str]], object]:
    """Its command line, which ends in `SystemExit`."""
    from snakemake.cli import main

    return main if is_verbose else _run_quietly


def _name_a_full_disk(record: logging.LogRecord) -> bool:
    if is_disk_full(error := OSError(str(record.msg))):
        record.msg, record.args = f"detbench: {explain(error)}", ()
    return True


class JobEvents(logging.Handler):
    """Tells a subclass when a job starts and ends. A job is named by its log."""

    def __init__(self) -> None:
        super().__init__()
        self._logs: dict[int, str] = {}
        SNAKEMAKE_LOG.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        event, fields = _event_of(record), vars(record)
        if event == "JOB_INFO" and fields["log"]:
            self._logs[fields["jobid"]] = fields["log"][0]
            self.job_started(fields["log"][0], fields["rule_name"])
        elif event in ("JOB_FINISHED", "JOB_ERROR"):
            has_failed = event == "JOB_ERROR"
            if log := self._logs.pop(fields["jobid" if has_failed else "job_id"], None):
                self.job_ended(log, has_failed)

    def job_started(self, log: str, rule: str) -> None:
        raise NotImplementedError

    def job_ended(self, log: str, has_failed: bool) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        SNAKEMAKE_LOG.removeHandler(self)


def for_rules(function: Callable[..., T]) -> Callable[..., T]:
    """Snakemake asks each function for its signature several times a job, which would slow a large dry run."""
    vars(function)["__signature__"] = inspect.signature(function)
    return function


class Workflow:
    """Made while the Snakefile is read, from Snakemake's own `workflow`. A cluster's job reads the Snakefile again."""

    def __init__(self, workflow: Any) -> None:
        from snakemake import io

        self._workflow, self._io, paths = workflow, io, workflow.modifier.path_modifier
        self.is_cluster_job: bool = not workflow.is_main_process
        self.is_module: bool = not workflow.modifier.is_main_snakefile()
        self.has_prefix = bool(paths.prefix or paths.modifies_prefixes)
        self.has_storage_provider = bool(workflow.storage_settings.default_storage_provider)
        self.config_files = [Path(file) for file in workflow.overwrite_configfiles]
        self.config_overrides: dict[str, Any] = workflow.config_settings.config
        self.cores: int | None = workflow.resource_settings.cores
        self.uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        logging.raiseExceptions = False  # on a full disk, every line of the log would print a traceback
        for handler in () if self.is_module else consoles():
            handler.addFilter(_name_a_full_disk)  # Snakemake's own advice is to check permissions

    @property
    def is_dry(self) -> bool:
        """This and the next two are known only once Snakemake asks for jobs."""
        return bool(self._workflow.dryrun)

    @property
    def runs_jobs(self) -> bool:
        return bool(self._workflow.executor_plugin) and not self.is_dry

    @property
    def runs_here(self) -> bool:
        return bool(self._workflow.local_exec)

    def cap(self, resource: str, amount: int) -> None:
        """Unless the user has."""
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, amount)

    def keep_here(self, is_kept: Callable[[str], bool]) -> None:
        """Jobs with such an output are not sent to a cluster. Snakemake's `localrule` is for whole rules only."""
        from snakemake.jobs import Job

        is_local = vars(Job)["is_local"].fget
        type.__setattr__(Job, "is_local", property(lambda job: is_local(job) or any(map(is_kept, job.output))))

    def default_amount(self, resource: str) -> int:
        """A plain number under a profile's `default-resources`, or 0."""
        default = (self._workflow.resource_settings.default_resources or {}).get(resource)
        return default.value if default and not default.is_evaluable() and isinstance(default.value, int) else 0

    def force(self, file: str) -> None:
        self._workflow.dag.forcefiles.add(file)

    def take_as_complete(self, folders: Iterable[str]) -> None:
        """After a kill or a full disk, Snakemake would take a finished job for incomplete, and delete its folder."""
        persistence = self._workflow.persistence
        for folder in map(self._io.IOFile, folders):
            if not persistence.metadata(folder):
                persistence.cleanup_metadata(folder)

    def ignoring_times(self, paths: list[str]) -> list[str]:
        """As inputs whose age runs nothing again, unless the user forces a rule to run."""
        settings = self._workflow.dag_settings
        return paths if settings.forcerun or settings.forceall else list(map(self._io.ancient, paths))

    def checkpoint(self, folder: str) -> str:
        """As an input after which Snakemake asks for the inputs again."""
        return self._io.checkpoint_target(folder)

    def shield_jobs_from_ctrl_c(self) -> None:
        from snakemake.shell import shell

        shell.prefix("set -euo pipefail; trap '' INT; ")

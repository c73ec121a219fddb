"""`detbench.run`."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import yaml

from detbench.api.loading import Results, load
from detbench.base.errors import UserError, examples
from detbench.config.load import anchored_at, config_file, load_config
from detbench.engine.job_folders import WORK
from detbench.results.manifest import FLEETING_CONFIG
from detbench.running.folder import RunFolder

BAD_INPUT = 2
LAST_LINES = 15


class RunFailed(UserError):
    """Some job failed. `results` holds what did finish, with each failed row's cause, or is None if nothing does."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


@contextlib.contextmanager
def _as_file(config: str | os.PathLike[str] | Mapping[str, Any], directory: Path) -> Iterator[Path]:
    """Cluster jobs must find the file too. It may hold a URL's key, so it is private, and lasts only for the run."""
    if not isinstance(config, Mapping):
        yield config_file(os.fspath(config))
        return
    try:
        plain = anchored_at(json.loads(json.dumps(dict(config), default=os.fspath)), Path.cwd())
    except TypeError as error:
        raise UserError(f"the config may hold only dicts, lists, text, paths and numbers: {error}.") from None
    RunFolder(directory, load_config([], plain, "the config")).claim()
    with tempfile.NamedTemporaryFile("w", dir=directory / WORK, prefix=FLEETING_CONFIG, suffix=".yaml") as file:
        yaml.safe_dump(plain, file, sort_keys=False)
        file.flush()
        yield Path(file.name)


def launch(words: list[str], quiet: bool, output: IO[bytes] | int = subprocess.DEVNULL) -> tuple[int, str]:
    """A command's exit status and last lines. A notebook shows only what goes through `sys.stderr`."""
    last_lines: deque[str] = deque(maxlen=LAST_LINES)
    command = [sys.executable, "-m", "detbench", *words]
    with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                last_lines.append(line)
                if not quiet:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            process.terminate()
            process.communicate()
            raise
    text = "".join(last_lines).strip()
    if process.returncode == BAD_INPUT:
        raise UserError(text.rpartition("detbench: ")[2])
    return process.returncode, text


def _stamp_of_tables(directory: Path) -> int | None:
    table = directory / "results" / "comparison.parquet"
    return table.stat().st_mtime_ns if table.exists() else None


def _failure(directory: Path, has_new_tables: bool, last_lines: str) -> RunFailed:
    if not has_new_tables:
        return RunFailed(f"the run did not finish:\n{last_lines}")
    results = load(directory)
    failed = results.comparison.query("status == 'failed'")
    causes = [f"{model}: {note}" for model, note in zip(failed["model"], failed["note"], strict=True)]
    return RunFailed(f"some jobs failed. {examples(list(dict.fromkeys(causes)), 3) or last_lines}", results)


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    directory: str | os.PathLike[str] = ".",
    *,
    cores: int | None = None,
    profile: str | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    retime: bool = False,
    snakemake_args: Sequence[str] = (),
    quiet: bool = False,
) -> Results:
    """Run a config, as `detbench run` does, in a process of its own, and return its results.

    `config` is a file, a preset's name, or a dict whose paths are relative to the current folder. Bad input raises
    `UserError`. A failed job raises `RunFailed`, whose `results` hold the rest. `quiet` hides the progress lines.

    Example:
        results = detbench.run("bench.yaml", directory="out")
        results.comparison[["model", "map", "total_p95_ms"]]
    """
    if cores is not None and cores < 1:
        raise UserError(f"`cores` must be at least 1, not {cores}.")
    folder = Path(directory).resolve()
    options = {"directory": folder, "cores": cores, "profile": profile, "data-dir": data_dir}
    words = [f"--{name}={value}" for name, value in options.items() if value is not None] + (
        ["--retime"] if retime else []
    )
    before = _stamp_of_tables(folder)
    with _as_file(config, folder) as file:
        status, last_lines = launch(["run", str(file), *words, "--", *snakemake_args], quiet)
    if status:
        raise _failure(folder, _stamp_of_tables(folder) not in (None, before), last_lines)
    return load(folder)

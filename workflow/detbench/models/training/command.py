"""The user's own training command. No shell reads it, so no path or name can become code."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from detbench.base.children import leave_signals_to_parent
from detbench.base.errors import UserError
from detbench.base.progress import Meter
from detbench.models.training.task import TrainingTask


def _words(task: TrainingTask, data: Path) -> list[str]:
    settings = task.settings
    values = {
        "data": data,
        "weights": task.weights,
        "checkpoints": task.checkpoints,
        "seed": settings.seed,
        "device": settings.device,
    }
    placeholder = re.compile(rf"\{{({'|'.join(values)})\}}")
    return [placeholder.sub(lambda found: str(values[found[1]]), word) for word in settings.command]


def _run(words: list[str], folder: str) -> tuple[int, str]:
    """Its exit status and last line. Whatever it prints goes to the log, and counts as progress."""
    meter, last = Meter(0, "lines printed"), ""
    try:
        process = subprocess.Popen(
            words,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            preexec_fn=leave_signals_to_parent,
        )
    except OSError as error:
        raise UserError(f"`train.command` cannot start {words[0]} in {folder}: {error.strerror}.") from error
    for line in process.stdout or ():
        print(line, end="", flush=True)
        last = line.strip()[:200] or last
        meter.update(1, last)
    return process.wait(), last


def train(task: TrainingTask) -> None:
    with tempfile.TemporaryDirectory(dir=task.weights.parent) as data:
        task.write_data(Path(data))
        status, last = _run(_words(task, Path(data)), task.settings.folder)
    command = shlex.join(task.settings.command)
    if status:
        raise UserError(f"`{command}` ended with status {status}" + (f": {last}" if last else "."))
    if not task.weights.exists():
        raise UserError(
            f"`{command}` wrote nothing to {{weights}}, which ends in {task.weights.name}. "
            "Save the model there, and give its file name as `train.output`."
        )

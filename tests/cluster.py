"""A one-node Slurm of the test's own."""

import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

SCRIPT = Path(__file__).with_name("workflow_runs") / "one_node_slurm.sh"


class SlurmJob(NamedTuple):
    rule: str
    fields: dict[str, str]


@contextmanager
def on_slurm():
    """The words that run a command beside it, and a function that gives the last such command's jobs."""
    if not shutil.which("sbatch") or subprocess.run(["unshare", "-n", "true"]).returncode:
        pytest.skip("needs Slurm's daemons, munge, and root for a network namespace")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short

        def jobs():
            lines = Path(folder, "jobs.txt").read_text().splitlines()
            return [
                SlurmJob(re.search(r"/rule_(\w+)/", line)[1], dict(re.findall(r"(\w+)=(\S*)", line))) for line in lines
            ]

        yield ["unshare", "-n", SCRIPT, folder], jobs

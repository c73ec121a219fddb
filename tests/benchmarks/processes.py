"""Times whole processes, and reports figures beside their targets."""

import compileall
import os
import statistics
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

from dependencies import entry_points_text

DETBENCH = [str(Path(sys.executable).with_name("detbench"))]
# pip has compiled the peers. Under PYTHONDONTWRITEBYTECODE, a checkout would be compiled in every timed process.
compileall.compile_dir(Path(__file__).parents[2] / "workflow" / "detbench", quiet=1)


def data_folder():
    return Path(os.environ["DETBENCH_TEST_DATA"]).absolute()


def measure(command, **options):
    """Seconds and peak megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def medians(commands, rounds):
    """Median seconds of each command. They take turns, so that a slow minute falls on all alike."""
    times = [{name: measure(command)[0] for name, command in commands.items()} for _ in range(rounds)]
    return {name: statistics.median(one[name] for one in times) for name in commands}


def python_for(checkout, folder):
    """With this environment's libraries, and the checkout's own code and entry points."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("platlib")).iterdir():
        if "detbench" not in path.name:
            (site / path.name).symlink_to(path)
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    (record := site / f"detbench-{project['version']}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: detbench\nVersion: {project['version']}\n")
    (record / "entry_points.txt").write_text(entry_points_text(project))
    (site / "detbench.pth").write_text(str(checkout / "workflow"))
    return folder / "bin" / "python"


class Targets:
    def __init__(self):
        self.missed = False

    def check(self, name, value, at_most=float("inf"), at_least=-float("inf")):
        holds = at_least <= value <= at_most
        self.missed |= not holds
        bound = f"at most {at_most:g}" if at_most < float("inf") else f"at least {at_least:g}"
        print(f"{'ok  ' if holds else 'MISS'} {name}: {value:.3f} ({bound})", flush=True)

    def exit(self):
        sys.exit(self.missed)

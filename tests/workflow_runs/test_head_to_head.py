import os
import signal
import time

import psutil
import pytest

from project import detbench
from workflow_runs.test_interruptions import start

pytestmark = pytest.mark.slow


def stopped_processes(process):
    return [child for child in psutil.Process(process.pid).children(True) if child.status() == psutil.STATUS_STOPPED]


def test_a_failed_model_or_a_kill_costs_the_others_nothing(project):
    project.add_model("blunt", box_width=12.5)
    project.run_here()
    del project.config["benchmark"]["head_to_head"]
    project.config["benchmark"]["head_to_head_seconds"] = 1

    process = start(project, project.command(), "work/head_to_head/.*partial*")
    while not (runs := stopped_processes(process)):
        time.sleep(0.01)
    os.kill(runs[0].ppid(), signal.SIGKILL)
    assert process.wait() and all(not one.is_running() or one.status() == psutil.STATUS_ZOMBIE for one in runs)
    row = project.row("sharp")
    assert row["status"] == "ok" and "not timed head to head: head to head failed" in row["note"]

    project.add_model("nan", gain=float("nan"))
    project.prepare()
    printed = project.run(fails=True).stdout
    assert project.ran["head_to_head"] == 1 and "head-to-head" in printed and "not all timed" not in printed
    (pair,) = project.table("pairwise").itertuples()
    assert pair.time_ratio == pytest.approx(
        project.row("sharp")["head_to_head_ms"] / project.row("blunt")["head_to_head_ms"]
    )
    assert pair.time_ratio_low < pair.time_ratio < pair.time_ratio_high

    del project.config["models"]["nan"]
    project.save()
    assert detbench("clean", "-d", project.folder).returncode == 0
    project.run()
    assert set(project.ran) == {"compare", "report"} and project.table("pairwise").time_ratio[0] == pair.time_ratio

"""A folder in which a test runs the real workflow, as a user would."""

import contextlib
import gc
import io
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import msgspec
import pandas as pd
import yaml

import squares
from detbench.cli.main import main
from detbench.config.load import load_config
from detbench.engine.job_folders import PLAN
from detbench.report.compare import compare
from detbench.results.manifest import MANIFEST
from detbench.running.folder import RunFolder
from detbench.step import STEPS, read_settings, run_step
from planned_jobs import due_jobs, plan_here

ROOT = Path(__file__).parent.parent
DETBENCH = [sys.executable, "-m", "detbench"]
SNAKEMAKE = [sys.executable, "-m", "snakemake"]
FIRST_RULES = ("check_images", "prepare_dataset", "export_split", "resolve_model", "export")


def detbench(*words, **options):
    return subprocess.run([*DETBENCH, *map(str, words)], capture_output=True, text=True, **options)


def check(folder, *words):
    """As the command, but in this process, which saves a second each time."""
    printed, status = io.StringIO(), 0
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            with patch.object(sys, "argv", ["detbench", "check", str(folder), *words]):
                main()
        except SystemExit as ending:
            status = ending.code
    return status, printed.getvalue()


def run_job(folder, job):
    """In this process, from the same words that its rule would get."""
    step, inputs = STEPS[job.rule], {name: list(map(Path, paths)) for name, paths in job.inputs.items()}
    run_step(step, Path(folder), read_settings(step, job.settings), inputs, job.reads, job.allocation.board)


@contextlib.contextmanager
def small_heap():
    """The stopwatch collects garbage first, which takes a second among all that the tests have imported."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def run_first_jobs(config, *rules):
    """In this process, so that a test's real run begins where the test looks. `rules` are more to run."""
    planner = plan_here(config)

    def is_ready(folder, job):
        return (
            job.rule in (*FIRST_RULES, *rules)
            and not Path(folder).exists()
            and all(map(os.path.exists, job.input_paths))
        )

    with small_heap():
        while ready := [pair for pair in planner.plan.jobs.items() if is_ready(*pair)]:
            run_job(*ready[0])
            planner.extend()


class Project:
    """Starts as one dataset of squares and one model, `sharp`, with no baselines and no head-to-head timing."""

    def __init__(self, folder, side=squares.WIDTH, **dataset):
        self.folder, self.side = folder, side
        self.labels = squares.write_coco(folder / "squares", side=side, **dataset)
        self.config = {
            "benchmark": {"baselines": [], "head_to_head": False},
            "datasets": {"squares": {"annotations": "squares/labels.json", "images": "squares/images"}},
            "models": {},
            "protocol": {"warmup": 2, "iterations": 5, "resamples": 50},
        }
        self.add_model("sharp")

    def add_model(self, name, **detector):
        file = f"model{len(self.config['models'])}.onnx"
        squares.write_detector(self.folder / file, side=self.side, **detector)
        self.config["models"][name] = {"family": "yolov8", "weights": file, "trained_on": "none"}
        return self.folder / file

    def save(self):
        (self.folder / "bench.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
        return str(self.folder / "bench.yaml")

    def command(self, *words):
        return [*DETBENCH, "run", self.save(), "-d", str(self.folder), *words]

    def plain_snakemake(self, *words):
        return [*SNAKEMAKE, "--configfile", self.save(), "-s", str(ROOT / "Snakefile"), "-d", str(self.folder), *words]

    def _logs(self):
        return {path: path.stat().st_mtime_ns for path in (self.folder / "work" / "logs").rglob("*.log")}

    def run(self, *words, command=None, fails=False, **options):
        """Afterwards, `ran` counts the jobs that were run, by rule, and `jobs` names them."""
        before = self._logs()
        result = subprocess.run(command or self.command(*words), capture_output=True, text=True, **options)
        assert bool(result.returncode) == fails, result.stderr + result.stdout
        assert "Traceback" not in result.stderr, result.stderr
        logs = [path for path, time in self._logs().items() if before.get(path) != time]
        self.ran = Counter(path.stem if path.parent.name == "logs" else path.parent.name for path in logs)
        self.jobs = [path.stem for path in logs if path.parent.name != "logs"]
        return result

    def planned(self):
        """The planner, as a dry run leaves it."""
        self.save()
        with contextlib.chdir(self.folder):
            planner = plan_here(self.folder / "bench.yaml")
            planner.estimate()
            return planner

    def plan(self):
        return self.planned().plan.jobs

    def run_here(self, directory=None, around_job=lambda job: contextlib.nullcontext()):
        """The same plan, steps and merge as `run`, but in this process and so many times faster."""
        self.save()
        self.ran = Counter()
        with contextlib.chdir(directory or self.folder), small_heap():
            self.planner = planner = plan_here(self.folder / "bench.yaml")
            planner.renaming.settle()
            (run_folder := RunFolder(Path(), load_config([self.folder / "bench.yaml"]))).remove_stamps()
            run_folder.set_results_aside()
            for folder, job in due_jobs(planner):
                with around_job(job):
                    run_job(folder, job)
                self.ran[job.rule] += 1
            PLAN.write_bytes(msgspec.json.encode(planner.plan))
            MANIFEST.write_bytes(msgspec.json.encode(planner.manifest))
            compare(planner.manifest, Path("results"))
            return pd.read_parquet("results/comparison.parquet")

    def prepare(self, *rules):
        with contextlib.chdir(self.folder):
            run_first_jobs(Path(self.save()), *rules)

    def table(self, name="comparison"):
        return pd.read_parquet(self.folder / "results" / f"{name}.parquet")

    def row(self, model):
        (row,) = self.table().query("model == @model").to_dict("records")
        return row

"""Runs the commands of the README's first screen and of each guide, with the configs that they show."""

import getpass
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pandas as pd
import pytest
import yaml

import squares
from browser import view, whole_report
from cluster import on_slurm
from project import ROOT, run_first_jobs
from sshd import TestBoard

pytestmark = pytest.mark.slow
GUIDES = ROOT / "docs" / "guides"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    squares.write_export(tmp_path / "my-dataset", lambda clip, _: "train" if clip < 10 else "test")
    squares.write_export(tmp_path / "my-frames", lambda _, frame: "test" if frame else "train")
    squares.write_detector(tmp_path / "best.onnx")
    for name in ("small", "deployed"):
        squares.write_detector(tmp_path / f"{name}.onnx", box_width=12.5)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shorten(file):
    """Fewer iterations and baselines, and shorter trials."""
    config = yaml.safe_load(file.read_text())
    config["protocol"] = {"warmup": 2, "iterations": 20, "resamples": 50}
    benchmark = config.setdefault("benchmark", {})
    benchmark |= {"baselines": ["nearest"], "head_to_head_seconds": 2}
    benchmark.get("load", {})["seconds"] = 0.3
    file.write_text(yaml.safe_dump(config))


def run_here(words):
    return subprocess.run(words, capture_output=True, text=True, timeout=600)


def follow(page, run=run_here, blocks=None, done_here=("baseline", "predict", "score", "leakage_gap")):
    """All that its commands print. A config's first line names its file. The jobs `done_here` skip Snakemake."""
    printed = ""
    for language, text in BLOCK.findall(page.read_text("utf-8"))[:blocks]:
        if language == "yaml":
            (file := Path(text.partition("\n")[0].removeprefix("# "))).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        for line in re.findall(r"^detbench .*", text, re.MULTILINE):
            if line.startswith("detbench run"):
                shorten(config := Path([*re.findall(r"\S+\.yaml", line), "detbench.yaml"][0]))
                if done_here and "--dry-run" not in line:
                    run_first_jobs(config.absolute(), *done_here)
            result = run(["sh", "-c", line])
            assert result.returncode == line.endswith("# exits with 1"), line + result.stdout + result.stderr
            printed += result.stdout
    return printed


def test_every_guide_has_a_test():
    assert {f"test_{page.stem.replace('-', '_')}" for page in GUIDES.glob("*.md")} <= globals().keys()


def test_the_readmes_first_screen():
    printed = follow(ROOT / "README.md", blocks=3, done_here=())
    assert "best on my-dataset: mAP 100.0" in printed and "Verdict on local: Ship best" in printed


def test_choose_a_model():
    assert "Verdict on local: Ship best:" in follow(GUIDES / "choose-a-model.md")
    assert Path("detector/model.onnx").read_bytes() == Path("best.onnx").read_bytes()


def test_gate_in_ci():
    follow(GUIDES / "gate-in-ci.md")
    assert "| mAP |" in Path("check.md").read_text() and Path("report.html").exists()


def test_week_after_week():
    page = GUIDES / "week-after-week.md"
    follow(page, blocks=2)
    steps = yaml.safe_load(Path(".github/workflows/detbench.yml").read_text())["jobs"]["gate"]["steps"]
    run, gate = (step["run"] for step in steps if step.get("name") in ("Measure", "Gate"))
    statuses = []
    for week, (model, event) in enumerate([("best", "push"), ("small", "pull_request")]):
        Path("best.onnx").write_bytes(Path(f"{model}.onnx").read_bytes())
        shorten(config := Path("detbench.yaml"))
        run_first_jobs(config.absolute(), "baseline", "predict", "score")
        statuses += [
            subprocess.run(["bash", "-ec", own], env=os.environ | {"GITHUB_EVENT_NAME": event}).returncode
            for own in (run, gate)
        ]
        shutil.copytree("results", f"weeks/{week}", ignore=shutil.ignore_patterns(".*", "splits"))
        shutil.copytree("weeks/0", "last", dirs_exist_ok=True)
    assert statuses == [0, 0, 0, 1] and Path("check.md").read_text().startswith("## Fail: best is worse than best of")
    printed = follow(page)
    assert (
        "a regression in mAP" in " ".join(printed.split()) and "Logged as" in printed and Path("history.html").exists()
    )
    if not shutil.which("actionlint"):
        pytest.skip("the workflow's own lines need actionlint on PATH")
    subprocess.run(["actionlint", ".github/workflows/detbench.yml"], check=True)


def test_find_a_leak(dinov2):
    printed = follow(GUIDES / "find-a-leak.md")
    assert "24 of 24 held-out images share a group" in printed and re.search(
        r"\b0 of \d+ held-out images share", printed
    )
    assert "The leakage gap of" in " ".join(printed.split()) and Path("look/scenes.html").exists()
    assert Path("results/splits/frames/data.yaml").exists()


def test_size_for_cameras():
    video = cv2.VideoWriter("camera.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 5, (96, 64))
    video.write(squares.draw(0, 96)[0])
    video.release()
    assert "Cameras at 5 fps, within 150 ms at p95, with the decoding of camera.mp4" in follow(
        GUIDES / "size-for-cameras.md"
    )
    most = pd.read_parquet("results/comparison.parquet").streams.max()
    with whole_report(Path("results").absolute()) as page:
        assert view(page, "cameras").get_by_role("row", name=f"{most:,.0f} at 5 fps").inner_text().endswith("holds")
        assert [view(page, name).locator(".point").count() > 0 for name in ("throughput", "cameras")] == [True, True]


def test_run_on_slurm():
    with on_slurm() as (launcher, jobs):
        assert "Verdict on node: Ship best:" in follow(
            GUIDES / "run-on-slurm.md",
            lambda words: run_here([*launcher, *words]),
            done_here=("baseline", "score", "leakage_gap"),
        )
        assert {job.rule for job in jobs() if job.fields["Partition"] == "bench"} == {"predict", "time"}


def test_compare_boards(tmp_path, monkeypatch, board):
    """The guide's hosts are the two boards in the user's own SSH config, which this `ssh` reads."""
    with TestBoard(tmp_path / "rock", "rock.local") as rock:
        hosts = board.config.read_text().replace("Host pi", "Host raspberrypi.local") + rock.config.read_text()
        (tmp_path / "hosts").write_text(hosts)
        (ssh := tmp_path / "bin" / "ssh").parent.mkdir()
        ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {tmp_path}/hosts -l {getpass.getuser()} "$@"\n')
        ssh.chmod(0o755)
        monkeypatch.setenv("PATH", f"{ssh.parent}{os.pathsep}{os.environ['PATH']}")
        printed = follow(GUIDES / "compare-boards.md", done_here=("baseline",))
    assert "Verdict on pi: Ship best:" in printed and "Verdict on rock: Ship best:" in printed
    assert "onnxruntime==" in Path("detector/requirements.txt").read_text()
    assert not (board.home / ".detbench").exists() and not (rock.home / ".detbench").exists()

"""The page of a sweep: two models in three formats, one of which is skipped."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import detbench
from browser import view, whole_report
from project import Project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sweep"), clips=30, frames=1)
    project.add_model("blunt", box_width=12.5)
    del project.config["models"]["sharp"]["trained_on"]
    project.config["benchmark"] |= {"formats": ["onnx_fp32", "openvino_fp32", "tensorrt_fp16"]}
    project.run_here()
    return project


@pytest.fixture(scope="module")
def page(project):
    with whole_report(project.folder / "results") as own:
        yield own


def test_a_skipped_run_is_only_skipped(page):
    rows = view(page, "table").get_by_role("row").filter(has_text="tensorrt_fp16")
    expect(rows.locator("td:first-of-type")).to_have_text(["skipped"] * 2)
    expect(view(page, "verdict").locator("tbody th")).to_have_count(4)
    expect(view(page, "failed").locator("li")).to_have_text([re.compile("^(.* tensorrt_fp16, ){2}skipped")])


def test_a_leak_that_could_not_be_checked_is_no_pass(page):
    checks = {name: view(page, "verdict").get_by_role("row", name=f"{name} onnx_fp32") for name in ("sharp", "blunt")}
    expect(checks["sharp"]).to_contain_text("(not checked) leak check")
    expect(checks["blunt"]).not_to_contain_text("leak check")


def test_formats_with_equal_accuracy_share_a_column(page):
    for name in ("classes", "subgroups", "errors"):
        headings = view(page, name).locator("thead th").all_inner_texts()[1:]
        assert sorted(sorted(re.findall(r"\w+", text)) for text in headings) == [
            ["blunt", "onnx_fp32", "openvino_fp32"],
            ["onnx_fp32", "openvino_fp32", "sharp"],
        ]


def test_a_tie_for_the_highest_map_names_the_recommended_run(page):
    winner = view(page, "advice").locator("h2").inner_text().removeprefix("Ship ")
    expect(view(page, "table").locator(".sentences")).to_contain_text(f"Highest mAP: {winner} and 1 more run, ")


def test_compare_starts_on_two_models_in_one_format_and_finds_formats_alike(page):
    section = view(page, "compare")
    expect(section).to_contain_text(re.compile(r"A is \w+ (\w+), and B is \w+ \1\."))
    page.get_by_label("Run A").select_option(label="blunt onnx_fp32")
    page.get_by_label("Run B").select_option(label="sharp openvino_fp32")
    expect(section).to_contain_text("They differ in model and format")
    page.get_by_label("Run B").select_option(label="blunt openvino_fp32")
    expect(section).to_contain_text("They have the same mAP.")
    expect(section.locator("tr.strong")).to_have_count(0)
    assert not re.search(r"[+-]0\.0\b", section.inner_text())


def test_the_command_of_a_config_from_python_works_when_pasted(tmp_path, monkeypatch):
    project = Project(tmp_path / "it's mine")
    monkeypatch.chdir(project.folder)
    before = detbench.run(project.config, "out", quiet=True).comparison
    with whole_report(project.folder / "out" / "results") as page:
        command = page.locator("#command").inner_text()
    shutil.rmtree(project.folder / "out" / "results")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(command, shell=True, cwd=tmp_path, env=env, check=True)
    assert detbench.load("out").comparison[["run_id", "map"]].equals(before[["run_id", "map"]])

"""Five runs that must not be recommended, each made from a real detector's detections on real images."""

import re

import numpy as np
import onnx
import pytest

from detbench.data import detection_table
from detbench.results.requirements import CHECKS
from detbench.results.store import ResultTables
from detbench.verdict.advice import advice_on
from project import Project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bench(tmp_path_factory, real_data):
    """`sound` is the less accurate model. Every eighth image is from the north."""
    project, models = Project(tmp_path_factory.mktemp("verdicts")), real_data / "models"
    files = sorted(path.name for path in (real_data / "coco-sample").rglob("*.jpg"))
    project.north = set(files[::8])
    rows = (f"{file},{'north' if file in project.north else 'south'}\n" for file in files)
    (project.folder / "sites.csv").write_text("file,site\n" + "".join(rows))
    (project.folder / "seen.txt").write_text("\n".join(files[:50]))
    for name in ("blind", "fragile"):
        copy = onnx.load(models / "yolov8n.onnx")
        copy.doc_string = name  # so that it shares no job with the others
        onnx.save(copy, project.folder / f"{name}.onnx")
    nano = {"weights": str(models / "yolox_nano.onnx"), "family": "yolox", "trained_on": "none"}
    better = {"weights": str(models / "yolov8n.onnx"), "trained_on": "none"}
    project.config["models"] = {
        "sound": nano,
        "zero": nano | {"input": {"scale": "imagenet"}},
        "leaky": better | {"trained_on": "seen.txt"},
        "blind": better | {"weights": "blind.onnx"},
        "dead": better | {"classes": {"car": "something else"}},
        "fragile": better | {"weights": "fragile.onnx"},
    }
    project.config["datasets"] = {"sample": {"path": str(real_data / "coco-sample"), "metadata": "sites.csv"}}
    project.config["protocol"]["resamples"] = 200
    return project


def judged(bench, monkeypatch, models, requirements=None, **benchmark):
    def spoilt(output, found, files, names, write=detection_table.save_detections):
        def is_lost(file):
            is_north = file.rpartition("/")[2] in bench.north
            return (
                is_north
                if output.name.startswith("blind")
                else output.name.startswith("fragile") and "blur" in output.name
            )

        write(output, found.take(~np.array(list(map(is_lost, files)))[found.image]), files, names)

    monkeypatch.setattr(detection_table, "save_detections", spoilt)
    settings = {"preprocessing": ["native"], "image_sizes": [320], "baselines": ["prior"], "head_to_head": False}
    bench.config |= {"benchmark": settings | {"models": models} | benchmark, "requirements": requirements}
    bench.run_here()
    return ResultTables.load(bench.folder / "results")


@pytest.mark.parametrize(
    ("bad", "requirement", "reason", "in_short"),
    [
        ("zero", "baseline", "scores near zero", None),
        ("leaky", "leak", "50 are in it", r"has a leak, as 50 of \d+ scored images"),
        ("blind", "collapsed", "of its mAP where site = north", "collapses, .* where site = north"),
        ("dead", "dead_class", "of the 90 labels of car", "fails on the class check, .* of the car labels found"),
        ("fragile", "corruption_retained", "of its mAP under motion_blur 1", "fails on mAP kept .* motion_blur 1"),
    ],
)
def test_the_sound_model_is_recommended_and_the_reason_is_given(bench, monkeypatch, bad, requirement, reason, in_short):
    blur = {"requirements": {"corruption_retained": 0.5}, "corruptions": ["motion_blur"], "severities": [1]}
    results = judged(bench, monkeypatch, ["sound", bad], **{"fragile": blur, "zero": {"image_sizes": []}}.get(bad, {}))
    runs, (advice,) = {run.key.model: run for run in results.runs}, advice_on(results, "sample")
    assert advice.headline == "Ship sound" and runs["sound"].recommended and runs[bad].verdict == "fail"
    (failed,) = (
        row for row in results.verdicts[runs[bad].key] if row.verdict == "fail" and row.requirement == requirement
    )
    assert reason in failed.note
    if bad != "zero":
        (line,) = (line for line in advice.losers if not line.startswith(f"Beside {bad}"))
        assert re.match(f"{bad} is more accurate.*, but {in_short}", line), line


def test_a_sound_model_that_is_weak_on_crowds_and_books_passes(bench, monkeypatch):
    results = judged(bench, monkeypatch, ["sound"], image_sizes=[])
    run = results.runs[0]
    (book,) = (row for row in results.per_class[run.key] if row.class_name == "book")
    assert (book.boxes, book.recall) == (53, 0) and "weaker on images of over 10 objects" in run.warning("collapsed")
    without_production = dict.fromkeys(set(CHECKS) - {"coverage"}, "pass")
    assert {row.requirement: row.verdict for row in results.verdicts[run.key]} == without_production

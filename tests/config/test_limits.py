import json

import pytest

import squares
from detbench import score
from detbench.base import limits
from detbench.base.errors import UserError
from detbench.config.load import load_config, runs_by_dataset
from detbench.results.gather.relations import relate
from detbench.results.store import ResultTables
from frozen import V1
from project import ROOT, Project, detbench
from reading import read_dataset


@pytest.fixture
def labels(tmp_path):
    """Two classes, and three boxes an image."""
    squares.write_coco(tmp_path / "set", clips=2)
    return tmp_path / "set" / "labels.json"


def write_results(path, count):
    path.write_text(json.dumps([{"image_id": 2, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.01}] * count))
    return path


def test_too_many_classes_end_the_command_with_a_message(labels, tmp_path):
    labels.write_text(json.dumps(json.loads(labels.read_text()) | {"categories": [{"id": n} for n in range(100_001)]}))
    result = detbench("score", labels, write_results(tmp_path / "found.json", 1))
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert f"{labels} has 100,001 classes, over the limit of 100,000. Remove" in result.stderr


def test_only_scored_classes_count_in_a_dataset(labels, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLASSES", 1)
    with pytest.raises(UserError, match=r"set has 2 classes.*`score_classes`"):
        read_dataset(labels.parent)
    assert read_dataset(labels.parent, score_classes=["red"]).class_names == ["red"]


def test_too_many_boxes_name_their_file_and_image(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BOXES_AN_IMAGE", 3)
    score(labels, [write_results(tmp_path / "found.json", 3)], resamples=0)
    with pytest.raises(UserError, match=r"found\.json: image 2 has 4 boxes, over the limit of 3 an image\. Keep"):
        score(labels, [write_results(tmp_path / "found.json", 4)], resamples=0)
    monkeypatch.setattr(limits, "MAX_BOXES_AN_IMAGE", 2)
    with pytest.raises(UserError, match=r"labels\.json: image 1 has 3 boxes.*tiles"):
        score(labels, [tmp_path / "found.json"], resamples=0)
    with pytest.raises(UserError, match=r"set: image clip00_frame0\.png has 3 boxes.*tiles"):
        read_dataset(labels.parent)


@pytest.mark.parametrize(
    ("datasets", "models", "refusal"),
    [(1, 100, None), (1, 101, "10,100 runs on d0"), (11, 100, "110,000 runs are over the limit of 100,000")],
)
def test_a_config_with_too_many_runs_is_refused_before_any_file_is_read(tmp_path, datasets, models, refusal):
    config = {
        "benchmark": {"baselines": [], "hardware": [f"h{n}" for n in range(100)]},
        "datasets": {f"d{n}": {"path": "absent"} for n in range(datasets)},
        "models": {f"m{n}": {"weights": "absent.onnx", "family": "yolov8"} for n in range(models)},
        "hardware": {f"h{n}": {"device": "cpu"} for n in range(100)},
    }
    (file := tmp_path / "bench.yaml").write_text(json.dumps(config))
    if refusal is None:
        assert len(load_config([file]).models) == models
    else:
        with pytest.raises(UserError, match=rf"bench\.yaml: {refusal}.*fewer models"):
            load_config([file])


def test_runs_are_counted_as_they_are_planned(tmp_path):
    project = Project(tmp_path, clips=3)
    project.config["benchmark"] = {"formats": ["onnx_fp32", "onnx_fp16"], "preprocessing": ["uniform", "native"]}
    project.config["datasets"]["other"] = project.config["datasets"]["squares"].copy()
    project.config["models"]["ready"] = {"predictions": write_results(tmp_path / "a.json", 1).name, "datasets": "other"}
    project.save()
    config = load_config([tmp_path / "bench.yaml"])
    planned = [run.key.dataset for run in project.planned().manifest.runs]
    assert runs_by_dataset(config) == {name: planned.count(name) for name in ("squares", "other")}


def test_too_many_runs_are_neither_scored_nor_merged(tmp_path):
    with pytest.raises(UserError, match=r"10,001 runs on the truth.*fewer results files"):
        score(tmp_path / "absent.json", [tmp_path / "found.json"] * 10_001)
    results = ResultTables.load(V1 / "results")
    results.comparison = results.runs[:1] * 10_001
    with pytest.raises(UserError, match=r"10,001 runs on squares.*Merge fewer"):
        relate(results)


def test_the_manual_states_every_limit():
    table = (ROOT / "docs" / "datasets.md").read_text().partition("## Limits")[2]
    stated = {
        "boxes in an image": [limits.MAX_BOXES_AN_IMAGE],
        "classes": [limits.MAX_CLASSES],
        "resamples": [limits.MAX_RESAMPLES],
        "runs": [limits.MAX_RUNS_A_DATASET, limits.MAX_RUNS],
    }
    for name, values in stated.items():
        row = table.partition(f"| {name} |")[2].partition("\n")[0]
        assert all(f" {value:,} " in row for value in values), name

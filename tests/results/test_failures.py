"""What the results keep of each run's failures: objects, COCO files, label errors and the gallery."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import detbench
import page_types
from detbench.cli.merge import merge

pytestmark = pytest.mark.slow


def relabel(project):
    (project.folder / "squares" / "labels.json").write_text(json.dumps(project.labels))


@pytest.mark.parametrize("ids", [int, lambda number: f"image-{number}"])
def test_pycocotools_gives_each_runs_map_from_the_coco_files(project, ids):
    project.add_model("a/b: blunt", box_width=12.5, names=("red", "verde"))
    project.config["models"]["a/b: blunt"]["classes"] = {"verde": "green"}
    project.config["benchmark"]["baselines"] = ["prior"]
    project.config["datasets"]["squares"]["split"] = {"train": 0.4, "test": 0.6}
    project.labels["annotations"][0]["iscrowd"] = 1
    for rows, key in (("images", "id"), ("annotations", "image_id")):
        project.labels[rows] = [row | {key: ids(10 * row[key])} for row in project.labels[rows]]
    relabel(project)
    runs, results = project.run_here(), project.folder / "results"
    labels = COCO(results / "labels" / "squares.json")
    assert len(runs) == 3 and (ids is not int or all(number % 10 == 0 for number in labels.imgs))
    for run in runs.itertuples():
        peer = COCOeval(labels, labels.loadRes(str(results / "detections" / f"{run.run_id}.json")), "bbox")
        for stage in (peer.evaluate, peer.accumulate, peer.summarize):
            stage()
        assert peer.stats[0] == pytest.approx(run.map, abs=1e-9)


def test_objects_give_each_class_its_precision_and_recall(project):
    project.add_model("faint", gain=0.3)
    del project.labels["annotations"][:5]
    relabel(project)
    project.run_here()
    results = detbench.load(project.folder)
    counts = pd.crosstab([results.objects.run_id, results.objects["class"]], results.objects.outcome)
    expected = results.per_class.set_index(["run_id", "class"]).loc[counts.index]
    assert counts.missed.any() and counts.false_positive.any()
    assert np.allclose(counts.hit / (counts.hit + counts.missed), expected.recall)
    assert np.allclose(counts.hit / (counts.hit + counts.false_positive), expected.precision)


def test_a_lost_and_a_wrong_label_are_listed_once_two_different_models_agree(project):
    lost, wrong = project.labels["annotations"].pop(0), project.labels["annotations"][5]
    names = {1: "red", 2: "green"}
    right, wrong["category_id"] = names[wrong["category_id"]], 3 - wrong["category_id"]
    relabel(project)
    project.config["models"]["same file"] = project.config["models"]["sharp"]
    project.run_here()
    assert project.table("label_errors").empty
    project.add_model("blunt", box_width=12.5)
    project.run_here()
    errors = project.table("label_errors").sort_values("file").fillna({"label_class": ""})
    assert errors[["file", "class", "label_class", "models"]].values.tolist() == [
        ["clip00_frame0.png", names[lost["category_id"]], "", 2],
        ["clip02_frame0.png", right, names[wrong["category_id"]], 2],
    ]
    assert errors[["x", "y", "width", "height"]].values.tolist() == [lost["bbox"], wrong["bbox"]]


def picture_bytes(project):
    gallery = project.table("gallery")
    crops = [crop["jpeg"] for own in gallery.crops for crop in own]
    return sum(map(len, [*gallery.jpeg, *crops, *project.table("pictures").jpeg]))


def test_pictures_keep_to_their_budget_and_show_the_mistakes_first(project):
    del project.labels["annotations"][-1]
    relabel(project)
    project.run_here()
    assert len(project.table("gallery")) == 12
    project.config["report"] = {"pictures_mb": (budget := picture_bytes(project) / 2) / 1e6}
    project.run_here()
    assert not project.ran and 0 < picture_bytes(project) * 4 / 3 <= budget
    assert "clip11_frame0.png" in project.table("gallery").file.tolist()
    project.config["report"] = {"pictures_mb": 0}
    project.run_here()
    assert picture_bytes(project) == 0


def test_a_small_object_of_a_large_image_is_cropped_from_the_original(project):
    image = np.zeros((3000, 4000, 3), np.uint8)
    image[2000:2012, 3000:3012] = 255
    cv2.imwrite(str(project.folder / "squares" / "images" / "wide.png"), image)
    project.labels["images"].append({"id": 99, "file_name": "wide.png", "width": 4000, "height": 3000})
    project.labels["annotations"].append({"id": 99, "image_id": 99, "category_id": 1, "bbox": [3000, 2000, 12, 12]})
    relabel(project)
    project.run_here()
    (crop,) = project.table("gallery").set_index("file").crops["wide.png"]
    pixels = cv2.imdecode(np.frombuffer(crop["jpeg"], np.uint8), cv2.IMREAD_GRAYSCALE)
    rows, columns = np.nonzero(pixels > 127)
    assert (crop["x"] + columns.min(), crop["y"] + rows.min(), len(rows)) == (3000, 2000, 144)


def test_merged_results_keep_every_runs_objects_and_detections(project, tmp_path):
    (other := tmp_path / "other").mkdir()
    project.run_here()
    project.config["models"].clear()
    project.add_model("blunt", box_width=12.5)
    project.run_here(other)
    both = merge([project.folder, other], tmp_path / "both", "")
    results = detbench.load(both)
    assert results.objects.groupby("model", observed=True).size().to_dict() == {"blunt": 36, "sharp": 36}
    assert all((both / "detections" / f"{run_id}.json").exists() for run_id in results.comparison.run_id)
    assert len(results.gallery) == 12 and (both / "labels" / "squares.json").exists()


def test_the_pages_types_are_current():
    assert page_types.FILE.read_text("utf-8") == page_types.declarations(), "run tests/page_types.py"


@pytest.mark.parametrize("is_scored", [False, True])
def test_an_object_that_is_labelled_as_a_class_beyond_the_models_is_no_label_error(project, is_scored):
    rider, lost = project.labels["annotations"][0], project.labels["annotations"].pop(3)
    x, y, width, height = rider["bbox"]
    rider |= {"category_id": 3, "bbox": [x, y, width, 2.5 * height]}
    project.labels["categories"].append({"id": 3, "name": "cyclist"})
    relabel(project)
    project.config["datasets"]["squares"]["score_classes"] = None if is_scored else ["red", "green"]
    project.add_model("blunt", box_width=12.5)
    project.run_here()
    (file,) = (image["file_name"] for image in project.labels["images"] if image["id"] == lost["image_id"])
    assert project.table("label_errors").file.tolist() == [file]

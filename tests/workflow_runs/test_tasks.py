"""Each task from labels and a model to the verdict, the page and the shipped script."""

import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

import detbench
import shaped
from browser import view, whole_report
from detbench.data.conditions.lens import distort_image, distort_labels
from detbench.data.labels.skeleton import Skeleton
from detbench.geometry.masks import Crop, Masks
from detbench.shipping.ship import ship
from label_exports import write
from project import Project
from project import detbench as cli
from reading import read_dataset
from shaped import TASKS, add_model, judged_on
from sshd import measure_on

pytestmark = pytest.mark.slow
WORDS = {"segment": "masks", "pose": "keypoints", "obb": "rotated boxes"}
SIGMAS = {"pose": Skeleton(sigmas=[0.1])}


def by_model(table):
    return table.set_index("model")


def command(*words, **options):
    done = cli(*words, **options)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.fixture(scope="module", params=TASKS)
def finished(request, tmp_path_factory):
    """`sharp` gives boxes alone. `mistaken` has the usual mistake of the task, if that has one."""
    project = Project(tmp_path_factory.mktemp(request.param), clips=30)
    sharp, project.task = project.config["models"], request.param
    judged_on(project, project.task).config["models"] |= sharp
    add_model(project, "mistaken", project.task, points=("right_foot", "left_foot", "head"), angle=-shaped.ANGLE)
    project.config["datasets"]["squares"] |= {"split": {"train": 0.3, "val": 0.2, "test": 0.5}, "leakage": False}
    project.config["benchmark"] |= {"baselines": ["prior", "nearest", "histogram", "template"]}
    project.config["benchmark"] |= {"corruptions": ["lens_distortion"], "severities": [1]}
    project.run_here()
    return project


def test_map_is_the_tasks_and_a_model_without_it_is_skipped(finished):
    rows, task = by_model(finished.table()), finished.task
    best = rows.loc["shaped"]
    assert (best.task, best.verdict, best["map"], best.box_map, best.map_low) == (
        task,
        "pass",
        1,
        1,
        pytest.approx(1, abs=0.3),
    )
    assert np.isnan(best.probiou_map) if task != "obb" else best.probiou_map == 1
    assert (
        rows.status["sharp"] == "skipped"
        and f"judges {WORDS[task]}, and the model gives boxes alone" in rows.note["sharp"]
    )
    assert rows["map"]["histogram"] > 0.1 and (rows.status[["prior", "nearest", "template"]] == "ok").all()
    assert 0.3 < finished.table("robustness")["map"].iloc[0] <= 1
    assert set(finished.table("thresholds").query("run_id == @best.run_id").recall) == {1}


def test_a_usual_mistake_is_named_and_never_passes(finished):
    row = finished.row("mistaken")
    if finished.task != "segment":
        assert row["box_map"] == 1 and row["map"] < 0.1 and row["verdict"] != "pass"
        assert {"pose": "left and right are swapped", "obb": "angles have the other sign"}[finished.task] in row["note"]
    else:
        assert row["map"] == 1 and row["verdict"] == "pass"


def test_the_gate_sees_worse_shapes_in_the_same_boxes(finished):
    status, text = command(
        "check",
        finished.folder / "results",
        "--candidate",
        "mistaken",
        "--against",
        "shaped",
        "--latency-margin",
        100,
    )
    assert (status, "is worse than" in text) == ((0, False) if finished.task == "segment" else (1, True))


def test_the_coco_files_of_the_results_give_the_same_figures(finished):
    results, options = finished.folder / "results", {"keypoint_sigmas": 0.1} if finished.task == "pose" else {}
    for model in ("shaped", "mistaken"):
        (found,), row = results.glob(f"detections/*/{model}/**/*.json*"), finished.row(model)
        (again,) = detbench.score(*results.glob("labels/*"), found, task=finished.task, resamples=0, **options).models
        assert (again.map, again.box_map) == pytest.approx((row["map"], row["box_map"]))


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_the_exported_split_keeps_the_shapes(finished, form):
    (export,), task = finished.folder.glob("work/export_split/*"), finished.task
    skeleton = SIGMAS.get(task, Skeleton())
    own = read_dataset(finished.folder / "squares", task=task, skeleton=skeleton)
    again = read_dataset(export, format=form, task=task, skeleton=skeleton if form == "coco" else Skeleton())
    names = [file.rpartition("/")[2] for file in again.files]
    truth = again.truth.take(np.argsort(np.array(names)[again.truth.image], kind="stable"))
    rows = np.arange(len(own.truth))
    assert truth.shapes.overlap(rows, own.truth.shapes, rows, own.truth.crowd) == pytest.approx(np.ones(90), abs=1e-5)
    assert again.info.skeleton == own.info.skeleton


def test_the_page_draws_the_shapes(finished):
    with whole_report(finished.folder / "results") as page:
        expect(view(page, "table")).to_contain_text(re.compile(r"box\s*mAP"))
        assert ("OKS" in view(page, "errors").inner_text()) == (
            finished.config["datasets"]["squares"]["task"] == "pose"
        )
        gallery = view(page, "gallery")
        page.locator("[data-state=kind]").first.select_option("any")
        gallery.locator(".tiles button").first.click()
        shape, box = (page.locator(f"dialog .frame {own}").first.bounding_box() for own in (".shape path", ".box"))
        for start, side in (("x", "width"), ("y", "height")):
            assert shape[start] + shape[side] / 2 == pytest.approx(box[start] + box[side] / 2, abs=box[side] / 10)
            assert 0.6 < shape[side] / box[side] < 1.2


def assert_ships_its_shapes(project, model="shaped"):
    shipped = ship(project.folder / "results", model, out := project.folder / "out")
    assert f"objects with {WORDS[project.config['datasets']['squares']['task']]}" in shipped.trial
    images = sorted(project.folder.glob("squares/images/*"))
    done = subprocess.run([sys.executable, out / "detect.py", *images], capture_output=True, text=True, check=True)
    found = [
        own | {"file_name": own["file"].rpartition("/")[2], "category_name": own["class"], "bbox": own["box"]}
        for own in json.loads(done.stdout)
    ]
    assert "detbench" not in "".join(
        path.read_text() for path in out.rglob("*.py") if "errors" not in path.name
    ).replace("detbench's", "")
    return write(project.folder / "printed.json", found)


def test_the_shipped_script_gives_the_benchmarks_shapes(finished):
    options = {"keypoint_sigmas": 0.1} if finished.task == "pose" else {}
    printed = assert_ships_its_shapes(finished)
    (scored,) = detbench.score(
        finished.folder / "squares/labels.json", printed, task=finished.task, resamples=0, **options
    ).models
    assert scored.map > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_under_detect_the_verdict_says_that_only_boxes_were_judged(project, task):
    judged_on(project, task).config["datasets"]["squares"] = {"path": "squares"}
    add_model(project, "other", task)
    row = by_model(project.run_here()).loc["shaped"]
    assert (row.task, row["map"], row.box_map) == ("detect", 1, 1)
    for words in ([], ["--candidate", "shaped", "--against", "other"]):
        assert (
            f"boxes were judged, and not its {WORDS[task]}" in command("check", project.folder / "results", *words)[1]
        )
    assert " boxes that score" in ship(project.folder / "results", "shaped", project.folder / "out").trial


@pytest.mark.parametrize("task", TASKS)
def test_tiles_merged_classes_and_ignored_ones(tmp_path, task):
    project = judged_on(Project(tmp_path, clips=6), task)
    own = project.config["datasets"]["squares"]
    own["ignore_classes"] = ["green"]
    project.config["models"]["shaped"]["classes"] = {"green": "red"}
    assert project.run_here()["map"].item() == 1
    del own["ignore_classes"]

    for path in project.folder.glob("squares/images/*"):
        image = cv2.imread(str(path))
        cv2.imwrite(str(path), np.pad(image, [(96, 32), (96, 0), (0, 0)]))
    for image in project.labels["images"]:
        image |= {"width": 192, "height": 192}
    for item in project.labels["annotations"]:
        item["bbox"] = [item["bbox"][0] + 96, item["bbox"][1] + 96, 16, 16]
    shaped.write_labels(project, task)
    own["classes"] = {"green": "red"}
    project.config["benchmark"]["tiling"] = [96]
    (row,) = project.run_here().itertuples()
    assert row.map == pytest.approx(row.box_map, abs=0.05) and row.map > 0.6
    assert_ships_its_shapes(project)


@pytest.mark.parametrize("task", TASKS)
def test_a_file_with_no_metadata_and_a_users_own_decode(project, task):
    judged_on(project, task)
    add_model(project, "bare", task, {"decode": {"task": task}} if task == "obb" else {}, says_so=False)
    add_model(project, "own", task, {"decode": "mine.py:decode", "input": {"resize": "centred"}})
    shapes = {
        "segment": "masks=1 / (1 + np.exp(-np.tensordot(rest, outputs['prototypes'][0], 1)))",
        "pose": "keypoints=rest.reshape(len(rest), -1, 3)[..., :2]",
        "obb": "rotated=np.array([[c + (np.array(s) * b) @ turn for s in signs] for c, b in zip(centres, half)])",
    }
    write(project.folder / "mine.py", DECODER.replace("SHAPES", shapes[task]))
    assert project.run_here()["map"].tolist() == [1, 1, 1]
    assert_ships_its_shapes(project, "own")


def test_keypoints_in_another_order_are_diagnosed_and_the_advice_works(project):
    judged_on(project, "pose")
    add_model(project, "shaped", "pose", points=("head", "left_foot", "right_foot"))
    (advice,) = re.findall("`(keypoint_names: .*?)`", project.run_here().note.item())
    project.config["datasets"]["squares"] |= yaml.safe_load(advice)
    assert project.run_here()["map"].item() == 1


def test_masks_with_edge_cases_the_leakage_gap_and_load(project):
    own = judged_on(project, "segment").config["datasets"]["squares"]
    own |= {"edge_cases": "squares", "split": {"train": 0.5, "test": 0.5}}
    project.config["benchmark"] |= {"baselines": ["nearest"], "load": {"seconds": 0.1}}
    assert by_model(project.run_here())["map"]["shaped"] == 1
    assert project.table("edge_cases")[["missed", "false_positives"]].to_numpy().tolist() == [[0, 0]] * 12
    assert project.table("leakage").gap.notna().all() and set(project.table("throughput").status) == {"ok"}


DECODER = """
import numpy as np
from detbench.models.detections import Detections

def decode(outputs, conf, size):
    centres, sides, scores, rest = np.split(outputs["output"][0].T, [2, 4, 6], axis=1)
    half, cos, sin = sides / 2, np.cos(rest[0, 0]), np.sin(rest[0, 0])
    turn, signs = np.array([[cos, sin], [-sin, cos]]), [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    found = Detections(np.hstack([centres - half, centres + half]), scores.max(1), scores.argmax(1), SHAPES)
    return [found.take(found.scores > conf)]
"""


@pytest.mark.parametrize("task", TASKS)
def test_saved_text_files(project, task):
    judged_on(project, task)
    for image in project.labels["images"]:
        rows = []
        for item in (own for own in project.labels["annotations"] if own["image_id"] == image["id"]):
            corner, size = np.array(item["bbox"][:2]), np.array([96, 64])
            points = np.c_[(np.array(list(shaped.POINTS.values())) + corner) / size, [0.9] * 3]
            values = {
                "segment": (shaped.OUTLINE + corner) / size,
                "pose": [*(corner + 8) / size, *16 / size, *points.ravel()],
                "obb": shaped.rotated(*corner) / size,
            }[task]
            rows.append(" ".join(map(str, [item["category_id"] - 1, *np.ravel(values).tolist(), 0.01 * item["id"]])))
        write(project.folder / "saved" / image["file_name"].replace(".png", ".txt"), "\n".join(rows))
    write(project.folder / "boxes.json", [item | {"score": 0.01} for item in project.labels["annotations"]])
    project.config["models"] = {"text": {"predictions": "saved"}, "boxes": {"predictions": "boxes.json"}}
    rows = by_model(project.run_here())
    assert rows["map"]["text"] == 1 and rows.status["boxes"] == "skipped" and "it holds none" in rows.note["boxes"]


@pytest.mark.parametrize("task", TASKS)
def test_init_writes_the_task_where_labels_and_model_have_it(project, monkeypatch, task):
    def entry(*models):
        (path := project.folder / "detbench.yaml").unlink(missing_ok=True)
        assert command("init", "squares", "--model", *models)[0] == 0
        return yaml.safe_load(path.read_text())["datasets"]["squares"].get("task"), path.read_text()

    monkeypatch.chdir(project.folder)
    add_model(project, "shaped", task)
    assert entry("shaped.onnx")[0] is None
    shaped.write_labels(project, task)
    assert entry("model0.onnx")[0] is None
    found, text = entry("model0.onnx", "shaped.onnx")
    assert found == task if task != "pose" else found is None and "# keypoint_sigmas" in text


def test_the_real_workflow_sends_masks_back_from_a_board(project, board):
    measure_on(judged_on(project, "segment"), board).run()
    assert project.table()["map"].tolist() == [1, 1]


@pytest.mark.parametrize("task", TASKS)
def test_under_lens_distortion_shapes_move_with_the_pixels(project, task):
    judged_on(project, task)
    data = read_dataset(project.folder / "squares", task=task, skeleton=SIGMAS.get(task, Skeleton()))
    moved = distort_labels(data.truth, data.sizes[data.truth.image], 5).shapes
    y, x = np.indices((64, 96), np.float32) + 0.5
    if task == "segment":
        whole = (
            np.pad(own, [(top, 64 - top - 16), (left, 96 - left - 16)]) for left, top, own in data.truth.shapes.crops()
        )
        expected = Masks.of_crops((Crop(0, 0, distort_image(np.float32(own), 5) > 0.5) for own in whole), moved.size)
        assert np.abs(moved.area - expected.area).max() <= 1 and (moved.area < 192).any()
        return
    before, after = (
        (own.points if task == "pose" else own.corners)[..., :2].reshape(-1, 2) for own in (data.truth.shapes, moved)
    )
    came_from = np.dstack([distort_image(x, 5), distort_image(y, 5)])[tuple(after[:, ::-1].astype(int).T)]
    is_inside = ((before > 2) & (before < [94, 62])).all(axis=1)
    pairs = np.abs(came_from[is_inside].reshape(-1, 1, 2) - before).max(axis=2).min(axis=1)
    assert pairs.max() < 1.2 and np.abs(after - before).max() > 4

import json
import os

import cv2
import numpy as np
import pytest
import yaml

import detbench
import shaped
import squares
from detbench.data.images.video import Video
from project import detbench as command

pytestmark = pytest.mark.slow
ACCURACY = ["map", "map50", "map75", "map_small", "map_corrected", "map_low", "map_high", "box_map", "images"]


def as_init_and_run(project, dataset, model, *options):
    done = command("init", dataset, "--model", model, *options, "-o", project.folder / "found.yaml")
    assert done.returncode == 0, done.stderr
    found = yaml.safe_load((project.folder / "found.yaml").read_text())
    project.config = found | {
        "protocol": {"warmup": 1, "iterations": 2},
        "benchmark": found["benchmark"] | {"baselines": []},
    }
    (row,) = project.run_here().astype(object).replace({np.nan: None}).to_dict("records")
    return row


def squares_in(image, width=squares.CELL):
    """A detector as a function."""
    cells = image.reshape(4, 16, -1, 16, 3).mean(axis=(1, 3))
    y, x, channel = np.nonzero(cells > 120)
    boxes = np.column_stack([x, y, x, y]) * 16 + [0, 0, width, 16]
    return boxes, cells[y, x, channel] / 255, [["", "green", "red"][own] for own in channel]


@pytest.fixture
def export(project):
    squares.write_export(project.folder / "export", lambda clip, _: "train" if clip < 10 else "test")
    return project.folder / "export"


def test_it_gives_runs_accuracy_on_the_held_out_split_and_writes_nothing(project, export, tmp_path, monkeypatch):
    model = project.add_model("blunt", box_width=12.5)
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    before = sorted(project.folder.rglob("*"))
    done = command("val", model.name, "export", cwd=project.folder)
    assert "mAP 60.0 on the test split's 28 images, in 14 groups" in done.stdout and "No leak" in done.stdout
    assert sorted(project.folder.rglob("*")) == before and set(os.listdir(scratch)) <= {"detbench-timing.lock"}

    found, row = detbench.val(model, export), as_init_and_run(project, export, model)
    assert {name: getattr(found, name) for name in ACCURACY} == {name: row[name] for name in ACCURACY}
    assert [(own.name, own.ap) for own in found.per_class] == list(
        project.table("per_class")[["class", "ap"]].itertuples(False)
    )
    assert found.total_ms == pytest.approx(found.preprocess_ms + found.inference_ms + found.postprocess_ms)
    assert "<td>green</td>" in found._repr_html_() and "No leak" in repr(found)


def test_real_data_with_classes_to_match_and_a_leak(project, real_data):
    files = real_data / "traffic-yolo", real_data / "models" / "yolox_nano.onnx"
    found, row = detbench.val(*files[::-1]), as_init_and_run(project, *files)
    assert [getattr(found, name) for name in ACCURACY] == pytest.approx([row[name] for name in ACCURACY], abs=1e-9)
    assert found.leak.startswith("24 of 26") and "Classes matched: people as person." in found.notes


@pytest.mark.parametrize("task", ["segment", "obb"])
def test_the_task_is_the_models_unless_one_is_asked_for(project, task):
    shaped.judged_on(project, task)
    files = project.folder / "shaped.onnx", project.folder / "squares"
    found = detbench.val(*files)
    assert (found.task, found.map, found.leak_checked) == (task, 1, False) and "Leak not checked" in repr(found)
    if task == "obb":
        assert detbench.val(*files, task="detect").task == "detect"
        with pytest.raises(detbench.UserError, match="judges masks"):
            detbench.val(*files, task="segment")


def test_another_split_and_size_are_really_used(project, export):
    found = detbench.val(project.folder / "model0.onnx", export, split="Train", image_size=192)
    assert (found.split, found.images, found.input_size) == ("train", 20, "192x192") and found.leak


def test_unlabelled_images_and_a_video_are_only_timed(project):
    writer = cv2.VideoWriter(str(video := project.folder / "clip.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, (96, 64))
    for seed in range(3):
        writer.write(squares.draw(seed, 96)[0])
    writer.release()
    frames = [np.int16(clip.read()) for clip in [Video(video)] for _ in range(4)]
    assert (frames[3] == frames[0]).all() and (frames[1] != frames[0]).any()
    (photos := project.folder / "photos").mkdir()
    cv2.imwrite(str(photos / "one.png"), squares.draw(0, 96)[0])
    for place, name in ((video, "clip.avi (96 x 64 MJPG)"), (photos, "photos")):
        found = json.loads(command("val", project.folder / "model0.onnx", place, "--json").stdout)
        assert (found["dataset"], found["map"], found["per_class"]) == (name, None, []) and found["inference_ms"] > 0


@pytest.mark.parametrize(("name", "message"), [("broken.mp4", "no video"), ("labels", "holds no labels in a format")])
def test_labels_that_were_not_read_are_no_reason_to_only_time(project, name, message):
    (project.folder / "broken.mp4").write_text("no frames")
    (project.folder / "labels").mkdir()
    cv2.imwrite(str(project.folder / "labels" / "one.png"), squares.draw(0, 96)[0])
    (project.folder / "labels" / "train.tfrecord").write_bytes(b"\0")
    with pytest.raises(detbench.UserError, match=message):
        detbench.val(project.folder / "model0.onnx", project.folder / name)


def test_a_function(export):
    found = detbench.val(squares_in, export)
    assert (found.model, found.map, found.images, found.split, found.leak) == ("squares_in", 1, 28, "test", None)
    assert found.total_ms > 0 and found.inference_ms is None
    assert detbench.val(lambda image: squares_in(image, 12.5), export).map == pytest.approx(0.6)
    assert detbench.val(lambda image: ([], [], []), export).map == 0

    def only_red(image):
        boxes, _, names = squares_in(image)
        return [
            {"bbox": [*box[:2], 16, 16], "score": 1, "label": "Reds"}
            for box, name in zip(boxes, names, strict=True)
            if name == "red"
        ]

    assert detbench.val(only_red, export).map == 0.5


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda image: None, r"on image .*png, its detections are a NoneType. Give \(boxes, scores, class names\)"),
        (lambda image: (np.zeros((3, 5)), np.ones(3), ["red"] * 3), r"shape \(3, 5\).*Give N x 4"),
        (lambda image: (np.zeros((1, 4)), [np.nan], ["red"]), "finite"),
        (lambda image: (lambda box, *rest: (box / [96, 64, 96, 64], *rest))(*squares_in(image)), "fractions"),
    ],
)
def test_a_wrong_answer_gets_the_right_shape(export, answer, message):
    with pytest.raises(detbench.UserError, match=message):
        detbench.val(answer, export)


def test_an_ultralytics_model_is_scored_with_the_weights_that_it_now_has(real_data, tmp_path):
    import ultralytics

    for folder in ("JPEGImages", "Annotations"):
        (tmp_path / folder).mkdir()
        for path in sorted(next((real_data / "bccd-voc").rglob(folder)).iterdir())[:6]:
            (tmp_path / folder / path.name).symlink_to(path)
    model = ultralytics.YOLO(real_data / "exports" / "yolo11_bccd.pt")
    called = detbench.val(lambda image: model(image, conf=0.001, verbose=False), tmp_path)
    model.model.names = {label: name.replace("WBC", "renamed") for label, name in model.names.items()}
    found = detbench.val(model, tmp_path)
    assert (
        found.model == "yolo11_bccd"
        and found.input_size == "416x416"
        and "Classes matched: WBC as renamed." in found.notes
    )
    assert found.map > 0.4 and found.map == pytest.approx(called.map, abs=0.03)

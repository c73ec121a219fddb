"""From a user's model file to its row: `init --model`, a decoder of their own, and what a bad file's row says."""

import contextlib
import itertools
import json
import re
import shutil
from functools import partial

import cv2
import pytest
import torch
import yaml

import squares
from detbench.base.errors import UserError
from detbench.cli.main import main
from detbench.models.coco_classes import COCO_NAMES
from models import exports
from models.exports import NAMES, ULTRALYTICS, rows

pytestmark = pytest.mark.slow
NAMED = {"names": ULTRALYTICS["names"]}
IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, None, :, None, None]


def from_imagenet_bgr(images):
    """Blank unless the input goes below -1, as only ImageNet's scaling does."""
    return (images.flip(1) * IMAGENET[1] + IMAGENET[0]) * (images.amin() < -1.1)


def strict(images):
    """Finds nothing unless its input is near 0-1, as a trained network would not."""
    is_in_range = (images.amax((1, 2, 3), keepdim=True) < 1.05) & (images.amin((1, 2, 3), keepdim=True) > -0.05)
    return images * is_in_range


@pytest.fixture
def project(square_project):
    return square_project


@pytest.fixture
def init(project, monkeypatch):
    """Writes the config, makes it the project's, and gives its text."""

    def run(*words):
        monkeypatch.setattr("sys.argv", ["detbench", "init", *map(str, words), "-o", "found.yaml"])
        with contextlib.chdir(project.folder):
            main()
        text = (project.folder / "found.yaml").read_text()
        found = yaml.safe_load(text)
        project.config |= found | {"benchmark": found["benchmark"] | {"baselines": []}}
        return text

    return run


def with_model(project, *arguments, entry=(), **options):
    exports.write(project.folder / "mine.onnx", *arguments, **options)
    project.config["models"] = {"mine": {"weights": "mine.onnx", "trained_on": "none", **dict(entry)}}
    project.config["benchmark"]["preprocessing"] = ["native"]


def said(project):
    (row,) = project.run_here().to_dict("records")
    return row["map"], " ".join(map(str, row.values()))


def test_init_finds_what_the_files_do_not_tell(project, init):
    folder = project.folder
    exports.write(folder / "odd.onnx", front=from_imagenet_bgr, metadata=NAMED)
    exports.write(folder / "y first.onnx", rows("box", "score", "class", format="yxyx"), strict)
    exports.write(folder / "plain.onnx", front=strict, metadata=ULTRALYTICS)
    text = init("--model", "odd.onnx", "y first.onnx", "--model", "plain.onnx", "squares")
    models = project.config["models"]
    assert models["odd"]["input"] == {"resize": "centred", "channels": "bgr", "scale": "imagenet"}
    assert models["plain"]["input"] == {"resize": "centred", "channels": "rgb", "scale": "0-1"}
    assert (models["y first"]["decode"]["boxes"], models["y first"]["class_names"]) == ("yxyx", NAMES)
    assert text.count("# runner-up, with ") == 2 and text.count("# as its file declares") == 1
    assert project.run_here()["map"].tolist() == [1, 1, 1]


def test_init_keeps_the_usual_recipe_where_another_is_only_a_little_better(project, init):
    def tilted(images):
        """Blind to colour but for one cell, which it finds only with red and blue swapped."""
        head = exports.yolov8(images.amax(1, keepdim=True).repeat(1, 2, 1, 1))[:, :5]
        swapped = exports.cell_scores(images.flip(1))[:, :1, :1]
        return torch.cat([head[..., 1:], torch.cat([head[:, :4, :1], 1 - swapped], dim=1) * 0.9], dim=2)

    exports.write(project.folder / "tilted.onnx", tilted, strict, metadata={"names": "['red']"})
    init("squares", "--model", "tilted.onnx")
    assert project.config["models"]["tilted"]["input"]["channels"] == "rgb"
    assert project.config["datasets"]["squares"]["score_classes"] == ["red"]


@pytest.mark.parametrize("names", [("Reds", "green"), ("rouge", "green")])
def test_init_renames_classes_by_name_or_by_what_is_found(project, init, names):
    squares.write_detector(project.folder / "theirs.onnx", names=names, side=project.side)
    init("squares", "--model", "theirs.onnx")
    assert project.config["datasets"]["squares"]["classes"] == {"red": names[0]}
    assert project.run_here()["map"].tolist() == [1]


def test_init_names_models_of_one_stem_apart(project, init):
    for folder in ("old", "new"):
        (project.folder / folder).mkdir()
        exports.write(project.folder / folder / "best.onnx", metadata=ULTRALYTICS)
    init("squares", "--model", "old/best.onnx", "new/best.onnx")
    assert {name: entry["weights"] for name, entry in project.config["models"].items()} == {
        "best": "old/best.onnx",
        "best_new": "new/best.onnx",
    }


@pytest.mark.parametrize(
    ("front", "cause", "fix"),
    [
        (lambda images: strict(images / 255 - 0.02), "another scaling", "scale: 0-255"),
        (from_imagenet_bgr, "channel order", "channels: bgr"),
    ],
)
def test_a_wrongly_fed_model_is_told_the_input_that_works(project, front, cause, fix):
    with_model(project, lambda images: exports.yolov8(images * (images > 0.3)), front, metadata=ULTRALYTICS)
    score, text = said(project)
    assert score < 0.02 and cause in text and fix in text, text


def test_the_decode_that_a_misread_models_row_names_does_read_it(project):
    with_model(project, rows("box", "score", "class", format="xywh"), metadata=NAMED, entry={"family": "yolo26"})
    project.config["models"]["mine"]["decode"] = {"columns": "box, score, class"}
    score, text = said(project)
    (advice,) = re.findall(r"`decode: ({.*?})`", text)[:1]
    project.config["models"]["mine"]["decode"] |= yaml.safe_load(advice)
    assert score < 0.2 and said(project)[0] == 1, text


def test_a_file_whose_every_score_is_0_says_so(project):
    silence = torch.tensor([1.0] * 4 + [0.0] * 2)[:, None]
    with_model(project, lambda images: exports.yolov8(images) * silence, metadata=ULTRALYTICS)
    assert "every score is 0" in said(project)[1]


def test_a_cut_in_the_graph_is_a_warning_whether_it_is_stated_or_seen(project):
    with_model(project, rows("box", "score", "class", flat=True), metadata=ULTRALYTICS)
    score, text = said(project)
    assert score == 1 and "the graph cuts scores at 0.3" in text

    def zeroed(images):
        table = rows("box", "score", "class")(images)
        return table * (table[..., 4:5] > 0.125)

    with_model(project, zeroed, metadata=ULTRALYTICS)
    assert "seems to cut scores at about 0.12 and keeps at most 16 boxes an image" in said(project)[1]


DECODER = """
from detbench.models.detections import Detections
from sizes import WIDTH


def decode(outputs, conf, size):
    corners, scores = outputs["left_top"][0][:, [0, 1, 0, 1]] + [0, 0, WIDTH, 16], outputs["scores"][0]
    boxes = Detections(corners, scores.max(axis=1), scores.argmax(axis=1))
    return [boxes.take(boxes.scores > conf)]
"""


def test_a_decoder_of_ones_own_runs_again_when_what_it_imports_changes(project):
    def head(images):
        scores = exports.cell_scores(images)
        return exports.boxes_of(scores)[..., :2], scores

    write = partial(with_model, project, head, outputs=["left_top", "scores"], metadata=ULTRALYTICS)
    write(entry={"decode": "mine.py:decode"})
    (project.folder / "mine.py").write_text(DECODER)
    for width, expected in ((16, 1), (12.5, 0.6)):
        (project.folder / "sizes.py").write_text(f"WIDTH = {width}\n")
        project.run_here() if width == 16 else project.run()
        assert project.row("mine")["map"] == pytest.approx(expected)


def with_anchors_left_out(images):
    """Offsets from anchors that are not in the file, which look like a YOLOv8 head."""
    scores = exports.cell_scores(images)
    return torch.cat([scores.repeat(1, 1, 2) * 0 + 5.5, scores], dim=2).transpose(1, 2)


def test_outputs_that_nothing_confirms_are_not_scored(project, init, capsys):
    with_model(project, with_anchors_left_out, metadata=NAMED)
    with pytest.raises(UserError, match=r"not understood: `\w+` \(1 x 6 x 16\).*`decode: mine\.py:decode`"):
        project.run_here()
    project.config["models"]["mine"]["decode"] = {"head": "yolov8"}
    score, text = said(project)
    assert score == 0 and "describes its outputs" in text and "train it" not in text
    init("squares", "--model", "mine.onnx")
    assert "not understood" in capsys.readouterr().out


def test_only_a_model_whose_outputs_are_known_is_told_to_train(project):
    with_model(project, with_anchors_left_out, metadata=ULTRALYTICS)
    assert "train it for longer" in said(project)[1]


def test_boxes_in_another_convention_than_was_guessed_are_not_scored(project):
    with_model(project, rows("box", "score", "class", format="yxyx"), metadata=NAMED)
    with pytest.raises(UserError, match=r"not understood.*`decode: {boxes: yxyx"):
        project.run_here()


def only_red(images):
    """As MMDeploy lists the boxes of a model of one class."""
    scores = exports.cell_scores(images)[..., :1]
    return torch.cat([exports.boxes_of(scores), scores], dim=2), (0 * scores[..., 0]).long()


def rename_classes(project, names):
    project.labels["categories"] = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    (project.folder / "squares/labels.json").write_text(json.dumps(project.labels))


def test_init_judges_a_recipe_on_the_one_class_that_a_model_has(project, init, capsys):
    rename_classes(project, COCO_NAMES)
    exports.write(project.folder / "people.onnx", only_red, from_imagenet_bgr, outputs=["dets", "labels"])
    text = init("squares", "--model", "people.onnx")
    assert project.config["models"]["people"]["input"]["scale"] == "imagenet"
    assert project.config["datasets"]["squares"]["score_classes"] == ["person"]
    assert "\n    ignore_classes" not in text and "mAP" not in capsys.readouterr().out
    assert project.run_here()["map"].tolist() == [1]


def test_init_ignores_a_dropped_class_that_the_model_takes_for_a_kept_one(project, init):
    rename_classes(project, ["person", "cyclist"])

    def any_square(images):
        return exports.yolov8(images.amax(1, keepdim=True).repeat(1, 2, 1, 1))[:, :5]

    exports.write(project.folder / "people.onnx", any_square, strict, metadata={"names": "['person']"})
    init("squares", "--model", "people.onnx")
    assert project.config["datasets"]["squares"]["ignore_classes"] == ["cyclist"]
    assert project.run_here()["map"].tolist() == [1]


def test_init_writes_the_same_however_slow_the_machine(project, init, monkeypatch):
    exports.write(project.folder / "odd.onnx", front=from_imagenet_bgr, metadata=NAMED)
    first, clock = init("squares", "--model", "odd.onnx"), itertools.count(0, 1000)
    (project.folder / "found.yaml").unlink()
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    assert init("squares", "--model", "odd.onnx") == first


@pytest.mark.parametrize("stem", ["photo{}", "{:03d}"])
def test_the_detections_of_a_run_read_back_as_predictions(project, stem):
    folder = project.folder / "voc"
    folder.mkdir()
    for number in range(12):
        image, boxes = squares.draw(number)
        cv2.imwrite(str(folder / f"{stem.format(number)}.png"), image)
        objects = "".join(
            f"<object><name>{NAMES[label]}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x + side}</xmax><ymax>{y + side}</ymax></bndbox></object>"
            for label, (x, y, side, _) in boxes
        )
        (folder / f"{stem.format(number)}.xml").write_text(f"<annotation>{objects}</annotation>")
    project.config["datasets"] = {"voc": {"path": "voc", "split": {"train": 0.5, "test": 0.5}, "leakage": False}}
    project.run_here()
    (saved,) = project.folder.glob("results/detections/**/*.json")
    project.config["models"] = {"again": {"predictions": str(shutil.copy(saved, project.folder))}}
    assert project.run_here()["map"].tolist() == [1]

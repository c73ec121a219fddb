"""`detbench.score` on what a notebook holds. The libraries' own objects are used."""

import json

import numpy as np
import pandas as pd
import pytest
import supervision
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle

import detbench
import shaped
import squares
from project import Project

NAMES = dict(enumerate(squares.COLOURS))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The truth, each image's x1, y1, x2, y2, score and class, and their mAP from a COCO results file."""
    project, random = Project(tmp_path_factory.mktemp("objects")), np.random.default_rng(0)
    tables, rows = {image["file_name"]: np.empty((0, 6)) for image in project.labels["images"]}, []
    for item in project.labels["annotations"][3:]:
        x, y, width, height = (item["bbox"] + random.integers(-2, 3, 4)).clip(0).tolist()
        rows.append(item | {"bbox": [x, y, width, height], "score": random.integers(1, 99) / 128})
        file = project.labels["images"][item["image_id"] - 1]["file_name"]
        tables[file] = np.vstack(
            [tables[file], [x, y, x + width, y + height, rows[-1]["score"], item["category_id"] - 1]]
        )
    (project.folder / "found.json").write_text(json.dumps(rows))
    truth = project.folder / "squares" / "labels.json"
    (expected,) = detbench.score(truth, project.folder / "found.json").models
    assert 0.2 < expected.map < 0.8
    return truth, tables, rows, expected


def names(table):
    return [NAMES[label] for label in table[:, 5]]


def results(file, table, **shapes):
    from ultralytics.engine.results import Results  # it patches Pillow and OpenCV for every test of the process

    return Results(np.zeros((64, 96, 3), np.uint8), file, NAMES, torch.tensor(table), **shapes)


def detections(table):
    return supervision.Detections(
        table[:, :4], None, table[:, 4], table[:, 5].astype(int), data={"class_name": np.array(names(table))}
    )


def tensors(table):
    return {
        "boxes": torch.tensor(table[:, :4]),
        "scores": torch.tensor(table[:, 4]).bfloat16(),
        "labels": torch.tensor(table[:, 5]).long(),
    }


def frame(tables):
    columns = ["xmin", "ymin", "xmax", "ymax", "Confidence", "class"]
    return pd.concat(
        pd.DataFrame(own, columns=columns).assign(name=names(own), image=file) for file, own in tables.items()
    )


def pipeline(table):
    return [
        {"score": row[4], "label": NAMES[row[5]], "box": dict(zip(("xmin", "ymin", "xmax", "ymax"), row, strict=False))}
        for row in table
    ]


FORMS = {
    "COCO's rows": lambda tables, rows: rows,
    "their DataFrame": lambda tables, rows: pd.DataFrame(rows).astype({"image_id": float}),
    "a DataFrame by names": lambda tables, rows: frame(tables),
    "with its index": lambda tables, rows: frame(tables).set_index("image"),
    "Results": lambda tables, rows: [results(f"/data/{file}", own) for file, own in reversed(tables.items())],
    "a stream of Results": lambda tables, rows: (results(file, own) for file, own in tables.items()),
    "Results of arrays": lambda tables, rows: [[results("image0.jpg", own)] for own in tables.values()],
    "Results by stem": lambda tables, rows: {file[:-4]: [results("image0.jpg", own)] for file, own in tables.items()},
    "their DataFrames": lambda tables, rows: {file: results(file, own).to_df() for file, own in tables.items()},
    "Detections by file": lambda tables, rows: {file: detections(own) for file, own in tables.items()},
    "Detections in order": lambda tables, rows: list(map(detections, tables.values())),
    "torchmetrics' dicts": lambda tables, rows: list(map(tensors, tables.values())),
    "those by id": lambda tables, rows: {id: tensors(own + np.eye(6)[5]) for id, own in enumerate(tables.values(), 1)},
    "Transformers' pipeline": lambda tables, rows: {file: pipeline(own) for file, own in tables.items()},
    "N x 6": lambda tables, rows: tables,
    "tuples": lambda tables, rows: [(own[:, :4].tolist(), own[:, 4].tolist(), names(own)) for own in tables.values()],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_scores_as_its_file_does(scene, form):
    truth, tables, rows, expected = scene
    (model,) = detbench.score(truth, FORMS[form](tables, rows)).models
    assert (model.map, model.map_low, model.per_class) == (expected.map, expected.map_low, expected.per_class)
    both = detbench.score(truth, {"a<b>": FORMS[form](tables, rows), "file": truth.parent.parent / "found.json"})
    assert both.pairs[0].diff == 0 and "<td>a&lt;b&gt;</td>" in both._repr_html_()


def test_the_truth_may_be_a_dict_an_export_or_torchmetrics_targets(scene):
    truth, tables, _, expected = scene
    labels = json.loads(truth.read_text())
    boxes = pd.DataFrame([[own["image_id"], own["category_id"] - 1, *own["bbox"]] for own in labels["annotations"]])
    targets = [
        {
            "boxes": torch.tensor(np.hstack([own[[2, 3]], own[[2, 3]].to_numpy() + own[[4, 5]]])),
            "labels": torch.tensor(own[1].to_numpy()),
        }
        for _, own in boxes.groupby(0)
    ]
    # As torchvision's shuffled loader gives them.
    with_ids = [own | {"image_id": torch.tensor([-place % 7 * 100 + place])} for place, own in enumerate(targets)]
    dataset = supervision.DetectionDataset.from_coco(str(truth.parent / "images"), str(truth))
    for given_truth in (labels, truth.parent, targets, with_ids, dataset):
        assert detbench.score(given_truth, list(map(tensors, tables.values()))).models[0].map == pytest.approx(
            expected.map, abs=1e-3 if given_truth is with_ids else 0
        )  # ties go by id


def test_an_exports_held_out_split_is_scored_by_its_groups(tmp_path):
    squares.write_export(tmp_path, lambda clip, _: "train" if clip < 10 else "test")
    found = {}
    for clip in range(24):
        boxes = [[x, y, x + 16, y + 16 - 4 * (clip % 2), 0.9, label] for label, (x, y, *_) in squares.draw(clip, 96)[1]]
        found |= {f"clip{clip:02d}_frame{frame}.png": detections(np.array(boxes)) for frame in range(2 * (clip >= 10))}
    (model,), by_image = (
        detbench.score(tmp_path, found).models,
        detbench.score(tmp_path / "test" / "_annotations.coco.json", found).models[0],
    )
    assert model.map == by_image.map and model.map_high - model.map_low > 1.2 * (by_image.map_high - by_image.map_low)
    with pytest.raises(detbench.UserError, match="lies on `test`"):
        detbench.score(tmp_path, found, split="train")


@given(st.permutations(range(12)))
def test_a_list_in_a_wrong_order_gets_no_figure_as_if_it_were_right(scene, order):
    truth, tables, *_ = scene
    if sum(place == own for place, own in enumerate(order)) <= 1:
        with pytest.raises(detbench.UserError, match="dict from each image's file name"):
            detbench.score(truth, [detections(list(tables.values())[own]) for own in order], resamples=0)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda tables: list(map(detections, tables.values()))[1:], "lists 11 images, and 12 are scored"),
        (lambda tables: frame(tables).drop(columns="image"), 'name no image.*"file_name": "a.jpg"'),
        (lambda tables: frame(tables).drop(columns="xmax"), "its columns are xmin, ymin, ymax"),
        (lambda tables: frame(tables).drop(columns="Confidence"), "has no score"),
        (lambda tables: frame(tables).assign(xmin=np.nan), "four finite numbers"),
        (lambda tables: np.zeros((4, 7)), "is a ndarray"),
        (lambda tables: {file: own[:, :5] for file, own in tables.items()}, r"of shape \(3, 5\)"),
        (lambda tables: [tensors(own) | {"labels": [0]} for own in tables.values()], "N of everything else"),
        (lambda tables: [{"boxes": own[:, :4]} for own in tables.values()], "no `labels`"),
    ],
)
def test_a_wrong_shape_is_shown_the_right_one(scene, wrong, message):
    with pytest.raises(detbench.UserError, match=message):
        detbench.score(scene[0], wrong(scene[1]))


@pytest.mark.parametrize("task", ["segment", "pose", "obb"])
def test_shapes_of_the_truth_score_100(project, task):
    shaped.write_labels(project, task)
    labels, found = json.loads((truth := project.folder / "squares" / "labels.json").read_text()), {}
    for image in labels["images"]:
        own, file = [item for item in labels["annotations"] if item["image_id"] == image["id"]], image["file_name"]
        table = np.array([[*item["bbox"], 0.9, item["category_id"] - 1] for item in own])
        table[:, 2:4] += table[:, :2]
        if task == "segment":  # in a letterbox of twice the size
            masks = np.array([rle.decode(rle.frPyObjects(item["segmentation"], 64, 96))[..., 0] for item in own])
            found[file] = results(
                file, table, masks=torch.tensor(np.pad(masks, ((0, 0), (16, 16), (0, 0))).repeat(2, 1).repeat(2, 2))
            )
        elif task == "pose":
            found[file] = results(
                file, table, keypoints=torch.tensor([item["keypoints"] for item in own]).reshape(3, -1, 3).float()
            )
        else:
            found[file] = detections(table)
            found[file].data["xyxyxyxy"] = np.reshape([item["segmentation"] for item in own], (-1, 4, 2))
    assert detbench.score(truth, found, task=task, keypoint_sigmas=0.1 if task == "pose" else ()).models[0].map == 1

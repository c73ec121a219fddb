"""A row is what it says: its precision, size, classes, licence and file."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper

import squares
from detbench.base.names import model_renaming
from detbench.models.sources.licences import short_name
from detbench.runtimes.onnx.graph import load_folded
from detbench.runtimes.onnx.half import to_half, wide_nodes
from server import serving

pytestmark = pytest.mark.slow


@pytest.fixture
def half(project):
    path = project.folder / "model0.onnx"
    onnx.save(to_half(model := load_folded(path), wide_nodes(model.graph, ())), path)
    return path


def test_an_fp16_file_runs_as_it_is_and_at_no_other_size(project, half):
    project.config["models"]["sharp"]["image_size"] = 320
    project.run_here()
    said = (row := project.row("sharp"))["note"]
    assert (row["status"], row["format"], row["map"]) == ("ok", "onnx_fp16", pytest.approx(1)) and row["total_ms"] > 0
    assert "`image_size: 320` was not applied: the model's size is fixed at 96x96" in said

    project.config["benchmark"]["formats"] = ["onnx_fp32", "onnx_fp16"]
    assert project.run_here().set_index("format").status.to_dict() == {"onnx_fp16": "ok", "onnx_fp32": "skipped"}


@pytest.mark.parametrize("formats", [None, ["onnx_fp16"]])
def test_so_does_one_that_must_first_be_downloaded(project, half, formats):
    project.config["benchmark"]["formats"] = formats
    with serving({"/m.onnx": half.read_bytes()}) as (address, _):
        project.config["models"]["sharp"]["weights"] = f"{address}/m.onnx"
        (row,) = project.run_here().itertuples()
    assert (row.status, row.run_id) == ("ok", "squares/sharp/uniform/onnx_fp16/local")
    assert set(project.table("timing_samples").run_id) == {row.run_id}


def test_the_protocols_size_is_said_to_be_ignored_only_where_it_was_set(project):
    assert pd.isna(project.run_here().note[0])
    project.config["protocol"]["image_size"], project.config["benchmark"]["preprocessing"] = 128, ["uniform", "native"]
    notes = project.run_here().set_index("preprocessing").note
    assert "`image_size: 128` was not applied" in notes["uniform"] and pd.isna(notes["native"])
    project.config["protocol"]["image_size"] = 96
    assert project.run_here().note.isna().all()


def test_a_further_measurement_that_fails_leaves_the_row_in_the_advice(project):
    project.run_here()
    project.config["datasets"]["squares"]["edge_cases"] = "no such folder"
    assert "Ship sharp:" in project.run(fails=True).stdout
    assert project.row("sharp")["status"] == "ok" and "edge cases was not measured" in project.row("sharp")["note"]


# Every image of one clip has the same three squares. Each is found as both classes, ahead of the next one.
FOUND = [
    (box, score - 0.01 * label, label)
    for (_, box), score in zip(squares.draw(0, squares.WIDTH)[1], (0.9, 0.8, 0.7), strict=True)
    for label in (0, 1)
]


def write_fixed_boxes(path, family):
    if family == "yolo26":
        output = [[x, y, x + w, y + h, score, label] for (x, y, w, h), score, label in FOUND] + [[0] * 6] * 2
    else:
        rows = [
            [x + w / 2, y + h / 2, w, h, score * (1 - label), score * label] for (x, y, w, h), score, label in FOUND
        ]
        output = np.transpose(rows + [[0] * 6] * 2)
    constant = numpy_helper.from_array(np.array([output], np.float32))
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output"], value=constant)],
        "fixed",
        [helper.make_tensor_value_info("images", 1, [1, 3, 96, 96])],
        [helper.make_tensor_value_info("output", 1, constant.dims)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)


@pytest.mark.parametrize("merged", [{"green": "red"}, {"Green": "square", "red": "square"}])
def test_merging_on_the_dataset_scores_as_merging_on_the_model(project, merged):
    project.labels = squares.write_coco(project.folder / "squares", clips=1, frames=3)
    project.config["datasets"]["squares"]["classes"] = merged
    ready = [
        {"image_id": image, "category_id": label + 1, "bbox": box, "score": score}
        for image in (1, 2, 3)
        for box, score, label in FOUND
    ]
    (project.folder / "ready.json").write_text(json.dumps(ready))
    project.config["models"]["ready"] = {"predictions": "ready.json"}
    for family in ("yolov8", "yolo26"):
        write_fixed_boxes(project.folder / f"{family}.onnx", family)
        model = {"family": family, "weights": f"{family}.onnx", "class_names": ["red", "green"]}
        project.config["models"] |= {family: model, f"{family} merged": model | {"classes": merged}}
    assert project.run_here()["map"].tolist() == pytest.approx([1] * 6)
    assert project.table("per_class").precision.tolist() == [1] * 6


def test_a_models_class_is_renamed_only_if_the_dataset_no_longer_has_that_name():
    renaming = model_renaming({"lorry": "Van"}, {"car": "truck", "auto": "car", "van": "truck"})
    assert renaming == {"auto": "car", "van": "truck", "lorry": "truck"}


def test_the_licence_is_the_files_own_and_the_size_is_of_all_that_is_shipped(project):
    model = onnx.load(project.folder / "model0.onnx")
    model.metadata_props.add(key="license", value="AGPL-3.0 License (https://ultralytics.com/license)")
    onnx.save(model, project.folder / "model0.onnx")
    project.config["benchmark"]["formats"] = ["openvino_fp32"]
    project.run_here()
    shipped = [path.stat().st_size for path in project.folder.glob("work/convert/*/model.*")]
    assert project.row("sharp")["licence"] == "AGPL-3.0"
    assert len(shipped) == 2 and project.row("sharp")["file_mb"] == pytest.approx(sum(shipped) / 1e6)

    project.config["models"]["sharp"]["licence"] = "Enterprise"
    (row,) = project.run_here().itertuples()
    assert row.licence == "Enterprise" and "its file declares the licence AGPL-3.0" in row.note


@pytest.mark.parametrize(
    ("declared", "name"),
    [
        ("AGPL-3.0 (https://ultralytics.com/license)", "AGPL-3.0"),
        ("AGPL-3.0 https://ultralytics.com/license", "AGPL-3.0"),
        ("https://example.invalid/terms", "https://example.invalid/terms"),
        ("MIT", "MIT"),
        (None, None),
    ],
)
def test_licences_as_files_spell_them(declared, name):
    assert short_name(declared) == name

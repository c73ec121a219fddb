"""One run that uses most of the config, and what its tables must hold."""

import csv
import json
import re
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
import yaml

import squares
from detbench.results.arrow import SCHEMAS
from project import Project, detbench
from server import serving

pytestmark = pytest.mark.slow
HOSTILE = "=1+1 <b>|{x} $(touch made) 'é\""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("features"), clips=40, frames=2)
    project.add_model(HOSTILE, box_width=7, names=("red", "blue"))
    results = [item | {"score": 0.9} for item in project.labels["annotations"]]
    (project.folder / "ready.json").write_text(json.dumps(results))
    project.config["models"]["ready"] = {"predictions": "ready.json"}
    squares.write_coco(project.folder / "hard", clips=2)
    project.config["datasets"]["squares"] |= {
        "metadata": "squares/metadata.csv",
        "group_by": "clip",
        "split": {"train": 0.3, "val": 0.2, "test": 0.5},
        "edge_cases": "hard",
    }
    project.config["benchmark"] = {
        "formats": ["onnx_fp32", "pytorch_fp32"],
        "corruptions": ["lens_distortion", "coco_c_contrast"],
        "severities": [5],
        "baselines": ["prior", "nearest"],
    }
    project.config["requirements"] = {"p95_ms": 5000}
    (project.folder / "results" / "splits").mkdir(parents=True)
    (project.folder / "results" / "splits" / "notes.txt").write_text("mine")
    project.prepare("baseline")
    project.output = project.run().stdout
    project.sharp = project.table().query("model == 'sharp' and status == 'ok'").iloc[0]
    return project


def test_tables_have_their_declared_schemas_and_a_version(finished):
    for name, schema in SCHEMAS.items():
        table = pq.read_table(finished.folder / "results" / f"{name}.parquet")
        assert table.schema.equals(schema) and table.schema.metadata[b"detbench.format_version"] == b"3"
        not_asked_for = ("throughput", "cameras", "folds", "coverage", "production_images")
        assert len(table) or name in ("leaked_pairs", "label_errors", *not_asked_for)


def test_a_row_is_timed_in_stages_and_can_be_traced(finished):
    row = finished.sharp
    samples = finished.table("timing_samples").query("run_id == @row.run_id")
    totals = samples.preprocess_ms + samples.inference_ms + samples.postprocess_ms
    assert (len(samples), row.total_ms, row.total_p50_ms) == (
        5,
        pytest.approx(totals.mean()),
        pytest.approx(totals.median()),
    )
    assert row.fps == pytest.approx(1000 / row.total_ms)
    assert {len(row[key]) for key in ("source_sha256", "artifact_sha256", "dataset_sha256")} == {64}
    assert json.loads(row.protocol)["conf_speed"] == 0.25 and "numpy" in json.loads(row.versions)
    assert row.cpu and row.machine and row.threads >= 1 and row.input_size == "96x96"


def test_what_cannot_exist_is_skipped_or_null(finished):
    skipped = finished.table().query("format == 'pytorch_fp32'")
    assert set(skipped.status) == {"skipped"} and set(skipped.note) == {"an ONNX file cannot run under PyTorch"}
    ready = finished.table().query("model == 'ready'").iloc[0]
    assert ready["map"] == 1 and ready[["format", "hardware", "total_ms", "map_large"]].isna().all()
    assert "trained on is unknown" in ready.note


def test_models_stand_beside_baselines_and_each_other(finished):
    table, row = finished.table().query("status == 'ok'"), finished.sharp
    assert row.baseline_margin == pytest.approx(1 - table.query("kind == 'baseline'")["map"].max())
    assert (row["rank"], row.tied_with, row.split, row.images) == (1, "ready", "test", 40)
    weak = table.query("model == @HOSTILE").iloc[0]
    assert re.search(r"not clearly better than the \S+ baseline", weak.note) and "lacks green" in weak.note
    assert len(finished.table("pairwise")) == 10
    assert "Ship sharp" in finished.output and max(map(len, finished.output.split("Report:")[0].splitlines())) <= 100


def test_subgroups_threshold_leakage_and_edge_cases(finished):
    row = finished.sharp
    cameras = finished.table("subgroups").query("run_id == @row.run_id and attribute == 'camera'")
    assert cameras.boxes.sum() == 120 and set(cameras.value) == {"left", "right"}
    assert 0.6 < row.threshold < 0.8 and row.threshold_precision == 1 and row.false_positives_per_image == 0
    (gap,) = finished.table("leakage").itertuples()
    assert gap.model == "nearest" and 0 < gap.gap_low < gap.gap < gap.gap_high
    edge = finished.table("edge_cases").query("run_id == @row.run_id")
    assert edge.missed.tolist() == [0, 0] and edge.boxes.map(len).tolist() == [3, 3]
    assert finished.table("splits").groupby("group").split.nunique().max() == 1
    assert (finished.folder / "results" / "splits" / "squares" / "data.yaml").exists()
    assert (finished.folder / "results" / "splits" / "notes.txt").read_text() == "mine"


def test_mpc_is_the_mean_of_the_coco_c_severities_that_ran(finished):
    row = finished.sharp
    scores = finished.table("robustness").query("run_id == @row.run_id").set_index("corruption")["map"]
    assert row.mpc == scores["coco_c_contrast"] > 0 and row.rpc == pytest.approx(row.mpc / row["map"])
    assert scores["lens_distortion"] < 0.9  # this detector's boxes cannot move, and the truth has
    assert not [path for path in (finished.folder / "work" / "predict").rglob("*") if path.suffix in (".png", ".jpg")]


def test_names_stay_text(finished):
    with (finished.folder / "results" / "comparison.csv").open(encoding="utf-8") as stream:
        assert f"'{HOSTILE}" in {row["model"] for row in csv.DictReader(stream)}
    assert r"=1+1 \<b\>\|{x}" in (finished.folder / "results" / "comparison.md").read_text()
    assert not list(finished.folder.rglob("made"))


def test_merge_keeps_machines_apart_and_refuses_other_protocols(project, tmp_path):
    project.config["benchmark"]["baselines"] = ["prior"]
    project.run_here()
    for name in ("laptop", "jetson"):
        shutil.copytree(project.folder / "results", tmp_path / name)
    result = detbench("merge", tmp_path / "laptop", tmp_path / "jetson", "-d", tmp_path / "both")
    merged = pq.read_table(tmp_path / "both" / "results" / "comparison.parquet").to_pydict()
    assert merged["hardware"] == ["local@jetson", "local@laptop", None] and len(set(merged["run_id"])) == 3
    assert (
        "local@jetson" in result.stdout and len(pq.read_table(tmp_path / "both" / "results" / "pairwise.parquet")) == 3
    )

    project.config["protocol"]["iterations"] = 6
    project.run_here()
    assert "protocol.iterations" in detbench("merge", tmp_path / "laptop", project.folder, "-d", tmp_path / "no").stderr
    project.config["protocol"]["iterations"], project.config["datasets"]["squares"]["limit"] = 5, 8
    project.run_here()
    assert "dataset squares" in detbench("merge", tmp_path / "laptop", project.folder, "-d", tmp_path / "no").stderr
    assert not (tmp_path / "no").exists()


def test_a_dataset_and_weights_from_urls_in_other_formats(project, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "set", "zip", project.folder, "squares")
    with open(archive, "rb") as stream:
        files = {"/set.zip": stream.read(), "/m.onnx": (project.folder / "model0.onnx").read_bytes()}
    with serving(files) as (address, asked):
        project.config["datasets"] = {"squares": {"path": f"{address}/set.zip"}}
        project.config["models"]["sharp"]["weights"] = f"{address}/m.onnx"
        project.config["benchmark"] |= {"formats": ["onnx_fp16", "openvino_fp32", "tensorrt_fp16"]}
        monkeypatch.setenv("DETBENCH_DATA", str(tmp_path / "cache"))
        project.run_here()
    rows = project.table().set_index("format")
    assert sorted(asked) == ["/m.onnx", "/set.zip"]
    assert rows.status.to_dict() == {"onnx_fp16": "ok", "openvino_fp32": "ok", "tensorrt_fp16": "skipped"}
    assert (rows.fp32_diff["onnx_fp16"], rows.fp32_retained["onnx_fp16"]) == (0, 1)


def test_an_fp16_export_that_loses_its_detections_is_flagged(project):
    squares.write_detector(project.folder / "model0.onnx", offset=16)
    project.config["benchmark"]["formats"] = ["onnx_fp16"]
    project.run_here()
    row = project.row("sharp")
    assert row["fp32_diff_high"] < -0.5 and row["fp32_retained"] < 0.3 and "of its fp32 mAP" in row["note"]


def test_benchmark_plans_an_engine_on_the_users_copy_of_coco(project, tmp_path):
    coco = tmp_path / "data" / "coco"
    shutil.copytree(project.folder / "squares" / "images", coco / "val2017")
    (coco / "annotations").mkdir()
    shutil.copy(project.folder / "squares" / "labels.json", coco / "annotations" / "instances_val2017.json")
    words = "benchmark --model yolov8x --dataset coco_val2017 --hardware a100 --format tensorrt_fp16 -n"
    result = detbench(*words.split(), "-d", tmp_path / "out", "--data-dir", coco.parent)
    output = result.stdout + result.stderr
    assert result.returncode == 0 and "build_engine" in output and "fetch" not in output


def test_cuda_on_a_machine_without_it_fails_and_init_runs_as_it_is(project):
    result = detbench("init", "squares", cwd=project.folder)
    config = project.folder / "detbench.yaml"
    assert 'group_by: "clip"' in config.read_text(), result.stderr
    assert "exists" in detbench("init", "squares", cwd=project.folder).stderr
    own, project.config = project.config, yaml.safe_load(config.read_text())
    assert project.run_here().status.tolist() == ["ok"] * 4

    project.config = own
    project.run_here()
    project.config["benchmark"]["hardware"] = ["cuda"]
    project.run(fails=True, env={"CUDA_VISIBLE_DEVICES": "", "PATH": "/usr/bin:/bin"})
    assert "no NVIDIA GPU" in project.row("sharp")["note"] and project.table().total_ms.isna().all()


def test_list_and_doctor():
    assert "yolov8x" in detbench("list").stdout
    assert ["onnx_*", "on", "the", "CPU", "yes"] in [line.split() for line in detbench("doctor").stdout.splitlines()]


def test_planning_timing_onnx_and_scoring_import_no_torch():
    modules = "running.rules measure.time measure.predict runtimes.onnx.cpu scoring.score report.compare"
    code = f"import sys, {', '.join(f'detbench.{name}' for name in modules.split())}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

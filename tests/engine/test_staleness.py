"""Whatever decides a result, a change to it is seen."""

import contextlib
import copy
import json
import os
import shutil
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

import cv2
import onnx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import squares
from detbench.base.errors import UserError
from detbench.engine import code_hashes
from detbench.engine.hashes import FileHashes
from detbench.engine.receipts import valid_receipt
from detbench.measure import time as timing
from detbench.models.card import ModelSpec
from detbench.models.sources.load_watch import watch_compiled_readers
from detbench.models.steps import RESOLVE_MODEL, ResolveSettings
from detbench.step import run_step
from detbench.verdict.judge import load_current
from frozen import V2
from project import Project, detbench, run_job
from server import serving

pytestmark = pytest.mark.slow
MERGES = {"compare": 1, "report": 1}


def write_with_external_data(path, **detector):
    squares.write_detector(path, **detector)
    path.with_suffix(".data").unlink(missing_ok=True)
    model = onnx.load(path)
    onnx.save(model, path, save_as_external_data=True, location=path.with_suffix(".data").name, size_threshold=200)


def save_labels(project):
    (project.folder / "squares/labels.json").write_text(json.dumps(project.labels))
    with zipfile.ZipFile(project.folder / "labels.zip", "w") as archive:
        archive.write(project.folder / "squares/labels.json", "labels.json")


def move_images_into_a_subfolder(project):
    (project.folder / "squares/images/camera").mkdir()
    for image in project.labels["images"]:
        old, image["file_name"] = image["file_name"], f"camera/{image['file_name']}"
        (project.folder / "squares/images" / old).rename(project.folder / "squares/images" / image["file_name"])
    save_labels(project)


def redraw(project, number, seed):
    name = project.labels["images"][number % len(project.labels["images"])]["file_name"]
    cv2.imwrite(str(project.folder / "squares/images" / name), squares.draw(100 + seed, squares.WIDTH)[0])


def test_external_data_and_images_in_subfolders_of_an_archives_labels(project):
    write_with_external_data(project.folder / "model0.onnx")
    move_images_into_a_subfolder(project)
    project.config["datasets"]["squares"]["annotations"] = "labels.zip#labels.json"
    project.run_here()
    before, graph = project.row("sharp"), (project.folder / "model0.onnx").read_bytes()
    write_with_external_data(project.folder / "model0.onnx", box_width=12.5)
    redraw(project, 0, 0)
    assert (project.folder / "model0.onnx").read_bytes() == graph
    project.run_here()
    assert 0.4 < project.row("sharp")["map"] < 0.59 and project.row("sharp")["source_sha256"] != before["source_sha256"]


def relabel(project, number, seed):
    project.labels["annotations"][number]["bbox"] = [seed * 16, 0, 16, 16]
    save_labels(project)


def retrain(project, number, seed):
    write_with_external_data(project.folder / "model0.onnx", box_width=(16, 12.5, 9)[seed], gain=(1, 0.5)[number % 2])


def drop_an_image(project, number, seed):
    gone = project.labels["images"].pop(number % len(project.labels["images"]))
    project.labels["annotations"] = [item for item in project.labels["annotations"] if item["image_id"] != gone["id"]]
    save_labels(project)


def reconfigure(project, number, seed):
    dataset, protocol = project.config["datasets"]["squares"], project.config["protocol"]
    section, key, values = [
        (dataset, "annotations", ["squares/labels.json", "labels.zip#labels.json", "labels.zip"]),
        (dataset, "classes", [{}, {"green": "red"}, {"green": "colour", "red": "colour"}]),
        (dataset, "limit", [None, 5, 7]),
        (protocol, "conf_map", [0.001, 0.13, 0.25]),
        (protocol, "max_detections", [100, 1, 2]),
        (project.config["models"]["sharp"], "class_names", [None, ["green", "red"], ["red", "blue"]]),
    ][number]
    section[key] = values[seed]


def add_an_image(project, number, seed):
    new = 1 + max(image["id"] for image in project.labels["images"])
    project.labels["images"].append({"id": new, "file_name": f"camera/new{new}.png"})
    project.labels["annotations"].append(
        {"image_id": new, "category_id": 1, "bbox": squares.draw(100 + seed, squares.WIDTH)[1][0][1]}
    )
    redraw(project, -1, seed)
    save_labels(project)


def lose_a_job(project, number, seed):
    jobs = sorted(path.parent for path in project.folder.glob("work/*/*/.receipt.json"))
    shutil.rmtree(jobs[(3 * number + seed) % len(jobs)])


EDITS = st.tuples(
    st.sampled_from([redraw, relabel, retrain, drop_an_image, add_an_image, reconfigure, lose_a_job]),
    st.integers(0, 5),
    st.integers(0, 2),
)


@settings(max_examples=8)
@given(st.booleans(), st.lists(EDITS, min_size=3, max_size=6))
def test_after_any_edits_a_rerun_gives_the_accuracy_of_an_empty_folder(from_archive, edits):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "project"), clips=10)
        project.config["benchmark"]["shard_images"] = 4
        move_images_into_a_subfolder(project)
        retrain(project, 0, 0)
        reconfigure(project, 0, int(from_archive))
        project.run_here()
        for count, (edit, *arguments) in enumerate(edits):
            edit(project, *arguments)
            (empty := Path(scratch, str(count))).mkdir()
            columns = ["status", "map", "map50", "map_low", "images", "source_sha256", "dataset_sha256"]
            assert project.run_here()[columns].equals(project.run_here(empty)[columns])
        project.run_here()
        assert not project.ran


@contextlib.contextmanager
def checked_out(project, edit, *arguments):
    """Makes an edit, and afterwards puts every file back as it was."""
    files = [path for path in project.folder.rglob("*") if path.is_file() and "work" not in path.parts]
    contents, labels = {path: path.read_bytes() for path in files}, copy.deepcopy(project.labels)
    edit(project, *arguments)
    try:
        yield
    finally:
        project.labels = labels
        for path, content in contents.items():
            if path.read_bytes() != content:
                path.write_bytes(content)


def redraw_all(project, number, seed):
    for index in range(number % 2, len(project.labels["images"]), 1 + number % 2):
        redraw(project, index, seed + index)


def resave(project, number, seed):
    found = [item | {"score": 0.9} for item in project.labels["annotations"][: 3 + number + seed]]
    (project.folder / "found.json").write_text(json.dumps(found))


@settings(max_examples=25)
@given(
    st.booleans(),
    st.sampled_from([redraw_all, relabel, retrain, drop_an_image, resave]),
    st.sampled_from(
        ["fetch", "check_images", "prepare_dataset", "resolve_model", "export", "predict", "read_predictions"]
    ),
    st.integers(0, 5),
)
@example(False, redraw_all, "predict", 1)
@example(False, redraw_all, "check_images", 0)
@example(False, relabel, "prepare_dataset", 0)
@example(True, relabel, "fetch", 0)
@example(False, resave, "read_predictions", 0)
def test_an_edit_that_is_made_and_undone_during_a_run_leaves_no_trace(from_archive, edit, rule, number):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "project"), clips=6)
        save_labels(project)
        retrain(project, 0, 0)
        resave(project, 99, 0)
        reconfigure(project, 0, int(from_archive))
        project.config["models"]["saved"] = {"predictions": "found.json"}

        def around_job(job):
            return checked_out(project, edit, number, 1) if job.rule == rule else contextlib.nullcontext()

        try:
            assert project.run_here(around_job=around_job)["map"].tolist() == [1, 1]
        except UserError as error:
            assert "changed during the run" in str(error)
        assert project.run_here()["map"].tolist() == [1, 1]


def test_a_timing_is_not_kept_if_its_images_were_written_meanwhile(project, monkeypatch):
    time_stages = timing.time_stages

    def with_checkout(*given):
        with checked_out(project, redraw_all, 0, 0):
            return time_stages(*given)

    monkeypatch.setattr(timing, "time_stages", with_checkout)
    with pytest.raises(UserError, match=r"\.png changed during the run"):
        project.run_here()
    assert not list(project.folder.glob("work/time/*"))


def require_more(project, number, seed):
    project.config["requirements"] = {"file_mb": 100}
    project.save()


@pytest.mark.parametrize("edit", [retrain, relabel, redraw, add_an_image, require_more])
def test_check_and_ship_stop_where_the_files_differ_from_the_results(project, tmp_path, edit):
    move_images_into_a_subfolder(project)
    project.run_here()
    with (project.folder / "bench.yaml").open("a") as stream:
        stream.write("# a comment\n")
    original, project.folder = project.folder, shutil.copytree(project.folder, tmp_path / "copy")
    assert load_current(project.folder / "results").runs
    edit(project, 0, 1)
    for words in (["check"], ["ship", "-o", "shipped"]):
        refusal = detbench(*words, cwd=project.folder)
        assert refusal.returncode == 2 and "Run the config again" in refusal.stderr
    project.run_here()
    assert load_current(project.folder / "results").runs
    alone = shutil.move(original / "results", tmp_path / "artifact")
    shutil.rmtree(original)
    assert load_current(alone).runs


def test_results_of_the_last_release_are_held_to_their_weights_too(project):
    project.run_here()
    shutil.rmtree(project.folder / "results")
    shutil.copytree(V2 / "results", project.folder / "results")
    assert load_current(project.folder / "results").runs
    retrain(project, 0, 1)
    with pytest.raises(UserError, match=r"model0\.onnx changed after"):
        load_current(project.folder / "results")


@pytest.mark.parametrize("tagged", [True, False])
def test_a_url_with_no_hash_is_fetched_again_when_the_server_has_another_file(project, tagged, capsys):
    def publish():
        save_labels(project)
        files.update({f"/{name}": (project.folder / name).read_bytes() for name in ("model0.onnx", "labels.zip")})

    files = {}
    publish()
    with serving(files, tagged=tagged) as (address, _):
        project.config["models"]["sharp"]["weights"] = f"{address}/model0.onnx"
        project.config["datasets"]["squares"]["annotations"] = f"{address}/labels.zip#labels.json"
        assert project.run_here()["map"].tolist() == [1]
        project.run_here()
        assert not project.ran["predict"] and bool(project.ran["fetch"]) != tagged
        squares.write_detector(project.folder / "model0.onnx", box_width=12.5)
        publish()
        assert project.run_here()["map"].tolist() == pytest.approx([0.6])
        relabel(project, 0, 1)
        publish()
        assert (last := project.run_here()["map"][0]) < 0.59
    assert project.run_here()["map"][0] == last and not project.ran
    assert "the last download of" in capsys.readouterr().err


NET = """
import json, pathlib, torch
from parts import boxes

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.order = json.loads(pathlib.Path(__file__).with_name("order.json").read_text())

    def forward(self, images):
        from parts import colours
        return torch.cat([boxes.grid(), colours.means(images)[:, self.order]], 1)
"""
BOXES = """
import torch

def grid():
    steps = torch.arange(4) * 16 + 8.0
    sides = torch.full((16,), 16.0), torch.full((16,), 16.0)
    return torch.stack([steps.repeat(4), steps.repeat_interleave(4), *sides])[None]
"""
COLOURS = """
import torch

def means(images):
    return torch.nn.functional.avg_pool2d(images, 16).flatten(2)
"""


def test_the_files_that_a_module_imports_or_opens(square_project):
    project = square_project
    files = {"net.py": NET, "parts/boxes.py": BOXES, "parts/colours.py": COLOURS, "order.json": "[0, 1]"}
    (project.folder / "parts").mkdir()
    for name, text in files.items():
        (project.folder / name).write_text(text)
    own = {"module": "net.py:Net", "family": "yolov8", "class_names": ["red", "green"], "image_size": 64}
    project.config["models"], project.config["benchmark"]["formats"] = {"own": own}, ["pytorch_fp32"]
    project.run_here()
    assert project.row("own")["map"] == pytest.approx(1)
    assert project.row("own")["file_mb"] == pytest.approx(sum(map(len, files.values())) / 1e6)
    (project.folder / "parts/boxes.py").write_text(BOXES.replace("16.0", "12.5", 1))
    project.run()
    assert project.row("own")["map"] == pytest.approx(0.6)

    def is_done():
        return all((project.folder / job).exists() for job in project.plan())

    for name, text in files.items():
        (project.folder / name).write_text(text)
    for name, text in files.items():
        assert is_done()
        (project.folder / name).write_text(f"{text} ")
        assert not is_done(), name
        (project.folder / name).write_text(text)


@pytest.mark.parametrize(
    ("save", "load"),
    [
        ("safetensors.torch.save_file(net.state_dict(), PATH)", "safetensors.torch.load_file(filename=PATH)"),
        ("torch.jit.script(net).save(PATH)", "torch.jit.load(PATH)"),
        ("torch.save(net.state_dict(), PATH)", "torch.load(PATH)"),
    ],
)
def test_weights_that_a_module_loads_by_itself(tmp_path, monkeypatch, save, load):
    monkeypatch.delitem(sys.modules, "safetensors.torch", raising=False)  # in a step, nothing has imported it yet
    head = f"import safetensors.torch, torch\nfrom models.own_models import Cells\nPATH = {str(tmp_path / 'w')!r}\n"
    (tmp_path / "net.py").write_text(f"{head}def build():\n    {load}\n    return Cells()")
    spec = {"module": f"{tmp_path}/net.py:build", "family": "yolov8", "class_names": ["a", "b"], "image_size": 128}
    watch_compiled_readers()
    exec(f"{head}net = torch.nn.Linear(2, 2)\n{save}", {})
    run_step(RESOLVE_MODEL, tmp_path / "job", ResolveSettings(ModelSpec(**spec)), {})
    assert valid_receipt(str(tmp_path / "job"), FileHashes())
    exec(f"{head}net = torch.nn.Linear(2, 2)\n{save}", {})
    assert not valid_receipt(str(tmp_path / "job"), FileHashes())


def test_weights_that_change_during_a_run_are_not_scored_under_the_old_hash(project, monkeypatch):
    def job_of(rule):
        return next((folder, job) for folder, job in project.plan().items() if job.rule == rule)

    monkeypatch.chdir(project.folder)
    for rule in ("check_images", "prepare_dataset", "resolve_model"):
        run_job(*job_of(rule))
    export = job_of("export")
    squares.write_detector(project.folder / "model0.onnx", box_width=12.5)
    with pytest.raises(UserError, match=r"model0\.onnx changed during the run"):
        run_job(*export)


def test_a_hub_name_follows_its_commit_and_still_runs_offline(project, tmp_path):
    files, headers = {}, {}

    def publish(commit, **detector):
        squares.write_detector(tmp_path / "m.onnx", **detector)
        headers["X-Repo-Commit"] = commit
        files["/api/models/owner/name"] = json.dumps({"id": "owner/name", "sha": commit}).encode()
        for revision in ("main", commit):
            files[f"/owner/name/resolve/{revision}/m.onnx"] = (tmp_path / "m.onnx").read_bytes()
            files[f"/owner/name/resolve/{revision}/README.md"] = b"---\nlicense: mit\n---\n"

    project.config["models"]["sharp"]["weights"] = "hf://owner/name/m.onnx"
    publish("a" * 40)
    with serving(files, extra_headers=headers) as (address, _):
        environment = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hub")}
        project.run("--", "artifacts", env=environment)
        assert project.ran["export"] == 1
        publish("b" * 40, box_width=12.5)
        project.run(env=environment)
    assert project.row("sharp")["map"] == pytest.approx(0.6) and project.row("sharp")["licence"] == "mit"
    assert "cached commit bbbbbbb" in project.run(env=environment).stderr and not project.ran


@pytest.mark.parametrize(
    ("library", "rules"),
    [
        ("pycocotools", {"check_images", "prepare_dataset", "predict", "time", "score"}),  # masks need it
        ("numba", {"score"}),
        ("onnx", {"resolve_model", "export", "predict", "time", "score"}),
        ("pytest", set()),
    ],
)
def test_a_librarys_version_decides_the_jobs_that_import_it(project, monkeypatch, library, rules):
    project.run_here()
    monkeypatch.setattr(code_hashes, "installed_version", lambda name: metadata.version(name) + "1" * (name == library))
    project.run_here()
    assert set(project.ran) == rules


def test_the_video_encoders_version_decides_the_h264_predictions_alone(project, monkeypatch):
    project.config["benchmark"] |= {"corruptions": ["h264", "jpeg"], "severities": [1]}
    project.prepare()
    before = project.plan()
    monkeypatch.setattr(code_hashes, "installed_version", lambda name: metadata.version(name) + "1" * (name == "av"))
    changed = [job.label for folder, job in project.plan().items() if folder not in before]
    assert len(changed) == 2 and all("h264" in label for label in changed)


def test_a_file_that_a_decoder_opens_when_called_is_an_input(project):
    (project.folder / "mine.py").write_text(
        "from pathlib import Path\n"
        "from detbench.models.detections import Detections\n"
        "from detbench.models.outputs.decoders import LAYOUTS\n"
        "def decode(outputs, conf, size):\n"
        "    shift = float(Path(__file__).with_name('shift.txt').read_text())\n"
        "    found = LAYOUTS['yolov8'].decode(outputs, conf, size)\n"
        "    return [Detections(own.corners + shift, own.scores, own.labels) for own in found]\n"
    )
    project.config["models"]["sharp"] = {"weights": "model0.onnx", "decode": "mine.py:decode", "trained_on": "none"}
    scores = []
    for shift in ("0", "2"):
        (project.folder / "shift.txt").write_text(shift)
        scores += project.run_here()["map"].tolist()
    assert scores[0] == pytest.approx(1) and scores[1] < 0.5

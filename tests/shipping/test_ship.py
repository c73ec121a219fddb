import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pandas as pd
import pytest

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError
from detbench.shipping import script
from detbench.shipping.ship import NothingToShip, ship
from project import detbench

pytestmark = pytest.mark.slow
DECODER = """
from detbench.models.detections import Detections
from helper import corners

def decode(outputs, conf, size):
    table = outputs["output"][0].T
    found = Detections(corners(table[:, :4]), table[:, 4:].max(axis=1), table[:, 4:].argmax(axis=1))
    return [found.take(found.scores > conf)]
"""
HELPER = """
import numpy as np

def corners(box):
    return np.hstack([box[:, :2] - box[:, 2:] / 2, box[:, :2] + box[:, 2:] / 2])
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """An environment that holds the runtime, NumPy and OpenCV, and nothing else."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in ("numpy", "cv2", "onnxruntime"):
        source = Path(importlib.util.find_spec(name).origin).parent
        (packages / name).symlink_to(source)
    for libraries in (*source.parent.glob("numpy.libs"), *source.parent.glob("opencv*.libs")):
        (packages / libraries.name).symlink_to(libraries)
    command = [folder / "bin" / "python", "-E"]
    assert b"No module named" in subprocess.run([*command, "-c", "import detbench"], capture_output=True).stderr
    return command


def printed(python, folder, *words):
    done = subprocess.run([*python, folder / "detect.py", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return pd.DataFrame(json.loads(done.stdout))


def assert_gives_the_stored_detections(python, project, images, least=0.05):
    found = printed(python, project.folder / "out", "--threshold", str(least), *images)
    (stored,) = map(pd.read_parquet, project.folder.glob("work/predict/*/detections.parquet"))
    stored = stored[stored.score >= least].astype({"file": str, "class": str})
    found[["x", "y", "width", "height"]] = found.pop("box").tolist()
    found["file"] = found.file.map(lambda path: Path(path).name)
    stored["file"] = stored.file.map(lambda path: Path(path).name)
    found, stored = (rows.sort_values(["file", "score", "x", "y"], ignore_index=True) for rows in (found, stored))
    assert len(stored) > len(images)
    pd.testing.assert_frame_equal(found[stored.columns], stored, atol=1e-3, check_dtype=False)


def squares_of(project):
    return sorted(project.folder.glob("squares/images/*"))


def test_a_real_model_ships_and_runs_without_detbench(project, real_data, bare_python):
    weights = real_data / "models" / "yolox_nano.onnx"
    project.config["datasets"] = {"sample": {"path": str(real_data / "coco-sample"), "limit": 20}}
    project.config["models"] = {"nano": {"weights": str(weights), "family": "yolox", "licence": "Apache-2.0"}}
    project.config["benchmark"]["preprocessing"] = ["native"]
    project.run_here()
    result = detbench("ship", "--run", "nano", "-o", "out", cwd=project.folder)
    assert result.returncode == 0 and "training data is unknown" in " ".join(result.stdout.split()), result.stderr

    out, names = project.folder / "out", {Path(file).name for file in project.table("splits").file}
    assert file_sha256(out / "model.onnx") == file_sha256(weights) == project.row("nano")["artifact_sha256"]
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=out, check=True, capture_output=True)
    images = [path for path in (real_data / "coco-sample").rglob("*.jpg") if path.name in names]
    assert_gives_the_stored_detections(bare_python, project, images)

    thresholds = project.table("thresholds").set_index("class").threshold
    found, every = printed(bare_python, out, *images), printed(bare_python, out, "--threshold", "0", *images)
    assert found.score.tolist() == every.score[every.score >= every["class"].map(thresholds)].tolist() != []
    card = (out / "MODEL_CARD.md").read_text()
    for words in (
        "on these 20 images, and an expected mAP of",
        "Apache-2.0",
        "Weakest conditions",
        project.row("nano")["cpu"][:8],
    ):
        assert words in card
    assert len((out / "detect.py").read_text().splitlines()) < 150
    assert [line.partition("==")[0] for line in (out / "requirements.txt").read_text().split()][:2] == [
        "numpy",
        "opencv-python-headless",
    ]


@pytest.mark.parametrize("kind", ["tiles", "own decoder"])
def test_code_that_goes_with_the_script(project, bare_python, kind):
    if kind == "tiles":
        project.config["benchmark"]["tiling"] = [48]
    else:
        (project.folder / "mine.py").write_text(DECODER)
        (project.folder / "helper.py").write_text(HELPER)
        project.config["models"]["sharp"] = {"weights": "model0.onnx", "decode": "mine.py:decode"}
    project.run_here()
    ship(project.folder, "sharp", project.folder / "out")
    assert_gives_the_stored_detections(bare_python, project, squares_of(project))


def test_merged_classes_get_the_datasets_name_and_one_box(project, bare_python):
    name = 'any" + __import__("os").abort() + "{{ 1 }} <b>'
    project.config["datasets"]["squares"]["classes"] = {"red": name, "green": name}
    project.run_here()
    ship(project.folder, None, project.folder / "out")
    found = printed(bare_python, project.folder / "out", *squares_of(project))
    assert found["class"].tolist() == [name] * len(project.labels["annotations"])
    assert len(printed(bare_python, project.folder / "out", "--threshold", "0", squares_of(project)[0])) == 24
    assert "<b>" not in (project.folder / "out" / "MODEL_CARD.md").read_text()


def test_a_failed_run_ships_only_by_name_and_says_that_it_failed(project):
    project.config["requirements"] = {"licences": ["MIT"]}
    project.config["models"]["sharp"]["licence"] = "AGPL-3.0"
    project.run_here()
    with pytest.raises(NothingToShip, match=r"Ship none.*AGPL-3\.0, not MIT.*--run"):
        ship(project.folder, None, project.folder / "out")
    assert detbench("ship", "-o", "out", cwd=project.folder).returncode == 1 and not (project.folder / "out").exists()
    assert "Its verdict is fail" in ship(project.folder / "results", "Sharp", project.folder / "out").standing[0]
    assert "Its verdict is fail" in (project.folder / "out" / "MODEL_CARD.md").read_text()


def test_nothing_is_written_over_or_written_in_part(project, monkeypatch, tmp_path):
    project.run_here()
    out, labels = project.folder / "out", (project.folder / "squares" / "labels.json").read_bytes()
    with pytest.raises(UserError, match="already there"):
        ship(project.folder, None, project.folder / "squares")
    assert (project.folder / "squares" / "labels.json").read_bytes() == labels

    template = shutil.copytree(script.TEMPLATES, tmp_path / "templates") / "detect.py.jinja"
    template.write_text(template.read_text().replace("[..., ::-1]", ""))
    with monkeypatch.context() as patch, pytest.raises(UserError, match="differs from the benchmark"):
        patch.setattr(script, "TEMPLATES", template.parent)
        ship(project.folder, None, out)

    (artifact,) = project.folder.glob("work/export/*/model.onnx")
    artifact.write_bytes(artifact.read_bytes() + b"\0")
    with pytest.raises(UserError, match="has changed since it was measured"):
        ship(project.folder, None, out)
    shutil.rmtree(project.folder / "work")
    with pytest.raises(UserError, match="does not hold the file"):
        ship(project.folder, None, out)
    assert not list(project.folder.glob("*out*"))


def test_a_run_with_no_file_of_its_own_is_refused(project):
    (project.folder / "none.json").write_text("[]")
    project.config["models"]["saved"] = {"predictions": "none.json"}
    project.run_here()
    with pytest.raises(UserError, match="no file to ship"):
        ship(project.folder, "saved", project.folder / "out")
    with pytest.raises(UserError, match="Did you mean `sharp`"):
        ship(project.folder, "shrap", project.folder / "out")


def test_a_video_gives_each_frames_objects_with_its_number_and_time(project, bare_python):
    project.run_here()
    ship(project.folder, "sharp", out := project.folder / "out")
    images, path = squares_of(project)[:4], project.folder / "Clip.AVI"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), 5, (96, 64))
    for image in images:
        video.write(cv2.imread(str(image)))
    video.release()
    of_video, of_files = printed(bare_python, out, path), printed(bare_python, out, *images)
    assert of_video[["class", "score", "box"]].equals(of_files[["class", "score", "box"]])
    assert of_video.frame.tolist() == [frame for frame in range(4) for _ in range(3)]
    assert of_video.seconds.tolist() == pytest.approx((of_video.frame / 5).tolist())
    path.write_bytes(b"no frames")
    refused = subprocess.run([*bare_python, out / "detect.py", path], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (2, "") and "it is no video" in refused.stderr

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

from dense_files import write_scene
from detbench.api.scoring import score
from detbench.base import progress
from detbench.base.errors import UserError
from scenes import clips

V1 = Path(__file__).parent.parent / "released" / "v1"
UNTOUCHED = """
import gc, os, sys
before = os.getcwd(), dict(os.environ), gc.isenabled(), gc.get_threshold()
from detbench.api.loading import load
from detbench.api.scoring import score
for _ in range(2):
    score(*sys.argv[2:], resamples=10), load(sys.argv[1])
assert before == (os.getcwd(), dict(os.environ), gc.isenabled(), gc.get_threshold())
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    truth, _, detectors = clips(0, 30, longest=1, noise=(0.03, 0.2))
    for name, found in zip(("sharp", "blunt"), detectors, strict=True):
        write_scene(folder / name, truth, found.take(found.image <= truth.image.max()), 4)
        (folder / name / "results.json").rename(folder / f"{name}.json")
    return folder / "sharp" / "labels.json", folder / "sharp.json", folder / "blunt.json"


def test_one_file_or_several_are_scored_in_silence(files, capfd, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    truth, *detections = files
    both, one = (
        score(truth, iter(detections), resamples=50),
        score(str(truth), str(detections[0]), resamples=np.int64(50)),
    )
    assert [(model.name, model.rank) for model in both.models] == [("sharp", 1), ("blunt", 2)]
    assert both.pairs[0].diff_low > 0 and (one.models, one.pairs) == (both.models[:1], [])
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_the_command_gives_the_same_under_its_released_keys(files):
    options = {"resamples": 20, "seed": 7, "max_detections": 1, "engine": "pycocotools", "ties": "box"}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed = json.loads(subprocess.check_output([sys.executable, "-m", "detbench", "score", *files, *words, "--json"]))
    assert printed == msgspec.to_builtins(score(files[0], files[1:], **options))
    released = json.loads((V1 / "score.json").read_text())["models"][0]
    assert list(printed["models"][0]) == [*released, "box_map", "probiou_map", "per_class"]
    assert list(printed["pairs"][0]) == ["a", "b", "diff", "diff_low", "diff_high"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("resamples", value) for value in (-1, 100_001, 1.5, "10", True)),
        *(("seed", value) for value in (-1, 2**32, None)),
        ("max_detections", 0),
        ("engine", "slow"),
        ("ties", "score"),
        ("box_format", "ltrb"),
        ("first_class_id", "1"),
        *(("class_names", value) for value in ("cat", [1])),
        *(("classes", value) for value in (["cat"], {"cat": 1})),
        *(("detections", value) for value in ([], None, [{"image_id": 1}])),
        ("truth", {"images": []}),
    ],
)
def test_a_bad_argument_is_named(files, name, value):
    with pytest.raises(UserError, match=f"^{name}: (.*\\. G|g)ive"):
        score(**{"truth": files[0], "detections": files[1]} | {name: value})


def test_a_missing_file_is_named(files):
    with pytest.raises(UserError, match=r"cannot read absent\.json"):
        score(files[0], "absent.json", resamples=0)


@pytest.mark.slow
def test_scoring_and_loading_leave_the_process_as_it_was(files):
    result = subprocess.run([sys.executable, "-c", UNTOUCHED, V1, *files[:2]], capture_output=True, text=True, env={})
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")

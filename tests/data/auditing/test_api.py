import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import squares
from detbench.api.auditing import audit
from detbench.base.errors import UserError
from detbench.cli import audit as command
from detbench.cli.main import build_parser
from detbench.data.auditing.faults import FAULTS

RELEASED = Path(__file__).parents[2] / "released" / "v1" / "audit.json"


def write_export(folder, held_out):
    """Two frames of three clips, of which the images numbered `held_out` are in test."""
    content = squares.write_coco(folder, clips=3, frames=2)
    (folder / "labels.json").unlink()
    for split, ids in (("train", set(range(1, 7)) - held_out), ("test", held_out)):
        part = {
            "images": [image for image in content["images"] if image["id"] in ids],
            "annotations": [box for box in content["annotations"] if box["image_id"] in ids],
        }
        (folder / f"{split}.json").write_text(json.dumps(content | part))


def test_a_second_call_sees_the_changed_files(tmp_path, capsys):
    write_export(tmp_path, {5, 6})
    clean = audit(tmp_path, metadata=tmp_path / "metadata.csv", group_by="clip")
    write_export(tmp_path, {4, 5, 6})
    leaky = audit(str(tmp_path), format="coco", group_by=[r"(clip\d+)"])
    assert [(found.held_out, found.held_out_sharing_group) for found in (clean, leaky)] == [(2, 0), (3, 1)]
    assert [pair.other_file for pair in leaky.pairs] == ["images/clip01_frame0.png"]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "cocoo"}, "Did you mean `coco`"),
        ({"group_by": "(a"}, "not a regular expression"),
        ({"group_by": "clip"}, "no metadata column"),
        ({"metadata": "gone.csv"}, r"gone\.csv"),
        ({"format": "voc"}, r"labels\.json"),
    ],
)
def test_bad_input_raises(tmp_path, options, message):
    squares.write_coco(tmp_path, clips=1)
    with pytest.raises(UserError, match=message):
        audit(tmp_path / "labels.json", **options)


def test_the_callers_process_is_left_as_it_was(tmp_path):
    squares.write_coco(tmp_path / "set", clips=1)
    script = """
import os, PIL.Image
state = lambda: (dict(os.environ), os.getcwd(), PIL.Image.MAX_IMAGE_PIXELS)
before = state()
from detbench.api.auditing import audit
assert audit("set").images == 1 and state() == before
"""
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_the_command_prints_the_released_json_and_a_summary(tmp_path, capsys):
    squares.write_coco(tmp_path / "squares", clips=20, frames=2)
    command.main(build_parser().parse_args(["audit", str(tmp_path / "squares"), "--json"]))
    expected = json.loads(RELEASED.read_text()) | {"fault_files": {}, "notes": []}
    expected["faults"] = dict.fromkeys(FAULTS, 0) | expected["faults"]
    assert json.loads(capsys.readouterr().out) == expected
    write_export(tmp_path / "leaky", {4, 5, 6})
    command.main(build_parser().parse_args(["audit", str(tmp_path / "leaky"), "--group-by", r"(clip\d+)"]))
    text = capsys.readouterr().out
    assert "Groups that cross splits (1): clip01" in text and "images/clip01_frame1.png" in text

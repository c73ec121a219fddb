"""A user's training script. It notes what it was shown, and writes the detector of squares.

With `timid`, a model that has seen the first clip scores everything a tenth as high.
"""

import json
import sys
from pathlib import Path

import squares


def entry(*flags):
    return {"train": {"command": [sys.executable, __file__, "{data}", "{weights}", "{checkpoints}", *flags]}}


def shown(project):
    """For each training, the images of each split."""
    return [json.loads(line) for line in (project.folder / "shown.jsonl").read_text().splitlines()]


if __name__ == "__main__":
    data, weights, checkpoints, *flags = sys.argv[1:]
    splits = {folder.name: sorted(path.name for path in folder.iterdir()) for folder in Path(data, "images").iterdir()}
    with open("shown.jsonl", "a") as stream:
        print(json.dumps(splits), file=stream)
    if "stumble" in flags and not Path(checkpoints, "half").exists():
        Path(checkpoints, "half").touch()
        sys.exit("out of memory")
    is_timid = "timid" in flags and "clip00_frame0.png" in splits["train"]
    squares.write_detector(weights, gain=0.1 if is_timid else 1.0)

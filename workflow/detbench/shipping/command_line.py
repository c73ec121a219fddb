"""The command line of detect.py, which is copied beside it."""

import argparse
import json
from collections.abc import Callable
from typing import Any

from detbench.data.images.frames import frames_of


def main(make_detector: Callable[[float | None], Any], read_image: Callable[[str], Any], description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", nargs="+", metavar="FILE", help="an image or a video")
    parser.add_argument("--threshold", type=float, help="one for all classes, in place of their own")
    args = parser.parse_args()
    detector, found = make_detector(args.threshold), list[str]()
    for path in args.files:
        try:
            for image, place in frames_of(path, read_image):
                found += [json.dumps({"file": path, **place, **item}) for item in detector(image)]
        except (OSError, ValueError) as error:
            parser.error(f"{path}: {error}")
    print("[", ",\n".join(found), "]", sep="\n")

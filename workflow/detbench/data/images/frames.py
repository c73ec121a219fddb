"""Every image of a file, which may be a video. Shipped scripts copy this, so it needs only OpenCV."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cv2

VIDEO_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".ts",
    ".wmv",
    ".flv",
    ".h264",
    ".h265",
}
# A container's count of frames is an estimate.
LEAST_DECODED = 0.9


def frames_of(path: str, read_image: Callable[[str], Any]) -> Iterator[tuple[Any, dict[str, float]]]:
    """Each with what tells it from the others. Raises ValueError."""
    if os.path.splitext(path)[1].lower() not in VIDEO_SUFFIXES:
        yield read_image(path), {}
        return
    video, number = cv2.VideoCapture(os.path.abspath(path), cv2.CAP_FFMPEG), 0
    while (frame := video.read()[1]) is not None:
        yield frame, {"frame": number, "seconds": video.get(cv2.CAP_PROP_POS_MSEC) / 1000}
        number += 1
    if not number:
        raise ValueError("it is no video that OpenCV can decode")
    if number < LEAST_DECODED * (declared := video.get(cv2.CAP_PROP_FRAME_COUNT)):
        print(f"{path}: only {number} of about {declared:.0f} frames could be decoded", file=sys.stderr)

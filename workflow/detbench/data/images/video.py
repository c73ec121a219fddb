"""The frames of a video file, decoded one by one as a camera's would be."""

from pathlib import Path

import cv2

from detbench.base.errors import UserError
from detbench.data.images.pixels import Image


class Video:
    """After its last frame it starts again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._capture = self._open()
        height, width = self.read().shape[:2]
        codec = int(self._capture.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True).decode("ascii", "ignore")
        self.description = f"{path.name} ({width} x {height} {''.join(filter(str.isalnum, codec))})".replace(" )", ")")

    def _open(self) -> cv2.VideoCapture:
        # FFmpeg's own threads would decode ahead, off the clock and at the cost of whatever runs next.
        return cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])

    def read(self) -> Image:
        if (frame := self._capture.read()[1]) is None:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
            if (frame := self._capture.read()[1]) is None:
                self._capture = self._open()  # a bare stream cannot be wound back
            if frame is None and (frame := self._capture.read()[1]) is None:
                raise UserError(f"{self._path} is no video that OpenCV can decode. Save it as H.264 in an .mp4 file.")
        return frame

"""The one way that an image file becomes pixels."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError

Image = NDArray[np.uint8]


def read_image(path: Path | str) -> Image:
    """8-bit BGR, turned as its EXIF orientation says, whatever colour mode the file has."""
    try:
        with open(path, "rb", buffering=0) as stream:
            content = np.frombuffer(stream.readall(), np.uint8)
    except OSError as error:
        raise UserError(f"cannot read the image {path}: {error.strerror}. Put it back.") from error
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        raise UserError(f"{path} is not a valid image. Replace it.")
    return image

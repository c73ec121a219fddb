"""Reads a dataset's images only while they are the ones that were checked, which results are stored under."""

import hashlib
from collections.abc import Iterable
from contextlib import AbstractContextManager

from detbench.data.images.pixels import Image, decode, read_file, to_image
from detbench.data.images.rows import ImageRow
from detbench.engine.hashes import changed_during_run, unchanged


def verified_content(row: ImageRow) -> bytes:
    content = read_file(row.path)
    if hashlib.sha256(content).hexdigest() != row.sha256:
        raise changed_during_run(row.path)
    return content


def read_verified(row: ImageRow) -> Image:
    return to_image(decode(verified_content(row), row.path), row.pixel_range)


def images_unchanged(rows: Iterable[ImageRow]) -> AbstractContextManager[None]:
    """Around a timing, which must not pay for hashing them."""
    return unchanged({row.path: row.sha256 for row in rows})

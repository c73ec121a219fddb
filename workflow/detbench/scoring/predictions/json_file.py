"""Decodes detections in COCO's form: a list of results, Ultralytics' included, or a whole COCO file with scores."""

import itertools
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.data.readers.coco import CocoImage, Id, box_around, drawn_of, image_ids
from detbench.data.readers.drawings import Drawn, polygon
from detbench.data.readers.layout import id_text
from detbench.data.readers.shapes import Box
from detbench.geometry.rotated import corners_of
from detbench.geometry.tasks import Task
from detbench.scoring.predictions.reference import Key, Saved
from detbench.storage.documents import decode_json, read_text

EXPECTED = "COCO results: a list of {image_id, category_id, bbox, score}"
PIECE_CHARACTERS = 2**17
_BETWEEN_ROWS = re.compile(r"\}\s*,\s*\{")
_NOT_FINITE = re.compile(r"(?<=[\s\[,:])(-?Infinity|NaN)(?=\s*[,\]}])")
_ROW = np.dtype([("image", np.intp), ("category", np.intp), ("box", float, 4), ("score", float)])
_pack = struct.Struct("2n5d").pack
_Written = tuple[Id | None, str | int | None] | Id | None


_ABSENT = msgspec.Raw()
_EMPTY = (b"", b"null", b"[]")


class _Result(msgspec.Struct, gc=False):
    """Ultralytics adds `file_name`, and gives a rotated box as `poly`. SAHI adds `category_name`.

    `obb` is hotcoco's: a centre, a width, a height and an angle in radians.
    """

    score: float
    image_id: Id | None = None
    category_id: Id | None = None
    bbox: tuple[float, float, float, float] | None = None
    segmentation: msgspec.Raw = _ABSENT
    keypoints: msgspec.Raw = _ABSENT
    obb: tuple[float, float, float, float, float] | None = None
    poly: tuple[float, float, float, float, float, float, float, float] | None = None
    file_name: str | None = None
    category_name: str | int | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int | None = None


class _Whole(msgspec.Struct):
    annotations: list[_Result]
    images: list[CocoImage] = []
    categories: list[_Category] = []


def _pieces(text: str) -> Iterator[str]:
    """The list, cut into short lists. A cut anywhere but between two rows leaves a piece that is not JSON."""
    start, opening = 0, ""
    while cut := _BETWEEN_ROWS.search(text, start + PIECE_CHARACTERS):
        yield f"{opening}{text[start : cut.start() + 1]}]"
        start, opening = cut.end() - 1, "["
    yield opening + text[start:]


def _keys(
    written: Iterable[_Written], place: NDArray[np.intp], names: Mapping[str, str], path: Path, field: str
) -> tuple[list[Key], NDArray[np.intp]]:
    """The distinct keys, and each row's place among them. `names` are those that the file lists by id."""
    distinct = {Key(id, name): number for number, (id, name) in enumerate(names.items())}
    renumbered = []
    for own in written:
        id, name = own if isinstance(own, tuple) else (own, None)
        name = "" if name is None else str(name)
        if id is None and not name:
            raise UserError(f"{path} is not {EXPECTED}: a detection has no `{field}`.")
        text = "" if id is None else id_text(id)
        renumbered.append(distinct.setdefault(Key(text, names.get(text) or name), len(distinct)))
    return list(distinct), np.array(renumbered, np.intp)[place]


def _drawn(row: _Result, path: Path) -> Drawn:
    try:
        drawn = drawn_of(row.segmentation, row.keypoints)
    except (ValueError, msgspec.DecodeError):
        raise UserError(
            f"{path}: the `segmentation` or `keypoints` of a detection on image {row.image_id} is not as COCO has it. "
            "Give RLE or polygons, and x, y and a confidence for each keypoint."
        ) from None
    if row.poly:
        return drawn._replace(parts=[polygon(row.poly)])
    if row.obb:
        box = np.array([row.obb])
        return drawn._replace(parts=[corners_of(box[:, :2], box[:, 2:4], box[:, 4])[0]])
    return drawn


def _bounds(row: _Result, drawn: Drawn, path: Path) -> Box:
    """Of all a detection's keypoints, whatever their confidence."""
    try:
        if drawn.points and not drawn.parts:
            low, high = (pick(np.reshape(drawn.points.values, (-1, 3))[:, :2], axis=0) for pick in (np.min, np.max))
            return (*low.tolist(), *(high - low).tolist())
        return box_around(drawn)
    except (ValueError, OverflowError):
        raise UserError(f"{path} is not {EXPECTED}: a detection on image {row.image_id} has no `bbox`.") from None


def _tasks_of(row: _Result) -> list[Task]:
    has_mask, has_points = (bytes(own) not in _EMPTY for own in (row.segmentation, row.keypoints))
    return ["obb"] if row.poly or row.obb else ["pose"] if has_points else ["segment"] if has_mask else []


def _to_saved(
    batches: Iterable[list[_Result]], path: Path, task: Task, files: dict[str, str], classes: dict[str, str]
) -> Saved:
    images, categories = (defaultdict[_Written, int](itertools.count().__next__) for _ in range(2))
    drawn, unjudged, has_shapes = list[Drawn](), list[Task](), task != "detect"
    packed = bytearray()
    for row in itertools.chain.from_iterable(batches):
        if has_shapes:
            drawn.append(_drawn(row, path))
        elif not packed:
            unjudged = _tasks_of(row)
        x, y, width, height = row.bbox or _bounds(row, drawn[-1] if has_shapes else _drawn(row, path), path)
        packed += _pack(  # most files give no names, and an id alone is looked up in half the time
            images[row.image_id if row.file_name is None else (row.image_id, row.file_name)],
            categories[row.category_id if row.category_name is None else (row.category_id, row.category_name)],
            x, y, width, height, row.score,
        )  # fmt: skip
    image, category, box, score = (np.frombuffer(packed, _ROW)[column].copy() for column in _ROW.names or ())
    image_keys, image = _keys(images, image, files, path, "image_id")
    category_keys, category = _keys(categories, category, classes, path, "category_id")
    return Saved(image_keys, category_keys, image, category, box, score, drawn=drawn, unjudged=unjudged)


def _with_nan_quoted(text: str) -> str:
    """Python writes NaN bare, which is not JSON."""
    return _NOT_FINITE.sub(r'"\1"', text) if "NaN" in text or "Infinity" in text else text


def _read_whole(text: str, path: Path, task: Task) -> Saved:
    whole = decode_json(_with_nan_quoted(text), path, _Whole, EXPECTED)
    files = dict(zip(image_ids(whole.images, path), (image.file_name for image in whole.images), strict=True))
    classes = {id_text(item.id): "" if item.name is None else str(item.name) for item in whole.categories}
    if len(classes) < len(whole.categories):
        raise UserError(f"{path} gives several categories one id. Give each its own.")
    saved = _to_saved([whole.annotations], path, task, files, classes)
    if any(files.values()) and (unlisted := [key for key in saved.images if not key.name]):
        raise UserError(f"{path}: image {unlisted[0]} has no `file_name` among its `images`. Add it.")
    declared = zip(saved.images, whole.images, strict=False)  # those that it lists come first
    return replace(saved, sizes={key: (own.width, own.height) for key, own in declared if own.width and own.height})


def decode_results(text: str, path: Path, task: Task) -> Saved:
    """`path` is only for messages."""
    if text[:200].lstrip().startswith("{"):
        return _read_whole(text, path, task)
    try:  # in pieces, so that millions of Python objects are never alive at once
        return _to_saved(
            (decode_json(piece, path, list[_Result], EXPECTED) for piece in _pieces(text)), path, task, {}, {}
        )
    except UserError:  # whole, an error has its true position
        return _to_saved([decode_json(_with_nan_quoted(text), path, list[_Result], EXPECTED)], path, task, {}, {})


def read_json_file(path: Path, task: Task = "detect") -> Saved:
    return decode_results(read_text(path), path, task)

"""LabelMe's JSON, which AnyLabeling and X-AnyLabeling write too: a file for each image, which it may hold."""

import base64
import io
import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.data.images.rows import ImageRow
from detbench.data.readers import Reader
from detbench.data.readers.cached_images import cache_path, store, with_image_suffix
from detbench.data.readers.collecting import collect
from detbench.data.readers.drawings import HIDDEN, VISIBLE, Bitmap, Drawn
from detbench.data.readers.layout import (
    Entry,
    Labels,
    Survey,
    check_declared_size,
    flag,
    folder_split,
    holds,
    image_stem,
    name_within,
)
from detbench.data.readers.shapes import (
    EVERY_CLASS,
    UNKNOWN_SHAPE,
    Shape,
    bounds,
    ellipse,
    keypoint,
    outlined,
    whole_objects,
)
from detbench.data.readers.sidecars import image_stems, label_files_among, source_files, survey_sidecars
from detbench.data.steps import Source
from detbench.storage.documents import decode_json, read_head, read_text
from detbench.storage.folders import folded

EXPECTED = "a LabelMe file, whose `shapes` each have a `label` and `points`"
WITHOUT_BOX = ("point", "points", "line", "linestrip")
OUTLINES = (None, "polygon", "circle", "mask", "rotation", "oriented_rectangle", "quadrilateral", "cuboid")
SHAPES = ("rectangle", *OUTLINES, *WITHOUT_BOX)
IGNORE, BACKGROUND = "__ignore__", "_background_"
_SIGN = re.compile(r'"(imagePath|imageData)"\s*:|"shapes"\s*:\s*\[\s*\{[^\[\]]*"(label|points)"\s*:')


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = None
    flags: dict[str, object] | None = None
    mask: str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_data: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def _is_labelme(path: Path) -> bool:
    return bool(_SIGN.search(read_head(path)))


def _load(path: Path, encoding: str) -> _File:
    return decode_json(read_text(path, encoding), path, _File, EXPECTED)


def _held_entry(file: Path, root: Path, stems: set[str], encoding: str) -> Entry | None:
    """For a file whose image is nowhere but inside it."""
    if folded(image_stem(file.stem)) in stems:
        return None
    content = _load(file, encoding)
    if not content.image_data or folded(image_stem(content.image_path or "")) in stems:
        return None
    name = with_image_suffix(name_within(file.with_suffix(Path(content.image_path or "").suffix), root))
    path = cache_path(str(file.resolve()), name)
    return Entry(name, str(path), image_stem(name), folder_split(name), str(file), held_in=str(file))


def survey(source: Source) -> Survey:
    root, files = source_files(source)
    label_files, stems = label_files_among(files, ".json", _is_labelme), image_stems(files)
    held = {file: entry for file in label_files if (entry := _held_entry(file, root, stems, source.encoding))}
    beside = [file for file in label_files if file not in held]
    found = survey_sidecars(
        root, files, beside, [], source.encoding, lambda file: _load(file, source.encoding).image_path or ""
    )
    return replace(found, images=[*found.images, *held.values()], label_files=label_files)


def obtain_images(source: Source, entries: list[Entry]) -> None:
    for entry in entries:
        try:
            store(Path(entry.path), base64.b64decode(_load(Path(str(entry.held_in)), source.encoding).image_data or ""))
        except ValueError:
            raise UserError(f"{entry.held_in}: `imageData` is not base64. Put the image beside the file.") from None


def _pixels(text: str) -> NDArray[np.bool_]:
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(text))) as picture:
            return np.asarray(picture.convert("L")) > 0
    except (OSError, ImportError, PIL.Image.DecompressionBombError):  # Ultralytics makes Pillow try a plug-in
        raise ValueError("its `mask` is not a PNG in base64") from None


def _place(label: str, item: _Shape, group: str | None) -> Shape:
    match item.shape_type:
        case "point":
            ((x, y),) = item.points
            return keypoint(label, x, y, HIDDEN if item.difficult else VISIBLE, group)
        case "circle":
            centre, on_rim = item.points
            return ellipse(label, *centre, radius := math.dist(centre, on_rim), radius)
        case "mask":  # its points are its first and last pixels
            x, y, width, height = bounds(item.points)
            drawn = Drawn([Bitmap(int(x), int(y), partial(_pixels, item.mask or ""))])
            return Shape(label, (x, y, width + 1, height + 1), outline=True, drawn=drawn)
        case "rectangle" | "cuboid":
            return Shape(label, bounds(item.points), outline=item.shape_type == "cuboid")
    return Shape(label, None) if item.shape_type in WITHOUT_BOX else outlined(label, item.points)


def _shape(item: _Shape) -> Shape:
    if item.shape_type not in SHAPES:
        return UNKNOWN_SHAPE
    label, flags = str(item.label).strip(), item.flags or {}
    if not (label and all(math.isfinite(value) for point in item.points for value in point)):
        raise ValueError
    group = None if item.group_id is None else str(item.group_id)
    return _place(EVERY_CLASS if label == IGNORE else label, item, group)._replace(
        difficult=bool(item.difficult or flag(flags.get("difficult"))),
        occluded=flag(flags.get("occluded")),
        group=group,
    )


def _is_object(item: _Shape) -> bool:
    """An `__ignore__` polygon traces the edges of objects, so its bounds would cover them."""
    return item.label != BACKGROUND and (item.label != IGNORE or item.shape_type == "rectangle")


def _shapes(encoding: str, image: ImageRow) -> list[Shape] | None:
    if not image.label_file:
        return None
    content = _load(Path(image.label_file), encoding)
    check_declared_size(image, content.image_width, content.image_height, image.label_file)
    try:
        return whole_objects(map(_shape, filter(_is_object, content.shapes)))
    except ValueError:
        raise UserError(f"{image.label_file}: a shape lacks its label or its points. Fix or remove it.") from None


def read_labels(source: Source, images: list[ImageRow]) -> Labels:
    return collect(images, partial(_shapes, source.encoding), {}, order=str, task=source.task)


READER = Reader(
    survey=survey,
    read_labels=read_labels,
    obtain_images=obtain_images,
    recognises=holds(_is_labelme, ".json"),
    precedence=6,
    takes_annotations=True,
)

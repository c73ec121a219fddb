"""A model's detections on many images, as a notebook holds them, made into COCO's form."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.data.readers.layout import IMAGE_SUFFIXES
from detbench.geometry.tasks import Task
from detbench.scoring.predictions.json_file import decode_results
from detbench.scoring.predictions.objects import (
    ONE_IMAGE,
    ONE_ROW,
    Found,
    Row,
    names_images,
    of_one_image,
    of_records,
    records_of,
)
from detbench.scoring.predictions.reference import Key, Reference, Saved

MANY_IMAGES = (
    f"Give a DataFrame or a list with a row for each detection, as in {ONE_ROW}. "
    f"Or give a dict from each image's file name to {ONE_IMAGE}."
)
NO_FILE = Path("it")  # where messages would name a file
BY_NAME = "Give a dict from each image's file name to its detections."


@dataclass(frozen=True)
class InMemory:
    """`content` is COCO results, or a whole COCO file. `images` are the keys of a list or dict of images, in order.

    Where it `is_by_place`, each `image_id` is only a place in the list.
    """

    content: list[Row] | Mapping[str, Any]
    box_format: str = "xywh"
    images: tuple[Row, ...] = ()
    is_by_place: bool = False


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist() if hasattr(value, "tolist") else None


def as_json(content: object) -> str:
    return msgspec.json.encode(content, enc_hook=_plain).decode()


def _is_finite(row: Row) -> bool:
    try:
        return bool(np.isfinite(np.array([*row.get("bbox", ()), row.get("score", 0)], np.float64)).all())
    except (TypeError, ValueError):
        return False


def _checked(rows: list[Row]) -> list[Row]:
    for row in rows:
        if not _is_finite(row) or len(row.get("bbox", range(4))) != 4:
            raise UserError(f"a box needs four finite numbers, and a score one. This has not: {str(row)[:200]}.")
        if isinstance(mask := row.get("segmentation"), Mapping) and isinstance(mask.get("counts"), bytes):
            row["segmentation"] = {**mask, "counts": mask["counts"].decode()}  # as pycocotools gives it
    return rows


def image_key(name: object) -> Row:
    if isinstance(name, str | os.PathLike) and not str(name).isdecimal():
        return {"file_name": os.fspath(name)}
    return {"image_id": name}


def one_image(name: object, value: Any, task: Task) -> Found:
    try:
        if (found := of_one_image(value, task)) is None:
            shape = f" of shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
            raise UserError(f"its detections are a {type(value).__name__}{shape}. Give {ONE_IMAGE}.")
    except UserError as error:
        raise UserError(f"on image {name}, {error}") from None
    return found


def of_images(keyed: list[tuple[Row, Found]], is_by_place: bool = False) -> InMemory:
    if len(formats := {found.box_format for _, found in keyed if found.rows}) > 1:
        raise UserError(f"its images have boxes in several forms: {', '.join(sorted(formats))}. Give all in one.")
    rows = [row | key for key, found in keyed for row in found.rows]
    return InMemory(_checked(rows), formats.pop() if formats else "xyxy", tuple(key for key, _ in keyed), is_by_place)


def in_memory(value: Any, task: Task) -> InMemory:
    """Raises `UserError` with the forms that are taken."""
    if isinstance(value, Mapping) and "annotations" in value:
        return InMemory(value)
    if hasattr(value, "annotations") and hasattr(value, "classes"):  # supervision's DetectionDataset
        labels = in_memory(value.annotations, task)
        rows = [
            {"category_name": value.classes[row.get("category_id", 0)]} | row
            for row in labels.content
            if isinstance(row, dict)
        ]
        return replace(labels, content=rows)
    if isinstance(value, Mapping) and "boxes" not in value:
        return of_images([(image_key(name), one_image(name, own, task)) for name, own in value.items()])
    if isinstance(value, Iterator):  # each is let go at once, as Ultralytics' `stream=True` intends
        each = [one_image(place, own, task) for place, own in enumerate(value)]
    elif (records := records_of(value)) is not None:
        if (table := of_records(records)).rows and not names_images(table):
            raise UserError(f"its rows name no image. {MANY_IMAGES}")
        return InMemory(_checked(table.rows), table.box_format)
    elif isinstance(value, list | tuple):
        each = [one_image(place, own, task) for place, own in enumerate(value)]
    else:
        raise UserError(f"it is a {type(value).__name__}, which holds no detections of named images. {MANY_IMAGES}")
    if all(own.image for own in each) or (
        any(map(names_images, each)) and all(names_images(own) or not own.rows for own in each)
    ):
        return of_images([(found.image or {}, found) for found in each])
    return of_images([({"image_id": place}, found) for place, found in enumerate(each)], is_by_place=True)


def _is_image_name(name: object) -> bool:
    return not isinstance(name, str) or name.isdecimal() or Path(name).suffix.lower() in IMAGE_SUFFIXES


def _is_a_whole_run(value: Any) -> bool:
    if isinstance(value, str | os.PathLike | Iterator):
        return True
    if isinstance(value, Mapping):
        return "boxes" not in value and not any(isinstance(own, int | float | str) for own in value.values())
    if (records := records_of(value)) is not None:
        return names_images(of_records(records[:1]))
    return isinstance(value, list) and len(value) > 1 and of_one_image(value[0], "detect") is not None


def by_model(value: Any) -> dict[str, Any]:
    """Several models are a dict from their names, each to a file or to all its detections."""
    is_named = (
        isinstance(value, Mapping) and value and "annotations" not in value and not any(map(_is_image_name, value))
    )
    return dict(value) if is_named and all(map(_is_a_whole_run, value.values())) else {"model": value}


def saved_of(detections: InMemory, task: Task) -> Saved:
    if isinstance(rows := detections.content, list) and not all("score" in row for row in rows):
        raise UserError(f"a detection has no score. Give the truth first, and then the detections. {MANY_IMAGES}")
    return replace(decode_results(as_json(rows), NO_FILE, task), box_format=detections.box_format)


def _naturally(name: str) -> list[object]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


def orders(detections: InMemory, reference: Reference) -> dict[str, NDArray[np.intp]]:
    """The orders in which a list may hold the scored images, the dataset's own first."""
    own = np.flatnonzero(reference.splits.is_scored).tolist() if reference.splits else range(len(reference.ids))
    if len(detections.images) != len(own):
        raise UserError(f"it lists {len(detections.images):,} images, and {len(own):,} are scored. {BY_NAME}")
    files = reference.files
    listed = {"the order in which the truth lists them": np.array(reference.listed or own, np.intp)}
    if not any(files):
        return listed
    return listed | {
        "the order of their ids": np.array(own, np.intp),
        "the order of their file names": np.array(sorted(own, key=files.__getitem__), np.intp),
        "the order of the numbers in their names": np.array(
            sorted(own, key=lambda one: _naturally(files[one])), np.intp
        ),
    }


def in_order(saved: Saved, order: Iterable[int], reference: Reference) -> Saved:
    keys = [Key(reference.ids[image], reference.files[image]) for image in order]
    return replace(saved, images=[keys[int(key.id)] for key in saved.images])

"""One image's detections, from the objects of other libraries. They are known by their shape, so none is imported."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.data.readers.box_columns import find_columns, is_blank
from detbench.geometry.tasks import Task

Row = dict[str, Any]
ONE_IMAGE = (
    "(boxes, scores, class names), with a row of x1, y1, x2, y2 in pixels for each box; "
    '{"boxes": N x 4, "scores": N, "labels": N}; Ultralytics\' Results; or supervision\'s Detections'
)
ONE_ROW = '{"file_name": "a.jpg", "class": "car", "score": 0.9, "x1": 10, "y1": 20, "x2": 50, "y2": 80}'
# Tables of detections use these for a class or a row, where tables of labels may mean the image.
NO_IMAGE_COLUMNS = ("name", "id")
SHAPE_KEYS = ("segmentation", "keypoints", "poly", "obb")


class Found(NamedTuple):
    """`rows` are COCO results, whose `bbox` is in `box_format`. `image` has its key, where the object names it."""

    rows: list[Row]
    box_format: str
    image: Row | None = None


def _array(values: Any) -> NDArray:
    if hasattr(values, "detach"):  # a tensor, which may be on a GPU or of a type that NumPy lacks
        values = values.detach().cpu()
        return (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    return np.asarray(values)


def _whole(value: Any) -> Any:
    """Tensors and DataFrames hold ids as floats."""
    value = value.item() if hasattr(value, "item") else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _class_key(label: Any) -> Row:
    return {"category_name" if isinstance(label, str) else "category_id": _whole(label)}


def _encoded(mask: NDArray) -> Row:
    from pycocotools import mask as rle

    encoded = rle.encode(np.asfortranarray(mask.reshape(mask.shape[-2:]) > 0.5, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def _shapes(task: Task, masks: Any = None, keypoints: Any = None, corners: Any = None) -> dict[str, list[Any]]:
    if task == "segment" and masks is not None:
        return {"segmentation": [_encoded(_array(mask)) for mask in masks]}
    if task == "pose" and keypoints is not None and len(points := _array(keypoints)):
        sure = np.ones((*points.shape[:-1], 3 - points.shape[-1]))
        return {"keypoints": np.concatenate([points, sure], axis=-1).reshape(len(points), -1).tolist()}
    if task == "obb" and corners is not None:
        return {"poly": _array(corners).reshape(-1, 8).tolist()}
    return {}


def _rows(boxes: Any, scores: Any, labels: Any, **more: list[Any]) -> list[Row]:
    """Labels have no `scores`."""
    try:
        numbers = _array(boxes).astype(np.float64)
        columns = {"label": _array(labels)} | ({} if scores is None else {"score": _array(scores).astype(np.float64)})
    except (TypeError, ValueError):
        raise UserError(f"its boxes and scores are not arrays of numbers. Give {ONE_IMAGE}.") from None
    numbers = numbers.reshape(0, 4) if not numbers.size else numbers
    count = len(numbers) if numbers.ndim else 0
    lengths = [column.shape for column in columns.values()] + [(len(column),) for column in more.values()]
    if numbers.shape != (count, 4) or set(lengths) != {(count,)}:
        given = ", ".join(f"{name}s {column.shape}" for name, column in columns.items())
        raise UserError(f"it has boxes of shape {numbers.shape}, {given}. Give N x 4 boxes, and N of everything else.")
    listed = {"bbox": numbers.tolist(), **{name: column.tolist() for name, column in columns.items()}, **more}
    rows = (dict(zip(listed, values, strict=True)) for values in zip(*listed.values(), strict=True))
    return [_class_key(row.pop("label")) | row for row in rows]


def _without_letterbox(mask: NDArray, height: int, width: int) -> NDArray:
    """Unless it was asked for `retina_masks`, Ultralytics gives a mask of the input tensor."""
    import cv2  # scoring a file needs no OpenCV

    gain = min(mask.shape[0] / height, mask.shape[1] / width)
    rows, columns = round(height * gain), round(width * gain)
    top, left = (mask.shape[0] - rows) // 2, (mask.shape[1] - columns) // 2
    return cv2.resize(mask[top : top + rows, left : left + columns].astype(np.float32), (width, height))


def _of_ultralytics(result: Any, task: Task) -> Found:
    if (boxes := result.boxes if result.boxes is not None else result.obb) is None:
        raise UserError("these Results hold no boxes. Give those of a model that finds objects.")
    masks = () if result.masks is None else result.masks.data
    shapes = _shapes(
        task,
        (_without_letterbox(_array(mask), *result.orig_shape) for mask in masks) if len(masks) else None,
        None if result.keypoints is None else result.keypoints.data,
        getattr(boxes, "xyxyxyxy", None),
    )
    names = [result.names[int(label)] for label in _array(boxes.cls)]
    is_made_up = re.fullmatch(r"image\d+\.jpg", path := str(result.path)) and not os.path.exists(path)  # for an array
    return Found(_rows(boxes.xyxy, boxes.conf, names, **shapes), "xyxy", None if is_made_up else {"file_name": path})


def _of_supervision(found: Any, task: Task) -> Found:
    labels = found.data.get("class_name", found.class_id)
    if labels is None and len(found.xyxy):
        raise UserError("these Detections have no classes. Set their `class_id`, or `data['class_name']`.")
    shapes = _shapes(task, masks=found.mask, corners=found.data.get("xyxyxyxy"))
    return Found(_rows(found.xyxy, found.confidence, () if labels is None else labels, **shapes), "xyxy")


def _of_mapping(found: Mapping[str, Any], task: Task) -> Found:
    if (labels := next((found[key] for key in ("labels", "classes", "class_names") if key in found), None)) is None:
        raise UserError(f"it has the keys {', '.join(map(str, found))}, and no `labels`. Give {ONE_IMAGE}.")
    more = {
        key: _array(found[key]).astype(kind).tolist()
        for key, kind in (("iscrowd", int), ("area", float))
        if key in found
    }
    more |= _shapes(task, found.get("masks"), found.get("keypoints"))
    rows = _rows(found["boxes"], found.get("scores"), labels, **more)
    image = {key: _whole(found[key]) for key in ("image_id", "file_name") if key in found}
    return Found(rows, "xyxy", image or None)


def _is_record(value: object) -> bool:
    return isinstance(value, Mapping) and "boxes" not in value


def records_of(table: Any) -> Sequence[Mapping[str, Any]] | None:
    """The rows of a DataFrame of pandas or Polars, of an Arrow table, or of a list of dicts."""
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return (table if table.index.name is None else table.reset_index()).to_dict("records")
    if method := getattr(table, "to_dicts", None) or getattr(table, "to_pylist", None):
        return method()
    return table if isinstance(table, list | tuple) and all(map(_is_record, table)) else None


def _flat(record: Mapping[str, Any]) -> Row:
    """Transformers and Ultralytics nest a box's four numbers."""
    nested = [key for key in ("box", "bbox") if isinstance(record.get(key), Mapping)]
    return {
        str(key): value
        for key, value in (*record.items(), *(record[nested[0]].items() if nested else ()))
        if key not in nested
    }


def of_records(records: Sequence[Mapping[str, Any]]) -> Found:
    """Columns are found by name, as in a dataset's table of boxes."""
    rows, box_format = [], "xywh"
    for record in map(_flat, records):
        columns = find_columns(tuple(record))
        box = [record[name] for name in columns.box]
        if box and all(map(is_blank, [*box, record.get(columns.score or "")])):  # an image with no detection
            continue
        shapes = {key: record[key] for key in SHAPE_KEYS if key in record}
        names = (record.get(name or "") for name in (columns.label, "name"))
        label = max(names, key=lambda name: (isinstance(name, str), name is not None))
        if label is None or not (box or shapes):
            raise UserError(
                f"its columns are {', '.join(record)}. Give a class and a box in each row, as in {ONE_ROW}."
            )
        row, box_format = _class_key(label) | shapes, columns.formats[0]
        row |= {"bbox": box if len(box) > 1 else box[0]} if box else {}
        image = None if (columns.image or "").lower() in NO_IMAGE_COLUMNS else columns.image
        for key, name in {"score": columns.score, "image_id": columns.image_id, "file_name": image}.items():
            row |= {key: _whole(record[name])} if name else {}
        if isinstance(row.get("file_name"), int):
            row = {"image_id": row.pop("file_name")} | row
        rows.append(row)
    return Found(rows, box_format)


def _is_ultralytics(value: object) -> bool:
    return hasattr(value, "orig_shape") and hasattr(value, "names")


def _is_arrays(value: object) -> bool:
    """Boxes, scores and classes, and not three images' detections."""
    if not (isinstance(value, list | tuple) and len(value) == 3):
        return False
    scores: Any = value[1]
    is_flat = isinstance(scores, list | tuple) and all(
        np.ndim(score) == 0 and hasattr(score, "__float__") for score in scores
    )
    return (is_flat and (bool(scores) or not len(value[0]) + len(value[2]))) or getattr(scores, "ndim", None) == 1


def names_images(found: Found) -> bool:
    return any("file_name" in row or "image_id" in row for row in found.rows)


def of_one_image(value: Any, task: Task) -> Found | None:
    """None for anything that is not one image's detections."""
    if isinstance(value, list) and len(value) == 1 and _is_ultralytics(value[0]):  # as calling its model gives
        value = value[0]
    if _is_ultralytics(value):
        return _of_ultralytics(value, task)
    if hasattr(value, "xyxy") and hasattr(value, "confidence"):
        return _of_supervision(value, task)
    if isinstance(value, Mapping):
        return _of_mapping(value, task) if "boxes" in value else None
    if (records := records_of(value)) is not None:
        return of_records(records)
    if _is_arrays(value):
        return Found(_rows(*value), "xyxy")
    if hasattr(value, "ndim") and (value.shape[1:] == (6,) or not len(value)):
        table = _array(value).reshape(-1, 6)
        return Found(_rows(table[:, :4], table[:, 4], table[:, 5]), "xyxy")
    return None

"""Reads predictions against a dataset, and tells the usual mistakes in them from a weak model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError, naming
from detbench.base.limits import check_boxes, check_classes
from detbench.data.boxes import DetectionRows
from detbench.geometry.tasks import Task
from detbench.scoring.coco.classes import relabelled
from detbench.scoring.diagnosis.probe import finds_objects, top_scoring_rows
from detbench.scoring.predictions.coverage import coverage_warning
from detbench.scoring.predictions.fitting import Fitter
from detbench.scoring.predictions.form import Caller, Form
from detbench.scoring.predictions.image_matching import UNKNOWN, ImageFinder, ImageReading
from detbench.scoring.predictions.in_memory import BY_NAME, InMemory, in_order, orders, saved_of
from detbench.scoring.predictions.json_file import read_json_file
from detbench.scoring.predictions.reference import Key, Reference, Saved
from detbench.scoring.predictions.shapes import require_shapes, shapes_of
from detbench.scoring.predictions.text_folder import read_text_folder

SUSPICIOUS_LOWEST_SCORE = 0.05


class Predictions(NamedTuple):
    """The labels of `found` index `class_names`, which `Form.classes` has not renamed yet."""

    found: DetectionRows
    class_names: list[str]
    warnings: list[str]
    unjudged: list[Task]


def _check_finite(saved: Saved) -> None:
    if not (np.isfinite(saved.numbers).all() and np.isfinite(saved.score).all()):
        first = np.argmin(np.isfinite(saved.numbers).all(axis=1) & np.isfinite(saved.score))
        image = saved.images[saved.image[first]]
        raise UserError(f"a detection on image {image} holds NaN or infinity. Fix the model's output.")


def _check_each_image_has_one_name(keys: list[Key], index: NDArray[np.intp], files: list[str]) -> None:
    first: dict[int, Key] = {}
    for key, image in zip(keys, index.tolist(), strict=True):
        if image >= 0 and key.name and (other := first.setdefault(image, key)).name != key.name:
            raise UserError(f"both {other} and {key} fit the image {files[image]}. Keep the detections of one.")


def _size_warning(saved: Saved, index: NDArray[np.intp], sizes: NDArray[np.float64]) -> str | None:
    for key, image in zip(saved.images, index.tolist(), strict=True):
        if image >= 0 and key in saved.sizes and (np.abs(sizes[image] - saved.sizes[key]) > 1).any():
            own, true = ("{:g} x {:g}".format(*size) for size in (saved.sizes[key], sizes[image]))
            return f"it says that {key} is {own}, but that image is {true}: if it was resized, scale the boxes back"
    return None


def _read(layouts: list[Saved], fitter: Fitter, nms_iou: float | None) -> Predictions:
    reference, finder, saved = fitter.reference, ImageFinder(fitter.reference), layouts[0]
    require_shapes(saved, reference.truth.geometry.task)
    _check_finite(saved)
    readings = list(finder.readings(saved.images))
    if len(layouts) > 1:
        saved = max(
            layouts, key=lambda own: fitter.land(own, fitter.probe(own, readings[0]), readings[0]).total_overlap
        )
    images = fitter.choose_images(saved, readings)
    _check_each_image_has_one_name(saved.images, images.index, reference.files)
    fix = "Give the predictions for this dataset's images, by their ids or file names"
    fitter.count_unknown("unknown image", saved.images, saved.image, images.index == UNKNOWN, fix)

    rows = fitter.probe(saved, images)
    fitter.check_box_format(saved, rows, images)
    names_files = partial(finder.names_files, saved.images, images.index)
    landed = fitter.land(saved, rows, images)
    numbering = fitter.choose_classes(saved, landed, rows, names_files)
    fitter.count_unknown_classes(saved, numbering, landed, rows)

    image, score = images.index[saved.image], saved.score
    found = DetectionRows(image, saved.category, fitter.boxes(saved, slice(None), image), score)
    found = found if (image >= 0).all() else found.take(image >= 0)
    found = replace(found, shapes=shapes_of(saved, image, reference, fitter.warnings))
    doubts = coverage_warning(found.image, reference), _size_warning(saved, images.index, reference.sizes)
    warnings = [*fitter.warnings, *saved.warnings, *filter(None, doubts)]
    if len(score) and SUSPICIOUS_LOWEST_SCORE < score.min() < score.max():
        warnings.append(
            f"its lowest score is {score.min():.2f}: if it was cut there, mAP is understated (cut at 0.001)"
        )
    return Predictions(relabelled(found, numbering.own, nms_iou), numbering.names, warnings, saved.unjudged)


def _by_place(saved: Saved, detections: InMemory, fitter: Fitter, nms_iou: float | None) -> Predictions:
    """A list that names no image is read in the order in which its boxes lie on the labels."""
    reference = fitter.reference

    def overlap(order: NDArray[np.intp]) -> float:
        images = ImageReading(order[[int(key.id) for key in saved.images]])
        return fitter.land(saved, fitter.probe(saved, images), images).total_overlap if saved.images else 0.0

    words, order = max(orders(detections, reference).items(), key=lambda pair: overlap(pair[1]))
    read = _read([in_order(saved, order.tolist(), reference)], fitter, nms_iou)
    if any(reference.files) and len(order) > 1 and len(found := read.found):
        probe = found.take(top_scoring_rows(found.image, found.score, reference.truth))
        if not finds_objects(probe, reference.truth, np.nan_to_num(reference.sizes)):
            raise UserError(f"it names no image, and its boxes miss the labels in every usual order. {BY_NAME}")
        read.warnings.append(f"it names no image, so they were taken in {words}")
    return read


def read_predictions(
    source: Path | InMemory, name: str, reference: Reference, form: Form, caller: Caller, nms_iou: float | None = None
) -> Predictions:
    """With `nms_iou`, ids that the dataset merges into one class leave no doubled boxes."""
    shapes, fitter = reference.truth.geometry, Fitter(reference, form, caller, [])
    origin = name if isinstance(source, InMemory) else source
    if isinstance(source, InMemory):
        with naming(name):
            layouts = [saved_of(source, shapes.task)]
    else:
        layouts = list(read_text_folder(source, shapes)) if source.is_dir() else [read_json_file(source, shapes.task)]
    saved = layouts[0]
    check_boxes(
        origin, np.bincount(saved.image), lambda index: str(saved.images[index]), "Keep only the highest scores."
    )
    check_classes(origin, len(saved.categories), "Check that its class ids are ids.")
    with naming(name if isinstance(source, InMemory) else f"{name} ({source})"):
        if isinstance(source, InMemory) and source.is_by_place:
            return _by_place(saved, source, fitter, nms_iou)
        return _read(layouts, fitter, nms_iou)

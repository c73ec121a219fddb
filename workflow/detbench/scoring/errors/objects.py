"""What became of each label and detection at an IoU of 0.5, and how the tables list them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from detbench.data.boxes import DetectionRows, Truth
from detbench.data.dataset import Dataset
from detbench.data.detection_table import BOX_COLUMNS
from detbench.geometry.shapes import Geometry
from detbench.scoring.coco.matching import Matcher
from detbench.scoring.errors import error_types
from detbench.scoring.rows import LOWEST_LISTED_SCORE, Box, JudgedBox, Outcome
from detbench.storage.columns import name_column, number_column, text_column
from detbench.storage.tables import write_table

OBJECTS, LOW_SCORE_OBJECTS = "objects.parquet", "low_score_objects.parquet"
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
SHAPE_DECIMALS = 2
HIT, MISSED, FALSE_POSITIVE, IGNORED = range(len(OUTCOMES))


@dataclass(frozen=True)
class Objects(DetectionRows):
    """As in `ObjectRow`, with names as numbers, and -1 or NaN for null. `truth` is the label's row."""

    outcome: NDArray[np.int8]
    error: NDArray[np.int8]
    truth: NDArray[np.intp]

    def at(self, conf: float) -> "Objects":
        """Without the detections under the threshold at which they were judged."""
        return self.take(~(self.score < conf))


def _detections(matcher: Matcher, labels: int, least: float) -> Objects:
    """A detection's outcome holds at any threshold, since no match depends on a detection with a lower score."""
    kept, matches = matcher.found.score >= least, matcher.match_area()
    found, partner = matcher.found.take(kept), matcher.partners(matcher.outside_area("all")[0])[kept].astype(np.intp)
    outcome = np.select([matches.hit[kept] & 1 > 0, matches.ignored[kept] & 1 > 0], [HIT, IGNORED], FALSE_POSITIVE)
    wrong, error = outcome == FALSE_POSITIVE, np.full(len(found), -1, np.int8)
    error[wrong], partner[wrong] = error_types.classify(matcher.truth, found.take(wrong))
    partner[partner >= labels] = -1
    return Objects(
        found.image, found.label, found.box, found.score, outcome.astype(np.int8), error, partner, shapes=found.shapes
    )


def _unfound(truth: Truth, labels: int, confident: Objects) -> Objects:
    rows = np.setdiff1d(np.arange(labels), confident.truth[confident.outcome == HIT])
    own = truth.take(rows)
    is_explained = np.isin(rows, confident.truth[confident.outcome == FALSE_POSITIVE])
    outcome = np.where(own.counted, MISSED, IGNORED).astype(np.int8)
    error = np.where(own.counted & ~is_explained, error_types.MISSED, -1).astype(np.int8)
    return Objects(own.image, own.label, own.box, np.full(len(rows), np.nan), outcome, error, rows, shapes=own.shapes)


def judged_objects(matcher: Matcher, labels: int, conf: float) -> Objects:
    """The labels that are not found at `conf`, and the detections down to `LOWEST_LISTED_SCORE`.

    The matcher's first `labels` boxes are the dataset's own. Any more stand for the regions of ignored classes.
    """
    found = _detections(matcher, labels, min(conf, LOWEST_LISTED_SCORE))
    return Objects.joined([found, _unfound(matcher.truth, labels, found.take(found.score >= conf))])


def shapes_as_json(shapes: Geometry) -> list[str]:
    (key, values), *_ = shapes.as_coco(SHAPE_DECIMALS).items()
    return [msgspec.json.encode({key: value}).decode() for value in values]


def _columns(objects: Objects, data: Dataset) -> dict[str, pa.Array]:
    return {
        "file": name_column(objects.image, data.files),
        "class": name_column(objects.label, data.class_names),
        **dict(zip(BOX_COLUMNS, map(number_column, objects.box.astype(np.float32).T), strict=True)),
        "score": number_column(objects.score, ~np.isnan(objects.score)),
        "outcome": name_column(objects.outcome, OUTCOMES),
        "error_type": name_column(objects.error, error_types.TYPES),
        "label_id": number_column(objects.truth + 1, objects.truth >= 0),
        "label_class": name_column(np.append(data.truth.label, -1)[objects.truth], data.class_names),
        "shape": pa.nulls(len(objects), pa.string())
        if objects.shapes is None
        else text_column(shapes_as_json(objects.shapes)),
        "area": number_column(objects.geometry.area.astype(np.float32), ~np.isnan(objects.score)),
    }


def save_objects(folder: Path, data: Dataset, objects: Objects, conf: float) -> None:
    by_image = np.argsort(objects.image, kind="stable")
    is_low = objects.score[by_image] < conf
    for name, rows in ((OBJECTS, by_image[~is_low]), (LOW_SCORE_OBJECTS, by_image[is_low])):
        write_table(folder / name, _columns(objects.take(rows), data))


def boxes_by_image(rows: Truth | DetectionRows, images: int, class_names: list[str]) -> list[list[Box]]:
    boxes: list[list[Box]] = [[] for _ in range(images)]
    scores = rows.score.tolist() if isinstance(rows, DetectionRows) else [None] * len(rows)
    columns = zip(rows.image.tolist(), rows.label.tolist(), rows.box.tolist(), scores, strict=True)
    for image, label, (x, y, width, height), score in columns:
        boxes[image].append(Box(class_names[label], x, y, width, height, score))
    return boxes


def judged_by_image(objects: Objects, images: int, class_names: list[str]) -> list[list[JudgedBox]]:
    boxes: list[list[JudgedBox]] = [[] for _ in range(images)]
    columns = (objects.image, objects.label, objects.box, objects.score, objects.outcome)
    for image, label, (x, y, width, height), score, outcome in zip(*(own.tolist() for own in columns), strict=True):
        name, given = class_names[label], None if math.isnan(score) else score
        boxes[image].append(JudgedBox(name, x, y, width, height, given, OUTCOMES[outcome]))
    return boxes

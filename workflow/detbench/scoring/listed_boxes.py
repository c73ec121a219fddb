"""Labels or detections as the result tables list them."""

import math

from detbench.data.boxes import DetectionRows, Truth
from detbench.scoring.objects import OUTCOMES, Objects
from detbench.scoring.results import Box, JudgedBox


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

"""Step: what one run finds on the user's hard images and, where they are labelled, what it gets wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from detbench.base.names import rename
from detbench.data.dataset import Dataset
from detbench.scoring.coco.loading import load_run, matcher_of
from detbench.scoring.errors.objects import boxes_by_image, judged_by_image, judged_objects
from detbench.scoring.rows import EdgeCaseRow, EdgeCases
from detbench.scoring.steps import EdgeCaseSettings
from detbench.scoring.thresholds.operating_point import mistakes_by_image


def run(output: Path, settings: EdgeCaseSettings, *, dataset: Path, detections: list[Path]) -> EdgeCases:
    data = Dataset.load(dataset)
    # Boxes of every class are listed, since these images may have no labels, and so no classes.
    found, found_names, _ = load_run(detections, settings.classes, data.files)
    boxes = boxes_by_image(found.take(found.score >= settings.conf_speed), len(data.images), found_names)
    if not len(data.truth):
        return EdgeCases([EdgeCaseRow(file, None, None, own) for file, own in zip(data.files, boxes, strict=True)])

    names, renamed = rename(data.class_names, settings.label_classes)
    truth = replace(data.truth, label=np.array(renamed, np.intp)[data.truth.label])
    federated = data.federated.with_classes(data.class_names, np.array(renamed, np.intp))
    data = replace(data, class_names=names, truth=truth, federated=federated)
    found = load_run(detections, settings.classes, data.files, names).found
    matcher, conf = matcher_of(data, found, settings.max_detections), settings.conf_speed
    mistakes = mistakes_by_image(matcher.match_area(), conf, data.files)
    objects = judged_objects(matcher, len(truth), conf)
    judged = judged_by_image(objects.at(conf), len(data.images), names)
    rows = zip(mistakes, boxes, judged, strict=True)
    return EdgeCases([EdgeCaseRow(row.file, row.missed, row.false_positives, own, fates) for row, own, fates in rows])

"""Likely label errors: objects that several models agree on, and that the labels lack or give another class."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from detbench.data.boxes import Truth
from detbench.data.dataset import Dataset
from detbench.data.labels.ignored_regions import IgnoredRegions
from detbench.geometry.boxes import iou
from detbench.geometry.neighbours import find_neighbours
from detbench.results.pictures.examples import BestRun
from detbench.results.rows import LabelErrorRow
from detbench.scoring.coco.matching import Matcher, rank_order
from detbench.scoring.diagnosis.probe import landings
from detbench.scoring.errors.error_types import BACKGROUND, BACKGROUND_IOU, BOTH, CLASS, LOCALISATION, MATCH_IOU
from detbench.scoring.errors.objects import HIT, Objects
from detbench.scoring.rows import is_near_zero

FEWEST_MODELS, LEAST_SHARE = 2, 0.5


def _voters(runs: list[BestRun]) -> list[Objects]:
    """One file under two names has one vote."""
    distinct: dict[object, Objects] = {}
    for best in runs:
        if not is_near_zero(best.run.map):
            distinct.setdefault(best.run.source_sha256 or best.key, best.objects)
    return list(distinct.values())


def _unexplained(objects: Objects, truth: Truth) -> Objects:
    """A loose box on a label that the model misses is its own fault, and so is a second class for one that it hits."""
    is_found = np.isin(objects.truth, objects.truth[objects.outcome == HIT])
    on_a_label = np.where(is_found, objects.error == LOCALISATION, objects.error == CLASS)
    found = objects.take(on_a_label | np.isin(objects.error, (BACKGROUND, BOTH)))
    if truth.shapes is not None:  # a poor shape in a labelled object's box is the model's fault too
        found = found.take(~landings(found.image, found.box, truth).hits(found.label))
    return found.take(rank_order(found))


def _beyond_the_models(data: Dataset, voters: list[Objects]) -> IgnoredRegions:
    """The labels of classes that are not scored, or that no model ever detects."""
    detected = np.concatenate([own.label[~np.isnan(own.score)] for own in voters])
    unknown, unscored = data.truth.take(~np.isin(data.truth.label, detected)), data.unscored
    return IgnoredRegions(np.append(unscored.image, unknown.image), np.vstack([unscored.box, unknown.box]))


def _outside(found: Objects, labels: IgnoredRegions) -> Objects:
    """A rider who is labelled `cyclist` is no unlabelled `person`. A cup on a labelled table may lack its label."""
    is_labelled = np.zeros(len(found), bool)
    for own, label in find_neighbours(found.image, found.box, labels.image, labels.box).pairs():
        pair = found.box[own], labels.box[label]
        is_labelled[own[(iou(*pair, crowd=True) >= MATCH_IOU) & (iou(*pair) >= BACKGROUND_IOU)]] = True
    return found.take(~is_labelled)


def _same_as(known: Objects, found: Objects, classes: int) -> NDArray[np.int32]:
    """For each of `found`, which is in rank order, the row of `known` that it matches, or -1."""
    no = np.zeros(len(known), bool)
    as_labels = Truth(known.image, known.label, known.box, known.geometry.area, no, no, no.astype(np.int8))
    return Matcher(as_labels, found, classes, len(found)).partners(no)


def likely_label_errors(name: str, data: Dataset, runs: list[BestRun]) -> Iterator[LabelErrorRow]:
    """Each has the box of the best model that found it."""
    if len(voters := _voters(runs)) < FEWEST_MODELS:
        return
    beyond = _beyond_the_models(data, voters)
    known, *others = (_outside(_unexplained(objects, data.truth), beyond) for objects in voters)
    votes, total = np.ones(len(known), int), known.score.copy()
    for found in others:
        same = _same_as(known, found, len(data.class_names))
        votes[same[same >= 0]] += 1
        total[same[same >= 0]] += found.score[same >= 0]
        new = found.take(same < 0)
        known, total = Objects.joined([known, new]), np.append(total, new.score)
        votes = np.append(votes, np.ones(len(new), int))
    agreed = np.flatnonzero(votes >= max(FEWEST_MODELS, math.ceil(LEAST_SHARE * len(voters))))
    for row in agreed[np.argsort(-total[agreed], kind="stable")].tolist():
        x, y, width, height = known.box[row].round(2).tolist()
        other = data.class_names[data.truth.label[known.truth[row]]] if known.error[row] == CLASS else None
        image, class_name, models = data.images[known.image[row]], data.class_names[known.label[row]], int(votes[row])
        agreement = models, float(total[row] / models)
        yield LabelErrorRow(
            name, image.file, class_name, x, y, width, height, *agreement, other, image.width, image.height
        )

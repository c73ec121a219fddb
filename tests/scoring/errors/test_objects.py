"""`objects` is held to the labels, and to the tables that count the same things."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from detbench.data.boxes import DetectionRows
from detbench.scoring.coco.matching import Matcher
from detbench.scoring.errors.counts import confusion_rows, error_rows
from detbench.scoring.errors.objects import HIT, IGNORED, MISSED, judged_objects
from scenes import awkward_scene, plain_truth

SCENES, THRESHOLDS = st.integers(0, 10**6).map(awkward_scene), st.sampled_from([0.1, 0.25, 0.6])


def judged(truth, found, conf):
    return judged_objects(Matcher(truth, found, 3, 100), len(truth), conf).at(conf)


@given(SCENES, THRESHOLDS)
def test_each_label_is_hit_or_missed_once_and_each_detection_is_listed(scene, conf):
    truth, found = scene
    objects = judged(truth, found, conf)
    labels = objects.truth[np.isin(objects.outcome, (HIT, MISSED))]
    assert sorted(labels) == np.flatnonzero(truth.counted).tolist()
    assert np.count_nonzero(objects.score >= conf) == np.count_nonzero(found.score >= conf)
    hits = objects.take(objects.outcome == HIT)
    assert (truth.label[hits.truth] == hits.label).all() and (truth.image[hits.truth] == hits.image).all()
    assert not truth.counted[objects.truth[objects.outcome == IGNORED]].any()


@given(SCENES, THRESHOLDS)
def test_errors_and_confusion_add_up_to_the_matches(scene, conf):
    truth, found = scene
    matches, objects = Matcher(truth, found, 3, 100).match_area(), judged(truth, found, conf)
    kept = matches.only((matches.score >= conf) & (matches.ignored & 1 == 0))
    hits, detections = (np.bincount(labels, minlength=3) for labels in (kept.label[kept.hit & 1 > 0], kept.label))
    matrix = np.zeros((4, 4), int)
    for cell in confusion_rows(objects, "012"):
        matrix[int(cell.true_class or 3), int(cell.predicted_class or 3)] = cell.count
    assert matrix.diagonal().tolist() == [*hits, 0]
    assert (matrix.sum(axis=1)[:3] == matches.boxes).all() and (matrix.sum(axis=0)[:3] == detections).all()
    *wrong, unseen = (row.count for row in error_rows(objects, 3))
    assert sum(wrong) == detections.sum() - hits.sum()
    assert matrix[:3, :3].sum() - hits.sum() <= wrong[0] and unseen <= matrix[:, 3].sum()


def test_a_difficult_box_excuses_only_the_detection_that_fits_it():
    truth = plain_truth([0, 0], [0, 0], [[0, 0, 100, 100], [200, 0, 50, 50]])
    truth = replace(truth, difficult=np.array([True, False]))
    boxes = np.array([[0, 0, 100, 100], [0, 0, 100, 99], [0, 0, 40, 100]], float)
    objects = judged(truth, DetectionRows(*np.zeros((2, 3), np.intp), boxes, np.array([0.9, 0.8, 0.7])), 0.25)
    counts = {row.type: row.count for row in error_rows(objects, 3) if row.count}
    assert counts == {"duplicate": 1, "localisation": 1, "missed": 1}
    assert [astuple(cell) for cell in confusion_rows(objects, "abc")] == [("a", None, 1), (None, "a", 2)]


@given(SCENES)
def test_a_detections_outcome_holds_at_any_threshold(scene):
    truth, found = scene
    with_weak, without = judged(truth, found, 0.1), judged(truth, found.take(found.score >= 0.5), 0.5)
    strong = [own.take(own.score >= 0.5) for own in (with_weak, without)]
    assert all(np.array_equal(*(getattr(own, name) for own in strong)) for name in ("outcome", "error", "truth"))

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from detbench.data.boxes import DetectionRows
from detbench.data.conditions.attributes import image_attributes, occlusion
from detbench.scoring.coco.matching import Matcher
from detbench.scoring.coco.pycocotools_engine import pycocotools_figures
from detbench.scoring.errors.counts import confusion_rows, error_rows
from detbench.scoring.errors.objects import judged_objects
from detbench.scoring.rows import MistakesRow
from detbench.scoring.statistics.subgroups import Subgroups, worst_subgroup
from detbench.scoring.thresholds.choice import overall_threshold
from detbench.scoring.thresholds.class_matches import GroupedMatches
from detbench.scoring.thresholds.operating_point import at_threshold, worst_images
from scenes import clips, plain_truth
from scoring.job_folders import dataset_of


def scored(truth, found, group, chosen):
    subgroups = Subgroups(Matcher(truth, found, 4, 100), group, 50, 0)
    for value, images in chosen.items():
        subgroups.add_images("camera", value, images)
    subgroups.add_sizes()
    return {row.value: row for row in subgroups.rows()}


def test_a_subgroup_that_loses_half_its_detections_collapses_and_size_never_does():
    truth, group, (found,) = clips(0, 300, longest=4)
    lost = (group[found.image] % 4 == 0) & (np.random.default_rng(0).random(len(found)) < 0.5)
    small = found.box[:, 2] * found.box[:, 3] < 32**2
    rows = scored(truth, found.take(~lost & ~small), group, {str(index): group % 4 == index for index in range(4)})
    assert [value for value, row in rows.items() if row.collapsed] == ["0"]
    assert rows["small"].map < rows["small"].map_expected / 2
    assert rows["0"].map_high < rows["0"].map_expected
    assert worst_subgroup(list(rows.values())) == rows["0"]


@pytest.mark.slow
def test_random_sets_of_clips_seldom_collapse():
    alarms = 0
    for seed in range(25):
        truth, group, (found,) = clips(seed, 48)
        alarms += any(
            row.collapsed
            for row in scored(truth, found, group, {str(index): group % 6 == index for index in range(6)}).values()
        )
    assert alarms <= 2


def test_too_few_boxes_is_said_and_sizes_are_cocos():
    truth, group, (found,) = clips(1, 80, longest=4)
    rows = scored(truth, found, group, {"one": np.arange(len(group)) == 0})
    assert rows["one"].map is None and "too few boxes" in rows["one"].note
    assert rows["medium"].map == pytest.approx(pycocotools_figures(truth, found, len(group), 4, 100)["map_medium"])


def test_attributes_need_no_labelling():
    truth = plain_truth(
        [0] * 12 + [1, 1, 1],
        [0] * 15,
        [[50 * index, 0, 9, 9] for index in range(12)] + [[0, 0, 40, 40], [5, 5, 10, 10], [90, 90, 9, 9]],
    )
    metadata = {
        "camera": ["a", "b"] * 20,
        "serial": [f"x{index}" for index in range(40)],
        "heat": [str(index) for index in range(40)],
    }
    dataset = dataset_of(truth, range(40), ["cat"], metadata=metadata)
    images = [msgspec.structs.replace(row, brightness=20 + 5 * n, sharpness=n) for n, row in enumerate(dataset.images)]
    dataset = replace(dataset, images=images)
    attributes = image_attributes(dataset)
    assert list(attributes) == ["lighting", "sharpness", "crowding", "camera", "heat"]
    assert attributes["lighting"][::15] == ["dark", "normal", "bright"]
    assert attributes["crowding"][:2] == ["over 10 objects", "up to 3 objects"]
    assert attributes["heat"][::15] == ["below 13", "13 to 26", "from 26"]
    name, members = occlusion(dataset.truth, ())
    assert "proxy" in name and np.flatnonzero(members["overlapped"]).tolist() == [13]
    name, members = occlusion(replace(truth, occluded=(np.arange(15) == 2).astype(np.int8)), ())
    assert name == "occlusion" and np.flatnonzero(members["occluded"]).tolist() == [2]


def test_each_kind_of_error_is_counted():
    boxes = [[100 * index, 0, 50, 50] for index in range(4)]
    truth = plain_truth([0] * 4, [0] * 4, boxes)
    guesses = np.array([boxes[0], boxes[0], boxes[1], [225, 0, 50, 50], [0, 300, 50, 50]], float)
    found = DetectionRows(np.zeros(5, np.intp), np.array([0, 0, 1, 0, 0]), guesses, np.linspace(0.9, 0.5, 5))
    objects = judged_objects(Matcher(truth, found, 2, 100), len(truth), 0.25)
    errors, confusion = error_rows(objects, 2), confusion_rows(objects, ["cat", "dog"])
    expected = {
        "class": 1,
        "localisation": 1,
        "class and localisation": 0,
        "duplicate": 1,
        "background": 1,
        "missed": 1,
    }
    assert {row.type: row.count for row in errors} == expected
    cells = {(row.true_class, row.predicted_class): row.count for row in confusion}
    assert cells == {("cat", "cat"): 1, ("cat", "dog"): 1, ("cat", None): 2, (None, "cat"): 3}
    matches = Matcher(truth, found, 2, 100).match_area()
    assert worst_images(matches, 0.25, ["a.jpg"]) == [MistakesRow("a.jpg", missed=3, false_positives=4)]


def test_the_threshold_has_the_best_f1_or_the_asked_precision():
    truth, group, (found,) = clips(5, 40, longest=1)
    matches = Matcher(truth, found, 4, 100).match_area()
    points = [at_threshold(matches, score, len(group)) for score in np.unique(matches.score)]

    def f1(point):
        precision, recall = point.precision, point.recall
        return 2 * precision * recall / (precision + recall or 1)

    pooled = GroupedMatches(matches, group).of_all_classes()
    assert f1(at_threshold(matches, overall_threshold(pooled, None), len(group))) == pytest.approx(max(map(f1, points)))
    strict = at_threshold(matches, overall_threshold(pooled, 0.9), len(group))
    assert strict.precision >= 0.9
    assert strict.recall == max(point.recall for point in points if point.precision >= 0.9)

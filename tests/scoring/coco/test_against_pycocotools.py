import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import detbench
from detbench.data.boxes import DetectionRows
from detbench.scoring.coco.matching import Matcher, Matches, rank_order
from detbench.scoring.coco.metrics import coco_figures, precision_curves
from detbench.scoring.coco.pycocotools_engine import pycocotools_figures
from detbench.scoring.statistics.weighted import mean_over_classes
from detbench.scoring.statistics.weighted_arrays import ap_by_arrays
from detbench.scoring.statistics.weighted_loop import RESAMPLES_AT_ONCE, ap_by_loop
from scenes import awkward_scene, plain_truth, repeated

seeds = st.integers(0, 10**6)


def weighted_ap(matches, weights):
    np.testing.assert_array_equal(by_arrays := ap_by_arrays(matches, weights), ap_by_loop(matches, weights))
    return by_arrays


@given(seeds, st.sampled_from([2, 100]))
def test_every_figure_equals_pycocotools(seed, cap):
    truth, found = awkward_scene(seed)
    ours = coco_figures(Matcher(truth, found, 3, cap))
    for name, expected in pycocotools_figures(truth, found, 6, 3, cap).items():
        assert getattr(ours, name) == pytest.approx(expected, abs=1e-9), name


@pytest.mark.slow
@given(seeds, st.lists(st.integers(0, 4), min_size=6, max_size=6).filter(any))
def test_a_weighted_resample_equals_pycocotools_on_repeated_images(seed, weights):
    truth, found = awkward_scene(seed)
    images = np.repeat(np.arange(6), weights)
    expected = pycocotools_figures(repeated(truth, images), repeated(found, images), len(images), 3, 100)["map"]
    ours = mean_over_classes(weighted_ap(Matcher(truth, found, 3, 100).match_area(), np.array([weights])))[0]
    assert np.isnan(ours) if expected is None else ours == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_resamples_taken_together_equal_plain_scoring_of_repeated_images(seed):
    truth, found = awkward_scene(seed)
    weights = np.random.default_rng(seed).integers(4, size=(RESAMPLES_AT_ONCE + 9, 6))
    weights[:, seed % 6] += 1
    together = weighted_ap(Matcher(truth, found, 3, 100).match_area(), weights)
    for row in range(0, len(weights), 8):
        images = np.repeat(np.arange(6), weights[row])
        curves = precision_curves(Matcher(repeated(truth, images), repeated(found, images), 3, 100).match_area())
        np.testing.assert_allclose(together[row], curves.mean(axis=(1, 2)), rtol=0, atol=1e-12)


@given(seeds, st.sampled_from([1, 2**16]))
def test_detections_rank_by_class_then_score_then_image_then_row(seed, image_spacing):
    found = awkward_scene(seed)[1]
    found = replace(found, image=found.image * image_spacing)
    assert rank_order(found).tolist() == np.lexsort((found.image, -found.score, found.label)).tolist()


def test_a_recall_that_lies_on_a_step_is_rounded_as_in_pycocotools():
    """0.35 falls short of the step 35 x 0.01 in floating point, and 0.36 reaches 36 x 0.01."""
    truth = plain_truth(np.arange(100), np.zeros(100), [[0, 0, 10, 10]] * 100)
    for hits, steps in [(35, 35), (36, 37), (100, 101)]:
        found = DetectionRows(truth.image[:hits], truth.label[:hits], truth.box[:hits], np.ones(hits))
        ours = weighted_ap(Matcher(truth, found, 1, 100).match_area(), np.ones((1, 100))).item()
        assert ours == steps / 101 == pytest.approx(pycocotools_figures(truth, found, 100, 1, 100)["map"], abs=1e-9)


def test_rounding_does_not_take_a_resample_above_1():
    seed = 1862  # its envelope's rises add up to 1.0000000000000002
    matches = Matcher(*awkward_scene(seed), 3, 100).match_area("large")
    assert np.nanmax(weighted_ap(matches, np.random.default_rng(seed).integers(4, size=(9, 6)))) == 1


def test_cocoapi_reference_case_gives_its_authors_twelve_figures(real_data):
    folder = real_data / "cocoapi-100"
    truth, results = folder / "instances_val2014_100.json", folder / "instances_val2014_fakebbox100_results.json"
    published = re.findall(r"\] = (\d\.\d+)", (folder / "val2014_fake_eval_res.txt").read_text().split("type=bbox")[1])[
        :12
    ]
    (model,) = detbench.score(truth, [results], resamples=0).models
    ours = list(astuple(model)[:12])
    assert [f"{value:.3f}" for value in ours] == published

    reference = COCO(str(truth))
    reference.dataset.setdefault("info", {})
    oracle = COCOeval(reference, reference.loadRes(json.loads(results.read_text())), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    assert ours == pytest.approx(oracle.stats.tolist(), abs=1e-9)
    (selected,) = detbench.score(truth, [results], resamples=0, engine="pycocotools").models
    assert selected.map == oracle.stats[0]


def test_a_quarter_of_a_million_detections(real_data):
    folder = real_data / "coco-population"
    (model,) = detbench.score(folder / "truth.json.gz", [folder / "yolov8n.json.gz"], resamples=0).models
    assert model.map == pytest.approx(0.32158855091107413, abs=1e-9)  # pycocotools 2.0.11 takes over a minute


@given(st.integers(0, 10**6), st.integers(0, 60), st.integers(1, 6))
def test_both_ways_give_the_same_bits_with_ties_and_ignored_detections(seed, count, scores):
    random = np.random.default_rng(seed)
    image, label, score = (
        random.integers(5, size=count),
        random.integers(4, size=count),
        random.integers(scores, size=count),
    )
    order = np.lexsort((image, -score, label))
    hit, ignored = (random.choice([0, 0, 1, 15, 1023], count).astype(np.uint16) for _ in range(2))
    hit = np.where(label[order] == 3, 0, hit).astype(np.uint16)
    truth = [np.append(own[order][hit > 0], random.integers(3, size=4)) for own in (image, label)]
    ranked = image[order], label[order], score[order].astype(float), np.zeros(count, np.intp)

    ap = weighted_ap(Matches(*ranked, hit, ignored & ~hit, *truth, classes=5), random.integers(4, size=(7, 5)))

    assert np.isnan(ap[:, 3:]).all() and np.nanmax(ap, initial=0) <= 1

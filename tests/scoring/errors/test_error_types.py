from dataclasses import replace

import hotcoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detbench.scoring.coco.matching import Matcher
from detbench.scoring.coco.pycocotools_engine import coco_dataset
from detbench.scoring.errors.counts import error_rows
from detbench.scoring.errors.objects import judged_objects
from scenes import awkward_scene, dense_scene


def assert_equal_to_hotcoco(truth, found, images, cap=100):
    """COCO has no difficult boxes."""
    with_crowds = replace(truth, crowd=~truth.counted, difficult=np.zeros(len(truth), bool))
    matcher = Matcher(with_crowds, found, 3, cap)
    found = matcher.found
    oracle = hotcoco.COCOeval(*(hotcoco.COCO(coco_dataset(rows, images, 3)) for rows in (with_crowds, found)), "bbox")
    oracle.params.max_dets = [cap]
    oracle.evaluate()
    tide, keys = oracle.tide_errors(), ["Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"]
    errors = error_rows(judged_objects(matcher, len(truth), -np.inf), 3)
    assert [row.count for row in errors] == [tide["counts"][key] for key in keys]
    assert [row.map50_lost for row in errors] == pytest.approx(
        [max(0, tide["delta_ap"][key]) for key in keys], abs=1e-12
    )


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.sampled_from([1, 6]), st.sampled_from([2, 100]))
def test_errors_equal_hotcocos_despite_ties_and_crowds(seed, images, cap):
    assert_equal_to_hotcoco(*awkward_scene(seed, images), images, cap)


@pytest.mark.parametrize("field", [10, 300, 3000])
def test_errors_equal_hotcocos_on_dense_scenes(field):
    assert_equal_to_hotcoco(*dense_scene(0, 4, 300, 600, 3, field), 4, 1000)


def test_errors_equal_hotcocos_with_no_detections_or_inverted_ones():
    truth, found = awkward_scene(3)
    assert_equal_to_hotcoco(truth, found.take(slice(0)), 6)
    found.box[::3, 2] *= -1
    assert_equal_to_hotcoco(truth, found, 6)

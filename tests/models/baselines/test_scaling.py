from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from detbench.data.images import thumbnails
from detbench.models.baselines import histogram, nearest
from detbench.models.baselines.examples import Examples
from memory import traced_peak
from scenes import dense_scene, plain_truth


def one_box_an_image(descriptors, known):
    """Each image's box has that image's number for its class, which tells whose was copied."""
    images = np.random.default_rng(0).permutation(known)
    truth = plain_truth(images, images, np.tile([0.1, 0.2, 0.3, 0.4], (known, 1)))
    return Examples(np.arange(known), truth, known, None, descriptors, None)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 400))
def test_nearest_copies_the_very_nearest_of_a_small_set(seed, known):
    descriptors = thumbnails.describe(np.random.default_rng(seed).integers(0, 256, (known + 70, 32, 32), np.uint8))
    found = nearest.Fitted(one_box_an_image(descriptors, known)).detect(np.arange(known, known + 70))
    alike = thumbnails.correlations(descriptors[known:], descriptors[:known]).max(axis=0)
    copied = alike[np.arange(70), [boxes.labels.item() for boxes in found]]
    assert (copied > alike.max(axis=1) - 1e-6).all()


def test_nearest_finds_mirrored_copies_in_a_large_set_without_comparing_all(monkeypatch):
    known, random, compared = 13_000, np.random.default_rng(0), []
    descriptors = random.standard_normal((known + 20, 4, 256), np.float32) / 32
    originals = random.choice(known, 20)
    left_right = np.array([1, -1, 1, -1], np.float32)[:, None]
    descriptors[known:] = descriptors[originals] * left_right + 0.2 * descriptors[known:]

    def counting(first, second):
        compared.append(len(first) * len(second))
        return thumbnails.correlations(first, second)

    monkeypatch.setattr(nearest, "correlations", counting)
    found = nearest.Fitted(one_box_an_image(descriptors, known)).detect(np.arange(known, known + 20))
    assert [boxes.labels.item() for boxes in found] == originals.tolist()
    np.testing.assert_allclose([boxes.corners[0] for boxes in found], [[0.6, 0.2, 0.9, 0.6]] * 20)
    assert sum(compared) / 20 <= 24 * 256


def test_histogram_needs_no_memory_for_classes_that_it_never_saw():
    truth, _ = dense_scene(0, 10, 5, 1, classes=13_204)
    picture = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    pictures, random = (
        lambda side, _: SimpleNamespace(read=lambda image: picture[:side, :side]),
        np.random.default_rng(0),
    )
    examples = Examples(np.arange(10), replace(truth, box=truth.box / 1200), 13_204, pictures, None, random)
    found = []
    assert traced_peak(lambda: found.extend(histogram.Fitted(examples).detect(np.arange(1)))) < 50
    assert set(found[0].labels[found[0].scores > 0]) <= set(truth.label)

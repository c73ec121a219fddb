"""Step: fit a baseline and predict the held-out images, never from their own image or group."""

import importlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial, reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detbench.base.digests import seeded_order
from detbench.base.errors import Skip
from detbench.data.dataset import Dataset
from detbench.data.detection_table import write_detections
from detbench.data.images import thumbnails
from detbench.data.images.image_table import read_thumbnails
from detbench.models.baselines.examples import Baseline, Examples, Pictures
from detbench.models.baselines.shapes import InBoxes
from detbench.models.detections import Detections
from detbench.models.steps import BaselineSettings, Provenance

FOLDS = 5
Mask = NDArray[np.bool_]


def fitting_rounds(dataset: Dataset, seed: int) -> Iterator[tuple[Mask, Mask]]:
    """Pairs of the images to fit on and the images to predict: an unscored `train`, or else folds of groups."""
    splits, held_out = np.array(dataset.splits), dataset.is_scored | dataset.sets_thresholds
    if "train" in splits and dataset.scored_split != "train":
        yield splits == "train", held_out
        return
    if dataset.fold_count:
        folds = dataset.folds
        yield from (((folds > 0) & (folds != fold), held_out & (folds == fold)) for fold in np.unique(folds[held_out]))
        return
    groups = dataset.groups
    order = seeded_order({group for group, held in zip(groups, held_out, strict=True) if held}, seed)
    if len(order) < 2:
        raise Skip("with only one group and no unscored training split, there is nothing to fit a baseline on")
    fold_of = {name: index % FOLDS for index, name in enumerate(order)}
    folds = np.array([fold_of.get(group, -1) for group in groups])
    for fold in range(min(FOLDS, len(order))):
        yield held_out & (folds != fold), held_out & (folds == fold)


def _with_shapes(
    found: list[Detections], baseline: Baseline, labelled: InBoxes, sizes: NDArray
) -> Iterator[Detections]:
    """A copied box has its own label's shape, and any other the usual shape of its class."""
    labels = labelled.truth.label
    usual = cache(lambda label: labelled.usual(np.flatnonzero(labels == label)))
    copies = getattr(baseline, "copied", None)
    for place, (boxes, size) in enumerate(zip(found, sizes.astype(int).tolist(), strict=True)):
        if copies:
            rows, axes = copies[place]
            shapes = reduce(labelled.mirrored, axes, labelled.of(rows))
        else:
            shapes = np.array([usual(label) for label in [labels[0], *boxes.labels.tolist()]])[1:]
        yield labelled.given_to(boxes, shapes, tuple(size))


def run(output: Path, settings: BaselineSettings, *, dataset: Path) -> Provenance:
    name, seed = settings.name, settings.seed
    data = Dataset.load(dataset)
    files, sizes, labelled = data.files, data.sizes, data.truth.take(data.truth.counted)
    scale = np.tile(sizes, 2)
    truth = replace(labelled.boxes_alone(), box=labelled.box / scale[labelled.image])
    pictures = cache(partial(Pictures, data.images))
    descriptors = thumbnails.describe(thumbnails.stack(read_thumbnails(dataset) if name == "nearest" else []))
    fit = importlib.import_module(f"detbench.models.baselines.{name}").Fitted
    found: dict[str, Detections] = {}
    for known, wanted in fitting_rounds(data, seed):
        if not known[truth.image].any():
            continue
        random = np.random.default_rng(seed)
        own = truth.take(known[truth.image])
        baseline: Baseline = fit(
            Examples(np.flatnonzero(known), own, len(data.class_names), pictures, descriptors, random)
        )
        images = np.flatnonzero(wanted)
        pairs = zip(images, baseline.detect(images), strict=True)
        objects = [replace(boxes, corners=boxes.corners * scale[image]) for image, boxes in pairs]
        if labelled.shapes is not None:
            examples = InBoxes(labelled.take(known[truth.image]), data.info.skeleton.flips)
            objects = list(_with_shapes(objects, baseline, examples, sizes[images]))
        found |= zip((files[image] for image in images), objects, strict=True)
    if not found:
        raise Skip("the images that a baseline may be fitted on hold no boxes")
    write_detections(output, found, data.class_names)
    return Provenance()

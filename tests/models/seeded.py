"""Seeded models and scenes, and the comparison of our boxes with a library's own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from detbench.geometry.masks import Crop, Masks
from detbench.measure.pipeline import Pipeline
from detbench.measure.steps import EXPORT, Device, ExportSettings, Setup
from detbench.models.card import Card, ModelSpec
from detbench.models.detections import Detections
from detbench.models.steps import RESOLVE_MODEL, ResolveSettings
from detbench.step import run_step
from runtimes.toy import list_images

COMPARED = 10


def scene(height: int, width: int, seed: int = 0) -> np.ndarray:
    """BGR blocks of 2 x 2 pixels, which every bilinear resize halves to the same values."""
    random = np.random.default_rng(seed)
    small = cv2.resize(random.integers(0, 256, (5, 5, 3), np.uint8), (width // 2, height // 2))
    for _ in range(12):
        corners = random.integers(0, small.shape[1::-1], (2, 2)).tolist()
        cv2.rectangle(small, *corners, random.integers(0, 256, 3).tolist(), cv2.FILLED)
    small = (small * 0.8 + random.uniform(0, 50, small.shape)).astype(np.uint8)
    return small.repeat(2, axis=0).repeat(2, axis=1)


def scenes(side: int) -> list[np.ndarray]:
    """A wide and a tall image."""
    return [scene(side, 2 * side), scene(2 * side, side, seed=1)]


def padded(image: np.ndarray) -> np.ndarray:
    """The square that `uniform` makes of an image, before it is resized."""
    height, width = image.shape[:2]
    side = max(height, width)
    return np.pad(image, ((0, side - height), (0, side - width), (0, 0)), constant_values=114)


def settle(model: nn.Module, forward: Callable[[], Any]) -> None:
    """Fit the batch norms to one batch. Without that a seeded network gives the same output everywhere."""
    model.eval()
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    with torch.no_grad():
        for layer in norms:
            layer.train().momentum = 1.0
            layer.weight.uniform_(0.3, 0.6)
            layer.bias.uniform_(0.2, 0.6)
        forward()
        for layer in norms:
            layer.running_var.clamp_(min=float(layer.running_var.mean()) / 10)
    model.eval()


def batch_of(side: int) -> torch.Tensor:
    """RGB from 0 to 1, with and without padding."""
    images = [scene(side, side, 2), scene(side, side, 3), padded(scene(side // 2, side, 4))]
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255


def oppose_classes(layer: nn.Conv2d, spread: float) -> None:
    """At most one of two classes scores over 0.5 in a cell, so one class a box equals every class."""
    with torch.no_grad():
        layer.weight[0].normal_(std=spread / layer.in_channels**0.5)
        layer.weight[0] -= layer.weight[0].mean()
        layer.weight[1] = -layer.weight[0]
        layer.bias.zero_()


def resolve(folder: Path, **spec: Any) -> Card:
    spec = {key: str(value) if isinstance(value, Path) else value for key, value in spec.items()}
    run_step(RESOLVE_MODEL, folder / "model", ResolveSettings(ModelSpec(**spec)), {})
    return Card.load(folder / "model")


def export(folder: Path, image: np.ndarray, preprocessing: str, image_size: int) -> Path:
    """Run the export step on the model that `resolve` left in `folder`."""
    images, output = folder / "images", folder / preprocessing
    images.mkdir(exist_ok=True)
    cv2.imwrite(str(images / "a.png"), image)
    inputs = {"model": [folder / "model"], "dataset": [list_images(images, [images / "a.png"])]}
    run_step(EXPORT, output, ExportSettings(preprocessing, image_size), inputs)
    return output


def pipeline(artifact: Path, format: str, preprocessing: str, image_size: int, **options: Any) -> Pipeline:
    options = {"hardware": Device(), "conf": 0.001, "nms_iou": 0.7, "max_boxes": 300} | options
    return Pipeline(artifact, Setup(format, preprocessing, image_size, **options), threads=1)


def as_boxes(corners: Any, scores: Any, labels: Any, image: np.ndarray) -> Detections:
    """A library's detections, best first and clipped to the image as ours are."""
    corners = np.asarray(corners).clip(0, image.shape[1::-1] * 2)
    boxes = Detections(corners, np.asarray(scores), np.asarray(labels).astype(int))
    return boxes.take(np.argsort(-boxes.scores))


def assert_same(ours: Detections, theirs: Detections, score: float = 1e-3, pixels: float = 0.1) -> None:
    """Each side's strongest detections are among the other's, and they are enough to tell models apart."""
    # A box clipped to no area has no IoU, so two correct NMS routines may keep different ones.
    ours, theirs = (boxes.take((boxes.corners[:, 2:] > boxes.corners[:, :2]).all(axis=1)) for boxes in (ours, theirs))
    assert min(len(ours.scores), len(theirs.scores)) >= COMPARED
    assert np.ptp(theirs.scores) > 10 * score
    assert len(np.unique(theirs.corners.round(), axis=0)) >= COMPARED // 2
    for first, second in ((ours, theirs), (theirs, ours)):
        best = first.take(np.arange(COMPARED))
        for corners, value, label in zip(best.corners, best.scores, best.labels, strict=True):
            near = (np.abs(second.corners - corners).max(axis=1) <= pixels) & (second.labels == label)
            assert (np.abs(second.scores[near] - value) <= score).any(), (corners, value, label)


def assert_agrees(
    folder: Path,
    images: list[np.ndarray],
    upstream: Callable[[np.ndarray], Detections],
    preprocessing: str = "native",
    image_size: int = 128,
    formats: tuple[str, ...] = ("pytorch_fp32", "onnx_fp32"),
    **limits: Any,
) -> None:
    """The resolved model in `folder`, and its export, find what `upstream` finds."""
    with torch.no_grad():
        expected = [upstream(image) for image in images]
    for format in formats:
        in_onnx = format.startswith("onnx")
        artifact = export(folder, images[0], preprocessing, image_size) if in_onnx else folder / "model"
        detector = pipeline(artifact, format, preprocessing, image_size, **limits)
        for image, theirs in zip(images, expected, strict=True):
            assert_same(detector.detect(image), theirs)


def on_padded(upstream: Callable[[np.ndarray], Detections]) -> Callable[[np.ndarray], Detections]:
    """What a library finds when it is handed the square that `uniform` makes."""

    def predict(image: np.ndarray) -> Detections:
        found = upstream(padded(image))
        return as_boxes(found.corners, found.scores, found.labels, image)

    return predict


def mask_ious(ours: Masks, theirs: np.ndarray) -> np.ndarray:
    """Row by row. `theirs` are flags at the image's size."""
    rows, masks = np.arange(len(ours)), Masks.of_crops([Crop(0, 0, own) for own in theirs], ours.size)
    return ours.overlap(rows, masks, rows, np.zeros(len(rows), bool))

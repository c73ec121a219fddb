"""Step: build a runtime's file on the device that will run it, and check it against its ONNX file.

A file that came ready-built, and that only its device can open, is described here instead.
"""

import dataclasses
import importlib
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from detbench.base.errors import Skip, UserError
from detbench.base.locks import taking_turns
from detbench.data.images.image_table import sample_paths
from detbench.data.images.pixels import read_image
from detbench.measure.artifacts.batch_check import BatchCheck
from detbench.measure.artifacts.copies import as_artifact, copy_file
from detbench.measure.artifacts.tools import DESCRIBE_FILE, FILE_RESIZING
from detbench.measure.machine import MACHINE_LOCK, check_hardware, device_name
from detbench.measure.steps import BuildSettings
from detbench.models.agreement import COMPARED, difference
from detbench.models.card import Card
from detbench.models.detections import Detections
from detbench.models.families.layouts import layout_of
from detbench.models.feeding import to_inputs
from detbench.models.layout import Size, Tensors
from detbench.models.sizing import UnfitSize
from detbench.runtimes import Backend, Format, Target
from detbench.runtimes.interface import run_once
from detbench.runtimes.onnx.adapter import with_fixed_shapes
from detbench.runtimes.onnx.reference import Reference

CANDIDATE_IMAGES = 8
CHECKED_IMAGES = 3


class _Example(NamedTuple):
    path: str
    inputs: Tensors
    size: Size
    expected: Detections


def _candidates(outputs: Tensors, card: Card, size: Size) -> Detections:
    return layout_of(card).decode(outputs, 0.0, size)[0].strongest(25 * COMPARED)


def _examples(source: Path, target: Target, paths: list[str]) -> list[_Example]:
    """The images in which the ONNX file finds most. An empty one compares only noise."""
    reference, card, examples = Reference(source), target.card, []
    for path in paths:
        inputs, placement = to_inputs(read_image(path), target.recipe, card.feed)
        size = placement.shape[2:]
        examples.append(_Example(path, inputs, size, _candidates(reference.run(inputs), card, size)))
    return sorted(examples, key=lambda example: -example.expected.scores[:COMPARED].sum())[:CHECKED_IMAGES]


def _check(backend: Backend, target: Target, source: Path, dataset: Path) -> None:
    examples = _examples(source, target, sample_paths(dataset, CANDIDATE_IMAGES))
    runtime, card, differences = backend.open(target), target.card, []
    for path, inputs, size, expected in examples:
        actual = _candidates(run_once(runtime, inputs), card, size)
        if found := difference(expected, actual, card.precision, max(size)):
            differences.append(f"on {path}: {found}")
    # A near tie in a top-k can fall either way on one image. A broken engine is wrong on most.
    if 2 * len(differences) > len(examples):
        raise UserError(
            f"the {backend.title} file differs from its ONNX source {differences[0]}. "
            f"Try a higher precision or another {backend.title} version."
        )
    if card.feed.batch > 1 and not target.shape_varies:
        built = partial(run_once, runtime)
        BatchCheck.on(dataset, card, target.recipe).require(built, built, card.feed.batch)


def _ready_built(output: Path, card: Card, settings: BuildSettings) -> Card:
    assert settings.export is not None
    found: Card = importlib.import_module(DESCRIBE_FILE).describe_on_device(card.spec, card.source_sha256)
    found = replace(found, files=card.files, code=card.code, licence=card.licence)
    if side := card.pending_size:
        try:
            found = importlib.import_module(FILE_RESIZING).unchanged_at(found, side)
        except UnfitSize as error:
            raise Skip(error.as_reason(found, side)) from error
    recipe = found.recipe_for(settings.export.preprocessing, settings.export.image_size)
    return as_artifact(found, recipe, copy_file(card, output))


def run(output: Path, settings: BuildSettings, *, artifact: Path, dataset: Path | None = None) -> Card:
    card, format, device = Card.load(artifact), Format.parse(settings.format), settings.hardware.device
    backend = format.backend
    if reason := backend.why_not_on(device):
        raise Skip(reason)
    check_hardware(settings.hardware, format)
    if card.precision != ("fp32" if backend.narrows_itself else format.precision):
        fix = "give the fp32 file" if backend.narrows_itself else f"ask for {Format(format.runtime, card.precision)}"
        raise Skip(f"the file holds {card.precision} weights: {fix}")
    if not card.is_adaptable:
        return _ready_built(output, card, settings)
    assert card.recipe is not None and dataset is not None
    target = Target(output, card, card.recipe, format.precision, device, device_name=device_name(device))
    # A builder picks its kernels by timing them, so it needs the machine as much as the stopwatch does.
    with taking_turns(MACHINE_LOCK, "another run's timing"), tempfile.TemporaryDirectory(dir=output) as scratch:
        source = with_fixed_shapes(card.artifact_in(artifact), card, Path(scratch))
        made = backend.build(source, target)
        built = replace(card, precision=format.precision, artifact=made.path.name, artifact_sha256=made.sha256)
        _check(backend, dataclasses.replace(target, card=built), source, dataset)
    return built

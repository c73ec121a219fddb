"""The three stages from an image file to boxes. Timing and accuracy both go through this one object."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter_ns

import cv2

from detbench.base.errors import Skip
from detbench.data.images.pixels import Image
from detbench.measure.limits import choose_limits
from detbench.measure.machine.identity import check_hardware, device_name
from detbench.measure.steps import Setup
from detbench.models.card import Card, Limits
from detbench.models.detections import Detections
from detbench.models.families.layouts import layout_of
from detbench.models.inputs.feeding import fill_inputs
from detbench.models.inputs.preprocess import Placement, place
from detbench.models.outputs.postprocess import Postprocess
from detbench.runtimes import Format, Target, own_format

PREPROCESS, INFERENCE, POSTPROCESS = range(3)
# Called with a stage whenever some of its work has ended. A tiled image passes through each stage many times.
Lap = Callable[[int], None]


def untimed(stage: int) -> None:
    pass


class StageClock:
    """Starts when it is made. Every nanosecond up to the last lap goes to one stage."""

    def __init__(self) -> None:
        self.nanoseconds = [0, 0, 0]
        self._last = perf_counter_ns()

    def lap(self, stage: int) -> None:
        now = perf_counter_ns()
        self.nanoseconds[stage] += now - self._last
        self._last = now


class Pipeline:
    """Each stage returns only once the device has finished it. Labels index the model's own class names."""

    def __init__(self, artifact: Path, setup: Setup, threads: int) -> None:
        if setup.tile:
            raise ValueError("a Pipeline runs whole images: a setup with tiles needs `open_pipeline`")
        self.card = card = Card.load(artifact)
        self.format = format = Format.parse(setup.format)
        device = setup.hardware.device
        if reason := format.backend.why_not_on(device) or card.why_not_without(setup.hardware.accelerator):
            raise Skip(reason)
        if reason := card.why_not_for(setup.task):
            raise Skip(reason)
        if not format.backend.runs_source and card.precision != format.precision:
            raise Skip(f"the file holds {card.precision} weights: ask for {own_format(card)}")
        check_hardware(setup.hardware, format)
        cv2.setNumThreads(threads)
        self.recipe = card.recipe or card.recipe_for(setup.preprocessing, setup.image_size)
        graphs = device == "cuda" and setup.hardware.cuda_graphs
        target = Target(
            artifact,
            card,
            self.recipe,
            format.precision,
            device,
            threads,
            graphs,
            device_name(device),
            setup.hardware.accelerator,
        )
        with card.source_unchanged():
            self.runtime, layout = format.backend.open(target), layout_of(card, setup.task)
        protocol = Limits(setup.conf, setup.nms_iou, setup.max_boxes)
        self.limits = choose_limits(protocol, self.recipe.limits, setup.defaults)
        self._finish = Postprocess(layout, len(card.class_names), self.limits.used, not card.feed.has_mask, setup.task)

    def preprocess(self, image: Image) -> Placement:
        placement = fill_inputs(self.runtime.input_buffer, image, self.recipe, self.card.feed)
        self.runtime.upload()
        self.runtime.synchronise()
        return placement

    def infer(self) -> None:
        self.runtime.infer()
        self.runtime.synchronise()

    def postprocess(self, placement: Placement) -> Detections:
        return self.postprocess_batch([placement])[0]

    def postprocess_batch(self, placements: Sequence[Placement]) -> list[Detections]:
        return self._finish(self.runtime.download(), placements)

    def detect(self, image: Image, lap: Lap = untimed) -> Detections:
        self._last = placement = self.preprocess(image)
        lap(PREPROCESS)
        self.infer()
        lap(INFERENCE)
        boxes = self.postprocess(placement)
        lap(POSTPROCESS)
        return boxes

    def under(self, setup: Setup) -> Detections:
        """The last `detect`'s image again, from the same outputs, under the limits of another setup."""
        limits = choose_limits(Limits(setup.conf, setup.nms_iou, setup.max_boxes), self.recipe.limits, setup.defaults)
        return replace(self._finish, limits=limits.used)(self.runtime.download(), [self._last])[0]

    def input_shapes(self, width: int, height: int) -> frozenset[tuple[int, ...]]:
        """Those that the runtime is given for an image of this size."""
        return frozenset([place(width, height, self.recipe).shape])

    def gave_any_score(self) -> bool:
        """Whether the outputs of the last `detect` hold a score above 0, however low."""
        size = self._last.shape[2:]
        return bool(len(self._finish.layout.decode(self.runtime.download(), 0.0, size)[0].scores))

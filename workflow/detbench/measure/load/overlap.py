"""A pipeline cut in two, so that the next images are prepared while these are inferred."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from detbench.base.errors import Skip
from detbench.data.images.pixels import Image
from detbench.measure.pipeline import Pipeline
from detbench.measure.tiling import AnyPipeline
from detbench.models.detections import Detections
from detbench.models.inputs.feeding import fill_extras, fill_image
from detbench.models.inputs.preprocess import Placement, place
from detbench.runtimes.buffers import ReusedInputs

Prepared = TypeVar("Prepared")


class Halves(Protocol[Prepared]):
    """Any number of threads may `prepare` while one thread calls `finish`."""

    def prepare(self, image: Image) -> Prepared: ...

    def finish(self, batch: Sequence[Prepared]) -> list[Detections]: ...


class _Staged(NamedTuple):
    tensor: NDArray
    placement: Placement
    memory: ReusedInputs


class WholeImages:
    """An image waits in a tensor of its own, as the runtime's is in use."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._feed = pipeline, pipeline.card.feed
        self._spare: deque[ReusedInputs] = deque()  # new memory would be paged in for every image

    def prepare(self, image: Image) -> _Staged:
        feed, recipe = self._feed, self._pipeline.recipe
        placement = place(image.shape[1], image.shape[0], recipe)
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = ReusedInputs()
        tensor = memory.input_buffer(feed.image, (1, *feed.image_shape(*placement.shape[2:])[1:]), feed.dtype)
        fill_image(tensor, image, placement, recipe, feed)
        return _Staged(tensor, placement, memory)

    def finish(self, batch: Sequence[_Staged]) -> list[Detections]:
        runtime, feed, placements = self._pipeline.runtime, self._feed, [image.placement for image in batch]
        tensor = runtime.input_buffer(feed.image, feed.image_shape(*placements[0].shape[2:]), feed.dtype)
        for index, image in enumerate(batch):
            tensor[index] = image.tensor[0]
        tensor[len(batch) :] = batch[-1].tensor
        self._spare.extend(image.memory for image in batch)
        fill_extras(runtime.input_buffer, placements, feed)
        runtime.upload()
        self._pipeline.infer()
        return self._pipeline.postprocess_batch(placements)


class DecodedImages:
    """For a pipeline that cuts an image up itself. Only reading and decoding overlap it."""

    def __init__(self, pipeline: AnyPipeline) -> None:
        self._pipeline = pipeline

    def prepare(self, image: Image) -> Image:
        return image

    def finish(self, batch: Sequence[Image]) -> list[Detections]:
        return list(map(self._pipeline.detect, batch))


def halves_of(pipeline: AnyPipeline, batch_size: int) -> Halves[Any]:
    is_whole = isinstance(pipeline, Pipeline)
    if batch_size > (most := pipeline.card.feed.batch if is_whole else 1):
        raise Skip(f"one inference takes {most} image{'s' if most > 1 else ''}, not {batch_size}")
    return WholeImages(pipeline) if isinstance(pipeline, Pipeline) else DecodedImages(pipeline)

"""For `detbench val`: a timing and an accuracy pass that share their inferences, and the timing of a video."""

from pathlib import Path

from detbench.base.errors import UserError
from detbench.data.detection_table import save_detections
from detbench.data.images.pixels import Image
from detbench.data.images.rows import ImageRow
from detbench.data.images.video import Video
from detbench.measure.pipeline import Pipeline
from detbench.measure.predict import detect_rest
from detbench.measure.steps import PREDICT, PredictSettings, Setup, TimeSettings, Timing
from detbench.measure.tiling import AnyPipeline
from detbench.measure.time import Frames, time_frames
from detbench.models.card import Card
from detbench.models.detections import Detections


class VideoFrames(Frames):
    """Whatever image is asked for, the video's next frame is decoded."""

    def __init__(self, video: Video) -> None:
        self._video = video

    def read(self, row: ImageRow) -> Image:
        return self._video.read()


class _Scored(Frames):
    """Keeps what each image gives under the setup for accuracy."""

    tries = 1  # no verdict rests on this timing, so a disturbed one is only said to be so

    def __init__(self, setup: Setup, spare: list[ImageRow]) -> None:
        self._setup, self.spare = setup, spare
        self.found: dict[str, Detections] = {}

    def after(self, row: ImageRow, pipeline: AnyPipeline) -> None:
        assert isinstance(pipeline, Pipeline)
        try:
            # An image with no box goes through the accuracy pass too, which tells a broken graph from a quiet one.
            if row.file not in self.found and len((boxes := pipeline.under(self._setup)).scores):
                self.found[row.file] = boxes
        except UserError as error:
            raise UserError(f"on {row.file}, {error}") from error


def time_and_predict(
    output: Path,
    timing: TimeSettings,
    predicting: PredictSettings,
    artifact: Path,
    sample: list[ImageRow],
    scored: list[ImageRow],
) -> Timing:
    """`sample` is timed. `output` is filled as `predict` would fill it for the `scored` images."""
    timed = {row.file for row in sample}
    frames = _Scored(predicting.setup, [row for row in scored if row.file not in timed][: timing.warmup])
    times = time_frames(timing, artifact, sample, frames)
    found, provenance = detect_rest(predicting, artifact, scored, frames.found)
    PREDICT.write(output, provenance)
    save_detections(output, found, [row.file for row in scored], Card.load(artifact).class_names)
    return times

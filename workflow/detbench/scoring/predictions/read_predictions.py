"""Step: bring another tool's predictions in as a run's detections."""

from pathlib import Path

from detbench.base.errors import Skip
from detbench.data.dataset import Dataset
from detbench.data.detection_table import save_detections
from detbench.engine.hashes import FileHashes
from detbench.engine.receipts import as_planned
from detbench.models.steps import Provenance
from detbench.scoring.coco.matching import sorted_by_box
from detbench.scoring.predictions.reading import read_predictions
from detbench.scoring.predictions.shapes import LacksShapes
from detbench.scoring.predictions.truth_file import reference_of
from detbench.scoring.steps import ReadPredictionsSettings


def run(output: Path, settings: ReadPredictionsSettings, *, dataset: Path) -> Provenance:
    data, path = Dataset.load(dataset), Path(settings.path)
    with as_planned(settings.path, lambda hashes: hashes.of_all([path])) as hashes:
        try:
            found, class_names, warnings, unjudged = read_predictions(
                path, settings.name, reference_of(data), settings.form, "config", settings.nms_iou
            )
        except LacksShapes as error:
            raise Skip(str(error)) from None
        digest = (hashes or FileHashes()).of(path)
    save_detections(output, sorted_by_box(found) if settings.ties == "box" else found, data.files, class_names)
    return Provenance(
        source_sha256=digest, artifact_sha256=digest, nms_iou=settings.nms_iou, warnings=warnings, unjudged=unjudged
    )

"""`detbench.val` of a Python function: it is called on each scored image, and its detections go to the `score` step."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from detbench.autodetect.class_names import renamed_by_name
from detbench.autodetect.dataset_entry import dataset_name
from detbench.autodetect.export import located
from detbench.base.errors import examples, naming
from detbench.base.progress import track
from detbench.config.schema import Protocol
from detbench.data.dataset import Dataset
from detbench.data.detection_table import save_detections
from detbench.data.images.pixels import read_image
from detbench.models.steps import Provenance
from detbench.results.validation import Validation, with_accuracy, with_totals
from detbench.scoring.predictions.form import Form
from detbench.scoring.predictions.in_memory import InMemory, of_images, one_image
from detbench.scoring.predictions.reading import read_predictions
from detbench.scoring.predictions.truth_file import reference_of
from detbench.scoring.steps import READ_PREDICTIONS, SCORE, Resamples, ScoreSettings

PROTOCOL = Protocol()


def _call(function: Callable[..., Any], data: Dataset, quiet: bool) -> tuple[InMemory, list[float]]:
    """And each image's milliseconds. A GPU is waited for, where torch uses one."""
    rows, keyed, ms = data.scored().images, [], []
    for row in rows if quiet else track(rows, len(rows), "images"):
        began = time.perf_counter()
        answer = function(read_image(row.path, row.pixel_range))
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        ms.append(1000 * (time.perf_counter() - began))
        keyed.append(({"file_name": row.file}, one_image(row.file, answer, data.info.task)))
    return of_images(keyed), ms


def validate_function(
    function: Callable[..., Any], data: Dataset, place: str | os.PathLike[str], quiet: bool
) -> Validation:
    """Every class is scored, since a class that the function never gives may be one that it fails on."""
    name, density = getattr(function, "__name__", type(function).__name__).strip("<>"), data.info.density
    detections, ms = _call(function, data, quiet)
    given = {row["category_name"] for row in detections.content if isinstance(row, dict) and "category_name" in row}
    renaming = renamed_by_name(sorted(given), data.class_names)
    read = read_predictions(detections, name, reference_of(data), Form(classes=renaming), "python", PROTOCOL.nms_iou)
    settings = ScoreSettings(
        renaming,
        None,
        PROTOCOL.conf_speed,
        density.caps(data.info.task).max_detections,
        Resamples(PROTOCOL.resamples, PROTOCOL.seed),
        made_by="predictions",
        max_box_detections=density.caps().max_detections,
        with_subgroups=False,
    )
    with tempfile.TemporaryDirectory(prefix="detbench-val-") as scratch, naming(name):
        dataset, found, scores = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        data.save(dataset)
        save_detections(found, read.found, data.files, read.class_names)
        READ_PREDICTIONS.write(found, Provenance(nms_iou=PROTOCOL.nms_iou))
        score = SCORE.run(scores, settings, dataset=dataset, detections=[found])
    matched = [f"Classes matched: {examples([f'{old} as {new}' for old, new in renaming.items()], 10)}."]
    validation = Validation(name, dataset_name(located(place)), 0, notes=matched if renaming else [])
    warm = ms[min(PROTOCOL.warmup, len(ms) // 2) :]
    return with_totals(with_accuracy(replace(validation, warnings=read.warnings), data, score), warm)

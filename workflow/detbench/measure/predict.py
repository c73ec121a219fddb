"""Step: run an artifact over one shard of images, and keep its detections."""

import dataclasses
import hashlib
import importlib
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import TypeVar

import cv2
from msgspec.structs import replace
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.base.processes.cpus import job_threads
from detbench.base.processes.launcher import is_device_here, on_device
from detbench.base.progress import track
from detbench.data.boxes import DetectionRows, as_rows
from detbench.data.images.pixels import Image
from detbench.data.images.rows import ImageRow
from detbench.data.images.verified import read_verified
from detbench.geometry.kinds import KINDS
from detbench.measure.graph_faults import cut_warnings, no_score_warning
from detbench.measure.machine.identity import describe_machine
from detbench.measure.steps import Corruption, PredictSettings, Setup
from detbench.measure.tiling import AnyPipeline, open_pipeline
from detbench.models.card import Card
from detbench.models.detections import Detections
from detbench.models.steps import Provenance
from detbench.runtimes import Format

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_LANES = 4


def _in_threads(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Like `map`, but working a few items ahead. `Executor.map` would hold every image at once."""
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _lanes(setup: Setup, threads: int) -> int:
    """Latency is no concern here, and a CPU does more with several images at once than with one on all its cores."""
    is_on_cpu = setup.hardware.device == "cpu" and not setup.hardware.accelerator
    is_cheap_to_copy = is_on_cpu and not Format.parse(setup.format).backend.runs_source
    return min(threads, MOST_LANES) if is_cheap_to_copy else 1


def _shipped_bytes(folder: Path, card: Card) -> int:
    """An artifact with its companions, such as a file of weights; without one, all that the source is loaded from."""
    if card.artifact:
        return sum(file.stat().st_size for file in folder.glob(f"{Path(card.artifact).stem}.*"))
    size = card.source_bytes
    # Files with under a byte for each weight do not hold them, so they would be shipped as a float32 state dict.
    return size if size >= card.parameters else size + 4 * card.parameters


def _read(corruption: Corruption | None, row: ImageRow) -> tuple[str, Image]:
    image = read_verified(row)
    if corruption:
        corrupt = importlib.import_module("detbench.data.conditions.corruptions").corrupt
        image = corrupt(
            image, image_id=row.sha256, name=corruption.name, severity=corruption.severity, seed=corruption.seed
        )
    return row.file, image


def detect_rest(
    settings: PredictSettings, artifact: Path, rows: list[ImageRow], known: Mapping[str, Detections]
) -> tuple[DetectionRows, Provenance]:
    """`known` are what it has already found in some of the images, by file."""
    setup, due = settings.setup, [row for row in rows if row.file not in known]
    lanes = _lanes(setup, job_threads()) if due else 1
    idle: SimpleQueue[AnyPipeline] = SimpleQueue()
    for _ in range(lanes):
        idle.put(pipeline := open_pipeline(artifact, setup, job_threads() // lanes))
    has_scores = Event()

    def detect(named: tuple[str, Image]) -> Detections:
        lane = idle.get()
        try:
            boxes = lane.detect(named[1])
            if not has_scores.is_set() and (len(boxes.scores) or lane.gave_any_score()):
                has_scores.set()
            return boxes
        except UserError as error:
            raise UserError(f"on {named[0]}, {error}") from error
        finally:
            idle.put(lane)

    # One reader, since COCO-C draws from a global generator.
    decoded = _in_threads(partial(_read, settings.corruption), due, 1)
    results = _in_threads(detect, decoded, lanes) if lanes > 1 else map(detect, decoded)
    new = iter(list(track(results, len(due), "images")))
    found = [known[row.file] if row.file in known else next(new) for row in rows]
    card = pipeline.card
    warnings = [*card.warnings, *cut_warnings(card, pipeline.limits.used, found)]
    if rows and not (known or has_scores.is_set() or card.cuts.score):
        warnings.insert(0, no_score_warning(card))
    source_sha256 = None if card.spec.endpoint else card.source_sha256
    return (
        as_rows(found),
        Provenance(
            source_sha256=source_sha256,
            artifact_sha256=card.artifact_sha256 or source_sha256,
            input_size=pipeline.recipe.describe_size(),
            has_fixed_size=card.fixed_size,
            parameters=card.parameters,
            file_mb=_shipped_bytes(artifact, card) / 1e6 or None,
            licence=card.licence,
            machine=describe_machine(pipeline.format, setup.hardware.device),
            limits=pipeline.limits.used,
            departure=pipeline.limits.departure,
            outputs=card.outputs,
            notes=[*card.notes, *pipeline.limits.notes, *pipeline.runtime.notes],
            warnings=warnings,
            unjudged=card.tasks if setup.task == "detect" else [],
        ),
    )


def detect_all(
    settings: PredictSettings, artifact: Path, rows: list[ImageRow]
) -> tuple[DetectionRows, dict[str, NDArray], Provenance]:
    """The shapes come apart from their rows, as plain arrays, which is what a board can send."""
    objects, provenance = detect_rest(settings, artifact, rows, {})
    return objects.boxes_alone(), {} if objects.shapes is None else objects.shapes.arrays, provenance


def _corrupted_copies(rows: list[ImageRow], corruption: Corruption, folder: Path) -> Iterator[ImageRow]:
    """Lossless, for a board, which has none of the libraries that corrupt images."""
    for number, row in enumerate(track(rows, len(rows), "images corrupted")):
        content = cv2.imencode(".png", _read(corruption, row)[1])[1].tobytes()
        (path := folder.absolute() / f"{number}.png").write_bytes(content)
        yield replace(row, path=str(path), sha256=hashlib.sha256(content).hexdigest(), pixel_range=None)


def run(output: Path, settings: PredictSettings, *, artifact: Path, dataset: Path, images: Path) -> Provenance:
    from detbench.data.detection_table import save_detections  # a board has no Arrow
    from detbench.data.images.image_table import listed_images

    rows, card, setup = listed_images(dataset, images), Card.load(artifact), settings.setup
    backend = Format.parse(setup.format).backend
    with tempfile.TemporaryDirectory(dir=output) as scratch, backend.unchanged(card):
        if settings.corruption and not is_device_here():
            rows, settings = list(_corrupted_copies(rows, settings.corruption, Path(scratch))), PredictSettings(setup)
        found, shapes, provenance = on_device(detect_all, backend.modules(setup.hardware.device))(
            settings, artifact, rows
        )
    found = dataclasses.replace(found, shapes=KINDS[setup.task](**shapes) if shapes else None)
    save_detections(output, found, [row.file for row in rows], card.class_names)
    return provenance

"""Chooses the images that the page shows outside its gallery, and keeps small copies of them with their boxes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from msgspec.structs import astuple, replace
from numpy.typing import NDArray

from detbench.data.dataset import Dataset
from detbench.data.images.rows import ImageRow
from detbench.data.images.verified import read_verified
from detbench.results.keys import RunKey, varying
from detbench.results.large_tables import read_objects
from detbench.results.rows import Panel, PictureRow, Run
from detbench.results.store import ResultTables
from detbench.results.tables import Tables
from detbench.scoring.errors.objects import Objects, boxes_by_image, judged_by_image
from detbench.scoring.rows import Box, JudgedBox

MOST_MODELS = 8
LONGEST_SIDE, JPEG_QUALITY = 480, 72
MOST_PANELS, WORST_IMAGES, LEAKED_PAIRS, EDGE_CASES = 5, 6, 8, 40


@dataclass(frozen=True)
class BestRun:
    run: Run
    title: str
    objects: Objects

    @property
    def key(self) -> RunKey:
        return self.run.key


def best_runs(tables: Tables, dataset: str, scored: Dataset) -> list[BestRun]:
    """The comparison comes best first."""
    runs = [run for run in tables.comparison if run.key.dataset == dataset and run.kind == "model"]
    runs = [run for run in runs if run.map is not None]
    best: dict[str, Run] = {}
    for run in runs:
        best.setdefault(run.key.model, run)
    axes, files = varying([run.key for run in runs]), scored.files
    return [
        BestRun(run, run.key.name(axes), read_objects(tables.objects[run.key], files, scored.class_names))
        for run in list(best.values())[:MOST_MODELS]
    ]


def small_jpeg(pixels: NDArray[np.uint8], longest_side: int) -> bytes:
    height, width = pixels.shape[:2]
    scale = min(1, longest_side / max(height, width))
    size = [max(1, round(side * scale)) for side in (width, height)]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def picture(dataset: str, section: str, image: ImageRow, caption: str) -> PictureRow:
    jpeg = small_jpeg(read_verified(image), LONGEST_SIDE)
    return PictureRow(dataset, section, image.file, caption, image.width, image.height, jpeg, [])


def _with_panels(row: PictureRow, by_title: Sequence[tuple[str, Sequence[Box]]]) -> PictureRow:
    plain = len(Box.__struct_fields__)
    panels = [Panel(title, [Box(*astuple(box)[:plain]) for box in boxes]) for title, boxes in by_title]
    outcomes = [[box.outcome for box in boxes if isinstance(box, JudgedBox)] for _, boxes in by_title]
    return replace(row, panels=panels, outcomes=outcomes)


def _labels(data: Dataset, image: int) -> tuple[str, list[Box]]:
    own = data.truth.take(data.truth.image == image)
    return "labels", boxes_by_image(own, image + 1, data.class_names)[image]


def _leaked_pairs(name: str, data: Dataset) -> Iterator[PictureRow]:
    images = {image.file: image for image in data.images}
    for pair in data.info.audit.pairs[:LEAKED_PAIRS]:
        yield picture(name, "leak", images[pair.file], pair.split)
        yield picture(name, "leak", images[pair.other_file], f"{pair.other_split}, similarity {pair.similarity:.2f}")


def _worst_images(results: ResultTables, name: str, data: Dataset, runs: list[BestRun]) -> Iterator[PictureRow]:
    index = {file: place for place, file in enumerate(data.files)}
    mistakes: Counter[int] = Counter()
    for run in runs:
        mistakes.update({index[row.file]: row.missed + row.false_positives for row in results.worst_images[run.key]})
    one_a_group = {data.images[image].group: image for image, _ in reversed(mistakes.most_common())}
    for image in sorted(one_a_group.values(), key=lambda image: -mistakes[image])[:WORST_IMAGES]:
        own = ((run.title, run.objects.take(run.objects.image == image)) for run in runs)
        judged = [(title, judged_by_image(objects, image + 1, data.class_names)[image]) for title, objects in own]
        yield _with_panels(picture(name, "worst", data.images[image], ""), [_labels(data, image), *judged])


def _edge_cases(results: ResultTables, name: str, edge_cases: Dataset, runs: list[BestRun]) -> Iterator[PictureRow]:
    seen: Mapping[str, Mapping[str, Sequence[Box]]] = {
        run.title: {row.file: row.objects or row.boxes for row in results.edge_cases.get(run.key, ())} for run in runs
    }
    for place, image in enumerate(edge_cases.images[:EDGE_CASES]):
        labels = [_labels(edge_cases, place)] if len(edge_cases.truth) else []
        found = [(title, boxes[image.file]) for title, boxes in seen.items() if image.file in boxes]
        yield _with_panels(picture(name, "edge", image, ""), [*labels, *found])


def add_pictures(
    results: ResultTables, name: str, data: Dataset, edge_cases: Dataset | None, runs: list[BestRun]
) -> None:
    results.pictures += _leaked_pairs(name, data)
    results.pictures += _worst_images(results, name, data.scored(), runs[:MOST_PANELS])
    if edge_cases:
        results.pictures += _edge_cases(results, name, edge_cases, runs)

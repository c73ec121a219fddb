"""Chooses the images that the page shows, and keeps small copies of them with their boxes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2

from detbench.data.dataset import Dataset
from detbench.data.images.pixels import read_image
from detbench.data.images.rows import ImageRow
from detbench.report.manifest import PlannedRun
from detbench.report.rows import Panel, PictureRow
from detbench.report.run_key import RunKey, varying
from detbench.report.store import Results
from detbench.scoring.listed_boxes import boxes_by_image
from detbench.scoring.loading import load_run

LONGEST_SIDE, JPEG_QUALITY = 480, 75
MOST_MODELS, WORST_IMAGES, LEAKED_PAIRS, EDGE_CASES = 5, 6, 4, 40
Titles = dict[RunKey, str]


def picture(dataset: str, section: str, image: ImageRow, caption: str, panels: list[Panel]) -> PictureRow:
    pixels = read_image(image.path)
    scale = min(1, LONGEST_SIDE / max(pixels.shape))
    size = [max(1, round(side * scale)) for side in (image.width, image.height)]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
    return PictureRow(dataset, section, image.file, caption, image.width, image.height, jpeg, panels)


def _labels(data: Dataset, image: int) -> Panel:
    own = data.truth.take(data.truth.image == image)
    return Panel("labels", boxes_by_image(own, image + 1, data.class_names)[image])


def _best_run_of_each_model(results: Results, name: str) -> Titles:
    """The runs come best first."""
    keys = [run.key for run in results.runs if run.key.dataset == name and run.kind == "model" and run.map is not None]
    best: dict[str, RunKey] = {}
    for key in keys:
        best.setdefault(key.model, key)
    axes = varying(keys)
    return {key: key.name(axes) for key in best.values()}


def _leaked_pairs(name: str, data: Dataset) -> Iterator[PictureRow]:
    images = {image.file: image for image in data.images}
    for pair in data.info.audit.pairs[:LEAKED_PAIRS]:
        yield picture(name, "leak", images[pair.file], pair.split, [])
        caption = f"{pair.other_split}, similarity {pair.similarity:.2f}"
        yield picture(name, "leak", images[pair.other_file], caption, [])


def _worst_images(
    results: Results, name: str, data: Dataset, titles: Titles, planned: Mapping[RunKey, PlannedRun]
) -> Iterator[PictureRow]:
    shown, index = dict(list(titles.items())[:MOST_MODELS]), {file: place for place, file in enumerate(data.files)}
    mistakes: Counter[str] = Counter()
    for key, rows in results.worst_images.items():
        if key in shown:
            mistakes.update({row.file: row.missed + row.false_positives for row in rows})
    one_a_group = {data.images[index[file]].group: file for file, _ in reversed(mistakes.most_common())}
    files = sorted(one_a_group.values(), key=lambda file: -mistakes[file])[:WORST_IMAGES]
    boxes = {}
    for key, title in shown.items():
        found = load_run(list(map(Path, planned[key].detections)), planned[key].classes, files, data.class_names).found
        confident = found.take(found.score >= float(results.about.protocol["conf_speed"] or 0))
        boxes[title] = boxes_by_image(confident, len(files), data.class_names)
    for place, file in enumerate(files):
        panels = [_labels(data, index[file]), *(Panel(title, own[place]) for title, own in boxes.items())]
        yield picture(name, "worst", data.images[index[file]], "", panels)


def _edge_cases(results: Results, name: str, edge_cases: Dataset, titles: Titles) -> Iterator[PictureRow]:
    seen = {title: {row.file: row.boxes for row in results.edge_cases.get(key, ())} for key, title in titles.items()}
    for place, image in enumerate(edge_cases.images[:EDGE_CASES]):
        panels = [_labels(edge_cases, place)] if len(edge_cases.truth) else []
        panels += [Panel(title, boxes[image.file]) for title, boxes in seen.items() if image.file in boxes]
        yield picture(name, "edge", image, "", panels)


def add_pictures(
    results: Results, name: str, data: Dataset, edge_cases: Dataset | None, planned: Mapping[RunKey, PlannedRun]
) -> None:
    titles = _best_run_of_each_model(results, name)
    results.pictures += _leaked_pairs(name, data)
    results.pictures += _worst_images(results, name, data, titles, planned)
    if edge_cases:
        results.pictures += _edge_cases(results, name, edge_cases, titles)

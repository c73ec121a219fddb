"""A split as trainers read it: COCO JSON and a YOLO data.yaml, beside links to the images."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml

from detbench.data.boxes import to_corners
from detbench.data.dataset import Dataset
from detbench.storage.files import write_json


def _flat_names(files: list[str]) -> list[str]:
    """Base names, unless two images would then share a label file."""
    paths = [Path(file) for file in files]
    names = [
        f"{path.stem}.jpg" if path.suffix.lower() == ".jfif" else path.name for path in paths
    ]  # as trainers know it
    if len({path.stem.casefold() for path in paths}) == len(paths):
        return names
    return [f"{hashlib.sha256(file.encode()).hexdigest()[:8]}_{name}" for file, name in zip(files, names, strict=True)]


def _write_coco(path: Path, part: Dataset, names: list[str]) -> None:
    truth = part.truth
    rows = zip(
        *(column.tolist() for column in (truth.image, truth.label, truth.box, truth.area, ~truth.counted)),
        strict=True,
    )
    write_json(
        path,
        {
            "info": {},
            "images": [
                {"id": index + 1, "file_name": name, "width": image.width, "height": image.height}
                for index, (name, image) in enumerate(zip(names, part.images, strict=True))
            ],
            "annotations": [
                {
                    "id": number,
                    "image_id": image + 1,
                    "category_id": label + 1,
                    "bbox": box,
                    "area": area,
                    "iscrowd": int(ignored),
                }
                for number, (image, label, box, area, ignored) in enumerate(rows, 1)
            ],
            "categories": [{"id": index + 1, "name": name} for index, name in enumerate(part.class_names)],
        },
    )


def _write_yolo_labels(folder: Path, part: Dataset, names: list[str]) -> None:
    """YOLO has no crowd regions and no room for boxes past the edge."""
    truth = part.truth.take(~part.truth.crowd)
    corners = (to_corners(truth.box) / np.tile(part.sizes[truth.image], 2)).clip(0, 1)
    boxes = np.column_stack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    lines: list[list[str]] = [[] for _ in names]
    for image, label, box in zip(truth.image, truth.label, boxes, strict=True):
        lines[image].append(f"{label} {' '.join(f'{value:.8f}' for value in box)}\n")
    folder.mkdir(parents=True)
    for name, rows in zip(names, lines, strict=True):
        (folder / name).with_suffix(".txt").write_text("".join(rows))


def write_for_trainer(output: Path, parts: Mapping[str, Dataset]) -> None:
    for split, part in parts.items():
        names = _flat_names(part.files)
        (output / "images" / split).mkdir(parents=True)
        for name, path in zip(names, part.paths, strict=True):
            (output / "images" / split / name).symlink_to(path)
        _write_coco(output / "annotations" / f"instances_{split}.json", part, names)
        _write_yolo_labels(output / "labels" / split, part, names)
    content = {split: f"images/{split}" for split in parts} | {"names": dict(enumerate(part.class_names))}
    (output / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), "utf-8")

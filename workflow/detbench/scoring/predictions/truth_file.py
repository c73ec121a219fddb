"""What `detbench score` scores against: a dataset, or COCO annotations with no images behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.base.limits import check_boxes, check_classes
from detbench.data.auditing.faults import describe_faults, repeats_note
from detbench.data.boxes import Truth
from detbench.data.labels.caps import Density
from detbench.data.labels.federated import Federated, read_federated
from detbench.data.labels.ignored_regions import IgnoredRegions
from detbench.data.labels.rules import distinct, has_size, select_classes
from detbench.data.labels.shapes import Shaping, with_shapes
from detbench.data.labels.skeleton import COCO, Skeleton
from detbench.data.readers import coco
from detbench.data.readers.layout import Labels
from detbench.geometry.tasks import SHAPE_NAMES, Task
from detbench.scoring.predictions.box_conversion import to_xywh
from detbench.scoring.predictions.form import NORMALISED
from detbench.scoring.predictions.in_memory import NO_FILE, InMemory, as_json
from detbench.scoring.predictions.reference import Reference, Splits
from detbench.storage.documents import decode_json, read_text

if TYPE_CHECKING:  # Arrow is slow to import
    from detbench.data.dataset import Dataset


@dataclass(frozen=True)
class Labelled:
    """`reference` has every image. The other fields are of those that are `scored`, numbered anew."""

    reference: Reference
    scored: NDArray[np.bool_]
    truth: Truth
    groups: NDArray[np.intp]
    federated: Federated
    skeleton: Skeleton
    notes: list[str]
    ignored: IgnoredRegions = field(default_factory=IgnoredRegions)
    density: Density = field(default_factory=Density)


def reference_of(data: "Dataset") -> Reference:
    return Reference(
        truth=data.truth,
        class_names=data.class_names,
        category_ids=data.info.category_ids,
        ids=[image.source_id for image in data.images],
        files=data.files,
        sizes=data.sizes,
        splits=Splits(
            np.array(data.splits), np.array([image.given_split or "" for image in data.images]), data.is_scored
        ),
        unsampled=set(data.info.unsampled),
    )


def of_dataset(whole: "Dataset") -> Labelled:
    data, info = whole.scored(), whole.info
    notes = [*info.notes, *describe_faults(info.audit.faults, info.audit.fault_files)]
    if not whole.is_scored.all():
        notes.insert(0, f"scored on the {len(data.images):,} images of the {whole.scored_split} split")
    excusing = data.federated, info.skeleton, notes, data.ignored, info.density
    return Labelled(reference_of(whole), whole.is_scored, data.truth, data.group_numbers, *excusing)


def _as_coco(labels: InMemory, box_format: str | None) -> Mapping[str, Any]:
    """Each image's labels, as one COCO file. Only masks tell an image's size."""
    if isinstance(labels.content, Mapping):
        return labels.content
    if (box_format := box_format or labels.box_format).endswith(NORMALISED):
        raise UserError("its images have no sizes, so its boxes must be in pixels. Give it as a COCO dict.")
    rows, images, classes = labels.content, dict[object, dict[str, Any]](), dict[object, object]()
    for key in filter(None, [*labels.images, *rows]):
        name = key.get("file_name")
        image = images.setdefault(
            name or key["image_id"], {"id": key.get("image_id", len(images)), "file_name": name or ""}
        )
        image |= dict(zip(("height", "width"), key.get("segmentation", {}).get("size", ()), strict=False))
    boxes = to_xywh(np.array([row["bbox"] for row in rows]).reshape(-1, 4), box_format, np.empty(0)).tolist()
    annotations: list[dict[str, Any]] = []
    for row, box in zip(rows, boxes, strict=True):
        label = classes.setdefault(
            name := row.get("category_name", row.get("category_id")), row.get("category_id", name)
        )
        image_id = images[row.get("file_name") or row["image_id"]]["id"]
        annotations.append(row | {"image_id": image_id, "category_id": label, "bbox": box, "id": len(annotations) + 1})
    categories = [{"id": label, "name": str(name)} for name, label in classes.items()]
    return {"images": list(images.values()), "annotations": annotations, "categories": categories}


def of_objects(labels: InMemory, box_format: str | None, task: Task, sigmas: Sequence[float]) -> Labelled:
    return _decoded(as_json(_as_coco(labels, box_format)), NO_FILE, task, sigmas)


def read_truth(path: Path, task: Task = "detect", sigmas: Sequence[float] = ()) -> Labelled:
    return _decoded(read_text(path), path, task, sigmas)


def _decoded(text: str, path: Path, task: Task, sigmas: Sequence[float]) -> Labelled:
    """Images are in the order of their ids."""
    content = decode_json(text, path, coco.CocoFile, coco.EXPECTED)
    check_classes(path, len(content.categories), "Remove the categories that are not to be scored.")
    images = sorted(content.images, key=lambda image: coco.id_order(coco.id_text(image.id)))
    position = {name: index for index, name in enumerate(coco.image_ids(images, path))}
    truth, categories = coco.box_rows(content, path, position, task=task).truth(), coco.category_names(content)
    check_boxes(path, np.bincount(truth.image), list(position).__getitem__, "Cut it into tiles.")
    ids = {name: index for index, name in enumerate(categories)}
    federated = read_federated(text, path, position, ids, truth)
    as_read = Labels(truth.take(has_size(truth)), list(categories.values()), ids, federated=federated)
    sizes = np.array([(image.width or np.nan, image.height or np.nan) for image in images], np.float64)
    shaping = Shaping(
        task, sizes, [f"image {id}" for id in position], Skeleton(sigmas=list(sigmas)), as_pycocotools=True
    )
    labels = with_shapes(select_classes(as_read, {}, None), shaping, path)
    if not labels.truth.counted.any():
        raise UserError(
            f"{path} holds no {SHAPE_NAMES[task]} to score against. Give the annotations first, then the results."
        )
    files = [image.file_name or image.coco_url or "" for image in images]
    listed = [position[coco.id_text(image.id)] for image in content.images]
    reference = Reference(
        labels.truth, labels.class_names, labels.category_ids, list(position), files, sizes, listed=listed
    )
    notes = [note for note in labels.notes if note != COCO.describe()] + describe_faults(labels.faults, {})
    every, repeats = np.arange(len(files)), len(labels.truth) - len(distinct(labels.truth))
    notes = [repeats_note(repeats, are_kept=True), *notes] if repeats else notes
    return Labelled(reference, every >= 0, labels.truth, every, labels.federated, labels.skeleton, notes)

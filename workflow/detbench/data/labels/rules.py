"""The stated rules for faulty labels, and the dataset's one class set."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError, suggest
from detbench.base.limits import check_boxes, check_classes
from detbench.base.names import name_key, rename
from detbench.data.boxes import Truth
from detbench.data.labels.caps import Density
from detbench.data.labels.ignored_regions import IgnoredRegions
from detbench.data.readers.layout import Labels
from detbench.geometry.boxes import to_corners

if TYPE_CHECKING:  # `detbench score` imports this module, and starts sooner without the steps
    from detbench.data.images.rows import ImageRow
    from detbench.data.steps import Source


def has_size(truth: Truth) -> NDArray[np.bool_]:
    return (truth.box[:, 2] > 0) & (truth.box[:, 3] > 0)


def clean(labels: Labels, sizes: NDArray) -> Labels:
    """Drop boxes of no size, and count them and those past the edge. `sizes` is each image's width and height."""
    truth = labels.truth.take(has_size(labels.truth))
    corners = to_corners(truth.box)
    past_edge = (corners[:, :2] < -1).any(axis=1) | (corners[:, 2:] > sizes[truth.image] + 1).any(axis=1)
    faults = labels.faults + Counter(
        zero_size_boxes=len(labels.truth) - len(truth),
        boxes_past_edge=int(past_edge.sum()),
    )
    return replace(labels, truth=truth, faults=faults)


def distinct(truth: Truth) -> Truth:
    """Without the labels that repeat an earlier one exactly."""
    rows = np.column_stack(list(truth.arrays.values()))
    _, firsts, first_of = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if truth.shapes is None or len(firsts) == len(truth):
        return truth.take(np.sort(firsts))
    shapes = map(repr, zip(*truth.shapes.as_coco().values(), strict=True))  # two that cross may have one box
    places = {key: row for row, key in reversed(list(enumerate(zip(first_of.tolist(), shapes, strict=True))))}
    return truth.take(np.sort(list(places.values())))


def most_of_a_class(truth: Truth) -> int:
    """In any one image."""
    cells = (truth.image * (truth.label.max(initial=0) + 1) + truth.label)[truth.counted]
    return int(np.unique(cells, return_counts=True)[1].max(initial=0))


def density(every: Truth, scored: Truth) -> Density:
    """A detector spends its boxes on the classes that are not scored too."""
    return Density(most_of_a_class(scored), int(np.bincount(every.image).max(initial=0)))


def _check_known(wanted: list[str], names: list[str], key: str) -> None:
    known = {name_key(name) for name in names}
    for name in wanted:
        if name_key(name) not in known:
            raise UserError(f"`{key}` names `{name}`, which is not a class of the dataset. {suggest(name, names)}")


def select_classes(labels: Labels, renaming: dict[str, str], scored: list[str] | None) -> Labels:
    """Rename, merge classes of one name, and keep the scored ones. A dropped class's id maps to -1."""
    _check_known(list(renaming), labels.class_names, "classes")
    names, merged = rename(labels.class_names, renaming)
    _check_known(scored or [], names, "score_classes")
    wanted = {name_key(name) for name in scored or names}
    kept = [name for name in names if name_key(name) in wanted]
    position = {name: index for index, name in enumerate(kept)}
    new_label = np.array([position.get(names[index], -1) for index in merged], np.intp)
    truth = replace(labels.truth, label=new_label[labels.truth.label])
    category_ids = {name: int(new_label[index]) for name, index in labels.category_ids.items()}
    federated = labels.federated.with_classes(labels.class_names, new_label)
    return replace(
        labels, truth=truth.take(truth.label >= 0), class_names=kept, category_ids=category_ids, federated=federated
    )


def scored_and_ignored(
    labels: Labels, renaming: dict[str, str], scored: list[str] | None, ignored: list[str]
) -> tuple[Labels, list[str], IgnoredRegions]:
    """The labels of the scored classes, then the names and boxes of the ignored ones."""
    if not ignored:
        return select_classes(labels, renaming, scored), [], IgnoredRegions()
    _check_known(list(renaming), labels.class_names, "classes")
    names, keys = rename(labels.class_names, renaming)[0], set(map(name_key, ignored))
    _check_known(ignored, names, "ignore_classes")
    if both := [name for name in scored or () if name_key(name) in keys]:
        raise UserError(f"`{both[0]}` is in both `score_classes` and `ignore_classes`. Remove it from one.")
    if not (scored := scored or [name for name in names if name_key(name) not in keys]):
        raise UserError("`ignore_classes` names every class of the dataset, so nothing would be scored. Remove some.")
    regions = select_classes(labels, renaming, ignored)
    return (
        select_classes(labels, renaming, scored),
        regions.class_names,
        IgnoredRegions(regions.truth.image, regions.truth.box),
    )


def unscored_boxes(labels: Labels, renaming: dict[str, str], scored: list[str]) -> IgnoredRegions:
    """Those of the classes that `scored`, which are names after renaming, leave out."""
    names, merged = rename(labels.class_names, renaming)
    is_left_out = np.array([names[index] not in scored for index in merged], bool)[labels.truth.label]
    return IgnoredRegions(labels.truth.image[is_left_out], labels.truth.box[is_left_out])


def check_limits(labels: Labels, images: list[ImageRow], source: Source) -> None:
    """`labels` are those to be scored."""
    file = source.name
    check_classes(file, len(labels.class_names), "Narrow them with `score_classes`, or merge some with `classes`.")
    check_boxes(file, np.bincount(labels.truth.image), lambda index: images[index].file, "Cut it into tiles.")

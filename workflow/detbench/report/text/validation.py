"""The answer of `detbench val`, in words and as a table by class."""

from collections.abc import Iterator

from detbench.geometry.tasks import SHAPE_NAMES
from detbench.report.text.layout import paragraph
from detbench.report.text.table import one_line_table
from detbench.results.validation import Validation
from detbench.results.wording import BESIDE_MAP, counted, millis, overlap_name, points, points_with_interval

CLASS_HEADERS = ["class", "labels", "AP", "AP50", "precision", "recall"]
CLASSES_ON_A_SCREEN = 15


def class_cells(found: Validation) -> list[list[str]]:
    """Weakest last, where a terminal leaves it in view."""
    rows = sorted(found.per_class, key=lambda row: -(row.ap or 0))
    return [[row.name, f"{row.boxes:,}", *map(points, (row.ap, row.ap50, row.precision, row.recall))] for row in rows]


def _accuracy(found: Validation) -> Iterator[str]:
    where = "all" if found.split == "all" else f"the {found.split} split's"
    groups = "" if found.groups == found.images else f", in {found.groups:,} groups"
    of = "" if found.task == "detect" else f" of {SHAPE_NAMES[found.task]}"
    yield f"{found.model} on {found.dataset}: mAP{of} {points(found.map)} on {where} {found.images:,} images{groups}."
    if expected := points_with_interval(found.map_corrected, found.map_low, found.map_high):
        yield f"Expected mAP, on many more images: {expected}, with its 95% interval."
    names = {"map50": "mAP50", "map75": "mAP75", "map_small": "small", "map_medium": "medium", "map_large": "large"}
    figures = {name: points(getattr(found, key)) for key, name in (names | BESIDE_MAP[found.task]).items()}
    yield ", ".join(f"{name} {figure}" for name, figure in figures.items() if figure) + "."
    if len(scored := [row for row in found.per_class if row.ap is not None]) > 1:
        weakest = min(scored, key=lambda row: (row.ap, -row.boxes))
        yield f"Weakest class: {weakest.name}, with an AP of {points(weakest.ap)} on {counted(weakest.boxes, 'label')}."


def _times(found: Validation) -> Iterator[str]:
    total = f"{millis(found.total_ms)} ms an image (p95 {millis(found.total_p95_ms)})"
    if found.inference_ms is None:
        yield f"Latency: {total}, to read the file and call the model."
        return
    stages = {"preprocess": found.preprocess_ms, "inference": found.inference_ms, "postprocess": found.postprocess_ms}
    yield f"Latency: {total}: {', '.join(f'{name} {millis(ms)}' for name, ms in stages.items())}."
    yield f"Run as {found.format} at {found.input_size}, with {found.threads} threads on {found.device}."


def _leak(found: Validation) -> str:
    if found.leak:
        return f"Leak: {found.leak}. A model that was trained on them scores too high."
    if found.leak_checked:
        return "No leak in the split: no scored image shares a known group or a near-duplicate with train."
    return "Leak not checked: the dataset has no training split."


def findings(found: Validation) -> list[str]:
    if found.split is None:
        return [f"{found.model} on {found.dataset}: no labels, so it was only timed.", *_times(found)]
    return [*_accuracy(found), *_times(found), _leak(found)]


def validation_text(found: Validation) -> str:
    first = findings(found)
    parts = ["".join([*map(paragraph, first), *(paragraph(text, "! ") for text in found.warnings)])]
    if found.per_class:
        legend = f"In points. Precision and recall are at a score of 0.25 and an {overlap_name(found.task)} of 0.5.\n"
        parts.append(one_line_table(CLASS_HEADERS, class_cells(found)) + legend)
    parts.append("".join(paragraph(note, "- ") for note in found.notes))
    if len(found.per_class) > CLASSES_ON_A_SCREEN:  # the table has pushed the findings out of view
        warned = [f"See {counted(len(found.warnings), 'warning')} above the table."] if found.warnings else []
        parts.append("".join(map(paragraph, [first[0], _leak(found), *warned])))
    return "\n".join(filter(None, parts))

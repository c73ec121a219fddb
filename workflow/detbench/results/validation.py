"""What `detbench val` finds of one model on one dataset."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict, replace

from detbench.base.records import Record
from detbench.data.dataset import Dataset
from detbench.geometry.tasks import Task
from detbench.measure.steps import STAGES, Timing
from detbench.results.glossary import subgroup_warning
from detbench.scoring.rows import ClassRow, Score

# `val` says these in its own way.
TOLD_APART = ("leak", "likely_leak", "unknown_training", "small_sample", "threshold")


class ClassFigures(Record, frozen=True):
    """`precision` and `recall` are at a score of 0.25 and an IoU, or OKS, of 0.5."""

    name: str
    boxes: int
    ap: float | None
    ap50: float | None
    precision: float | None
    recall: float | None


class Validation(Record, frozen=True):
    """Accuracy is in fractions, under the names of the `comparison` table. Unlabelled images have none.

    `leak` says how the scored images overlap the training split. It is None where they do not, or where that could
    not be checked, as `leak_checked` tells. A callable has no stages, and only its `total_ms`.
    """

    model: str
    dataset: str
    images: int
    task: Task = "detect"
    split: str | None = None
    groups: int | None = None
    format: str | None = None
    input_size: str | None = None
    map: float | None = None
    map50: float | None = None
    map75: float | None = None
    map_small: float | None = None
    map_medium: float | None = None
    map_large: float | None = None
    map_corrected: float | None = None
    map_low: float | None = None
    map_high: float | None = None
    box_map: float | None = None
    probiou_map: float | None = None
    preprocess_ms: float | None = None
    inference_ms: float | None = None
    postprocess_ms: float | None = None
    total_ms: float | None = None
    total_p95_ms: float | None = None
    threads: int | None = None
    device: str | None = None
    leak: str | None = None
    leak_checked: bool = False
    per_class: list[ClassFigures] = []
    warnings: list[str] = []
    notes: list[str] = []


def _class_figures(row: ClassRow) -> ClassFigures:
    return ClassFigures(row.class_name, row.boxes, row.ap, row.ap50, row.precision, row.recall)


def with_accuracy(found: Validation, data: Dataset, score: Score) -> Validation:
    """`data` is the whole dataset."""
    scored, kinds = data.scored(), {own.kind: own.text for own in score.warnings}
    figures = {name: value for name, value in asdict(score.figures).items() if name in found.__struct_fields__}
    leak = kinds.get("leak") or kinds.get("likely_leak", "").partition(", and what it was trained on")[0] or None
    told = [own.text for own in score.warnings if own.kind not in TOLD_APART]
    return replace(
        found,
        **figures,
        images=len(scored.images),
        task=data.info.task,
        split=data.scored_split,
        groups=len(set(scored.groups)),
        map_corrected=score.interval.corrected,
        map_low=score.interval.low,
        map_high=score.interval.high,
        box_map=score.box_map,
        probiou_map=score.probiou_map,
        leak=leak,
        leak_checked=any(image.in_given_train for image in data.images),
        per_class=[_class_figures(row) for row in score.per_class if row.boxes],
        warnings=[*told, *subgroup_warning(score.subgroups), *found.warnings],
        notes=[*found.notes, *data.info.notes],
    )


def with_totals(found: Validation, ms: Sequence[float]) -> Validation:
    return replace(found, total_ms=float(np.mean(ms)), total_p95_ms=float(np.percentile(ms, 95)))


def with_timing(found: Validation, timing: Timing) -> Validation:
    return replace(
        with_totals(found, [one.total_ms for one in timing.samples]),
        **{stage: float(np.mean([getattr(one, stage) for one in timing.samples])) for stage in STAGES},
        format=timing.setup.format,
        threads=timing.threads,
        device=timing.machine.gpu if timing.setup.hardware.device == "cuda" else timing.machine.cpu,
        warnings=[*found.warnings, *timing.warnings],
    )

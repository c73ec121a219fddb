"""From an annotation file and results files to their matches: all of `detbench score` that needs no resamples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError
from detbench.data.boxes import DetectionRows, Truth
from detbench.data.labels.caps import Density
from detbench.data.labels.skeleton import SigmasNeeded
from detbench.geometry.tasks import Task
from detbench.scoring.coco.classes import in_classes
from detbench.scoring.coco.matching import Matcher, Matches, comparable, sorted_by_box
from detbench.scoring.coco.metrics import coco_figures, mean_ap, mean_present, precision_curves
from detbench.scoring.coco.other_figures import has_own_boxes, probiou_map
from detbench.scoring.coco.pycocotools_engine import with_pycocotools_map
from detbench.scoring.diagnosis.causes import Evidence, diagnose
from detbench.scoring.diagnosis.shapes import shape_diagnosis
from detbench.scoring.diagnosis.warnings import boxes_only, cap_warning, missing_classes_warning
from detbench.scoring.predictions.form import Caller, Form, option
from detbench.scoring.predictions.in_memory import InMemory
from detbench.scoring.predictions.reading import read_predictions
from detbench.scoring.predictions.truth_file import Labelled
from detbench.scoring.rows import CocoFigures

MERGING_IOU = 0.7


@dataclass(frozen=True)
class MatchedFile:
    name: str
    figures: CocoFigures
    matches: Matches
    groups: NDArray[np.intp]
    warnings: list[str]
    box_map: float | None
    probiou_map: float | None
    per_class: dict[str, float]


@dataclass(frozen=True)
class Judging:
    """The options of `detbench score` that decide its figures. With no `max_detections`, the task's usual cap holds."""

    task: Task = "detect"
    keypoint_sigmas: Sequence[float] = ()
    max_detections: int | None = None
    engine: str = "fast"
    ties: str = "row"

    def cap(self, task: Task, density: Density) -> int:
        return self.max_detections or density.caps(task).max_detections


def by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """File names without their suffixes, or whole paths where those would not tell the files apart."""
    names = [path.name.removesuffix(".gz").removesuffix(".json") or str(path) for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    # A file that is given twice ties with itself.
    return {
        f"{name} ({place + 1})" if name in names[:place] else name: paths[place] for place, name in enumerate(names)
    }


def match_files(
    read_labels: Callable[[], Labelled],
    results: Mapping[str, Path | InMemory],
    judging: Judging,
    form: Form,
    caller: Caller,
) -> Iterator[MatchedFile]:
    try:
        labels = read_labels()
    except SigmasNeeded as error:
        raise UserError(str(error).replace("`keypoint_sigmas`", option(caller, "keypoint_sigmas"))) from None
    reference, scored, federated, density = labels.reference, labels.scored, labels.federated, labels.density
    class_names, rename_them = reference.class_names, f"map names with {option(caller, 'classes')}"
    images, classes, true_boxes = len(labels.groups), len(class_names), labels.truth.boxes_alone()

    def matcher_of(truth: Truth, found: DetectionRows, task: Task) -> Matcher:
        return Matcher(labels.ignored.added_to(truth, found), found, classes, judging.cap(task, density), federated)

    def match(name: str, path: Path | InMemory) -> MatchedFile:
        found, own_names, warnings, unjudged = read_predictions(path, name, reference, form, caller)
        warnings += [boxes_only(task, option(caller, "task", task)) for task in unjudged]
        if not scored.all():
            found = found.take(scored[found.image])
            found = replace(found, image=(np.cumsum(scored) - 1)[found.image])
        evidence = Evidence(
            found.boxes_alone(),
            own_names,
            form.classes,
            true_boxes,
            class_names,
            reference.sizes[scored],
            False,
            caller,
        ).narrowed()
        found, _, lacking = in_classes(found, own_names, form.classes, class_names, MERGING_IOU)
        found = comparable(sorted_by_box(found) if judging.ties == "box" else found, labels.truth)
        matcher, box_map = matcher_of(labels.truth, found, judging.task), None
        if found.shapes is not None and has_own_boxes(found):
            box_map = mean_ap(matcher_of(true_boxes, found.boxes_alone(), "detect").match_area())
        del found
        figures, matches, capped = coco_figures(matcher), matcher.match_area(), cap_warning(matcher)
        if judging.engine == "pycocotools":
            figures = with_pycocotools_map(figures, matcher, images)
        box_map = figures.map if judging.task == "detect" else box_map
        diagnosis = shape_diagnosis(matcher, labels.skeleton, figures.map, box_map)
        by_probiou = probiou_map(matcher, federated)
        del matcher  # to make room for the diagnosis
        if diagnosis := diagnosis or diagnose(evidence, figures.map):
            warnings.append(diagnosis.text)
        warnings += filter(None, [missing_classes_warning(lacking, class_names, matches, rename_them), capped])
        ap = zip(class_names, map(mean_present, precision_curves(matches)), strict=True)
        per_class = {name: value for name, value in ap if value is not None}
        return MatchedFile(
            name, figures, matches, labels.groups, warnings + labels.notes, box_map, by_probiou, per_class
        )

    yield from map(match, results, results.values())

"""Step: all that is said of one run's accuracy."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from detbench.base.errors import examples
from detbench.base.progress import track
from detbench.data.conditions.attributes import image_attributes, occlusion
from detbench.data.dataset import Dataset
from detbench.data.detection_table import read_detections
from detbench.data.splitting.split_memory import Exports, recall
from detbench.jobs.receipts import depend_on
from detbench.scoring.checks import cap_warning, missing_classes_warning, small_sample_warning
from detbench.scoring.class_matches import Sample
from detbench.scoring.class_matching import Loaded, in_classes
from detbench.scoring.class_thresholds import class_thresholds
from detbench.scoring.coco_form import with_pycocotools_map
from detbench.scoring.confusion import confusion_cells
from detbench.scoring.diagnosis.causes import Evidence, diagnose
from detbench.scoring.error_types import error_types
from detbench.scoring.exposure import leak_warning
from detbench.scoring.goals import Goal
from detbench.scoring.intervals import Resampling, interval_of, resamples_of
from detbench.scoring.loading import match_run, match_val, matcher_of, merging_iou
from detbench.scoring.matching import Matcher, Matches
from detbench.scoring.metrics import average_recall, coco_figures, mean_ap, mean_present, precision_curves
from detbench.scoring.objects import judged_objects, save_objects
from detbench.scoring.operating_point import at_threshold, choose_threshold, per_class_rates, worst_images
from detbench.scoring.part_resamples import of_classes
from detbench.scoring.results import (
    ClassRow,
    FoldRow,
    PartResamplesRow,
    RunWarning,
    Score,
    SubgroupRow,
    Thresholds,
    is_near_zero,
)
from detbench.scoring.steps import REFEEDING, Resamples, ScoreSettings
from detbench.scoring.subgroups import Subgroups, worst_subgroup
from detbench.scoring.uncertainty import FEWEST_GROUPS

CLEAR_OF_ZERO = 0.1
MAP_THE_CLASSES = "map names with `classes`, or narrow `score_classes`"
TOO_FEW_GROUPS = (
    f"fewer than {FEWEST_GROUPS} scored groups hold boxes, so there is no interval and ranks may be chance: "
    "score every group with `split: {folds: 5}`, or use smaller groups"
)


def _subgroups(
    data: Dataset, matcher: Matcher, resamples: Resamples
) -> tuple[list[SubgroupRow], list[PartResamplesRow]]:
    subgroups = Subgroups(matcher, data.group_numbers, resamples.count, resamples.seed)
    attributes = image_attributes(data)
    cuts = [(attribute, value) for attribute, values in attributes.items() for value in sorted({*filter(None, values)})]
    for attribute, value in track(cuts, len(cuts), "subgroups"):
        subgroups.add_images(attribute, value, np.array([other == value for other in attributes[attribute]]))
    attribute, members = occlusion(data)
    for value, member in members.items():
        subgroups.add_objects(attribute, value, ~member)
    subgroups.add_sizes()
    return subgroups.rows(), subgroups.resamples()


def class_rows(sample: Sample, names: list[str], conf: float) -> list[ClassRow]:
    matches = sample.matches
    figures = precision_curves(matches), per_class_rates(matches, conf), sample.recall_at_any_score()
    ar = average_recall(matches).tolist()
    return [
        ClassRow(
            class_name=name,
            boxes=boxes,
            ap=mean_present(curves),
            ap50=mean_present(curves[0]),
            precision=rates.precision,
            recall=rates.recall,
            f1=rates.f1,
            pr_curve=curves[0].tolist() if boxes else None,
            max_recall=found.value,
            max_recall_low=found.low,
            max_recall_high=found.high,
            ar=recall if boxes else None,
        )
        for name, boxes, recall, curves, rates, found in zip(names, matches.boxes.tolist(), ar, *figures, strict=True)
    ]


def _fold_rows(data: Dataset, matches: Matches) -> list[FoldRow]:
    folds, groups, rows = data.folds, data.group_numbers, []
    for fold in np.unique(folds[folds > 0]).tolist():
        own, members = matches.on_images(folds == fold), groups[folds == fold]
        rows.append(FoldRow(fold, len(members), len(np.unique(members)), len(own.truth_label), mean_ap(own)))
    return rows


def _load(data: Dataset, detections: list[Path], settings: ScoreSettings) -> tuple[Loaded, Evidence]:
    found, own_names = read_detections(detections, data.files)
    is_model, renaming = settings.made_by == "model", settings.classes
    evidence = Evidence(found, own_names, renaming, data.truth, data.class_names, data.sizes, is_model, "config")
    return in_classes(found, own_names, renaming, data.class_names, merging_iou(detections)), evidence.narrowed()


def _better_split(whole: Dataset, detections: list[Path], settings: ScoreSettings) -> str | None:
    for split in sorted({"val", "test"} & {*whole.splits} - {whole.scored_split}):
        score = mean_ap(match_run(whole.part(split), detections, settings.classes, settings.max_detections))
        if score and score >= CLEAR_OF_ZERO:
            return (
                f"it scores {100 * score:.1f} on `{split}`, so the labels of `{whole.scored_split}` may be at fault. "
                f"Check them, or set `score_split: {split}` on the dataset"
            )
    return None


def _exports(path: str | None) -> Exports | None:
    if not path:
        return None
    depend_on(path)
    return recall(Path(path), Exports)


def run(
    output: Path,
    settings: ScoreSettings,
    *,
    dataset: Path,
    detections: list[Path],
    exported: Path | None = None,
    model: Path | None = None,
) -> Score:
    """`exported` is the job that brings `settings.exports` up to date. `model` is the source, for a diagnosis."""
    whole, resamples, conf = Dataset.load(dataset), settings.resamples, settings.conf_speed
    data, classes = whole.scored(), len(whole.class_names)
    images = len(data.images)
    (found, _, lacking), evidence = _load(data, detections, settings)
    matcher = matcher_of(data, found, settings.max_detections, often=True)  # for the subgroups' random subsets
    labels, data = len(data.truth), replace(data, truth=matcher.truth)
    found, matches = matcher.judged(), matcher.match_area()  # one copy of the detections is enough
    estimate = Resampling(data.group_numbers, resamples.count, resamples.seed).estimate(matches)
    interval, (subgroups, part_resamples) = interval_of(estimate), _subgroups(data, matcher, resamples)
    if estimate:
        part_resamples += of_classes(estimate, matches, data.class_names, data.group_numbers, resamples.seed)
    figures = coco_figures(matcher)
    if settings.engine == "pycocotools":
        figures = with_pycocotools_map(figures, matcher, images)

    collapsed = [f"{row.attribute} = {row.value}" for row in subgroups if row.collapsed]
    warnings = {
        "missing_classes": missing_classes_warning(lacking, data.class_names, matches, MAP_THE_CLASSES),
        "detection_cap": cap_warning(matcher),
        "small_sample": small_sample_warning(figures.map, interval.corrected, images),
        "no_interval": TOO_FEW_GROUPS if resamples.count > 1 and not estimate else None,
        "collapsed": f"collapses on {examples(collapsed)}" if collapsed else None,
    }
    save_objects(output, data, judged_objects(matcher, labels, conf), conf)
    confident = found.take(found.score >= conf)
    del found, matcher  # to make room for the matching of val, and of the errors

    if settings.made_by != "baseline":
        better_split = better_way = None
        if is_near_zero(figures.map):
            better_split = _better_split(whole, detections, settings)
            if model and len(lacking) < classes:
                better_way = importlib.import_module(REFEEDING).better_way(model, data, settings.classes)
        if diagnosis := diagnose(evidence, figures.map, better_split, better_way):
            warnings = {diagnosis.kind: diagnosis.text, **warnings}
    for seen in ["split"] * settings.is_fitted + [settings.trained_on]:
        if leak := leak_warning(whole, seen, _exports(settings.exports)):
            warnings[leak[0]] = leak[1]
    scored = Sample(matches, data.group_numbers)
    val = match_val(whole, detections, settings.classes, settings.max_detections)
    thresholds = Thresholds([])
    if settings.made_by != "baseline":
        scored.save(output, data.class_names)
        goals = dict.fromkeys(data.class_names, Goal(settings.min_precision))
        thresholds = class_thresholds(scored, val, goals, conf, resamples.seed)
    operating_point = None
    if val:
        threshold = choose_threshold(val.matches, settings.min_precision)
        if threshold is not None:
            operating_point = at_threshold(matches, threshold, images)
        elif settings.min_precision is not None:
            warnings["threshold"] = f"no threshold reaches a precision of {settings.min_precision:g} on val"

    return Score(
        figures=figures,
        interval=interval,
        map_at_speed_conf=mean_ap(matches.only(matches.score >= conf)),
        worst_subgroup=worst_subgroup(subgroups),
        operating_point=operating_point,
        warnings=[RunWarning(kind, text) for kind, text in warnings.items() if text],
        resamples=resamples_of(estimate),
        per_class=class_rows(scored, data.class_names, conf),
        subgroups=subgroups,
        errors=error_types(data.truth, confident, classes),
        confusion=confusion_cells(data.truth, confident, data.class_names, data.ignored),
        worst_images=worst_images(matches, conf, data.files),
        thresholds=thresholds,
        part_resamples=part_resamples,
        folds=_fold_rows(data, matches),
    )

"""Step: all that is said of one run's accuracy."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detbench.base.progress import track
from detbench.data.conditions.attributes import Values, image_attributes, occlusion
from detbench.data.dataset import Dataset
from detbench.data.detection_table import read_detections
from detbench.data.splitting.split_memory import Exports, recall
from detbench.engine.receipts import as_planned, depend_on
from detbench.measure.steps import PREDICT
from detbench.models.outputs.decoding import Outputs
from detbench.scoring.coco.classes import Loaded, in_classes
from detbench.scoring.coco.loading import match_run, match_val, matcher_of, merging_iou
from detbench.scoring.coco.matching import Matcher, Matches
from detbench.scoring.coco.metrics import average_recall, coco_figures, mean_ap, mean_present, precision_curves
from detbench.scoring.coco.other_figures import has_own_boxes, probiou_map
from detbench.scoring.coco.pycocotools_engine import with_pycocotools_map
from detbench.scoring.diagnosis.causes import CLEAR_OF_ZERO, Evidence, diagnose, is_unconfirmed, require_understood
from detbench.scoring.diagnosis.shapes import shape_diagnosis
from detbench.scoring.diagnosis.train_overlap import leak_warning
from detbench.scoring.diagnosis.warnings import cap_warning, missing_classes_warning, small_sample_warning
from detbench.scoring.errors.counts import confusion_rows, error_rows
from detbench.scoring.errors.objects import judged_objects, save_objects
from detbench.scoring.rows import (
    ClassRow,
    FoldRow,
    PartResamplesRow,
    RunWarning,
    Score,
    SubgroupRow,
    Thresholds,
    WarningKind,
    is_near_zero,
)
from detbench.scoring.statistics.intervals import Resampling, interval_of, of_classes, resamples_of
from detbench.scoring.statistics.subgroups import Subgroups, worst_subgroup
from detbench.scoring.statistics.uncertainty import FEWEST_GROUPS
from detbench.scoring.steps import PREPROCESSING_SEARCH, Resamples, ScoreSettings
from detbench.scoring.thresholds.choice import class_thresholds, overall_threshold
from detbench.scoring.thresholds.class_matches import GroupedMatches
from detbench.scoring.thresholds.goals import Goal
from detbench.scoring.thresholds.operating_point import at_threshold, per_class_rates, worst_images

MAP_THE_CLASSES = "map names with `classes`, or narrow `score_classes`"
TOO_FEW_GROUPS = (
    f"fewer than {FEWEST_GROUPS} scored groups hold boxes, so there is no interval and ranks may be chance: "
    "score every group with `split: {folds: 5}`, or use smaller groups"
)


def subgroup_rows(
    matcher: Matcher, groups: NDArray[np.intp], attributes: dict[str, Values], resamples: Resamples
) -> tuple[list[SubgroupRow], list[PartResamplesRow]]:
    subgroups = Subgroups(matcher, groups, resamples.count, resamples.seed)
    cuts = [(attribute, value) for attribute, values in attributes.items() for value in sorted({*filter(None, values)})]
    for attribute, value in track(cuts, len(cuts), "subgroups"):
        subgroups.add_images(attribute, value, np.array([other == value for other in attributes[attribute]]))
    attribute, members = occlusion(matcher.truth, attributes)
    for value, member in members.items():
        subgroups.add_objects(attribute, value, ~member)
    subgroups.add_sizes()
    return subgroups.rows(), subgroups.resamples()


def class_rows(sample: GroupedMatches, names: list[str], conf: float) -> list[ClassRow]:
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
    outputs = PREDICT.read(detections[0]).outputs if is_model else Outputs()
    evidence = Evidence(
        found.boxes_alone(),
        own_names,
        renaming,
        data.truth.boxes_alone(),
        data.class_names,
        data.sizes,
        is_model,
        "config",
        outputs,
    )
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


def _diagnosis(
    evidence: Evidence,
    matches: Matches,
    whole: Dataset,
    detections: list[Path],
    settings: ScoreSettings,
    source: Path | None,
) -> RunWarning | None:
    """The same reading is confirmed too if it finds the objects of another split, or when fed in another way."""
    is_own = np.isin(np.arange(len(matches.boxes)), evidence.label_of)
    curves = precision_curves(matches)
    score, own_score = mean_present(curves), mean_present(curves[is_own])
    is_confirmed, better_split, better = not is_unconfirmed(evidence, own_score), None, None
    if is_near_zero(score) or not is_confirmed:
        better_split = _better_split(whole, detections, settings)
    if source and own_score is not None and (is_near_zero(own_score) or not is_confirmed):
        better = importlib.import_module(PREPROCESSING_SEARCH).find_improvement(
            source, whole.scored(), settings.classes
        )
    is_confirmed = is_confirmed or bool(better_split or (better and not better.reads_otherwise))
    require_understood(evidence, is_confirmed, better and better.advice)
    return diagnose(evidence, score, better_split, better and better.advice)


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
    matcher = matcher_of(data, found, settings.max_detections)
    of_boxes = (
        matcher if data.truth.shapes is None else matcher_of(data.boxes_alone(), found, settings.max_box_detections)
    )
    box_matches, has_boxes = of_boxes.match_area(), has_own_boxes(found)
    labels, data = len(data.truth), replace(data, truth=matcher.truth)
    matches = matcher.match_area()
    del found  # the matcher has a copy
    estimate = Resampling(data.group_numbers, resamples.count, resamples.seed).estimate(matches)
    interval = interval_of(estimate)
    subgroups, part_resamples = list[SubgroupRow](), list[PartResamplesRow]()
    if settings.with_subgroups:
        subgroups, part_resamples = subgroup_rows(matcher, data.group_numbers, image_attributes(data), resamples)
    if estimate:
        part_resamples += of_classes(estimate, matches, data.class_names, data.group_numbers, resamples.seed)
    figures = coco_figures(matcher)
    if settings.engine == "pycocotools":
        figures = with_pycocotools_map(figures, matcher, images)

    box_map = figures.map if of_boxes is matcher else mean_ap(box_matches) if has_boxes else None
    by_probiou = probiou_map(matcher, data.federated)
    warnings: dict[WarningKind, str | None] = {
        "missing_classes": missing_classes_warning(lacking, data.class_names, matches, MAP_THE_CLASSES),
        "detection_cap": cap_warning(matcher),
        "small_sample": small_sample_warning(figures.map, interval.corrected, images),
        "no_interval": TOO_FEW_GROUPS if resamples.count > 1 and not estimate else None,
    }
    save_objects(output, data, objects := judged_objects(matcher, labels, conf), conf)
    objects = objects.boxes_alone().at(conf)
    is_baseline = settings.made_by == "baseline"
    of_shapes = None if is_baseline else shape_diagnosis(matcher, data.info.skeleton, figures.map, box_map)
    del matcher, of_boxes  # to make room for the matching of val

    if not is_baseline:
        of_own_boxes = _diagnosis(evidence, box_matches, whole.boxes_alone(), detections, settings, model)
        if cause := (of_own_boxes or of_shapes) if has_boxes else (of_shapes or of_own_boxes):
            warnings = {cause.kind: cause.text, **warnings}
    with as_planned(file := settings.trained_on or "", lambda hashes: hashes.of_all([file])):
        for seen in (["split"] if settings.is_fitted else []) + [settings.trained_on]:
            if leak := leak_warning(whole, seen, _exports(settings.exports)):
                warnings[leak.kind] = leak.text
    scored = GroupedMatches(matches, data.group_numbers)
    val = match_val(whole, detections, settings.classes, settings.max_detections)
    thresholds = Thresholds([])
    if not is_baseline:
        scored.save(output, data.class_names)
        goals = dict.fromkeys(data.class_names, Goal(settings.min_precision))
        thresholds = class_thresholds(scored, val, goals, conf, resamples.seed)
    operating_point = None
    if val:
        threshold = overall_threshold(val.of_all_classes(), settings.min_precision)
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
        errors=error_rows(objects, classes),
        confusion=confusion_rows(objects, data.class_names),
        worst_images=worst_images(matches, conf, data.files),
        thresholds=thresholds,
        part_resamples=part_resamples,
        folds=_fold_rows(data, matches),
        box_map=box_map,
        probiou_map=by_probiou,
    )

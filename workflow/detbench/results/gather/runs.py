"""Gathers one run's rows of every table from its jobs' folders."""

import json
import statistics
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import astuple

from detbench.base.names import name_key
from detbench.data.conditions.corruption_names import COCO_C
from detbench.engine.failures import JobFailure, JobOrigins, failure_of
from detbench.measure.steps import PREDICT, THROUGHPUT, TIME, CameraRow, Throughput, ThroughputRow, Trials
from detbench.models.steps import Provenance
from detbench.results.gather.latency import sample_rows, set_machine, set_timing
from detbench.results.gather.relations import ranking_of
from detbench.results.glossary import subgroup_warning
from detbench.results.manifest import Declared, PlannedCorruption, PlannedLoad, PlannedRun
from detbench.results.rows import RobustnessRow, Run
from detbench.results.store import ResultTables
from detbench.results.tables import TABLES, OnDisk, Tables
from detbench.results.wording import points
from detbench.scoring.diagnosis.warnings import boxes_only
from detbench.scoring.errors.objects import LOW_SCORE_OBJECTS, OBJECTS
from detbench.scoring.rows import ResamplesRow, Score, Thresholds
from detbench.scoring.statistics.uncertainty import half_width
from detbench.scoring.steps import CHOOSE_THRESHOLDS, SCORE, SCORE_CORRUPTION, SCORE_EDGE_CASES, SCORE_PRODUCTION
from detbench.scoring.thresholds.class_matches import MATCHES

KEPT_OF_FP32 = 0.99
PUBLISHED_WITHIN = 0.005
PREDATES_EXPORT = (
    "its file is older than this folder's first export of the split: if it was trained on another folder's export, "
    "set `trained_on` to that split's CSV file"
)


def _is_finished(run: Run, folders: list[str], jobs: JobOrigins) -> bool:
    """If not, the run takes the status of the first job that is missing."""
    for folder in folders:
        if missing := failure_of(folder, jobs):
            run.status = missing.status
            run.warn(missing.status, missing.reason)
            return False
    return True


def _has_extra(run: Run, folder: str, what: str, jobs: JobOrigins) -> bool:
    if missing := failure_of(folder, jobs):
        run.warn("not_measured", f"{what} was not measured: {missing.reason}")
    return not missing


def _provenance(shards: list[str]) -> Provenance:
    each = [PREDICT.read(folder) for folder in shards]
    notes, warnings = (
        [text for shard in each for text in shard.notes],
        [text for shard in each for text in shard.warnings],
    )
    return msgspec.structs.replace(each[0], notes=notes, warnings=warnings)


def _set_provenance(run: Run, provenance: Provenance) -> None:
    run.source_sha256, run.artifact_sha256 = provenance.source_sha256, provenance.artifact_sha256
    run.input_size, run.parameters, run.file_mb = provenance.input_size, provenance.parameters, provenance.file_mb
    if provenance.machine:
        set_machine(run, provenance.machine)
    for text in provenance.warnings:
        run.warn("predictions", text)
    for task in provenance.unjudged:
        run.warn("boxes_only", boxes_only(task, f"the dataset's `task: {task}`"))
    for text in provenance.notes:
        run.warn("note", text)


def _set_thresholds(results: ResultTables, run: Run, thresholds: Thresholds) -> None:
    results.thresholds[run.key] = thresholds.classes
    run.shipped_false_positives, run.shipped_false_positives_low, run.shipped_false_positives_high = (
        thresholds.false_positives_per_image
    )


def _add_score(results: ResultTables, run: Run, score: Score) -> None:
    figures, interval = score.figures, score.interval
    run.map, run.map50, run.map75, run.mar = figures.map, figures.map50, figures.map75, figures.mar
    run.map_small, run.map_medium, run.map_large = figures.map_small, figures.map_medium, figures.map_large
    run.map_corrected, run.map_low, run.map_high = interval.corrected, interval.low, interval.high
    run.map_at_speed_conf, run.box_map, run.probiou_map = score.map_at_speed_conf, score.box_map, score.probiou_map
    if worst := score.worst_subgroup:
        run.worst_subgroup, run.worst_subgroup_map = f"{worst.attribute}: {worst.value}", worst.map
    if point := score.operating_point:
        run.threshold, run.false_positives_per_image = point.threshold, point.false_positives_per_image
        run.threshold_precision, run.threshold_recall = point.precision, point.recall
    run.warnings += score.warnings
    for text in subgroup_warning(score.subgroups):
        run.warn("collapsed", text)

    for name, rows in msgspec.structs.asdict(score).items():
        if name in TABLES and isinstance(rows, list):
            getattr(results, name)[run.key] = rows
    _set_thresholds(results, run, score.thresholds)
    if score.resamples:
        results.resamples[run.key] = [score.resamples]
    if len(by_fold := [row.map for row in score.folds if row.map is not None]) > 1:
        run.fold_map_min, run.fold_map_max, run.fold_map_sd = min(by_fold), max(by_fold), statistics.stdev(by_fold)


def _set_fp32_difference(run: Run, own: Score, full: Score) -> None:
    if own.figures.map is None or full.figures.map is None:
        return
    ranking = ranking_of([own.figures.map, full.figures.map], [own.resamples, full.resamples])
    run.fp32_diff, run.fp32_diff_low, run.fp32_diff_high = ranking.difference(0, 1)
    if full.figures.map:
        run.fp32_retained = own.figures.map / full.figures.map
        if run.fp32_retained < KEPT_OF_FP32:
            loss = points(run.fp32_diff, "+")
            run.warn("precision", f"keeps {run.fp32_retained:.1%} of its fp32 mAP ({loss} points)")


def _retained_interval(share: float, own: ResamplesRow, clean: ResamplesRow) -> tuple[float, float]:
    """Both were scored on the same resamples."""
    full = np.array(clean.replicates)
    margin = half_width(own.groups) * float((own.replicates - share * full).std(ddof=1) / full.mean())
    return max(0.0, share - margin), share + margin


def _robustness_row(clean: Score, planned: PlannedCorruption) -> RobustnessRow:
    score = SCORE_CORRUPTION.read(planned.score)
    retained = low = high = None
    if clean.figures.map and score.map is not None:
        retained = score.map / clean.figures.map
        if score.resamples and clean.resamples and any(clean.resamples.replicates):
            low, high = _retained_interval(retained, score.resamples, clean.resamples)
    return RobustnessRow(
        corruption=planned.name,
        severity=planned.severity,
        map=score.map,
        map_corrected=score.interval.corrected,
        map_low=score.interval.low,
        map_high=score.interval.high,
        retained=retained,
        retained_low=low,
        retained_high=high,
    )


def _set_mean_under_corruption(run: Run, rows: list[RobustnessRow]) -> None:
    by_corruption: dict[str, list[float]] = {}
    for row in rows:
        if row.map is not None:
            by_corruption.setdefault(row.corruption, []).append(row.map)
    # With any of COCO-C run, mPC is theirs alone, so that it compares with published figures.
    if counted := [name for name in by_corruption if name in COCO_C] or list(by_corruption):
        run.mpc = float(np.mean([np.mean(by_corruption[name]) for name in counted]))
        run.rpc = run.mpc / run.map if run.map else None


def _add_thresholds(results: ResultTables, run: Run, folder: str) -> None:
    _set_thresholds(results, run, CHOOSE_THRESHOLDS.read(folder))


def _add_production(results: ResultTables, run: Run, folder: str) -> None:
    weighted = SCORE_PRODUCTION.read(folder)
    run.production_map = weighted.map
    run.production_map_corrected, run.production_map_low, run.production_map_high = astuple(weighted.interval)


def _add_edge_cases(results: ResultTables, run: Run, folder: str) -> None:
    results.edge_cases[run.key] = SCORE_EDGE_CASES.read(folder).images


# For each rule: what a run lacks if its job fails, and how the job's result is added.
FURTHER = {
    CHOOSE_THRESHOLDS.rule: ("what its thresholds give", _add_thresholds),
    SCORE_PRODUCTION.rule: ("its mAP on production's mix", _add_production),
    SCORE_EDGE_CASES.rule: ("its result on the edge cases", _add_edge_cases),
}


def add_run(results: ResultTables, planned: PlannedRun, jobs: JobOrigins) -> None:
    """A run keeps whatever was measured. Its `status` is that of its accuracy and timing, and of no further job."""
    key, declared = planned.key, planned.declared
    dataset = results.about.datasets[key.dataset]
    protocol = results.about.protocol | msgspec.structs.asdict(dataset.caps)
    run = Run(
        key=key,
        kind=planned.kind,
        licence=declared.licence,
        dataset_sha256=dataset.sha256,
        protocol=json.dumps(protocol),
        task=dataset.task,
    )
    results.runs.append(run)
    if planned.skipped is not None:
        run.status = "skipped"
        run.warn("skipped", planned.skipped)
    if not (planned.score and _is_finished(run, [planned.score, *planned.detections], jobs)):
        return

    score, provenance = SCORE.read(planned.score), _provenance(planned.detections)
    run.images = dataset.images
    if provenance.limits:
        run.protocol = json.dumps(protocol | msgspec.to_builtins(provenance.limits))
    _add_score(results, run, score)
    results.objects[key] = OnDisk(Path(planned.score, OBJECTS))
    results.low_score_objects[key] = OnDisk(Path(planned.score, LOW_SCORE_OBJECTS))
    if run.kind == "model":
        results.matches[key] = OnDisk(Path(planned.score, MATCHES))
    check_declared(run, declared, provenance)
    _set_provenance(run, provenance)
    if planned.timings and _is_finished(run, planned.timings, jobs):
        repeats = [TIME.read(folder) for folder in planned.timings]
        set_timing(run, repeats)
        results.timing_samples[key] = sample_rows(repeats)
    add_loads(results, run, planned.loads, jobs)
    if planned.fp32_score and _has_extra(run, planned.fp32_score, "the loss against fp32", jobs):
        _set_fp32_difference(run, score, SCORE.read(planned.fp32_score))
    for rule, folder in planned.further.items():
        what, add = FURTHER[rule]
        is_told = rule == SCORE_PRODUCTION.rule and dataset.production and dataset.production.failure
        if not is_told and _has_extra(run, folder, what, jobs):
            add(results, run, folder)
    corrupted = [item for item in planned.robustness if _has_extra(run, item.score, f"its mAP under {item.name}", jobs)]
    results.robustness[key] = [_robustness_row(score, item) for item in corrupted]
    _set_mean_under_corruption(run, results.robustness[key])
    if declared.published_map and dataset.is_all_of_val2017:
        check_published(run, declared.published_map, provenance.departure)


def check_declared(run: Run, declared: Declared, provenance: Provenance) -> None:
    in_file, size = provenance.licence, declared.image_size
    run.licence = declared.licence or in_file
    if in_file and name_key(in_file) != name_key(run.licence):
        run.warn("note", f"its file declares the licence {in_file}, where the config gives {run.licence}")
    if size and provenance.has_fixed_size and (fixed := provenance.input_size) != f"{size}x{size}":
        run.warn("image_size", f"`image_size: {size}` was not applied: the model's size is fixed at {fixed}")
    if declared.predates_export:
        run.warn("note", PREDATES_EXPORT)


def check_published(run: Run, published: float, departure: str | None) -> None:
    """`published` is in points, and of boxes. `departure` says how the run's settings differ from the authors'."""
    if run.key.preprocessing != "native" or run.box_map is None:
        return
    run.published_map = published / 100
    if departure:
        run.warn("note", f"not checked against its published {published:.1f}, which used other settings")
    elif abs(run.box_map - run.published_map) > PUBLISHED_WITHIN:
        run.warn(
            "published", f"{points(run.box_map - run.published_map, '+')} points from its published {published:.1f}"
        )


def _unmeasured(trials: Trials, missing: JobFailure) -> Throughput:
    size, workers, (status, note) = trials.batch_size, trials.workers, missing
    rows = [
        ThroughputRow(scenario=scenario, batch_size=size, workers=workers, status=status, note=note)
        for scenario in trials.scenarios
    ]
    cameras = [
        CameraRow(batch_size=size, workers=workers, fps=camera.fps, limit_ms=camera.p95_ms, status=status, note=note)
        for camera in filter(None, [trials.camera])
    ]
    return Throughput(rows, cameras, [])


def most_streams(rows: list[CameraRow]) -> int | None:
    """0 where not one camera held, and None where none was tried."""
    return max((row.streams * bool(row.holds) for row in rows if row.streams), default=None)


def add_loads(results: Tables, run: Run, loads: list[PlannedLoad], jobs: JobOrigins) -> None:
    for load in loads:
        missing = failure_of(load.job, jobs) if load.job else JobFailure("skipped", load.skipped)
        found = _unmeasured(load.trials, missing) if missing else THROUGHPUT.read(load.job)
        results.throughput.setdefault(run.key, []).extend(found.scenarios)
        results.cameras.setdefault(run.key, []).extend(found.cameras)
        if missing and missing.status == "failed":
            run.warn("not_measured", f"its throughput was not fully measured: {missing.reason}")
        for text in found.warnings:
            run.warn("timing", f"under load, {text}")
    run.streams = most_streams(results.cameras.get(run.key, []))

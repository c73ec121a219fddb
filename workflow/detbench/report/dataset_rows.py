"""Gathers what the results say of one dataset, apart from its runs."""

from pathlib import Path

from msgspec.structs import replace

from detbench.data.caps import COCO_CAPS
from detbench.data.dataset import Dataset
from detbench.data.images.image_table import read_images
from detbench.data.splitting.split_memory import Exports, exports_file, recall
from detbench.data.steps import Audit
from detbench.report.about import AuditCounts, DatasetFacts
from detbench.report.manifest import PlannedDataset
from detbench.report.outcomes import Jobs, shortfall
from detbench.report.production_rows import add_production
from detbench.report.rows import LeakageRow, LeakedPairRow, SplitRow
from detbench.report.store import Results
from detbench.scoring.steps import LEAKAGE_GAP


def _counts(audit: Audit) -> AuditCounts:
    return AuditCounts(
        images=audit.images,
        boxes=audit.boxes,
        groups=audit.groups,
        held_out=audit.held_out,
        held_out_sharing_group=audit.held_out_sharing_group,
        held_out_near_duplicates=audit.held_out_near_duplicates,
        held_out_exact_copies=audit.held_out_exact_copies,
        near_duplicates=audit.near_duplicates,
        groups_crossing_splits=len(audit.groups_crossing_splits),
        pairs=len(audit.pairs),
        faults=audit.faults,
        fault_files=audit.fault_files,
    )


def _calibration_note(folder: str | None, scored: Dataset, jobs: Jobs) -> str | None:
    if not folder or shortfall(folder, jobs):
        return None
    contents = {image.sha256 for image in read_images(Path(folder))}
    if not (shared := sum(image.sha256 in contents for image in scored.images)):
        return None
    return f"The `calibration` folder holds {shared:,} of the scored images, so an int8 run may score too high."


def _facts(planned: PlannedDataset, data: Dataset | None, jobs: Jobs) -> DatasetFacts:
    from_config = planned.generated, planned.is_all_of_val2017, planned.split_without_groups
    if data is None:
        return DatasetFacts(*from_config)
    scored, exports = data.scored(), recall(exports_file(planned.name), Exports) if planned.exported else None
    notes = [
        exports.notice if exports else None,
        *data.info.notes,
        _calibration_note(planned.calibration, scored, jobs),
    ]
    return DatasetFacts(
        *from_config,
        notes=[note for note in notes if note],
        split=data.scored_split,
        images=len(scored.images),
        groups=len(set(scored.groups)),
        sha256=data.info.sha256,
        audit=_counts(data.info.audit),
        where=data.info.scope.where,
        score_classes=data.class_names if planned.has_score_classes else [],
        ignored_classes=data.info.ignored_classes,
        is_federated=bool(scored.federated),
        metadata=list(scored.metadata),
        folds=data.fold_count,
        scenes=data.info.audit.scenes.describe() if data.info.audit.scenes else None,
        caps=planned.caps or COCO_CAPS,
    )


def _leakage_row(dataset: str, model: str, folder: str, jobs: Jobs) -> LeakageRow:
    if missing := shortfall(folder, jobs):
        return LeakageRow(dataset, model, note=missing.reason)
    found = LEAKAGE_GAP.read(folder)
    return LeakageRow(dataset, model, found.map_leaky, found.map_grouped, found.gap, found.gap_low, found.gap_high)


def add_dataset(results: Results, planned: PlannedDataset, data: Dataset | None, jobs: Jobs) -> None:
    """`data` is None where the dataset could not be read."""
    name = planned.name
    results.about.datasets[name] = _facts(planned, data, jobs)
    if data is None:
        return
    if planned.production:
        production = add_production(results, name, planned.production, jobs)
        results.about.datasets[name] = replace(results.about.datasets[name], production=production)
    results.splits += [SplitRow(name, image.file, image.group, image.listed_split) for image in data.images]
    results.leaked_pairs += [
        LeakedPairRow(name, pair.file, pair.split, pair.other_file, pair.other_split, pair.similarity, pair.exact)
        for pair in data.info.audit.pairs
    ]
    results.leakage += [_leakage_row(name, model, folder, jobs) for model, folder in planned.leakage.items()]

"""Gathers what the results say of one dataset, apart from its runs."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict, astuple, replace
from numpy.typing import NDArray

from detbench.data.conditions.attributes import image_attributes
from detbench.data.dataset import Dataset
from detbench.data.images.image_table import read_images
from detbench.data.images.rows import ImageRow
from detbench.data.labels.caps import COCO_CAPS
from detbench.data.splitting.split_memory import Exports, exports_file, recall
from detbench.data.steps import Audit
from detbench.engine.failures import JobOrigins, failure_of
from detbench.production.steps import COVERAGE, SAMPLE_PRODUCTION, Coverage
from detbench.results.about import AuditCounts, DatasetFacts, ProductionFacts
from detbench.results.manifest import PlannedDataset, PlannedProduction
from detbench.results.pictures.examples import picture
from detbench.results.pictures.scenes import strip
from detbench.results.rows import (
    Condition,
    CoverageRow,
    LabelsIn,
    LeakageRow,
    LeakedPairRow,
    ProductionImageRow,
    ScoredImageRow,
    SplitRow,
)
from detbench.results.store import ResultTables
from detbench.scoring.statistics.subgroups import label_subgroups
from detbench.scoring.steps import LEAKAGE_GAP

LEAST_ALIKE = 8


def _counts(audit: Audit) -> AuditCounts:
    counted = {"groups_crossing_splits": len(audit.groups_crossing_splits), "pairs": len(audit.pairs)}
    return msgspec.convert(asdict(audit) | counted, AuditCounts)


def _calibration_note(folder: str | None, scored: Dataset, jobs: JobOrigins) -> str | None:
    if not folder or failure_of(folder, jobs):
        return None
    contents = {image.sha256 for image in read_images(Path(folder))}
    if not (shared := sum(image.sha256 in contents for image in scored.images)):
        return None
    return f"The `calibration` folder holds {shared:,} of the scored images, so an int8 run may score too high."


def _facts(planned: PlannedDataset, data: Dataset | None, jobs: JobOrigins) -> DatasetFacts:
    from_config = planned.generated, planned.is_all_of_val2017, planned.split_without_groups
    if data is None:
        return DatasetFacts(*from_config, task=planned.task)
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
        task=planned.task,
        keypoint_sigmas=data.info.skeleton.sigmas,
    )


def _scored_image_rows(name: str, scored: Dataset) -> Iterator[ScoredImageRow]:
    def by_image(image: NDArray[np.intp], values: NDArray) -> dict[int, list[Any]]:
        listed = defaultdict(list)
        for index, value in zip(image.tolist(), values.tolist(), strict=True):
            listed[index].append(value)
        return listed

    truth, attributes, ids = scored.truth, image_attributes(scored), np.arange(1, len(scored.truth) + 1)
    occluded, difficult = (by_image(truth.image[own], ids[own]) for own in (truth.occluded == 1, truth.difficult))
    ignored = by_image(scored.ignored.image, scored.ignored.box)
    checked = by_image(scored.federated.image, scored.federated.label)
    members = {key: by_image(truth.image[own], ids[own]) for key, own in label_subgroups(scored).items()}
    for index, image in enumerate(scored.images):
        subgroups = [Condition(attribute, value) for attribute, own in attributes.items() if (value := own[index])]
        classes = [scored.class_names[label] for label in checked[index] if label >= 0] if index in checked else None
        marked = occluded[index], difficult[index], ignored[index]
        labels = [LabelsIn(*key, own[index]) for key, own in members.items() if index in own]
        yield ScoredImageRow(name, image.file, image.pixels_sha256, subgroups, *marked, classes, labels)


def _leakage_row(dataset: str, model: str, folder: str, jobs: JobOrigins) -> LeakageRow:
    if missing := failure_of(folder, jobs):
        return LeakageRow(dataset, model, note=missing.reason)
    found = LEAKAGE_GAP.read(folder)
    return LeakageRow(dataset, model, found.map_leaky, found.map_grouped, found.gap, found.gap_low, found.gap_high)


def add_dataset(results: ResultTables, planned: PlannedDataset, data: Dataset | None, jobs: JobOrigins) -> None:
    """`data` is None where the dataset could not be read."""
    name = planned.name
    results.about.datasets[name] = _facts(planned, data, jobs)
    if data is None:
        return
    if planned.production:
        production = add_production(results, name, planned.production, jobs)
        results.about.datasets[name] = replace(results.about.datasets[name], production=production)
    results.splits += [SplitRow(name, image.file, image.group, image.listed_split) for image in data.images]
    results.scored_images += _scored_image_rows(name, data.scored())
    results.leaked_pairs += [
        LeakedPairRow(name, pair.file, pair.split, pair.other_file, pair.other_split, pair.similarity, pair.exact)
        for pair in data.info.audit.pairs
    ]
    results.leakage += [_leakage_row(name, model, folder, jobs) for model, folder in planned.leakage.items()]


def _add_pictures(results: ResultTables, name: str, images: list[ImageRow], coverage: Coverage) -> None:
    pairs = sorted(zip(images, coverage.images, strict=True), key=lambda pair: pair[1].similarity)
    for image, found in pairs[:LEAST_ALIKE]:
        results.pictures.append(picture(name, "unlike", image, f"similarity {found.similarity:.2f}"))
    for image, found in sorted(pairs, key=lambda pair: pair[1].label_rank or 0):
        if found.label_rank:
            results.pictures.append(picture(name, "to_label", image, str(found.label_rank)))
    clusters = defaultdict(list)
    for image, found in pairs:
        clusters[found.cluster].append(image)
    for cluster, own in sorted(clusters.items()):
        results.pictures.append(strip(name, "cluster", f"cluster {cluster}", f"{len(own):,} images", own))


def add_production(results: ResultTables, name: str, planned: PlannedProduction, jobs: JobOrigins) -> ProductionFacts:
    if missing := failure_of(planned.coverage, jobs):
        return ProductionFacts(failure=missing.reason)
    sampled, coverage = SAMPLE_PRODUCTION.read(planned.sample), COVERAGE.read(planned.coverage)
    images = read_images(Path(planned.sample))
    results.coverage += [
        CoverageRow(name, f"{share.attribute}: {share.value}", *astuple(share)) for share in coverage.shares
    ]
    results.production_images += [
        ProductionImageRow(name, image.file, *astuple(found))
        for image, found in zip(images, coverage.images, strict=True)
    ]
    _add_pictures(results, name, images, coverage)
    return ProductionFacts(len(images), sampled.frames, coverage.gaps, coverage.shifts, sampled.notes)

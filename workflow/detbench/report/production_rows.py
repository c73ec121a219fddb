"""Gathers what the results say of a dataset's production images."""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import astuple

from detbench.data.images.image_table import read_images
from detbench.data.images.rows import ImageRow
from detbench.production.steps import COVERAGE, SAMPLE_PRODUCTION, Coverage
from detbench.report.about import ProductionFacts
from detbench.report.manifest import PlannedProduction
from detbench.report.outcomes import Jobs, shortfall
from detbench.report.pictures import picture
from detbench.report.rows import CoverageRow, ProductionImageRow
from detbench.report.scene_sheets import strip
from detbench.report.store import Results

LEAST_ALIKE = 8


def _add_pictures(results: Results, name: str, images: list[ImageRow], coverage: Coverage) -> None:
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


def add_production(results: Results, name: str, planned: PlannedProduction, jobs: Jobs) -> ProductionFacts:
    if missing := shortfall(planned.coverage, jobs):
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

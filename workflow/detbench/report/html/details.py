"""All that the page's folded sections draw, for one dataset."""

import itertools
from collections import Counter
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from detbench.report.findings import Findings
from detbench.report.html import shapes
from detbench.report.html.drawing import svg_path
from detbench.report.html.membership import Membership
from detbench.report.html.objects import ListedObjects
from detbench.report.html.pairs import pairs
from detbench.report.load_section import load_section
from detbench.results.glossary import subgroup_in_words
from detbench.results.keys import RunKey
from detbench.results.rows import GalleryRow, PictureRow
from detbench.results.store import ResultTables
from detbench.results.wording import subgroup_name
from detbench.scoring.errors.error_types import TYPES
from detbench.scoring.errors.objects import OUTCOMES
from detbench.scoring.rows import ConfusionRow

MOST_BOXES, CLASSES_CONFUSED, MOST_MARKS = 350_000, 10, 300
MOST_LABEL_ERRORS, MOST_LEAKED_PAIRS = 50_000, 200


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 5)


def _confusion(rows: list[ConfusionRow], numbers: Mapping[str, int]) -> shapes.Confusion:
    """Of the classes that are most often taken for another, and then of those with most other mistakes."""
    swapped, wrong = Counter[str](), Counter[str]()
    for row in rows:
        names = [name for name in (row.true_class, row.predicted_class) if name is not None]
        is_mistake = row.true_class != row.predicted_class
        wrong.update(dict.fromkeys(names, row.count * is_mistake))
        swapped.update(dict.fromkeys(names, row.count * is_mistake * (len(names) == 2)))
    shown = sorted(wrong, key=lambda name: (-swapped[name], -wrong[name]))[:CLASSES_CONFUSED]
    places: dict[str | None, int] = {**{name: place for place, name in enumerate(shown)}, None: len(shown) + 1}
    counts = np.zeros((len(shown) + 2, len(shown) + 2), int)
    for row in rows:
        counts[places.get(row.true_class, len(shown)), places.get(row.predicted_class, len(shown))] += row.count
    return shapes.Confusion([numbers[name] for name in shown], counts.tolist())


def _run_details(
    results: ResultTables, key: RunKey, numbers: Mapping[str, int], objects: ListedObjects, images: int
) -> shapes.RunDetails:
    """Format version 1 lists no objects, so its counts are those that it stored."""
    errors = results.errors.get(key, [])
    counts = objects.errors.get(key, [row.count for row in errors])
    classes = sorted(results.per_class.get(key, ()), key=lambda row: numbers[row.class_name])
    curves = [row.pr_curve for row in classes if row.pr_curve]
    return shapes.RunDetails(
        classes=[shapes.ClassFigures(*map(_rounded, (row.ap, row.precision, row.recall))) for row in classes],
        subgroups=results.subgroups.get(key, []),
        curve=np.mean(curves, axis=0).round(4).tolist() if curves else [],
        errors=[replace(row, count=count) for row, count in zip(errors, counts, strict=False)],
        missed=sum(round(row.boxes * (1 - (row.recall or 0.0))) for row in classes),
        confusion=_confusion(objects.confusion.get(key, results.confusion.get(key, [])), numbers),
        robustness=results.robustness.get(key, []),
        folds=results.folds.get(key, []),
        throughput=results.throughput.get(key, []),
        cameras=results.cameras.get(key, []),
        objects=objects.of_run(key, images),
    )


def _labels(row: GalleryRow, numbers: Mapping[str, int]) -> list[shapes.Label]:
    return [
        shapes.Label(
            numbers[own.class_name],
            *(round(own.x), round(own.y), round(own.width), round(own.height)),
            *(own.label_id, own.counted, own.subgroups, svg_path(shape) if shape else ""),
        )
        for own, shape in itertools.zip_longest(row.labels, row.shapes or ())
    ]


def _picture(row: PictureRow) -> shapes.Picture:
    panels = []
    for panel, outcomes in zip(row.panels, row.outcomes or [[]] * len(row.panels), strict=True):
        marks = [
            shapes.JudgedBox(outcomes[place] if outcomes else "label" if box.score is None else "detection", box)
            for place, box in enumerate(panel.boxes[:MOST_MARKS])
        ]
        rest = f" ({MOST_MARKS} of its {len(panel.boxes):,} boxes)" if len(panel.boxes) > MOST_MARKS else ""
        panels.append(shapes.Panel(panel.title + rest, marks))
    return shapes.Picture(row.section, row.caption, shapes.Photo(row.file, row.width, row.height, row.jpeg), panels)


def details(results: ResultTables, name: str, findings: Findings) -> tuple[shapes.Details, shapes.Photos]:
    scored = [run for run in findings.runs if run.map is not None]
    # Every scored run has the same classes and subgroups.
    subgroups = [row for run in scored[:1] for row in results.subgroups.get(run.key, ())]
    classes = sorted((row for run in scored[:1] for row in results.per_class[run.key]), key=lambda row: -row.boxes)
    numbers = {row.class_name: number for number, row in enumerate(classes)}
    gallery = [row for row in results.gallery if row.dataset == name]
    conf, keys = float(results.about.protocol["conf_speed"] or 0), [run.key for run in scored]
    membership = Membership(gallery, [row for row in results.scored_images if row.dataset == name])
    parts = [
        shapes.Part(subgroup_name(row.attribute, row.value), subgroup_in_words(row.attribute, row.value), row.boxes)
        for row in subgroups
    ]
    objects = ListedObjects(membership, len(gallery), list(numbers), [part.key for part in parts], conf)
    objects.read(results, keys)
    gallery = gallery[: objects.images_within(MOST_BOXES // len(results.about.datasets))]
    errors = [row for row in results.label_errors if row.dataset == name]
    leaked = [row for row in results.leaked_pairs if row.dataset == name]
    figures = shapes.Details(
        classes=[shapes.Part(row.class_name, row.class_name, row.boxes) for row in classes],
        subgroups=parts,
        runs=[_run_details(results, key, numbers, objects, len(gallery)) for key in keys],
        pairs=pairs(
            results,
            scored,
            [(None, row.class_name) for row in classes],
            [(row.attribute, row.value) for row in subgroups],
            objects.found,
        ),
        thresholds=objects.thresholds,
        speed_step=objects.thresholds.index(conf),
        outcomes=list(OUTCOMES),
        error_types=list(TYPES),
        label_subgroups=membership.of_labels,
        labels=[_labels(row, numbers) for row in gallery],
        label_errors=errors[:MOST_LABEL_ERRORS],
        label_error_count=len(errors),
        leaked_pairs=leaked[:MOST_LEAKED_PAIRS],
        leaked_pair_count=len(leaked),
        pairs_with_train=sum(row.other_split == "train" for row in leaked),
        leakage=findings.leakage,
        coverage=findings.coverage,
        load=load_section(results, name),
    )
    words = {part.key: part.name for part in parts}
    photos = [
        shapes.Photo(
            row.file,
            row.width,
            row.height,
            row.jpeg,
            row.crops,
            row.subgroups,
            [words.get(key, key) for key in row.subgroups],
        )
        for row in gallery
    ]
    return figures, shapes.Photos(photos, [_picture(row) for row in results.pictures if row.dataset == name])

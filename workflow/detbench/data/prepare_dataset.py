"""Step: read a dataset's labels and metadata, group and split its images, and audit the split."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import Skip, UserError, examples
from detbench.data.auditing.audit import audit_split
from detbench.data.auditing.duplicates import THRESHOLD
from detbench.data.auditing.faults import describe_faults, repeats_note
from detbench.data.boxes import Truth
from detbench.data.conditions.attributes import unclear_columns
from detbench.data.dataset import Dataset
from detbench.data.fingerprints import with_fingerprints
from detbench.data.images.image_table import ImageIndex, read_images, read_thumbnails, write_thumbnails
from detbench.data.images.rows import ImageRow
from detbench.data.labels.caps import Density
from detbench.data.labels.rules import check_limits, clean, density, distinct, scored_and_ignored, unscored_boxes
from detbench.data.labels.shapes import Shaping, with_shapes
from detbench.data.labels.skeleton import Skeleton
from detbench.data.metadata.table import Metadata, column_values, read_metadata
from detbench.data.readers import READERS, format_of, survey
from detbench.data.readers.layout import Entry, Labels, Survey
from detbench.data.readers.unread_files import find_unread_files, sharing_a_stem
from detbench.data.sources.locations import localise
from detbench.data.sources.source_files import SourceFiles
from detbench.data.splitting.folds import FOLD_NAMES, fold_number
from detbench.data.splitting.grouping import Grouping
from detbench.data.splitting.groups import key_values
from detbench.data.splitting.lasting_split import remembered_split
from detbench.data.splitting.scope import choose_scope, scope_notes, why_nothing_is_kept
from detbench.data.splitting.split_file import read_split_file
from detbench.data.splitting.split_memory import UNUSED
from detbench.data.splitting.splits import Split, Splitter
from detbench.data.steps import FIND_SCENES, ListedImage, Prepared, PrepareSettings, Scenes, Source
from detbench.engine.receipts import as_planned
from detbench.geometry.tasks import SHAPE_NAMES


def _metadata(source: Source, listed: list[Entry], files: list[str]) -> Metadata:
    """Read against every image, so that the rows of those outside a `limit` are not taken for a title."""
    if not source.metadata:
        return {}
    position = {entry.file: index for index, entry in enumerate(listed)}
    columns = read_metadata(Path(source.metadata), list(position), source.metadata_encoding or source.encoding)
    return {name: [values[position[file]] for file in files] for name, values in columns.items()}


def _strata(truth: Truth, class_names: list[str], metadata: Metadata, columns: list[str]) -> tuple[NDArray, NDArray]:
    image, stratum = truth.image.tolist(), [f"class {class_names[label]}" for label in truth.label]
    for column in columns:
        values = column_values(metadata, column)
        image += range(len(values))
        stratum += [f"column {column} {value}" for value in values]
    return np.array(image, np.intp), np.array(stratum)


def _listed_split(path: Path, listed: list[Entry], files: list[str]) -> Split:
    """As the file has it. An image that it lacks may have been trained on, so it is not scored."""
    position = {entry.file: index for index, entry in enumerate(listed)}
    found = read_split_file(path, list(position))
    splits = [found.splits[position[file]] for file in files]
    if not {"val", "test", *FOLD_NAMES} & set(splits):
        raise UserError(f"{path} puts no image of this dataset in `val` or `test`. Give the file of its own split.")
    unlisted = [file for file, split in zip(files, splits, strict=True) if not split]
    notes = [f"Images with no split in {path.name} are not scored: {examples(unlisted, 3)}."] if unlisted else []
    groups = [found.groups[position[file]] or file for file in files]
    return Split(groups, [split or UNUSED for split in splits], notes)


def _split(
    index: ImageIndex,
    listed: list[Entry],
    keys: list[list[str]],
    labels: Labels,
    metadata: Metadata,
    settings: PrepareSettings,
    scenes: Scenes | None,
) -> tuple[Split, Grouping]:
    """Read from a file, assigned by shares, or else as the images have it."""
    basis, files = settings.basis, [image.file for image in index.rows]
    similarity = basis.near_duplicate_similarity or THRESHOLD
    if basis.split_file:
        split = _listed_split(Path(basis.split_file), listed, files)
        grouping = Grouping(index, [*keys, split.groups], split.splits, similarity, scenes)
        return replace(split, groups=grouping.groups(np.array(split.splits) != UNUSED)), grouping
    own_splits = [image.split for image in index.rows]
    grouping = Grouping(index, keys, own_splits, similarity, scenes)
    if not basis.fractions:
        return Split(grouping.groups(), own_splits), grouping
    splitter = Splitter(
        basis.fractions, *_strata(labels.truth, labels.class_names, metadata, basis.stratify), basis.seed
    )
    if settings.memory:
        return remembered_split(grouping, splitter, Path(settings.memory)), grouping
    groups = grouping.groups()
    return Split(groups, splitter.assign(files if settings.by_frame else groups)), grouping


def _by_split(images: list[ImageRow]) -> dict[str, list[ListedImage]]:
    by_split = defaultdict(list)
    for image in images:
        by_split[image.split].append(ListedImage(image.file, image.pixels_sha256))
    return dict(by_split)


def _fault_files(
    images: list[ImageRow], truth: Truth, source: Source, found: Survey, as_given: bool
) -> dict[str, list[str]]:
    unread = find_unread_files(source, found)
    with_boxes = {images[index].given_split for index in np.unique(truth.image).tolist()}
    is_split = as_given and any(image.given_split for image in images)
    return {
        "images_in_boxless_splits": [image.file for image in images if image.given_split not in with_boxes],
        "images_sharing_a_stem": sharing_a_stem(found.images),
        "unread_label_files": unread.label_files,
        "images_left_out": unread.images,
        "images_in_no_split": [image.file for image in images if is_split and not image.given_split],
    }


def prepare(index: ImageIndex, settings: PrepareSettings, scenes: Scenes | None = None) -> Dataset:
    """The source's files must be on this machine."""
    source, basis = settings.source, settings.basis
    files, listed = [image.file for image in index.rows], (found := survey(source)).images
    as_read = READERS[format_of(source)].read_labels(source, index.rows)
    class_settings = settings.classes, settings.score_classes, settings.ignore_classes
    check_limits(scored_and_ignored(as_read, *class_settings)[0], index.rows, source)
    labels = clean(as_read, sizes := np.array([(image.width, image.height) for image in index.rows]))
    scored, ignored_classes, ignored = scored_and_ignored(labels, *class_settings)
    scored = with_shapes(
        scored, Shaping(source.task, sizes, files, settings.skeleton, settings.as_pycocotools), source.name
    )
    once = distinct(scored.truth)  # after renaming, which may merge two labels of one object
    repeats, metadata = len(scored.truth) - len(once), _metadata(source, listed, files)

    keys = [key_values(key, files, metadata) for key in basis.group_by if not key.scenes]
    split, grouping = _split(index, listed, keys, labels, metadata, settings, scenes)
    images = [
        msgspec.structs.replace(image, group=group, split="all" if part in FOLD_NAMES else part, fold=fold_number(part))
        for image, group, part in zip(index.rows, split.groups, split.splits, strict=True)
    ]
    audit = audit_split(
        images,
        keys,
        grouping.duplicates,
        as_given=not (basis.fractions or basis.split_file),
        boxes=len(as_read.truth),
        faults=scored.faults + Counter(repeated_boxes=repeats),
        fault_files=_fault_files(index.rows, labels.truth, source, found, basis.split == "given"),
        scenes=scenes,
    )
    used = set(files)
    info = Prepared(
        class_names=scored.class_names,
        category_ids=scored.category_ids,
        by_split=_by_split(images),
        scope=choose_scope(files, [image.split for image in images], metadata, settings.score_split, settings.where),
        unsampled=[name for entry in listed if entry.file not in used for name in (entry.source_id, entry.file)],
        audit=msgspec.structs.replace(audit, notes=scored.notes),
        notes=[],
        sha256="",
        training_sha256="",
        content_sha256="",
        ignored_classes=ignored_classes,
        density=Density() if settings.as_pycocotools else density(labels.truth, once.boxes_alone()),
        task=source.task,
        skeleton=scored.skeleton if source.task == "pose" else Skeleton(),
    )
    truth = scored.truth if settings.as_pycocotools else once
    unscored = unscored_boxes(labels, settings.classes, scored.class_names)
    dataset = Dataset(images, truth, scored.class_names, metadata, info, scored.federated, ignored, unscored)
    notes = [*scope_notes(dataset), *scored.notes, *split.notes, *unclear_columns(metadata)]
    notes += [repeats_note(repeats, are_kept=settings.as_pycocotools)] if repeats else []
    notes += [scenes.summary.describe()] if scenes and not scenes.summary.is_clear else []
    return with_fingerprints(replace(dataset, info=msgspec.structs.replace(info, notes=notes)))


def _why_nothing_is_scored(dataset: Dataset) -> str | None:
    if dataset.scored_split not in dataset.splits:
        return (
            "`split: given`, but the dataset has no val or test split. Remove `split`, or give fractions "
            "such as {train: 0.8, test: 0.2}."
        )
    if not dataset.is_scored.any():
        return why_nothing_is_kept(dataset)
    if not dataset.scored().truth.counted.any():
        audit = dataset.info.audit
        faults = "".join(f"Found {fault}. " for fault in describe_faults(audit.faults, audit.fault_files))
        return (
            f"the scored images ({dataset.scored_split}) hold no {SHAPE_NAMES[dataset.info.task]}. {faults}"
            "Check `format`, `split`, `score_split`, `where`, `score_classes` and `ignore_classes`."
        )
    return None


def scorable(dataset: Dataset, needs_boxes: bool = True, by_frame: bool = False) -> Dataset:
    """An error where a figure would mean nothing."""
    if twins := dataset.info.audit.fault_files.get("images_sharing_a_stem"):
        raise UserError(
            f"{examples(twins, 4)} differ only in their suffix, so one label file fits several. "
            "Remove or rename those that it does not label."
        )
    if needs_boxes and (reason := _why_nothing_is_scored(dataset)):
        # A split by frame only serves the leakage gap, and may by chance hold none of a narrow `where`.
        raise (Skip if by_frame else UserError)(reason)
    return dataset


def run(
    output: Path, settings: PrepareSettings, *, images: Path, fetched: Path | None = None, scenes: Path | None = None
) -> Prepared:
    index = ImageIndex(read_images(images), read_thumbnails(images))
    local = msgspec.structs.replace(settings, source=localise(settings.source, fetched))
    source, split_file = settings.source, settings.basis.split_file
    with as_planned(source.name, lambda hashes: SourceFiles(source, hashes).labels(split_file)):
        dataset = prepare(index, local, FIND_SCENES.read(scenes) if scenes else None)
    scorable(dataset, settings.needs_boxes, settings.by_frame)
    dataset.save_tables(output)
    write_thumbnails(output, index.thumbnails)
    return dataset.info

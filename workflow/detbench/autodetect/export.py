"""A first look at an export that has no config yet: its format, splits and metadata, and a sample of its images."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from detbench.autodetect.groups import MetadataFile, find_metadata, propose_groups
from detbench.base.errors import UserError, examples
from detbench.base.urls import hide_secrets, is_url
from detbench.data.dataset import Dataset
from detbench.data.images.check_images import index_entries
from detbench.data.labels.skeleton import Skeleton
from detbench.data.prepare_dataset import prepare, scorable
from detbench.data.readers import READERS, format_of, survey, unknown_format
from detbench.data.readers.layout import SPLIT_WORDS, Entry, Survey
from detbench.data.readers.unread_files import find_unread_files
from detbench.data.sources.fetch import fetch_all
from detbench.data.sources.locations import data_dir
from detbench.data.sources.source_files import select_images
from detbench.data.steps import PrepareSettings, Source, SplitBasis
from detbench.geometry.tasks import Task
from detbench.models.sources.hub import SCHEME
from detbench.storage.documents import UTF_8

IMAGES_READ = 300


class NoLabels(UserError):
    """It holds images, and nothing that may be their labels."""


def located(place: str | os.PathLike[str]) -> str:
    """An absolute path, or the address as it is."""
    text = os.fspath(place)
    return text if is_url(text) or text.startswith(SCHEME) else os.path.abspath(text)


@dataclass(frozen=True)
class FirstLook:
    """`path` is where the export lies on this machine, unpacked.

    `sample` holds at most `IMAGES_READ` of the `images`. They are in the export's own splits if it `has_own_split`,
    which means a training split and a held-out one, and otherwise in `all`. `score_split` is set where the split that
    would be scored by default has no boxes.
    """

    path: Path
    format: str
    encoding: str
    has_own_split: bool
    images: list[Entry]
    sample: Dataset
    metadata: MetadataFile | None
    refused_metadata: list[str]
    score_split: str | None = None

    def whole(self, task: Task = "detect", split: str | None = None, sigmas: Sequence[float] = ()) -> Dataset:
        """As the config that `init` proposes would prepare it. `split` is the one to score."""
        if split and (split := SPLIT_WORDS.get(split.strip().lower(), split)) not in ("train", "val", "test", "all"):
            raise UserError(f"there is no split `{split}`. Give train, val, test or all.")
        is_split = split != "all" and bool(self.has_own_split or split)
        rule, table = propose_groups([entry.file for entry in self.images], self.metadata), self.metadata
        source = Source(
            self.format, str(self.path), metadata=str(table.path) if table else None, encoding=self.encoding
        )
        source = replace(source, pixel_range=self.sample.pixel_range, task=task)
        settings = PrepareSettings(
            source,
            SplitBasis("given" if is_split else None, group_by=[rule] if rule else []),
            score_split=split or self.score_split,
            skeleton=Skeleton(sigmas=list(sigmas)),
        )
        return scorable(prepare(index_entries(source, self.images, is_split), settings))

    def trial_images(self) -> Dataset:
        """Labelled images to try a model on. They are scored ones only where the sample has no others."""
        sample = self.sample
        is_labelled = np.isin(np.arange(len(sample.images)), sample.truth.image[sample.truth.counted])
        unscored = is_labelled & ~sample.is_scored
        return sample.where(unscored if unscored.any() else is_labelled)


def _sampled(found: Survey, by_split: bool) -> list[Entry]:
    """As many of each split, so that a small one is not missed."""
    splits = defaultdict(list)
    for entry in found.images:
        splits[entry.given_split if by_split else None].append(entry)
    chosen = {entry for own in splits.values() for entry in select_images(own, IMAGES_READ // len(splits), seed=0)}
    return [entry for entry in found.images if entry in chosen]


def _no_boxes(location: str, format: str, unread: list[str]) -> UserError:
    files = f" These were not read: {examples(unread, 3)}." if unread else ""
    return UserError(f"{hide_secrets(location)} holds no boxes, read as {format}.{files} Give a labelled export.")


def look_at(location: str, encoding: str = UTF_8, task: Task = "detect") -> FirstLook:
    """`location` is the absolute path of a folder, file or archive, or a URL."""
    source = Source(path=location, encoding=encoding, task=task)
    source = replace(source, **fetch_all(source, data_dir()))
    path, format = Path(source.path or location), format_of(source)
    source = replace(source, format=format)
    if not READERS[format].has_labels:
        unread = find_unread_files(source, Survey([], [])).label_files
        error = unknown_format(hide_secrets(location), unread)
        raise error if unread or not survey(source).images else NoLabels(str(error))
    found = survey(source)
    given = {entry.given_split for entry in found.images}
    has_own_split = "train" in given and bool(given & {"val", "test"})
    metadata, refused = find_metadata(path, found, encoding)
    index = index_entries(source, _sampled(found, has_own_split), has_own_split, finds_range=True)
    settings = PrepareSettings(source, SplitBasis("given" if has_own_split else None))
    sample = prepare(index, settings)
    if not len(sample.truth) and len(index.rows) == len(found.images):
        unread = sample.info.audit.fault_files.get("unread_label_files", [])
        raise _no_boxes(location, format, unread)
    # Benchmarks often withhold the labels of their test split.
    score_split = "val" if not len(sample.scored().truth) and len(sample.part("val").truth) else None
    if score_split:
        sample = prepare(index, replace(settings, score_split=score_split))
    return FirstLook(path, format, encoding, has_own_split, found.images, sample, metadata, refused, score_split)

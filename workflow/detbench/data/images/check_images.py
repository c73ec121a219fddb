"""Step: check every image of a dataset, and keep what later steps need to know of its pixels."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import PIL.Image
from msgspec.structs import replace
from numpy.typing import NDArray

from detbench.base.errors import UserError, examples
from detbench.base.processes.cpus import job_threads
from detbench.base.progress import track
from detbench.data.images.depth import Spread, as_setting, needs_range, range_of, spread_of
from detbench.data.images.image_table import ImageIndex, write_images, write_thumbnails
from detbench.data.images.pixels import decode, to_image
from detbench.data.images.rows import FULL_16_BITS, ImageRow, PixelRange
from detbench.data.images.sharpness import sharpness
from detbench.data.images.thumbnails import thumbnail
from detbench.data.readers import READERS, format_of, survey
from detbench.data.readers.cached_images import cache_folder
from detbench.data.readers.layout import Entry
from detbench.data.sources.locations import localise
from detbench.data.sources.source_files import SourceFiles, select_images
from detbench.data.splitting.split_memory import UNUSED
from detbench.data.steps import CheckedImages, CheckSettings, Source
from detbench.engine.hashes import changed_during_run
from detbench.engine.receipts import as_planned, depend_on

MAX_PIXELS = 200_000_000
SHARPNESS_SIZE = 256
# What files that are whole, but no use as they are, hold near their start.
SIGNS = {
    b"ftyphei": "a HEIC image: convert it to JPEG or PNG",
    b"ftypmif1": "a HEIF image: convert it to JPEG or PNG",
    b"ftypjxl ": "a JPEG XL image: convert it to JPEG or PNG",
    b"DICM": "a DICOM file: convert it to 16-bit PNG",
    b"git-lfs": "a Git LFS pointer: run `git lfs pull`",
}


class Inspected(NamedTuple):
    """Only an image deeper than 8 bits has a `spread`."""

    row: ImageRow
    thumbnail: bytes
    spread: Spread | None


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Our own limit gives a clearer message. Pillow's is put back, since the process may be a user's."""
    limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = limit


def _whole_kind(content: bytes, path: str) -> str | None:
    """What the file is, if Pillow knows. It refuses cut files, whose missing part OpenCV would fill with grey."""
    try:
        image = PIL.Image.open(io.BytesIO(content))
    except (OSError, SyntaxError, ValueError, ImportError):  # Ultralytics makes Pillow try a HEIF plug-in too
        return None
    if image.width * image.height > MAX_PIXELS:
        raise UserError(f"{path} is over the limit of {MAX_PIXELS:,} pixels (tile or shrink it)")
    try:
        image.draft(None, (1, 1))
        image.load()
    except (OSError, SyntaxError, ValueError, RuntimeError) as error:
        raise UserError(f"{path} is truncated or damaged") from error
    return image.format


def _decoded(content: bytes, path: str) -> NDArray:
    kind = _whole_kind(content, path)
    try:
        return decode(content, path)
    except UserError:
        known = next((words for sign, words in SIGNS.items() if sign in content[:132]), None)
        other = f"a kind of {kind} image that OpenCV does not read: convert it to PNG" if kind else None
        raise UserError(f"{path} is {known or other or 'truncated, or is no image of a type that is read'}") from None


def _inspect(entry: Entry, given: bool, pixel_range: PixelRange) -> Inspected | str:
    """Or what is wrong with the image."""
    try:
        content = Path(entry.path).read_bytes()
        values = _decoded(content, entry.path)
    except FileNotFoundError:
        is_link = os.path.islink(entry.path)
        return f"{entry.path} {f'links to {os.readlink(entry.path)}, which ' if is_link else ''}is missing"
    except OSError as error:
        return f"{entry.path} cannot be opened ({error.strerror})"
    except UserError as error:
        return str(error)
    grey, is_deep = cv2.cvtColor(to_image(values, pixel_range), cv2.COLOR_BGR2GRAY), values.dtype != "uint8"
    height, width = grey.shape
    scale = min(1, SHARPNESS_SIZE / max(height, width))
    small = cv2.resize(
        grey, (max(1, round(width * scale)), max(1, round(height * scale))), interpolation=cv2.INTER_AREA
    )
    row = ImageRow(
        file=entry.file,
        path=entry.path,
        width=width,
        height=height,
        sha256=hashlib.sha256(content).hexdigest(),
        split=(entry.given_split or UNUSED) if given else "all",
        source_id=entry.source_id,
        given_split=entry.given_split,
        label_file=entry.label_file,
        in_given_train=entry.in_given_train,
        brightness=float(small.mean()),
        sharpness=sharpness(small),
        pixel_range=(float(pixel_range[0]), float(pixel_range[1])) if is_deep else None,
    )
    return Inspected(row, thumbnail(small).tobytes(), spread_of(values) if is_deep else None)


@contextmanager
def inspecting_once() -> Iterator[None]:
    """For a command that looks at a sample and then at all. A file that changes in between fails its step."""
    global _inspector
    _inspector = cache(_inspect)
    try:
        yield
    finally:
        _inspector = _inspect


_inspector: Callable[[Entry, bool, PixelRange], Inspected | str] = _inspect


def inspect_entries(
    entries: list[Entry], pixel_range: PixelRange | None, given: bool = False, finds_range: bool = False
) -> list[Inspected | str]:
    """Images that need a `pixel_range` and have none are an error, unless it `finds_range`."""
    with _without_pillows_limit(), ThreadPoolExecutor(job_threads()) as pool:
        each = pool.map(lambda entry: _inspector(entry, given, pixel_range or FULL_16_BITS), entries)
        results = list(track(each, len(entries), "images"))
    deep = {found.row.path: found.spread for found in results if isinstance(found, Inspected) and found.spread}
    if pixel_range or not needs_range([*deep.values()]):
        return results
    if finds_range:
        return inspect_entries(entries, range_of([*deep.values()]), given)
    raise UserError(
        f"{len(deep):,} images, such as {next(iter(deep))}, are deeper than 8 bits, and do not say which values are "
        f"black and white. Set the dataset's `pixel_range` to the one that the models were trained with. "
        f"Their values suggest `{as_setting(range_of([*deep.values()]))}`."
    )


def index_entries(source: Source, entries: list[Entry], given: bool, finds_range: bool = False) -> ImageIndex:
    if held := [entry for entry in entries if entry.held_in]:
        READERS[format_of(source)].obtain_images(source, held)
    results = inspect_entries(entries, source.pixel_range, given, finds_range)
    if faults := [result for result in results if isinstance(result, str)]:
        raise UserError(
            f"{len(faults)} of {len(entries)} images cannot be used: {examples(faults)}. "
            "Replace them, or remove them from the labels."
        )
    checked = [result for result in results if isinstance(result, Inspected)]
    return ImageIndex([found.row for found in checked], [found.thumbnail for found in checked])


def index_images(settings: CheckSettings, finds_range: bool = False) -> ImageIndex:
    """The source's files must be on this machine."""
    entries = select_images(survey(settings.source).images, settings.limit, settings.seed)
    return index_entries(settings.source, entries, settings.given, finds_range)


def run(output: Path, settings: CheckSettings, *, fetched: Path | None = None) -> CheckedImages:
    source, cached = settings.source, cache_folder()
    with as_planned(
        source.name, lambda hashes: SourceFiles(source, hashes).images(settings.limit, settings.seed)
    ) as now:
        index = index_images(replace(settings, source=localise(source, fetched)))
    for row in index.rows:
        if fetched or Path(row.path).is_relative_to(cached):  # these were not there when the job was planned
            depend_on(row.path, row.sha256)
        elif now and now.of(row.path) != row.sha256:  # as when a folder was swapped for another, and back
            raise changed_during_run(row.path)
    write_images(output, index.rows)
    write_thumbnails(output, index.thumbnails)
    return CheckedImages(len(index.rows))

"""Step: check every image of a dataset, and keep what later steps need to know of its pixels."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import PIL.Image
from msgspec.structs import replace

from detbench.base.cpus import job_threads
from detbench.base.digests import file_sha256
from detbench.base.errors import UserError, examples
from detbench.base.progress import track
from detbench.data.images.image_table import ImageIndex, write_images, write_thumbnails
from detbench.data.images.pixels import read_image
from detbench.data.images.rows import ImageRow
from detbench.data.images.selection import select_images
from detbench.data.images.sharpness import sharpness
from detbench.data.images.thumbnails import thumbnail
from detbench.data.readers import READERS, format_of, survey
from detbench.data.readers.cached_images import cache_folder
from detbench.data.readers.layout import Entry
from detbench.data.sources.locations import localise
from detbench.data.splitting.split_memory import UNUSED
from detbench.data.steps import CheckedImages, CheckSettings, Source
from detbench.jobs.receipts import depend_on

MAX_PIXELS = 200_000_000
SHARPNESS_SIZE = 256


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Our own limit gives a clearer message. Pillow's is put back, since the process may be a user's."""
    limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = limit


def _check_whole(path: str) -> None:
    """OpenCV fills the missing part of some cut files with grey, where Pillow refuses them."""
    with PIL.Image.open(path) as image:
        if image.width * image.height > MAX_PIXELS:
            raise UserError(f"{path} is over the limit of {MAX_PIXELS:,} pixels (tile or shrink it)")
        image.draft(None, (1, 1))
        image.load()


def _inspect(entry: Entry, given: bool) -> tuple[ImageRow, bytes] | str:
    """The image's row and thumbnail, or what is wrong with it."""
    try:
        _check_whole(entry.path)
        grey = cv2.cvtColor(read_image(entry.path), cv2.COLOR_BGR2GRAY)
    except FileNotFoundError:
        return f"{entry.path} is missing"
    except UserError as error:
        return str(error)
    except (OSError, SyntaxError, ValueError, ImportError):  # Ultralytics makes Pillow try a HEIF plug-in too
        return f"{entry.path} is truncated or is not an image"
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
        sha256=file_sha256(Path(entry.path)),
        split=(entry.given_split or UNUSED) if given else "all",
        source_id=entry.source_id,
        given_split=entry.given_split,
        label_file=entry.label_file,
        in_given_train=entry.in_given_train,
        brightness=float(small.mean()),
        sharpness=sharpness(small),
    )
    return row, thumbnail(small).tobytes()


def inspect_entries(entries: list[Entry], given: bool = False) -> list[tuple[ImageRow, bytes] | str]:
    with _without_pillows_limit(), ThreadPoolExecutor(job_threads()) as pool:
        return list(track(pool.map(lambda entry: _inspect(entry, given), entries), len(entries), "images"))


def index_entries(source: Source, entries: list[Entry], given: bool) -> ImageIndex:
    if held := [entry for entry in entries if entry.held_in]:
        READERS[format_of(source)].obtain_images(source, held)
    results = inspect_entries(entries, given)
    if faults := [result for result in results if isinstance(result, str)]:
        raise UserError(
            f"{len(faults)} of {len(entries)} images cannot be used: {examples(faults)}. "
            "Replace them, or remove them from the labels."
        )
    checked = [result for result in results if not isinstance(result, str)]
    return ImageIndex([row for row, _ in checked], [small for _, small in checked])


def index_images(settings: CheckSettings) -> ImageIndex:
    """The source's files must be on this machine."""
    entries = select_images(survey(settings.source).images, settings.limit, settings.seed)
    return index_entries(settings.source, entries, settings.given)


def run(output: Path, settings: CheckSettings, *, fetched: Path | None = None) -> CheckedImages:
    index = index_images(replace(settings, source=localise(settings.source, fetched)))
    cache = cache_folder()
    for row in index.rows:
        if fetched or Path(row.path).is_relative_to(cache):  # these were not there when the job was planned
            depend_on(row.path, row.sha256)
    write_images(output, index.rows)
    write_thumbnails(output, index.thumbnails)
    return CheckedImages(len(index.rows))

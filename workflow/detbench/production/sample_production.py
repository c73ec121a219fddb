"""Step: draw a seeded sample of production's images and video frames."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
from msgspec.structs import replace

from detbench.base.digests import seeded_order
from detbench.base.errors import UserError, examples
from detbench.base.progress import track
from detbench.data.images.check_images import inspect_entries
from detbench.data.images.frames import VIDEO_SUFFIXES
from detbench.data.images.image_table import write_images
from detbench.data.metadata.table import Metadata, read_metadata
from detbench.data.readers.layout import IMAGE_SUFFIXES, Entry
from detbench.engine.hashes import FileHashes, unchanged
from detbench.engine.receipts import depend_on
from detbench.production.steps import Sampled, SampleSettings
from detbench.storage.folders import children, files_under

MOST_IMAGES = 1000
FRAMES_A_SECOND = 2


class _Frame(NamedTuple):
    """`number` is None for an image file."""

    file: str
    number: int | None = None

    @property
    def name(self) -> str:
        return self.file if self.number is None else f"{self.file}#frame={self.number}"


def _files(path: Path) -> dict[str, Path]:
    if not path.exists():
        raise UserError(f"`production`: {path} does not exist. Paths are relative to the config file.")
    files = (
        {file.relative_to(path).as_posix(): file for file in files_under(path)} if path.is_dir() else {path.name: path}
    )
    return {name: file for name, file in files.items() if file.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES}


def _frames(name: str, path: Path) -> list[_Frame]:
    """A video that cannot be opened gets one frame, which is then found unreadable."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return [_Frame(name)]
    video = cv2.VideoCapture(str(path))
    count, rate = int(video.get(cv2.CAP_PROP_FRAME_COUNT)), video.get(cv2.CAP_PROP_FPS)
    video.release()
    return [_Frame(name, number) for number in range(0, max(1, count), max(1, math.ceil(rate / FRAMES_A_SECOND)))]


def _entries(frames: list[_Frame], files: dict[str, Path], folder: Path) -> Iterator[Entry]:
    """Video frames are saved in `folder`. One that cannot be decoded is left as a missing file."""
    by_file = defaultdict(list)
    for place, frame in enumerate(frames):
        by_file[frame.file].append((frame, folder / f"{place}.jpg"))
    for name, own in track(by_file.items(), len(by_file), "files"):
        if own[0][0].number is None:
            yield Entry(name, str(files[name]), name)
            continue
        video = cv2.VideoCapture(str(files[name]))
        for frame, path in track(own, len(own), "frames"):
            video.set(cv2.CAP_PROP_POS_FRAMES, frame.number)
            if (pixels := video.read()[1]) is not None:
                path.write_bytes(cv2.imencode(".jpg", pixels)[1].tobytes())
            yield Entry(frame.name, str(path), name)
        video.release()


def _read_table(path: Path, files: list[str], encoding: str) -> Metadata:
    depend_on(path)
    return read_metadata(path, files, encoding)


def _metadata(settings: SampleSettings, files: list[str]) -> tuple[Metadata, list[str]]:
    """And notes. A file that the config does not name may be about something else."""
    if settings.metadata:
        return _read_table(Path(settings.metadata), files, settings.encoding), []
    folder = Path(settings.path)
    tables = [path for path in children(folder) if path.suffix.lower() == ".csv"] if folder.is_dir() else []
    if len(tables) > 1:
        return {}, [
            f"Production's metadata was not read, as {folder} has several CSV files: set `production_metadata`."
        ]
    try:
        return _read_table(tables[0], files, settings.encoding) if tables else {}, []
    except UserError as error:
        return {}, [f"Production's metadata was not read: {error}"]


def run(output: Path, settings: SampleSettings) -> Sampled:
    files = _files(Path(settings.path))
    frames = [frame for name, path in track(files.items(), len(files), "files") for frame in _frames(name, path)]
    drawn = sorted(seeded_order(frames, settings.seed, lambda frame: frame.name)[:MOST_IMAGES])
    sources = {path: FileHashes().of(path) for path in {str(files[frame.file]) for frame in drawn}}
    with unchanged(sources):
        entries = list(_entries(drawn, files, output))
        inspected = inspect_entries(entries, settings.pixel_range)
    rows = [found.row for found in inspected if not isinstance(found, str)]
    if not rows:
        raise UserError(
            f"`production`: {settings.path} holds no image or video that can be read. "
            f"Give a folder of them, or a file that ends in {examples(sorted(VIDEO_SUFFIXES), 10)}."
        )
    for path, sha256 in sources.items():
        depend_on(path, sha256)
    columns, notes = _metadata(settings, list(files))
    if unread := [entry.file for entry, found in zip(entries, inspected, strict=True) if isinstance(found, str)]:
        notes.append(f"{len(unread):,} production images cannot be read, and are left out: {examples(unread, 3)}.")
    write_images(output, [replace(row, path=row.path.removeprefix(f"{output}/")) for row in rows])
    place = {name: index for index, name in enumerate(files)}
    metadata = {name: [values[place[row.source_id]] for row in rows] for name, values in columns.items()}
    return Sampled(len(frames), metadata, notes)

"""Ultralytics' NDJSON: a line for the dataset, then one for each image, which may be a URL."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from detbench.base.errors import UserError
from detbench.base.progress import track
from detbench.base.urls import is_http, without_secrets
from detbench.data.images.rows import ImageRow
from detbench.data.readers import Reader
from detbench.data.readers.cached_images import cache_path
from detbench.data.readers.collecting import collect
from detbench.data.readers.export_files import ExportFiles
from detbench.data.readers.layout import Entry, Labels, Survey, check_not_turned, holds, holds_suffix, split_named_in
from detbench.data.readers.listings import Listed, Listing
from detbench.data.readers.shapes import Shape
from detbench.data.readers.yolo_rows import YoloRows, class_ids, declared_skeleton, keypoint_shape
from detbench.data.steps import Source
from detbench.geometry.tasks import Task
from detbench.storage.documents import decode_json, read_head, read_lines
from detbench.storage.files import replacing

SUFFIXES = (".ndjson", ".jsonl")
EXPECTED = "Ultralytics NDJSON, with a `type` of `dataset` or `image` on each line"
DOWNLOADS_AT_ONCE = 8
# The kinds of annotation, in the order in which each task prefers them.
POSES = ("pose", "keypoints")
KINDS: dict[Task, tuple[str, ...]] = {
    "detect": ("boxes", *POSES, "obb", "segments"),
    "segment": ("segments", "obb", "boxes", *POSES),
    "pose": (*POSES, "boxes", "obb", "segments"),
    "obb": ("obb", "segments", "boxes", *POSES),
}
_SIGN = re.compile(r'"type"\s*:\s*"dataset"|"class_names"\s*:')


class _Dataset(msgspec.Struct, tag="dataset"):
    class_names: dict[str, str | int] | list[str | int] = []
    path: str | None = None
    kpt_shape: object = None
    kpt_names: object = None
    flip_idx: object = None


class _Image(msgspec.Struct, tag="image"):
    file: str
    url: str | None = None
    width: float | None = None
    height: float | None = None
    split: str | None = None
    annotations: dict[str, list[list[float] | int]] | None = None


_Line: Any = _Dataset | _Image


@dataclass(frozen=True)
class _Rows:
    rows: list[list[float]]
    where: str = field(compare=False)
    url: str | None = field(compare=False)


def _is_ndjson(path: Path) -> bool:
    return bool(_SIGN.search(read_head(path).lstrip().partition("\n")[0]))


def _rows(image: _Image, where: str, task: Task) -> _Rows:
    given = {kind: rows for kind, rows in (image.annotations or {}).items() if rows}
    kind = next((kind for kind in KINDS[task] if kind in given), "")
    is_box = kind == "boxes" or (kind in POSES and task != "pose")
    rows = [row[:5] if is_box else row for row in given.get(kind, ()) if isinstance(row, list)]
    if given and (not kind or len(rows) < len(given[kind])):
        raise UserError(f"{where} has `{next(iter(given))}`, and no rows of boxes. Export a detection dataset.")
    if kind in ("obb", "segments") and any(len(row) < 7 for row in rows):
        raise UserError(f"{where}: a row of `{kind}` needs a class, then x and y of each corner. Export it again.")
    return _Rows(rows, where, image.url)


def _listed(
    export: ExportFiles, file: Path, base: Path, images: dict[str, _Image], task: Task
) -> Iterator[Listed[_Rows]]:
    """An image with a URL is taken from disk only where its place leaves no doubt that it is the same one."""
    names = Counter(image.file for image in images.values())
    in_split = Counter((image.file, image.split) for image in images.values())
    for where, image in images.items():
        own = [base / inner.format(image.split) for inner in ("images/{}", "{}/images", "{}") if image.split]
        shared, cached = [base / "images", base], None
        if image.url and is_http(image.url):
            sure = [
                *(own if in_split[image.file, image.split] == 1 else ()),
                *(shared if names[image.file] == 1 else ()),
            ]
            if not any(export.disk.find(folder / image.file) for folder in sure):
                cached = cache_path(image.url, image.file)
        split, size = split_named_in(image.split or "") or export.split_of(file), (image.width, image.height)
        yield Listed(image.file, file, split, _rows(image, where, task), size, [*own, *shared], cached=cached)


def _read(
    export: ExportFiles, task: Task = "detect"
) -> tuple[list[Listed[_Rows]], dict[Path, _Dataset], dict[str, str]]:
    """The images, each file's first line, and the names of the classes by id."""
    files, listed, classes = export.label_files("NDJSON file", _is_ndjson, *SUFFIXES), [], dict[str, str]()
    headers = {}
    for file in files:
        lines = {where: decode_json(line, where, _Line, EXPECTED) for where, line in read_lines(file, export.encoding)}
        headers[file] = header = next((line for line in lines.values() if isinstance(line, _Dataset)), _Dataset())
        names = class_ids(header.class_names)
        if any(classes.setdefault(id, name) != name for id, name in names.items()):
            raise UserError(f"{file} and {files[0]} number their classes differently. Give one of them as the path.")
        base = export.root if export.has_own_images else file.parent / (header.path or "").replace("\\", "/")
        images = {where: line for where, line in lines.items() if isinstance(line, _Image)}
        listed += [*_listed(export, file, base, images, task)]
    return listed, headers, classes


def survey(source: Source) -> Survey:
    export = ExportFiles(source)
    listed, headers, _ = _read(export)
    return Listing(export, listed).survey(list(headers))


def _download(url: str, path: Path) -> None:
    from detbench.data.sources.transfer import Transfer

    with replacing(path) as partial:
        Transfer(url, without_secrets(url), partial, will_be_checked=False, is_quiet=True).finish()


def obtain_images(source: Source, entries: list[Entry]) -> None:
    urls = {item.cached: str(item.labels.url) for item in _read(ExportFiles(source))[0]}
    paths = sorted(path for path in {Path(entry.path) for entry in entries} if not path.exists())
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        list(track(pool.map(lambda path: _download(urls[path], path), paths), len(paths), "images downloaded"))


def read_labels(source: Source, images: list[ImageRow]) -> Labels:
    export = ExportFiles(source)
    listed, headers, classes = _read(export, source.task)
    file, header = next(iter(headers.items()))
    keypoints = keypoint_shape(header.kpt_shape, file) if source.task == "pose" else None
    listing, rows = Listing(export, listed), YoloRows(classes, file if classes else None, keypoints)

    def shapes_of(image: ImageRow) -> list[Shape]:
        item = listing.of(image)
        check_not_turned(image, *item.size, item.label_file)
        return [rows.shape(" ".join(map(str, row)), item.labels.where, image) for row in item.labels.rows]

    labels = collect(images, shapes_of, classes, task=source.task)
    return replace(labels, skeleton=declared_skeleton(msgspec.structs.asdict(header), file)) if keypoints else labels


READER = Reader(
    survey=survey,
    read_labels=read_labels,
    obtain_images=obtain_images,
    recognises=holds(_is_ndjson, *SUFFIXES),
    resembles=holds_suffix(".ndjson"),
    precedence=8,
    takes_annotations=True,
)

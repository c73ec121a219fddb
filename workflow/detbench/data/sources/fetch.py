"""Step: download and unpack a dataset's sources, and note where they now lie."""

import tarfile
import zipfile
from pathlib import Path

from msgspec.structs import replace

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError
from detbench.base.urls import is_url, without_secrets
from detbench.data.sources.archives import is_archive, unpack
from detbench.data.sources.download import download
from detbench.data.sources.locations import local_archives, needs_fetching, split_source
from detbench.data.steps import FetchSettings, Source
from detbench.engine.receipts import as_planned, depend_on
from detbench.storage.folders import children


def _content_root(folder: Path) -> Path:
    """Archives often wrap their contents in one folder."""
    inside = children(folder)
    return _content_root(inside[0]) if len(inside) == 1 and inside[0].is_dir() else folder


def fetch(source: str, sha256: str | None, data_dir: Path) -> Path:
    outer, inner = split_source(source)
    path = download(outer, sha256, data_dir) if is_url(outer) else Path(outer)
    if not path.exists():
        raise UserError(f"{path} does not exist. Paths are relative to the config file.")
    if sha256 and not is_url(outer) and file_sha256(path) != sha256.lower():
        raise UserError(f"{path} does not have the sha256 {sha256}. Check both.")
    if path.is_dir():
        folder = path
    # Export links, such as Roboflow's, do not end in the archive's suffix.
    elif is_archive(path.name) or zipfile.is_zipfile(path) or tarfile.is_tarfile(path):
        folder = unpack(path, data_dir)
    else:
        return path
    if inner and not (folder / inner).exists():
        raise UserError(
            f"{without_secrets(outer) if is_url(outer) else outer} holds no {inner}. Check the path after the #."
        )
    return folder / inner if inner else _content_root(folder)


def fetch_all(source: Source, data_dir: Path) -> dict[str, str]:
    """The local path of each of the source's URLs and archives, by its key."""
    return {
        key: str(fetch(location, source.sha256.get(key), data_dir))
        for key, location in source.locations.items()
        if needs_fetching(location)
    }


def run(output: Path, settings: FetchSettings) -> Source:
    archives = local_archives(settings.source)
    with as_planned(" or ".join(archives), lambda hashes: hashes.of_all(archives)):
        paths = fetch_all(settings.source, Path(settings.data_dir))
    for path in paths.values():  # the user may clear the cache
        # A data.yaml stands for the folder that was mirrored with it.
        depend_on(Path(path).parent if path.lower().endswith((".yaml", ".yml")) else path)
    return replace(Source(), **paths)

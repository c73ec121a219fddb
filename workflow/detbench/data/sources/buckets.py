"""Objects and folders in S3 and Google Cloud Storage, mirrored in the user's cache through `pyarrow.fs`."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from detbench.base import progress
from detbench.base.digests import value_sha256
from detbench.base.errors import UserError, is_disk_full
from detbench.base.urls import full_url, without_secrets
from detbench.data.sources.archives import MAX_MEMBERS, MIRRORS
from detbench.engine.locks import taking_turns
from detbench.storage.files import read_json, write_json

BLOCK, AT_ONCE, MOST_PASSES = 2**23, 16, 3
VERSION_KEYS = ("ETag", "etag", "generation")
# Google's client would try again for a quarter of an hour.
GCS_PATIENCE = "retry_limit_seconds=20"
CREDENTIALS = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS, or `gcloud auth application-default login`",
}
# The libraries' own messages may quote a key, so only these words of them are heeded.
DENIED = ("ACCESS_DENIED", "INVALID_ACCESS_KEY", "SIGNATURE", "EXPIRED", "PERMISSION_DENIED", "UNAUTHENTICATED", "403")
Listing = dict[str, fs.FileInfo]
Choice = Callable[[str], bool]


def _companions(name: str) -> list[str]:
    """The files that a model's file is no use without, where they exist."""
    stem, suffix = os.path.splitext(name)
    return {".xml": [f"{stem}.bin", "metadata.yaml"], ".onnx": [f"{name}.data", f"{name}_data"]}.get(suffix.lower(), [])


def _is_as_listed(path: Path, info: fs.FileInfo) -> bool:
    return path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) == (info.size, info.mtime_ns)


class Bucket:
    """An object or a folder. Options, such as `?region=eu-west-1`, are those of Arrow's URIs."""

    def __init__(self, url: str) -> None:
        address, self.shown = full_url(url), without_secrets(url)
        scheme, _, path = without_secrets(address).partition("://")
        self._scheme, self._path, bucket = scheme.lower(), path.strip("/"), path.partition("/")[0]
        rest = address.partition("://")[2]
        user = "" if rest.startswith(path) else quote(unquote(rest.partition(f"@{bucket}")[0]), safe=":") + "@"
        self._options = rest.partition(path)[2].removeprefix("?")
        options = "&".join(filter(None, [self._options, GCS_PATIENCE if self._scheme == "gs" else ""]))
        with self._explained():
            self._files: fs.FileSystem = fs.FileSystem.from_uri(f"{self._scheme}://{user}{bucket}?{options}")[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            if is_disk_full(error) or getattr(error, "filename", None):  # a fault of this machine's disk
                raise
            if isinstance(error, pa.ArrowInvalid):
                cause = "its bucket's name or its options are not valid. Check them"
            elif isinstance(error, FileNotFoundError) or "NO_SUCH_BUCKET" in str(error):
                cause = "it does not exist. Check its name"
            elif any(word in str(error) for word in DENIED):
                cause = f"access was denied. Check {CREDENTIALS[self._scheme]}"
            else:
                cause = "the server did not answer, or knows no such bucket. Check both, and run again to resume"
            raise UserError(f"cannot read {self.shown}: {cause}.") from None

    def child(self, name: str) -> "Bucket":
        inner = copy(self)
        inner._path = f"{self._path}/{name}"
        return inner

    def is_object(self) -> bool:
        with self._explained():
            return bool(self._files.get_file_info(self._path).type == fs.FileType.File)

    def _listing(self, is_wanted: Choice) -> tuple[Listing, str]:
        """The objects by their names in the mirror, and the name of what was asked for. Arrow pages a long listing."""
        folder, name = self._path, ""
        if self.is_object():
            folder, _, name = self._path.rpartition("/")
        if name and not name.lower().endswith((".yaml", ".yml")):  # a data.yaml stands for its folder
            found = self._files.get_file_info([f"{folder}/{own}" for own in (name, *_companions(name))])
        else:
            found = self._files.get_file_info(fs.FileSelector(folder, recursive=True))
        files = {info.path.removeprefix(f"{folder}/"): info for info in found if info.type == fs.FileType.File}
        if not (files := {own: info for own, info in files.items() if is_wanted(own)}):
            raise FileNotFoundError
        if odd := next((own for own in files if own.startswith("/") or ".." in PurePosixPath(own).parts), None):
            raise UserError(f"{self.shown} holds {odd}, which would lie outside its folder. Remove that object.")
        if len(files) > MAX_MEMBERS:
            raise UserError(f"{self.shown} is over the limit of {MAX_MEMBERS:,} files. Give a folder within it.")
        return files, name

    def _version(self, stream: pa.NativeFile) -> list[str]:
        metadata = stream.metadata()
        return [metadata.get(key, b"").decode() for key in VERSION_KEYS]

    def _ask_version(self, info: fs.FileInfo) -> list[str]:
        with self._files.open_input_file(info.path) as stream:
            return self._version(stream)

    def _root(self, data_dir: Path) -> Path:
        return data_dir / MIRRORS / value_sha256([self._scheme, self._path, self._options])[:16]

    def _changes(self, root: Path, listing: Listing, pool: ThreadPoolExecutor) -> tuple[list[str], list[Path]]:
        """The objects to download, and the files to remove.

        Times are whole seconds, so the newest objects may have changed since with no sign in the listing.
        """
        versions = read_json(record) if (record := root.with_suffix(".json")).exists() else {}
        newest = max(info.mtime_ns for info in listing.values())
        due = {name for name, info in listing.items() if not _is_as_listed(root / name, info)}
        doubtful = [
            name for name, info in listing.items() if name not in due and (info.mtime_ns == newest or name in versions)
        ]
        asked = pool.map(self._ask_version, (listing[name] for name in doubtful))
        due |= {name for name, version in zip(doubtful, asked, strict=True) if version != versions.get(name)}
        here = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        wanted = {root / name for name in listing}
        return sorted(due), [path for path in here if path not in wanted]

    def _download(self, info: fs.FileInfo, target: Path, partials: Path, meter: progress.Meter) -> list[str]:
        """The part of one version outlives a failed or killed run."""
        with self._files.open_input_file(info.path) as stream:
            version = self._version(stream)
            partial = partials / value_sha256([info.path, info.size, info.mtime_ns, version])[:32]
            with partial.open("ab") as kept:
                meter.update(kept.tell())
                while kept.tell() < info.size and (block := stream.read_at(BLOCK, kept.tell())):
                    meter.update(kept.write(block))
                    kept.flush()
        target.parent.mkdir(parents=True, exist_ok=True)
        os.utime(partial, ns=(info.mtime_ns, info.mtime_ns))
        partial.replace(target)
        return version

    def _update(self, root: Path, listing: Listing, due: list[str], pool: ThreadPoolExecutor) -> None:
        (partials := root.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
        if (size := sum(listing[name].size for name in due)) > shutil.disk_usage(partials).free:
            raise UserError(f"{self.shown} takes {size:,} bytes, more than is free. Choose another --data-dir.")
        progress.say(f"downloading {len(due):,} of the {len(listing):,} files of {self.shown}")
        meter, newest = progress.Meter(size, "bytes"), max(info.mtime_ns for info in listing.values())
        versions = read_json(record) if (record := root.with_suffix(".json")).exists() else {}
        each = pool.map(lambda name: self._download(listing[name], root / name, partials, meter), due)
        versions.update(zip(due, each, strict=True))
        write_json(record, {name: versions[name] for name, info in listing.items() if info.mtime_ns == newest})
        shutil.rmtree(partials)

    def is_mirrored(self, data_dir: Path) -> bool:
        with self._explained(), ThreadPoolExecutor(AT_ONCE) as pool:
            return not any(self._changes(self._root(data_dir), self._listing(bool)[0], pool))

    def mirror(self, data_dir: Path, is_wanted: Choice = bool) -> Path:
        """It is listed again after each pass, so that what changed meanwhile is not left half old."""
        root = self._root(data_dir)
        turn = taking_turns(root.with_suffix(".lock"), f"another run's download of {self.shown}")
        with turn, self._explained(), ThreadPoolExecutor(AT_ONCE) as pool:
            for _ in range(MOST_PASSES):
                listing, name = self._listing(is_wanted)
                due, gone = self._changes(root, listing, pool)
                for path in gone:
                    path.unlink()
                    with suppress(OSError):  # up to the first folder that holds anything
                        os.removedirs(path.parent)
                if not due:
                    return root / name
                self._update(root, listing, due, pool)
        raise UserError(f"{self.shown} keeps changing. Run again once its upload has finished.")

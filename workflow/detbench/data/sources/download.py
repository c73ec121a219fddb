"""Downloads into the user's cache. A file there is always whole, and matches its hash if one was given."""

import filecmp
import os
import uuid
from pathlib import Path
from urllib.parse import unquote

from detbench.base import progress
from detbench.base.digests import file_sha256
from detbench.base.errors import UserError
from detbench.base.urls import download_key, full_url, is_bucket, without_secrets
from detbench.engine.locks import taking_turns
from detbench.engine.receipts import depend_on
from detbench.storage.files import read_json, write_json

VERSION = ".version.json"
# Names the run, whose jobs then share one download even of a file that differs each time.
RUN_VARIABLE = "DETBENCH_RUN_ID"


def _cached(url: str, sha256: str | None, data_dir: Path) -> Path:
    name = Path(unquote(without_secrets(url).partition("#")[0])).name.strip(".") or "download"
    return data_dir / "downloads" / download_key(url, sha256) / name


def _is_current(url: str, cached: Path) -> bool:
    """Whether the server still has what was downloaded. One that gives no ETag or date cannot tell."""
    from detbench.data.sources.transfer import ask_version  # requests is slow to import

    if not cached.exists():
        return False
    *version, run = read_json(record) if (record := cached.with_name(VERSION)).exists() else [None]
    if run and run == os.environ.get(RUN_VARIABLE):
        return True
    try:
        now = ask_version(full_url(url))
    except UserError as error:
        progress.say(f"detbench: the last download of {without_secrets(url)} is used, as {error}")
        return True
    return bool(now.validator) and version == [now.size, now.validator]


def _is_mirrored(url: str, data_dir: Path) -> bool:
    """A bucket that cannot be read fails its job. An expired key must not pass last week's weights for today's."""
    from detbench.data.sources.buckets import Bucket  # Arrow is slow to import

    try:
        return Bucket(url).is_mirrored(data_dir)
    except UserError:
        return False


def _mirrored(url: str, sha256: str | None, data_dir: Path) -> Path:
    from detbench.data.sources.buckets import Bucket

    path = (bucket := Bucket(url)).mirror(data_dir)
    if sha256 and not (path.is_file() and file_sha256(path) == sha256.lower().removeprefix("sha256:")):
        raise UserError(f"{bucket.shown} is no file with the sha256 {sha256}. Check both.")
    depend_on(path)
    return path


class Downloads:
    """For the planner, which asks once about each URL that has no hash."""

    def __init__(self, data_dir: Path, asks_servers: bool) -> None:
        self._data_dir, self._asks_servers, self._known = data_dir, asks_servers, dict[str, bool]()
        os.environ[RUN_VARIABLE] = uuid.uuid4().hex

    def is_current(self, url: str, sha256: str | None) -> bool:
        if self._asks_servers and not sha256 and url not in self._known:
            cache = self._data_dir
            self._known[url] = (
                _is_mirrored(url, cache) if is_bucket(url) else _is_current(url, _cached(url, None, cache))
            )
        return bool(sha256) or self._known.get(url, True)


def download(url: str, sha256: str | None, data_dir: Path) -> Path:
    if is_bucket(url):
        return _mirrored(url, sha256, data_dir)
    from detbench.data.sources.transfer import Transfer

    shown, target = without_secrets(url), _cached(url, sha256, data_dir)
    partial = target.with_name(".partial")
    with taking_turns(target.with_name(".lock"), f"another run's download of {shown}"):
        if not (target.exists() if sha256 else _is_current(url, target)):
            progress.say(f"downloading {shown}")
            version = Transfer(full_url(url), shown, partial, will_be_checked=bool(sha256)).finish()
            if sha256 and file_sha256(partial) != sha256.lower().removeprefix("sha256:"):
                partial.unlink()
                raise UserError(f"{shown} does not have the sha256 {sha256}, so it was not kept. Check both.")
            if target.exists() and filecmp.cmp(partial, target, shallow=False):
                partial.unlink()  # other jobs may be reading it
            else:
                partial.replace(target)
            write_json(target.with_name(VERSION), [version.size, version.validator, os.environ.get(RUN_VARIABLE)])
        if not sha256:
            depend_on(target)  # another run may fetch a later version
    return target

"""Unpacks zip and tar archives into the user's cache."""

import contextlib
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from detbench.base.digests import file_sha256
from detbench.base.errors import UserError
from detbench.engine.locks import taking_turns
from detbench.storage.files import remove_partials, replacing

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
UNPACKED, MIRRORS = "unpacked", "buckets"
MAX_UNPACKED_BYTES = 500 * 2**30
MAX_MEMBERS = 5_000_000
PASSWORD_FLAG, UTF8_FLAG = 0x1, 0x800


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _check(archive: Path, members: list[tuple[str, int]], target: Path) -> None:
    for name, _ in members:
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise UserError(f"{archive} holds {name}, which lies outside the archive's folder. Pack it again.")
    size = sum(size for _, size in members)
    if size > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
        raise UserError(
            f"{archive} is over the limit of {MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS:,} files. "
            "Unpack it yourself, and give the folder."
        )
    if size > shutil.disk_usage(target).free:
        raise UserError(f"{archive} unpacks to {size:,} bytes, more than is free. Choose another --data-dir.")


def _member_name(member: zipfile.ZipInfo) -> str:
    """Windows PowerShell writes backslashes, and macOS writes UTF-8 without setting the flag that says so."""
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:
        with contextlib.suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _extract(archive: Path, target: Path) -> None:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            for member in members:
                if member.flag_bits & PASSWORD_FLAG:
                    raise UserError(f"{archive} has a password. Unpack it yourself, and give the folder.")
                member.filename = _member_name(member)
            _check(archive, [(member.filename, member.file_size) for member in members], target)
            zipped.extractall(target, members)
    else:
        with tarfile.open(archive) as tar:
            _check(archive, [(member.name, member.size) for member in tar], target)
            if odd := next((member.name for member in tar if not (member.isfile() or member.isdir())), None):
                raise UserError(f"{archive} holds the link or device {odd}. Pack it with `tar --dereference`.")
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
            tar.extractall(target)


def unpack(archive: Path, data_dir: Path) -> Path:
    """The folder of the archive's contents. It exists only once it is complete."""
    folder = data_dir / UNPACKED / file_sha256(archive)[:16]
    with taking_turns(folder.with_suffix(".lock"), f"another run to unpack {archive.name}"):
        if not folder.exists():
            remove_partials(folder)
            with replacing(folder) as partial:
                partial.mkdir()
                try:
                    _extract(archive, partial)
                except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, NotImplementedError) as error:
                    cause = str(error).splitlines()[0].rstrip(":")
                    raise UserError(f"cannot unpack {archive}: {cause}. Copy or pack it again.") from error
    return folder


def path_in_archive(unpacked: Path, data_dir: Path) -> str:
    """The name that an unpacked file has in its archive, or a mirrored one in its folder."""
    return "/".join(unpacked.relative_to(data_dir).parts[2:])

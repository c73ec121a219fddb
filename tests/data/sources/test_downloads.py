import hashlib
import io
import shutil
import tarfile
import time
import zipfile
from types import SimpleNamespace

import pytest

import squares
from detbench.base.errors import UserError
from detbench.data.sources import archives
from detbench.data.sources.download import download
from detbench.data.sources.fetch import fetch
from detbench.data.sources.locations import coco_val2017
from reading import read_dataset
from server import RETRY_AFTER, serving


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


ARCHIVE = zipped({"set/a.txt": "first" * 1000, "__MACOSX/._a.txt": ""})
SHA256 = hashlib.sha256(ARCHIVE).hexdigest()


def test_a_download_is_checked_unpacked_and_cached(tmp_path, capsys):
    with serving({"/export?key=1": ARCHIVE}) as (address, asked):
        folder = fetch(f"{address}/export?key=1", SHA256, tmp_path)
        assert fetch(f"{address}/export?key=1#set/a.txt", SHA256, tmp_path) == folder / "a.txt"
    assert (folder / "a.txt").read_text() == "first" * 1000 and len(asked) == 1
    assert f"{len(ARCHIVE):,} of {len(ARCHIVE):,} bytes" in capsys.readouterr().err


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=slept.append, time=time.time))
    return slept


def test_a_wrong_download_leaves_nothing(tmp_path):
    with serving({"/set.zip": ARCHIVE}) as (address, _), pytest.raises(UserError, match="sha256"):
        fetch(f"{address}/set.zip", "0" * 64, tmp_path)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [".lock"]


def test_a_busy_server_is_asked_again_ever_more_slowly_and_a_refusal_is_not(tmp_path, waits):
    with serving({"/set.zip": ARCHIVE}, [503, 503, 502, 429]) as (address, asked):
        assert download(f"{address}/set.zip", SHA256, tmp_path).read_bytes() == ARCHIVE
        assert waits == [1, 2, RETRY_AFTER]
        with pytest.raises(UserError, match=r"404 Not Found\. Check the URL"):
            download(f"{address}/other.zip", None, tmp_path)
    assert len(asked) == 6


@pytest.mark.parametrize("tagged", [True, False])
def test_a_download_goes_on_for_as_long_as_each_try_brings_something(tmp_path, waits, tagged):
    with serving({"/set.zip": ARCHIVE}, ["cut"] * 8, tagged=tagged) as (address, asked):
        assert download(f"{address}/set.zip", None, tmp_path).read_bytes() == ARCHIVE
    assert len(asked) == 9 and asked.sent == len(ARCHIVE)


def test_a_server_without_ranges_is_read_from_the_start(tmp_path, waits):
    with serving({"/set.zip": ARCHIVE}, ["cut"], ranges=False) as (address, _):
        assert download(f"{address}/set.zip", None, tmp_path).read_bytes() == ARCHIVE


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("later", [ARCHIVE, ARCHIVE[::-1], b"short"], ids=["same", "same size", "shorter"])
def test_the_next_run_resumes_only_the_same_file(tmp_path, waits, tagged, later):
    files = {"/set.zip": ARCHIVE}
    with serving(files, ["cut", *[503] * 5], tagged=tagged) as (address, asked):
        with pytest.raises(UserError, match=r"503 Service Unavailable\. Run again"):
            download(f"{address}/set.zip", None, tmp_path)
        assert not list(tmp_path.rglob("set.zip"))
        files["/set.zip"] = later
        assert download(f"{address}/set.zip", None, tmp_path).read_bytes() == later
    assert (asked.sent == len(ARCHIVE)) == (tagged and later == ARCHIVE)


def tarred(name, link=None):
    stream, member = io.BytesIO(), tarfile.TarInfo(name)
    if link:
        member.type, member.linkname = tarfile.SYMTYPE, link
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(member)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", zipped({"ok": "", "../out": ""})),
        ("a.zip", ARCHIVE[:3000]),
        ("a.tar", tarred("../out")),
        ("a.tar", tarred("link", "../../out")),
    ],
    ids=range(4),
)
def test_a_bad_archive_is_refused_each_time(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    for _ in range(2):
        with pytest.raises(UserError, match=name):
            fetch(str(tmp_path / name), None, tmp_path / "cache")
    assert [path.suffix for path in (tmp_path / "cache" / "unpacked").iterdir()] == [".lock"]


def test_an_archive_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    (tmp_path / "a.zip").write_bytes(ARCHIVE)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="over the limit"):
        fetch(str(tmp_path / "a.zip"), None, tmp_path)


def test_an_archive_reads_as_its_folder_does(tmp_path):
    squares.write_coco(tmp_path / "set", clips=3)
    archive = shutil.make_archive(tmp_path / "set", "gztar", tmp_path, "set")
    assert (
        read_dataset(fetch(archive, None, tmp_path / "cache")).info.sha256 == read_dataset(tmp_path / "set").info.sha256
    )


def test_coco_is_downloaded_only_where_the_user_has_no_copy(tmp_path):
    assert coco_val2017(tmp_path).images.startswith("http://images.cocodataset.org/")
    (tmp_path / "coco" / "val2017").mkdir(parents=True)
    with pytest.raises(UserError, match=r"instances_val2017\.json"):
        coco_val2017(tmp_path)
    (tmp_path / "coco" / "annotations").mkdir()
    (tmp_path / "coco" / "annotations" / "instances_val2017.json").touch()
    assert coco_val2017(tmp_path).images == str(tmp_path / "coco" / "val2017")

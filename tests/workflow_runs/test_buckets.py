import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import squares
from buckets import SECRET, serving_gcs, serving_s3
from detbench.base.errors import UserError
from detbench.data.sources import buckets
from detbench.data.sources.buckets import Bucket
from project import detbench

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with serving_s3(tmp_path_factory.mktemp("s3")) as store:
        yield store


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_listing_of_several_pages_is_mirrored_and_only_what_changed_comes_again(s3, tmp_path, capsys):
    objects = {f"sub folder/é {number}@2x.txt": b"%d" % number for number in range(1100)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(s3.put, (f"many things/{name}" for name in objects), objects.values()))
    s3.put("many things2/other.txt", b"not of this folder")
    bucket = Bucket("s3://team/many things/")
    assert not bucket.is_mirrored(tmp_path) and contents(bucket.mirror(tmp_path)) == objects
    assert bucket.is_mirrored(tmp_path)

    s3.put("many things/sub folder/é 1@2x.txt", b"7")
    s3.files.delete_file("team/many things/sub folder/é 2@2x.txt")
    del objects["sub folder/é 2@2x.txt"]
    assert not bucket.is_mirrored(tmp_path)
    assert contents(bucket.mirror(tmp_path)) == objects | {"sub folder/é 1@2x.txt": b"7"}
    assert "downloading 1 of the 1,099 files" in capsys.readouterr().err


def test_an_object_of_the_same_size_and_second_is_still_seen_to_change(s3, tmp_path):
    bucket = Bucket("s3://team/quick/best.onnx")
    for number in range(6):
        s3.put("quick/best.onnx", b"%d" % number)
        assert bucket.mirror(tmp_path).read_bytes() == b"%d" % number


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_cut_download_goes_on_from_its_part_unless_the_object_changed(s3, tmp_path, monkeypatch, is_replaced):
    content, blocks = os.urandom(5000), []

    def count(meter, amount):
        blocks.append(amount)
        if blocks == [0, 1000, 1000]:
            raise OSError("dropped")

    monkeypatch.setattr(buckets, "BLOCK", 1000)
    monkeypatch.setattr(buckets.progress.Meter, "update", count)
    s3.put("cut/large.bin", content)
    with pytest.raises(UserError, match="run again to resume"):
        Bucket("s3://team/cut/large.bin").mirror(tmp_path)
    if is_replaced:
        s3.put("cut/large.bin", content := os.urandom(5000))
    assert Bucket("s3://team/cut/large.bin").mirror(tmp_path).read_bytes() == content
    assert blocks[3:] == ([0, *[1000] * 5] if is_replaced else [2000, 1000, 1000, 1000])


def test_a_models_companions_and_the_folder_of_a_data_yaml_come_along(s3, tmp_path):
    for name in ("best.xml", "best.bin", "metadata.yaml", "best.pt", "set/data.yaml", "set/images/a.jpg"):
        s3.put(f"kit/{name}", b"x")
    assert contents(Bucket("s3://team/kit/best.xml").mirror(tmp_path).parent).keys() == {
        "best.xml",
        "best.bin",
        "metadata.yaml",
    }
    assert contents(Bucket("s3://team/kit/set/data.yaml").mirror(tmp_path).parent).keys() == {
        "data.yaml",
        "images/a.jpg",
    }


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("s3://team/nothing", "does not exist"),
        ("s3://absent/x", "does not exist"),
        ("s3://made-up-key:wrong/hunter2@team/ready", "access was denied"),
        ("s3://team/ready?hunter2=1", "not valid"),
    ],
)
def test_a_failure_names_its_cause_and_no_key(s3, tmp_path, url, cause):
    with pytest.raises(UserError, match=cause) as caught:
        Bucket(url).mirror(tmp_path)
    assert "hunter2" not in str(caught.value) and "made-up" not in str(caught.value)


def test_a_run_from_a_bucket_repeats_only_what_changed_and_never_passes_on_a_stale_copy(s3, project, monkeypatch):
    s3.put_folder("run/squares", project.folder / "squares")
    s3.put("run/best.onnx", (project.folder / "model0.onnx").read_bytes())
    project.config["datasets"]["squares"] = {
        "path": "s3://team/run/squares",
        "metadata": "s3://team/run/squares#metadata.csv",
    }
    project.config["models"]["sharp"]["weights"] = f"s3://made-up-key:{SECRET}@team/run/best.onnx"
    assert project.run_here()["map"].tolist() == [1]
    s3.put_folder("run/last week/results", project.folder / "results")
    project.run_here()
    assert project.ran == {}

    squares.write_detector(project.folder / "blunt.onnx", box_width=12.5)
    s3.put("run/best.onnx", (project.folder / "blunt.onnx").read_bytes())
    said = project.run()
    assert project.row("sharp")["map"] == pytest.approx(0.6) and "check_images" not in project.ran
    gate = detbench("check", project.folder, "--candidate", "sharp", "--against", "s3://team/run/last week")
    assert gate.returncode == 1 and "sharp is worse than sharp of" in gate.stdout, gate.stderr
    written = [
        path.read_bytes()
        for name in ("results", "work", ".snakemake")
        for path in (project.folder / name).rglob("*")
        if path.is_file()
    ]
    assert not any(b"made-up" in text for text in [*written, said.stderr.encode()])

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "expired")
    assert "access was denied" in project.run(fails=True).stderr


def test_val_and_init_take_buckets(s3, project):
    s3.put_folder("val/squares", project.folder / "squares")
    s3.put("val/best.onnx", (project.folder / "model0.onnx").read_bytes())
    done = detbench("val", "s3://team/val/best.onnx", "s3://team/val/squares", "--json")
    assert json.loads(done.stdout or "{}").get("map") == 1, done.stderr


def test_googles_store_through_arrows_own_client(tmp_path):
    with serving_gcs() as (objects, options):
        objects.update({f"set/images/{number}.jpg": b"%d" % number for number in range(8)})
        bucket = Bucket(f"gs://anonymous@team/set{options}")
        assert contents(bucket.mirror(tmp_path)) == {name.removeprefix("set/"): own for name, own in objects.items()}
        assert bucket.is_mirrored(tmp_path)
        objects["set/images/3.jpg"] = b"9"
        assert (bucket.mirror(tmp_path) / "images" / "3.jpg").read_bytes() == b"9"
        objects["set/../../escaped"] = b""
        with pytest.raises(UserError, match="outside its folder"):
            bucket.mirror(tmp_path)


def test_a_storage_provider_is_refused_at_once(project):
    refused = project.run("--", "--default-storage-provider", "s3", fails=True)
    assert refused.returncode == 2 and "must be on a disk" in refused.stderr and not (project.folder / "work").exists()

"""Real workers and the real LoadGen. No assertion needs the machine to be quick: a sleep only sets a floor."""

import contextlib
import dataclasses
import multiprocessing
import pickle
import re
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest
from msgspec.structs import replace

import detbench
import squares
from browser import whole_report
from detbench.base.errors import Skip, UserError
from detbench.cli.merge import merge
from detbench.data.images.pixels import read_image
from detbench.measure.load import throughput as step
from detbench.measure.load import worker
from detbench.measure.load.cameras import CameraSearch, play
from detbench.measure.load.loadgen import LoadGen
from detbench.measure.load.search import Queue
from detbench.measure.load.worker import Request, Share
from detbench.measure.load.workers import shares_for, started
from detbench.measure.steps import Camera
from detbench.measure.tiling import open_pipeline
from detbench.report.report import write_report
from detbench.results.gather.runs import most_streams
from measure.load import served as model
from project import Project

pytestmark = pytest.mark.slow
ORPHANS = """
import pickle, sys
from pathlib import Path
from detbench.measure.load.workers import started
with started(*pickle.loads(Path(sys.argv[1]).read_bytes())) as workers:
    Path(sys.argv[2]).write_text("hang")
    print(*workers.pids, flush=True)
    workers.detect(1)
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("load"))
    project.config["models"]["sharp"]["decode"] = f"{model.__file__}:decode"
    project.config["protocol"]["iterations"] = 12
    streams = {"fps": 200, "p95_ms": 60_000}
    project.config["benchmark"]["load"] = {"batch_sizes": [1, 3], "streams": streams, "seconds": 0.05}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(step, "MACHINE_LOCK", project.folder / "timing.lock")
        project.run_here()
    write_report(project.folder / "results")
    return project


@pytest.fixture
def served(finished, monkeypatch, tmp_path):
    monkeypatch.setattr(step, "MACHINE_LOCK", tmp_path / "timing.lock")
    monkeypatch.setenv(model.FAULT_FILE, str(tmp_path / "fault"))
    yield model.Served(finished)
    assert not multiprocessing.active_children()


def test_each_scenario_has_a_row_with_loadgens_own_verdict(finished):
    results = detbench.load(finished.folder)
    rows = results.throughput
    assert list(zip(rows.scenario, rows.batch_size, strict=True)) == [
        ("SingleStream", 1),
        ("Offline", 1),
        ("Server", 1),
        ("Offline", 3),
    ]
    assert (rows.images_per_s > 0).all() and (rows.p50_ms <= rows.p95_ms).all() and (rows.p95_ms <= rows.p99_ms).all()
    assert rows.images[0] >= 64 and rows.images[3] % 3 == 0 and rows.limit_ms[2] == 60_000 and rows.valid[0]
    for row in rows.query("scenario == 'Offline'").itertuples():
        (log,) = finished.folder.glob(f"work/throughput/*batch?{row.batch_size}*/loadgen/Offline/*summary.txt")
        assert f"Result is : {'VALID' if row.valid else 'INVALID'}" in log.read_text()
    assert results.comparison.streams[0] == max(results.cameras.query("holds == True").streams, default=0)


def test_the_terminal_the_markdown_and_the_page_show_it_and_a_merge_keeps_it(finished, tmp_path):
    merged = merge([finished.folder], tmp_path, "detbench merge")
    with whole_report(merged) as page:
        texts = [page.inner_text("main"), *((merged / name).read_text() for name in ("summary.txt", "comparison.md"))]
    for text in (" ".join(own.split()) for own in texts):
        assert all(
            words in text
            for words in ("Offline has every image at once", "not MLPerf submissions", "Cameras at 200 fps")
        ), text
        assert text.count("Highest throughput") == 1
    ours, theirs = detbench.load(finished.folder), detbench.load(merged)
    assert ours.throughput.equals(theirs.throughput) and ours.cameras.equals(theirs.cameras)
    assert ours.comparison.streams.equals(theirs.comparison.streams)


@pytest.mark.parametrize(("batch_size", "count", "tile"), [(3, 2, None), (1, 1, 32)])
def test_every_image_gets_the_boxes_of_the_plain_pipeline(served, batch_size, count, tile):
    task = served.task(batch_size)
    task = worker.Task(task.artifact, replace(task.setup, tile=tile), batch_size, task.images, 0)
    plain = open_pipeline(served.task().artifact, task.setup, 1)
    with started(task, [Share(2)] * count) as workers:
        found = workers.detect(25)  # the last batch is short
        assert len(set(workers.pids)) == count
    for index, boxes in enumerate(found):
        expected = plain.detect(read_image(task.images[index % 12].path))
        assert len(expected.scores) and boxes.labels.tolist() == expected.labels.tolist()
        np.testing.assert_allclose(boxes.corners, expected.corners)
        np.testing.assert_allclose(boxes.scores, expected.scores, atol=1e-5)


def test_a_batch_that_mixes_its_images_up_gives_no_figure(served, tmp_path):
    (tmp_path / "fault").write_text("mix")
    with contextlib.chdir(served.folder), pytest.raises(Skip, match="not those that the images get alone"):
        step.run(tmp_path, served.settings(3), **served.inputs(3))


def test_the_next_image_is_prepared_while_this_one_is_held(served, monkeypatch):
    ours, theirs = multiprocessing.Pipe()
    both_prepared = threading.Barrier(2)
    halves = SimpleNamespace(prepare=lambda image: image == "B" and both_prepared.wait(60))
    monkeypatch.setattr(worker, "_read", str)
    inbox = worker._Inbox(theirs, halves, SimpleNamespace(images="AB"), 1)
    monkeypatch.setattr(worker.os, "_exit", lambda _: left.set())
    left = threading.Event()
    ours.send([Request(0, 0), Request(1, 1)])
    assert list(inbox.take(1)) == [0]
    both_prepared.wait(60)  # with nothing more taken
    ours.close()
    assert left.wait(60)


def test_a_known_service_time_bounds_every_figure(served, monkeypatch, tmp_path):
    monkeypatch.setenv(model.SERVICE_SECONDS, "0.004")
    with started(served.task(), [Share(1)]) as workers:
        loadgen = LoadGen(workers, tmp_path, 0.05, 0)
        single, offline, server = loadgen.single_stream(500), loadgen.offline(20), loadgen.server(1000, 3)
        together = play(workers, np.zeros(10), 60)
        cut_short = play(workers, np.arange(1000) * 0.005, 0.003)
        # Offline is said to give far more, so that only the trials can refuse a camera.
        search = partial(CameraSearch, queue=Queue(1, 1, 1001), seconds=0.05, seed=0)
        overloaded = search(Camera(500, 60_000)).trials(partial(play, workers))
    assert single.valid and single.p50_ms >= 4 and offline.valid and offline.images_per_s <= 250
    assert server.valid is False and "the p95 was over the limit" in server.note
    assert (together >= 0.004 * np.arange(1, 11)).all()
    assert 50 < len(cut_short) < 1000 and cut_short.min() >= 0.004
    assert most_streams(overloaded) == 0 and overloaded[0].note == "the backlog grew"


@pytest.mark.parametrize(
    ("fault", "trial", "error", "message"),
    [
        ("die", lambda loadgen: loadgen.server(500, 10), UserError, "a worker died"),
        ("raise", lambda loadgen: loadgen.single_stream(10), Exception, "lost"),
    ],
)
def test_a_failing_worker_ends_loadgen_and_leaves_no_process(served, tmp_path, fault, trial, error, message):
    threads = threading.active_count()
    with pytest.raises(error, match=message), started(served.task(), [Share(1)]) as workers:
        (tmp_path / "fault").write_text(fault)
        trial(LoadGen(workers, tmp_path, 60, 0))
    assert threading.active_count() <= threads and not any(map(psutil.pid_exists, workers.pids))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker notices only once its model returns")
def test_a_hung_worker_dies_with_its_killed_parent(served, tmp_path):
    (tmp_path / "task").write_bytes(pickle.dumps((served.task(), [Share(1)])))
    command = [sys.executable, "-c", ORPHANS, tmp_path / "task", tmp_path / "fault"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        assert psutil.pid_exists(int(parent.stdout.readline()))
        while Path(tmp_path, "fault").read_text() != "hung":
            time.sleep(0.01)
        parent.kill()
        # The output ends only when every process that inherited it has.
        assert parent.communicate(timeout=60) == ("", None)


def test_a_missing_extra_is_named(served, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "mlperf_loadgen", None)
    with pytest.raises(UserError, match=r'pip install "\.\[load\]"'):
        step.run(tmp_path, served.settings(), **served.inputs())


@pytest.mark.parametrize(("workers", "threads", "shares"), [(1, 8, [8]), (3, 8, [3, 3, 2]), (3, 2, [1, 1, 1])])
def test_workers_share_the_cores(workers, threads, shares):
    assert shares_for(workers, threads, "cpu") == list(map(Share, shares))


def test_each_worker_takes_one_of_equal_gpus(driver, monkeypatch):
    with pytest.raises(Skip, match="the GPUs differ"):
        shares_for(2, 4, "cuda")
    driver.names[1] = driver.names[0]
    assert shares_for(2, 4, "cuda") == [Share(2, "0"), Share(2, "1")]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-bbbb,7,0")
    assert shares_for(1, 4, "cuda") == [Share(4, "GPU-bbbb")]
    with pytest.raises(Skip, match="2 workers need 2 GPUs, and this machine shows 1"):
        shares_for(2, 4, "cuda")


def test_cameras_decode_the_users_video_and_a_new_video_measures_again(project, monkeypatch, capsys):
    def record(count):
        video = cv2.VideoWriter(str(project.folder / "gate.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, (192, 128))
        for seed in range(count):
            video.write(cv2.resize(squares.draw(seed, 96)[0], (192, 128)))
        video.release()

    monkeypatch.setattr(step, "MACHINE_LOCK", project.folder / "timing.lock")
    project.config["benchmark"]["load"] = {
        "streams": {"fps": 200, "p95_ms": 60_000, "video": "gate.avi"},
        "seconds": 0.05,
    }
    with pytest.raises(UserError, match=r"gate\.avi is no file"):
        project.run_here()
    record(3)
    project.run_here()
    assert set(project.table("cameras").video) == {"gate.avi (192 x 128 MJPG)"}
    assert "with the decoding of gate.avi" in (project.folder / "results" / "comparison.md").read_text()
    said = capsys.readouterr().err
    assert all(
        re.search(rf"\d+ of \d+ s, {phase}.*, about .* left", said) for phase in ("Server at", "Offline on the video")
    )

    with started(
        dataclasses.replace(model.Served(project).task(), video=project.folder / "gate.avi"), [Share(1)]
    ) as workers:
        workers.plays_video = True
        found = [boxes.corners for boxes in workers.detect(4)]
    for seed, corners in zip((1, 2, 0, 1), found, strict=True):
        assert sorted(corners[:, :2].round().tolist()) == sorted(
            [2 * x, 2 * y] for _, (x, y, *_) in squares.draw(seed, 96)[1]
        )
    record(4)
    assert [job.rule for folder, job in project.plan().items() if not (project.folder / folder).exists()] == [
        "throughput"
    ]

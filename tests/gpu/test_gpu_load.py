"""Throughput and cameras on real GPUs."""

import pytest

from detbench.base.errors import Skip
from detbench.measure.machine.nvml import visible_gpus
from detbench.measure.steps import THROUGHPUT, Camera, ThroughputSettings, Trials
from runtimes import toy

pytestmark = pytest.mark.gpu


@pytest.fixture
def measure(tmp_path, need, toy_artifact, toy_images):
    pytest.importorskip("mlperf_loadgen", reason="the `load` extra is not installed")

    def run(format, trials):
        need(format)
        artifacts = {"artifact": toy_artifact(format)}
        if trials.batch_size > 1:
            batched = toy.rebatch(tmp_path, artifacts["artifact"], toy_images, trials.batch_size, format)
            artifacts = {"artifact": batched, "single": artifacts["artifact"]}
        if format.startswith("tensorrt"):
            for name, source in artifacts.items():
                (tmp_path / name).mkdir()
                artifacts[name] = toy.build_engine(tmp_path / name, source, format, toy_images)
        settings = ThroughputSettings(toy.setup_for(format, device="cuda"), trials, 0.5, 5, 0)
        return THROUGHPUT.run(tmp_path / "job", settings, **artifacts, **toy.all_of(toy_images))

    return run


@pytest.mark.parametrize("format", ["pytorch_fp32", "onnx_fp32", "tensorrt_fp32"])
def test_a_batch_gets_the_boxes_of_single_images_and_a_rate(measure, format):
    (row,) = measure(format, Trials(4, 1, ["Offline"])).scenarios
    assert row.images_per_s > 0 and "boxes" not in (row.note or "")


def test_every_scenario_and_the_cameras_run(measure):
    found = measure("pytorch_fp16", Trials(1, 1, ["SingleStream", "Offline", "Server"], Camera(25, 60_000)))
    assert all(row.images_per_s > 0 for row in found.scenarios) and any(row.frames for row in found.cameras)


def test_there_is_a_worker_for_each_gpu_and_no_more(measure):
    gpus = len(visible_gpus())
    with pytest.raises(Skip, match=f"need {gpus + 1} GPUs"):
        measure("pytorch_fp32", Trials(1, gpus + 1, ["Offline"]))
    if gpus < 2:
        pytest.skip("this machine has one GPU")
    (row,) = measure("pytorch_fp32", Trials(1, 2, ["Offline"])).scenarios
    assert row.workers == 2 and row.images_per_s > 0

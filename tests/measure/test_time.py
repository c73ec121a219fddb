import subprocess
import sys

import msgspec
import numpy as np
import pytest

from detbench.base.processes import cpus
from detbench.data.images.pixels import read_image
from detbench.engine.locks import taking_turns
from detbench.measure import time as timing
from detbench.measure.machine import health
from detbench.measure.machine.drift import drift_warning
from detbench.measure.steps import TIME, TimeSettings
from detbench.models.card import Card
from detbench.models.inputs.preprocess import to_tensor
from detbench.runtimes.onnx.cpu import OnnxCpu
from runtimes import toy

pytestmark = pytest.mark.slow


@pytest.fixture
def timed(tmp_path, toy_artifact, toy_images, monkeypatch):
    """Runs the step. Gives its result, and the runtime and tensor of every inference."""
    seen, infer = [], OnnxCpu.infer

    def spy(runtime):
        seen.append((runtime, runtime.inputs["images"].copy()))
        infer(runtime)

    def run(warmup=1, iterations=12):
        artifact, setup = toy_artifact("onnx_fp32", "native"), toy.setup_for("onnx_fp32", "native")
        settings = TimeSettings(setup, warmup, iterations)
        return TIME.run(tmp_path, settings, artifact=artifact, **toy.all_of(toy_images)), seen

    monkeypatch.setattr(OnnxCpu, "infer", spy)
    monkeypatch.setattr(health, "_cpu_seconds_of_others", lambda _: 0.0)
    return run


def test_the_timed_tensors_are_the_datasets_images(timed, toy_artifact, toy_images):
    record, seen = timed()
    recipe = Card.load(toy_artifact("onnx_fp32", "native")).recipe
    files = [sample.file for sample in record.samples]
    assert len(files) == 12 and len(set(files)) == 8
    for file, (_, tensor) in zip(files, seen[-12:], strict=True):
        np.testing.assert_array_equal(tensor, to_tensor(read_image(toy_images / file), recipe)[0])


@pytest.mark.parametrize(("warmup", "runs"), [(0, 4), (1, 4), (9, 9)])
def test_every_timed_shape_is_warmed_up_first(timed, warmup, runs):
    record, seen = timed(warmup)
    shapes = [tensor.shape for _, tensor in seen]
    assert record.warmup == runs == len(shapes) - 12
    assert set(shapes[:runs]) == set(shapes[runs:]) and len(set(shapes)) == 4


def test_threads_come_from_the_allocation_and_are_recorded(timed, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(cpus, "available_cpus", lambda: 3)
    record, seen = timed()
    assert record.threads == seen[0][0].session.get_session_options().intra_op_num_threads == 3


def test_drift_reaches_the_record(timed, monkeypatch):
    monkeypatch.setattr(timing, "time_stages", lambda _, paths, *__: np.linspace([1, 10, 1], [1, 20, 1], len(paths)))
    assert timed(iterations=60)[0].warnings[-1].startswith("drift: inference time went from 11.")


@pytest.mark.parametrize(("busy_tries", "tries"), [(0, 1), (1, 2), (9, timing.MOST_TRIES)])
def test_a_disturbed_timing_is_taken_again_a_bounded_number_of_times(timed, monkeypatch, busy_tries, tries):
    class Scripted(health.Watch):
        begun = 0

        def __enter__(self):
            Scripted.begun += 1
            self.number = Scripted.begun
            return super().__enter__()

        _busy_share = property(lambda self: float(self.number <= busy_tries))

    monkeypatch.setattr(timing, "Watch", Scripted)
    monkeypatch.setattr(timing, "drift_warning", lambda _: None)
    record, seen = timed()
    assert len(seen) == record.warmup + 12 * tries and len(record.samples) == 12
    assert record.is_busy == bool(record.warnings) == (busy_tries >= tries)


def stage_times(inference, seed=0):
    noise = np.random.default_rng(seed).normal(1, 0.03, (len(inference), 3))
    return np.outer(inference, [0.2, 1, 0.1]) * noise


@pytest.mark.parametrize(("end", "hint"), [(26, "heat"), (15, "warmup")])
def test_drift_either_way_is_flagged_though_images_differ(end, hint):
    cost = np.random.default_rng(1).uniform(0.9, 1.1, 100)
    assert hint in drift_warning(stage_times(np.linspace(20, end, 100) * cost))


@pytest.mark.parametrize("count", [1, 2, 10, 30, 100, 1000])
def test_images_that_differ_in_cost_are_not_drift(count):
    for seed in range(30):
        cost = np.random.default_rng(seed).choice([20, 45, 200], count)
        assert drift_warning(stage_times(cost, seed)) is None


def test_a_sub_millisecond_model_does_not_drift():
    assert drift_warning(stage_times(np.linspace(0.3, 0.7, 100))) is None


def test_two_timing_processes_take_turns(tmp_path, toy_artifact, toy_images):
    script = """
import msgspec, sys
from pathlib import Path
from detbench.measure import steps, time
time.MACHINE_LOCK, output, artifact, images = map(Path, sys.argv[1:5])
print("ready", flush=True)
settings = steps.TimeSettings(msgspec.json.decode(sys.argv[5], type=steps.Setup), 1, 300)
steps.TIME.run(output, settings, artifact=artifact, dataset=images, images=images / "listed.json")
"""
    lock, folders = tmp_path / "lock", [tmp_path / "a", tmp_path / "b"]
    inputs = [toy_artifact("onnx_fp32"), toy_images, msgspec.json.encode(toy.setup_for("onnx_fp32"))]
    with taking_turns(lock, "the test"):  # held until both are at the start line
        processes = [
            subprocess.Popen([sys.executable, "-c", script, lock, folder, *inputs], stdout=subprocess.PIPE)
            for folder in folders
        ]
        assert [process.stdout.readline() for process in processes] == [b"ready\n"] * 2
        with pytest.raises(subprocess.TimeoutExpired):
            processes[0].wait(1)
    for process in processes:
        process.communicate()
    first, second = sorted(map(TIME.read, folders), key=lambda run: run.started)
    assert first.finished <= second.started

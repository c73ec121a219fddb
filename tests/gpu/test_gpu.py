"""Every GPU path on a real GPU. Needs neither Snakemake nor a network: pytest tests/gpu"""

import subprocess
import sys
import time

import pytest
import torch

from detbench.data.images.pixels import read_image
from detbench.engine.receipts import write_receipt
from detbench.measure import tiling
from detbench.measure.head_to_head.groups import usable_memory
from detbench.measure.machine.health import Watch
from detbench.measure.machine.identity import gpu_name, unmet_gpu_need
from detbench.measure.machine.nvml import find_gpu
from detbench.measure.pipeline import INFERENCE, POSTPROCESS, PREPROCESS
from detbench.measure.steps import HEAD_TO_HEAD, TIME, HeadToHeadSettings, TimeSettings
from detbench.runtimes import RUNTIMES
from runtimes import named_tensors, toy
from shipping.scripts import assert_script_agrees

pytestmark = pytest.mark.gpu
FORMATS = [
    "pytorch_fp32",
    "pytorch_fp16",
    "onnx_fp32",
    "onnx_fp16",
    "tensorrt_fp32",
    "tensorrt_fp16",
    "tensorrt_int8",
]


@pytest.fixture
def on_gpu(tmp_path, need, toy_artifact, toy_images):
    def open_pipeline(format, preprocessing="uniform", graphs=False, batch=1):
        need(format)
        artifact = toy_artifact(format, preprocessing)
        if batch > 1:
            artifact = toy.rebatch(tmp_path, artifact, toy_images, batch, format)
        if format.startswith("tensorrt"):
            artifact = toy.build_engine(tmp_path, artifact, format, toy_images)
        return toy.open_pipeline(artifact, format, preprocessing, device="cuda", cuda_graphs=graphs)

    return open_pipeline


@pytest.mark.parametrize(("preprocessing", "graphs"), [("uniform", False), ("uniform", True), ("native", False)])
@pytest.mark.parametrize("format", FORMATS)
def test_output_equals_the_cpus(on_gpu, toy_artifact, toy_images, format, preprocessing, graphs):
    """The fp32 tolerance is far below the one part in 2,000 to which TF32 rounds."""
    reference = toy.open_pipeline(toy_artifact("pytorch_fp32"), "pytorch_fp32", preprocessing)
    toy.assert_same_output(pipeline := on_gpu(format, preprocessing, graphs), reference, toy_images, format[-4:])
    assert pipeline.runtime.replays_graph == graphs, pipeline.runtime.notes


def test_a_module_that_copies_from_the_host_runs_with_no_graph(on_gpu, toy_artifact, toy_images, monkeypatch):
    reference = toy.open_pipeline(toy_artifact("pytorch_fp32"), "pytorch_fp32")
    pipeline = on_gpu("pytorch_fp32", graphs=True)
    monkeypatch.setattr(
        pipeline.runtime, "_module", lambda images, own=pipeline.runtime._module: own(images[:, [0, 1, 2]])
    )
    toy.assert_same_output(pipeline, reference, toy_images, "fp32")
    assert not pipeline.runtime.replays_graph and "copies from the host" in pipeline.runtime.notes[0]


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_a_batch_gives_each_image_what_it_gets_alone(on_gpu, toy_images, format, graphs):
    within = {"fp32": 1e-4, "fp16": 0.01, "int8": 0.03}[format[-4:]]
    toy.assert_batch_equals_alone(on_gpu(format, graphs=graphs, batch=3), on_gpu(format), toy_images, within)


@pytest.mark.parametrize("format", ["pytorch_fp32", "onnx_fp32", "tensorrt_fp32"])
def test_each_stage_waits_for_the_device(on_gpu, toy_images, monkeypatch, format):
    pipeline = on_gpu(format)
    runtime = pipeline.runtime
    stream = torch.cuda.current_stream() if format == "pytorch_fp32" else torch.cuda.ExternalStream(runtime.stream)

    def with_a_long_tail(call):
        def slowed():
            call()
            with torch.cuda.stream(stream):
                torch.cuda._sleep(200_000_000)

        return slowed

    for name in ("upload", "infer"):
        monkeypatch.setattr(runtime, name, with_a_long_tail(getattr(runtime, name)))
    placement = pipeline.preprocess(read_image(toy.image_paths(toy_images)[0]))
    assert stream.query()
    pipeline.infer()
    assert stream.query()
    assert len(pipeline.postprocess(placement).scores) and stream.query()


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("format", ["pytorch_fp32", "onnx_fp32", "tensorrt_fp32"])
def test_each_tile_has_the_cpus_best_score(on_gpu, toy_artifact, toy_images, monkeypatch, format, graphs):
    """Merged boxes are not compared, since rounding may move a box across a threshold."""
    best, merge = [], tiling.merge

    def noting(found, views, iou):
        best.append([part.scores.max() for part in found])
        return merge(found, views, iou)

    monkeypatch.setattr(tiling, "merge", noting)
    reference = toy.open_pipeline(toy_artifact("pytorch_fp32"), "pytorch_fp32")
    pipelines = [tiling.TiledPipeline(own, 48) for own in (on_gpu(format, graphs=graphs), reference)]
    for image in map(read_image, toy.image_paths(toy_images)):
        for pipeline in pipelines:
            pipeline.detect(image)
        assert best[-2] == pytest.approx(best[-1], abs=2e-5)


def test_the_device_is_idle_at_every_lap_of_a_tiled_image(on_gpu, toy_images, monkeypatch):
    pipeline, laps = tiling.TiledPipeline(on_gpu("pytorch_fp32"), 48), []
    infer = pipeline.runtime.infer
    monkeypatch.setattr(pipeline.runtime, "infer", lambda: (infer(), torch.cuda._sleep(50_000_000)))
    image = read_image(toy.image_paths(toy_images)[0])
    pipeline.detect(image, lambda stage: laps.append((stage, torch.cuda.current_stream().query())))
    assert laps == [(stage, True) for stage in [PREPROCESS, INFERENCE, POSTPROCESS] * 7 + [POSTPROCESS]]


@pytest.mark.parametrize("runtime", ["pytorch", "onnx"])
def test_named_batches_of_any_type_are_carried(tmp_path, need, runtime):
    need(f"{runtime}_fp32")
    named_tensors.assert_carried(named_tensors.open_runtime(tmp_path, runtime, "cuda"))


def test_a_ready_built_engine_with_a_header_finds_its_boxes(tmp_path):
    pytest.importorskip("tensorrt", reason="the `tensorrt` extra is not installed")
    from detbench.runtimes.tensorrt.engine import build_engine, import_tensorrt
    from models import exports

    built = build_engine(import_tensorrt(), exports.write(tmp_path / "source.onnx"), exports.RECIPE)
    metadata = {"names": exports.NAMES, "task": "detect", "args": {"half": False}}
    exports.assert_finds_the_squares(exports.opened_engine(tmp_path, built, metadata))


@pytest.mark.parametrize("format", ["onnx_fp32", "tensorrt_fp32"])
def test_a_graph_rewritten_for_another_size_equals_the_cpus(tmp_path, need, toy_images, format):
    need(format)
    from models import exports

    artifact = exports.resized(tmp_path, toy_images, 2 * exports.SIDE)
    reference = toy.open_pipeline(artifact, "onnx_fp32", "native")
    if format.startswith("tensorrt"):
        artifact = toy.build_engine(tmp_path, artifact, format, toy_images)
    toy.assert_same_output(toy.open_pipeline(artifact, format, "native", device="cuda"), reference, toy_images, "fp32")


def test_nvml_and_cuda_mean_the_same_gpu():
    assert gpu_name() == torch.cuda.get_device_name(0)


def test_the_floor_is_judged_on_what_cuda_sees():
    assert find_gpu().compute_capability() == torch.cuda.get_device_capability(0)
    assert unmet_gpu_need(RUNTIMES["pytorch"]) is None and torch.ones(2, device="cuda").sum().item() == 2


def test_a_mig_slice_is_named_and_has_no_energy():
    if "MIG" not in torch.cuda.get_device_name(0):
        pytest.skip("this GPU is no MIG slice")
    assert " MIG " in gpu_name() and find_gpu().energy_mj() is None


def test_fp16_grid_sample_runs_on_the_gpu(tmp_path, need):
    need("onnx_fp16")
    source = toy.write_export(tmp_path / "source", "uniform", toy.Sampling())
    toy.convert(tmp_path, source, "onnx_fp16")
    assert toy.open_pipeline(tmp_path, "onnx_fp16", device="cuda").runtime.notes == ()


def test_onnx_runtime_takes_the_quick_search_for_many_shapes(on_gpu):
    options = on_gpu("onnx_fp32", "native").runtime.session.get_provider_options()
    assert options["CUDAExecutionProvider"]["cudnn_conv_algo_search"] == "HEURISTIC"


def test_the_timing_step_records_the_gpu(tmp_path, toy_artifact, toy_images):
    setup = toy.setup_for("pytorch_fp16", device="cuda")
    artifact = toy_artifact("pytorch_fp16")
    record = TIME.run(tmp_path, TimeSettings(setup, 5, 1000), artifact=artifact, **toy.all_of(toy_images))
    assert record.machine.gpu == gpu_name() and record.health.gpu_clock_mhz > 0
    assert all(value is None or value > 0 for value in (record.health.gpu_energy_mj, record.health.gpu_memory_mb))


def test_another_process_on_the_gpu_is_flagged():
    torch.zeros(1, device="cuda")
    script = "import torch; held = torch.zeros(1, device='cuda'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with Watch("cuda", 1) as watch:
            time.sleep(0.3)
        other.communicate(b"\n")
    if watch.health(1).gpu_other_processes is None:
        pytest.skip("NVML lists no processes here")
    assert any("busy GPU" in warning for warning in watch.warnings())


def test_two_live_processes_share_the_gpu_head_to_head(tmp_path, toy_artifact, toy_images):
    inputs, folders = toy.all_of(toy_images), [tmp_path / "pytorch_fp32", tmp_path / "pytorch_fp16"]
    artifacts = [toy_artifact(folder.name) for folder in folders]
    for folder, artifact in zip(folders, artifacts, strict=True):
        settings = TimeSettings(toy.setup_for(folder.name, "uniform", device="cuda"), 5, 20)
        TIME.run(folder, settings, artifact=artifact, **inputs)
        write_receipt(folder, [])
    settings = HeadToHeadSettings([0, 1], 2.0, 0, "")
    result = HEAD_TO_HEAD.run(tmp_path / "groups", settings, timing=folders, artifact=artifacts, **inputs)
    (group,) = result.groups
    assert len(group.runs) == 2 and len(group.ms) >= 5 and not result.left_out
    assert 0 < usable_memory("cuda").gpu < torch.cuda.get_device_properties(0).total_memory / 1e6


@pytest.mark.parametrize("format", ["onnx_fp32", "tensorrt_fp32"])
def test_a_shipped_script_gives_the_pipelines_boxes(on_gpu, tmp_path, toy_artifact, toy_images, format):
    pipeline = on_gpu(format)
    artifact = next(tmp_path.rglob("model.engine"), toy_artifact(format) / "model.onnx").parent
    assert_script_agrees(pipeline, artifact, map(read_image, toy.image_paths(toy_images)), "cuda", within=0.05)

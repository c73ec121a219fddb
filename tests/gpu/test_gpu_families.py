"""Seeded models of each library find on the GPU what they find on the CPU, whether or not a graph is captured."""

import pytest

from detbench.measure.steps import Device
from models.conftest import private_library_settings, seeded_torch  # noqa: F401
from models.families import test_ultralytics
from models.seeded import assert_same, export, pipeline, resolve, scene

pytestmark = pytest.mark.gpu
SIDE = 128


def ultralytics(folder, architecture):
    return {"weights": test_ultralytics.checkpoint(folder, f"{architecture}.yaml")}


def huggingface(folder, model_type):
    from models.families import test_huggingface  # it skips on import without transformers

    test_huggingface.seeded(folder / "saved", model_type)
    return {"weights": folder / "saved"}


def torchvision(folder, architecture):
    from models.families import test_torchvision  # only these cases need torchvision

    return test_torchvision.seeded(folder, architecture)[1]


MODELS = {
    "yolov8n": ultralytics,
    "yolo26n": ultralytics,
    "detr": huggingface,
    "yolos": huggingface,
    "rt_detr": huggingface,
    "d_fine": huggingface,
    "rf_detr": huggingface,
    "fasterrcnn_mobilenet_v3_large_320_fpn": torchvision,
    "fcos_resnet50_fpn": torchvision,
    "ssdlite320_mobilenet_v3_large": torchvision,
}


@pytest.mark.parametrize("format", ["pytorch_fp32", "onnx_fp32"])
@pytest.mark.parametrize("name", MODELS)
def test_a_family_finds_the_cpus_boxes(tmp_path, need, name, format):
    need(format)
    resolve(tmp_path, **MODELS[name](tmp_path, name))
    images = [scene(SIDE, 2 * SIDE), scene(2 * SIDE, SIDE, seed=1), scene(SIDE, 2 * SIDE, seed=2)]
    artifact = export(tmp_path, images[0], "native", SIDE) if format == "onnx_fp32" else tmp_path / "model"
    on_cpu, on_gpu = (
        pipeline(artifact, format, "native", SIDE, hardware=device)
        for device in (Device(), Device("cuda", cuda_graphs=True))
    )
    for image in images:
        assert_same(on_gpu.detect(image), on_cpu.detect(image))

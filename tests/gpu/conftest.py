import sys

import pytest

from dependencies import PROJECT, entry_points_text
from detbench.base.libraries import installed_version
from detbench.measure.machine.identity import gpu_name
from runtimes.fixtures import own_machine, toy_artifact, toy_images  # noqa: F401


@pytest.fixture(autouse=True, scope="session")
def entry_points(tmp_path_factory):
    """On a machine that has the checkout and cannot install it, the runtimes are declared from pyproject.toml."""
    if installed_version("detbench"):
        return
    (record := tmp_path_factory.mktemp("site") / "detbench.dist-info").mkdir()
    (record / "entry_points.txt").write_text(entry_points_text(PROJECT))
    sys.path.append(str(record.parent))


@pytest.fixture(autouse=True)
def gpu():
    if gpu_name() is None:
        pytest.skip("NVML finds no NVIDIA GPU")


@pytest.fixture
def need():
    """Skips unless the format's runtime has its CUDA build here."""

    def skip_without(format):
        if format.startswith("pytorch"):
            return
        pytest.importorskip("cuda.bindings.runtime", reason="cuda-bindings is not installed")
        onnxruntime = pytest.importorskip("onnxruntime", reason="ONNX Runtime is not installed")
        if format.startswith("tensorrt"):
            pytest.importorskip("tensorrt", reason="the `tensorrt` extra is not installed")
        elif "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
            pytest.skip("this ONNX Runtime is built without CUDA")

    return skip_without

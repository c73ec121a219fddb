"""The extras of pyproject.toml, and whether they are installed."""

import importlib.util
import sys
from collections.abc import Callable, Iterable

from detbench.base.errors import UserError, examples

TORCH = {"torch": "torch", "torchvision": "torchvision"}
# The modules that show each to be installed, with the library that each comes from.
EXTRAS = {
    "torch": TORCH,
    "gpu": {"cuda.bindings": "cuda-bindings"},
    "hub": {"huggingface_hub": "huggingface-hub"},
    "transformers": TORCH | {"transformers": "transformers"},
    "scenes": TORCH | {"transformers": "transformers", "faiss": "faiss-cpu"},
    "ultralytics": TORCH | {"ultralytics": "ultralytics-opencv-headless"},
    "yolox": TORCH | {"yolox": "pixeltable-yolox"},
    "openvino": {"openvino": "openvino"},
    "litert": {"ai_edge_litert": "ai-edge-litert"},
    "ncnn": {"ncnn": "ncnn", "pnnx": "pnnx"},
    "tensorrt": {"tensorrt": "tensorrt-cu13"},
    "corruptions": {"imagecorruptions": "imagecorruptions-imaug"},
    "video": {"av": "av"},
    "load": {"mlperf_loadgen": "mlcommons-loadgen"},
    "mlflow": {"mlflow": "mlflow-skinny", "alembic": "alembic"},
}


def _is_importable(module: str) -> bool:
    try:
        return bool(sys.modules.get(module) or importlib.util.find_spec(module))
    except ModuleNotFoundError:  # its parent package is missing
        return False


def is_installed(extra: str) -> bool:
    return all(map(_is_importable, EXTRAS[extra]))


def install_command(extras: Iterable[str]) -> str:
    return f'pip install ".[{",".join(extras)}]"'


def _in_the_checkout(extras: Iterable[str]) -> str:
    return f"Run {install_command(extras)} in the detbench checkout"


def require_extras(
    needs: Iterable[tuple[str, str]],
    has: Callable[[str], bool] = is_installed,
    fix: Callable[[Iterable[str]], str] = _in_the_checkout,
) -> None:
    """`needs` pairs an extra with what needs it. One message names all that are missing."""
    wanted: dict[str, dict[str, None]] = {}
    for extra, subject in needs:
        wanted.setdefault(extra, {})[subject] = None
    if missing := [extra for extra in wanted if not has(extra)]:
        causes = (f"the `{extra}` extra is needed for {examples(list(wanted[extra]), 3)}" for extra in missing)
        raise UserError(f"{'; '.join(causes)}. {fix(missing)}.")

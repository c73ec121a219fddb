"""An fp32 ONNX file in fp16 or int8, laid out for the runtime that will run it."""

from pathlib import Path

import onnx

from detbench.base.cpus import job_threads
from detbench.base.errors import Skip
from detbench.data.images.pixels import read_image
from detbench.models.card import Card
from detbench.models.feeding import to_inputs
from detbench.runtimes import Format
from detbench.runtimes.onnx.graph import load_folded


def write_narrowed(source: Path, card: Card, format: Format, calibration: list[str], target: Path) -> list[str]:
    """`calibration` holds the paths of the images for int8. Returns notes for the row."""
    if format.precision == "fp16":
        from detbench.runtimes.onnx.half import to_half

        onnx.save(to_half(load_folded(source), format.backend.float32_only), target)
        return []
    if format.precision != "int8":
        raise Skip(f"an ONNX file can be converted to fp16 or int8, and not to {format.precision}")
    from detbench.runtimes.onnx.quantise import quantise

    assert card.recipe is not None
    samples = (to_inputs(read_image(path), card.recipe, card.feed)[0] for path in calibration)
    model, coverage = quantise(load_folded(source), format.backend.quantisation, samples, job_threads())
    onnx.save(model, target)
    return [coverage]

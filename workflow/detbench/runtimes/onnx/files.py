"""ONNX files that users bring, and the files beside them that hold their weights."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import onnx
from google.protobuf.message import Message

from detbench.base.errors import UserError


def load(path: Path, with_external_data: bool = True) -> onnx.ModelProto:
    try:
        return onnx.load(path, "protobuf", load_external_data=with_external_data)
    except Exception as error:  # protobuf's and onnx's errors share no base class
        raise UserError(f"{path} is not a valid ONNX file ({error}). Export or copy it again.") from error


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old exporters list weights as inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def set_input_shapes(graph: onnx.GraphProto, shapes: Mapping[str, tuple[int, ...]]) -> bool:
    """Whether that changed any."""
    is_changed = False
    for value in true_inputs(graph):
        for dim, side in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=False):
            is_changed |= dim.dim_value != side
            dim.dim_value = side
    return is_changed


def _locations(part: Message) -> Iterator[str]:
    if isinstance(part, onnx.TensorProto):
        if part.data_location == part.EXTERNAL:
            yield from (entry.value for entry in part.external_data if entry.key == "location")
        return
    for field, value in part.ListFields():
        for child in ([value] if isinstance(value, Message) else value) if field.message_type else ():
            yield from _locations(child)


def external_data(path: Path) -> list[Path]:
    """The files beside it that hold weights, those of subgraphs and constants included."""
    return [path.parent / name for name in sorted(set(_locations(load(path, with_external_data=False))))]

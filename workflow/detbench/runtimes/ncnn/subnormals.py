"""pnnx writes 0 for every fp16 weight under 6e-5. Such weights matter where the input runs to 255, as YOLOX's does."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from detbench.runtimes.onnx.graph import WEIGHTED_OPS

# In ncnn's file of weights, these bytes lead each tensor that is stored in fp16.
HALF_TAG = (0x01306B47).to_bytes(4, "little")


def round_weights(model: onnx.ModelProto) -> list[NDArray[np.float16]]:
    """`model` comes from `load_folded`. It is rounded in place, so that the bytes which pnnx will write are known."""
    names = {node.input[1] for node in model.graph.node if node.op_type in WEIGHTED_OPS}
    rounded = []
    for tensor in model.graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.FLOAT:
            rounded.append(numpy_helper.to_array(tensor).astype(np.float16))
            tensor.CopyFrom(numpy_helper.from_array(rounded[-1].astype(np.float32), tensor.name))
    return rounded


def with_subnormals(stored: bytes, weights: list[NDArray[np.float16]]) -> bytes:
    """A tensor that pnnx has fused or transposed is not found, and stays as it is."""
    for tensor in weights:
        flushed = tensor * (np.abs(tensor) >= np.finfo(np.float16).smallest_normal)
        stored = stored.replace(HALF_TAG + flushed.tobytes(), HALF_TAG + tensor.tobytes(), 1)
    return stored

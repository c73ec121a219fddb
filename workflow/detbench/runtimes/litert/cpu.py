"""LiteRT's interpreter on the CPU, with its default XNNPACK delegate."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detbench.base.errors import UserError, require
from detbench.models.layout import Tensors
from detbench.runtimes import Target
from detbench.runtimes.buffers import HostRuntime


def open_interpreter(path: Path, threads: int) -> Any:
    try:
        return require("ai_edge_litert.interpreter", "litert").Interpreter(str(path), num_threads=threads)
    except ValueError as error:
        raise UserError(f"{path} is not a valid .tflite file ({error}). Export or copy it again.") from error


class LiteRt(HostRuntime):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self._interpreter = open_interpreter(target.artifact, target.threads)
        self._inputs = {port["name"]: port["index"] for port in self._interpreter.get_input_details()}
        self._outputs = {port["name"]: port["index"] for port in self._interpreter.get_output_details()}
        self._is_allocated = False

    def allocate(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> NDArray:
        self._interpreter.resize_tensor_input(self._inputs[name], shape, strict=True)
        self._is_allocated = False
        return super().allocate(name, shape, dtype)

    def upload(self) -> None:
        if not self._is_allocated:
            self._interpreter.allocate_tensors()
            self._is_allocated = True
        for name, tensor in self.inputs.items():
            self._interpreter.set_tensor(self._inputs[name], tensor)

    def infer(self) -> None:
        self._interpreter.invoke()

    def download(self) -> Tensors:
        return {name: self._interpreter.get_tensor(index) for name, index in self._outputs.items()}

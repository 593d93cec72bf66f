"""The PyTorch model as ONNX graphs. Nothing here knows what the model computes."""

import hashlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from ..model.tables import Table
from .exported import OUTPUT_PREFIX
from .onnx_sums import OPSET, TRANSLATIONS

Function = Callable[[Any, dict[str, Tensor]], Mapping[str, Tensor]]

LEAST_SHARED_BYTES = 1024  # shape inference needs the small constants inside the graph
ALIGNMENT = 64


class Traced(nn.Module):
    def __init__(self, module: nn.Module, function: Function) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        return tuple(self.function(self.module, inputs).values())


@contextmanager
def quiet_tracing() -> Iterator[None]:
    """The exporter warns of its own insides, and prints a whole graph when it fails."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


@torch.no_grad()
def trace(module: nn.Module, function: Function, example: Table) -> ir.Model:
    """`function(module, inputs)` for inputs of any size. Only a vector's width stays as in `example`."""
    inputs = {name: torch.from_numpy(array) for name, array in example.items()}
    free_axes = {
        name: dict.fromkeys(range(1 if tensor.is_floating_point() else tensor.ndim), torch.export.Dim.AUTO)
        for name, tensor in inputs.items()
    }
    with quiet_tracing():
        program = torch.onnx.export(
            Traced(module, function).eval(),
            kwargs={"inputs": inputs},
            dynamic_shapes={"inputs": free_axes},
            input_names=list(inputs),
            output_names=[OUTPUT_PREFIX + name for name in function(module, inputs)],
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
    return program.model


def save_graphs(graphs: Mapping[Path, ir.Model], weights: Path) -> None:
    """The graphs share one file of weights, in which each tensor stands once."""
    offsets: dict[bytes, int] = {}
    with open(weights, "wb") as file:
        for path, model in graphs.items():
            for name, value in model.graph.initializers.items():
                tensor: Any = value.const_value
                if tensor.nbytes < LEAST_SHARED_BYTES:
                    continue
                content = tensor.tobytes()
                digest = hashlib.sha256(content).digest()
                if digest not in offsets:
                    offsets[digest] = file.tell()
                    file.write(content + bytes(-len(content) % ALIGNMENT))
                value.const_value = ir.ExternalTensor(
                    weights.name, offsets[digest], len(content), tensor.dtype, shape=tensor.shape, name=name
                )
            ir.save(model, path)

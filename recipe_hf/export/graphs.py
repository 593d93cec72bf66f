"""The PyTorch model as ONNX graphs, in fp32 or int8. Nothing here knows what the model computes."""

import hashlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, RemoveUnusedNodesPass
from onnxscript import opset20
from torch import Tensor, nn

from ..model.batching import Table
from .folder import OUTPUT_PREFIX

# --- ONNX for the two torch operations that add up rows. The exporter's own versions are unsafe or slow.

op: Any = opset20  # its annotations leave out the numbers and lists that it takes
OPSET = op.version
GROUP = 16


def add_rows(target: Any, rows: Any, values: Any, rank: int) -> Any:
    # Not ScatterND: ONNX Runtime shares its rows out between threads, which then lose each other's sums.
    places = op.Expand(op.Unsqueeze(rows, list(range(1, rank))), op.Shape(values)) if rank > 1 else rows
    return op.ScatterElements(target, places, values, axis=0, reduction="add")


def index_add(self: Any, dim: int, index: Any, source: Any) -> Any:
    if dim != 0:
        raise NotImplementedError("index_add along any axis but the first")
    return add_rows(self, index, source, len(source.shape))


def embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Any = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Any, Any, Any, Any]:
    """Scattering is slow, so each bag is first cut into groups of rows, which a matrix product adds up."""
    if mode != 0 or include_last_offset or padding_idx not in (None, -1):
        raise NotImplementedError("embedding_bag other than as a plain sum")
    bounds = op.Concat(offsets, op.Shape(indices), axis=0)
    ends = op.Slice(bounds, [1], op.Shape(bounds))
    counts = op.Div(op.Add(op.Sub(ends, offsets), GROUP - 1), GROUP)  # (bags,) groups in each
    firsts, total = op.CumSum(counts, 0, exclusive=1), op.ReduceSum(counts, keepdims=0)
    groups = op.Range(0, total, 1)
    marks = op.Expand(op.Constant(value_int=0), op.Add(total, [1]))
    marks = add_rows(marks, op.Add(firsts, counts), op.Expand(op.Constant(value_int=1), op.Shape(counts)), 1)
    bags = op.Gather(op.CumSum(marks, 0), groups)  # (groups,) the number of bags that end before each

    starts = op.Add(op.Gather(offsets, bags), op.Mul(op.Sub(groups, op.Gather(firsts, bags)), GROUP))
    places = op.Add(op.Unsqueeze(starts, [1]), list(range(GROUP)))  # (groups, GROUP)
    inside = op.CastLike(op.Less(places, op.Unsqueeze(op.Gather(ends, bags), [1])), weight)
    places = op.Min(places, op.Sub(op.Shape(indices), 1))
    factors = inside if per_sample_weights is None else op.Mul(inside, op.Gather(per_sample_weights, places))
    sums = op.Squeeze(op.MatMul(op.Unsqueeze(factors, [1]), op.Gather(weight, op.Gather(indices, places))), [1])
    zeros = op.ConstantOfShape(op.Concat(op.Shape(offsets), op.Shape(weight, start=1), axis=0))
    return add_rows(zeros, bags, sums, 2), op.Identity(indices), op.Identity(offsets), op.Identity(offsets)


TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.index_add.default: index_add,
    torch.ops.aten.embedding_bag.padding_idx: embedding_bag,
    torch.ops.aten._embedding_bag.default: embedding_bag,
    torch.ops.aten._embedding_bag_forward_only.default: embedding_bag,
}


# --- Tracing.

Function = Callable[[Any, dict[str, Tensor]], Mapping[str, Tensor]]

MIN_SHARED_BYTES = 1024  # shape inference needs the small constants inside the graph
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
                if tensor.nbytes < MIN_SHARED_BYTES:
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


# --- The encoder's linear layers in 8-bit integers.
#
# Each token has a scale of its own. With ONNX Runtime's usual one scale for a whole tensor, a recipe's result would
# depend on the other recipes in its block, and on padding.

# Processors without VNNI add two products in 16 bits, which hold 2 x 255 x 64 and no more.
LARGEST_WEIGHT = 64
LARGEST_ACTIVATION, ACTIVATION_ZERO = 127, 128
RUNTIME_DOMAIN = "com.microsoft"


def quantize(model: ir.Model) -> None:
    graph = model.graph
    graph.opset_imports[RUNTIME_DOMAIN] = 1

    def constant(array: Any) -> ir.Value:
        name = f"int8_{len(graph.initializers)}"
        value = ir.Value(name=name, const_value=ir.tensor(np.asarray(array), name=name))
        graph.register_initializer(value)
        return value

    def insert(before: ir.Node, op_type: str, *inputs: ir.Value, domain: str = "") -> ir.Value:
        node = ir.Node(domain, op_type, inputs, num_outputs=1)
        node.outputs[0].name = f"{before.outputs[0].name}_int8_{len(graph)}"
        graph.insert_before(before, node)
        return node.outputs[0]

    step, zero = constant(np.float32(1 / LARGEST_ACTIVATION)), constant(np.uint8(ACTIVATION_ZERO))
    last_axis, least_scale = constant(np.array([-1])), constant(np.float32(1e-12))
    quantized: dict[Any, tuple[ir.Value, ir.Value]] = {}  # query, key and value read the same tokens
    for node in [node for node in graph if node.op_type == "MatMul"]:
        tokens: Any = node.inputs[0]
        stored: Any = node.inputs[1]
        if stored.const_value is None or len(stored.const_value.shape) != 2:
            continue
        if tokens not in quantized:
            largest = insert(node, "ReduceMax", insert(node, "Abs", tokens), last_axis)
            scales = insert(node, "Add", largest, least_scale)
            quantized[tokens] = insert(node, "QuantizeLinear", insert(node, "Div", tokens, scales), step, zero), scales
        integers, scales = quantized[tokens]
        weight = stored.const_value.numpy()  # (inputs, outputs)
        steps = np.maximum(np.abs(weight).max(0), 1e-12) / LARGEST_WEIGHT
        operands = integers, constant((weight / steps).round().astype(np.int8)), step, constant(steps), zero
        product = insert(node, "MatMulIntegerToFloat", *operands, domain=RUNTIME_DOMAIN)
        node.outputs[0].replace_all_uses_with(insert(node, "Mul", product, scales))
    RemoveUnusedNodesPass()(model)

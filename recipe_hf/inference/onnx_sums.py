"""ONNX for the two torch operations that add up rows. The exporter's own versions are unsafe or slow."""

from typing import Any

import torch
from onnxscript import opset20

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

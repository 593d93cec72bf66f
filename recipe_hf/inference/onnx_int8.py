"""The encoder's linear layers in 8-bit integers.

Each token has a scale of its own. With ONNX Runtime's usual one scale for a whole tensor, a recipe's result would
depend on the other recipes in its block, and on padding.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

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

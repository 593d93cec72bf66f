"""For inference on x86: linear layers whose weights are laid out for oneDNN once, and not in every call."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from .linear import Linear, as_rows

CAN_PACK = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
USUAL_ROWS = 128
LEAST_WEIGHTS = 1 << 14  # a smaller product costs less than the call


class PackedLinear(nn.Linear):
    packed: Tensor

    def forward(self, input: Tensor) -> Tensor:
        if input.dtype != torch.float32:  # under autocast
            return super().forward(input)
        rows, count = as_rows(input)
        product = torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")
        return product[:count].view(*input.shape[:-1], self.out_features)


def packed_view(module: Any) -> Any:
    """It computes what `module` does with today's weights, without gradients. `module` is untouched."""
    view = copy.copy(module)
    view._modules = {name: None if child is None else packed_view(child) for name, child in module._modules.items()}
    if CAN_PACK and type(module) is Linear:
        weight = module.weight.detach()
        if weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= LEAST_WEIGHTS:
            view.__class__ = PackedLinear
            view.packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    return view

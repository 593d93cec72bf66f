"""A view of a model for inference. On x86, its weights are laid out for oneDNN once, and not in every call."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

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


class PlainGelu(TorchFunctionMode):
    """Keeps GELU from oneDNN, in this thread alone. `torch.backends.mkldnn.flags` would switch the whole process."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is nn.functional.gelu and arguments[0].is_cpu:
            return arguments[0] * torch.special.ndtr(arguments[0])
        return function(*arguments, **options or {})


def inference_view(module: Any, packed: bool) -> Any:
    """It computes what `module` does in evaluation mode, with today's weights. `module` is untouched.

    Without `packed`, its linear layers keep away from oneDNN.
    """
    view = copy.copy(module)
    view.training = False
    view._modules = {
        name: None if child is None else inference_view(child, packed) for name, child in module._modules.items()
    }
    if type(module) is Linear:
        weight = module.weight.detach()
        if not packed:
            view.__class__ = nn.Linear
        elif CAN_PACK and weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= LEAST_WEIGHTS:
            view.__class__ = PackedLinear
            view.packed = torch.ops.mkldnn._reorder_linear_weight(weight, USUAL_ROWS)
    return view

"""A linear layer that takes the quicker of torch's two CPU libraries."""

import torch
from torch import Tensor, nn

from .windows import ROW_MULTIPLE

# torch sends fp32 matrix products to MKL, which leaves AVX-512 unused on AMD processors (they alone have SSE4a).
# Convolutions go to oneDNN, which uses it, and a 1x1 convolution is the same product at twice the speed.
_cpu = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
CONVOLUTION_IS_QUICKER = bool(_cpu.get("sse4a") and _cpu.get("avx512_f") and torch.backends.mkldnn.is_available())
LEAST_PRODUCTS = 1 << 23  # below this the call costs more than it saves


def as_rows(input: Tensor, multiple: int = ROW_MULTIPLE) -> tuple[Tensor, int]:
    """A matrix padded to a multiple of rows, and the count of its own rows."""
    rows = input.reshape(-1, input.shape[-1])
    count = rows.shape[0]
    return torch.cat([rows, rows.new_zeros(-count % multiple, rows.shape[1])]) if count % multiple else rows, count


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if (
            not CONVOLUTION_IS_QUICKER
            or torch.compiler.is_compiling()
            or not torch.backends.mkldnn.enabled
            or torch.is_autocast_enabled("cpu")
            or not (input.is_cpu and input.dtype == torch.float32)
            or input.numel() * self.out_features < LEAST_PRODUCTS
        ):
            return super().forward(input)
        rows, count = as_rows(input, 2 * ROW_MULTIPLE)  # training keeps three kernels for each count
        image = rows.view(1, -1, 1, self.in_features).permute(0, 3, 1, 2)  # channels last: no copy
        # Not `conv2d`, which goes back to MKL when there is one thread.
        product = torch.mkldnn_convolution(image, self.weight[:, :, None, None], self.bias, (0, 0), (1, 1), (1, 1), 1)
        product = product.permute(0, 2, 3, 1).reshape(-1, self.out_features)
        return product[:count].view(*input.shape[:-1], self.out_features)


def quicken_linears(module: nn.Module) -> None:
    for child in module.modules():
        if type(child) is nn.Linear:
            child.__class__ = Linear

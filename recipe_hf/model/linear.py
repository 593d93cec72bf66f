"""A linear layer that takes the quicker of torch's two CPU libraries."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# torch sends fp32 matrix products to MKL, which leaves AVX-512 unused on AMD processors (they alone have SSE4a).
# Convolutions go to oneDNN, which uses it, and a 1x1 convolution is the same product at twice the speed.
_cpu = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
CONVOLUTION_IS_QUICKER = bool(_cpu.get("sse4a") and _cpu.get("avx512_f") and torch.backends.mkldnn.is_available())
ROW_MULTIPLE = 32  # oneDNN compiles and keeps a kernel for each shape
LEAST_PRODUCTS = 1 << 23  # below this the call costs more than it saves


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if (
            not CONVOLUTION_IS_QUICKER
            or torch.compiler.is_compiling()
            or not (input.is_cpu and input.dtype == torch.float32)
            or input.numel() * self.out_features < LEAST_PRODUCTS
        ):
            return super().forward(input)
        rows = input.reshape(-1, self.in_features)
        count = len(rows)
        if count % ROW_MULTIPLE:
            rows = torch.cat([rows, rows.new_zeros(-count % ROW_MULTIPLE, self.in_features)])
        image = rows.view(1, -1, 1, self.in_features).permute(0, 3, 1, 2)  # channels last: no copy
        product = functional.conv2d(image, self.weight[:, :, None, None], self.bias)
        product = product.permute(0, 2, 3, 1).reshape(-1, self.out_features)
        return product[:count].view(*input.shape[:-1], self.out_features)


def quicken_linears(module: nn.Module) -> None:
    for child in module.modules():
        if type(child) is nn.Linear:
            child.__class__ = Linear

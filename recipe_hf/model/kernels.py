"""Quicker linear layers for x86 CPUs, and inference with them.

They live in a view: a copy of a model's modules that shares its weights and hooks. The model is never changed.
Each rests on a private call of torch's, and where that fails or disagrees, the view keeps torch's own layer.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .batching import ROW_MULTIPLE, Table

MIN_PRODUCTS, MIN_WEIGHTS = 1 << 23, 1 << 14  # below these, a call costs more than it saves
USUAL_ROWS = 128
SAMPLES_PER_WEIGHT = 16
# In peft's layers, these choose and scale adapters with no change to any weight.
ADAPTER_SETTINGS = ("_active_adapter", "_disable_adapters", "merged_adapters", "scaling")


def as_rows(input: Tensor, multiple: int) -> tuple[Tensor, int]:
    """A matrix padded to a multiple of rows, and the count of its own rows."""
    rows = input.reshape(-1, input.shape[-1])
    count = rows.shape[0]
    return torch.cat([rows, rows.new_zeros(-count % multiple, rows.shape[1])]) if count % multiple else rows, count


def convolved(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A linear layer as a 1x1 convolution, with gradients."""
    rows, count = as_rows(input, 2 * ROW_MULTIPLE)  # training keeps three kernels for each count
    image = rows.view(1, -1, 1, weight.shape[1]).permute(0, 3, 1, 2)  # channels last: no copy
    # Not `conv2d`, which goes back to MKL when there is one thread.
    product = torch.mkldnn_convolution(image, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1)
    return product.permute(0, 2, 3, 1).reshape(-1, len(weight))[:count].view(*input.shape[:-1], len(weight))


def pack(weight: Tensor) -> Tensor:
    """Laid out for oneDNN once, and not in every call."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), USUAL_ROWS)


def with_packed(input: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    rows, count = as_rows(input, ROW_MULTIPLE)
    product = torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")
    return product[:count].view(*input.shape[:-1], product.shape[1])


def works(linear: Callable[[Tensor, Tensor, Tensor], Tensor]) -> bool:
    weight = torch.arange(12.0, dtype=torch.float32, device="cpu").view(3, 4)
    try:
        with torch.autocast("cpu", enabled=False):
            return torch.allclose(linear(weight, weight, weight[:, 0].clone()), weight @ weight.T + weight[:, 0])
    except (AttributeError, RuntimeError, TypeError):
        return False


@cache
def can_convolve() -> bool:
    """torch sends fp32 matrix products to MKL, which leaves AVX-512 unused on AMD processors (they alone have SSE4a).

    Convolutions go to oneDNN, which uses it, at twice the speed.
    """
    cpu = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(cpu.get("sse4a") and cpu.get("avx512_f")) and works(convolved)


@cache
def can_pack() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return is_x86 and works(lambda input, weight, bias: with_packed(input, pack(weight), bias))


class ConvolvedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        is_fp32 = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if is_fp32 and input.numel() * self.out_features >= MIN_PRODUCTS:
            return convolved(input, self.weight, self.bias)
        return super().forward(input)


class PackedLinear(nn.Linear):
    packed: Tensor

    def forward(self, input: Tensor) -> Tensor:
        # Under autocast, the input may have another dtype.
        return with_packed(input, self.packed, self.bias) if input.dtype == torch.float32 else super().forward(input)


class PlainGelu(TorchFunctionMode):
    """Keeps GELU from oneDNN, in this thread alone. `torch.backends.mkldnn.flags` would switch the whole process."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is nn.functional.gelu and arguments[0].is_cpu:
            return arguments[0] * torch.special.ndtr(arguments[0])
        return function(*arguments, **options or {})


def view_of(module: Any, linear: type[nn.Linear] = nn.Linear, **settings: Any) -> Any:
    """`module` with `linear` in place of its fp32 CPU linear layers, and with `settings` on every submodule."""
    is_linear = type(module) is nn.Linear and module.weight.is_cpu and module.weight.dtype == torch.float32
    is_replaced = is_linear and module.weight.numel() >= MIN_WEIGHTS
    view = object.__new__(linear if is_replaced else type(module))
    children = {
        name: None if child is None else view_of(child, linear, **settings) for name, child in module._modules.items()
    }
    vars(view).update(vars(module), _modules=children, **settings)
    if is_replaced and linear is PackedLinear:
        view.packed = pack(module.weight)
    return view


def training_view(model: Any) -> Any:
    """It computes what `model` does, with gradients."""
    is_quicker = not torch.compiler.is_compiling() and torch.backends.mkldnn.enabled and model.device.type == "cpu"
    return view_of(model, ConvolvedLinear) if is_quicker and can_convolve() else model


def inference_view(model: Any, packed: bool = True) -> Any:
    """It computes what `model` does in evaluation mode, with the weights that its encoder has now."""
    view = view_of(model, training=False)
    if packed and can_pack():
        view._modules["encoder"] = view_of(model.encoder, PackedLinear, training=False)
    return view


def modules_of(module: Any) -> list[Any]:
    """Several times quicker than `modules`, which names each."""
    modules = [module]
    for each in modules:
        modules += filter(lambda child: child is not None, each._modules.values())
    return modules


def sample_of(weight: Tensor) -> Tensor:
    """A view of a few values, from all over the tensor."""
    count = min(weight.numel(), SAMPLES_PER_WEIGHT)
    return weight.detach().as_strided((count,), (weight.numel() // max(count, 1),))


class TorchBackend:
    """A `RecipeModel` with arrays in and out. It runs in evaluation mode, whatever mode the model is left in."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.view: Any = None
        self.last_version: object = None
        self.places: list[int] = []
        self.samples: list[Tensor] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)  # packed weights cannot be copied or pickled

    def current_view(self) -> Any:
        if (view := self.view) is None:
            view = self.view = inference_view(self.model)
        return view

    def as_tensors(self, table: Table) -> dict[str, Tensor]:
        device = self.model.device
        return {name: torch.from_numpy(array).to(device) for name, array in table.items()}

    @torch.inference_mode()
    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self.current_view().encode_segments(role, ids, lengths).cpu().numpy()

    @torch.inference_mode()
    def compose(self, table: Table) -> Table:
        # Every chunk has shapes of its own, and oneDNN would compile and keep kernels for each.
        with torch.autocast(self.model.device.type, enabled=False), PlainGelu():
            outputs, _ = self.current_view().compose(self.as_tensors(table))
        return {name: tensor.float().cpu().numpy() for name, tensor in outputs.items()}

    def title_projection(self) -> tuple[np.ndarray, np.ndarray]:
        return self.model.heads.title_centre.float().cpu().numpy(), self.model.heads.title_axes.float().cpu().numpy()

    def version(self) -> object:
        weights = [
            weight
            for each in modules_of(self.model.encoder)
            for weight in each._parameters.values()
            if weight is not None
        ]
        places = [weight.data_ptr() for weight in weights]
        if places != self.places:
            self.places, self.samples = places, list(map(sample_of, weights))
        # Fused optimizers do not count their writes in `_version`, so values are compared too.
        writes = [0 if weight.is_inference() else weight._version for weight in weights]
        values = torch.cat(self.samples).cpu().view(torch.uint8).numpy().tobytes()
        modules, config = modules_of(self.model), self.model.config
        adapters = [
            repr(list(map(vars(each).get, ADAPTER_SETTINGS))) for each in modules if ADAPTER_SETTINGS[0] in vars(each)
        ]
        version = places, writes, values, modules, adapters, config.pooling, config.step_layers, config.window
        if version != self.last_version:
            self.view, self.last_version = None, version
        return version

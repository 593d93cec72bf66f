from typing import Any

import numpy as np
import torch

from .decoding import Outputs
from .packing import PlainGelu, inference_view
from .tables import Table

SAMPLES_PER_WEIGHT = 16
# In peft's layers, these choose and scale adapters with no change to any weight.
ADAPTER_SETTINGS = ("_active_adapter", "_disable_adapters", "merged_adapters", "scaling")


def modules_of(module: Any) -> list[Any]:
    """Several times quicker than `modules`, which names each."""
    modules = [module]
    for each in modules:
        modules += filter(lambda child: child is not None, each._modules.values())
    return modules


def sample_of(weight: torch.Tensor) -> torch.Tensor:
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
        self.samples: list[torch.Tensor] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)  # packed weights cannot be copied or pickled

    def current_view(self) -> Any:
        if (view := self.view) is None:
            view = inference_view(self.model, packed=False)
            view._modules["encoder"] = inference_view(self.model.encoder, packed=True)
            vars(view).pop("forward", None)  # accelerate's wrapper, which calls the model itself
            self.view = view
        return view

    @torch.inference_mode()
    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self.current_view().encode(role, ids, lengths).cpu().numpy()

    @torch.inference_mode()
    def compose(self, table: Table) -> Outputs:
        view, device = self.current_view(), self.model.device
        inputs = {name: torch.from_numpy(array).to(device) for name, array in table.items()}
        with PlainGelu():  # every chunk has shapes of its own, and oneDNN would compile and keep kernels for each
            outputs = view(**inputs)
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
        modules = modules_of(self.model)
        adapters = [
            repr(list(map(vars(each).get, ADAPTER_SETTINGS))) for each in modules if ADAPTER_SETTINGS[0] in vars(each)
        ]
        version = places, writes, torch.cat(self.samples).cpu().view(torch.uint8).numpy().tobytes(), modules, adapters
        if version != self.last_version:
            self.view, self.last_version = None, version
        return version

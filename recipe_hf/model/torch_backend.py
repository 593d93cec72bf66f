import copy
from typing import Any

import numpy as np
import torch

from .decoding import Outputs
from .packing import packed_view
from .tables import Table


def weights_of(module: Any) -> list[torch.Tensor]:
    """Several times quicker than `parameters`, which names each."""
    modules = [module]
    for each in modules:
        modules += filter(lambda child: child is not None, each._modules.values())
    return [weight for each in modules for weight in each._parameters.values() if weight is not None]


class TorchBackend:
    """A `RecipeModel` in evaluation mode, with arrays in and out."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.packed: Any = None
        self.last_version: object = None
        self.places: list[int] = []
        self.samples: list[torch.Tensor] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)  # packed weights cannot be copied or pickled

    @torch.inference_mode()
    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        if self.packed is None:
            self.version()
            self.packed = copy.copy(self.model)
            self.packed._modules = {**self.model._modules, "encoder": packed_view(self.model.encoder).eval()}
        return self.packed.encode(role, ids, lengths).cpu().numpy()

    @torch.inference_mode()
    def compose(self, table: Table) -> Outputs:
        device = self.model.device
        # Every chunk has shapes of its own, and oneDNN would compile and keep kernels for each.
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            outputs = self.model(**{name: torch.from_numpy(array).to(device) for name, array in table.items()})
        return {name: tensor.float().cpu().numpy() for name, tensor in outputs.items()}

    def title_projection(self) -> tuple[np.ndarray, np.ndarray]:
        return self.model.heads.title_centre.float().cpu().numpy(), self.model.heads.title_axes.float().cpu().numpy()

    def version(self) -> object:
        weights = weights_of(self.model.encoder)
        places = [weight.data_ptr() for weight in weights]
        if places != self.places:
            # A few values of each tensor: fused optimizers do not count their writes in `_version`.
            self.places, self.samples = places, [weight.detach().view(-1)[:4] for weight in weights]
        version = places, torch.cat(self.samples).tolist()
        if version != self.last_version:
            self.packed, self.last_version = None, version
        return version

import copy
from typing import Any

import numpy as np
import torch

from .decoding import Outputs
from .packing import packed_view
from .tables import Table


class TorchBackend:
    """A `RecipeModel` in evaluation mode, with arrays in and out."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.packed: Any = None
        self.last_version: object = None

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
        # A few weights from each tensor: fused optimizers do not count their writes in `_version`.
        with torch.no_grad():
            weights = list(self.model.encoder.parameters())
            version = torch.cat([weight.view(-1)[:4] for weight in weights]).tolist(), [w.data_ptr() for w in weights]
        if version != self.last_version:
            self.packed, self.last_version = None, version
        return version

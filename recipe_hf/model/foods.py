"""What the model knows of a food from the text of its line alone. USDA's table teaches the same outputs."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .linear import Linear

# For each kind of amount (none, mass, volume, count): the usual grams per unit, and the factor by which a food may
# differ. The unit of a line with no amount is one serving.
USUAL_GRAMS = (3.0, 1.0, 0.7, 40.0)
GRAMS_RANGE = (3000.0, 1.0, 30.0, 3000.0)


class Foods(NamedTuple):
    features: Tensor  # (segments, line_width)
    log_grams: Tensor  # (segments, kinds) of one unit
    per_100g: Tensor  # (segments, channels)


class NutrimentScale(nn.Module):
    """Real units to a log-like standardised scale, and back."""

    FIELDS = ("floor", "mean", "std", "limit")
    floor: Tensor
    mean: Tensor
    std: Tensor
    limit: Tensor

    def __init__(self, channels: list[dict[str, Any]]) -> None:
        super().__init__()
        for name in self.FIELDS:
            self.register_buffer(name, torch.tensor([channel[name] for channel in channels], dtype=torch.float32))

    def forward(self, values: Tensor) -> Tensor:
        return ((values + self.floor).log() - self.mean) / self.std

    def invert(self, scaled: Tensor) -> Tensor:
        return ((scaled * self.std + self.mean).exp() - self.floor).clamp(min=0)


class FoodModel(nn.Module):
    def __init__(self, input_width: int, config: Any) -> None:
        super().__init__()
        width = config.line_width
        self.first = nn.Sequential(Linear(input_width, 2 * width), nn.GELU(), Linear(2 * width, width))
        self.second = nn.Sequential(nn.GELU(), Linear(width, width), nn.GELU())
        self.grams = Linear(width, len(USUAL_GRAMS))
        self.contents = Linear(width, len(config.channels))

    def forward(self, lines: Tensor, scale: NutrimentScale) -> Foods:
        features = self.first(lines)
        features = features + self.second(features)
        log_grams = [
            math.log(usual) + math.log(factor) * (raw / max(math.log(factor), 1.0)).tanh()
            for raw, usual, factor in zip(self.grams(features).unbind(1), USUAL_GRAMS, GRAMS_RANGE, strict=True)
        ]
        # A sigmoid grows like an exponential from a usual value, and stops at what 100 g can hold.
        usual = (scale.mean.exp() / 2 / scale.limit).clamp(max=0.3).logit()
        per_100g = scale.limit * (self.contents(features) + usual).sigmoid()
        return Foods(features, torch.stack(log_grams, 1), per_100g)

"""What kind of dish a recipe is, from its title, its steps and the proportions of its lines."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .linear import Linear
from .pooling import mean_by, strongest_by, sum_by

THRESHOLDS = 8


def soft_steps(values: Tensor, low: float, high: float) -> Tensor:
    """(n, THRESHOLDS): how far each value is past thresholds spread from `low` to `high` on a log scale."""
    thresholds = torch.linspace(math.log(low), math.log(high), THRESHOLDS, device=values.device, dtype=values.dtype)
    return (3 * ((values[:, None] + 0.1).log() - thresholds)).tanh()


class DishModel(nn.Module):
    def __init__(self, line_input_width: int, config: Any) -> None:
        super().__init__()
        hidden, width = config.encoder_config.hidden_size, config.line_width
        self.line = nn.Sequential(Linear(line_input_width, width), nn.ReLU())
        self.step = nn.Sequential(Linear(hidden, width // 2), nn.ReLU())
        self.whole = nn.Sequential(
            nn.Dropout(config.dropout),
            Linear(2 * width + width // 2 + 2 * hidden + 3 * THRESHOLDS, config.dish_width),
            nn.GELU(),
            nn.Dropout(config.dropout),
        )

    def forward(self, table: Mapping[str, Tensor], vectors: Mapping[str, Tensor], shares: Tensor) -> Tensor:
        """(recipes, dish_width), from each role's segment vectors and each line's share of the dish (lines, 1)."""
        count = table["servings"].shape[0]
        titles, lines, steps = (table[f"{role}_segments"] for role in ("title", "line", "step"))
        line_recipes, step_recipes = table["line_recipes"], table["step_recipes"]
        line_features = self.line(vectors["line"])
        parts = [
            # One egg is enough to contain egg, while a share tells a beef stew from a soup with beef in it.
            strongest_by(line_features, lines, line_recipes, count),
            sum_by(line_features.index_select(0, lines) * shares, line_recipes, count),
            strongest_by(self.step(vectors["step"]), steps, step_recipes, count),
            mean_by(vectors["step"].index_select(0, steps), step_recipes, count),
            sum_by(vectors["title"].index_select(0, titles), table["title_recipes"], count),
            soft_steps(sum_by(torch.ones_like(shares[:, 0]), line_recipes, count), 3, 20),
            soft_steps(sum_by(table["step_lengths"].index_select(0, steps).to(shares), step_recipes, count), 20, 400),
            soft_steps(table["minutes"].to(shares), 5, 300),
        ]
        return self.whole(torch.cat(parts, 1))

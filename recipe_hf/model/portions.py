"""How many servings a recipe makes, for those that do not say."""

import math

import torch
from torch import Tensor, nn

from .linear import Linear

# Cooks choose from few numbers, so the estimate is a distribution over them, not a regression.
CHOICES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 24, 30, 36, 42, 48, 60, 72, 96, 128, 200, 400)
USUAL_CALORIES = 350.0
NEAR = 0.2  # on a log scale
SHARPNESS = 3.0


class ServingsEstimator(nn.Module):
    log_choices: Tensor

    def __init__(self, dish_width: int, width: int = 128) -> None:
        super().__init__()
        self.register_buffer("log_choices", torch.tensor(CHOICES, dtype=torch.float32).log())
        self.hidden = nn.Sequential(Linear(dish_width + 3, width), nn.GELU())
        self.portion = Linear(width, 1)
        self.habit = Linear(width, len(CHOICES))

    def forward(self, dish: Tensor, grams: Tensor, calories: Tensor) -> tuple[Tensor, Tensor]:
        """Logits over CHOICES, and the estimate, from the totals of the lines that have amounts."""
        measured = (grams > 0).to(dish.dtype)
        size = torch.stack([(grams + 30).log() - 7, (calories + 50).log() - 7.5, measured], 1) * measured[:, None]
        hidden = self.hidden(torch.cat([dish, 2 * size], 1))
        centre = size[:, 1:2] + (7.5 - math.log(USUAL_CALORIES)) + self.portion(hidden)
        logits = self.habit(hidden) - 2 * (self.log_choices - centre).square()
        # Leans to the choice with most probability near it, smoothly, so that a rewrite cannot make it jump.
        nearness = (-(((self.log_choices[:, None] - self.log_choices) / NEAR) ** 4)).exp()
        weights = (SHARPNESS * (logits.softmax(1) @ nearness + 1e-9).log()).softmax(1)
        return logits, (weights @ self.log_choices).exp()

    def targets(self, servings: Tensor) -> Tensor:
        """(recipes, choices): stated servings, shared between the nearest choices."""
        return (-((servings.clamp(min=1).log()[:, None] - self.log_choices) / 0.08).square()).softmax(1)

"""How many servings a recipe makes, for those that do not say."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .linear import Linear
from .tables import LEAST_MEASURED_SHARE

# Cooks choose from few numbers, so the model gives a distribution over them, not a regression.
CHOICES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 24, 30, 36, 42, 48, 60, 72, 96, 128, 200, 400)
SERVINGS_PER_PIECE = (1.0, 0.5, 2.0)
USUAL_CALORIES = 300.0
TOLERANCE, TOLERANCE_BLUR = 0.2, 0.03
CANDIDATES = 241
SHARPNESS = 40.0


class ServingsEstimator(nn.Module):
    log_choices: Tensor

    def __init__(self, config: Any, width: int = 128) -> None:
        super().__init__()
        self.log_usual = config.channels[0]["mean"] if config.basis == "per_serving" else math.log(USUAL_CALORIES)
        self.register_buffer("log_choices", torch.tensor(CHOICES, dtype=torch.float32).log())
        self.hidden = nn.Sequential(Linear(config.dish_width + 3, width), nn.GELU())
        self.portion = Linear(width, 1)
        self.habit = Linear(width, len(CHOICES))

    def closeness(self, numbers: Tensor) -> Tensor:
        """(..., choices): 0 at the choice that equals each number, and far below at the others."""
        return -((numbers.clamp(min=0.1).log()[..., None] - self.log_choices) / 0.08).square()

    def votes(self, pieces: Tensor, strengths: Tensor) -> Tensor:
        """(lines, choices): four chops speak for four servings, or two, or eight. `strengths` has one for each."""
        numbers = pieces[:, None] * pieces.new_tensor(SERVINGS_PER_PIECE)
        return (3 * strengths[:, :, None] * self.closeness(numbers).clamp(min=-30).exp()).sum(1)

    def forward(self, dish: Tensor, totals: Tensor, measured: Tensor, votes: Tensor) -> tuple[Tensor, Tensor]:
        """Logits over CHOICES, and the estimate. `totals` are grams and calories, of the `measured` share of lines."""
        grams, calories = totals.unbind(1)
        size = torch.stack([(grams + 30).log() - 7, (calories + 50).log() - 7.5, measured], 1)
        size = size * (measured[:, None] / LEAST_MEASURED_SHARE).clamp(max=1).square()
        hidden = self.hidden(torch.cat([dish, 2 * size], 1))
        centre = size[:, 1:2] + (7.5 - self.log_usual) + self.portion(hidden)
        logits = self.habit(hidden) + votes - 2 * (self.log_choices - centre).square()
        return logits, self.estimate(logits.softmax(1))

    def estimate(self, odds: Tensor) -> Tensor:
        """The number most likely to put a serving within TOLERANCE: between 6 and 8, that is 7."""
        candidates = torch.linspace(0, math.log(CHOICES[-1]), CANDIDATES, device=odds.device, dtype=odds.dtype)
        gaps = self.log_choices[:, None] - candidates
        hits = ((gaps - math.log(1 - TOLERANCE)) / TOLERANCE_BLUR).sigmoid()
        hits = hits * ((math.log(1 + TOLERANCE) - gaps) / TOLERANCE_BLUR).sigmoid()
        # A soft maximum, so that a rewrite cannot make it jump.
        return ((SHARPNESS * (odds @ hits + 1e-9).log()).softmax(1) @ candidates).exp()

    def targets(self, servings: Tensor) -> Tensor:
        """(recipes, choices): stated servings, shared between the nearest choices."""
        return self.closeness(servings).softmax(1)

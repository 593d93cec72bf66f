"""From segment vectors and amounts to `z_final`.

Amounts enter only as shares of the dish and per serving, so a doubled recipe is the same recipe.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .amounts import Kind
from .bags import Bag
from .foods import FoodModel, Foods, NutrimentScale
from .linear import Linear
from .portions import ServingsEstimator
from .tables import ROLES

# The length of each part of z_final, which is its say in a cosine.
MEANING_LENGTH = 0.6
INGREDIENTS_LENGTH = 0.6
CALORIES_LENGTH = 0.5
CHANNEL_LENGTH = 0.04

CONTEXT_WIDTH = 64
COUNT_STEPS = 8


class Composition(NamedTuple):
    z_final: Tensor  # (recipes, projection_dim)
    servings: Tensor  # (recipes,) stated, or else estimated
    servings_logits: Tensor  # (recipes, choices)
    familiarity: Tensor  # (recipes,) the share of n-grams that training met
    line_channels: Tensor  # (lines, channels) they add up to the recipe's
    log_eaten: Tensor  # (lines,)
    foods: Foods


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


def soft_steps(values: Tensor, low: float, high: float) -> Tensor:
    """(n, COUNT_STEPS): how far each value is past thresholds spread from `low` to `high` on a log scale."""
    thresholds = torch.linspace(math.log(low), math.log(high), COUNT_STEPS, device=values.device, dtype=values.dtype)
    return (3 * ((values[:, None] + 0.1).log() - thresholds)).tanh()


class Composer(nn.Module):
    ingredients_centre: Tensor
    ingredients_axes: Tensor

    def __init__(self, config: Any) -> None:
        super().__init__()
        hidden, vocab_size = config.encoder_config.hidden_size, config.encoder_config.vocab_size
        bag, width, dish = config.bag_width, config.line_width, config.dish_width
        self.per_100g = config.basis == "per_100g"
        self.scale = NutrimentScale(config.channels)
        # Half of a line's bag tells what the food holds, and half what it means for the dish.
        self.bags = nn.ModuleDict(
            {
                role: Bag(vocab_size, config.bag_sizes[role], bag * (2 if role == "line" else 1), config.dropout / 2)
                for role in ROLES
            }
        )
        self.foods = FoodModel(hidden + bag, config)
        self.line = nn.Sequential(Linear(hidden + bag, width), nn.ReLU())
        self.dropout = nn.Dropout(config.dropout)
        self.dish = nn.Sequential(Linear(2 * (hidden + bag) + 2 * width + 3 * COUNT_STEPS, dish), nn.GELU())
        self.servings = ServingsEstimator(dish)
        self.eaten_food = Linear(width, CONTEXT_WIDTH)
        self.eaten_dish = Linear(dish, CONTEXT_WIDTH)
        self.eaten_size = Linear(2, CONTEXT_WIDTH)
        self.eaten = Linear(CONTEXT_WIDTH, 1)
        self.nutrition = nn.Sequential(Linear(len(config.channels), CONTEXT_WIDTH), nn.GELU())
        self.meaning = Linear(dish + CONTEXT_WIDTH, config.meaning_dim)
        self.register_buffer("ingredients_centre", torch.zeros(hidden))
        self.register_buffer("ingredients_axes", torch.eye(hidden, config.ingredients_dim))

    def forward(self, table: Mapping[str, Tensor]) -> Composition:
        """`table` is a batch in the layout of tables.py, with `{role}_vectors` (segments, hidden) added."""
        count = table["servings"].shape[0]
        dtype = self.ingredients_centre.dtype
        segments, recipes, kinds = table["line_segments"], table["line_recipes"], table["line_kinds"]

        def pool(role: str, values: Tensor) -> Tensor:
            return sum_by(values.index_select(0, table[f"{role}_segments"]), table[f"{role}_recipes"], count)

        vectors, bags, sizes = {}, {}, {}
        for role in ROLES:
            lengths, raw = table[f"{role}_lengths"], table[f"{role}_vectors"].to(dtype)
            vectors[role] = functional.layer_norm(raw, raw.shape[1:])
            bags[role], known = self.bags[role](table[f"{role}_ids"], lengths)
            # (recipes, 3): segments, tokens, known n-grams
            sizes[role] = pool(role, torch.stack([torch.ones_like(lengths), lengths, known], 1).to(dtype))
        _, tokens, known = sum(sizes.values()).unbind(1)

        line_bags = (bags["line"] / table["line_lengths"].clamp(min=1).to(dtype).sqrt()[:, None]).chunk(2, 1)
        foods = self.foods(torch.cat([vectors["line"], line_bags[0]], 1), self.scale)
        per_gram = foods.per_100g.index_select(0, segments) / 100
        unit_grams = foods.log_grams.index_select(0, segments).gather(1, kinds[:, None])[:, 0].exp()
        grams = table["line_amounts"].to(dtype) * unit_grams  # 0 on a line with no amount

        # The dish is described with the weights as they are: its labels must not bend them.
        weighed = torch.stack([grams, grams * per_gram[:, 0]], 1).detach()
        totals = sum_by(weighed, recipes, count)
        shares = (weighed / totals.clamp(min=1e-6).index_select(0, recipes)).mean(1)
        lines = self.line(torch.cat([vectors["line"], line_bags[1]], 1)).index_select(0, segments)
        parts = [sum_by(lines, recipes, count).log1p(), sum_by(lines * shares[:, None], recipes, count)]
        for role in ("title", "step"):
            parts.append(pool(role, vectors[role]) / sizes[role][:, :1].clamp(min=1))
            parts.append(pool(role, bags[role]) / sizes[role][:, 1:2].clamp(min=1).sqrt())
        parts.append(soft_steps(sizes["line"][:, 0], 3, 20))
        parts.append(soft_steps(sizes["step"][:, 1], 20, 400))
        parts.append(soft_steps(table["minutes"].to(dtype), 5, 300))
        dish = self.dropout(self.dish(self.dropout(torch.cat(parts, 1))))

        servings_logits, estimate = self.servings(dish, *totals.unbind(1))
        servings = torch.where(table["servings"] > 0, table["servings"].to(dtype), estimate)
        served = torch.where(kinds == int(Kind.NONE), unit_grams, grams / servings.index_select(0, recipes))

        # Not all that is listed is eaten: frying oil, a brine, a marinade.
        size = torch.stack([(served.detach() + 0.1).log() / 2 - 1, 3 * shares], 1)
        context = (
            self.eaten_food(foods.features).index_select(0, segments)
            + self.eaten_dish(dish).index_select(0, recipes)
            + self.eaten_size(size)
        )
        log_eaten = functional.logsigmoid(self.eaten(functional.gelu(context))[:, 0] + 2) + math.log1p(math.exp(-2))
        eaten = served * log_eaten.exp()
        if self.per_100g:
            eaten = 100 * eaten / sum_by(eaten, recipes, count).index_select(0, recipes)
        line_channels = eaten[:, None] * per_gram
        channels = self.scale(sum_by(line_channels, recipes, count))

        meaning = self.meaning(torch.cat([dish, self.nutrition(channels.detach())], 1))
        ingredients = pool("line", vectors["line"]) / sizes["line"][:, :1].clamp(min=1)
        # As an angle, calories make the cosine fall with the gap between two recipes, at any level.
        angle = channels[:, :1].detach().clamp(-3, 3)
        z_final = torch.cat(
            [
                MEANING_LENGTH * functional.normalize(meaning),
                INGREDIENTS_LENGTH
                * functional.normalize((ingredients - self.ingredients_centre) @ self.ingredients_axes),
                CALORIES_LENGTH * torch.cat([angle.cos(), angle.sin()], 1),
                CHANNEL_LENGTH * channels,
            ],
            1,
        )
        familiarity = known / (2 * tokens).clamp(min=1)
        return Composition(z_final, servings, servings_logits, familiarity, line_channels, log_eaten, foods)

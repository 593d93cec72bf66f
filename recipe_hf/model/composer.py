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
from .dish import DishModel
from .embedding import pack
from .foods import FoodModel, Foods, NutrimentScale
from .linear import Linear
from .ngrams import PHRASE_SLOTS, SLOTS, SLOTS_PER_TOKEN
from .pooling import mean_by, sum_by
from .portions import SERVINGS_PER_PIECE, ServingsEstimator
from .tables import LEAST_MEASURED_SHARE, ROLES

CONTEXT_WIDTH = 64
USUAL_SERVING_GRAMS = 180.0
UNMEASURED_SAY = 0.1  # a recipe without amounts tells little about its foods


class Composition(NamedTuple):
    z_final: Tensor  # (recipes, ...) all of it that the heads read
    servings: Tensor  # (recipes,) stated, or else estimated
    servings_logits: Tensor  # (recipes, choices)
    familiarity: Tensor  # (recipes,) the share of the lines' n-grams that training met
    line_familiarity: Tensor  # (lines,)
    line_channels: Tensor  # (lines, channels) they add up to the recipe's
    log_eaten: Tensor  # (lines,)
    foods: Foods


def with_gradient_scaled(values: Tensor, factors: Tensor) -> Tensor:
    return values.detach() + factors * (values - values.detach())


class Composer(nn.Module):
    ingredients_centre: Tensor
    ingredients_axes: Tensor

    def __init__(self, config: Any) -> None:
        super().__init__()
        hidden = config.encoder_config.hidden_size
        self.per_100g = config.basis == "per_100g"
        self.scale = NutrimentScale(config.channels)
        self.bag = Bag(SLOTS, config.bag_size, config.bag_width, config.dropout / 2)
        self.foods = FoodModel(hidden + config.bag_width, config)
        self.dish = DishModel(hidden + config.bag_width, config)
        self.servings = ServingsEstimator(config)
        self.context_food = Linear(config.line_width, CONTEXT_WIDTH)
        self.context_dish = Linear(config.dish_width, CONTEXT_WIDTH)
        self.context_share = Linear(1, CONTEXT_WIDTH)
        self.context_size = Linear(3, CONTEXT_WIDTH)
        self.votes = Linear(CONTEXT_WIDTH, len(SERVINGS_PER_PIECE))
        self.guessed_share = Linear(CONTEXT_WIDTH, 1)
        self.guessed_serving = Linear(config.dish_width, 1)
        self.eaten = Linear(CONTEXT_WIDTH, 1)
        self.nutrition = nn.Sequential(Linear(len(config.channels), CONTEXT_WIDTH), nn.GELU())
        self.meaning = Linear(config.dish_width + CONTEXT_WIDTH, config.meaning_dim)
        self.phrases = Bag(PHRASE_SLOTS, config.phrases_size, config.phrases_dim)  # fitted after the two stages
        self.register_buffer("ingredients_centre", torch.zeros(hidden))
        self.register_buffer("ingredients_axes", torch.eye(hidden, config.ingredients_dim))

    def forward(self, table: Mapping[str, Tensor]) -> Composition:
        """`table` is a batch in the layout of tables.py, with n-grams and `{role}_vectors` (segments, hidden) added."""
        count, dtype = table["servings"].shape[0], self.ingredients_centre.dtype
        segments, recipes, kinds = table["line_segments"], table["line_recipes"], table["line_kinds"]
        amounts, lengths = table["line_amounts"].to(dtype), table["line_lengths"].to(dtype)
        raw = {role: table[f"{role}_vectors"].to(dtype) for role in ROLES}
        vectors = {role: functional.layer_norm(rows, rows.shape[1:]) for role, rows in raw.items()}

        bags, known = self.bag(table["line_slots"], SLOTS_PER_TOKEN * table["line_lengths"])
        bags = bags / lengths.clamp(min=1).sqrt()[:, None]
        foods = self.foods(torch.cat([vectors["line"], bags], 1), self.scale)
        is_unmeasured = kinds == int(Kind.NONE)
        measured_share = mean_by((~is_unmeasured).to(dtype)[:, None], recipes, count)[:, 0]
        has_amounts = measured_share.index_select(0, recipes) >= LEAST_MEASURED_SHARE
        say = torch.where(has_amounts, 1.0, UNMEASURED_SAY).to(dtype)[:, None]
        per_gram = with_gradient_scaled(foods.per_100g.index_select(0, segments) / 100, say)
        unit_grams = foods.log_grams.index_select(0, segments).gather(1, kinds[:, None])[:, 0].exp()
        grams = amounts * unit_grams  # 0 on a line with no amount

        # The dish is described with the foods as they are: its labels must not bend them.
        weighed = torch.stack([grams, grams * per_gram[:, 0]], 1).detach()
        totals = sum_by(weighed, recipes, count)
        shares = (weighed / totals.clamp(min=1e-6).index_select(0, recipes) * has_amounts[:, None]).mean(1, True)
        dish = self.dish(table, vectors | {"line": torch.cat([vectors["line"], bags.detach()], 1)}, shares)

        # (lines, CONTEXT_WIDTH): the part that each line plays in its dish.
        context = (
            with_gradient_scaled(self.context_food(foods.features).index_select(0, segments), say)
            + self.context_dish(dish).index_select(0, recipes)
            + self.context_share(3 * shares)
        )
        part = functional.gelu(context)
        votes = self.servings.votes(amounts * (kinds == int(Kind.COUNT)), self.votes(part))
        servings_logits, estimate = self.servings(dish, totals, measured_share, sum_by(votes, recipes, count))
        servings = torch.where(table["servings"] > 0, table["servings"].to(dtype), estimate.detach())
        guessed = torch.where(has_amounts, unit_grams, self.guessed_grams(part, dish, recipes))
        served = torch.where(is_unmeasured, guessed, grams / servings.index_select(0, recipes))

        log_eaten = self.log_eaten(context, served.detach(), per_gram[:, 0].detach(), recipes, count)
        eaten = served * log_eaten.exp()
        if self.per_100g:
            eaten = 100 * eaten / sum_by(eaten, recipes, count).index_select(0, recipes)
        line_channels = eaten[:, None] * per_gram
        channels = self.scale(sum_by(line_channels, recipes, count))

        meaning = self.meaning(torch.cat([dish, self.nutrition(channels.detach())], 1))
        projected = (vectors["line"] - self.ingredients_centre) @ self.ingredients_axes
        ingredients = mean_by(projected.index_select(0, segments), recipes, count)
        z_final = pack(meaning, ingredients, self.phrase_scores(table, count), channels)
        ngrams = torch.stack([known.to(dtype), SLOTS_PER_TOKEN * lengths], 1).index_select(0, segments)
        familiarity, line_familiarity = (
            each[:, 0] / each[:, 1].clamp(min=1) for each in (sum_by(ngrams, recipes, count), ngrams)
        )
        return Composition(
            z_final, servings, servings_logits, familiarity, line_familiarity, line_channels, log_eaten, foods
        )

    def phrase_scores(self, table: Mapping[str, Tensor], count: int) -> Tensor:
        """(recipes, phrases_dim) for the commonest tags and categories, from the exact wording."""
        if len(self.phrases.weight) == 1:
            return self.phrases.weight.new_zeros(count, self.phrases.weight.shape[1])
        return self.phrases(table["phrase_slots"], table["phrase_counts"])[0]

    def guessed_grams(self, part: Tensor, dish: Tensor, recipes: Tensor) -> Tensor:
        """(lines,) in a serving. Where few lines have an amount, the rest are not merely "to taste"."""
        weights = (6 * (self.guessed_share(part)[:, 0] / 2).tanh()).exp()
        serving = USUAL_SERVING_GRAMS * (3 * (self.guessed_serving(dish)[:, 0] / 3).tanh()).exp()
        return weights * (serving / sum_by(weights, recipes, dish.shape[0]).clamp(min=1e-6)).index_select(0, recipes)

    def log_eaten(self, context: Tensor, grams: Tensor, per_gram: Tensor, recipes: Tensor, count: int) -> Tensor:
        """(lines,): not all that is listed is eaten, as with frying oil, a brine or a marinade."""
        calories = grams * per_gram
        whole = sum_by(calories, recipes, count).index_select(0, recipes)
        size = torch.stack([(grams + 0.1).log() / 2 - 1, (calories / 150).log1p(), 2 * (whole / 400).log1p() - 1], 1)
        raw = self.eaten(functional.gelu(context + self.context_size(size)))[:, 0]
        return functional.logsigmoid(raw + 2) + math.log1p(math.exp(-2))  # 0 where `raw` is

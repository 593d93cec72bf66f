"""The model, bottom-up: the encoder, the layers that make `z_final`, the decoder and the heads, and `RecipeModel`.

A segment is a title, an ingredient line or a step. batching.py describes the inputs, and losses.py the objectives.
"""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .analyzer import Analyzer, Prediction
from .batching import (
    CPU_BLOCK_TOKENS,
    GPU_BLOCK_TOKENS,
    MAX_TOKENS_IN_A_ROW,
    ROLES,
    SLOTS_PER_TOKEN,
    Row,
    blocks,
    one_row,
    target_key,
)
from .configuration_recipe import RecipeConfig
from .kernels import TorchBackend, training_view
from .losses import OBJECTIVES, TARGET_OBJECTIVES, Objective, Tensors, check_shape, losses_of
from .pasted import RecipeLike
from .processing_recipe import RecipeProcessor
from .records import RecipeError
from .saving import WholeFolderMixin
from .wording import Kind

# --- The encoder: a pretrained transformer, as a function from segments to vectors.

# Where each supported architecture keeps its list of layers.
LAYER_PATHS = {
    "bert": "encoder.layer",
    "camembert": "encoder.layer",
    "deberta-v2": "encoder.layer",
    "distilbert": "transformer.layer",
    "electra": "encoder.layer",
    "modernbert": "layers",
    "mpnet": "encoder.layer",
    "roberta": "encoder.layer",
    "t5": "encoder.block",
    "xlm-roberta": "encoder.layer",
}


def auto_class_for(model_type: str) -> Any:
    if model_type not in LAYER_PATHS:
        raise RecipeError(f"A `{model_type}` model cannot be the encoder. Supported: {', '.join(LAYER_PATHS)}.")
    return transformers.AutoModelForTextEncoding if model_type == "t5" else transformers.AutoModel


def layers_of(encoder: Any) -> nn.ModuleList:
    return encoder.get_submodule(LAYER_PATHS[encoder.config.model_type])


def first_layers(encoder: Any, count: int) -> nn.Module:
    """A view of the encoder that stops after `count` layers. It shares the weights, and the encoder is untouched."""

    def shorten(module: Any, path: list[str]) -> nn.Module:
        if not path:
            return module[:count]
        view = copy.copy(module)
        view._modules = {**module._modules, path[0]: shorten(module._modules[path[0]], path[1:])}
        return view

    return shorten(encoder, LAYER_PATHS[encoder.config.model_type].split("."))


def encode_row(encoder: Any, row: Row, vectors: Tensor) -> Tensor:
    """One recipe's segments differ in length, so as blocks they would be padded by half, or take several calls."""
    input_ids, position_ids, windows, segments, shares = (torch.from_numpy(array).to(vectors.device) for array in row)
    mask = torch.where(windows[:, None] == windows, 0.0, torch.finfo(encoder.dtype).min).to(encoder.dtype)
    outputs = encoder(input_ids=input_ids[None], position_ids=position_ids[None], attention_mask=mask[None, None])
    return vectors.index_add_(0, segments, outputs.last_hidden_state[0].float() * shares[:, None])


def embed_together(encoder: Any, id_blocks: list[Tensor]) -> Sequence[Tensor | None]:
    """Each look-up makes a gradient as large as the vocabulary, so a table that is trained gets only one."""
    table = encoder.get_input_embeddings()
    if len(id_blocks) < 2 or not (torch.is_grad_enabled() and table.weight.requires_grad):
        return [None] * len(id_blocks)
    rows = table(torch.cat([ids.flatten() for ids in id_blocks])).split([ids.numel() for ids in id_blocks])
    return [part.view(*ids.shape, -1) for part, ids in zip(rows, id_blocks, strict=True)]


# Each pooling's weights for the tokens of windows that are padded on the right, from their mask: (windows, tokens).
TOKEN_WEIGHTS = {
    "mean": lambda mask: mask / mask.sum(1, keepdim=True),
    "mean_sqrt_len_tokens": lambda mask: mask / mask.sum(1, keepdim=True).sqrt(),
    "weightedmean": lambda mask: functional.normalize(mask * mask.cumsum(1), p=1),
    "cls": lambda mask: mask * (mask.cumsum(1) == 1),
    "lasttoken": lambda mask: mask * (mask.cumsum(1) == mask.sum(1, keepdim=True)),
}
POOLINGS = (*TOKEN_WEIGHTS, "max")


def encode_block(
    encoder: nn.Module, pooling: str, input_ids: Tensor, attention_mask: Tensor, embedded: Tensor | None = None
) -> Tensor:
    """Each window's pooled token states: (windows, hidden). `embedded` is `input_ids`, looked up already."""
    tokens = {"input_ids": input_ids} if embedded is None else {"inputs_embeds": embedded}
    states = encoder(**tokens, attention_mask=attention_mask).last_hidden_state.float()
    if pooling == "max":
        return states.masked_fill(attention_mask[:, :, None] == 0, -math.inf).amax(1)
    return (states * TOKEN_WEIGHTS[pooling](attention_mask.float())[:, :, None]).sum(1)


def encode_segments(encoder: Any, ids: np.ndarray, lengths: np.ndarray, config: RecipeConfig) -> Tensor:
    """(segments, hidden), in fp32."""
    device = encoder.device
    vectors = torch.zeros(len(lengths), encoder.config.hidden_size, device=device, dtype=torch.float32)
    cut = blocks(ids, lengths, config, CPU_BLOCK_TOKENS if device.type == "cpu" else GPU_BLOCK_TOKENS)
    # The other types count positions, or build their masks, in ways of their own.
    is_plain = encoder.config.model_type == "bert" and config.pooling == "mean"
    if is_plain and 0 < len(ids) + 2 * len(lengths) <= MAX_TOKENS_IN_A_ROW:
        return encode_row(encoder, one_row(cut), vectors)
    parts = [[torch.from_numpy(array).to(device) for array in block] for block in cut]
    embedded = embed_together(encoder, [input_ids for input_ids, *_ in parts])
    for (input_ids, mask, segments, shares), rows in zip(parts, embedded, strict=True):
        vectors.index_add_(0, segments, encode_block(encoder, config.pooling, input_ids, mask, rows) * shares[:, None])
    return vectors


# --- Small parts. A pooling gathers rows into `count` groups, and gives a group with no rows about zero.


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


def mean_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return sum_by(values, groups, count) / sum_by(torch.ones_like(values[:, :1]), groups, count).clamp(min=1)


def smooth_max_by(values: Tensor, rows: Tensor, groups: Tensor, count: int) -> Tensor:
    """The 4-norm of `values[rows]`, which are not negative."""
    return (sum_by(values.square().square().index_select(0, rows), groups, count) + 1e-4).sqrt().sqrt()


def normalised(vectors: Tensor) -> Tensor:
    return functional.layer_norm(vectors, vectors.shape[1:])


def log_features(config: RecipeConfig, **values: Tensor) -> Tensor:
    """(rows, len(values))"""
    settings = zip(values.values(), map(config.log_features.__getitem__, values), strict=True)
    return torch.stack([((each + offset).log() - centre) / scale for each, (offset, centre, scale) in settings], 1)


def soft_clip(values: Tensor, limit: float) -> Tensor:
    return limit * (values / limit).tanh()


def with_gradient_scaled(values: Tensor, factors: Tensor) -> Tensor:
    return values.detach() + factors * (values - values.detach())


class NgramBag(nn.Module):
    """An embedding bag over hashed n-grams. Only those that training met have a row. The others add nothing."""

    rows: Tensor

    def __init__(self, slots: int, size: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("rows", torch.zeros(slots, dtype=torch.int32))  # 0 is no row
        self.weight = nn.Parameter(torch.zeros(size + 1, width))

    def forward(self, slots: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """For each run of `counts` slots: the sum of its vectors (runs, width), and how many have a row (runs,)."""
        ends = counts.cumsum(0)
        starts = ends - counts
        rows = self.rows.index_select(0, slots).long()
        known = rows > 0
        weights = self.dropout(known.to(self.weight.dtype))
        sums = functional.embedding_bag(rows, self.weight, starts, mode="sum", per_sample_weights=weights)
        known_before = functional.pad(known.long().cumsum(0), (1, 0))
        return sums, known_before[ends] - known_before[starts]


class NutrimentScale(nn.Module):
    """Real units to the channels' standardised log scale, and back."""

    floor: Tensor
    mean: Tensor
    std: Tensor
    limit: Tensor

    def __init__(self, channels: list[dict[str, Any]]) -> None:
        super().__init__()
        for name in ("floor", "mean", "std", "limit"):
            self.register_buffer(name, torch.tensor([channel[name] for channel in channels], dtype=torch.float32))

    def forward(self, values: Tensor) -> Tensor:
        return ((values + self.floor).log() - self.mean) / self.std

    def invert(self, scaled: Tensor) -> Tensor:
        return ((scaled * self.std + self.mean).exp() - self.floor).clamp(min=0)


# --- From segment vectors and amounts to `z_final`.


class Foods(NamedTuple):
    features: Tensor  # (segments, line_width)
    log_grams: Tensor  # (segments, kinds) of one unit
    per_100g: Tensor  # (segments, channels)


class FoodModel(nn.Module):
    """What a food holds and weighs, from the text of its line alone. USDA's table teaches the same outputs."""

    def __init__(self, input_width: int, config: RecipeConfig) -> None:
        super().__init__()
        self.config, width = config, config.line_width
        self.first = nn.Sequential(nn.Linear(input_width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.second = nn.Sequential(nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.grams = nn.Linear(width, len(Kind))
        self.contents = nn.Linear(width, len(config.channels))

    def forward(self, lines: Tensor, scale: NutrimentScale) -> Foods:
        config, features = self.config, self.first(lines)
        features = features + self.second(features)
        kinds = zip(self.grams(features).unbind(1), config.unit_grams, config.unit_grams_factors, strict=True)
        log_grams = [
            math.log(usual) + math.log(factor) * (raw / max(math.log(factor), 1.0)).tanh()
            for raw, usual, factor in kinds
        ]
        # A sigmoid grows like an exponential from a usual value, and stops at what 100 g can hold.
        usual = (config.initial_content_share * scale.mean.exp() / scale.limit).clamp(max=config.max_initial_content)
        per_100g = scale.limit * (self.contents(features) + usual.logit()).sigmoid()
        return Foods(features, torch.stack(log_grams, 1), per_100g)


class DishModel(nn.Module):
    """What kind of dish a recipe is, from its title, its steps and the proportions of its lines."""

    def __init__(self, line_input_width: int, config: RecipeConfig) -> None:
        super().__init__()
        self.config, hidden, width = config, config.encoder_config.hidden_size, config.line_width
        self.line = nn.Sequential(nn.Linear(line_input_width, width), nn.ReLU())
        self.step = nn.Sequential(nn.Linear(hidden, width // 2), nn.ReLU())
        pooled_width = 2 * width + width // 2 + 2 * hidden + len(config.size_ranges) * config.size_thresholds
        self.whole = nn.Sequential(
            nn.Dropout(),
            nn.Linear(pooled_width, config.dish_width),
            nn.GELU(),
            nn.Dropout(),
        )

    def thermometer(self, name: str, sizes: Tensor) -> Tensor:
        """(recipes, size_thresholds): how far each size is past thresholds that span its range on a log scale."""
        config = self.config
        low, high = map(math.log, config.size_ranges[name])
        thresholds = torch.linspace(low, high, config.size_thresholds, device=sizes.device, dtype=sizes.dtype)
        return (config.size_sharpness * ((sizes[:, None] + config.size_offset).log() - thresholds)).tanh()

    def forward(self, batch: Tensors, vectors: Tensors, shares: Tensor) -> Tensor:
        """(recipes, dish_width), from each role's segment vectors and each line's share of the dish (lines, 1)."""
        count = batch["servings"].shape[0]
        titles, lines, steps = (batch[f"{role}_segments"] for role in ROLES)
        line_recipes, step_recipes = batch["line_recipes"], batch["step_recipes"]
        line_features, step_tokens = self.line(vectors["line"]), batch["step_lengths"].index_select(0, steps)
        parts = [
            # One egg is enough to contain egg, while a share tells a beef stew from a soup with beef in it.
            smooth_max_by(line_features, lines, line_recipes, count),
            sum_by(line_features.index_select(0, lines) * shares, line_recipes, count),
            smooth_max_by(self.step(vectors["step"]), steps, step_recipes, count),
            mean_by(vectors["step"].index_select(0, steps), step_recipes, count),
            sum_by(vectors["title"].index_select(0, titles), batch["title_recipes"], count),
            self.thermometer("lines", sum_by(torch.ones_like(shares[:, 0]), line_recipes, count)),
            self.thermometer("step_tokens", sum_by(step_tokens.to(shares), step_recipes, count)),
            self.thermometer("minutes", batch["minutes"].to(shares)),
        ]
        return self.whole(torch.cat(parts, 1))


class ServingsEstimator(nn.Module):
    """How many servings a recipe makes. Cooks choose from few numbers, so this is a classifier and no regression."""

    log_choices: Tensor

    def __init__(self, config: RecipeConfig) -> None:
        super().__init__()
        self.config, width = config, config.servings_width
        self.register_buffer("log_choices", torch.tensor(config.servings_choices, dtype=torch.float32).log())
        self.hidden = nn.Sequential(nn.Linear(config.dish_width + 3, width), nn.GELU())
        self.portion = nn.Linear(width, 1)
        self.habit = nn.Linear(width, len(config.servings_choices))

    def closeness(self, numbers: Tensor) -> Tensor:
        """(..., choices): the log of a Gaussian kernel, so 0 at the choice that equals each number."""
        gaps = numbers.clamp(min=0.1).log()[..., None] - self.log_choices
        return -(gaps / self.config.servings_kernel_width).square()

    def votes(self, pieces: Tensor, strengths: Tensor) -> Tensor:
        """(lines, choices): four chops speak for four servings, or two, or eight. `strengths` has one for each."""
        numbers = pieces[:, None] * pieces.new_tensor(self.config.servings_per_piece)
        kernels = self.closeness(numbers).clamp(min=-30).exp()  # smaller numbers are slow to multiply
        return (self.config.input_gains["votes"] * strengths[:, :, None] * kernels).sum(1)

    def forward(self, dish: Tensor, totals: Tensor, measured: Tensor, votes: Tensor) -> tuple[Tensor, Tensor]:
        """Logits over the choices, and the estimate. `totals` are grams and calories, of `measured` of the lines."""
        config, measured = self.config, measured[:, None]
        size = torch.cat([log_features(config, recipe_grams=totals[:, 0], recipe_calories=totals[:, 1]), measured], 1)
        size = size * (measured / config.min_measured_share).clamp(max=1).square()
        hidden = self.hidden(torch.cat([dish, config.input_gains["recipe_size"] * size], 1))
        # The log of the recipe's calories over those of a usual serving, and a learned correction.
        _, centre, scale = config.log_features["recipe_calories"]
        usual = config.channels[0]["mean"] if config.basis == "per_serving" else math.log(config.usual_serving_calories)
        expected = scale * size[:, 1:2] + (centre - usual) + self.portion(hidden)
        logits = self.habit(hidden) + votes - config.servings_prior_weight * (self.log_choices - expected).square()
        return logits, self.estimate(logits.softmax(1))

    def estimate(self, probabilities: Tensor) -> Tensor:
        """The number most likely to put a serving within the tolerance: between 6 and 8, that is 7."""
        config, like = self.config, {"device": probabilities.device, "dtype": probabilities.dtype}
        candidates = torch.linspace(0, math.log(config.servings_choices[-1]), config.servings_candidates, **like)  # type: ignore[call-overload]
        gaps, blur = self.log_choices[:, None] - candidates, config.servings_tolerance_blur
        hits = ((gaps - math.log(1 - config.servings_tolerance)) / blur).sigmoid()
        hits = hits * ((math.log(1 + config.servings_tolerance) - gaps) / blur).sigmoid()
        # A soft argmax, so that rewording a recipe cannot make it jump.
        return ((config.servings_sharpness * (probabilities @ hits + 1e-9).log()).softmax(1) @ candidates).exp()


def join_z_final(
    config: RecipeConfig, meaning: Tensor, ingredients: Tensor, ngram_logits: Tensor, channels: Tensor
) -> Tensor:
    """All of `z_final` but its last part, the profile. A part's scale is its weight in a cosine."""
    norm = meaning.square().sum(1, keepdim=True).clamp(min=1e-12).sqrt()
    # As an angle, calories make the cosine fall with the gap between two recipes, at any level.
    angle = channels[:, :1].detach().clamp(-config.max_calorie_angle, config.max_calorie_angle)
    parts = {
        "meaning": meaning / norm,
        "ingredients": functional.normalize(ingredients),
        "ngram_logits": ngram_logits,
        "channels": channels,
        "meaning_norm": norm,
        "calories": torch.cat([angle.cos(), angle.sin()], 1),
    }
    return torch.cat([config.z_final_scales[name] * part for name, part in parts.items()], 1)


def split_z_final(config: RecipeConfig, z_final: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """What `join_z_final` was given, with the ingredients as a unit vector."""
    widths = {"meaning": config.meaning_dim, "ingredients": config.ingredients_dim, "ngram_logits": config.phrases_dim}
    widths |= {"channels": len(config.channels), "meaning_norm": 1}
    parts = zip(widths, z_final[:, : sum(widths.values())].split(list(widths.values()), 1), strict=True)
    direction, ingredients, ngram_logits, channels, norm = (part / config.z_final_scales[name] for name, part in parts)
    return direction * norm, ingredients, ngram_logits, channels


class Composition(NamedTuple):
    z_final: Tensor  # (recipes, projection_dim - profile_dim)
    servings: Tensor  # (recipes,) stated, or else estimated
    servings_logits: Tensor  # (recipes, choices)
    familiarity: Tensor  # (recipes,) the share of the lines' n-grams that training met
    line_familiarity: Tensor  # (lines,)
    line_channels: Tensor  # (lines, channels) they add up to the recipe's
    log_eaten: Tensor  # (lines,)
    foods: Foods


class Composer(nn.Module):
    """Makes `z_final`. Amounts enter only as shares and per serving, so doubling a recipe changes nothing."""

    ingredients_centre: Tensor
    ingredients_axes: Tensor

    def __init__(self, config: RecipeConfig) -> None:
        super().__init__()
        self.config, hidden, width = config, config.encoder_config.hidden_size, config.context_width
        self.scale = NutrimentScale(config.channels)
        self.bag = NgramBag(config.ngram_slots, config.bag_size, config.bag_width)
        self.foods = FoodModel(hidden + config.bag_width, config)
        self.dish = DishModel(hidden + config.bag_width, config)
        self.servings = ServingsEstimator(config)
        self.context_food = nn.Linear(config.line_width, width)
        self.context_dish = nn.Linear(config.dish_width, width)
        self.context_share = nn.Linear(1, width)
        self.context_size = nn.Linear(3, width)
        self.votes = nn.Linear(width, len(config.servings_per_piece))
        self.guessed_share = nn.Linear(width, 1)
        self.guessed_serving = nn.Linear(config.dish_width, 1)
        self.eaten = nn.Linear(width, 1)
        self.nutrition = nn.Sequential(nn.Linear(len(config.channels), width), nn.GELU())
        self.meaning = nn.Linear(config.dish_width + width, config.meaning_dim)
        # The n-gram classifier, which is fitted after the gradient steps.
        self.phrases = NgramBag(len(ROLES) * config.ngram_slots, config.phrases_size, config.phrases_dim)
        self.register_buffer("ingredients_centre", torch.zeros(hidden))
        self.register_buffer("ingredients_axes", torch.eye(hidden, config.ingredients_dim))
        self.set_dropout(config.dropout)

    def set_dropout(self, rate: float) -> None:
        self.config.dropout = self.dish.whole[0].p = self.dish.whole[-1].p = rate  # type: ignore[assignment]
        self.bag.dropout.p = rate / 2

    def forward(self, batch: Tensors) -> Composition:
        """`batch` holds its `{role}_vectors`: (segments, hidden)."""
        config, count, dtype = self.config, batch["servings"].shape[0], self.ingredients_centre.dtype
        segments, recipes, kinds = batch["line_segments"], batch["line_recipes"], batch["line_kinds"]
        amounts, lengths = batch["line_amounts"].to(dtype), batch["line_lengths"].to(dtype)
        vectors = {role: normalised(batch[f"{role}_vectors"].to(dtype)) for role in ROLES}

        # Each line's food, and its grams. A line with no amount has 0.
        bags, known = self.bag(batch["line_slots"], SLOTS_PER_TOKEN * batch["line_lengths"])
        bags = bags / lengths.clamp(min=1).sqrt()[:, None]
        foods = self.foods(torch.cat([vectors["line"], bags], 1), self.scale)
        is_unmeasured = kinds == int(Kind.NONE)
        measured_share = mean_by((~is_unmeasured).to(dtype)[:, None], recipes, count)[:, 0]
        has_amounts = measured_share.index_select(0, recipes) >= config.min_measured_share
        gradient_scale = torch.where(has_amounts, 1.0, config.unmeasured_gradient_scale).to(dtype)[:, None]
        per_gram = with_gradient_scaled(foods.per_100g.index_select(0, segments) / 100, gradient_scale)
        unit_grams = foods.log_grams.index_select(0, segments).gather(1, kinds[:, None])[:, 0].exp()
        grams = amounts * unit_grams

        # The dish. Its inputs are detached, since tags and categories must not bend what foods hold.
        weighed = torch.stack([grams, grams * per_gram[:, 0]], 1).detach()
        totals = sum_by(weighed, recipes, count)
        shares = (weighed / totals.clamp(min=1e-6).index_select(0, recipes) * has_amounts[:, None]).mean(1, True)
        dish = self.dish(batch, vectors | {"line": torch.cat([vectors["line"], bags.detach()], 1)}, shares)

        # Each line in its dish (lines, context_width), which gives the servings and the grams in one.
        context = (
            with_gradient_scaled(self.context_food(foods.features).index_select(0, segments), gradient_scale)
            + self.context_dish(dish).index_select(0, recipes)
            + self.context_share(config.input_gains["line_share"] * shares)
        )
        activated = functional.gelu(context)
        votes = self.servings.votes(amounts * (kinds == int(Kind.COUNT)), self.votes(activated))
        servings_logits, estimate = self.servings(dish, totals, measured_share, sum_by(votes, recipes, count))
        servings = torch.where(batch["servings"] > 0, batch["servings"].to(dtype), estimate.detach())
        guessed = torch.where(has_amounts, unit_grams, self.guessed_grams(activated, dish, recipes))
        served = torch.where(is_unmeasured, guessed, grams / servings.index_select(0, recipes))

        # The nutriments: a sum over what is eaten of each line.
        log_eaten = self.log_eaten(context, served.detach(), per_gram[:, 0].detach(), recipes, count)
        eaten = served * log_eaten.exp()
        if config.basis == "per_100g":
            eaten = 100 * eaten / sum_by(eaten, recipes, count).index_select(0, recipes)
        line_channels = eaten[:, None] * per_gram
        channels = self.scale(sum_by(line_channels, recipes, count))

        meaning = self.meaning(torch.cat([dish, self.nutrition(channels.detach())], 1))
        projected = (vectors["line"] - self.ingredients_centre) @ self.ingredients_axes
        ingredients = mean_by(projected.index_select(0, segments), recipes, count)
        z_final = join_z_final(config, meaning, ingredients, self.ngram_logits(batch, count), channels)

        ngrams = torch.stack([known.to(dtype), SLOTS_PER_TOKEN * lengths], 1).index_select(0, segments)
        familiarity, line_familiarity = (
            each[:, 0] / each[:, 1].clamp(min=1) for each in (sum_by(ngrams, recipes, count), ngrams)
        )
        return Composition(
            z_final, servings, servings_logits, familiarity, line_familiarity, line_channels, log_eaten, foods
        )

    def ngram_logits(self, batch: Tensors, count: int) -> Tensor:
        """(recipes, phrases_dim) for the commonest labels, from the exact wording."""
        if len(self.phrases.weight) == 1:
            return self.phrases.weight.new_zeros(count, self.phrases.weight.shape[1])
        return self.phrases(batch["phrase_slots"], batch["phrase_counts"])[0]

    def guessed_grams(self, context: Tensor, dish: Tensor, recipes: Tensor) -> Tensor:
        """(lines,) in a serving. Where few lines have an amount, the rest are not merely "to taste"."""
        config = self.config
        share, serving = config.guessed_share_slope * self.guessed_share(context), self.guessed_serving(dish)
        weights = soft_clip(share[:, 0], config.guessed_share_log_range).exp()
        grams = config.guessed_serving_grams * soft_clip(serving[:, 0], config.guessed_serving_log_range).exp()
        return weights * (grams / sum_by(weights, recipes, dish.shape[0]).clamp(min=1e-6)).index_select(0, recipes)

    def log_eaten(self, context: Tensor, grams: Tensor, per_gram: Tensor, recipes: Tensor, count: int) -> Tensor:
        """(lines,): not all that is listed is eaten, as with frying oil, a brine or a marinade."""
        calories, bias = grams * per_gram, self.config.eaten_bias
        whole = sum_by(calories, recipes, count).index_select(0, recipes)
        size = log_features(self.config, line_grams=grams, line_calories=calories, serving_calories=whole)
        logit = self.eaten(functional.gelu(context + self.context_size(size)))[:, 0]
        return functional.logsigmoid(logit + bias) + math.log1p(math.exp(-bias))  # 0 where `logit` is


# --- The decoder and the heads.


class LabelHead(nn.Linear):
    """Logits for `count` labels. With none it keeps a spare row, since empty weights trouble most exporters."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__(width, max(count, 1))
        self.count = count

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input)[:, : self.count]


class NumberHead(nn.Linear):
    """A user's number, on the standardised scale of its entry in `config.targets`."""

    def __init__(self, width: int, target: Mapping[str, Any]) -> None:
        super().__init__(width, 1)
        self.floor, self.mean, self.std = target["floor"], target["mean"], target["std"]
        self.range = target["range"]

    def scale(self, values: Tensor) -> Tensor:
        return ((values if self.floor is None else (values + self.floor).log()) - self.mean) / self.std

    def invert(self, scaled: Tensor) -> Tensor:
        values = scaled * self.std + self.mean
        return (values if self.floor is None else values.exp() - self.floor).clamp(*self.range)


class Heads(nn.Module):
    """The decoder, the nutriment, tag and category heads, and any further ones. They read only `z_final`."""

    title_centre: Tensor
    title_axes: Tensor

    def __init__(self, config: RecipeConfig, added: Sequence[Objective] = ()) -> None:
        super().__init__()
        self.config, hidden = config, config.encoder_config.hidden_size
        first = config.meaning_dim + config.ingredients_dim
        self.ngram_columns = slice(first, first + config.phrases_dim)
        width = self.ngram_columns.stop + len(config.channels)
        self.decoder = nn.Linear(width, config.summary_dim)
        self.tags = LabelHead(width, len(config.tag_names))
        self.category = LabelHead(width, len(config.category_names))
        self.targets = nn.ModuleList(
            NumberHead(width, each) if each["kind"] == "number" else LabelHead(width, len(each["labels"]))
            for each in config.targets
        )
        # These do not read the n-gram logits, which are 0 until they have finished learning.
        self.added = nn.ModuleDict({each.name: each.head(width - config.phrases_dim) for each in added if each.head})
        for role in config.summary_roles:
            self.register_buffer(f"{role}_centre", torch.zeros(hidden))
            self.register_buffer(f"{role}_axes", torch.eye(hidden, config.summary_widths[role]))

    def linear_layers(self) -> dict[str, Any]:
        """By the name of each one's objective."""
        targets = {each["name"]: layer for each, layer in zip(self.config.targets, self.targets, strict=True)}
        return {"reconstruction": self.decoder, "tags": self.tags, "category": self.category, **targets}

    def forward(self, z_final: Tensor) -> dict[str, Tensor]:
        """(recipes, outputs), by the name of each objective."""
        meaning, ingredients, ngram_logits, channels = split_z_final(self.config, z_final)
        learned = torch.cat([meaning, self.config.input_gains["ingredients"] * ingredients], 1)
        # Without nutriment labels to hold them, the other losses would bend the channels to their own use.
        features = torch.cat([learned, ngram_logits, channels.detach()], 1)
        return {
            # The nutriment head is a fixed read-out, so that the lines add up to the prediction.
            "nutriments": channels,
            **{name: layer(features) for name, layer in self.linear_layers().items()},
            **{name: head(torch.cat([learned, channels.detach()], 1)) for name, head in self.added.items()},
        }

    def profile(self, predicted: Tensors) -> Tensor:
        """The end of `z_final`, so that neighbours share tags: the probabilities of tags and categories, folded."""
        config, (count, tags) = self.config, predicted["tags"].shape
        categories = config.profile_category_weight * predicted["category"].softmax(1)
        labels = tags + categories.shape[1]
        folds = labels // config.profile_dim + 1
        padded = functional.pad(
            torch.cat([predicted["tags"].sigmoid(), categories], 1), (0, folds * config.profile_dim - labels)
        )
        return config.z_final_scales["profile"] * functional.normalize(
            padded.view(count, folds, config.profile_dim).sum(1)
        )


def mean_vectors(batch: Tensors, role: str) -> Tensor:
    """(recipes, hidden): the mean of each recipe's normalised segment vectors. NaN where it has none."""
    uses = normalised(batch[f"{role}_vectors"].detach().float()).index_select(0, batch[f"{role}_segments"])
    recipes, count = batch[f"{role}_recipes"], batch["servings"].shape[0]
    return sum_by(uses, recipes, count) / sum_by(torch.ones_like(uses[:, :1]), recipes, count)


# --- The model.


@dataclass
class RecipeOutput(ModelOutput):
    loss: Tensor | None = None  # the weighted sum of `losses`, when labels are given
    z_final: Tensor | None = None  # (recipes, projection_dim)
    nutriments: Tensor | None = None  # (recipes, nutriment_names) in real units
    tag_logits: Tensor | None = None  # (recipes, tag_names)
    category_logits: Tensor | None = None  # (recipes, category_names)
    reconstruction: Tensor | None = None  # (recipes, summary_dim)
    servings: Tensor | None = None  # (recipes,) stated, or else estimated
    familiarity: Tensor | None = None  # (recipes,) the share of the lines' n-grams that training met
    line_familiarity: Tensor | None = None  # (lines,)
    line_nutriments: Tensor | None = None  # (lines, nutriment_names)
    targets: dict[str, Tensor] | None = None  # logits (recipes, labels), or a number (recipes,) in real units
    losses: dict[str, Tensor] | None = None  # by objective


class RecipeModel(WholeFolderMixin, PreTrainedModel):  # type: ignore[misc]
    """A pretrained encoder and a composer make `z_final`. A decoder and the heads read it."""

    config_class = RecipeConfig
    processor_class = RecipeProcessor
    config: RecipeConfig
    objectives: tuple[Objective, ...] = OBJECTIVES  # a subclass may add some. An instance adds `config.targets`
    origin: Any = None  # what `build_model` started from
    main_input_name = "line_ids"
    accepts_loss_kwargs = False
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    # Sums of amounts need the digits.
    _keep_in_fp32_modules_strict: ClassVar = ["composer", "heads"]  # type: ignore[misc]

    def __init__(self, config: RecipeConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if config.pooling not in POOLINGS:
            raise RecipeError(f"`pooling` is {config.pooling!r}. Give one of: {', '.join(POOLINGS)}.")
        self.encoder = encoder or auto_class_for(config.encoder_config.model_type).from_config(config.encoder_config)
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        self.build_layers()
        self.post_init()

    def build_layers(self) -> None:
        """All that follows the encoder, from the config."""
        config, own = self.config, type(self).objectives
        self.composer, self.heads = Composer(config), Heads(config, own)
        targets = (replace(TARGET_OBJECTIVES[each["kind"]], name=each["name"], label="") for each in config.targets)
        self.objectives = (*own, *targets)
        config.loss_weights = {
            each.name: config.loss_weights.get(each.name, each.weight or 0.0) for each in self.objectives
        }

    def _init_weights(self, module: nn.Module) -> None:
        composer = self.composer
        if isinstance(module, NgramBag):
            initialization.zeros_(module.weight)
        elif isinstance(module, nn.Linear):
            # Output layers start at zero, so that an untrained model gives the usual values.
            outputs = (
                *(composer.foods.grams, composer.foods.contents, composer.eaten),
                *(composer.servings.portion, composer.servings.habit, composer.votes),
                *(composer.guessed_share, composer.guessed_serving),
                *(*self.heads.linear_layers().values(), *self.heads.added.values()),
            )
            initialization.normal_(module.weight, std=1e-3 if module in outputs else 0.5 * module.in_features**-0.5)
            if module.bias is not None:
                initialization.zeros_(module.bias)

    def encode_segments(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> Tensor:
        """(segments, hidden). Steps leave the encoder after `step_layers` layers."""
        encoder = first_layers(self.encoder, self.config.step_layers) if role == "step" else self.encoder
        return encode_segments(encoder, ids, lengths, self.config)

    def compose(self, batch: Tensors) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """All that follows the encoder: the outputs, and what the objectives compare with their labels."""
        composition = self.composer(batch)
        predicted = self.heads(composition.z_final)
        reported = list(map(self.config.channel_names.index, self.config.nutriment_names))
        outputs = {
            "z_final": torch.cat([composition.z_final, self.heads.profile(predicted)], 1),
            "reconstruction": predicted["reconstruction"],
            "nutriments": self.composer.scale.invert(predicted["nutriments"])[:, reported],
            "tag_logits": predicted["tags"],
            "category_logits": predicted["category"],
            "servings": composition.servings,
            "familiarity": composition.familiarity,
            "line_familiarity": composition.line_familiarity,
            "line_nutriments": composition.line_channels[:, reported],
        }
        layers = self.heads.linear_layers()
        for name in (each.name for each in self.objectives if not each.label):
            is_number = isinstance(layer := layers.get(name), NumberHead)
            outputs[target_key(name)] = layer.invert(predicted[name][:, 0]) if is_number else predicted[name]  # type: ignore[union-attr]
        predicted |= {"servings": composition.servings_logits, "log_eaten": composition.log_eaten}
        if "food_segments" in batch:
            _, log_grams, per_100g = (part.index_select(0, batch["food_segments"]) for part in composition.foods)
            predicted |= {"grounding": per_100g, "food_log_grams": log_grams}
        return outputs, predicted

    def summarise(self, batch: Tensors) -> Tensor:
        """The summary that the decoder rebuilds: each role's principal components, then the scaled nutriment labels."""
        config, parts = self.config, []
        unknown = batch["servings"].new_full((len(batch["servings"]), 1), math.nan, dtype=torch.float32)
        for role in ROLES:
            if role in config.summary_roles:
                centre, axes = (self.heads.get_buffer(f"{role}_{part}").float() for part in ("centre", "axes"))
                parts.append((mean_vectors(batch, role) - centre) @ axes)
            else:
                parts.append(unknown.expand(-1, config.summary_widths[role]))
        return torch.cat([*parts, self.composer.scale(batch.get("nutriment_labels", unknown))], 1)

    def forward(
        self,
        servings: Tensor | None = None,  # (recipes,) 0 where not stated
        minutes: Tensor | None = None,  # (recipes,)
        title_ids: Tensor | None = None,  # (tokens,) of all distinct titles, end to end
        title_lengths: Tensor | None = None,  # (segments,)
        title_segments: Tensor | None = None,  # (uses,)
        title_recipes: Tensor | None = None,  # (uses,)
        line_ids: Tensor | None = None,
        line_lengths: Tensor | None = None,
        line_segments: Tensor | None = None,
        line_recipes: Tensor | None = None,
        line_amounts: Tensor | None = None,  # (uses,) in g, ml or pieces
        line_kinds: Tensor | None = None,  # (uses,) which of those
        line_slots: Tensor | None = None,  # (2 * tokens,) hashed n-grams
        step_ids: Tensor | None = None,
        step_lengths: Tensor | None = None,
        step_segments: Tensor | None = None,
        step_recipes: Tensor | None = None,
        phrase_slots: Tensor | None = None,  # each recipe's distinct n-grams, end to end
        phrase_counts: Tensor | None = None,  # (recipes,)
        title_vectors: Tensor | None = None,  # (segments, hidden). A role that has them is not encoded again
        line_vectors: Tensor | None = None,
        step_vectors: Tensor | None = None,
        nutriment_labels: Tensor | None = None,  # (recipes, channels) in real units
        tag_labels: Tensor | None = None,  # (recipes, tag_names) 0 or 1
        category_labels: Tensor | None = None,  # (recipes,)
        servings_labels: Tensor | None = None,  # (recipes,)
        target_labels: Tensors | None = None,  # by name, shaped like the built-in labels of its kind, or (recipes,)
        summary: Tensor | None = None,  # (recipes, summary_dim)
        food_segments: Tensor | None = None,  # (examples,) line segments for which USDA has values
        food_nutriments: Tensor | None = None,  # (examples, channels) per 100 g
        food_grams: Tensor | None = None,  # (examples, kinds) of one unit
        known_counts: Tensors | None = None,  # the losses' divisors, where this batch is part of an optimizer step
        return_loss: bool = False,  # without `summary`, make one from this batch's vectors, with no gradient
        return_dict: bool | None = None,
        **others: Any,
    ) -> RecipeOutput | tuple[Any, ...]:
        """Takes what `self.processor` returns. A missing label is NaN, or -1 for a category."""
        batch = {name: value for name, value in locals().items() if isinstance(value, Tensor)}
        batch |= {target_key(name): labels.to(self.device) for name, labels in (target_labels or {}).items()}
        self.check_inputs(batch, others)
        view = training_view(self)
        for role in ROLES:
            if f"{role}_vectors" not in batch:
                ids, lengths = (batch[f"{role}_{part}"].cpu().numpy() for part in ("ids", "lengths"))
                batch[f"{role}_vectors"] = view.encode_segments(role, ids, lengths)
        with torch.autocast(self.device.type, enabled=False):
            outputs, predicted = view.compose(batch)
            if return_loss and summary is None:
                batch["summary"] = self.summarise(batch)
            losses = losses_of(self, predicted, batch, known_counts)
        weighted = [self.config.loss_weights[name] * loss for name, loss in losses.items()]
        targets = {each.name: outputs.pop(each.key) for each in self.objectives if not each.label}
        loss = torch.stack(weighted).sum() if losses else None
        output = RecipeOutput(loss=loss, **outputs, targets=targets or None, losses=losses or None)
        return output.to_tuple() if return_dict is False else output

    def check_inputs(self, batch: Tensors, others: Mapping[str, Any]) -> None:
        needed = [f"{role}_{part}" for role in ROLES for part in ("ids", "lengths", "segments", "recipes")]
        needed += ["servings", "minutes", "line_amounts", "line_kinds", "line_slots"]
        needed += ["phrase_slots", "phrase_counts"] * bool(self.config.phrases_size)
        needed += ["food_segments", "food_grams"] * ("food_nutriments" in batch)
        faults = [f"`{name}` is no input of it" for name, value in others.items() if value is not None]
        if faults := faults or [f"`{name}` is missing" for name in needed if name not in batch]:
            raise RecipeError(
                f"A recipe model takes what its `AutoProcessor` returns, and {faults[0]}. Call `model.encode`, "
                "or give `pipeline` the model's name and trust_remote_code=True. A `Trainer` needs "
                "data_collator=model.processor and remove_unused_columns=False."
            )
        keys = {each.key for each in self.objectives}
        if strangers := [name for name in batch if name.startswith(target_key("")) and name not in keys]:
            raise RecipeError(f"`target_labels` has {strangers[0].removeprefix(target_key(''))!r}, but no head has.")
        recipes, lines = batch["servings"].numel(), batch["line_segments"].numel()
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("servings", "minutes", "phrase_counts"), (recipes,))
        shapes |= dict.fromkeys(("line_amounts", "line_kinds"), (lines,))
        shapes["line_slots"] = (SLOTS_PER_TOKEN * batch["line_ids"].numel(),)
        shapes["nutriment_labels"] = (recipes, len(self.config.channels))
        for role in ROLES:
            shapes[f"{role}_recipes"] = (batch[f"{role}_segments"].numel(),)
            shapes[f"{role}_vectors"] = (batch[f"{role}_lengths"].numel(), self.config.encoder_config.hidden_size)
        for name in shapes.keys() & batch.keys():
            hint = " Give a column for each of config.channels, with NaN where unknown." * (name == "nutriment_labels")
            check_shape(name, batch[name], shapes[name], hint)

    def analyzer(self) -> Analyzer:
        """Inference in chunks, which remembers the segments that it has encoded."""
        if self.processor is None:
            raise RecipeError("This model has no processor. Set `model.processor = RecipeProcessor(tokenizer)`.")
        return Analyzer(self.config, self.processor.tokenizer.backend_tokenizer, TorchBackend(self))

    @cached_property
    def own_analyzer(self) -> Analyzer:
        return self.analyzer()

    @property
    def processor(self) -> Any:
        """The collator. It gives the labels of this model's heads."""
        return vars(self).get("own_processor")

    @processor.setter
    def processor(self, processor: RecipeProcessor) -> None:
        self.own_processor = copy.copy(processor)
        self.own_processor.config = self.config
        self.own_processor.readers = {each.name: each.read for each in self.objectives if each.read}
        vars(self).pop("own_analyzer", None)

    def encode(self, recipes: RecipeLike | Iterable[RecipeLike]) -> np.ndarray:
        """`z_final`: (recipes, projection_dim)."""
        return self.own_analyzer.embed(recipes)

    def encode_query(self, texts: str | Iterable[str]) -> np.ndarray:
        """Free texts in the space of `z_final`: (texts, projection_dim)."""
        return self.own_analyzer.encode_query(texts)

    def predict(
        self, recipes: RecipeLike | Iterable[RecipeLike], explain: bool = False, z_final: bool = False
    ) -> list[Prediction]:
        """One prediction for each recipe. `explain` adds each line's part, and `z_final` the embedding."""
        return self.own_analyzer.predict(recipes, explain, z_final)


RecipeModel.register_for_auto_class()

"""Finds the servings and lines of a recipe that cannot be right as read, and how far they could move its nutriments."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .amounts import Kind
from .context import dish_noun
from .serializing import SerializedRecipe
from .units import words
from .wording import food_noun


class Limit(NamedTuple):
    most: float  # in a serving. About one published recipe in 300 has more
    usual: float  # in a small serving
    unit: str


LIMITS = {
    "calories": Limit(1600.0, 100.0, "kcal"),
    "sodium_mg": Limit(4500.0, 200.0, "mg of sodium"),
    "salt_g": Limit(11.25, 0.5, "g of salt"),
}
WEIGHT_LIMIT = Limit(1600.0, 150.0, "g")
SINGLE_SERVING_SHARE = 0.75  # of the limits, since apps write 1 for an unknown yield
DOMINANT_SHARE = 0.6  # of an excess, from one line
MAX_ORDINARY_SERVINGS = 16.0  # more are doubted if each is tiny
MIN_CALORIES, MIN_DISH_CALORIES, LARGE_SERVING_CALORIES = 15.0, 75.0, 900.0
DISHES = words(
    "stew curry soup chili lasagna lasagne casserole risotto pasta spaghetti bolognese roast chicken beef pork lamb "
    "cake pie tart pizza quiche"
)


class Review(NamedTuple):
    warnings: list[str]
    low: np.ndarray  # (lines,) factors on each line's part, which give the least that a serving could hold
    high: np.ndarray


def review_all(
    serialized: Sequence[SerializedRecipe], outputs: Mapping[str, np.ndarray], config: Any
) -> tuple[list[list[str]], np.ndarray, np.ndarray]:
    """Each recipe's warnings about its lines and servings, and the least and the most of its nutriments."""
    parts, nutriments = outputs["line_nutriments"].astype(np.float64), outputs["nutriments"].astype(np.float64)
    warnings, least, most, start = [], nutriments.copy(), nutriments.copy(), 0
    for row, recipe in enumerate(serialized):
        own, start = parts[start : start + len(recipe.lines)], start + len(recipe.lines)
        found = review(recipe, own, float(outputs["servings"][row]), config)
        warnings.append(found.warnings)
        least[row] += (found.low - 1) @ own
        most[row] += (found.high - 1) @ own
    return warnings, least.clip(min=0), most


def review(recipe: SerializedRecipe, line_nutriments: np.ndarray, servings: float, config: Any) -> Review:
    foods, is_per_serving = recipe.foods, config.basis == "per_serving"
    if not foods:
        return Review([], np.ones(0), np.ones(0))
    parts = dict(zip(config.nutriment_names, line_nutriments.T, strict=True))
    low, high = np.array([food.low for food in foods]), np.array([food.high for food in foods])
    warnings = [f"{_quoted(recipe, index)} {food.doubt}" for index, food in enumerate(foods) if food.doubt]
    measured = [(parts[name], limit) for name, limit in LIMITS.items() if name in parts and is_per_serving]
    strictness = SINGLE_SERVING_SHARE if recipe.servings == 1 else 1.0
    for values, limit in [*measured, (_weights(recipe) / servings, WEIGHT_LIMIT)]:
        total, top = float(values.sum()), int(values.argmax())
        if total <= strictness * limit.most:
            continue
        excess = f"a serving would hold {total:,.0f} {limit.unit}"
        if values[top] > DOMINANT_SHARE * total or not recipe.servings:
            warnings.append(f"{excess}, most of all from {_quoted(recipe, top)}: check its amount, and the servings")
            low[top] = 0.0
            if not recipe.servings:
                high *= np.where(np.arange(len(foods)) == top, 1.0, servings)  # that line swelled their estimate
        else:
            warnings.append(f"{excess}: check the servings ({servings:g}), and the amount of {_quoted(recipe, top)}")
        if recipe.servings and is_per_serving:
            low *= min(limit.usual / max(float(values @ low), 1e-9), 1.0)
        break
    if "calories" in parts and is_per_serving and recipe.servings > MAX_ORDINARY_SERVINGS:
        total = float(parts["calories"].sum())
        is_dish = any(dish_noun(title) in DISHES for title in recipe.titles)
        if total < (MIN_DISH_CALORIES if is_dish else MIN_CALORIES):
            warnings.append(f"a serving would hold only {total:.0f} kcal: check the servings ({servings:g})")
            high *= min(LARGE_SERVING_CALORIES / max(total, 1e-9), servings)
    return Review(list(dict.fromkeys(warnings)), low, high)


def _weights(recipe: SerializedRecipe) -> np.ndarray:
    """Grams or millilitres. Water may be poured away."""
    return np.array(
        [line.amount * (line.kind is not Kind.COUNT and food_noun(line.text) != "water") for line in recipe.lines]
    )


def _quoted(recipe: SerializedRecipe, index: int) -> str:
    place = recipe.foods[index].place
    return "the dish" if place is None else f'the line "{recipe.ingredients[place]}"'

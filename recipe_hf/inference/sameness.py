"""How surely two recipes are the same dish. No model is involved, so a threshold means the same under all."""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from statistics import median
from typing import Any, NamedTuple

from ..model.amounts import Kind
from ..model.serializing import serialize
from ..model.units import words
from ..model.wording import PIECES, SIZES
from .words import content_words

HANDLING = words(
    "chopped minced diced sliced grated shredded crushed cubed halved quartered peeled beaten melted softened sifted "
    "packed finely coarsely thinly freshly fresh ground whole plain granulated all purpose taste needed optional "
    "warm cold unsalted ripe uncooked raw skinless boneless inch extra virgin large"
)
NOT_THE_FOOD = HANDLING | PIECES | SIZES
SMALL_PIECES = words("clove leaf sprig peppercorn pod")

# Rough weights in grams, which only say how much a line matters.
PIECE_GRAMS, SMALL_PIECE_GRAMS = 70.0, 3.0
LEAST_SHARE = 0.003  # of the dish, for a pinch or a line with no amount

LEAST_NAME_OVERLAP = 0.5
# The factor by which an amount may stray before it counts, and that at which the line counts as another.
ROUNDING, DENSITY, UNLIKE = math.log(1.1), math.log(2.0), math.log(3.0)
WORDING_IN_LINES = (0.5, 1.5)  # titles, and steps, have the say of so many ingredient lines
MISSING_NAMESAKE = 0.06  # taken off where a title names a food that the other recipe lacks


class Food(NamedTuple):
    name: frozenset[str]
    kind: Kind
    amount: float
    weight: float  # the weights of a dish add up to 1


@lru_cache(maxsize=1 << 17)
def food_name(text: str) -> frozenset[str]:
    """The first clause that names a food: `skinless, boneless chicken, cubed` is chicken."""
    names = (frozenset(content_words(clause)) - NOT_THE_FOOD for clause in text.split(","))
    return next(filter(None, names), frozenset(text.split()))


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)


class Dish:
    def __init__(self, recipe: Mapping[str, Any]) -> None:
        self.read = serialize(recipe)
        self.food_words = frozenset().union(*(food_name(line.text) for line in self.read.lines))

    @cached_property
    def foods(self) -> list[Food]:
        """One for each name and kind of amount, however many lines list it."""
        amounts: dict[tuple[frozenset[str], Kind], float] = {}
        grams = dict(amounts)
        for line in self.read.lines:
            key = food_name(line.text), line.kind
            piece = PIECE_GRAMS if SMALL_PIECES.isdisjoint(content_words(line.text)) else SMALL_PIECE_GRAMS
            amounts[key] = amounts.get(key, 0) + line.amount
            grams[key] = grams.get(key, 0) + line.amount * (piece if line.kind == Kind.COUNT else 1)
        total = sum(grams.values()) or 1
        # By the square root, a spice still counts beside the flour.
        weights = {key: math.sqrt(max(weight / total, LEAST_SHARE)) for key, weight in grams.items()}
        whole = sum(weights.values())
        return [Food(*key, amounts[key], weight / whole) for key, weight in weights.items()]

    @cached_property
    def wording(self) -> list[frozenset[str]]:
        return [frozenset(content_words(" ".join(texts))) for texts in (self.read.titles, self.read.steps)]


def paired_foods(first: Dish, second: Dish) -> list[tuple[Food, Food, float]]:
    """Each food with at most one of the other dish, closest names first."""
    options = [
        (-overlap(one.name, other.name), one.kind != other.kind, -one.weight - other.weight, left, right)
        for left, one in enumerate(first.foods)
        for right, other in enumerate(second.foods)
        if not one.name.isdisjoint(other.name)
    ]
    pairs, lefts, rights = [], set(), set()
    for distance, _, _, left, right in sorted(options):
        if -distance >= LEAST_NAME_OVERLAP and left not in lefts and right not in rights:
            pairs.append((first.foods[left], second.foods[right], -distance))
            lefts.add(left)
            rights.add(right)
    return pairs


def log_ratio(one: Food, other: Food) -> float | None:
    """None where the amounts cannot be compared."""
    comparable = one.amount and other.amount and (one.kind == Kind.COUNT) == (other.kind == Kind.COUNT)
    return math.log(one.amount / other.amount) if comparable else None


def ingredient_agreement(first: Dish, second: Dish) -> float:
    """The weight of the foods that both have, in the same proportions, at any scale."""
    pairs = [(one, other, names, log_ratio(one, other)) for one, other, names in paired_foods(first, second)]
    ratios = [(ratio, one.kind == other.kind) for one, other, _, ratio in pairs if ratio is not None]
    scale = median([ratio for ratio, is_exact in ratios if is_exact] or [ratio for ratio, _ in ratios] or [0])
    agreement = 0.0
    for one, other, names, ratio in pairs:
        stray = 0 if ratio is None else abs(ratio - scale) - (ROUNDING if one.kind == other.kind else DENSITY)
        agreement += (one.weight + other.weight) / 2 * names * min(max(1 - stray / UNLIKE, 0), 1)
    return agreement


def lacks_namesake(dish: Dish, other: Dish) -> bool:
    """However little rosemary is in `Rosemary syrup`, a syrup without it is another dish."""
    return bool((dish.wording[0] & dish.food_words) - other.food_words - other.wording[0])


def sameness(first: Dish, second: Dish) -> float:
    """From 0 to 1. Few ingredients say little, so title or steps, whichever agree better, then count for more."""
    both = zip(first.wording, second.wording, WORDING_IN_LINES, strict=True)
    compared = [(overlap(one, other), say) for one, other, say in both if one and other]
    wording, says = max(compared, default=(0, 0))[0], sum(say for _, say in compared)
    lines = min(len(first.foods), len(second.foods))
    score = (lines * ingredient_agreement(first, second) + says * wording) / (lines + says)
    return max(score - MISSING_NAMESAKE * (lacks_namesake(first, second) + lacks_namesake(second, first)), 0.0)

"""Densities and piece weights, read from the portions that USDA lists for a food."""

import re

from .table import Food

ML_PER_CUP = 236.588

_ML_PER_MEASURE = {
    "cup": ML_PER_CUP,
    "tbsp": ML_PER_CUP / 16,
    "tablespoon": ML_PER_CUP / 16,
    "fl oz": ML_PER_CUP / 8,
    "tsp": ML_PER_CUP / 48,
    "teaspoon": ML_PER_CUP / 48,
}
# Such a portion is not the food as a recipe measures it.
_OTHER_STATE = re.compile(r"whipped|melted|pureed|mashed|in shell|with hulls|with pits|yield|\bsifted|with ice")


def grams_per_ml(food: Food) -> float | None:
    for measure, millilitres in _ML_PER_MEASURE.items():
        for portion in food.portions:
            if portion.measure.startswith(measure) and not _OTHER_STATE.search(portion.measure):
                return portion.grams / millilitres
    return None


def portion_grams(food: Food, word: str) -> float | None:
    """The weight of the first portion that USDA calls `word`, such as "medium" or "slice"."""
    for portion in food.portions:
        if portion.measure.startswith(word) and portion.measure[len(word) : len(word) + 1] in ("", " ", ","):
            return portion.grams
    return None

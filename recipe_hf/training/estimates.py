"""Rough nutriments of recipes, from their amounts and USDA's figures for the foods that they name. No model is used."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.usda.cooks_names import Ingredient, load_ingredients
from ..data.usda.preparations import USUAL_PIECES
from ..model.amounts import Kind
from ..model.foods import USUAL_GRAMS
from ..model.serializing import serialize
from ..model.tables import LEAST_MEASURED_SHARE
from .corpus import TEXT_COLUMNS

WORD = re.compile(r"[^\W\d_]+")
PLURAL = re.compile(r"(?<=[oh])es$|s$")
ASIDE = re.compile(r"[,(;]| (?:or|for|in|with|plus) ")  # what follows mostly names other foods
MAX_NAME_WORDS = 4
LEAN_QUANTILE = 0.25  # of the table's foods: it stands in for a food that is not known
UNMEASURED_GRAMS = 5.0  # at least, of each line in a recipe that has few amounts
MIN_KNOWN_SHARE = 0.8  # of the lines that have an amount


class Estimates(NamedTuple):
    totals: dict[str, np.ndarray]  # in the whole recipe, for each nutriment that USDA has
    grams: np.ndarray
    servings: np.ndarray  # NaN where they are not stated
    is_known: np.ndarray  # most lines have an amount and a known food. The totals of the others run low


def stems(text: str) -> tuple[str, ...]:
    return tuple(PLURAL.sub("", word) for word in WORD.findall(text.lower()))


class FoodTable:
    def __init__(self) -> None:
        self.foods = load_ingredients()
        self.numbers = {stems(name): number for number, food in enumerate(self.foods) for name in food.names}
        self.nutriments = sorted({name for food in self.foods for name in food.nutriments})
        per_gram = np.array([[food.nutriments.get(name, 0) / 100 for name in self.nutriments] for food in self.foods])
        self.per_gram = np.vstack([per_gram, np.quantile(per_gram, LEAN_QUANTILE, 0)])  # -1 is an unknown food

    def find(self, text: str) -> int:
        """The food with the longest name in the line, and of equals the last, since English ends on the noun."""
        for words in (stems(ASIDE.split(text)[0]), stems(text)):
            for length in range(MAX_NAME_WORDS, 0, -1):
                for start in range(len(words) - length, -1, -1):
                    if (number := self.numbers.get(words[start : start + length])) is not None:
                        return number
        return -1


@cache
def food_table() -> FoodTable:
    return FoodTable()


def piece_grams(text: str, food: Ingredient) -> float | None:
    pieces, words = USUAL_PIECES.get(food.form, {}) | food.pieces, stems(text)
    return next((pieces[word] for word in words if word in pieces), food.grams_per_piece)


@lru_cache(maxsize=1 << 16)
def food_and_unit(text: str, kind: Kind) -> tuple[int, float, bool]:
    """The food's number, the grams in one unit of the line's amount, and whether both are known."""
    table = food_table()
    if (number := table.find(text)) < 0:
        return number, USUAL_GRAMS[kind], False
    food = table.foods[number]
    grams = piece_grams(text, food) if kind is Kind.COUNT else food.grams_per_ml if kind is Kind.VOLUME else 1.0
    return number, grams or USUAL_GRAMS[kind], bool(grams)


def estimate(records: pa.Table, rows: np.ndarray) -> Estimates:
    table, texts = food_table(), records.select(TEXT_COLUMNS)
    found: list[Sequence[float]] = []
    for row in rows.tolist():
        recipe = serialize(texts.slice(row, 1).to_pylist()[0])
        foods = [food_and_unit(line.text, line.kind) for line in recipe.lines]
        numbers, unit_grams, known = map(np.array, zip(*foods, strict=True))
        amounts = np.array([line.amount for line in recipe.lines])
        has_amounts = np.mean(amounts > 0) >= LEAST_MEASURED_SHARE
        grams = np.where(amounts > 0, amounts * unit_grams, 0 if has_amounts else UNMEASURED_GRAMS)
        is_known = has_amounts and known[amounts > 0].mean() >= MIN_KNOWN_SHARE
        found.append([*grams @ table.per_gram[numbers], grams.sum(), recipe.servings or np.nan, float(is_known)])
    *totals, grams, servings, known = np.reshape(found, (-1, len(table.nutriments) + 3)).T
    return Estimates(dict(zip(table.nutriments, totals, strict=True)), grams, servings, known > 0)

"""Reads cooks_names.tsv, the bridge from the names that cooks use to USDA's foods. See docs/usda.md."""

import csv
from pathlib import Path
from typing import NamedTuple

from .portions import ML_PER_CUP, grams_per_ml, portion_grams
from .table import Food, load_foods

BRIDGE_PATH = Path(__file__).with_name("cooks_names.tsv")


class Ingredient(NamedTuple):
    names: list[str]  # the commonest first
    food: Food
    form: str  # chooses the preparation words that suit it
    rank: int  # 3 for a staple, 1 for a rarity
    nutriments: dict[str, float]  # per 100 g as the cook weighs it
    grams_per_ml: float | None
    grams_per_piece: float | None
    has_usda_sizes: bool  # one piece is a portion of USDA's, so its other sizes apply too
    pieces: dict[str, float]  # grams for each piece word, such as "clove"


def load_ingredients() -> list[Ingredient]:
    foods = load_foods()
    with BRIDGE_PATH.open(encoding="utf-8", newline="") as lines:
        return [_read_row(row, foods[row["number"]]) for row in csv.DictReader(lines, delimiter="\t")]


def _read_row(row: dict[str, str], food: Food) -> Ingredient:
    stated = dict(weight.split("=") for weight in row["weights"].split() if weight != "-")
    pieces = {word.replace("_", " "): _grams(value, food) for word, value in stated.items()}
    cup, one = pieces.pop("cup", None), pieces.pop("one", None)
    scale = 1 - food.refuse if row["scale"] == "edible" else float(row["scale"])
    return Ingredient(
        names=row["names"].split("; "),
        food=food,
        form=row["form"],
        rank=int(row["rank"]),
        nutriments={name: value * scale for name, value in food.nutriments.items()},
        grams_per_ml=cup / ML_PER_CUP if cup else grams_per_ml(food),
        grams_per_piece=one,
        has_usda_sizes=stated.get("one", "").isalpha(),
        pieces=pieces,
    )


def _grams(value: str, food: Food) -> float:
    grams = portion_grams(food, value) if value.isalpha() else float(value)
    if grams is None:
        raise ValueError(f"USDA lists no {value!r} portion of {food.number}. Give grams in {BRIDGE_PATH.name}.")
    return grams

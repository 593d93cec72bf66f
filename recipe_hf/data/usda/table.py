"""Foods of the USDA National Nutrient Database for Standard Reference, release 28 (public domain)."""

import gzip
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE_PATH = Path(__file__).with_name("foods.jsonl.gz")
SALT_G_PER_SODIUM_MG = 2.5 / 1000


class Portion(NamedTuple):
    measure: str  # USDA's wording, such as "cup, chopped" or "large"
    grams: float  # the edible part of one such measure


class Food(NamedTuple):
    number: str
    description: str
    group: str
    refuse: float  # the share of the weight as bought that is not eaten, from 0 to 1
    nutriments: dict[str, float]  # per 100 g of the edible part; an unknown one is absent
    portions: list[Portion]


def read_foods(path: Path) -> dict[str, Food]:
    """Read a table written by scripts/derive_usda.py, keyed by five-digit NDB number."""
    foods = {}
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if "sodium_mg" in row["nutriments"]:
                row["nutriments"]["salt_g"] = row["nutriments"]["sodium_mg"] * SALT_G_PER_SODIUM_MG
            row["portions"] = [Portion(*portion) for portion in row["portions"]]
            foods[row["number"]] = Food(**row)
    return foods


@cache
def load_foods() -> dict[str, Food]:
    """The packaged table. Callers share it, so they must not change it."""
    return read_foods(TABLE_PATH)

"""USDA's Standard Reference, release 28: its foods and portions, and the names that cooks give them."""

import csv
import gzip
import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

# --- Foods of the USDA National Nutrient Database for Standard Reference, release 28 (public domain).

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


# --- Densities and piece weights, read from the portions that USDA lists for a food.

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


# --- Reads cooks_names.tsv, the bridge from the names that cooks use to USDA's foods. See docs/usda.md.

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


# --- Rewrites USDA's descriptions in a cook's order: "Cheese, cheddar" is "cheddar cheese".

_UNUSED_GROUPS = {"Baby Foods", "Fast Foods", "Restaurant Foods", "American Indian/Alaska Native Foods"}
_BRAND = re.compile(r"[A-Z]{3,}|[a-z]'s\b|Pillsbury|Keebler|Kraft|Pepperidge|Archway|Nabisco|Weston|Martha|Mckee")
_NOT_FOR_COOKS = re.compile(
    r"industrial|imported|mechanically|separable fat|seam fat|external fat|added solution|dietetic|special dietary"
    r"|formula|supplement|restaurant|glucose reduced|with salt$|diluted with|reconstituted|prepared with [^t]"
)
_ASIDE = re.compile(r"\s*\([^)]*\)")
_NOISE = re.compile(
    r"(raw|fresh|fluid|plain|regular|regular pack|unprepared|unheated|heated|(un)?enriched|(un)?bleached|choice|select"
    r"|prime|domestic(ated)?|all .*|mixed species|mature seeds|broilers? or fryers|commercial(ly prepared)?|common"
    r"|separable lean and fat|trimmed to .*|composite .*|variety meats.*|solids and liquids?|year round.*|boiled"
    r"|ready-to-(serve|eat|drink|heat|bake)|with(out)? added .*|without salt.*|.*fortified.*|salad or cooking"
    r"|prepared.from.recipe|(dry|moist) heat|meat and skin|flesh and skin|includes .*|.*calcium.*|lip.o(n|ff))"
)
# A first part that only files the food, and that no cook says.
_SHELF_LABEL = re.compile(
    r"spices|nuts|seeds|fish|crustaceans|mollusks|(alcoholic )?beverages?|snacks|candies|desserts|game meat|melons"
    r"|leavening agents|cereals( ready-to-eat)?|frozen novelties|tomato products|sweeteners"
)
_PLAINER = {"separable lean only": "lean", "meat only": "skinless", "drained solids": "drained"}
_MEATS = {"beef", "pork", "lamb", "veal", "chicken", "turkey", "duck", "goose"}
_STATES = {"cooked", "canned", "frozen", "dried", "ground", "lean", "skinless", "boneless", "bone-in", "cured"}
_METHODS = {"roasted", "braised", "broiled", "grilled", "stewed", "simmered", "pan-fried", "pan-broiled", "baked"}
_AFTER_NAME = ("with ", "without ", "made ", "in ", "drained", "from ", "prepared ", "no ", "packed ")
_MAX_WORDS = 5


def cooks_wording(food: Food) -> str | None:
    """None for a food that no recipe calls for, or whose name stays too long."""
    if food.group in _UNUSED_GROUPS or _BRAND.search(food.description) or _NOT_FOR_COOKS.search(food.description):
        return None
    first, *others = (part.strip() for part in _ASIDE.sub("", food.description).lower().split(","))
    parts = [_PLAINER.get(part, part) for part in others if part and not _NOISE.fullmatch(part)]
    if "cooked" in parts and first in _MEATS and len(parts) > 3:
        return None  # recipes call for a cut raw
    if "cooked" in parts:
        parts = [part for part in parts if part not in _METHODS]
    name = parts.pop(0) if parts and _SHELF_LABEL.fullmatch(first) else first
    states = [part for part in parts if part in _STATES]
    clauses = [part for part in parts if part.startswith(_AFTER_NAME)]
    kinds = [part for part in parts if part not in states and part not in clauses]
    if name in _MEATS:
        phrase = [name, *kinds]  # the cut follows the animal
    elif any(name.split()[-1] in kind.split() for kind in kinds):
        phrase = kinds[::-1]  # "Salad dressing, ranch dressing"
    else:
        phrase = [*kinds[::-1], name]
    wording = ", ".join([" ".join([*states[::-1], *phrase]), *clauses])
    return wording if len(wording.split()) <= _MAX_WORDS else None

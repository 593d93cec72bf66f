"""A recipe as the model reads it. Nutriments, tags and category are never part of that."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from .amounts import IngredientLine, Kind, read_line
from .inputs import RecipeLike, as_iterable, as_mapping, texts_of
from .servings import read_servings

DURATION = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d)?)(?: 1/2)?[ -]?(?:more )?(min|h(?:ou)?r)")

read_known_line = lru_cache(maxsize=1 << 16)(read_line)


class SerializedRecipe(NamedTuple):
    titles: list[str]  # one or none
    lines: list[IngredientLine]
    steps: list[str]
    servings: float  # 0 is unknown
    minutes: float  # the durations in the steps, added up


def serialize(recipe: RecipeLike) -> SerializedRecipe:
    recipe = as_mapping(recipe)
    title = " ".join(texts_of(recipe, "title"))
    steps = texts_of(recipe, "steps")
    minutes = sum(float(n) * (1 if unit == "min" else 60) for n, unit in DURATION.findall(" ".join(steps)))
    lines = []
    for line in map(read_known_line, texts_of(recipe, "ingredients")):
        if line.is_heading:
            steps.append(line.text)  # read, but not weighed
        else:
            lines.append(line)
    if not lines and (title or steps):
        # Nutriments are a sum over lines, so the dish itself stands in as one.
        lines.append(IngredientLine((title or steps[0]).lower(), 0.0, Kind.NONE, False))
    servings = read_servings(recipe.get("servings")) or 0.0
    return SerializedRecipe([title] if title else [], lines, steps, servings, minutes)


def serialize_all(recipes: RecipeLike | Iterable[RecipeLike]) -> list[SerializedRecipe]:
    return [serialize(recipe) for recipe in as_iterable(recipes)]

"""A recipe as the model reads it. Nutriments, tags and category are never part of that."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from .amounts import IngredientLine, Kind, read_line
from .errors import RecipeError
from .pasted import read_pasted
from .servings import read_servings

RecipeLike = Mapping[str, Any] | str

DURATION = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d)?)(?: 1/2)?[ -]?(?:more )?(min|h(?:ou)?r)")

read_known_line = lru_cache(maxsize=1 << 16)(read_line)


class SerializedRecipe(NamedTuple):
    titles: list[str]  # one or none
    lines: list[IngredientLine]
    steps: list[str]
    servings: float  # 0 is unknown
    minutes: float  # the durations in the steps, added up


def as_mapping(recipe: RecipeLike) -> Mapping[str, Any]:
    if isinstance(recipe, str):
        return read_pasted(recipe)
    if not isinstance(recipe, Mapping):
        raise RecipeError(f"A recipe is a dict or a text, not {type(recipe).__name__}.")
    return recipe


def texts_of(recipe: Mapping[str, Any], field: str) -> list[str]:
    """The non-blank items of a field that holds a list, or one item a line."""
    value = recipe.get(field)
    if value is None or (isinstance(value, float) and value != value):  # a DataFrame's empty cell is NaN
        return []
    if isinstance(value, str):
        value = value.splitlines()
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise RecipeError(f"`{field}` holds {type(value).__name__}, where text is expected.")
    texts = []
    for item in value:
        if not isinstance(item, str | None):
            raise RecipeError(f"`{field}` holds a list of {type(item).__name__}, where a list of texts is expected.")
        if item and (text := " ".join(item.split())):
            texts.append(text)
    return texts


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


def as_iterable(recipes: RecipeLike | Iterable[RecipeLike]) -> Iterable[RecipeLike]:
    """One recipe, a DataFrame, or any other collection of recipes."""
    if isinstance(recipes, str | Mapping):
        return [recipes]
    return recipes.to_dict("records") if hasattr(recipes, "iterrows") else recipes  # type: ignore[attr-defined]


def serialize_all(recipes: RecipeLike | Iterable[RecipeLike]) -> list[SerializedRecipe]:
    return [serialize(recipe) for recipe in as_iterable(recipes)]

"""Recipes as programs hand them over: dicts, pasted texts and tables."""

from collections.abc import Iterable, Mapping
from typing import Any

from .errors import RecipeError
from .pasted import read_pasted

RecipeLike = Mapping[str, Any] | str


def as_mapping(recipe: RecipeLike) -> Mapping[str, Any]:
    if isinstance(recipe, str):
        return read_pasted(recipe)
    if not isinstance(recipe, Mapping):
        raise RecipeError(f"A recipe is a dict or a text, not {type(recipe).__name__}.")
    return recipe


def as_iterable(recipes: RecipeLike | Iterable[RecipeLike]) -> Iterable[RecipeLike]:
    """One recipe, a DataFrame, or any other collection of recipes."""
    if isinstance(recipes, str | Mapping):
        return [recipes]
    return recipes.to_dict("records") if hasattr(recipes, "iterrows") else recipes  # type: ignore[attr-defined]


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

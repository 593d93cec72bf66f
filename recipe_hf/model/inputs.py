"""Recipes as programs hand them over: dicts, pasted texts and tables.

A dict is read as the commands read a row, or refused.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from .cells import as_title, is_unknown, key_of, plain
from .errors import RecipeError
from .lists import ASK_THE_READER, SPLITTERS, lacks_amounts, read_list
from .pasted import read_pasted
from .records import SIGNATURES, TEXT_FIELDS, field_named, is_amount_column, rank_of
from .servings import servings_in

RecipeLike = Mapping[str, Any] | str

# Keys that may hold a field that no other key gives.
HINTS = {
    "ingredients": re.compile(r"(?!n(?:um|o|umber)?(?:of)?ingredients).*ingredient(?!s?count).*|ing\d+"),
    "steps": re.compile(r"(?:str)?(?:step|instruction|direction)s?\d+"),
}


class ReadRecipe(dict[str, Any]):
    """A recipe that needs no second reading."""


@lru_cache(maxsize=256)
def keys_by_field(keys: tuple[Any, ...]) -> dict[str, list[Any]]:
    """The keys that could give each field, the best first. Under "amounts", those of amounts apart from the lines."""
    spelled = set(map(key_of, keys))
    for layout, signature in SIGNATURES.items():
        if spelled.issuperset(signature):
            raise RecipeError(f"This recipe has the layout of {layout}. {ASK_THE_READER}")
    found: dict[str, list[Any]] = {field: [] for field in ("id", *TEXT_FIELDS, "servings")}
    for key in sorted(keys, key=rank_of):
        found.get(field_named(str(key)) or "", []).append(key)
    for field in TEXT_FIELDS:
        if len(rivals := found[field]) > 1 and rank_of(rivals[0]) == rank_of(rivals[1]):
            raise RecipeError(f"`{rivals[0]}` and `{rivals[1]}` both give a recipe's {field}. Leave one out.")
    for field, hint in HINTS.items():
        hinted = [key for key in keys if key not in found[field] and hint.fullmatch(key_of(key)[:100])]
        if found[field]:  # `Ingredient` may be the first of `Ingredient 2` and so on
            hinted = [key for key in hinted if key_of(key).rstrip("0123456789") == key_of(found[field][0])]
        if hinted:
            raise RecipeError(f"This recipe has `{hinted[0]}`, but no `{field}`. {ASK_THE_READER}")
    return found | {"amounts": list(filter(is_amount_column, keys))}


def read_field(field: str, values: list[Any]) -> Any:
    if field == "servings":
        return servings_in(values)
    value = values[0] if values else None
    if field == "id":
        return value
    if field == "title":
        return as_title(value)
    lines = read_list(list(value) if isinstance(value, Iterator) else value, SPLITTERS[field])
    return [" ".join(line.split()) if "  " in line else line for line in lines or ()]


def as_mapping(recipe: RecipeLike) -> Mapping[str, Any]:
    """With `id`, `title`, `ingredients`, `steps` and `servings` as in a record. Other keys stay as they are."""
    if isinstance(recipe, ReadRecipe):
        return recipe
    if isinstance(recipe, str):
        recipe = read_pasted(recipe)
    if not isinstance(recipe, Mapping):
        raise RecipeError(f"A recipe is a dict or a text, not {type(recipe).__name__}.")
    found = keys_by_field(tuple(recipe))
    read = ReadRecipe(recipe)
    for field in ("id", *TEXT_FIELDS, "servings"):
        try:
            read[field] = read_field(field, [recipe[key] for key in found[field]])
        except RecipeError as error:
            raise RecipeError(f"`{found[field][0]}`: {error}") from None
    for key in found["amounts"]:
        if read["ingredients"] and not is_unknown(plain(recipe[key])) and lacks_amounts(read["ingredients"]):
            raise RecipeError(f"This recipe has its amounts in `{key}`, apart from its ingredients. {ASK_THE_READER}")
    return read


def as_iterable(recipes: RecipeLike | Iterable[RecipeLike]) -> Iterable[RecipeLike]:
    """One recipe, a DataFrame, or any other collection of recipes."""
    if isinstance(recipes, str | Mapping):
        return [recipes]
    return recipes.to_dict("records") if hasattr(recipes, "iterrows") else recipes  # type: ignore[attr-defined]


def texts_of(recipe: Mapping[str, Any], field: str) -> list[str]:
    """The items of `title`, `ingredients` or `steps`."""
    value = as_mapping(recipe)[field]
    return [" ".join(value.split())] if isinstance(value, str) else list(value or ())

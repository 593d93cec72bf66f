"""A recipe as the model reads it. Nutriments, tags and category are never part of that."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from .amounts import IngredientLine, Kind, read_foods
from .context import Food, read_in_context
from .inputs import RecipeLike, as_iterable, as_mapping, texts_of
from .numerals import read_minutes
from .servings import read_servings

read_known_foods = lru_cache(maxsize=1 << 16)(read_foods)


def read_known_line(text: str) -> IngredientLine:
    return read_known_foods(text).line


class SerializedRecipe(NamedTuple):
    titles: list[str]  # one or none
    lines: list[IngredientLine]  # one for each food, with the amount that is eaten
    steps: list[str]
    servings: float  # 0 is unknown
    minutes: float  # the durations in the steps, added up
    ingredients: list[str]  # the lines as given
    foods: list[Food]  # for each of `lines`, where it comes from and how sure its amount is


def serialize(recipe: RecipeLike) -> SerializedRecipe:
    recipe = as_mapping(recipe)
    title = " ".join(texts_of(recipe, "title"))
    steps, ingredients = texts_of(recipe, "steps"), texts_of(recipe, "ingredients")
    method = ". ".join(step.rstrip(".") for step in steps).lower()
    servings = read_servings(recipe.get("servings")) or 0.0
    foods = []
    for food in read_in_context(ingredients, list(map(read_known_foods, ingredients)), title, method, servings):
        if food.line.is_heading:
            steps.append(food.line.text)  # read, but not weighed
        else:
            foods.append(food)
    if not foods and (title or steps):
        # Nutriments are a sum over lines, so the dish itself stands in as one.
        foods.append(Food(IngredientLine((title or steps[0]).lower(), 0.0, Kind.NONE, False), None))
    lines = [food.line for food in foods]
    return SerializedRecipe([title] if title else [], lines, steps, servings, read_minutes(method), ingredients, foods)


def serialize_all(recipes: RecipeLike | Iterable[RecipeLike]) -> list[SerializedRecipe]:
    return [serialize(recipe) for recipe in as_iterable(recipes)]

"""Reads the starter corpus.

A model wrote the recipes and labelled their tags, foods and weights; nobody cooked or weighed them. Each `*.txt`
file here holds the category that it is named after, with a blank line between recipes:

    # Tomato soup
    serves: 4
    tags: vegan, vegetarian, stovetop
    - 800 g canned tomatoes | 11531 | 800
    > Simmer for 15 minutes.

An ingredient line is followed by its food's USDA SR28 number and the grams of it that are eaten.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...model.records import Recipe
from ..usda.table import Food, load_foods

NUTRIMENTS = (
    "calories",
    "protein_g",
    "fat_g",
    "carbs_g",
    "sugar_g",
    "fiber_g",
    "saturated_fat_g",
    "sodium_mg",
    "cholesterol_mg",
)
# A food up to this share of a recipe's weight counts as zero for a nutriment that USDA does not give for it.
MINOR_SHARE = 0.05

SAMPLE_RECIPE: Recipe = {
    "id": None,
    "title": "Lemon spaghetti with white beans",
    "ingredients": [
        "12 ounces spaghetti",
        "3 tablespoons olive oil",
        "2 cloves garlic, minced",
        "1 (15 ounce) can cannellini beans, drained",
        "juice of 1 lemon",
        "1/2 cup grated Parmesan cheese",
    ],
    "steps": [
        "Boil the spaghetti for 10 minutes and drain.",
        "Warm the garlic and beans in the oil, then toss with the spaghetti, lemon juice and Parmesan.",
    ],
    "servings": 4.0,
    "nutriments": None,
    "basis": None,
    "tags": None,
    "category": None,
}


class Ingredient(NamedTuple):
    text: str
    food: Food
    grams: float


def load_starter() -> list[Recipe]:
    """Every starter recipe, with nutriments per serving, ordered by category and then as in its file."""
    return [recipe for recipe, _ in read_starter()]


def read_starter() -> Iterator[tuple[Recipe, list[Ingredient]]]:
    """Every starter recipe, with the food and weight behind each of its ingredient lines."""
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        blocks = path.read_text(encoding="utf-8").strip().split("\n\n")
        for number, block in enumerate(blocks, start=1):
            try:
                yield _parse_recipe(block, category=path.stem, number=number)
            except (KeyError, ValueError) as error:
                raise ValueError(f"{path.name}, recipe {number}: {error!r}") from error


def nutriments_per_serving(ingredients: list[Ingredient], servings: float) -> dict[str, float]:
    """Sum the foods' nutriments, leaving out any that USDA does not give for a major ingredient."""
    minor_grams = MINOR_SHARE * sum(item.grams for item in ingredients)
    major_foods = [item.food for item in ingredients if item.grams > minor_grams]
    return {
        name: round(sum(item.food.nutriments.get(name, 0) * item.grams for item in ingredients) / 100 / servings, 2)
        for name in NUTRIMENTS
        if all(name in food.nutriments for food in major_foods)
    }


def _parse_recipe(block: str, category: str, number: int) -> tuple[Recipe, list[Ingredient]]:
    title, serves, tags, *body = block.strip().splitlines()
    servings = float(_after("serves:", serves))
    ingredients = [_parse_ingredient(line) for line in body if not line.startswith(">")]
    recipe: Recipe = {
        "id": f"starter-{category}-{number}",
        "title": _after("#", title),
        "ingredients": [item.text for item in ingredients],
        "steps": [_after(">", line) for line in body if line.startswith(">")],
        "servings": servings,
        "nutriments": nutriments_per_serving(ingredients, servings),
        "basis": "per_serving",
        "tags": sorted(tag.strip() for tag in _after("tags:", tags).split(",") if tag.strip()),
        "category": category,
    }
    return recipe, ingredients


def _parse_ingredient(line: str) -> Ingredient:
    text, food_number, grams = (field.strip() for field in _after("-", line).split("|"))
    return Ingredient(text, load_foods()[food_number], float(grams))


def _after(prefix: str, line: str) -> str:
    if not line.startswith(prefix):
        raise ValueError(f"expected {prefix!r} at the start of {line!r}")
    return line.removeprefix(prefix).strip()

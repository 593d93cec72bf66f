"""Mealie's export: a JSON file for each recipe, with keys in snake case or camel case."""

from collections.abc import Mapping
from typing import Any

from ...model.cells import as_text, key_of
from ...model.lists import ingredient_line
from ..items import heading
from .layout import Layout, Rule, unknown_if_empty


def is_database_backup(document: Mapping[str, Any]) -> bool:
    return "recipes_ingredients" in document


def lines_of(ingredient: Any) -> list[Any]:
    if not isinstance(ingredient, Mapping):
        return [ingredient]
    parts = {key_of(key): value for key, value in ingredient.items()}
    quantity, unit, food, note = (parts.get(key) for key in ("quantity", "unit", "food", "note"))
    food = food or parts.get("referencedrecipe")
    if not food and not note:
        return [*heading(as_text(parts.get("title"))), as_text(parts.get("originaltext") or parts.get("display"))]
    # A line that Mealie has not parsed is whole in its note, beside a quantity of 1 that means nothing.
    if parts.get("disableamount") or (not unit and not food and quantity == 1):
        quantity = unit = None
    return [*heading(as_text(parts.get("title"))), ingredient_line(quantity, unit, food, note)]


def lines(ingredients: Any) -> Any:
    return list(map(lines_of, ingredients)) if isinstance(ingredients, list) else ingredients


LAYOUT = Layout(
    "Mealie",
    signature=("slug", "recipeingredient"),
    rules={
        "ingredients": Rule(("recipeingredient",), lines),
        "servings": Rule(
            ("recipeyield", "recipeservings", "recipeyieldquantity"),
            lambda text, servings, quantity: servings or ingredient_line(quantity, None, text),
        ),
        "tags": Rule(("tags",), unknown_if_empty),
    },
)

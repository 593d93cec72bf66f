"""The record: the one shape in which a recipe travels."""

from typing import Literal, TypedDict

Basis = Literal["per_serving", "per_100g"]


class Recipe(TypedDict):
    """`None` is unknown. `"tags": []` is known to have none."""

    id: str | int | None
    title: str | None
    ingredients: list[str]
    steps: list[str]
    servings: float | None
    nutriments: dict[str, float] | None
    basis: Basis | None
    tags: list[str] | None
    category: str | None


def has_text(recipe: Recipe) -> bool:
    return bool(recipe["title"] or recipe["ingredients"] or recipe["steps"])

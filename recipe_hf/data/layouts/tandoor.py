"""Tandoor's export: a zip for each recipe, in which every step holds its own ingredients."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...model.errors import RecipeError
from .. import limits
from ..cells import as_text
from ..lists import heading, ingredient_line, read_list
from ..text import quoted
from .layout import Layout, Rule, unknown_if_empty


def dicts(items: Any) -> list[Mapping[str, Any]]:
    if items and not (isinstance(items, list) and all(isinstance(item, Mapping) for item in items)):
        raise RecipeError(f"{quoted(items)} is not a list as Tandoor writes it.")
    return items or []


def every_step(steps: Any, depth: int = 0) -> Iterator[Mapping[str, Any]]:
    """A step may hold a whole recipe, such as that of a sauce."""
    limits.check(depth, limits.NESTING, "levels of nesting")
    for step in dicts(steps):
        yield step
        if isinstance(inner := step.get("step_recipe_data"), Mapping):
            yield from every_step(inner.get("steps"), depth + 1)


def line(ingredient: Mapping[str, Any]) -> Any:
    if ingredient.get("is_header"):
        return heading(as_text(ingredient.get("note")))
    measure = (None, None) if ingredient.get("no_amount") else (ingredient.get("amount"), ingredient.get("unit"))
    return ingredient_line(*measure, ingredient.get("food"), ingredient.get("note"))


def lines(steps: Any) -> list[Any]:
    return [line(ingredient) for step in every_step(steps) for ingredient in dicts(step.get("ingredients"))]


def instructions(steps: Any) -> list[Any]:
    return [read_list(step.get("instruction"), lambda text: [text]) for step in every_step(steps)]


def servings(count: Any, of_what: Any) -> Any:
    """Tandoor writes 1 where its user gave no servings."""
    return None if count == 1 and not of_what else ingredient_line(count, None, of_what)


LAYOUT = Layout(
    "Tandoor",
    signature=("steps", "workingtime", "waitingtime"),
    rules={
        "ingredients": Rule(("steps",), lines),
        "steps": Rule(("steps",), instructions),
        "servings": Rule(("servings", "servingstext"), servings),
        "tags": Rule(("keywords",), unknown_if_empty),
    },
    remark="Its default of 1 serving is read as unknown.",
)

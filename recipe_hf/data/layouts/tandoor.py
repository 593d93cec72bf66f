"""Tandoor's export: a zip for each recipe, in which every step holds its own ingredients."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...model import limits
from ...model.cells import as_text
from ...model.errors import RecipeError
from ...model.lists import ingredient_line, name_of
from ...model.records import SIGNATURES
from ..items import heading, read_items
from ..text import quoted
from .layout import Layout, Rule, unknown_if_empty

TEMPLATE_TAG = re.compile(r"\{\{[^{}]*+\}\}|\{[#%][^{}]*+\}")
TEMPLATE_VALUE = re.compile(
    r"""ingredients[\[.](?P<index>\d{1,4})\]?(?:(?:\.|\[["'])(?P<part>\w+))?|scale\( ?(?P<number>[\d.]+) ?\)"""
)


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


def rendered(step: Mapping[str, Any]) -> str:
    """An instruction is a Jinja template over the step's own ingredients. Its usual tags are filled in, none is run."""
    ingredients = dicts(step.get("ingredients"))

    def filled_in(tag: re.Match[str]) -> str:
        found = tag[0].startswith("{{") and TEMPLATE_VALUE.match(tag[0].lstrip("{- "))
        if not found or found["number"] or int(found["index"]) >= len(ingredients):
            return (found and found["number"]) or ""
        ingredient = ingredients[int(found["index"])]
        if part := found["part"]:
            return name_of(ingredient.get(part.removeprefix("numeric_")) or None)
        return "".join(line({**ingredient, "note": None}))

    return TEMPLATE_TAG.sub(filled_in, text) if isinstance(text := step.get("instruction") or "", str) else text


def instructions(steps: Any) -> list[Any]:
    return [read_items(rendered(step), lambda text: [text]) for step in every_step(steps)]


def servings(count: Any, of_what: Any) -> Any:
    """Tandoor writes 1 where it was given no servings, or could not read them."""
    if as_text(count) != "1":
        return ingredient_line(count, None, of_what)
    return of_what if any(map(str.isdigit, as_text(of_what))) else None


def nutriments(nutrition: Any) -> Any:
    """Tandoor writes 0 for each that its user left empty."""
    if not isinstance(nutrition, Mapping):
        return nutrition
    return {name: amount for name, amount in nutrition.items() if str(amount).partition("E")[0].strip("0.")}


LAYOUT = Layout(
    "Tandoor",
    signature=SIGNATURES["Tandoor"],
    rules={
        "ingredients": Rule(("steps",), lines),
        "steps": Rule(("steps",), instructions),
        "servings": Rule(("servings", "servingstext"), servings),
        "nutriments": Rule(("nutrition",), nutriments),
        "tags": Rule(("keywords",), unknown_if_empty),
    },
    remark="Its defaults of 1 serving and 0 of a nutriment are read as unknown.",
)

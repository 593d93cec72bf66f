"""schema.org Recipe, as JSON-LD, in a saved page, or from Nextcloud Cookbook."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..cells import as_text
from ..lists import read_list, split_tags
from .layout import Doubtful, Layout, Rule

DIET = re.compile(r"(?:.*/)?(\w+)Diet")
WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
HOLDERS = ("@graph", "mainEntity", "itemListElement", "item")


def is_linked_data(value: Mapping[str, Any]) -> bool:
    return "@type" in value or "@graph" in value


def recipes_in(node: Any) -> Iterator[Mapping[str, Any]]:
    """A page's linked data also describes its site, its author and its breadcrumbs."""
    if isinstance(node, list):
        for item in node:
            yield from recipes_in(item)
    elif isinstance(node, Mapping):
        if re.search(r"\brecipe\b", str(node.get("@type")), re.I):
            yield node
        else:
            yield from recipes_in([node[key] for key in HOLDERS if key in node])


def tags(keywords: Any, diets: Any) -> list[str] | None:
    diet_names = [WORD_START.sub(" ", DIET.sub(r"\1", diet[:200])) for diet in names_in(diets) or []]
    return [*(names_in(keywords) or []), *diet_names] or None


def names_in(names: Any) -> list[str] | None:
    """Some sites put a database number, or `false`, where the name belongs."""
    return None if isinstance(names, int) else read_list(names, split_tags)


def nutriments(nutrition: Any, recipe_yield: Any) -> Any:
    size = nutrition.get("servingSize") if isinstance(nutrition, Mapping) else None
    yields = recipe_yield if isinstance(recipe_yield, list) else [recipe_yield]
    if isinstance(size, str | int) and as_text(size) not in ("", "1") and as_text(size) in map(str, yields):
        return Doubtful(nutrition, "the serving size equals the yield, so nutriments may be for the whole recipe")
    return nutrition


LAYOUT = Layout(
    "schema.org Recipe",
    signature=("@type",),
    rules={
        "tags": Rule(("keywords", "suitablefordiet"), tags),
        "category": Rule(("recipecategory",), names_in),
        "servings": Rule(("recipeyield",)),
        "nutriments": Rule(("nutrition", "recipeyield"), nutriments),
    },
)

"""schema.org Recipe, as JSON-LD, in a saved page, or from Nextcloud Cookbook."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from ...model import limits
from ...model.cells import as_text
from ...model.lists import split_tags
from ...model.records import SIGNATURES
from ..items import read_items
from .layout import Doubtful, Layout, Rule

DIET = re.compile(r"(?:.*/)?(\w+)Diet")
WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
HOLDERS = ("@graph", "mainEntity", "itemListElement", "item")
PREFIX = re.compile(r"^(?:https?://schema\.org/|schema:)")
READ_PROPERTIES = (
    *("name", "recipeIngredient", "ingredients", "recipeInstructions", "recipeYield"),
    *("nutrition", "keywords", "recipeCategory", "suitableForDiet"),
)
UNREAD_LINKS = ("image", "video", "url", "isPartOf", "mainEntityOfPage", "nextItem", "previousItem")
# UN/CEFACT's codes, as `unitCode` takes them. Those for pieces need no word.
UNIT_CODES = {
    **{"GRM": "g", "KGM": "kg", "MGM": "mg", "MC": "ug", "ONZ": "oz", "LBR": "lb", "E14": "kcal", "KJO": "kJ"},
    **{"MLT": "ml", "CLT": "cl", "DLT": "dl", "LTR": "l", "G21": "cup", "G24": "tbsp", "G25": "tsp"},
    **{"OZA": "fl oz", "OZI": "fl oz", "PT": "pint", "PTL": "pint", "PTI": "pint", "QT": "quart", "QTL": "quart"},
    **{"QTI": "quart", "GLL": "gallon", "GLI": "gallon", "C62": "", "H87": "", "EA": "", "NAR": "", "IE": "people"},
}
UNIT_CODE = re.compile(r"[A-Z\d]{2,3}")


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


def nodes_by_id(graph: Any) -> dict[str, Any]:
    nodes, waiting = {}, [graph]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Mapping) and isinstance(node.get("@id"), str) and not is_reference(node):
            nodes[node["@id"]] = node
        waiting += node.values() if isinstance(node, Mapping) else node if isinstance(node, list) else ()
    return nodes


def is_reference(node: Mapping[str, Any]) -> bool:
    return isinstance(node.get("@id"), str) and node.keys() <= {"@id", "@type"}


def resolved(recipe: Mapping[str, Any], nodes: Mapping[str, Any]) -> tuple[dict[str, Any], str | None]:
    """The recipe as plain JSON, without references, value objects or unit codes, and any problem met on the way."""
    problems: list[str] = []
    budget = count()  # references can multiply one another

    def simple(value: Any, depth: int) -> Any:
        if not isinstance(value, list | Mapping):
            return value
        limits.check(depth, limits.NESTING, "levels of nesting")
        limits.check_items(next(budget))
        if isinstance(value, list):
            return [simple(item, depth + 1) for item in value]
        if is_reference(value) and value["@id"] not in nodes:
            if PREFIX.match(value["@id"]):  # a diet
                return value["@id"]
            problems.append("a reference by @id leads to nothing in the file, so that part is unknown")
            return None
        value = nodes[value["@id"]] if is_reference(value) else value
        for key in value.keys() & {"@value", "@list", "@set"}:
            return simple(value[key], depth + 1)
        node = {PREFIX.sub("", str(key)): part for key, part in value.items()}
        node = {key: part if key in UNREAD_LINKS else only(simple(part, depth + 1), key) for key, part in node.items()}
        return with_plain_amount(node, problems)

    plain = {PREFIX.sub("", str(key)): value for key, value in recipe.items()}
    plain |= {key: simple(plain[key], 0) for key in READ_PROPERTIES if key in plain}
    if isinstance(plain.get("name"), list):  # in several languages
        plain["name"] = next(iter(plain["name"]), None)
    return plain, next(iter(problems), None)


def only(value: Any, key: str) -> Any:
    """Any property may be written as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 and key != "itemListElement" else value


def with_plain_amount(node: dict[str, Any], problems: list[str]) -> dict[str, Any]:
    if node.get("value") is None and node.keys() & {"minValue", "maxValue"}:
        node["value"] = "-".join(str(node.pop(end)) for end in ("minValue", "maxValue") if end in node)
    code, unit = str(node.pop("unitCode", None) or ""), node.pop("unitText", None)
    if not unit and code not in UNIT_CODES and UNIT_CODE.fullmatch(code):
        problems.append("a unitCode is not known, so its amount was left out")
        node.pop("value", None)
    elif unit := unit or UNIT_CODES.get(code, code):
        node["unit"] = unit
    return node


def tags(keywords: Any, diets: Any) -> list[str] | None:
    diet_names = [WORD_START.sub(" ", DIET.sub(r"\1", diet[:200])) for diet in names_in(diets) or []]
    return [*(names_in(keywords) or []), *diet_names] or None


def names_in(names: Any) -> list[str] | None:
    """Some sites put a database number, or `false`, where the name belongs."""
    return None if isinstance(names, int) else read_items(names, split_tags)


def nutriments(nutrition: Any, recipe_yield: Any) -> Any:
    if isinstance(nutrition, list) and all(isinstance(part, Mapping) and "value" not in part for part in nutrition):
        # Parts for different serving sizes cannot be put together.
        parts = [part for part in nutrition if "100" not in str(part.get("servingSize"))] or nutrition
        parts = [part for part in parts if part.get("servingSize") in (None, parts[0].get("servingSize"))]
        nutrition = {name: amount for part in reversed(parts) for name, amount in part.items()}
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
NEXTCLOUD = replace(
    LAYOUT,
    name="Nextcloud Cookbook",
    signature=SIGNATURES["Nextcloud Cookbook"],
    rules={**LAYOUT.rules, "servings": Rule(("recipeyield",), lambda count: None if count in (1, "1") else count)},
    remark="Its default of 1 serving is read as unknown.",
)

"""Well-known data sets and apps. A layout says only where its rows depart from the usual column names and values."""

import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from ..model.records import (
    MAX_NESTING,
    ONE_STRING,
    SIGNATURES,
    Basis,
    RecipeError,
    as_text,
    check_items,
    check_limit,
    ingredient_line,
    is_unknown,
    key_of,
    name_of,
    read_literal,
    split_before_amounts,
    split_tags,
)
from .items import heading, read_items
from .options import quoted

# --- What a layout is made of.


class Rule(NamedTuple):
    """A field is `combine` of these columns' cells. The first column must be there; the others may be absent."""

    columns: tuple[Any, ...]
    combine: Callable[..., Any] | None = None


class Doubtful(NamedTuple):
    """A value whose row belongs among the problems in the summary."""

    value: Any
    doubt: str


@dataclass(frozen=True)
class Layout:
    """Columns are named as `key_of` spells them. A row has this layout if it has every column of `signature`."""

    name: str
    signature: tuple[str, ...] = ()
    rules: Mapping[str, Rule] = field(default_factory=dict)
    basis: Basis | None = None
    remark: str = ""


def unknown_if_empty(value: Any) -> Any:
    """An app writes an empty list, or zero, for whatever its user has not filled in."""
    return value or None


# --- The two Allrecipes tables on Kaggle.

LONGEST_CREDIT = 60
SENTENCE_END = re.compile(r"[.!?:)\"”]$")


def without_photo_credits(directions: Any) -> list[str]:
    """The name under each photograph was scraped as if it were a step. The first line is never one."""
    steps = read_items(directions) or []
    return steps[:1] + [step for step in steps[1:] if len(step) > LONGEST_CREDIT or SENTENCE_END.search(step)]


def top_of_path(path: Any) -> str:
    """`/Desserts/Pies/Apple Pie Recipes/` is in Desserts."""
    return as_text(path).strip("/").partition("/")[0]


STEPS = Rule(("directions",), without_photo_credits)
ALLRECIPES_JOINED = Layout(
    "Allrecipes (Kaggle)",
    signature=SIGNATURES["Allrecipes (Kaggle)"],
    rules={
        "ingredients": Rule(("ingredients",), lambda joined: read_items(joined, split_before_amounts)),
        "steps": STEPS,
        "category": Rule(("cuisinepath",), top_of_path),
    },
    basis="per_serving",
    remark="It states no calories. Photo credits among the steps were left out.",
)
ALLRECIPES_STRUCTURED = Layout(
    "Allrecipes (Kaggle, structured)",
    signature=SIGNATURES["Allrecipes (Kaggle, structured)"],
    rules={"steps": STEPS},
    remark="Photo credits among the steps were left out.",
)


# --- Epicurious (`full_format_recipes.json`), whose `categories` are tags.

EPICURIOUS = Layout(
    "Epicurious",
    signature=("directions", "categories", "desc", "rating"),
    rules={"tags": Rule(("categories",))},
    basis="per_serving",
)


# --- Food.com recipes and reviews (`recipes.csv`, `recipes.parquet`), written by R.


def read_r_vector(value: Any) -> Any:
    """R writes a vector of one item as that item in quotes, with no `c()` around it."""
    if isinstance(value, str) and ONE_STRING.fullmatch(value.strip()):
        return read_literal(f"c({value})")
    return value


FOODCOM = Layout(
    "Food.com recipes",
    signature=SIGNATURES["Food.com recipes"],
    rules={
        "ingredients": Rule(("recipeingredientparts",), read_r_vector),
        "steps": Rule(("recipeinstructions",), read_r_vector),
        "tags": Rule(("keywords",), read_r_vector),
    },
    basis="per_serving",
    remark="Its quantities have lost their units and seldom line up with the ingredients, so they are left out.",
)


# --- Food.com recipes and interactions (`RAW_recipes.csv`).

# In the order of the list, after its calories. The US values from before 2016, and Food.com's own for sugar.
DAILY_VALUES = {"fat_g": 65, "sugar_g": 25, "sodium_mg": 2400, "protein_g": 50, "saturated_fat_g": 20, "carbs_g": 300}


def amounts(nutrition: Any) -> dict[str, float] | None:
    if is_unknown(nutrition):
        return None
    try:
        calories, *percents = map(float, read_literal(nutrition) if isinstance(nutrition, str) else nutrition)
        shares = zip(DAILY_VALUES.items(), percents, strict=True)
        return {"calories": calories} | {name: round(daily * percent / 100, 4) for (name, daily), percent in shares}
    except TypeError, ValueError:
        raise RecipeError(f"{quoted(nutrition)} is not Food.com's list of calories and six percentages.") from None


FOODCOM_RAW = Layout(
    "Food.com RAW_recipes",
    signature=("nutrition", "nsteps", "ningredients"),
    rules={"nutriments": Rule(("nutrition",), amounts)},
    basis="per_serving",
    remark="Percentages of daily value were converted to amounts.",
)


# --- Mealie's export: a JSON file for each recipe, with keys in snake case or camel case.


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


def mealie_lines(ingredients: Any) -> Any:
    return list(map(lines_of, ingredients)) if isinstance(ingredients, list) else ingredients


MEALIE = Layout(
    "Mealie",
    signature=("slug", "recipeingredient"),
    rules={
        "ingredients": Rule(("recipeingredient",), mealie_lines),
        "servings": Rule(
            ("recipeyield", "recipeservings", "recipeyieldquantity"),
            lambda text, servings, quantity: servings or ingredient_line(quantity, None, text),
        ),
        "tags": Rule(("tags",), unknown_if_empty),
    },
)


# --- Paprika's export: gzipped JSON for each recipe, with one ingredient a line.

RECIPE_LINK = re.compile(r"\[recipe: ?([^\[\]\n]*)\]", re.I)
PHOTO_OR_EMPHASIS = re.compile(r"\[photo:[^\[\]\n]*\]|\*\*")


def paprika_lines(text: Any) -> list[str] | None:
    if isinstance(text, str):
        text = RECIPE_LINK.sub(r"\1", PHOTO_OR_EMPHASIS.sub("", text))
    return read_items(text, lambda line: [line])


PAPRIKA = Layout(
    "Paprika",
    signature=SIGNATURES["Paprika"],
    rules={
        "ingredients": Rule(("ingredients",), paprika_lines),
        "steps": Rule(("directions",), paprika_lines),
        "tags": Rule(("categories",), unknown_if_empty),
    },
)


# --- Recipe1M with nutritional information: parallel lists of quantity, unit and name, and nutriments per 100 g.

LOST_SLASH = re.compile(r"(?:1[2348]|23|34|[357]8) (?:cup|teaspoon|tablespoon|pound|pint|quart|gallon)\b")


def parsed(cell: Any) -> Any:
    return read_literal(cell) if isinstance(cell, str) else cell


def recipe1m_lines(*cells: Any) -> Any:
    names, quantities, units = map(parsed, cells)
    if not isinstance(names, list):
        return names
    if not all(isinstance(items, list) and len(items) == len(names) for items in (quantities, units)):
        return Doubtful(names, "quantities, units and ingredients differ in number, so the amounts were left out")
    # Every quantity here was a measure: one that has lost its unit is not a count.
    measured = [
        ingredient_line(name_of(quantity) if name_of(unit) else None, unit, name)
        for quantity, unit, name in zip(quantities, units, names, strict=True)
    ]
    # Its nutriments were computed from the 12 cups too, so mending the line would set it against its label.
    if any(map(LOST_SLASH.match, measured)):
        return Doubtful(
            measured, "a fraction seems to have lost its slash (12 cup for 1/2); kept, as its labels use it"
        )
    return measured


def energy_in_kcal(cell: Any) -> Any:
    values = parsed(cell)
    if not isinstance(values, Mapping):
        return values
    return {"calories" if name == "energy" else name: value for name, value in values.items()}


RECIPE1M = Layout(
    "Recipe1M",
    signature=SIGNATURES["Recipe1M"],
    rules={
        "ingredients": Rule(("ingredients", "quantity", "unit"), recipe1m_lines),
        "nutriments": Rule(("nutrvaluesper100g",), energy_in_kcal),
    },
    basis="per_100g",
)


# --- RecipeNLG. Its unnamed first column numbers the recipes of the whole data set.

RECIPENLG = Layout("RecipeNLG", signature=("ingredients", "directions", "ner"), rules={"id": Rule(("",))})


# --- Tandoor's export: a zip for each recipe, in which every step holds its own ingredients.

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
    check_limit(depth, MAX_NESTING, "levels of nesting")
    for step in dicts(steps):
        yield step
        if isinstance(inner := step.get("step_recipe_data"), Mapping):
            yield from every_step(inner.get("steps"), depth + 1)


def line(ingredient: Mapping[str, Any]) -> Any:
    if ingredient.get("is_header"):
        return heading(as_text(ingredient.get("note")))
    measure = (None, None) if ingredient.get("no_amount") else (ingredient.get("amount"), ingredient.get("unit"))
    return ingredient_line(*measure, ingredient.get("food"), ingredient.get("note"))


def tandoor_lines(steps: Any) -> list[Any]:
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


def tandoor_nutriments(nutrition: Any) -> Any:
    """Tandoor writes 0 for each that its user left empty."""
    if not isinstance(nutrition, Mapping):
        return nutrition
    return {name: amount for name, amount in nutrition.items() if str(amount).partition("E")[0].strip("0.")}


TANDOOR = Layout(
    "Tandoor",
    signature=SIGNATURES["Tandoor"],
    rules={
        "ingredients": Rule(("steps",), tandoor_lines),
        "steps": Rule(("steps",), instructions),
        "servings": Rule(("servings", "servingstext"), servings),
        "nutriments": Rule(("nutrition",), tandoor_nutriments),
        "tags": Rule(("keywords",), unknown_if_empty),
    },
    remark="Its defaults of 1 serving and 0 of a nutriment are read as unknown.",
)


# --- schema.org Recipe, as JSON-LD, in a saved page, or from Nextcloud Cookbook.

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


def linked_recipes(node: Any) -> Iterator[Mapping[str, Any]]:
    """A page's linked data also describes its site, its author and its breadcrumbs."""
    if isinstance(node, list):
        for item in node:
            yield from linked_recipes(item)
    elif isinstance(node, Mapping):
        if re.search(r"\brecipe\b", str(node.get("@type")), re.I):
            yield node
        else:
            yield from linked_recipes([node[key] for key in HOLDERS if key in node])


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
        check_limit(depth, MAX_NESTING, "levels of nesting")
        check_items(next(budget))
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


def schema_org_nutriments(nutrition: Any, recipe_yield: Any) -> Any:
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


SCHEMA_ORG = Layout(
    "schema.org Recipe",
    signature=("@type",),
    rules={
        "tags": Rule(("keywords", "suitablefordiet"), tags),
        "category": Rule(("recipecategory",), names_in),
        "servings": Rule(("recipeyield",)),
        "nutriments": Rule(("nutrition", "recipeyield"), schema_org_nutriments),
    },
)
NEXTCLOUD = replace(
    SCHEMA_ORG,
    name="Nextcloud Cookbook",
    signature=SIGNATURES["Nextcloud Cookbook"],
    rules={**SCHEMA_ORG.rules, "servings": Rule(("recipeyield",), lambda count: None if count in (1, "1") else count)},
    remark="Its default of 1 serving is read as unknown.",
)


# --- Telling a row's layout from its columns.

USUAL = Layout("usual column names")
LAYOUTS = (
    FOODCOM,
    FOODCOM_RAW,
    RECIPENLG,
    RECIPE1M,
    ALLRECIPES_JOINED,
    ALLRECIPES_STRUCTURED,
    EPICURIOUS,
    MEALIE,
    TANDOOR,
    PAPRIKA,
    NEXTCLOUD,
    SCHEMA_ORG,
)


def layout_for(keys: Set[str]) -> Layout:
    return next((layout for layout in LAYOUTS if keys >= set(layout.signature)), USUAL)

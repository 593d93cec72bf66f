"""The record, the one shape in which a recipe travels, and the names that its fields have elsewhere."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypedDict

from .cells import key_of

Basis = Literal["per_serving", "per_100g"]

# Where a row has several names for one field, the earliest here wins. Names are as `key_of` spells them.
USUAL_NAMES = {
    "id": "id recipeid uid uuid idmeal",
    "title": "title recipetitle recipename name dishname dish recipe headline titel rezept titre nom titulo nombre "
    "mealname strmeal menuitem",
    "ingredients": "ingredients ingredientlines recipeingredient recipeingredients ingredientlist ingredientslist "
    "ingredient zutaten ingredientes ingredientname zutat",
    "steps": "steps instructions directions recipeinstructions method cookinginstructions cookingdirections "
    "instruction step preparation procedure zubereitung etapes preparacion direction howtomake",
    "servings": "servings recipeservings serves numberofservings portions yield yields recipeyield makes portionen "
    "porciones feeds people persons personen pax",
    "nutriments": "nutriments nutrition nutrients nutritionfacts nutritionalinfo nutritioninfo nutritionalinformation "
    "nutritioninformation nutritionalvalues nutritionvalues macros",
    "basis": "basis nutritionbasis nutrimentbasis nutritionper valuesper",
    "tags": "tags keywords labels tag categories strtags",
    "category": "category recipecategory course dishtype mealtype kategorie categorie categoria cuisine strcategory",
}
FIELD_BY_KEY = {key: name for name, keys in USUAL_NAMES.items() for key in keys.split()}
RANK = {key: rank for rank, key in enumerate(FIELD_BY_KEY)}
TEXT_FIELDS = ("title", "ingredients", "steps")
_FILLER = "(?:recipe|dish|meal|the|of|str|list|full|text|raw|cooking|preparation|prep|needed|required|used|it)"
_COUNTING = (
    f"(?:{_FILLER}|number|num|no|nr|n|total|count|qty|amount|anzahl|default|base|per|made|served|yields?|howmany)"
)
_WORDED = {
    "title": re.compile(
        r"(?:str|the)?(?:(?:name|title)of(?:the)?(?:recipe|dish|meal)|(?:recipe|dish|meal)?(?:title|name))"
    ),
    "ingredients": re.compile(rf"{_FILLER}*(?:ingredients?|zutaten){_FILLER}*"),
    "steps": re.compile(rf"{_FILLER}*(?:steps|instructions?|directions|method|howto(?:make|cook|prepare)){_FILLER}*"),
    "servings": re.compile(
        rf"{_COUNTING}*(?:servings|serves|portions|portionen|yields?|makes|people|persons|personen){_COUNTING}*"
        r"|(?:serving|portion)(?:count|number)|(?:number|num|no)(?:of)?(?:serving|portion)"
        r"|howmany(?:people)?(?:does|will)(?:it|this|th(?:e|is)(?:recipe|dish))(?:serve|feed)"
    ),
}
_REMARK = re.compile(r"[(\[]([^()\[\]]*)[)\]]\W*$")
_OTHER_MEANING = re.compile(r"min|hours?|time|count|number|g|grams?|ml|size|kcal")

# What else a table or a dict may say of one ingredient. `unit` is one that the name itself states.
_UNIT = r"(?P<unit>g|gr|grams?|kg|ml|milliliters?|millilitres?|oz|ounces?|lbs?|cups?|tbsp|tsp)"
_PARTS = {
    "amount": r"amounts?|quantity|quantities|qty|qnty|amt|(?:amount|quantity)?value|number|num|count|pieces"
    r"|requiredquantity|menge|cantidad|quantite",
    "measure": r"measures?|measurements?|metric|howmuch|(?:amount|quantity)text",
    "unit": r"(?:measure|measurement|measuring|amount|quantity|qty)?units?(?:name|text|short|long|type|label|abbr\w*)?"
    r"|unitofmeasure(?:ment)?|uom|einheit|unidad|unite",
    "weight": rf"(?:(?:net)?weight|mass|volume|amount|quantity|qty|menge)?(?:in)?{_UNIT}|(?:net)?weight|mass|volume",
    "size": r"size",
    "name": r"name|foods?|ingredients?|items?|product(?:name)?|zutat|ingrediente|description|title|label|tag",
    "note": r"notes?|comments?|preparation|prep|remarks?",
    "optional": r"(?:is)?optional",
}
_PART_NAMES = {part: re.compile(rf"(?:str)?(?:ingredients?|item|food)?(?:{names})") for part, names in _PARTS.items()}
MEASURING_PARTS = ("amount", "measure", "unit", "weight")

# Rows with these columns need rules that only the package's reader has.
SIGNATURES = {
    "Food.com recipes": ("recipeingredientparts",),
    "Recipe1M": ("ingredients", "nutrvaluesper100g"),
    "Allrecipes (Kaggle)": ("recipename", "cuisinepath"),
    "Allrecipes (Kaggle, structured)": ("row", "name", "additionaltime", "yield", "ingredients", "directions", "url"),
    "Tandoor": ("steps", "workingtime", "waitingtime"),
    "Paprika": ("uid", "hash", "ingredients"),
    "Nextcloud Cookbook": ("@type", "tool", "recipeyield"),
}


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


@lru_cache(maxsize=4096)
def field_named(name: str) -> str | None:
    """A usual name, or a wording of one, such as `No. of servings` or `Ingredients (one per line)`."""
    if len(name) > 100:
        return None
    if field := FIELD_BY_KEY.get(key_of(name)):
        return field
    if (remark := _REMARK.search(name)) and not _OTHER_MEANING.fullmatch(key_of(remark[1])):
        name = name[: remark.start()]
    key = key_of(name)
    is_count = "#" in name
    fields = (field for field, wording in _WORDED.items() if wording.fullmatch(key))
    return next((field for field in fields if field == "servings" or not is_count), None)


def rank_of(name: object) -> int:
    return RANK.get(key_of(name), len(RANK))


class Part(NamedTuple):
    kind: str
    unit: str | None = None


@lru_cache(maxsize=4096)
def part_named(name: str) -> Part | None:
    """Which part of an ingredient line stands under `Qty`, `uom` or `weight_g`."""
    key = key_of(name)
    for kind, pattern in _PART_NAMES.items():
        if found := pattern.fullmatch(key):
            unit = found.groupdict().get("unit")
            return Part(kind, "g" if unit in ("gr", "gram", "grams") else unit)
    return None


def is_amount_column(name: object) -> bool:
    """In a table of recipes, `Number` or `Value` more often says which recipe a row is, or what it costs."""
    return is_measuring(name) and key_of(name) not in ("number", "num", "count", "pieces", "value")


def is_measuring(name: object) -> bool:
    part = part_named(str(name))
    return part is not None and part.kind in MEASURING_PARTS

"""Recipe1M with nutritional information: parallel lists of quantity, unit and name, and nutriments per 100 g."""

import re
from collections.abc import Mapping
from typing import Any

from ...model.lists import ingredient_line, name_of, read_literal
from ...model.records import SIGNATURES
from .layout import Doubtful, Layout, Rule

LOST_SLASH = re.compile(r"(?:1[2348]|23|34|[357]8) (?:cup|teaspoon|tablespoon|pound|pint|quart|gallon)\b")


def parsed(cell: Any) -> Any:
    return read_literal(cell) if isinstance(cell, str) else cell


def lines(*cells: Any) -> Any:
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


LAYOUT = Layout(
    "Recipe1M",
    signature=SIGNATURES["Recipe1M"],
    rules={
        "ingredients": Rule(("ingredients", "quantity", "unit"), lines),
        "nutriments": Rule(("nutrvaluesper100g",), energy_in_kcal),
    },
    basis="per_100g",
)

"""Food.com recipes and reviews (`recipes.csv`, `recipes.parquet`), written by R."""

from typing import Any

from ...model.lists import ONE_STRING, read_literal
from ...model.records import SIGNATURES
from .layout import Layout, Rule


def read_r_vector(value: Any) -> Any:
    """R writes a vector of one item as that item in quotes, with no `c()` around it."""
    if isinstance(value, str) and ONE_STRING.fullmatch(value.strip()):
        return read_literal(f"c({value})")
    return value


LAYOUT = Layout(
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

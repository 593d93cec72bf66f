"""Food.com recipes and reviews (`recipes.csv`, `recipes.parquet`), written by R."""

from ..literals import read_r_vector
from .layout import Layout, Rule

LAYOUT = Layout(
    "Food.com recipes",
    signature=("recipeingredientparts",),
    rules={
        "ingredients": Rule(("recipeingredientparts",), read_r_vector),
        "steps": Rule(("recipeinstructions",), read_r_vector),
        "tags": Rule(("keywords",), read_r_vector),
    },
    basis="per_serving",
    remark="Its quantities have lost their units and seldom line up with the ingredients, so they are left out.",
)

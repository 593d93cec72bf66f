"""Food.com recipes and interactions (`RAW_recipes.csv`)."""

from typing import Any

from ...model.cells import is_unknown
from ...model.errors import RecipeError
from ...model.lists import read_literal
from ..text import quoted
from .layout import Layout, Rule

# In the order of the list, after its calories. The US values from before 2016, and Food.com's own for sugar.
DAILY_VALUES = {"fat_g": 65, "sugar_g": 25, "sodium_mg": 2400, "protein_g": 50, "saturated_fat_g": 20, "carbs_g": 300}


def amounts(nutrition: Any) -> dict[str, float] | None:
    if is_unknown(nutrition):
        return None
    try:
        calories, *percents = map(float, read_literal(nutrition) if isinstance(nutrition, str) else nutrition)
        shares = zip(DAILY_VALUES.items(), percents, strict=True)
        return {"calories": calories} | {name: round(daily * percent / 100, 4) for (name, daily), percent in shares}
    except (TypeError, ValueError):
        raise RecipeError(f"{quoted(nutrition)} is not Food.com's list of calories and six percentages.") from None


LAYOUT = Layout(
    "Food.com RAW_recipes",
    signature=("nutrition", "nsteps", "ningredients"),
    rules={"nutriments": Rule(("nutrition",), amounts)},
    basis="per_serving",
    remark="Percentages of daily value were converted to amounts.",
)

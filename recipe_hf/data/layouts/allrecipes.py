"""The two Allrecipes tables on Kaggle."""

import re
from typing import Any

from ...model.cells import as_text
from ...model.lists import split_before_amounts
from ...model.records import SIGNATURES
from ..items import read_items
from .layout import Layout, Rule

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
JOINED = Layout(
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
STRUCTURED = Layout(
    "Allrecipes (Kaggle, structured)",
    signature=SIGNATURES["Allrecipes (Kaggle, structured)"],
    rules={"steps": STEPS},
    remark="Photo credits among the steps were left out.",
)

"""Paprika's export: gzipped JSON for each recipe, with one ingredient a line."""

import re
from typing import Any

from ...model.records import SIGNATURES
from ..items import read_items
from .layout import Layout, Rule, unknown_if_empty

RECIPE_LINK = re.compile(r"\[recipe: ?([^\[\]\n]*)\]", re.I)
PHOTO_OR_EMPHASIS = re.compile(r"\[photo:[^\[\]\n]*\]|\*\*")


def lines(text: Any) -> list[str] | None:
    if isinstance(text, str):
        text = RECIPE_LINK.sub(r"\1", PHOTO_OR_EMPHASIS.sub("", text))
    return read_items(text, lambda line: [line])


LAYOUT = Layout(
    "Paprika",
    signature=SIGNATURES["Paprika"],
    rules={
        "ingredients": Rule(("ingredients",), lines),
        "steps": Rule(("directions",), lines),
        "tags": Rule(("categories",), unknown_if_empty),
    },
)

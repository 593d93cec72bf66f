"""Paprika's export: gzipped JSON for each recipe, with one ingredient a line."""

from ..lists import read_list
from .layout import Layout, Rule, unknown_if_empty

LAYOUT = Layout(
    "Paprika",
    signature=("uid", "hash", "ingredients"),
    rules={
        "ingredients": Rule(("ingredients",), lambda lines: read_list(lines, lambda line: [line])),
        "tags": Rule(("categories",), unknown_if_empty),
    },
)

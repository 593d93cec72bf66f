"""Epicurious (`full_format_recipes.json`), whose `categories` are tags."""

from .layout import Layout, Rule

LAYOUT = Layout(
    "Epicurious",
    signature=("directions", "categories", "desc", "rating"),
    rules={"tags": Rule(("categories",))},
    basis="per_serving",
)

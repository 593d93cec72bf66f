"""The recipes nearest to a given one, by the cosine of `z_final`."""

import difflib
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.options import quoted
from ..model.batching import serialize
from ..model.pasted import RecipeLike
from ..model.records import RecipeError
from .embeddings import unit_rows
from .filters import Filters, Selection
from .requests import folded

if TYPE_CHECKING:
    from .collection import Collection

MAX_ROWS_LISTED = 10


def find_row(collection: Collection, field: str, value: str | int) -> int:
    """The index of the one recipe with that id, title or row. Failing a title, a part of one will do."""
    if field == "row":
        if not 1 <= int(value) <= len(collection):
            raise RecipeError(f"There is no row {value}. The recipes count from 1 to {len(collection):,}.")
        return int(value) - 1
    recipes, close = collection.recipes, []
    if field == "id":
        rows = [
            row for row, recipe in enumerate(recipes) if recipe["id"] is not None and str(recipe["id"]) == str(value)
        ]
    else:
        titles, wanted = collection.rows_by_title, folded(str(value))
        rows = titles.get(wanted) or sorted(
            row for title in titles if wanted and wanted in title for row in titles[title]
        )
        close = (
            [] if rows else [recipes[titles[title][0]]["title"] for title in difflib.get_close_matches(wanted, titles)]
        )
    if not rows:
        advice = f" Did you mean {' or '.join(map(quoted, close))}?" if close else ""
        raise RecipeError(f"No recipe has the {field} {quoted(value)}.{advice}")
    if len(rows) > 1:
        listed = ", ".join(f"{row + 1} ({quoted(recipes[row]['title'])})" for row in rows[:MAX_ROWS_LISTED])
        raise RecipeError(f"{len(rows):,} recipes match the {field} {quoted(value)}. Choose one by its row: {listed}.")
    return rows[0]


def similar(
    collection: Collection,
    recipe: RecipeLike | None = None,
    *,
    id: str | int | None = None,
    title: str | None = None,
    row: int | None = None,
    count: int = 10,
    filters: Filters | None = None,
) -> list[dict[str, Any]]:
    """Give a record or a pasted text, or name a recipe of the collection, which is then left out of the results."""
    named = [(field, value) for field, value in (("id", id), ("title", title), ("row", row)) if value is not None]
    if len(named) + (recipe is not None) != 1:
        raise RecipeError("Give one of recipe, id, title and row.")
    selection = Selection(collection, filters)
    if recipe is not None:
        if not serialize(recipe).lines:
            raise RecipeError("The recipe has no title, ingredients or steps to compare.")
        z_final = unit_rows(collection.analyzer.embed(recipe))[0]
        return selection.best(collection.arrays["z_final"] @ z_final, count)
    own = find_row(collection, *named[0])
    if not collection.has_text[own]:
        raise RecipeError(f"Row {own + 1} has no title, ingredients or steps to compare.")
    scores = collection.arrays["z_final"] @ collection.arrays["z_final"][own]
    scores[own] = -np.inf
    return selection.best(scores, count)

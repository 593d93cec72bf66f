"""How much a recipe has in common with those nearest to it by cosine."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..inference.collection_arrays import unit_rows
from ..model.inputs import texts_of
from .comparison import Labelled

NEIGHBOURS = 5


def jaccard(first: set[str], second: set[str]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared)


def ingredient_words(recipe: Labelled) -> set[str]:
    return set(filter(str.isalpha, " ".join(texts_of(recipe, "ingredients")).lower().split()))


# What to take from a recipe, and how to compare two of those. Recipes for which it is empty or 0 take no part.
MEASURES: dict[str, tuple[Callable[[Labelled], Any], Callable[[Any, Any], float]]] = {
    "neighbour_tags_jaccard": (lambda recipe: {tag.casefold() for tag in recipe.get("tags") or ()}, jaccard),
    "neighbour_ingredients_jaccard": (ingredient_words, jaccard),
    "neighbour_calories_gap": (
        lambda recipe: (recipe.get("nutriments") or {}).get("calories"),
        lambda a, b: abs(a - b),
    ),
}


def directions(sample: Sequence[tuple[Labelled, np.ndarray]]) -> np.ndarray:
    return unit_rows(np.array([vector for _, vector in sample], np.float32))


def neighbour_figures(sample: Sequence[tuple[Labelled, np.ndarray]]) -> dict[str, float]:
    if len(sample) < 2:
        return {}
    vectors, figures = directions(sample), {}
    distances = -(vectors @ vectors.T)
    np.fill_diagonal(distances, np.inf)
    for key, (take, compare) in MEASURES.items():
        values = [take(recipe) for recipe, _ in sample]
        rows = np.flatnonzero([bool(value) for value in values])
        if (count := min(NEIGHBOURS, len(rows) - 1)) > 0:
            figures[key] = fmean(
                compare(values[row], values[other])
                for row in rows
                for other in rows[np.argpartition(distances[row, rows], count - 1)[:count]]
            )
    return figures

"""A model's metrics on labelled recipes: measuring, naming and printing them."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..data.options import printable
from ..data.values import unit_of
from ..inference.embeddings import unit_rows
from ..model.analyzer import Prediction
from ..model.pasted import texts_of
from .comparison import Comparison, Labelled

# --- How much a recipe has in common with those nearest to it by cosine.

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


def neighbour_metrics(sample: Sequence[tuple[Labelled, np.ndarray]]) -> dict[str, float]:
    if len(sample) < 2:
        return {}
    vectors, metrics = directions(sample), {}
    distances = -(vectors @ vectors.T)
    np.fill_diagonal(distances, np.inf)
    for key, (take, compare) in MEASURES.items():
        values = [take(recipe) for recipe, _ in sample]
        rows = np.flatnonzero([bool(value) for value in values])
        if (count := min(NEIGHBOURS, len(rows) - 1)) > 0:
            metrics[key] = fmean(
                compare(values[row], values[other])
                for row in rows
                for other in rows[np.argpartition(distances[row, rows], count - 1)[:count]]
            )
    return metrics


# --- All metrics, their names and their table.

TRAINING_MAP_RECIPES = 1000  # a run estimates the tags' mean average precision for a test set of this size
ENDINGS = {
    "mae": "mean absolute error",
    "coverage": "share inside the 90% interval",
    "within_10": "share within 10%",
    "within_20": "share within 20%",
    "known_map": "mean average precision, known tags",
    "map": "mean average precision",
    "precision": "precision",
    "recall": "recall",
    "macro_f1": "macro F1",
    "f1": "F1",
    "accuracy": "accuracy",
    "loss": "loss",
}
DESCRIPTIONS = {
    "loss": "Loss: the weighted sum",
    "neighbour_tags_jaccard": f"{NEIGHBOURS} neighbours: tags shared (Jaccard)",
    "neighbour_ingredients_jaccard": f"{NEIGHBOURS} neighbours: ingredient words shared (Jaccard)",
    "neighbour_calories_gap": f"{NEIGHBOURS} neighbours: calorie gap (kcal)",
}


def measure(
    recipes: Sequence[Labelled],
    predictions: Sequence[Prediction],
    embeddings: np.ndarray | None = None,
    map_recipes: int = 0,
    label_map: Mapping[str, Any] | None = None,
) -> dict[str, float]:
    """Rows pair by position. A metric for which the recipes have no labels is absent. See docs/evaluation.md."""
    return metrics_of(Comparison(label_map).add(recipes, predictions, embeddings), map_recipes)


def metrics_of(comparison: Comparison, map_recipes: int = 0) -> dict[str, float]:
    from .metrics import CategoryAgreement, NutrimentError, TagQuality  # `evaluate` takes seconds to import

    groups = []
    for name, (stated, predicted, lows, highs) in comparison.nutriment_columns().items():
        percents = (10, 20) if name == "calories" else ()
        errors = NutrimentError().compute(
            predictions=predicted, references=stated, lows=lows, highs=highs, percents=percents
        )
        groups.append((name, errors))
    stated, asserted, probabilities = comparison.tag_matrices()
    if len(stated):
        unknown = list(comparison.tags.unknown.values())
        quality = TagQuality().compute(
            predictions=probabilities,
            references=stated,
            asserted=asserted,
            unknown_counts=unknown,
            map_recipes=map_recipes,
        )
        groups.append(("tags", quality))
    if comparison.category_pairs:
        numbers: dict[str, int] = {}
        pairs = np.array([[numbers.setdefault(n, len(numbers)) for n in pair] for pair in comparison.category_pairs])
        groups.append(("category", CategoryAgreement().compute(predictions=pairs[:, 1], references=pairs[:, 0])))
    metrics = {f"{group}_{key}": value for group, values in groups for key, value in values.items()}
    for name, target in comparison.targets.items():
        own = "" if target.nutriments.names else "tags" if target.tags.names else "category"
        metrics |= {
            name * bool(own) + key.removeprefix(own): value for key, value in metrics_of(target, map_recipes).items()
        }
    return {key: float(f"{value:.6g}") for key, value in (metrics | neighbour_metrics(comparison.sample)).items()}


def nutriment_words(name: str) -> tuple[str, str]:
    """`saturated_fat_g` is "Saturated fat" and " (g)"."""
    unit = unit_of(name) if name == "calories" or "_" in name else None
    words = (name.rpartition("_")[0] or name if unit else name).replace("_", " ")
    return words[:1].upper() + words[1:], f" ({unit})" if unit else ""


def describe(key: str) -> str:
    """A metric's name for a reader, with its unit. It can hold a user's words, so escape it."""
    ending = next((ending for ending in ENDINGS if key.endswith(f"_{ending}")), None)
    if key in DESCRIPTIONS or not ending:
        return DESCRIPTIONS.get(key, key)
    words, unit = nutriment_words(key.removesuffix(f"_{ending}"))
    return f"{words}: {ENDINGS[ending]}{unit * (ending == 'mae')}"


def format_number(value: float) -> str:
    """Enough digits to compare by, at any size."""
    size = abs(value)
    return f"{value:,.0f}" if size >= 100 else f"{value:.1f}" if size >= 10 else f"{value:.{2 + (size < 1)}f}"


def print_metrics(columns: Mapping[str, Mapping[str, float]], title: str) -> None:
    """On standard output. Every cell is a `Text`, which rich does not read as markup."""
    columns = {heading: metrics for heading, metrics in columns.items() if metrics}
    table = Table(title=Text(printable(title)), box=box.SIMPLE_HEAD, title_justify="left")
    table.add_column("Metric", overflow="fold")
    for heading in columns:
        table.add_column(Text(printable(heading)), justify="right", no_wrap=True)
    keys = (key for metrics in sorted(columns.values(), key=len, reverse=True) for key in metrics)
    for key in dict.fromkeys(key for key in keys if not key.endswith("_loss")):
        cells = [format_number(metrics[key]) if key in metrics else "" for metrics in columns.values()]
        table.add_row(Text(printable(describe(key))), *map(Text, cells))
    Console().print(table)

"""A model's figures on labelled recipes: measuring, naming and printing them."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..data.nutriment_names import unit_of
from ..data.text import printable
from ..model.decoding import Prediction
from .comparison import Comparison, Labelled
from .neighbours import NEIGHBOURS, neighbour_figures

TRAINING_MAP_RECIPES = 1000  # a run estimates the tags' mean average precision for a test set of this size
DESCRIPTIONS = {
    "calories_within_10": "Calories: share within 10%",
    "calories_within_20": "Calories: share within 20%",
    "tags_map": "Tags: mean average precision",
    "tags_known_map": "Tags: mean average precision, known tags",
    "tags_precision": "Tags: precision",
    "tags_recall": "Tags: recall",
    "tags_f1": "Tags: F1",
    "category_accuracy": "Category: accuracy",
    "category_macro_f1": "Category: macro F1",
    "neighbour_tags_jaccard": f"{NEIGHBOURS} neighbours: tags shared (Jaccard)",
    "neighbour_ingredients_jaccard": f"{NEIGHBOURS} neighbours: ingredient words shared (Jaccard)",
    "neighbour_calories_gap": f"{NEIGHBOURS} neighbours: calorie gap (kcal)",
}


def measure(
    recipes: Sequence[Labelled],
    predictions: Sequence[Prediction],
    embeddings: np.ndarray | None = None,
    map_recipes: int = 0,
) -> dict[str, float]:
    """Rows pair by position. A figure for which the recipes have no labels is absent. See docs/evaluation.md."""
    return figures_of(Comparison().add(recipes, predictions, embeddings), map_recipes)


def figures_of(comparison: Comparison, map_recipes: int = 0) -> dict[str, float]:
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
    figures = {f"{group}_{key}": value for group, values in groups for key, value in values.items()}
    return {key: float(f"{value:.6g}") for key, value in (figures | neighbour_figures(comparison.sample)).items()}


def nutriment_words(name: str) -> tuple[str, str]:
    """`saturated_fat_g` is "Saturated fat" and " (g)"."""
    unit = unit_of(name) if name == "calories" or "_" in name else None
    words = (name.rpartition("_")[0] or name if unit else name).replace("_", " ")
    return words[:1].upper() + words[1:], f" ({unit})" if unit else ""


def describe(key: str) -> str:
    """A figure's name for a reader, with its unit. It can hold a user's name for a nutriment, so escape it."""
    name, _, kind = key.rpartition("_")
    words, unit = nutriment_words(name)
    own = {"mae": f"{words}: mean absolute error{unit}", "coverage": f"{words}: share inside the 90% interval"}
    return DESCRIPTIONS.get(key) or own.get(kind, key)


def format_number(value: float) -> str:
    """Enough digits to compare by, at any size."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.{2 + (value < 1)}f}"


def print_figures(columns: Mapping[str, Mapping[str, float]], title: str) -> None:
    """On standard output. Every cell is a `Text`, which rich does not read as markup."""
    columns = {heading: figures for heading, figures in columns.items() if figures}
    table = Table(title=Text(printable(title)), box=box.SIMPLE_HEAD, title_justify="left")
    table.add_column("Figure", overflow="fold")
    for heading in columns:
        table.add_column(Text(printable(heading)), justify="right", no_wrap=True)
    for key in dict.fromkeys(key for figures in sorted(columns.values(), key=len, reverse=True) for key in figures):
        cells = [format_number(figures[key]) if key in figures else "" for figures in columns.values()]
        table.add_row(Text(printable(describe(key))), *map(Text, cells))
    Console().print(table)

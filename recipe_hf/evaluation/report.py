"""The report: one HTML page that loads nothing and runs nothing."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from ..data.findings import BASIS_WORDS
from ..files import whole_file
from ..model.decoding import Prediction
from . import charts
from .charts import TagRow
from .comparison import Comparison, Labelled
from .drawing import drawing, shortened
from .figures import TRAINING_MAP_RECIPES, describe, figures_of, format_number, nutriment_words

History = Sequence[Mapping[str, Any]]

HEADLINES = ("calories_mae", "calories_within_20", "tags_map", "category_accuracy")
MOST_NUTRIMENTS = 18
MOST_CHARTED_TAGS, MOST_LISTED_TAGS, TAG_COLUMNS = 72, 500, 3
CROSS_FITTED = (
    "Figures are cross-fitted: no recipe is scored with thresholds or intervals that were fitted on it. Mean average "
    f"precision is estimated for {TRAINING_MAP_RECIPES:,} recipes or more. On few recipes every figure is rough."
)


def write_report(
    path: Path,
    recipes: Sequence[Labelled],
    predictions: Sequence[Prediction],
    embeddings: np.ndarray,
    history: History,
) -> None:
    """The report of a training run, on its validation split, which may be empty or have no labels."""
    comparison = Comparison().add(recipes, predictions, embeddings)
    subject = f"{comparison.count:,} validation recipes"
    if predictions:
        subject += f", with nutriments {BASIS_WORDS[predictions[0]['basis']]}"
    figures = figures_of(comparison, TRAINING_MAP_RECIPES)
    is_calibrated = any(key.endswith(("_coverage", "_recall")) for key in figures)
    page = render_report(comparison, figures, history, subject, [CROSS_FITTED] * is_calibrated)
    with whole_file(path) as partial:
        partial.write_text(page, encoding="utf-8")


def tag_rows(comparison: Comparison) -> list[TagRow]:
    """The tags that were stated or asserted, the most often stated first."""
    stated, asserted, _ = comparison.tag_matrices()
    counts = zip(stated.sum(0).tolist(), asserted.sum(0).tolist(), (stated & asserted).sum(0).tolist(), strict=True)
    rows = [
        TagRow(name, wanted, given, right / given if given else np.nan, right / wanted if wanted else np.nan)
        for name, (wanted, given, right) in zip(comparison.tags.names, counts, strict=False)
        if wanted or given
    ]
    return sorted(rows, key=lambda row: -row.stated)


def render_report(
    comparison: Comparison, figures: Mapping[str, float], history: History, subject: str, notes: Sequence[str] = ()
) -> str:
    columns, tags = comparison.nutriment_columns(), tag_rows(comparison)
    nutriments, charted = list(columns)[:MOST_NUTRIMENTS], tags[:MOST_CHARTED_TAGS]
    slots = max(-(-len(charted) // TAG_COLUMNS), min(len(charted), 8), 1)
    losses = [key for key in (history[0] if history else ()) if key == "loss" or key.endswith("_loss")]
    with drawing():
        drawn = {
            "nutriments": [charts.nutriment_chart(name, *columns[name][:2]) for name in nutriments],
            "tags": [charts.tag_chart(charted[at : at + slots], slots) for at in range(0, len(charted), slots)],
            "confusion": comparison.category_pairs and charts.confusion_chart(comparison.category_pairs),
            "losses": [charts.loss_chart(key, history) for key in losses if any(entry[key] for entry in history)],
            "map": charts.map_chart(comparison.sample),
        }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "describe": describe,
        "nutriment": lambda name: "".join(nutriment_words(name)),
        "number": lambda value: "" if np.isnan(value) else format_number(value),
        "short": shortened,
    }
    return environment.from_string(files(__package__).joinpath("report.jinja").read_text(encoding="utf-8")).render(
        subject=subject,
        notes=[*notes, *comparison.notes()],
        figures=figures,
        headlines=[key for key in HEADLINES if key in figures],
        charts=drawn,
        nutriments=nutriments,
        nutriment_count=len(columns),
        tags=tags[:MOST_LISTED_TAGS],
        tag_count=len(tags),
        charted_tag_count=len(charted),
        most_dots=charts.MOST_DOTS,
        mapped_count=min(len(comparison.sample), charts.MOST_MAPPED),
        mistakes=comparison.mistakes,
    )

"""The report: one HTML page that loads nothing and runs nothing."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from ..data.findings import BASIS_WORDS
from . import charts
from .baselines import Baselines
from .charts import TagRow, drawing, shortened
from .comparison import Comparison
from .figures import TRAINING_MAP_RECIPES, describe, format_number, nutriment_words

History = Sequence[Mapping[str, Any]]

HEADLINES = ("calories_mae", "calories_within_20", "tags_map", "category_accuracy")
MAX_NUTRIMENTS = 18
MAX_CHARTED_TAGS, MAX_LISTED_TAGS, TAG_COLUMNS = 72, 500, 3
CROSS_FITTED = (
    "Metrics are cross-fitted: no recipe is scored with thresholds or intervals that were fitted on it. Mean average "
    f"precision is estimated for {TRAINING_MAP_RECIPES:,} recipes or more. On few recipes every metric is rough."
)


def write_report(
    path: Path, comparison: Comparison, basis: str, metrics: Mapping[str, float], baselines: Baselines, history: History
) -> None:
    """The report of a training run, on its validation split, which may be empty or have no labels."""
    subject = f"{comparison.count:,} validation recipes, with nutriments {BASIS_WORDS[basis]}"
    is_calibrated = any(key.endswith(("_coverage", "_recall")) for key in metrics)
    page = render_report(comparison, metrics, history, subject, [CROSS_FITTED] * is_calibrated, baselines)
    path.write_text(page, encoding="utf-8")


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


def describe_heads(comparison: Comparison, is_built_in: bool) -> dict[str, Any]:
    """The charts, tables and worst errors of the nutriments, tags and category in `comparison`."""
    columns, tags = comparison.nutriment_columns(), tag_rows(comparison)
    nutriments, charted = list(columns)[:MAX_NUTRIMENTS], tags[:MAX_CHARTED_TAGS]
    slots = max(-(-len(charted) // TAG_COLUMNS), min(len(charted), 8), 1)
    return {
        "nutriments": nutriments,
        "nutriment_count": len(columns),
        "nutriment_charts": [
            charts.nutriment_chart(name, columns[name][0], columns[name][1], is_built_in) for name in nutriments
        ],
        "tags": tags[:MAX_LISTED_TAGS],
        "tag_count": len(tags),
        "charted_tag_count": len(charted),
        "tag_charts": [charts.tag_chart(charted[at : at + slots], slots) for at in range(0, len(charted), slots)],
        "confusion": comparison.category_pairs and charts.confusion_chart(comparison.category_pairs),
        "mistakes": comparison.mistakes,
    }


def render_report(
    comparison: Comparison,
    metrics: Mapping[str, float],
    history: History,
    subject: str,
    notes: Sequence[str] = (),
    baselines: Baselines | None = None,
) -> str:
    logged = (key for key in (history[0] if history else ()) if key.rpartition("_")[2] == "loss")
    losses = [key for key in logged if not key.startswith("validation_") and any(entry[key] for entry in history)]
    with drawing():
        drawn = {
            "own": describe_heads(comparison, True),
            "targets": {name: describe_heads(target, False) for name, target in comparison.targets.items()},
            "loss_charts": [charts.loss_chart(key, history) for key in losses],
            "map_chart": charts.map_chart(comparison.sample),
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
        metrics=metrics,
        baselines=baselines or Baselines({}),
        headlines=[key for key in HEADLINES if key in metrics],
        max_dots=charts.MAX_DOTS,
        mapped_count=min(len(comparison.sample), charts.MAX_MAPPED),
        **drawn,
    )

"""Filling model_card.md for one run."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import yaml

from ..evaluation.figures import describe, format_number
from ..model.card_merging import stamped

# A wheel holds the template beside this file, and a checkout at its root.
TEMPLATE_FOLDERS = (Path(__file__).parent, Path(__file__).parents[2])
HUB_TAGS = ("recipes", "food", "nutrition", "sentence-transformers", "recipe-hf")
MOST_NAMES_SHOWN = 100
MARKUP = re.compile(r"[^\w ,%()/'-]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is plain


class RunFacts(NamedTuple):
    training_recipes: int
    validation_recipes: int
    figures: dict[str, float]
    is_starter: bool


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is. Backslashes will not do: the Hub reads some of them as mathematics."""
    return MARKUP.sub(lambda match: f"&#{ord(match[0])};" if match[0].isascii() else match[0], one_line(text))


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(map(as_text, names[:MOST_NAMES_SHOWN]))
    hidden = len(names) - MOST_NAMES_SHOWN
    return f"{shown}, and {hidden:,} more in config.json" if hidden > 0 else shown


def hub_metadata(config: Any, figures: dict[str, float], is_starter: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {"library_name": "transformers", "pipeline_tag": "feature-extraction"}
    if config.base_model:
        metadata["base_model"] = config.base_model
    metadata["tags"] = list(HUB_TAGS)
    if figures:
        metrics = [
            {"type": one_line(key), "name": one_line(describe(key)), "value": value} for key, value in figures.items()
        ]
        corpus = "recipe-hf starter corpus (model-written)" if is_starter else "The training corpus"
        result = {
            "task": {"type": "feature-extraction", "name": "Recipe analysis"},
            "dataset": {"type": "custom", "name": corpus, "split": "validation"},
            "metrics": metrics,
        }
        metadata["metrics"] = [metric["type"] for metric in metrics]
        metadata["model-index"] = [{"name": "Recipe encoder", "results": [result]}]
    return metadata


def render_card(config: Any, facts: RunFacts) -> str:
    figures = {key: round(float(value), 4) for key, value in facts.figures.items() if math.isfinite(value)}
    metadata = hub_metadata(config, figures, facts.is_starter)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_FOLDERS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": as_text, "names": list_names}
    text = environment.get_template("model_card.md").render(
        metadata=yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True, width=math.inf).rstrip(),
        config=config,
        facts=facts,
        figures=[(describe(key), format_number(value)) for key, value in figures.items()],
    )
    return stamped(text)

"""What is kept of each recipe in a collection: numbers only."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..model.analyzer import Analyzer, Chunk
from ..model.contents import CONTENTS_PATH
from ..model.verdicts import Verdicts
from .collection_cache import Arrays
from .keywords import keyword_arrays
from .model_identity import digest_of

OWN_SOURCES = ("collection_arrays.py", "keywords.py", "requests.py", "words.py")


@cache
def code_fingerprint() -> str:
    """Of the code that the arrays depend on, so that an upgrade needs no version number to be raised."""
    here = Path(__file__).parent
    return digest_of([*here.with_name("model").glob("*.py"), CONTENTS_PATH, *(here / name for name in OWN_SOURCES)])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """A row of zeros stays."""
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)).astype(np.float32)


def title_vectors(chunk: Chunk) -> np.ndarray:
    """(recipes, hidden): what the encoder makes of each title. Zeros where there is none."""
    vectors = chunk.table["title_vectors"]
    titles = np.zeros((len(chunk.recipes), chunk.table["line_vectors"].shape[1]), np.float32)
    titles[chunk.table["title_recipes"]] = vectors[chunk.table["title_segments"]]
    return unit_rows(titles)


def naming_texts(recipe: Mapping[str, Any]) -> list[str]:
    """Where a refused food is looked for."""
    return recipe["ingredients"] or [recipe["title"] or "", *recipe["steps"]]


def prediction_arrays(chunk: Chunk, analyzer: Analyzer) -> Arrays:
    predictions, config, contents = analyzer.decode(chunk), analyzer.config, analyzer.contents
    masks = (
        Verdicts(contents, recipe["ingredients"]).maybe | Verdicts(contents, naming_texts(recipe)).maybe
        for recipe in chunk.recipes
    )
    nutriments = [[each["nutriments"].get(name) for name in config.nutriment_names] for each in predictions]
    tags = [[name in each["tags"] for name in config.tag_names] for each in predictions]
    categories = [[name == each["category"] for name in config.category_names] for each in predictions]
    return {
        "predicted_nutriment": np.array(nutriments, float),
        "predicted_tag": np.array(tags, bool),
        "predicted_category": np.array(categories, bool),
        "may_hold": np.array([[mask & bit > 0 for bit in contents.bits.values()] for mask in masks], bool),
    }


def arrays_of(chunk: Chunk, analyzer: Analyzer) -> Arrays:
    return {
        "z_final": unit_rows(chunk.outputs["z_final"]),
        "titles": title_vectors(chunk),
        "decoded_titles": unit_rows(chunk.outputs["reconstruction"][:, : analyzer.config.summary_widths["title"]]),
        **prediction_arrays(chunk, analyzer),
        **keyword_arrays(chunk.recipes),
    }

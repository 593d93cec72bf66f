"""What is kept of each recipe in a collection: numbers only."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..model.analyzer import Chunk
from ..model.decoding import decode
from .collection_cache import Arrays
from .keywords import keyword_arrays
from .model_identity import digest_of

OWN_SOURCES = ("collection_arrays.py", "keywords.py", "requests.py", "words.py")


@cache
def code_fingerprint() -> str:
    """Of the code that the arrays depend on, so that an upgrade needs no version number to be raised."""
    here = Path(__file__).parent
    return digest_of([*here.with_name("model").glob("*.py"), *(here / name for name in OWN_SOURCES)])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """A row of zeros stays."""
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)).astype(np.float32)


def title_vectors(chunk: Chunk) -> np.ndarray:
    """(recipes, hidden): what the encoder makes of each title. Zeros where there is none."""
    vectors = chunk.table["title_vectors"]
    titles = np.zeros((len(chunk.recipes), chunk.table["line_vectors"].shape[1]), np.float32)
    titles[chunk.table["title_recipes"]] = vectors[chunk.table["title_segments"]]
    return unit_rows(titles)


def prediction_arrays(chunk: Chunk, config: Any) -> Arrays:
    predictions = decode(chunk.recipes, chunk.serialized, chunk.outputs, config)
    nutriments = [[each["nutriments"].get(name) for name in config.nutriment_names] for each in predictions]
    tags = [[name in each["tags"] for name in config.tag_names] for each in predictions]
    categories = [[name == each["category"] for name in config.category_names] for each in predictions]
    return {
        "predicted_nutriment": np.array(nutriments, float),
        "predicted_tag": np.array(tags, bool),
        "predicted_category": np.array(categories, bool),
    }


def arrays_of(chunk: Chunk, config: Any) -> Arrays:
    return {
        "z_final": unit_rows(chunk.outputs["z_final"]),
        "titles": title_vectors(chunk),
        "decoded_titles": unit_rows(chunk.outputs["reconstruction"][:, : config.summary_widths["title"]]),
        **prediction_arrays(chunk, config),
        **keyword_arrays(chunk.recipes),
    }

"""Labels for the servings estimator, also for recipes that state calories but no servings.

Richer foods and more servings fit such a recipe alike, so training alone would drift. USDA's figures settle it.
"""

import numpy as np
from sklearn.preprocessing import normalize

from ..model.amounts import Kind
from ..model.foods import USUAL_GRAMS
from ..model.tables import LEAST_MEASURED_SHARE, Table, spans
from .cache import Vectors
from .corpus import Corpus

SEGMENTS_PER_CHUNK = 2048
NEAREST = 3
ROUGHNESS = 0.35  # on a log scale, of servings worked out from the nearest lessons
USUAL_SERVINGS = 4.0


def calories_per_unit(segments: np.ndarray, vectors: Vectors, lessons: Table) -> np.ndarray:
    """(segments, kinds), from the lessons that read most like each line."""
    taught = normalize(vectors.take(np.arange(len(lessons["lesson_grams"]))))
    grams = np.where(np.isnan(lessons["lesson_grams"]), USUAL_GRAMS, lessons["lesson_grams"])
    calories = np.nan_to_num(lessons["lesson_labels"][:, :1]) * grams / 100
    chunks = []
    for chunk in np.array_split(segments, len(segments) // SEGMENTS_PER_CHUNK + 1):
        nearest = np.argpartition(vectors.take(chunk) @ taught.T, -NEAREST)[:, -NEAREST:]
        chunks.append(np.median(calories[nearest], 1))
    return np.concatenate(chunks)


def implied_servings(
    corpus: Corpus, rows: np.ndarray, calories: np.ndarray, vectors: Vectors, lessons: Table
) -> np.ndarray:
    arrays, counts = corpus.arrays, corpus.arrays["line_counts"][rows]
    places = spans(corpus.first_uses["line"][rows], counts)
    segments, numbers = np.unique(arrays["line_segments"][places], return_inverse=True)
    per_unit = calories_per_unit(segments, vectors, lessons)[numbers, arrays["line_kinds"][places]]
    totals = np.bincount(np.repeat(np.arange(len(rows)), counts), arrays["line_amounts"][places] * per_unit)
    logs = np.log(np.maximum(totals / calories, 1))
    # Only what exceeds the method's own error is a real difference: a meal kit's recipes all serve two.
    low, middle, high = np.quantile(logs, [0.16, 0.5, 0.84])
    real_share = 1 - (ROUGHNESS / max((high - low) / 2, ROUGHNESS)) ** 2
    return np.exp(middle + real_share * (logs - middle))


def servings_labels(corpus: Corpus, calories: np.ndarray | None, vectors: Vectors, lessons: Table) -> np.ndarray:
    """(recipes,), NaN where unknown. `calories` are those of a serving."""
    arrays = corpus.arrays
    labels = np.where(arrays["servings"] > 0, arrays["servings"], np.float32("nan"))
    if calories is None:
        return labels
    measured = np.add.reduceat(arrays["line_kinds"] != Kind.NONE, corpus.first_uses["line"], dtype=np.int64)
    telling = np.isnan(labels) & (calories > 0) & (measured >= LEAST_MEASURED_SHARE * arrays["line_counts"])
    rows = corpus.training_rows[telling[corpus.training_rows]]
    if len(rows) and len(lessons["lesson_grams"]):
        labels[rows] = implied_servings(corpus, rows, calories[rows], vectors, lessons)
    elif np.isnan(labels).all():
        labels[rows] = USUAL_SERVINGS
    return labels

"""USDA's lessons as labels. Their texts are the first line segments of the corpus."""

from collections.abc import Sequence

import numpy as np

from ..data.usda.lessons import Lesson
from ..model.amounts import Kind
from ..model.tables import Table


def lesson_arrays(lessons: Sequence[Lesson], channels: Sequence[str]) -> Table:
    grams = np.full((len(lessons), len(Kind)), np.nan, np.float32)
    grams[:, Kind.VOLUME] = [lesson.grams_per_ml or np.nan for lesson in lessons]
    grams[:, Kind.COUNT] = [lesson.grams_per_piece or np.nan for lesson in lessons]
    contents = [[lesson.nutriments.get(name, np.nan) for name in channels] for lesson in lessons]
    return {
        "lesson_labels": np.array(contents, np.float32).reshape(len(lessons), len(channels)),
        "lesson_grams": grams,
        "cumulative_weights": np.cumsum([lesson.weight for lesson in lessons], dtype=np.float64),
    }

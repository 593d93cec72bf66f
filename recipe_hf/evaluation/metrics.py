"""`evaluate` metrics that need no network. Each takes numpy arrays with one row for each recipe."""

import math
import tempfile
from collections.abc import Sequence
from typing import Any, ClassVar

import evaluate
import numpy as np
import pyarrow as pa
from datasets import Features, List, Value
from scipy.stats import rankdata
from sklearn.metrics import f1_score

MIN_RECIPES_FOR_MAP = 5  # a rarer tag's average precision is mostly noise


class TypedFeatures(Features):
    def encode_batch(self, batch: Any) -> Any:
        return batch  # `Features` would visit every value in Python


def as_array(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_list(column.type):
        return column.combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
    return column.to_numpy()


class ArrayMetric(evaluate.Metric):
    columns: ClassVar[dict[str, Any]]

    def __init__(self) -> None:
        # `evaluate` makes a cache folder even where it keeps everything in memory, and the home may be read-only.
        with tempfile.TemporaryDirectory() as unused:
            super().__init__(keep_in_memory=True, cache_dir=unused, seed=0)

    def _info(self) -> evaluate.MetricInfo:
        info = evaluate.MetricInfo(description=self.__doc__, citation="", features=TypedFeatures(self.columns))
        info.format = "arrow"  # the constructor allows a format only where no column holds lists
        return info

    def _compute(self, **inputs: Any) -> dict[str, float]:
        return self.scores(**inputs | {name: as_array(inputs[name]) for name in self.columns})

    def scores(self, *inputs: Any, **named: Any) -> dict[str, float]:
        raise NotImplementedError


class NutrimentError(ArrayMetric):
    """One nutriment's error in its own unit, and how often its interval (NaN where it has none) holds the truth."""

    columns: ClassVar = {name: Value("float64") for name in ("predictions", "references", "lows", "highs")}

    def scores(
        self,
        predictions: np.ndarray,
        references: np.ndarray,
        lows: np.ndarray,
        highs: np.ndarray,
        percents: Sequence[int] = (),
    ) -> dict[str, float]:
        errors = np.abs(predictions - references)
        scores = {"mae": errors.mean()}
        scores |= {f"within_{percent}": np.mean(errors <= references * percent / 100) for percent in percents}
        if bounded := np.count_nonzero(~np.isnan(lows)):
            scores["coverage"] = np.count_nonzero((lows <= references) & (references <= highs)) / bounded
        return scores


def average_precision(truth: np.ndarray, scores: np.ndarray, scale: float) -> float:
    """As expected of `scale` times as many recipes: each true one then has `scale` times as many others above it.

    It counts itself as a hit, which flatters a few examples far more than it does many.
    """
    hits, ranks = rankdata(-scores[truth], "max"), rankdata(-scores, "max")[truth]
    return float(np.mean((1 + scale * (hits - 1)) / (1 + scale * (ranks - 1))))


class TagQuality(ArrayMetric):
    """Mean average precision of the probabilities, and precision, recall and F1 over all asserted tags.

    `unknown_counts` has, for each tag that the model lacks, the number of recipes that state it.
    With fewer recipes than `map_recipes`, mean average precision is an estimate of what that many would give: in a
    small set only the commonest tags have enough examples, and those are the easiest.
    """

    columns: ClassVar = {
        "predictions": List(Value("float32")),
        "references": List(Value("bool")),
        "asserted": List(Value("bool")),
    }

    def scores(
        self,
        predictions: np.ndarray,
        references: np.ndarray,
        asserted: np.ndarray,
        unknown_counts: Sequence[int] = (),
        map_recipes: int = 0,
    ) -> dict[str, float]:
        scale = max(map_recipes / len(references), 1)
        common = np.flatnonzero(scale * references.sum(0) >= MIN_RECIPES_FOR_MAP)
        known = [average_precision(references[:, tag], predictions[:, tag], scale) for tag in common]
        # A ranking that ties every recipe is as precise as the tag is common.
        unknown = [count / len(references) for count in unknown_counts if count >= MIN_RECIPES_FOR_MAP]
        right, given, stated = (references & asserted).sum(), asserted.sum(), references.sum() + sum(unknown_counts)
        ratios = {
            "map": (math.fsum(known + unknown), len(known + unknown)),
            "known_map": (math.fsum(known), len(known) if unknown else 0),
            "precision": (right, given),
            "recall": (right, stated),
            "f1": (2 * right, given + stated),
        }
        return {name: part / whole for name, (part, whole) in ratios.items() if whole}


class CategoryAgreement(ArrayMetric):
    """Accuracy, and the mean F1 of the categories that some recipe states. Categories are numbers."""

    columns: ClassVar = {"predictions": Value("int64"), "references": Value("int64")}

    def scores(self, predictions: np.ndarray, references: np.ndarray) -> dict[str, float]:
        return {
            "accuracy": float(np.mean(predictions == references)),
            "macro_f1": f1_score(references, predictions, labels=np.unique(references), average="macro"),
        }

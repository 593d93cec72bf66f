"""Two baselines that show what a metric is worth: a constant, and ridge regression on TF-IDF."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from ..model.analyzer import Prediction
from ..model.batching import Target, targets_of
from ..model.processing_recipe import target_labels
from .comparison import Labelled
from .figures import measure

# From the features and labels of some recipes, to estimates for others: (recipes, columns).
Estimator = Callable[[sparse.csr_matrix, np.ndarray, sparse.csr_matrix], np.ndarray]

MAX_BASELINE_RECIPES, MAX_WORDS = 10_000, 10_000
FOLDS = 5
THRESHOLDS = np.linspace(0.1, 0.6, 11)


class Baselines(NamedTuple):
    metrics: dict[str, dict[str, float]]  # by baseline
    method: str = ""


def constant(features: sparse.csr_matrix, labels: np.ndarray, others: sparse.csr_matrix) -> np.ndarray:
    """A number's median, and a label's share."""
    is_number = not np.isin(labels, (0, 1)).all()
    return np.tile(np.median(labels, 0) if is_number else labels.mean(0), (others.shape[0], 1))


def ridge(features: sparse.csr_matrix, labels: np.ndarray, others: sparse.csr_matrix) -> np.ndarray:
    return Ridge(0.5, solver="lsqr", tol=1e-3).fit(features, labels).predict(others).reshape(others.shape[0], -1)


ESTIMATORS: dict[str, Estimator] = {"Constant": constant, "TF-IDF": ridge}


class Baseline:
    """An estimator on the recipes whose label is known. A fifth of them sets thresholds and intervals."""

    def __init__(self, estimator: Estimator, training: sparse.csr_matrix, scored: sparse.csr_matrix) -> None:
        self.estimator, self.training, self.scored = estimator, training, scored

    def estimate(self, labels: np.ndarray) -> np.ndarray:
        known = ~np.isnan(labels[:, 0])
        return self.estimator(self.training[known], labels[known], self.scored)

    def held_out(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimates for some known labels, from the others, and those labels."""
        known = np.flatnonzero(~np.isnan(labels[:, 0]))
        held, rest = known[::FOLDS], np.delete(known, np.s_[::FOLDS]) if len(known) > 1 else known
        return self.estimator(self.training[rest], labels[rest], self.training[held]), labels[held]

    def numbers(self, values: np.ndarray) -> tuple[list[float], list[list[float]]]:
        """Estimates and 90% intervals. An inverse hyperbolic sine tames a long tail on either side."""
        scale = float(np.nanmedian(np.abs(values))) or 1.0
        labels = np.arcsinh(values / scale)[:, None]
        estimates, (guessed, truth) = self.estimate(labels), self.held_out(labels)
        ends = estimates + np.quantile(np.abs(guessed - truth), 0.9) * np.array([-1, 1])
        return (scale * np.sinh(estimates[:, 0])).tolist(), (scale * np.sinh(ends)).tolist()

    def labels(self, target: Target, truth: np.ndarray) -> tuple[list[Any], list[dict[str, float]]]:
        names, scores = target.labels.names, self.estimate(truth)
        if target.kind == "category":
            chosen: list[Any] = [names[place] for place in scores.argmax(1)]
        else:
            guessed, held = self.held_out(truth)
            threshold = max(
                THRESHOLDS, key=lambda at: held[guessed >= at].sum() / max(held.sum() + (guessed >= at).sum(), 1)
            )
            chosen = [[names[place] for place in np.flatnonzero(row)] for row in scores >= threshold]
        return chosen, [dict(zip(names, row, strict=True)) for row in scores.tolist()]


def text_of(recipe: Labelled) -> str:
    return " ".join([recipe["title"] or "", *recipe["ingredients"], *recipe["steps"]])


def predict(baseline: Baseline, config: Any, training: Sequence[Labelled]) -> list[Prediction]:
    """In the form of the model's predictions, for the model's labels."""
    fields = ("nutriments", "intervals", "tag_probabilities", "category_probabilities")
    fields += ("targets", "target_probabilities", "target_intervals")  # type: ignore[assignment]
    rows: list[Prediction] = [
        {"tags": [], "category": None, **{each: {} for each in fields}} for _ in range(baseline.scored.shape[0])
    ]

    def fill(name: str, fields: tuple[str, str], columns: tuple[list[Any], list[Any]], is_nested: bool = True) -> None:
        for field, column in zip(fields, columns, strict=True):
            for row, value in zip(rows, column, strict=True):
                row[field] = row[field] | {name: value} if is_nested else value

    stated = [{name.casefold(): value for name, value in (each["nutriments"] or {}).items()} for each in training]
    for name in config.nutriment_names:
        values = np.array([each.get(name.casefold()) for each in stated], float)
        if not np.isnan(values).all():
            fill(name, ("nutriments", "intervals"), baseline.numbers(values))
    for target in targets_of(config):
        labels = target_labels(target, training)
        if target.kind == "category":
            labels = np.where(labels[:, None] < 0, np.nan, labels[:, None] == np.arange(len(target.labels.names)))
        if np.isnan(labels).all():
            continue
        if target.kind == "number":
            fill(target.name, ("targets", "target_intervals"), baseline.numbers(labels.astype(float)))
        elif target.is_built_in:
            own = target.name, f"{target.name.removesuffix('s')}_probabilities"
            fill(target.name, own, baseline.labels(target, labels), is_nested=False)
        else:
            fill(target.name, ("targets", "target_probabilities"), baseline.labels(target, labels))
    return rows


def measure_baselines(
    config: Any, splits: Sequence[tuple[Sequence[Labelled], Sequence[Labelled]]], map_recipes: int = 0
) -> dict[str, dict[str, float]]:
    """Each split has the recipes to fit on, and those to score."""
    scored = [recipe for _, recipes in splits for recipe in recipes]
    vectorizer = TfidfVectorizer(sublinear_tf=True, max_features=MAX_WORDS, dtype=np.float32, token_pattern=r"\w+|\S")
    vectorizer.fit(map(text_of, {id(recipe): recipe for training, _ in splits for recipe in training}.values()))
    features = [[vectorizer.transform(map(text_of, recipes)) for recipes in split] for split in splits]
    # A constant has no embedding, so its neighbours are chance's.
    embeddings = (
        np.random.default_rng(0).normal(size=(len(scored), 8)),
        sparse.vstack([each for _, each in features]).toarray(),
    )
    metrics = {}
    for (name, estimator), vectors in zip(ESTIMATORS.items(), embeddings, strict=True):
        predictions = [
            prediction
            for (training, _), matrices in zip(splits, features, strict=True)
            for prediction in predict(Baseline(estimator, *matrices), config, training)
        ]
        metrics[name] = measure(scored, predictions, vectors, map_recipes, config.label_map)
    return metrics


def baseline_metrics(
    config: Any, training: Sequence[Labelled] | None, recipes: Sequence[Labelled], map_recipes: int = 0
) -> Baselines:
    """On `recipes`. With no `training` recipes, the baselines are cross-validated on those."""
    if len(recipes) < (1 if training else FOLDS):
        return Baselines({})
    if training:
        splits, fitted = [(training, recipes)], f"fitted on {len(training):,} training recipes"
    else:
        splits = [
            ([each for row, each in enumerate(recipes) if row % FOLDS != fold], recipes[fold::FOLDS])
            for fold in range(FOLDS)
        ]
        fitted = f"cross-validated in {FOLDS} folds, since the training recipes were not given"
    method = (
        "Constant is the median, the commonest labels, and neighbours at random. TF-IDF is ridge regression on words. "
        f"Both are scored on {len(recipes):,} of these recipes, and {fitted}."
    )
    return Baselines(measure_baselines(config, splits, map_recipes), method)

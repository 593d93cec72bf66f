"""Probabilities, thresholds and intervals, fitted on the validation split."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar, nnls
from scipy.special import log_softmax
from torch import nn

from ..evaluation.figures import TRAINING_MAP_RECIPES, measure
from ..evaluation.scoring import MeanLosses
from ..model.analyzer import Prediction, calibration_key, decode, floors_of, sigmoid, uncertainty_features
from ..model.batching import ROLES, Table, Target, serialize_all, with_ngrams, without_amounts
from ..model.kernels import TorchBackend
from ..model.modeling_recipe import RecipeModel
from ..model.records import Recipe
from .corpus import Corpus
from .dataset import TrainingData
from .ngram_classifier import Blend
from .stages import Stage
from .vectors import Vectors

# --- Running the model over part of the corpus, with the cached vectors that still hold.


def encoded_batches(
    backend: TorchBackend, corpus: Corpus, rows: np.ndarray, cached: Mapping[str, Vectors], size: int
) -> Iterator[Table]:
    for start in range(0, len(rows), size):
        batch = with_ngrams(corpus.take(rows[start : start + size], cached), backend.model.config.ngram_slots)
        for role in set(ROLES) - set(cached):
            batch[f"{role}_vectors"] = backend.encode(role, batch[f"{role}_ids"], batch[f"{role}_lengths"])
        yield batch


class Validation:
    """The validation recipes, or `limit` of them, encoded once. Only what follows the encoder may change meanwhile."""

    def __init__(
        self, model: RecipeModel, data: TrainingData, stage: Stage, arguments: Any, limit: int | None = None
    ) -> None:
        rows, self.size = data.corpus.validation_rows, arguments.per_device_eval_batch_size
        self.model, self.data, self.rows = model, data, rows[:: len(rows) // limit + 1] if limit else rows
        cached = data.cached(stage.cached_roles)
        self.batches = list(encoded_batches(TorchBackend(model), data.corpus, self.rows, cached, self.size))

    @cached_property
    def recipes(self) -> list[Recipe]:
        return self.data.labels.without_masked(self.data.records, self.rows)

    def outputs(self, with_servings: bool = True, with_amounts: bool = True) -> Table:
        """The model's, and the `uncertainty` features of its intervals."""
        backend, parts = TorchBackend(self.model), []
        for batch in self.batches:
            batch = without_amounts(batch, np.full(len(batch["servings"]), not with_amounts))
            outputs = backend.compose(batch | {"servings": batch["servings"] * with_servings})
            uncertainty = uncertainty_features(outputs, batch["line_kinds"], batch["line_recipes"], self.model.config)
            parts.append({**outputs, "uncertainty": uncertainty})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def predictions(self, outputs: Table) -> list[Prediction]:
        return decode(self.recipes, serialize_all(self.recipes), outputs, self.model.config)

    def losses(self) -> dict[str, float]:
        losses = MeanLosses(self.model)
        for number, batch in enumerate(self.batches):
            losses.add(batch | self.data.labels_of(self.rows[number * self.size :][: self.size]))
        return losses.means()

    def measure(self, predictions: list[Prediction], embeddings: np.ndarray | None = None) -> dict[str, float]:
        return measure(self.recipes, predictions, embeddings, TRAINING_MAP_RECIPES, self.model.config.label_map)

    def metrics(self) -> dict[str, float]:
        return self.losses() | self.measure(self.predictions(self.outputs())) if self.batches else {}


# --- Platt scaling, thresholds, a temperature and conformal intervals.

Scaling = tuple[np.ndarray, np.ndarray]  # a slope and a shift for each of a head's logits

FOLDS = 5
COVERAGE = 0.9
USUAL_GAPS = 0.99  # larger ones are mostly wrong labels
EVEN_SHARE = 0.1  # of the mean width, which every recipe gets
EVENNESS = 30.0  # in recipes: the pull towards one width for all
PRIOR = 2.0  # the pull towards "already calibrated", which decides where labels are few
THRESHOLDS = np.linspace(0.25, 0.75, 21)
POSITIVES_FOR_OWN_THRESHOLD = 20
FAMILIARITY_SHARE = 0.75  # of the median


def fit_platt(logits: np.ndarray, truth: np.ndarray, start: tuple[float, float]) -> tuple[float, float]:
    """The log of a slope, and a shift."""

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        sloped = math.exp(point[0]) * logits
        misses, away = sigmoid(sloped + point[1]) - truth, point - start
        value = (np.logaddexp(0, sloped + point[1]) - truth * (sloped + point[1])).sum() + PRIOR * away @ away
        return value, np.array([misses @ sloped, misses.sum()]) + 2 * PRIOR * away

    return tuple(minimize(loss, start, jac=True, bounds=[(-3, 3), (-10, 10)]).x)


def best_threshold(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """By F1; of equals, the nearest to a half."""
    scores = []
    for threshold in THRESHOLDS:
        asserted = probabilities >= threshold
        scores.append(2 * truth[asserted].sum() / max(asserted.sum() + truth.sum(), 1) - 1e-6 * abs(threshold - 0.5))
    return round(float(THRESHOLDS[np.argmax(scores)]), 3)


@torch.no_grad()
def rescale(layer: nn.Linear, slopes: np.ndarray, shifts: np.ndarray) -> None:
    """Calibration goes into the head's weights, so that every interface gives calibrated logits."""
    slope, shift = (torch.tensor(values).to(layer.weight) for values in (slopes, shifts))
    layer.weight *= slope[:, None]
    layer.bias.mul_(slope).add_(shift)


def fit_tags(logits: np.ndarray, labels: np.ndarray) -> tuple[Scaling, list[float]]:
    """Platt scaling, and a threshold for each tag."""
    known = ~np.isnan(labels).all(1)
    logits, truth = logits[known].astype(np.float64), labels[known]
    shared = fit_platt(logits.ravel(), truth.ravel(), (0.0, 0.0))
    log_slopes, shifts = np.array([fit_platt(*tag, shared) for tag in zip(logits.T, truth.T, strict=True)]).T
    probabilities = sigmoid(logits * np.exp(log_slopes) + shifts)
    usual = best_threshold(probabilities.ravel(), truth.ravel())
    return (np.exp(log_slopes), shifts), [
        best_threshold(probabilities, true) if true.sum() >= POSITIVES_FOR_OWN_THRESHOLD else usual
        for probabilities, true in zip(probabilities.T, truth.T, strict=True)
    ]


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> Scaling:
    logits, labels = logits[labels >= 0].astype(np.float64), labels[labels >= 0]

    def loss(log_slope: float) -> float:
        return PRIOR * log_slope**2 - log_softmax(math.exp(log_slope) * logits, 1)[np.arange(len(labels)), labels].sum()

    return np.full(logits.shape[1], math.exp(minimize_scalar(loss, bounds=(-3, 3)).x)), np.zeros(logits.shape[1])


def fit_widths(uncertainty: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Weights under which `uncertainty @ weights` follows `gaps`. None is negative, so none narrows an interval."""
    usual = gaps.clip(1e-6, max(np.quantile(gaps, USUAL_GAPS), 1e-6))
    pull = np.diag(np.sqrt(EVENNESS) * np.append(0, np.maximum(uncertainty[:, 1:].std(0), 0.003)))
    weights = (1 - EVEN_SHARE) * nnls(np.vstack([uncertainty, pull]), np.pad(usual, (0, len(pull))))[0]
    weights[0] += EVEN_SHARE * usual.mean()
    return weights


def conformal_rank(count: int) -> int:
    """Of the gap that bounds an interval, from 1. It is 0 for under 9 labels, which are too few."""
    rank = math.ceil(COVERAGE * (count + 1) - 1e-9)
    return rank if rank <= count else 0


def half_width(predicted: np.ndarray, labels: np.ndarray, floor: float | None) -> float | None:
    """Of a number's interval, on the log scale if it has a `floor`."""
    gaps = predicted - labels if floor is None else np.log((predicted + floor) / (labels.clip(min=0) + floor))
    gaps = np.sort(np.abs(gaps[~np.isnan(gaps)]))
    return round(float(gaps[rank - 1]), 6) if (rank := conformal_rank(len(gaps))) else None


def interval_weights(predicted: np.ndarray, uncertainty: np.ndarray, labels: np.ndarray, config: Any) -> dict[str, Any]:
    """Conformal intervals on the log-like scale."""
    floors, fitted = floors_of(config), {}
    all_gaps = np.abs(np.log((labels + floors) / (predicted + floors)))
    for column, name in enumerate(config.nutriment_names):
        known = ~np.isnan(all_gaps[:, column])
        gaps, own = all_gaps[known, column], uncertainty[known, column]
        if rank := conformal_rank(len(gaps)):
            weights = fit_widths(own, gaps)
            # One standard error more, since these same labels have shaped the widths.
            rank = min(rank + round(math.sqrt(COVERAGE * (1 - COVERAGE) * len(gaps))), len(gaps))
            fitted[name] = (weights * np.sort(gaps / (own @ weights))[rank - 1]).round(5).tolist()
    return fitted


def calibrate(validation: Validation, blends: Mapping[str, Blend]) -> list[Prediction]:
    """Calibrates the model on all validation recipes, and returns cross-fitted predictions for them.

    Each is made with a blend, scaling, thresholds and intervals that were fitted without the recipe's fold.
    `blends` are by the name of the head's output.
    """
    model, config, outputs = validation.model, validation.model.config, validation.outputs()
    labels, targets = validation.data.labels.take(validation.rows), validation.data.labels.targets
    stated = labels["nutriment_labels"][:, list(map(config.channel_names.index, config.nutriment_names))]
    states_servings = np.concatenate([batch["servings"] for batch in validation.batches]) > 0
    without_servings, without_amounts = validation.outputs(with_servings=False), validation.outputs(with_amounts=False)
    config.calibration["least_familiarity"] = round(FAMILIARITY_SHARE * float(np.median(outputs["familiarity"])), 4)
    layers = model.heads.linear_layers()

    def fit(outputs: Table, rows: np.ndarray) -> Iterator[tuple[Target, Scaling]]:
        """Sets the config's thresholds and intervals, and yields the scaling of each head."""

        def weights_for(outputs: Table, rows: np.ndarray) -> dict[str, Any]:
            return interval_weights(outputs["nutriments"][rows], outputs["uncertainty"][rows], stated[rows], config)

        estimated = weights_for(without_servings, rows)
        config.calibration["interval_weights"] = {
            "estimated": estimated,
            "unmeasured": weights_for(without_amounts, rows),
            "stated": estimated | weights_for(outputs, rows & states_servings),
        }
        for target in targets:
            given = outputs[target.output_key][rows], labels[target.label_key][rows]
            if target.kind == "number":
                config.calibration[calibration_key(target)] = half_width(*given, layers[target.name].floor)
            elif target.kind == "tags" and target.labels.names:
                scaling, config.calibration[calibration_key(target)] = fit_tags(*given)
                yield target, scaling
            elif target.labels.names:
                yield target, fit_temperature(*given)

    folds, by_fold = np.arange(len(validation.rows)) % FOLDS, []
    held_out = {key: outputs[key].copy() for key in blends}
    for fold in np.unique(folds):
        blended = dict(outputs)
        for key, blend in blends.items():
            logits = blended[key] = outputs[key].copy()
            logits[:, blend.labels] = blend.logits @ blend.shares(folds != fold)
            held_out[key][folds == fold] = logits[folds == fold]
        for target, (slopes, shifts) in fit(blended, folds != fold):
            blended[target.output_key] = blended[target.output_key] * slopes + shifts
        by_fold.append(validation.predictions(blended)[fold::FOLDS])

    for target, scaling in fit(outputs, folds >= 0):
        rescale(layers[target.name], *scaling)
    # Scaling leaves a tag's ranking as it is, but another scaling in each fold would shuffle it.
    return [
        by_fold[row % FOLDS][row // FOLDS]
        | {key: unscaled[key] for key in ("tag_probabilities", "target_probabilities")}
        for row, unscaled in enumerate(validation.predictions(outputs | held_out))
    ]

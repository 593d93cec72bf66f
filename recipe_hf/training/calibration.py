"""Probabilities, tag thresholds and intervals, fitted on the validation split."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar, nnls
from scipy.special import log_softmax
from torch import nn

from ..model.decoding import Prediction, sigmoid
from ..model.intervals import floors_of
from ..model.tables import Table
from .phrases import Blend
from .validation import Validation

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
        best_threshold(odds, true) if true.sum() >= POSITIVES_FOR_OWN_THRESHOLD else usual
        for odds, true in zip(probabilities.T, truth.T, strict=True)
    ]


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> Scaling:
    logits, labels = logits[labels >= 0].astype(np.float64), labels[labels >= 0]

    def loss(log_slope: float) -> float:
        return PRIOR * log_slope**2 - log_softmax(math.exp(log_slope) * logits, 1)[np.arange(len(labels)), labels].sum()

    return np.full(logits.shape[1], math.exp(minimize_scalar(loss, bounds=(-3, 3)).x)), np.zeros(logits.shape[1])


def fit_widths(doubts: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Weights under which `doubts @ weights` follows `gaps`. None is negative, so no doubt narrows an interval."""
    usual = gaps.clip(1e-6, max(np.quantile(gaps, USUAL_GAPS), 1e-6))
    pull = np.diag(np.sqrt(EVENNESS) * np.append(0, np.maximum(doubts[:, 1:].std(0), 0.003)))
    weights = (1 - EVEN_SHARE) * nnls(np.vstack([doubts, pull]), np.pad(usual, (0, len(pull))))[0]
    weights[0] += EVEN_SHARE * usual.mean()
    return weights


def interval_weights(predicted: np.ndarray, doubts: np.ndarray, labels: np.ndarray, config: Any) -> dict[str, Any]:
    """Conformal intervals on the log-like scale. They take 9 labels or more."""
    floors, fitted = floors_of(config), {}
    all_gaps = np.abs(np.log((labels + floors) / (predicted + floors)))
    for column, name in enumerate(config.nutriment_names):
        known = ~np.isnan(all_gaps[:, column])
        gaps, own = all_gaps[known, column], doubts[known, column]
        if (rank := math.ceil(COVERAGE * (len(gaps) + 1) - 1e-9)) <= len(gaps):
            weights = fit_widths(own, gaps)
            # One standard error more, since these same labels have shaped the widths.
            rank = min(rank + round(math.sqrt(COVERAGE * (1 - COVERAGE) * len(gaps))), len(gaps))
            fitted[name] = (weights * np.sort(gaps / (own @ weights))[rank - 1]).round(5).tolist()
    return fitted


def calibrate(validation: Validation, labels: Table, blends: Mapping[str, Blend]) -> list[Prediction]:
    """Calibrates the model on all validation recipes, and returns cross-fitted predictions for them.

    Each is made with a blend, scaling, thresholds and intervals that were fitted without the recipe's fold.
    `labels` are those of these recipes, with `nutriment_labels` for the reported nutriments.
    """
    model, config, outputs = validation.model, validation.model.config, validation.outputs()
    states_servings = np.concatenate([batch["servings"] for batch in validation.batches]) > 0
    without_servings, without_amounts = validation.outputs(with_servings=False), validation.outputs(with_amounts=False)
    config.calibration["least_familiarity"] = round(FAMILIARITY_SHARE * float(np.median(outputs["familiarity"])), 4)

    def fit(outputs: Table, rows: np.ndarray) -> dict[str, Scaling]:
        """Sets the config's thresholds and intervals, and returns the scaling of each head."""

        def weights_for(outputs: Table, rows: np.ndarray) -> dict[str, Any]:
            stated = labels["nutriment_labels"][rows]
            return interval_weights(outputs["nutriments"][rows], outputs["doubts"][rows], stated, config)

        estimated, scalings = weights_for(without_servings, rows), {}
        config.calibration["interval_weights"] = {
            "estimated": estimated,
            "unmeasured": weights_for(without_amounts, rows),
            "stated": estimated | weights_for(outputs, rows & states_servings),
        }
        if config.tag_names:
            fitted = fit_tags(outputs["tag_logits"][rows], labels["tag_labels"][rows])
            scalings["tag"], config.calibration["tag_thresholds"] = fitted
        if config.category_names:
            scalings["category"] = fit_temperature(outputs["category_logits"][rows], labels["category_labels"][rows])
        return scalings

    folds, by_fold = np.arange(len(validation.recipes)) % FOLDS, []
    held_out = {f"{name}_logits": outputs[f"{name}_logits"].copy() for name in blends}
    for fold in np.unique(folds):
        blended = dict(outputs)
        for name, blend in blends.items():
            logits = blended[f"{name}_logits"] = outputs[f"{name}_logits"].copy()
            logits[:, blend.labels] = blend.logits @ blend.shares(folds != fold)
            held_out[f"{name}_logits"][folds == fold] = logits[folds == fold]
        for name, (slopes, shifts) in fit(blended, folds != fold).items():
            blended[f"{name}_logits"] = blended[f"{name}_logits"] * slopes + shifts
        by_fold.append(validation.predictions(blended)[fold::FOLDS])

    for name, scaling in fit(outputs, folds >= 0).items():
        rescale(model.heads.tags if name == "tag" else model.heads.category, *scaling)
    # Scaling leaves a tag's ranking as it is, but another scaling in each fold would shuffle it.
    return [
        by_fold[row % FOLDS][row // FOLDS] | {"tag_probabilities": unscaled["tag_probabilities"]}
        for row, unscaled in enumerate(validation.predictions(outputs | held_out))
    ]

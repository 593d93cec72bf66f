"""Probabilities, tag thresholds and intervals, fitted on the validation split."""

import math
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar, nnls
from scipy.special import log_softmax
from torch import nn

from ..model.decoding import sigmoid
from ..model.intervals import floors_of
from ..model.modeling_recipe import RecipeModel
from ..model.tables import Table
from .validation import Validation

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


def calibrate_tags(model: RecipeModel, logits: np.ndarray, labels: np.ndarray) -> list[float]:
    known = ~np.isnan(labels).all(1)
    logits, truth = logits[known].astype(np.float64), labels[known]
    shared = fit_platt(logits.ravel(), truth.ravel(), (0.0, 0.0))
    log_slopes, shifts = np.array([fit_platt(*tag, shared) for tag in zip(logits.T, truth.T, strict=True)]).T
    rescale(model.heads.tags, np.exp(log_slopes), shifts)
    probabilities = sigmoid(logits * np.exp(log_slopes) + shifts)
    usual = best_threshold(probabilities.ravel(), truth.ravel())
    return [
        best_threshold(odds, true) if true.sum() >= POSITIVES_FOR_OWN_THRESHOLD else usual
        for odds, true in zip(probabilities.T, truth.T, strict=True)
    ]


def calibrate_category(model: RecipeModel, logits: np.ndarray, labels: np.ndarray) -> None:
    logits, labels = logits[labels >= 0].astype(np.float64), labels[labels >= 0]

    def loss(log_slope: float) -> float:
        return PRIOR * log_slope**2 - log_softmax(math.exp(log_slope) * logits, 1)[np.arange(len(labels)), labels].sum()

    slope = math.exp(minimize_scalar(loss, bounds=(-3, 3)).x)
    rescale(model.heads.category, np.full(logits.shape[1], slope), np.zeros(logits.shape[1]))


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


def calibrate(model: RecipeModel, validation: Validation, labels: Table) -> None:
    """`labels` are those of the validation recipes, with `nutriment_labels` for the reported nutriments."""
    config, outputs = model.config, validation.outputs()
    if config.tag_names:
        config.calibration["tag_thresholds"] = calibrate_tags(model, outputs["tag_logits"], labels["tag_labels"])
    if config.category_names:
        calibrate_category(model, outputs["category_logits"], labels["category_labels"])

    def weights_for(outputs: Table, rows: Any = slice(None)) -> dict[str, Any]:
        stated = labels["nutriment_labels"][rows]
        return interval_weights(outputs["nutriments"][rows], outputs["doubts"][rows], stated, config)

    stated = np.concatenate([batch["servings"] for batch in validation.batches]) > 0
    estimated = weights_for(validation.outputs(with_servings=False))
    config.calibration["interval_weights"] = {
        "estimated": estimated,
        "unmeasured": weights_for(validation.outputs(with_amounts=False)),
        "stated": estimated | weights_for(outputs, stated),
    }
    config.calibration["least_familiarity"] = round(FAMILIARITY_SHARE * float(np.median(outputs["familiarity"])), 4)

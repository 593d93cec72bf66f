"""The losses. Each is a sum over known labels, divided by their count; a missing label is NaN, or -1 for a category.

Labels, all optional:
    summary_labels    (recipes, summary_dim)
    nutriment_labels  (recipes, channels) in real units
    tag_labels        (recipes, tags) 0 or 1
    category_labels   (recipes,)
    servings_labels   (recipes,)
    lesson_segments   (lessons,) line segments for which USDA has figures, with
    lesson_labels     (lessons, channels) per 100 g, and
    lesson_grams      (lessons, kinds) of one unit
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .composer import Composer, Composition
from .errors import RecipeError
from .heads import Readings

LABELS = {
    "reconstruction": "summary_labels",
    "nutriments": "nutriment_labels",
    "tags": "tag_labels",
    "category": "category_labels",
    "servings": "servings_labels",
    "grounding": "lesson_labels",
}
GRAMS_WEIGHT = 3.0  # a wrong weight spoils every channel
EATEN_WEIGHT = 0.01  # the pull towards "all of a line is eaten"


def known(labels: Tensor) -> Tensor:
    return ~labels.isnan() if labels.is_floating_point() else labels >= 0


def count_labels(labels: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: known(labels[key]).sum() for name, key in LABELS.items() if key in labels}


def squared_error(predicted: Tensor, labels: Tensor, threshold: float | None = None) -> Tensor:
    """Summed over known labels. Past `threshold` it grows linearly, which limits the pull of a wrong label."""
    error = torch.where(known(labels), predicted - labels.nan_to_num(), 0).abs()
    if threshold is None:
        return error.square().sum()
    return torch.where(error <= threshold, error.square(), threshold * (2 * error - threshold)).sum()


def check_shapes(composition: Composition, readings: Readings, labels: Mapping[str, Tensor]) -> None:
    """Labels of another shape would broadcast, and train every output on one column."""
    (recipes, channels), lessons = readings.scaled_nutriments.shape, len(labels.get("lesson_segments", ()))
    shapes = {
        "summary_labels": tuple(readings.reconstruction.shape),
        "nutriment_labels": (recipes, channels),
        "tag_labels": tuple(readings.tag_logits.shape),
        "category_labels": (recipes,),
        "servings_labels": (recipes,),
        "lesson_labels": (lessons, channels),
        "lesson_grams": (lessons, composition.foods.log_grams.shape[1]),
    }
    for name, shape in shapes.items():
        if labels.get(name) is not None and labels[name].shape != shape:
            hint = " Give a column for each of config.channels, with NaN where unknown." * (name == "nutriment_labels")
            raise RecipeError(f"{name} has the shape {tuple(labels[name].shape)}, but must have {shape}.{hint}")


def loss_sums(
    composer: Composer, composition: Composition, readings: Readings, labels: Mapping[str, Tensor], config: Any
) -> dict[str, Tensor]:
    check_shapes(composition, readings, labels)
    sums = {}
    threshold = config.outlier_threshold
    if (summaries := labels.get("summary_labels")) is not None:
        sums["reconstruction"] = squared_error(readings.reconstruction, summaries)
    if (nutriments := labels.get("nutriment_labels")) is not None:
        sums["nutriments"] = squared_error(readings.scaled_nutriments, composer.scale(nutriments), threshold)
    if (tags := labels.get("tag_labels")) is not None:
        each = functional.binary_cross_entropy_with_logits(readings.tag_logits, tags.nan_to_num(), reduction="none")
        sums["tags"] = (each * known(tags)).sum()
    if (categories := labels.get("category_labels")) is not None:
        sums["category"] = functional.cross_entropy(
            readings.category_logits, categories, ignore_index=-1, reduction="sum"
        )
    if (servings := labels.get("servings_labels")) is not None:
        targets = composer.servings.targets(servings.nan_to_num(1.0))
        each = functional.cross_entropy(composition.servings_logits, targets, reduction="none")
        sums["servings"] = (each * known(servings)).sum()
    if (lessons := labels.get("lesson_labels")) is not None:
        _, log_grams, per_100g = (part.index_select(0, labels["lesson_segments"]) for part in composition.foods)
        sums["grounding"] = squared_error(composer.scale(per_100g), composer.scale(lessons), threshold)
        sums["grounding"] += GRAMS_WEIGHT * squared_error(log_grams, labels["lesson_grams"].log(), threshold)
        sums["grounding"] += EATEN_WEIGHT * composition.log_eaten.abs().sum()
    return sums

"""The model's outputs as predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .amounts import IngredientLine, Kind
from .contents import Contents
from .inputs import texts_of
from .intervals import doubts_of, intervals_between
from .plausibility import review_all
from .serializing import SerializedRecipe, read_known_foods
from .tables import LEAST_MEASURED_SHARE
from .verdicts import Verdicts

Outputs = Mapping[str, np.ndarray]
Prediction = dict[str, Any]

UNITS = {Kind.NONE: None, Kind.MASS: "g", Kind.VOLUME: "ml", Kind.COUNT: "pieces"}

NO_TEXT = "no text to read in title, ingredients or steps"
ESTIMATED_SERVINGS = "servings were not stated, and are estimated"
FEW_AMOUNTS = "few amounts were read, so the nutriments are rough"
UNFAMILIAR = "the text is unlike the training data: another language, or not a recipe"
NO_GROUND = "the training data hardly tags recipes of this kind, so no tags are given"


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 * (1 + np.tanh(0.5 * logits.astype(np.float64)))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True, initial=-np.inf))
    return odds / odds.sum(1, keepdims=True)


def tag_ground(z_final: np.ndarray, config: Any) -> np.ndarray:
    """(recipes,): near 0 for kinds of recipe that the training data leaves untagged, and near 1 for the others."""
    probe = config.calibration.get("tag_ground")
    if not probe:
        return np.ones(len(z_final))
    return sigmoid(z_final[:, : len(probe["weights"])] @ np.array(probe["weights"]) + probe["bias"])


def explain_lines(recipe: SerializedRecipe, shares: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """Each ingredient line, its amount as read, and its part of each nutriment. `shares` has a row for each food."""
    rows: dict[int | None, list[int]] = {}
    for row, food in enumerate(recipe.foods):
        rows.setdefault(food.place, []).append(row)

    def part(line: IngredientLine | None, own: list[int]) -> dict[str, Any]:
        return {
            "food": (line and " plus ".join(dict.fromkeys(recipe.lines[row].text for row in own))) or None,
            "amount": (line and round(line.amount, 3)) or None,
            "unit": line and UNITS[line.kind],
            "nutriments": dict(zip(names, shares[own].sum(0).round(4).tolist(), strict=True)),
        }

    explanation = []
    for place, text in enumerate(recipe.ingredients):
        reading, own = read_known_foods(text), rows.get(place, [])
        explanation.append({"line": text, **part(reading.line, own)})
        if len(own) > 1:
            explanation[-1]["foods"] = [part(line, [row]) for line, row in zip(reading.foods, own, strict=True)]
    if None in rows:
        explanation.append({"line": None, **part(None, rows[None])})  # a dish with no ingredient lines
    return explanation


def decode(
    recipes: Sequence[Mapping[str, Any]],
    serialized: Sequence[SerializedRecipe],
    outputs: Outputs,
    config: Any,
    contents: Contents,
    explain: bool = False,
) -> list[Prediction]:
    names, tags, categories = config.nutriment_names, config.tag_names, config.category_names
    stated = np.array([recipe.servings > 0 for recipe in serialized])
    nutriments = outputs["nutriments"].astype(np.float64)
    kinds = np.array([line.kind for recipe in serialized for line in recipe.lines], np.int64)
    line_counts = np.array([len(recipe.lines) for recipe in serialized])
    owners = np.repeat(np.arange(len(serialized)), line_counts)
    unmeasured = np.bincount(owners[kinds != Kind.NONE], minlength=len(serialized)) < LEAST_MEASURED_SHARE * line_counts
    doubts = doubts_of(outputs, kinds, owners, config)
    line_warnings, least, most = review_all(serialized, outputs, config)
    intervals = intervals_between(least, most, doubts, np.where(unmeasured, 2, stated), config).round(3).tolist()
    ground = tag_ground(outputs["z_final"], config)
    tag_odds = sigmoid(outputs["tag_logits"]) * ground[:, None]
    asserted = (tag_odds >= np.array(config.calibration.get("tag_thresholds", 0.5))) & (ground[:, None] >= 0.5)
    category_odds = softmax(outputs["category_logits"])
    unfamiliar = outputs["familiarity"] < config.calibration.get("least_familiarity", 0.0)
    first_lines = np.append(0, line_counts.cumsum())
    values, tag_rows, category_rows = nutriments.round(3).tolist(), tag_odds.round(6), category_odds.round(6)

    predictions = []
    for row, (recipe, read) in enumerate(zip(recipes, serialized, strict=True)):
        verdicts = Verdicts(contents, texts_of(recipe, "ingredients"))
        prediction: Prediction = {
            "id": recipe.get("id"),
            "nutriments": {},
            "intervals": {},
            "basis": config.basis,
            "servings": None,
            "tags": [],
            "tag_probabilities": {},
            "category": None,
            "category_probabilities": {},
            "contains": verdicts.contains(),
            "diets": verdicts.diets(),
            "warnings": [NO_TEXT],
        }
        if read.lines:
            warned = {
                ESTIMATED_SERVINGS: not stated[row],
                FEW_AMOUNTS: unmeasured[row],
                UNFAMILIAR: unfamiliar[row],
                NO_GROUND: ground[row] < 0.5,
            }
            likely_tags = (tags[tag] for tag in sorted(asserted[row].nonzero()[0], key=lambda tag: -tag_odds[row, tag]))
            likely_categories = (categories[place] for place in np.argsort(-category_odds[row], kind="stable"))
            prediction.update(
                nutriments=dict(zip(names, values[row], strict=True)),
                intervals={name: ends for name, ends in zip(names, intervals[row], strict=True) if ends[0] >= 0},
                servings=read.servings or round(float(outputs["servings"][row]), 2),
                tags=list(filter(verdicts.allow_tag, likely_tags)),
                tag_probabilities=dict(zip(tags, tag_rows[row].tolist(), strict=True)),
                category=next(filter(verdicts.allow_category, likely_categories), None),
                category_probabilities=dict(zip(categories, category_rows[row].tolist(), strict=True)),
                warnings=[warning for warning, holds in warned.items() if holds] + line_warnings[row],
            )
        if explain:
            shares = outputs["line_nutriments"][first_lines[row] : first_lines[row + 1]].astype(np.float64)
            prediction["explanation"] = explain_lines(read, shares, names)
        predictions.append(prediction)
    return predictions

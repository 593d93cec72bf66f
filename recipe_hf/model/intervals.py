"""90% intervals. They widen with the part of a nutriment that comes from doubtful lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .amounts import Kind

CASES = ("estimated", "stated", "unmeasured")  # servings are estimated or stated, or few amounts were read
DOUBTS = 1 + len(Kind) + 1
WIDEST_RATIO = 20.0


def floors_of(config: Any) -> np.ndarray:
    floors = {channel["name"]: channel["floor"] for channel in config.channels}
    return np.array([floors[name] for name in config.nutriment_names])


def doubts_of(outputs: Mapping[str, np.ndarray], kinds: np.ndarray, recipes: np.ndarray, config: Any) -> np.ndarray:
    """(recipes, nutriments, DOUBTS): 1, then the share that comes from each kind of amount, and from unknown words.

    `kinds` and `recipes` have a value for each line.
    """
    traits = np.column_stack([kinds[:, None] == np.arange(len(Kind)), 1 - outputs["line_familiarity"]])
    parts = np.zeros((*outputs["nutriments"].shape, DOUBTS - 1))
    np.add.at(parts, recipes, outputs["line_nutriments"][:, :, None] * traits[:, None].astype(np.float64))
    return np.insert(parts / (outputs["nutriments"] + floors_of(config))[:, :, None], 0, 1, 2)


def intervals_of(nutriments: np.ndarray, doubts: np.ndarray, cases: np.ndarray, config: Any) -> np.ndarray:
    """(recipes, nutriments, 2). NaN where the validation split had too few labels to tell."""
    fitted = config.calibration.get("interval_weights", {})
    weights = np.array(
        [[fitted.get(case, {}).get(name, [np.nan] * DOUBTS) for name in config.nutriment_names] for case in CASES]
    ).reshape(len(CASES), -1, DOUBTS)
    log_ratios = (doubts * weights[cases]).sum(2, keepdims=True).clip(max=np.log(WIDEST_RATIO)) * [-1, 1]
    floors = floors_of(config)[:, None]
    return np.maximum((nutriments[:, :, None] + floors) * np.exp(log_ratios) - floors, 0)


def intervals_between(
    least: np.ndarray, most: np.ndarray, doubts: np.ndarray, cases: np.ndarray, config: Any
) -> np.ndarray:
    """As `intervals_of`, for nutriments that doubtful amounts could put anywhere from `least` to `most`."""
    lows, highs = (intervals_of(ends, doubts, cases, config) for ends in (least, most))
    return np.stack([lows[:, :, 0], highs[:, :, 1]], 2)

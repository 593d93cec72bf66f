"""Which nutriments the lines carry, their scales, and which labels cannot be true."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# USDA's table teaches these to every model. The values are usual for a serving, and set the scale where labels cannot.
CORE = {
    "calories": 300.0,
    "protein_g": 10.0,
    "fat_g": 14.0,
    "carbs_g": 30.0,
    "sugar_g": 8.0,
    "fiber_g": 2.5,
    "saturated_fat_g": 5.0,
    "sodium_mg": 450.0,
    "cholesterol_mg": 40.0,
}
MOST_IN_100G = {"calories": 920.0, "sodium_mg": 40_000.0, "cholesterol_mg": 3_200.0}
MOST_IN_100G_BY_UNIT = {"g": 102.0, "mg": 1e5}
MOST_OF_UNKNOWN_UNIT = 1e8
HEAVIEST_SERVING = 10  # times 100 g, of the richest food that there is
FLOOR_SHARE = 0.4  # of the median: below it, differences count as absolute, not relative
LEAST_STD = 0.3
LABELS_FOR_A_SCALE = 20
CALORIES_PER_GRAM = {"protein_g": 4, "fat_g": 9, "carbs_g": 3}  # 3, since fibre and polyols give less than 4
PARTS = {"sugar_g": "carbs_g", "saturated_fat_g": "fat_g"}


def limit_of(name: str) -> float:
    return MOST_IN_100G.get(name) or MOST_IN_100G_BY_UNIT.get(name.rpartition("_")[2], MOST_OF_UNKNOWN_UNIT)


def impossible_values(columns: Mapping[str, np.ndarray], basis: str) -> list[tuple[str, np.ndarray, str]]:
    """For each rule: the nutriment, the rows that break it, and the reason. NaN breaks none."""
    portions = 1 if basis == "per_100g" else HEAVIEST_SERVING
    broken = []
    for name, values in columns.items():
        broken.append((name, values < 0, "negative"))
        broken.append((name, values > portions * limit_of(name), "more than any food holds"))
    for part, whole in PARTS.items():
        if part in columns and whole in columns:
            rows = columns[part] > 1.2 * columns[whole] + 2
            broken += [(name, rows, f"{part} is more than {whole}") for name in (part, whole)]
    sources = [name for name in CALORIES_PER_GRAM if name in columns]
    if "calories" in columns and sources:
        energy = sum(np.nan_to_num(columns[name]) * CALORIES_PER_GRAM[name] for name in sources)
        rows = energy > 1.5 * columns["calories"] + 50
        broken += [(name, rows, "calories are too few for the other nutriments") for name in ("calories", *sources)]
    return [(name, np.flatnonzero(rows & ~np.isnan(columns[name])), reason) for name, rows, reason in broken]


def describe_channel(name: str, labels: np.ndarray) -> dict[str, Any]:
    labels = labels[~np.isnan(labels)].astype(np.float64)
    positive = labels[labels > 0]
    if len(positive) >= LABELS_FOR_A_SCALE:
        floor = FLOOR_SHARE * float(np.median(positive))
        logs = np.log(labels + floor)
        logs = logs.clip(*np.quantile(logs, [0.005, 0.995]))
        mean, std = float(logs.mean()), max(float(logs.std()), LEAST_STD)
    else:
        usual = CORE.get(name) or (float(np.median(positive)) if len(positive) else 1.0)
        floor, mean, std = FLOOR_SHARE * usual, math.log(usual), 1.0
    return {"name": name, "floor": floor, "mean": mean, "std": std, "limit": limit_of(name)}


def describe_channels(columns: Mapping[str, np.ndarray], kept: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """`kept`, from a model that training goes on from, stay first and as they are: its weights rest on them."""
    present = {channel["name"] for channel in kept}
    new = [name for name in dict.fromkeys([*CORE, *columns]) if name not in present]
    return [*kept, *(describe_channel(name, columns.get(name, np.zeros(0))) for name in new)]

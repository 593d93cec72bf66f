"""Recipes and predictions made up from a seed, so that no model is needed."""

import numpy as np


def recipe(**fields):
    return {"id": None, "title": "Soup", "ingredients": ["1 leek"], "nutriments": None, "tags": None} | fields


def prediction(**fields):
    empty = {"nutriments": {}, "intervals": {}, "tags": [], "tag_probabilities": {}, "category_probabilities": {}}
    return empty | {"category": None, "basis": "per_serving", "warnings": []} | fields


def made_up(count, tags=("vegan", "spicy", "quick"), categories=("soup", "main"), nutriments=("calories",), seed=0):
    """Recipes, their noisy predictions, and embeddings."""
    random = np.random.default_rng(seed)
    recipes, predictions = [], []
    for row in range(count):
        stated = dict(zip(nutriments, random.lognormal(5, 1, len(nutriments)).tolist(), strict=True))
        values = {name: value * random.lognormal(0, 0.2) for name, value in stated.items()}
        probabilities = dict(zip(tags, random.random(len(tags)).round(4).tolist(), strict=True))
        category, other = (categories[number] for number in random.integers(len(categories), size=2))
        chosen = category if row % 4 else other
        has = [tag for tag in tags if random.random() < probabilities[tag]]
        recipes.append(recipe(id=row, title=f"Dish {row}", nutriments=stated, tags=has, category=category))
        predictions.append(
            prediction(
                id=row,
                nutriments=values,
                intervals={name: [0.7 * value, 1.4 * value] for name, value in values.items()},
                tags=[tag for tag in tags if probabilities[tag] > 0.5],
                tag_probabilities=probabilities,
                category=chosen,
                category_probabilities=dict.fromkeys(categories, 0.0) | {chosen: random.random()},
            )
        )
    return recipes, predictions, random.normal(size=(count, 8)).astype(np.float32)


def history(steps=4):
    return [
        {"stage": stage, "step": step, "loss": 9 / step, "tags_loss": 1 / step**2, "category_loss": 0.0}
        for stage in (1, 2)
        for step in range(1, steps + 1)
    ]

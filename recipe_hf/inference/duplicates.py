"""Groups of recipes that are the same dish. `z_final` proposes pairs, and their ingredient lines decide."""

from collections import defaultdict
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np

from ..model.errors import RecipeError
from .collection import Collection
from .neighbours import neighbour_pairs
from .sameness import Dish, overlap, sameness

THRESHOLD = 0.87
NEIGHBOURS = 10
SCREENING_SLACK = 0.25  # a pair is not scored if the words of its foods overlap this far below the threshold


def copies_of(collection: Collection) -> list[list[int]]:
    """Rows that have the same text. They are compared once, so that they cannot crowd out other neighbours."""
    copies = defaultdict(list)
    for row in np.flatnonzero(collection.has_text).tolist():
        recipe = collection.recipes[row]
        copies[recipe["title"], tuple(recipe["ingredients"]), tuple(recipe["steps"])].append(row)
    return list(copies.values())


def duplicates(collection: Collection, threshold: float = THRESHOLD) -> list[dict[str, Any]]:
    """Groups, surest first, in which every two recipes score `threshold` or more.

    A group's score is that of its least alike pair. A recipe's score is against the first of its group.
    """
    if not 0 < threshold <= 1:
        raise RecipeError(f"The threshold is {threshold:g}. Give a number above 0 and up to 1.")
    copies = copies_of(collection)
    firsts = [rows[0] for rows in copies]
    dishes = [Dish(collection.recipes[row]) for row in firsts]

    @cache
    def score(one: int, other: int) -> float:
        return score(other, one) if one > other else round(sameness(dishes[one], dishes[other]), 4)

    pairs = [
        (one, other)
        for one, other in neighbour_pairs(collection.arrays["z_final"][firsts], NEIGHBOURS).tolist()
        if overlap(dishes[one].food_words, dishes[other].food_words) >= threshold - SCREENING_SLACK
        and score(one, other) >= threshold
    ]
    groups = [[number] for number in range(len(dishes))]  # for each dish, the list that it shares with its group
    for one, other in sorted(pairs, key=lambda pair: -score(*pair)):
        kept, joining = groups[one], groups[other]
        if kept is not joining and all(score(*pair) >= threshold for pair in product(kept, joining)):
            kept.extend(joining)
            for number in joining:
                groups[number] = kept

    found = []
    for first, group in enumerate(groups):
        if first == min(group) and (len(group) > 1 or len(copies[first]) > 1):
            scores = {row: 1.0 if dish == first else score(first, dish) for dish in group for row in copies[dish]}
            recipes = [collection.name_of(row) | {"score": scores[row]} for row in sorted(scores)]
            found.append((min((score(*pair) for pair in combinations(group, 2)), default=1.0), recipes))
    found.sort(key=lambda group: -group[0])
    return [{"group": number, "score": least, "recipes": recipes} for number, (least, recipes) in enumerate(found, 1)]

"""Groups of recipes that are the same dish. `z_final` proposes pairs, and their ingredient lines decide."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from ..model.errors import RecipeError
from .collection import Collection
from .neighbours import neighbour_pairs
from .sameness import Dish, overlap, sameness

THRESHOLD = 0.87
NEIGHBOURS = 10
SCREENING_SLACK = 0.25  # a pair is not scored if the words of its foods overlap this far below the threshold
MAX_EXACT_GROUP = 200  # in a larger one, newcomers are compared with representatives
MAX_REPRESENTATIVES = 32
MAX_KEPT_SCORES = 1 << 20

Score = Callable[[int, int], float]


@dataclass(eq=False)
class Group:
    members: list[int]
    representatives: list[int]  # what a newcomer is compared with: all members, or the outermost of very many
    least_score: float = 1.0


def outermost(dishes: list[int], score: Score, count: int) -> list[int]:
    """Farthest-point sampling, from the first dish: each next one is the least like all that were chosen."""
    chosen, nearest = [min(dishes)], dict.fromkeys(dishes, 0.0)
    while len(chosen) < count:
        nearest = {dish: max(near, score(dish, chosen[-1])) for dish, near in nearest.items() if dish != chosen[-1]}
        chosen.append(min(nearest, key=nearest.__getitem__))
    return chosen


def join_groups(count: int, pairs: Iterable[tuple[int, int]], score: Score, threshold: float) -> list[Group]:
    """Complete linkage over `pairs`, in their order. Representatives bound the comparisons for each join."""
    groups = [Group([dish], [dish]) for dish in range(count)]  # for each dish, the group that it is in
    refused = set()
    for one, other in pairs:
        joining, kept = sorted((groups[one], groups[other]), key=lambda group: len(group.members))
        if kept is joining or (kept, joining) in refused:
            continue
        compared = list(product(kept.representatives, joining.representatives))
        if any(score(*pair) < threshold for pair in compared):
            refused.add((kept, joining))
            continue
        kept.least_score = min(kept.least_score, joining.least_score, *(score(*pair) for pair in compared))
        kept.members += joining.members
        kept.representatives += joining.representatives
        if len(kept.members) > MAX_EXACT_GROUP and len(kept.representatives) > MAX_REPRESENTATIVES:
            kept.representatives = outermost(kept.representatives, score, MAX_REPRESENTATIVES // 2)
        for dish in joining.members:
            groups[dish] = kept
    return list(dict.fromkeys(groups))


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
    Past `MAX_EXACT_GROUP` distinct recipes, only the pairs with a group's outermost ones are scored.
    """
    if not 0 < threshold <= 1:
        raise RecipeError(f"The threshold is {threshold:g}. Give a number above 0 and up to 1.")
    copies = copies_of(collection)
    firsts = [rows[0] for rows in copies]
    dishes = [Dish(collection.recipes[row]) for row in firsts]

    @lru_cache(maxsize=MAX_KEPT_SCORES)
    def score(one: int, other: int) -> float:
        if one == other:
            return 1.0
        return score(other, one) if one > other else round(sameness(dishes[one], dishes[other]), 4)

    pairs = [
        (one, other)
        for one, other in neighbour_pairs(collection.arrays["z_final"][firsts], NEIGHBOURS).tolist()
        if overlap(dishes[one].food_words, dishes[other].food_words) >= threshold - SCREENING_SLACK
        and score(one, other) >= threshold
    ]
    found = []
    for group in join_groups(len(dishes), sorted(pairs, key=lambda pair: -score(*pair)), score, threshold):
        first = min(group.members)
        if len(group.members) > 1 or len(copies[first]) > 1:
            scores = {row: score(first, dish) for dish in group.members for row in copies[dish]}
            recipes = [collection.name_of(row) | {"score": scores[row]} for row in sorted(scores)]
            found.append((min(group.least_score, *scores.values()), recipes))
    found.sort(key=lambda group: -group[0])
    return [{"group": number, "score": least, "recipes": recipes} for number, (least, recipes) in enumerate(found, 1)]

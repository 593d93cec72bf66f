"""Groups of recipes that are the same dish. `z_final` proposes pairs, and their ingredient lines decide."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..export.folder import require_extra
from ..model.amounts import Kind
from ..model.batching import serialize
from ..model.records import RecipeError
from ..model.wording import PIECES, SIZES, word_list
from .requests import content_words

if TYPE_CHECKING:
    from .collection import Collection

# --- Each vector's nearest others, by inner product.

MAX_FOR_EXACT = 100_000  # the work grows with the square
SCORES_PER_BLOCK = 1 << 24


def exact_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    step = max(SCORES_PER_BLOCK // len(vectors), 1)
    blocks = (vectors[start : start + step] @ vectors.T for start in range(0, len(vectors), step))
    return np.concatenate([np.argpartition(scores, -count)[:, -count:].copy() for scores in blocks])


def approximate_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    require_extra(f"Finding duplicates among over {MAX_FOR_EXACT:,} recipes", "duplicates", "usearch")
    from usearch.index import Index

    index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
    # Threads that add at once lose links, and other ones in each run.
    index.add(np.arange(len(vectors)), vectors, threads=1)
    found = index.search(vectors, count)
    is_found = np.arange(count) < found.counts[:, None]  # type: ignore[union-attr]
    return np.where(is_found, found.keys.astype(np.int64), np.arange(len(vectors))[:, None])


def neighbour_pairs(vectors: np.ndarray, count: int) -> np.ndarray:
    """(pairs, 2), the lower row first: all pairs in which one is among the `count` nearest to the other."""
    if len(vectors) < 2:
        return np.zeros((0, 2), np.int64)
    find = exact_neighbours if len(vectors) <= MAX_FOR_EXACT else approximate_neighbours
    others = find(vectors, min(count + 1, len(vectors)))
    rows = np.arange(len(vectors))[:, None]
    codes = np.unique((np.minimum(rows, others) * len(vectors) + np.maximum(rows, others))[rows != others])
    return np.stack(np.divmod(codes, len(vectors)), 1)


# --- How surely two recipes are the same dish. No model is involved, so a threshold means the same under all.

HANDLING = word_list("handling")
NOT_THE_FOOD = HANDLING | PIECES | SIZES
SMALL_PIECES = word_list("duplicate_small_pieces")

# Rough weights in grams, which only say how much a line matters.
PIECE_GRAMS, SMALL_PIECE_GRAMS = 70.0, 3.0
MIN_SHARE = 0.003  # of the dish, for a pinch or a line with no amount

MIN_NAME_OVERLAP = 0.5
# The factor by which an amount may stray before it counts, and that at which the line counts as another.
ROUNDING, DENSITY, UNLIKE = math.log(1.1), math.log(2.0), math.log(3.0)
WORDING_IN_LINES = (0.5, 1.5)  # titles, and steps, have the say of so many ingredient lines
MISSING_NAMESAKE = 0.06  # taken off where a title names a food that the other recipe lacks


class Food(NamedTuple):
    name: frozenset[str]
    kind: Kind
    amount: float
    weight: float  # the weights of a dish add up to 1


@lru_cache(maxsize=1 << 17)
def food_name(text: str) -> frozenset[str]:
    """The first clause that names a food: `skinless, boneless chicken, cubed` is chicken."""
    names = (frozenset(content_words(clause)) - NOT_THE_FOOD for clause in text.split(","))
    return next(filter(None, names), frozenset(text.split()))


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """Dice's coefficient."""
    return 2 * len(first & second) / (len(first) + len(second) or 1)


class Dish:
    def __init__(self, recipe: Mapping[str, Any]) -> None:
        self.read = serialize(recipe)
        self.food_words = frozenset().union(*(food_name(line.text) for line in self.read.lines))

    @cached_property
    def foods(self) -> list[Food]:
        """One for each name and kind of amount, however many lines list it."""
        amounts: dict[tuple[frozenset[str], Kind], float] = {}
        grams = dict(amounts)
        for line in self.read.lines:
            key = food_name(line.text), line.kind
            piece = PIECE_GRAMS if SMALL_PIECES.isdisjoint(content_words(line.text)) else SMALL_PIECE_GRAMS
            amounts[key] = amounts.get(key, 0) + line.amount
            grams[key] = grams.get(key, 0) + line.amount * (piece if line.kind == Kind.COUNT else 1)
        total = sum(grams.values()) or 1
        # By the square root, a spice still counts beside the flour.
        weights = {key: math.sqrt(max(weight / total, MIN_SHARE)) for key, weight in grams.items()}
        whole = sum(weights.values())
        return [Food(*key, amounts[key], weight / whole) for key, weight in weights.items()]

    @cached_property
    def wording(self) -> list[frozenset[str]]:
        return [frozenset(content_words(" ".join(texts))) for texts in (self.read.titles, self.read.steps)]


def paired_foods(first: Dish, second: Dish) -> list[tuple[Food, Food, float]]:
    """Each food with at most one of the other dish, closest names first."""
    options = [
        (-overlap(one.name, other.name), one.kind != other.kind, -one.weight - other.weight, left, right)
        for left, one in enumerate(first.foods)
        for right, other in enumerate(second.foods)
        if not one.name.isdisjoint(other.name)
    ]
    pairs, lefts, rights = [], set(), set()
    for distance, _, _, left, right in sorted(options):
        if -distance >= MIN_NAME_OVERLAP and left not in lefts and right not in rights:
            pairs.append((first.foods[left], second.foods[right], -distance))
            lefts.add(left)
            rights.add(right)
    return pairs


def log_ratio(one: Food, other: Food) -> float | None:
    """None where the amounts cannot be compared."""
    comparable = one.amount and other.amount and (one.kind == Kind.COUNT) == (other.kind == Kind.COUNT)
    return math.log(one.amount / other.amount) if comparable else None


def ingredient_agreement(first: Dish, second: Dish) -> float:
    """The weight of the foods that both have, in the same proportions, at any scale."""
    pairs = [(one, other, names, log_ratio(one, other)) for one, other, names in paired_foods(first, second)]
    ratios = [(ratio, one.kind == other.kind) for one, other, _, ratio in pairs if ratio is not None]
    scale = median([ratio for ratio, is_exact in ratios if is_exact] or [ratio for ratio, _ in ratios] or [0])
    agreement = 0.0
    for one, other, names, ratio in pairs:
        stray = 0 if ratio is None else abs(ratio - scale) - (ROUNDING if one.kind == other.kind else DENSITY)
        agreement += (one.weight + other.weight) / 2 * names * min(max(1 - stray / UNLIKE, 0), 1)
    return agreement


def lacks_namesake(dish: Dish, other: Dish) -> bool:
    """However little rosemary is in `Rosemary syrup`, a syrup without it is another dish."""
    return bool((dish.wording[0] & dish.food_words) - other.food_words - other.wording[0])


def sameness(first: Dish, second: Dish) -> float:
    """From 0 to 1. Few ingredients say little, so title or steps, whichever agree better, then count for more."""
    both = zip(first.wording, second.wording, WORDING_IN_LINES, strict=True)
    compared = [(overlap(one, other), say) for one, other, say in both if one and other]
    wording, says = max(compared, default=(0, 0))[0], sum(say for _, say in compared)
    lines = min(len(first.foods), len(second.foods))
    score = (lines * ingredient_agreement(first, second) + says * wording) / (lines + says)
    return max(score - MISSING_NAMESAKE * (lacks_namesake(first, second) + lacks_namesake(second, first)), 0.0)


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

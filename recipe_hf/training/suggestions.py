"""A label map to start from, for a corpus with rare labels."""

import difflib
import json
from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import normalize

from ..model.batching import Target, tokenize
from ..model.modeling_recipe import RecipeModel, mean_vectors
from .dataset import TrainingData, as_tensors

MAX_RECIPES, MAX_CATEGORIES = 10_000, 300
RARE_SHARE, MIN_COMMON_RECIPES, MAX_RARE_RECIPES = 0.025, 5, 50
MIN_SPELLING_RATIO = 0.9
HEADER = """\
# A suggested label map, which merges rare labels with those that they are most like. These are guesses.
# Correct or delete lines, write null to drop a label, and train again with --label_map on a copy of this file.
"""


def min_common(counts: np.ndarray) -> float:
    return min(max(RARE_SHARE * counts.sum(), MIN_COMMON_RECIPES), MAX_RARE_RECIPES)


def cluster(counts: np.ndarray, names: np.ndarray, recipes: np.ndarray) -> np.ndarray:
    """For each label, the commonest of its group, by agglomeration until no group is rare.

    Each label has a vector for its name, and the sum of those of its recipes. Both count alike.
    """
    groups, sizes, least = np.arange(len(counts)), counts.copy(), min_common(counts)
    sums = [np.sqrt(counts)[:, None] * normalize(names), recipes.copy()]
    while len(alive := np.unique(groups)) > 1 and (sizes[alive] < least).any():
        joined = np.hstack([normalize(each[alive]) for each in sums])
        similarities = np.where(
            (sizes[alive] < least)[:, None] & ~np.eye(len(alive), dtype=bool), joined @ joined.T, -np.inf
        )
        pair = alive[list(np.unravel_index(similarities.argmax(), similarities.shape))]
        merged, kept = sorted(pair, key=counts.__getitem__)
        groups[groups == merged] = kept
        for each in (sizes, *sums):
            each[kept] += each[merged]
    return groups


def suggest(model: RecipeModel, target: Target, truth: np.ndarray, titles: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of a label and the one to merge it with. Rare tags are often right, so for those only spelling counts."""
    names, counts = target.labels.names, truth.sum(0)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if target.kind == "category":
        order, analyzer = order[:MAX_CATEGORIES], model.analyzer()
        if counts.max() >= min_common(counts):  # or else the corpus is too small to tell
            vectors = analyzer.vectors("line", *tokenize(analyzer.tokenizer, [names[label] for label in order]))
            groups = order[cluster(counts[order], vectors, truth[:, order].T @ titles)]
            yield from zip(order[groups != order], groups[groups != order], strict=True)
        return
    common = {names[label]: label for label in order if counts[label] >= MIN_COMMON_RECIPES}
    for label in order[len(common) :]:
        for close in difflib.get_close_matches(names[label], common, 1, MIN_SPELLING_RATIO):
            yield label, common[close]


def as_yaml(name: str | None) -> str:
    return json.dumps(name, ensure_ascii=not str(name).isprintable())


def suggest_label_map(model: RecipeModel, data: TrainingData) -> str:
    """As YAML, with the entries that the model has already. It is empty where there is nothing to suggest."""
    rows = np.arange(len(data.corpus))[:: len(data.corpus) // MAX_RECIPES + 1]
    titles = mean_vectors(as_tensors(data.corpus.take(rows, data.cached(["title"]))), "title").nan_to_num().numpy()
    text, is_new = HEADER, False
    for target in (each for each in data.labels.targets if each.labels.names):
        names, truth = target.labels.names, np.nan_to_num(data.labels.one_hot(target, rows))
        entries = {name: as_yaml(label) for name, label in data.config.label_map.get(target.name, {}).items()}
        for label, other in sorted(suggest(model, target, truth, titles), key=lambda pair: pair[1]):
            entries[names[label]], is_new = (
                f"{as_yaml(names[other])}  # on {truth[:, label].sum():.0f} of {len(rows):,}",
                True,
            )
        if entries:
            text += f"{as_yaml(target.name)}:\n" + "".join(f"  {as_yaml(name)}: {entries[name]}\n" for name in entries)
    return text * is_new

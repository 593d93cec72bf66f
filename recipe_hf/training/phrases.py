"""A logistic regression on token pairs for each common label, blended into the tag and category heads.

It errs where the pooled vectors do not, so the blend beats both. Trained along with the heads, it overfits instead.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from torch import nn

from ..model.modeling_recipe import RecipeModel
from ..model.phrases import Phrases
from ..model.tables import ROLES
from .corpus import Corpus
from .labels import Labels
from .processes import progress
from .vocabulary import commonest_rows, slot_counts

MOST_PHRASES = {"title": 12_000, "line": 16_000, "step": 24_000}
LEAST_RECIPES = 2  # that have a phrase
LEAST_EXAMPLES = 5  # with a label, and without it
MOST_RECIPES = 40_000
INVERSE_PENALTY = 5.0
PHRASES_SHARE = 0.5  # of a blended logit


class WeightedCounts(NamedTuple):
    features: sparse.csr_array  # (recipes, phrases) as `Phrases` sums them
    bag_rows: np.ndarray  # (slots,)
    weights: np.ndarray  # (phrases,) more for the rarer


def weighted_counts(corpus: Corpus, role: str, rows: np.ndarray, vocab_size: int) -> WeightedCounts:
    counts = slot_counts(corpus, role, rows, vocab_size)
    recipes = np.bincount(counts.indices, minlength=counts.shape[1])
    bag_rows = commonest_rows(recipes, MOST_PHRASES[role], LEAST_RECIPES)
    slots = np.flatnonzero(bag_rows)[np.argsort(bag_rows[bag_rows > 0])]
    tokens = np.maximum(counts.sum(1) / 2, 1)
    rarity = 1 + np.log((1 + len(rows)) / (1 + recipes[slots]))
    features = sparse.diags_array(tokens**-0.5) @ counts[:, slots] @ sparse.diags_array(rarity)
    length = np.sqrt(max(features.power(2).sum() / len(rows), 1.0))  # each role gets the same say
    return WeightedCounts(features / length, bag_rows, rarity / length)


def commonest_labels(truth: np.ndarray, most: int) -> np.ndarray:
    examples = np.minimum((truth == 1).sum(0), (truth == 0).sum(0))
    return np.argsort(-examples, kind="stable")[: min(most, (examples >= LEAST_EXAMPLES).sum())]


def labelled_rows(corpus: Corpus, labels: Labels) -> np.ndarray:
    rows = corpus.training_rows
    return rows[labels.tags_known[rows] | (labels.categories[rows] >= 0)]


def fit_label(examples: sparse.csr_array, truth: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights and intercept. A rare label's examples count for more, or the penalty would flatten it."""
    boost = max(1 / truth.mean() - 1, 1) ** 0.5
    regression = LogisticRegression(
        C=INVERSE_PENALTY, class_weight={0: 1, 1: boost}, solver="liblinear", dual=True, tol=0.5, random_state=0
    ).fit(examples, truth)
    return regression.coef_[0], regression.intercept_[0] - np.log(boost) / 2


@torch.no_grad()
def blend(head: nn.Linear, label: int, column: int | None, intercept: float) -> None:
    head.weight[label] *= 1 - PHRASES_SHARE
    head.bias[label] += PHRASES_SHARE * (intercept - head.bias[label])
    if column is not None:
        head.weight[label, column] = PHRASES_SHARE


@torch.no_grad()
def add_phrases(model: RecipeModel, corpus: Corpus, labels: Labels, quiet: bool) -> None:
    config, heads, labelled = model.config, model.heads, labelled_rows(corpus, labels)
    if config.phrase_counts:  # kept from a model that was trained on more recipes
        return
    rows = labelled[np.linspace(0, len(labelled), min(len(labelled), MOST_RECIPES), endpoint=False, dtype=int)]
    for head in (heads.decoder, heads.tags, heads.category):
        head.weight[:, heads.phrase_columns] = 0  # their input was zero, so training never shaped them
    taken = labels.take(rows, ["calories"])
    tags, numbers = taken["tag_labels"], taken["category_labels"][:, None]
    categories = np.where(numbers < 0, np.float32("nan"), numbers == np.arange(len(config.category_names)))
    room = config.phrases_dim
    chosen_categories = commonest_labels(categories, room - len(commonest_labels(tags, room // 2)))
    chosen_tags = commonest_labels(tags, room - len(chosen_categories))
    if not len(chosen_categories) + len(chosen_tags):
        return
    parts = [weighted_counts(corpus, role, rows, config.encoder_config.vocab_size) for role in ROLES]
    features = sparse.hstack([part.features for part in parts], "csr")
    if not features.shape[1]:
        return

    weights, columns = np.zeros((features.shape[1], room), np.float32), iter(range(room))
    for head, truth, chosen in ((heads.category, categories, chosen_categories), (heads.tags, tags, chosen_tags)):
        known = ~np.isnan(truth).all(1)
        examples = features[known]
        examples.indices, examples.indptr = sparse.safely_cast_index_arrays(examples)  # liblinear takes only int32
        for label, column in zip(
            progress("Fitting phrases", quiet, iterable=chosen, leave=False), columns, strict=False
        ):
            weights[:, column], intercept = fit_label(examples, truth[known, label])
            blend(head, label, heads.phrase_columns.start + column, intercept)
    if len(chosen_categories):
        # Categories compete, so the rare ones are blended too, with how rare they are.
        for label in np.setdiff1d(np.arange(categories.shape[1]), chosen_categories):
            blend(
                heads.category, label, None, logit((np.nansum(categories[:, label]) + 1) / ((numbers >= 0).sum() + 2))
            )

    config.phrase_recipes = len(labelled)
    config.phrase_counts = {role: len(part.weights) for role, part in zip(ROLES, parts, strict=True)}
    phrases = model.composer.phrases = Phrases(config).to(model.device).eval()
    blocks = np.split(weights, np.cumsum(list(config.phrase_counts.values()))[:-1])
    for role, part, block in zip(ROLES, parts, blocks, strict=True):
        phrases.get_buffer(f"{role}.rows").copy_(torch.from_numpy(part.bag_rows))
        phrases.get_parameter(f"{role}.weight")[1:] = torch.from_numpy(block * part.weights[:, None])

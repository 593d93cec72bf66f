"""The n-gram classifier: logistic regressions on a recipe's exact wording, blended into the heads of common labels.

They err where the pooled vectors do not, so the blend beats both. Trained along with the heads, they overfit instead.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from torch import nn

from ..model.batching import ROLES, Table, recipe_ngrams, targets_of
from ..model.modeling_recipe import NgramBag, RecipeModel
from .corpus import Corpus, commonest_rows
from .labels import Labels
from .processes import progress

# --- Two logistic regressions of one label on the n-grams that recipes have, and their blend with a head.

BROAD_PENALTY, NARROW_PENALTY = 1 / 15, 1 / 5
SMOOTHING = 10.0  # recipes, in an n-gram's rate of the label
MIN_TELLING = 0.3
NARROW_NGRAMS = 1500
USUAL_SHARES = np.array([0.5, 0.2, 0.3])  # of the head, the broad regression and the narrow one
SHARES_PRIOR = 10.0  # the pull towards those, which decides where validation labels are few


class Examples:
    """Recipes as (recipes, n-grams) of 0 and 1. `roles` numbers each n-gram's role."""

    def __init__(self, has: sparse.csr_array, roles: np.ndarray) -> None:
        has.indices, has.indptr = sparse.safely_cast_index_arrays(has)  # the solvers take only int32
        self.has, self.by_ngram, self.roles = has, has.tocsc(), roles
        self.recipes = has.sum(0)
        self.rarity = self.by_role(np.sqrt(1 + np.log((1 + has.shape[0]) / (1 + self.recipes))))
        self.evenly = self.by_role(np.ones(len(roles)))

    def by_role(self, scales: np.ndarray) -> np.ndarray:
        """Each role gets the same weight, or the steps would drown the title."""
        squares = np.bincount(self.roles, self.recipes * scales**2) / self.has.shape[0]
        return scales / np.sqrt(np.maximum(squares, 1))[self.roles]

    def fit(self, truth: np.ndarray) -> np.ndarray:
        """(2, n-grams + 1): the weights of each regression, then its intercept.

        The broad one suits a label that many words hint at, as a cuisine. The narrow one keeps few n-grams, which
        suits a label that one ingredient decides, as an allergen.
        """
        rate, has = truth.mean(), self.has
        rates = (truth @ has + SMOOTHING * rate) / (self.recipes + SMOOTHING)
        scales = self.evenly * (MIN_TELLING + np.abs(logit(rates) - logit(rate)))
        scales /= np.sqrt(self.recipes @ scales**2 / has.shape[0]) or 1
        features = sparse.csr_array((scales[has.indices], has.indices, has.indptr), has.shape)
        weights = np.zeros((2, len(scales) + 1))
        weights[0] = regress(features, truth, alpha=BROAD_PENALTY, tol=3e-4) * np.append(scales, 1)

        kept = np.argsort(-np.abs(weights[0, :-1]) * np.sqrt(self.recipes), kind="stable")[:NARROW_NGRAMS]
        features = self.by_ngram[:, kept] @ sparse.diags_array(self.rarity[kept])
        narrow = regress(features, truth, alpha=NARROW_PENALTY, l1_ratio=1, solver="newton-cd-gram", tol=3e-3)
        weights[1, np.append(kept, -1)] = narrow * np.append(self.rarity[kept], 1)
        return weights


def regress(features: sparse.sparray, truth: np.ndarray, **settings: Any) -> np.ndarray:
    """Weights, then the intercept. A rare label's examples count for more, or the penalty would flatten it."""
    boost = max(1 / truth.mean() - 1, 1) ** 0.5
    regression = LogisticRegression(class_weight={0: 1, 1: boost}, **settings)
    regression.fit(features, truth)
    return np.append(regression.coef_, regression.intercept_ - np.log(boost) / 2)


def fit_shares(logits: np.ndarray, truth: np.ndarray, is_exclusive: bool) -> np.ndarray:
    """The blend of `logits` (recipes, labels, 3) that makes `truth` (recipes, labels) likeliest."""

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        blend, away = logits @ shares, shares - USUAL_SHARES
        if is_exclusive:
            value, probabilities = -(truth * log_softmax(blend, 1)).sum(), softmax(blend, 1)
        else:
            value, probabilities = (np.logaddexp(0, blend) - truth * blend).sum(), expit(blend)
        return value + SHARES_PRIOR * away @ away, np.tensordot(probabilities - truth, logits) + 2 * SHARES_PRIOR * away

    return minimize(loss, USUAL_SHARES, jac=True, bounds=[(0, None)] * 3).x


# --- The classifier in the model.

MAX_NGRAMS = 60_000
MIN_EXAMPLES = 5  # with a label, and without it
MAX_RECIPES = 40_000
MIN_OWN_WEIGHT = 0.25  # a label gets about 1 for its own column of n-grams, and learns far less for others
RECIPES_PER_CHUNK = 4096


class Blend(NamedTuple):
    """A head and its regressions, on the validation recipes."""

    labels: np.ndarray
    logits: np.ndarray  # (recipes, labels, 3)
    truth: np.ndarray  # (recipes, labels)
    is_exclusive: bool

    def shares(self, is_fitted_on: np.ndarray) -> np.ndarray:
        rows = is_fitted_on & known_rows(self.truth)
        return fit_shares(self.logits[rows], self.truth[rows], self.is_exclusive)


def known_rows(truth: np.ndarray) -> np.ndarray:
    return ~np.isnan(truth).all(1)


def commonest_labels(truth: np.ndarray) -> np.ndarray:
    examples = np.minimum((truth == 1).sum(0), (truth == 0).sum(0))
    return np.argsort(-examples, kind="stable")[: (examples >= MIN_EXAMPLES).sum()]


def slots_held(corpus: Corpus, rows: np.ndarray, count: int) -> sparse.csr_array:
    """(recipes, roles * count) of 0 and 1."""
    chunks = (corpus.take(chunk, {}) for chunk in np.array_split(rows, len(rows) // RECIPES_PER_CHUNK + 1))
    slots, counts = map(np.concatenate, zip(*(recipe_ngrams(chunk, count) for chunk in chunks), strict=True))
    return sparse.csr_array(
        (np.ones(len(slots)), slots, np.append(0, counts.cumsum())), (len(rows), len(ROLES) * count)
    )


def owned_columns(model: RecipeModel, head: str) -> torch.Tensor:
    """(the head's labels, phrases_dim): whether a column of the n-gram logits was fitted for a label."""
    layer = model.heads.linear_layers()[head]
    return layer.weight[: layer.count, model.heads.ngram_columns] > MIN_OWN_WEIGHT


def free_ngram_columns(model: RecipeModel, new_labels: int) -> None:
    """In a warm start: empties the columns of labels that were dropped, and more if new labels need them."""
    owned = [owned_columns(model, target.name) for target in targets_of(model.config) if target.kind != "number"]
    is_kept, room = torch.cat(owned).any(0), model.config.phrases_dim
    is_kept &= is_kept.cumsum(0) <= room - min(new_labels, room // 2)  # the commonest labels come first
    model.composer.phrases.weight[:, ~is_kept] = 0


def share_columns(wanted: dict[str, np.ndarray], room: int) -> dict[str, np.ndarray]:
    """The heads get equal shares, and what one does not need goes to the others."""
    chosen = {}
    for served, name in enumerate(sorted(wanted, key=lambda name: len(wanted[name]))):
        chosen[name] = wanted[name][: room // (len(wanted) - served)]
        room -= len(chosen[name])
    return chosen


@torch.no_grad()
def add_ngram_classifier(
    model: RecipeModel, corpus: Corpus, labels: Labels, outputs: Table, quiet: bool
) -> dict[str, Blend]:
    """Fills the columns of the n-gram logits that are empty: all, unless they come from a model that met more recipes.

    `outputs` are the model's for the validation recipes. Returns what was blended into each head, by its output.
    """
    config, old, layers = model.config, model.composer.phrases, model.heads.linear_layers()
    targets, first_column = [each for each in labels.targets if each.kind != "number"], model.heads.ngram_columns.start
    free = np.flatnonzero(~old.weight.any(0).cpu().numpy())
    for layer in layers.values():
        layer.weight[:, first_column + free] = 0  # their input was zero, so training never shaped them
    labelled = corpus.training_rows[np.any([labels.is_labelled(each) for each in targets], 0)[corpus.training_rows]]
    rows = labelled[np.linspace(0, len(labelled), min(len(labelled), MAX_RECIPES), endpoint=False, dtype=int)]
    truth, wanted = {each.name: labels.one_hot(each, rows) for each in targets}, {}
    for name, kind, *_ in targets:
        wanted[name] = commonest_labels(truth[name] * ~owned_columns(model, name).any(1).cpu().numpy())
        if kind == "category" and len(wanted[name]):  # categories compete, so they are fitted all together
            wanted[name] = commonest_labels(truth[name])
    chosen = share_columns(wanted, len(free))
    if not any(map(len, chosen.values())):
        return {}
    has = slots_held(corpus, rows, config.ngram_slots)
    uses = np.bincount(has.indices, minlength=has.shape[1])
    if not (ranks := commonest_rows(uses, MAX_NGRAMS)).any():
        return {}
    slots = np.flatnonzero(ranks)[np.argsort(ranks[ranks > 0])]
    has, held_out = has[:, slots], slots_held(corpus, corpus.validation_rows, config.ngram_slots)[:, slots]

    keeps_old = len(free) < config.phrases_dim
    bag_rows = commonest_rows(uses * (ranks > 0), MAX_NGRAMS, old.rows.cpu().numpy() if keeps_old else None)
    bag, blends = NgramBag(len(bag_rows), int(bag_rows.max()), config.phrases_dim), {}
    if keeps_old:
        bag.weight[: len(old.weight)] = old.weight
    for target in targets:
        own, is_exclusive, known = chosen[target.name], target.kind == "category", known_rows(truth[target.name])
        if not len(own):
            continue
        examples, known_truth = Examples(has[known], slots // config.ngram_slots), truth[target.name][known]
        # A thread for each label, since the solvers' vectors are too short to share out.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool, threadpool_limits(1, "blas"):
            each = pool.map(examples.fit, known_truth.T[own])
            fitted = np.array([*progress("Fitting n-grams", quiet, iterable=each, total=len(own), leave=False)])
        # Categories compete, so the rare ones are blended too, with how rare they are.
        blended = np.arange(known_truth.shape[1]) if is_exclusive else own
        intercepts = np.tile(logit((known_truth.sum(0) + 1.0) / (len(known_truth) + 2))[:, None], 2)
        intercepts[own] = fitted[:, :, -1]  # of (labels, 2, n-grams + 1)

        shares = USUAL_SHARES
        if outputs:
            scores = np.tile(intercepts, (held_out.shape[0], 1, 1))
            scores[:, own] += np.stack([held_out @ weights[:, :-1].T for weights in fitted], 1)
            logits = np.dstack([outputs[target.output_key], scores])[:, blended]
            held_out_truth = labels.one_hot(target, corpus.validation_rows)[:, blended]
            blends[target.output_key] = Blend(blended, logits, held_out_truth, is_exclusive)
            shares = blends[target.output_key].shares(np.ones(len(logits), bool))
        columns, free = free[: len(own)], free[len(own) :]
        bag.weight[torch.tensor(bag_rows[slots, None]), torch.tensor(columns)] = torch.tensor(
            shares[1:] @ fitted[:, :, :-1]
        ).T.float()
        blend(layers[target.name], blended, shares[0], intercepts[blended] @ shares[1:])
        layers[target.name].weight[own, first_column + columns] = 1

    bag.rows.copy_(torch.from_numpy(bag_rows))
    model.composer.phrases = bag.to(model.device).eval()
    config.phrases_size = int(bag_rows.max())
    config.phrase_recipes = config.phrase_recipes if keeps_old else len(labelled)
    return blends


def blend(head: nn.Linear, labels: np.ndarray, share: float, shifts: np.ndarray) -> None:
    head.weight[labels] *= share
    head.bias[labels] = share * head.bias[labels] + torch.tensor(shifts).to(head.bias)

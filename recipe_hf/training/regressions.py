"""Two logistic regressions of one label on the phrases that recipes have, and their blend with a head."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.linear_model import LogisticRegression

BROAD_INVERSE_PENALTY, NARROW_INVERSE_PENALTY = 15.0, 5.0
SMOOTHING = 10.0  # recipes, in a phrase's rate of the label
LEAST_TELLING = 0.3
NARROW_PHRASES = 1500
USUAL_SHARES = np.array([0.5, 0.2, 0.3])  # of the head, the broad regression and the narrow one
SHARES_PRIOR = 10.0  # the pull towards those, which decides where validation labels are few


class Examples:
    """Recipes as (recipes, phrases) of 0 and 1. `roles` numbers each phrase's role."""

    def __init__(self, has: sparse.csr_array, roles: np.ndarray) -> None:
        has.indices, has.indptr = sparse.safely_cast_index_arrays(has)  # liblinear takes only int32
        self.has, self.by_phrase, self.roles = has, has.tocsc(), roles
        self.recipes = has.sum(0)
        self.rarity = self.by_role(np.sqrt(1 + np.log((1 + has.shape[0]) / (1 + self.recipes))))
        self.evenly = self.by_role(np.ones(len(roles)))

    def by_role(self, scales: np.ndarray) -> np.ndarray:
        """Each role gets the same say, or the steps would drown the title."""
        squares = np.bincount(self.roles, self.recipes * scales**2) / self.has.shape[0]
        return scales / np.sqrt(np.maximum(squares, 1))[self.roles]

    def fit(self, truth: np.ndarray) -> np.ndarray:
        """(2, phrases + 1): the weights of each regression, then its intercept.

        The broad one suits a label that many words hint at, as a cuisine. The narrow one keeps few phrases, which
        suits a label that one ingredient decides, as an allergen.
        """
        rate, has = truth.mean(), self.has
        rates = (truth @ has + SMOOTHING * rate) / (self.recipes + SMOOTHING)
        scales = self.evenly * (LEAST_TELLING + np.abs(logit(rates) - logit(rate)))
        scales /= np.sqrt(self.recipes @ scales**2 / has.shape[0]) or 1
        features = sparse.csr_array((scales[has.indices], has.indices, has.indptr), has.shape)
        weights = np.zeros((2, len(scales) + 1))
        weights[0] = regress(features, truth, C=BROAD_INVERSE_PENALTY, dual=True, tol=0.5) * np.append(scales, 1)

        kept = np.argsort(-np.abs(weights[0, :-1]) * np.sqrt(self.recipes), kind="stable")[:NARROW_PHRASES]
        features = self.by_phrase[:, kept] @ sparse.diags_array(self.rarity[kept])
        narrow = regress(features, truth, C=NARROW_INVERSE_PENALTY, l1_ratio=1, tol=0.01)
        weights[1, np.append(kept, -1)] = narrow * np.append(self.rarity[kept], 1)
        return weights


def regress(features: sparse.sparray, truth: np.ndarray, **settings: float) -> np.ndarray:
    """Weights, then the intercept. A rare label's examples count for more, or the penalty would flatten it."""
    boost = max(1 / truth.mean() - 1, 1) ** 0.5
    regression = LogisticRegression(class_weight={0: 1, 1: boost}, solver="liblinear", random_state=0, **settings)
    regression.fit(features, truth)
    return np.append(regression.coef_, regression.intercept_ - np.log(boost) / 2)


def fit_shares(logits: np.ndarray, truth: np.ndarray, is_exclusive: bool) -> np.ndarray:
    """The blend of `logits` (recipes, labels, 3) that makes `truth` (recipes, labels) likeliest."""

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        blend, away = logits @ shares, shares - USUAL_SHARES
        if is_exclusive:
            value, odds = -(truth * log_softmax(blend, 1)).sum(), softmax(blend, 1)
        else:
            value, odds = (np.logaddexp(0, blend) - truth * blend).sum(), expit(blend)
        return value + SHARES_PRIOR * away @ away, np.tensordot(odds - truth, logits) + 2 * SHARES_PRIOR * away

    return minimize(loss, USUAL_SHARES, jac=True, bounds=[(0, None)] * 3).x

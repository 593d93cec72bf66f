"""Regressions on the exact wording for each common label, blended into the tag and category heads.

They err where the pooled vectors do not, so the blend beats both. Trained along with the heads, they overfit instead.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.special import logit
from torch import nn

from ..model.bags import Bag
from ..model.modeling_recipe import RecipeModel
from ..model.ngrams import PHRASE_SLOTS, SLOTS, phrases_of
from ..model.tables import Table
from .corpus import Corpus
from .labels import Labels
from .processes import progress
from .regressions import USUAL_SHARES, Examples, fit_shares
from .vocabulary import commonest_rows

MOST_PHRASES = 60_000
LEAST_EXAMPLES = 5  # with a label, and without it
MOST_RECIPES = 40_000
MIN_OWN_PHRASE_WEIGHT = 0.25  # a label gets about 1 for its own column of phrases, and learns far less for others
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


def slots_held(corpus: Corpus, rows: np.ndarray) -> sparse.csr_array:
    """(recipes, PHRASE_SLOTS) of 0 and 1."""
    chunks = np.array_split(rows, len(rows) // RECIPES_PER_CHUNK + 1)
    slots, counts = map(np.concatenate, zip(*(phrases_of(corpus.take(chunk, {})) for chunk in chunks), strict=True))
    return sparse.csr_array((np.ones(len(slots)), slots, np.append(0, counts.cumsum())), (len(rows), PHRASE_SLOTS))


def truths(labels: Labels, rows: np.ndarray) -> Table:
    """For each head: (recipes, labels) of 0 and 1, or NaN where unknown."""
    taken = labels.take(rows, ["calories"])
    numbers = taken["category_labels"][:, None]
    categories = np.where(numbers < 0, np.float32("nan"), numbers == np.arange(len(labels.category_names)))
    return {"category": categories, "tag": taken["tag_labels"]}


def known_rows(truth: np.ndarray) -> np.ndarray:
    return ~np.isnan(truth).all(1)


def commonest_labels(truth: np.ndarray, most: int) -> np.ndarray:
    examples = np.minimum((truth == 1).sum(0), (truth == 0).sum(0))
    return np.argsort(-examples, kind="stable")[: min(most, (examples >= LEAST_EXAMPLES).sum())]


def labelled_rows(corpus: Corpus, labels: Labels) -> np.ndarray:
    rows = corpus.training_rows
    return rows[labels.tags_known[rows] | (labels.categories[rows] >= 0)]


def owns_phrases(model: RecipeModel, *heads: nn.Linear) -> torch.Tensor:
    """(the labels of `heads`, phrases_dim): whether a column of phrases was fitted for a label."""
    return torch.cat([head.weight[:, model.heads.phrase_columns] for head in heads]) > MIN_OWN_PHRASE_WEIGHT


@torch.no_grad()
def add_phrases(model: RecipeModel, corpus: Corpus, labels: Labels, outputs: Table, quiet: bool) -> dict[str, Blend]:
    """Fills the columns of phrases that are empty: all, unless they come from a model trained on more recipes.

    `outputs` are the model's for the validation recipes. Returns what was blended into each head.
    """
    config, heads, labelled = model.config, model.heads, labelled_rows(corpus, labels)
    old, named_heads = model.composer.phrases, {"category": heads.category, "tag": heads.tags}
    free = np.flatnonzero(~old.weight.any(0).cpu().numpy())
    for head in (heads.decoder, heads.tags, heads.category):
        head.weight[:, heads.phrase_columns.start + free] = 0  # their input was zero, so training never shaped them
    rows = labelled[np.linspace(0, len(labelled), min(len(labelled), MOST_RECIPES), endpoint=False, dtype=int)]
    truth, held_out_truth = truths(labels, rows), truths(labels, corpus.validation_rows)
    lacking = {
        name: ~owns_phrases(model, head).any(1).cpu().numpy()[: truth[name].shape[1]]
        for name, head in named_heads.items()
    }
    # Categories compete, so they are fitted all together or not at all.
    wanted = {"tag": truth["tag"] * lacking["tag"], "category": truth["category"]}
    wanted["category"] = wanted["category"] * bool(len(commonest_labels(truth["category"] * lacking["category"], 1)))
    tags_first = len(commonest_labels(wanted["tag"], len(free) // 2))
    chosen = {"category": commonest_labels(wanted["category"], len(free) - tags_first)}
    chosen["tag"] = commonest_labels(wanted["tag"], len(free) - len(chosen["category"]))
    if not any(map(len, chosen.values())):
        return {}
    has = slots_held(corpus, rows)
    uses = np.bincount(has.indices, minlength=PHRASE_SLOTS)
    if not (ranks := commonest_rows(uses, MOST_PHRASES)).any():
        return {}
    slots = np.flatnonzero(ranks)[np.argsort(ranks[ranks > 0])]
    has, held_out = has[:, slots], slots_held(corpus, corpus.validation_rows)[:, slots]

    keeps_old = len(free) < config.phrases_dim
    bag_rows = commonest_rows(uses * (ranks > 0), MOST_PHRASES, old.rows.cpu().numpy() if keeps_old else None)
    bag, blends = Bag(PHRASE_SLOTS, int(bag_rows.max()), config.phrases_dim), {}
    if keeps_old:
        bag.weight[: len(old.weight)] = old.weight
    for name, head in named_heads.items():
        own, is_exclusive, known = chosen[name], name == "category", known_rows(truth[name])
        if not len(own):
            continue
        examples, known_truth = Examples(has[known], slots // SLOTS), truth[name][known]
        shown = progress("Fitting phrases", quiet, iterable=own, leave=False)
        fitted = np.array([examples.fit(known_truth[:, label]) for label in shown])  # (labels, 2, phrases + 1)
        # Categories compete, so the rare ones are blended too, with how rare they are.
        blended = np.arange(known_truth.shape[1]) if is_exclusive else own
        intercepts = np.tile(logit((known_truth.sum(0) + 1.0) / (len(known_truth) + 2))[:, None], 2)
        intercepts[own] = fitted[:, :, -1]

        shares = USUAL_SHARES
        if outputs:
            scores = np.tile(intercepts, (held_out.shape[0], 1, 1))
            scores[:, own] += np.stack([held_out @ weights[:, :-1].T for weights in fitted], 1)
            logits = np.dstack([outputs[f"{name}_logits"], scores])[:, blended]
            blends[name] = Blend(blended, logits, held_out_truth[name][:, blended], is_exclusive)
            shares = blends[name].shares(np.ones(len(logits), bool))
        columns, free = free[: len(own)], free[len(own) :]
        bag.weight[bag_rows[slots, None], columns] = torch.tensor(shares[1:] @ fitted[:, :, :-1]).T.float()
        blend(head, blended, shares[0], intercepts[blended] @ shares[1:])
        head.weight[own, heads.phrase_columns.start + columns] = 1

    bag.rows.copy_(torch.from_numpy(bag_rows))
    model.composer.phrases = bag.to(model.device).eval()
    config.phrases_size = int(bag_rows.max())
    config.phrase_recipes = config.phrase_recipes if keeps_old else len(labelled)
    return blends


def blend(head: nn.Linear, labels: np.ndarray, share: float, shifts: np.ndarray) -> None:
    head.weight[labels] *= share
    head.bias[labels] = share * head.bias[labels] + torch.tensor(shifts).to(head.bias)

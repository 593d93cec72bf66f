"""Regressions on the exact wording for each common label, blended into the tag and category heads.

They err where the pooled vectors do not, so the blend beats both. Trained along with the heads, they overfit instead.
"""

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
from .validation import Validation
from .vocabulary import commonest_rows

MOST_PHRASES = 60_000
LEAST_EXAMPLES = 5  # with a label, and without it
MOST_RECIPES = 40_000
RECIPES_PER_CHUNK = 4096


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


@torch.no_grad()
def add_phrases(model: RecipeModel, corpus: Corpus, labels: Labels, validation: Validation, quiet: bool) -> None:
    config, heads, labelled = model.config, model.heads, labelled_rows(corpus, labels)
    if config.phrases_size:  # kept from a model that was trained on more recipes
        return
    for head in (heads.decoder, heads.tags, heads.category):
        head.weight[:, heads.phrase_columns] = 0  # their input was zero, so training never shaped them
    rows = labelled[np.linspace(0, len(labelled), min(len(labelled), MOST_RECIPES), endpoint=False, dtype=int)]
    truth, held_out_truth, room = truths(labels, rows), truths(labels, corpus.validation_rows), config.phrases_dim
    chosen = {"category": commonest_labels(truth["category"], room - len(commonest_labels(truth["tag"], room // 2)))}
    chosen["tag"] = commonest_labels(truth["tag"], room - len(chosen["category"]))
    has = slots_held(corpus, rows)
    bag_rows = commonest_rows(np.bincount(has.indices, minlength=PHRASE_SLOTS), MOST_PHRASES)
    if not (bag_rows.any() and any(map(len, chosen.values()))):
        return
    slots = np.flatnonzero(bag_rows)[np.argsort(bag_rows[bag_rows > 0])]
    has, held_out = has[:, slots], slots_held(corpus, corpus.validation_rows)[:, slots]
    outputs = validation.outputs() if validation.recipes else {}

    bag, first = Bag(PHRASE_SLOTS, len(slots), room), 0
    for name, head in (("category", heads.category), ("tag", heads.tags)):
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
        if (judged := known_rows(held_out_truth[name])).any():
            scores = np.tile(intercepts, (judged.sum(), 1, 1))
            scores[:, own] += np.stack([held_out[judged] @ weights[:, :-1].T for weights in fitted], 1)
            logits = np.dstack([outputs[f"{name}_logits"][judged], scores])[:, blended]
            shares = fit_shares(logits, held_out_truth[name][judged][:, blended], is_exclusive)
        columns = first + np.arange(len(own))
        bag.weight[1:, columns] = torch.tensor(shares[1:] @ fitted[:, :, :-1]).T.float()
        blend(head, blended, shares[0], intercepts[blended] @ shares[1:])
        head.weight[own, heads.phrase_columns.start + columns] = 1
        first += len(own)

    bag.rows.copy_(torch.from_numpy(bag_rows))
    model.composer.phrases = bag.to(model.device).eval()
    config.phrases_size, config.phrase_recipes = len(slots), len(labelled)


def blend(head: nn.Linear, labels: np.ndarray, share: float, shifts: np.ndarray) -> None:
    head.weight[labels] *= share
    head.bias[labels] = share * head.bias[labels] + torch.tensor(shifts).to(head.bias)

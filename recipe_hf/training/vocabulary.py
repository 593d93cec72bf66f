"""Which n-grams get a row in a bag: the most frequent in the training recipes."""

import numpy as np

from ..model.ngrams import SLOTS, SLOTS_PER_TOKEN, ngram_slots
from .corpus import Corpus

MOST_ROWS = 24_000
LEAST_USES = 2  # a vector for one line would only memorise it
SEGMENTS_PER_CHUNK = 1 << 16


def commonest_rows(counts: np.ndarray, most: int, kept: np.ndarray | None = None) -> np.ndarray:
    """The row of each slot, or 0. Rows in `kept` stay, and new ones follow them."""
    rows = np.zeros(len(counts), np.int32) if kept is None else kept.copy()
    slots = np.flatnonzero((counts >= LEAST_USES) & (rows == 0))
    new = slots[np.argsort(-counts[slots], kind="stable")[:most]]
    rows[new] = rows.max() + 1 + np.arange(len(new))
    return rows


def choose_bag_rows(corpus: Corpus, lesson_count: int, kept: np.ndarray | None) -> np.ndarray:
    used = np.concatenate([corpus.uses("line", corpus.training_rows), np.arange(lesson_count).repeat(LEAST_USES)])
    segments, uses = np.unique(used, return_counts=True)
    counts = np.zeros(SLOTS)
    for start in range(0, len(segments), SEGMENTS_PER_CHUNK):
        part = slice(start, start + SEGMENTS_PER_CHUNK)
        ids, lengths = corpus.tokens("line", segments[part])
        slots = ngram_slots(ids, lengths).ravel()
        counts += np.bincount(slots, uses[part].repeat(SLOTS_PER_TOKEN * lengths), SLOTS)
    return commonest_rows(counts, MOST_ROWS, kept)

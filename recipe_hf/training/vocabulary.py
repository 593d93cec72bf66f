"""Which tokens and token pairs get a row in a bag: the most frequent in the training recipes."""

import numpy as np
import torch
from scipy import sparse

from ..model.bags import PAIR_SLOTS, ngram_slots
from ..model.tables import starts_of
from .corpus import Corpus

MOST_ROWS = 24_000
LEAST_USES = 2  # a vector for one line would only memorise it
SEGMENTS_PER_CHUNK = 1 << 16


def segment_slots(corpus: Corpus, role: str, segments: np.ndarray, vocab_size: int) -> sparse.csr_array:
    """(segments, slots): how often each segment has each n-gram."""
    ids, lengths = corpus.tokens(role, segments)
    slots = ngram_slots(torch.from_numpy(ids), torch.from_numpy(starts_of(lengths)), vocab_size).numpy().ravel()
    ends = np.concatenate([[0], 2 * np.cumsum(lengths)])
    return sparse.csr_array((np.ones(len(slots), np.float32), slots, ends), (len(segments), vocab_size + PAIR_SLOTS))


def slot_counts(corpus: Corpus, role: str, rows: np.ndarray, vocab_size: int) -> sparse.csr_array:
    """(recipes, slots)"""
    segments, numbers = np.unique(corpus.uses(role, rows), return_inverse=True)
    ends = np.concatenate([[0], np.cumsum(corpus.arrays[f"{role}_counts"][rows])])
    uses = sparse.csr_array((np.ones(len(numbers), np.float32), numbers, ends), (len(rows), len(segments)))
    return uses @ segment_slots(corpus, role, segments, vocab_size)


def commonest_rows(counts: np.ndarray, most: int, least: int, kept: np.ndarray | None = None) -> np.ndarray:
    """The row of each slot, or 0. Rows in `kept` stay, and new ones follow them."""
    rows = np.zeros(len(counts), np.int32) if kept is None else kept.copy()
    counts = counts * (rows == 0)
    new = np.argsort(-counts, kind="stable")[: min(most, (counts >= least).sum())]
    rows[new] = rows.max() + 1 + np.arange(len(new))
    return rows


def choose_bag_rows(corpus: Corpus, lesson_count: int, vocab_size: int, kept: np.ndarray | None) -> np.ndarray:
    used = np.concatenate([corpus.uses("line", corpus.training_rows), np.arange(lesson_count).repeat(LEAST_USES)])
    segments, uses = np.unique(used, return_counts=True)
    counts = np.zeros(vocab_size + PAIR_SLOTS)
    for start in range(0, len(segments), SEGMENTS_PER_CHUNK):
        part = slice(start, start + SEGMENTS_PER_CHUNK)
        counts += uses[part] @ segment_slots(corpus, "line", segments[part], vocab_size)
    return commonest_rows(counts, MOST_ROWS, LEAST_USES, kept)

"""Which tokens and token pairs get a learned vector: the most frequent in the training recipes."""

import numpy as np
import torch

from ..model.bags import PAIR_SLOTS, ngram_slots
from ..model.tables import ROLES, Table, starts_of
from .corpus import Corpus

MOST_ROWS = {"title": 16_000, "line": 24_000, "step": 32_000}
LEAST_SEGMENTS = {"title": 2, "line": 2, "step": 3}  # a vector for one segment would only memorise it
SEGMENTS_PER_CHUNK = 1 << 16


def choose_bag_rows(corpus: Corpus, lesson_count: int, vocab_size: int, kept: Table) -> Table:
    """For each role, the row of each slot. Rows in `kept` stay, and new ones follow them."""
    chosen = {}
    for role in ROLES:
        segments = corpus.uses(role, corpus.training_rows)
        if role == "line":
            segments = np.concatenate([segments, np.arange(lesson_count).repeat(LEAST_SEGMENTS[role])])
        segments, uses = np.unique(segments, return_counts=True)
        counts = np.zeros(vocab_size + PAIR_SLOTS)
        for start in range(0, len(segments), SEGMENTS_PER_CHUNK):
            part = slice(start, start + SEGMENTS_PER_CHUNK)
            ids, lengths = corpus.tokens(role, segments[part])
            slots = ngram_slots(torch.from_numpy(ids), torch.from_numpy(starts_of(lengths)), vocab_size).numpy()
            counts += np.bincount(slots.ravel(), uses[part].repeat(2 * lengths), len(counts))
        rows = kept[role].copy() if role in kept else np.zeros(len(counts), np.int32)
        counts[rows > 0] = 0
        new = np.argsort(-counts, kind="stable")[: min(MOST_ROWS[role], (counts >= LEAST_SEGMENTS[role]).sum())]
        rows[new] = rows.max() + 1 + np.arange(len(new))
        chosen[role] = rows
    return chosen

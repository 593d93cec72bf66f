"""Tokens and token pairs, hashed into slots. They hold the exact wording, which a pooled vector blurs."""

import numpy as np

from .tables import ROLES, Table, spans, starts_of

SLOTS_PER_TOKEN = 2
SLOTS = 1 << 19
PHRASE_SLOTS = len(ROLES) * SLOTS  # each role has its own
MIXER = np.uint64(0x9E3779B97F4A7C15)


def ngram_slots(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(tokens, 2): the slot of each token, and of its pair with the token before it in the same segment."""
    is_first = spans(np.zeros_like(lengths), lengths) == 0
    before = np.stack([np.zeros_like(ids), np.where(is_first, 1, np.roll(ids, 1) + 2)], 1)
    hashes = (before.astype(np.uint64) << 32 | ids.astype(np.uint64)[:, None]) * MIXER
    return (((hashes ^ hashes >> 32) * MIXER >> 32) % SLOTS).astype(np.int64)


def phrases_of(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Each recipe's distinct slots, end to end, and their counts."""
    keys = []
    for number, role in enumerate(ROLES):
        lengths, segments = table[f"{role}_lengths"], table[f"{role}_segments"]
        slots = ngram_slots(table[f"{role}_ids"], lengths)[spans(starts_of(lengths)[segments], lengths[segments])]
        firsts = np.repeat(table[f"{role}_recipes"] * PHRASE_SLOTS + number * SLOTS, lengths[segments])
        keys.append((firsts[:, None] + slots).ravel())
    ordered = np.sort(np.concatenate(keys))
    recipes, slots = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], PHRASE_SLOTS)
    return slots, np.bincount(recipes, minlength=len(table["servings"]))


def with_ngrams(table: Table, phrases: bool = True) -> Table:
    """The model's inputs. Only a model that has phrases reads `phrase_slots` and `phrase_counts`."""
    added = {"line_slots": ngram_slots(table["line_ids"], table["line_lengths"]).ravel()}
    if phrases:
        added["phrase_slots"], added["phrase_counts"] = phrases_of(table)
    return table | added

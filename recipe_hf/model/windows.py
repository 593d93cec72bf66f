"""Segments as the padded blocks that a transformer takes: long ones in several windows, and like lengths together."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .tables import spans, starts_of

CPU_BLOCK_TOKENS = 1024  # a block's activations stay in the processor's cache
GPU_BLOCK_TOKENS = 65536
# One more call of the transformer costs as much as this share of a full block, so less padding is not worth a call.
CALL_COST = 1 / 16
ROW_MULTIPLE = 16  # oneDNN compiles and keeps a kernel for each count of tokens, so counts are rounded up to this
MOST_TOKENS_IN_A_ROW = 320  # attention grows with the square, and past this costs more than padding does


class Row(NamedTuple):
    """Windows end to end. Each array is (tokens,)."""

    input_ids: np.ndarray
    position_ids: np.ndarray
    windows: np.ndarray
    segments: np.ndarray
    shares: np.ndarray  # a segment's vector is the sum of its tokens' states, by these weights


class Block(NamedTuple):
    input_ids: np.ndarray  # (windows, tokens)
    attention_mask: np.ndarray  # (windows, tokens)
    segments: np.ndarray  # (windows,)
    shares: np.ndarray  # (windows,) a segment's vector is the sum of its windows' means, by these weights


def blocks(ids: np.ndarray, lengths: np.ndarray, config: Any, block_tokens: int) -> Iterator[Block]:
    prefix, suffix = config.prefix_ids, config.suffix_ids
    specials = len(prefix) + len(suffix)
    counts = np.maximum(1, -(-lengths // (config.window - specials)))
    segments = np.repeat(np.arange(len(lengths)), counts)
    ranks = spans(np.zeros_like(counts), counts)
    # A long segment is cut into windows of equal size, so that none is a scrap without context.
    begins = lengths[segments] * ranks // counts[segments]
    sizes = lengths[segments] * (ranks + 1) // counts[segments] - begins
    begins += starts_of(lengths)[segments]
    shares = (np.maximum(sizes, 1) / np.maximum(lengths[segments], 1)).astype(np.float32)

    waiting = np.argsort(-sizes, kind="stable")
    while len(waiting):
        longest = int(sizes[waiting[0]])
        width = longest + specials
        room, round_count = block_tokens // max(width, 1), ROW_MULTIPLE // math.gcd(width, ROW_MULTIPLE)
        rows = waiting[: room - room % round_count or max(room, 1)]
        rows = rows[np.cumsum(longest - sizes[rows]) <= block_tokens * CALL_COST]
        waiting = waiting[len(rows) :]

        size = sizes[rows]
        input_ids = np.full((len(rows), max(width, 1)), config.pad_id, np.int64)
        input_ids[:, : len(prefix)] = prefix
        input_ids[:, len(prefix) : len(prefix) + longest][np.arange(longest) < size[:, None]] = ids[
            spans(begins[rows], size)
        ]
        input_ids[np.arange(len(rows))[:, None], len(prefix) + size[:, None] + np.arange(len(suffix))] = suffix
        mask = np.arange(input_ids.shape[1]) < np.maximum(size + specials, 1)[:, None]
        yield Block(input_ids, mask.astype(np.int64), segments[rows], shares[rows])


def one_row(parts: Iterable[Block]) -> Row:
    """The blocks without their padding, but for a last window of no weight that fills up to ROW_MULTIPLE."""
    rows, first = [], 0
    for input_ids, mask, segments, shares in parts:
        windows, places = mask.nonzero()
        weights = shares / mask.sum(1, dtype=np.float32)
        rows.append(Row(input_ids[windows, places], places, first + windows + 1, segments[windows], weights[windows]))
        first += len(mask)
    filler = -sum(len(row.shares) for row in rows) % ROW_MULTIPLE
    return Row(*(np.concatenate([*arrays, np.zeros(filler, arrays[0].dtype)]) for arrays in zip(*rows, strict=True)))

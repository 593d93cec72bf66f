"""Each vector's nearest others, by inner product."""

import numpy as np

MOST_FOR_EXACT = 100_000  # the work grows with the square
SCORES_PER_BLOCK = 1 << 24


def exact_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    step = max(SCORES_PER_BLOCK // len(vectors), 1)
    blocks = (vectors[start : start + step] @ vectors.T for start in range(0, len(vectors), step))
    return np.concatenate([np.argpartition(scores, -count)[:, -count:].copy() for scores in blocks])


def approximate_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    from usearch.index import Index

    index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
    # Threads that add at once lose links, and other ones in each run.
    index.add(np.arange(len(vectors)), vectors, threads=1)
    found = index.search(vectors, count)
    is_found = np.arange(count) < found.counts[:, None]  # type: ignore[union-attr]
    return np.where(is_found, found.keys.astype(np.int64), np.arange(len(vectors))[:, None])


def neighbour_pairs(vectors: np.ndarray, count: int) -> np.ndarray:
    """(pairs, 2), the lower row first: all pairs in which one is among the `count` nearest to the other."""
    if len(vectors) < 2:
        return np.zeros((0, 2), np.int64)
    find = exact_neighbours if len(vectors) <= MOST_FOR_EXACT else approximate_neighbours
    others = find(vectors, min(count + 1, len(vectors)))
    rows = np.arange(len(vectors))[:, None]
    codes = np.unique((np.minimum(rows, others) * len(vectors) + np.maximum(rows, others))[rows != others])
    return np.stack(np.divmod(codes, len(vectors)), 1)

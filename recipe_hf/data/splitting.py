"""A validation split that keeps near-duplicate recipes on one side."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

BANDS, BAND_WIDTH = 16, 4
LEAST_OVERLAP = 0.7  # Jaccard, of ingredient lines without their amounts
VALIDATION_SHARE = 0.1
MOST_VALIDATION_RECIPES = 2500


def first_of_equals(keys: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse]


def near_duplicate_groups(lines: np.ndarray, line_counts: np.ndarray, titles: np.ndarray) -> np.ndarray:
    """A group number for each recipe. Recipes are linked by most of their lines (MinHash), or by their title.

    `lines` numbers the ingredient lines of all recipes, end to end; every recipe has one. A title of -1 is none.
    """
    random = np.random.default_rng(0)
    count, starts = len(line_counts), np.cumsum(line_counts) - line_counts
    signatures = np.empty((count, BANDS * BAND_WIDTH), np.uint32)
    for column in signatures.T:
        column[:] = np.minimum.reduceat(random.integers(1 << 32, size=lines.max() + 1, dtype=np.uint32)[lines], starts)

    recipes = np.arange(count)
    links = [np.where(titles >= 0, first_of_equals(titles), recipes)]
    mixers = random.integers(1 << 63, size=BAND_WIDTH, dtype=np.uint64)
    for band in np.split(signatures, BANDS, axis=1):
        # Each is compared with the first of its bucket only, so a bucket of any size takes linear time.
        firsts = first_of_equals((band * mixers).sum(1))
        links.append(np.where((signatures == signatures[firsts]).mean(1) >= LEAST_OVERLAP, firsts, recipes))
    ends = (np.tile(recipes, len(links)), np.concatenate(links))
    return connected_components(coo_array((np.ones(len(ends[0]), bool), ends), shape=(count, count)), False)[1]


def choose_validation(groups: np.ndarray, seed: int) -> np.ndarray:
    """True for the recipes held out: whole groups, and large ones only where the small ones do not suffice."""
    wanted = min(round(VALIDATION_SHARE * len(groups)), MOST_VALIDATION_RECIPES)
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(sizes[order].clip(min=max(2, wanted // 20)), kind="stable")]
    return np.isin(groups, order[np.cumsum(sizes[order]) <= wanted])

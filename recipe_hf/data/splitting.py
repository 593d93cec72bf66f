"""A validation split that keeps near-duplicate recipes on one side."""

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

BANDS, BAND_WIDTH = 32, 3  # MinHash only proposes pairs; it misses about one in a million at the least overlap
LEAST_OVERLAP = 0.7  # Jaccard, of ingredient lines without their amounts
VALIDATION_SHARE = 0.1
MOST_VALIDATION_RECIPES = 2500


def first_of_equals(keys: np.ndarray) -> np.ndarray:
    """By hashing, since sorting grows faster than the corpus. Values are numbered as they first appear."""
    numbers = pa.array(keys).dictionary_encode().indices.to_numpy()
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))[numbers]


def near_duplicate_groups(lines: np.ndarray, line_counts: np.ndarray, titles: np.ndarray) -> np.ndarray:
    """A group number for each recipe. Recipes are linked by most of their lines, or by their title.

    `lines` numbers the ingredient lines of all recipes, end to end; every recipe has one. A title of -1 is none.
    """
    random = np.random.default_rng(0)
    count, starts = len(line_counts), np.cumsum(line_counts) - line_counts
    recipes = np.arange(count)
    holds = csr_array((np.ones(len(lines), bool), (np.repeat(recipes, line_counts), lines)))
    sizes = holds.sum(1)
    relatives = np.where(titles >= 0, first_of_equals(titles), recipes)  # for each, a recipe of its group
    links = [(recipes, relatives.copy())]
    scrambled = random.integers(1 << 32, size=lines.max() + 1, dtype=np.uint32)[lines]
    for factors in random.integers(1 << 32, size=(BANDS, BAND_WIDTH), dtype=np.uint32) | 1:
        buckets = np.sum([np.minimum.reduceat(scrambled * each, starts) * np.uint64(each) for each in factors], 0)
        # Each is compared with the first of its bucket only, so a bucket of any size takes linear time.
        firsts = first_of_equals(buckets)
        others = np.flatnonzero(relatives[firsts] != relatives)
        shared = holds[others].multiply(holds[firsts[others]]).sum(1)
        alike = others[shared >= LEAST_OVERLAP * (sizes[others] + sizes[firsts[others]] - shared)]
        relatives[alike] = relatives[firsts[alike]]
        links.append((alike, firsts[alike]))
    ends = np.hstack(links)
    return connected_components(coo_array((np.ones(ends.shape[1], bool), ends), shape=(count, count)), False)[1]


def choose_validation(groups: np.ndarray, seed: int) -> np.ndarray:
    """True for the recipes held out: whole groups, and large ones only where the small ones do not suffice."""
    wanted = min(round(VALIDATION_SHARE * len(groups)), MOST_VALIDATION_RECIPES)
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(sizes[order].clip(min=max(2, wanted // 20)), kind="stable")]
    return np.isin(groups, order[np.cumsum(sizes[order]) <= wanted])

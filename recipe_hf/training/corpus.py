"""All recipes of a run as one table in the layout of a batch: its split, its n-grams, and batches cut from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ..model.batching import ROLES, SLOTS_PER_TOKEN, Table, build_table, ngram_slots, serialize, spans, starts_of
from .processes import progress

# --- A validation split that keeps near-duplicate recipes on one side.

BANDS, BAND_WIDTH = 32, 3  # MinHash only proposes pairs; it misses about one in a million at the least overlap
MIN_OVERLAP = 0.7  # Jaccard, of ingredient lines without their amounts
VALIDATION_SHARE = 0.1
MAX_VALIDATION_RECIPES = 2500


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
        alike = others[shared >= MIN_OVERLAP * (sizes[others] + sizes[firsts[others]] - shared)]
        relatives[alike] = relatives[firsts[alike]]
        links.append((alike, firsts[alike]))
    ends = np.hstack(links)
    return connected_components(coo_array((np.ones(ends.shape[1], bool), ends), shape=(count, count)), False)[1]


def choose_validation(groups: np.ndarray, seed: int) -> np.ndarray:
    """True for the recipes held out: whole groups, and large ones only where the small ones do not suffice."""
    wanted = min(round(VALIDATION_SHARE * len(groups)), MAX_VALIDATION_RECIPES)
    sizes = np.bincount(groups)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(sizes[order].clip(min=max(2, wanted // 20)), kind="stable")]
    return np.isin(groups, order[np.cumsum(sizes[order]) <= wanted])


# --- The table, which model/batching.py describes.

TEXT_COLUMNS = ["title", "ingredients", "steps", "servings"]
NO_SEGMENTS = np.zeros(0, np.int64)


def build_corpus(
    records: pa.Table, training_count: int | None, tokenizer: Any, example_texts: Sequence[str], seed: int, quiet: bool
) -> Table:
    """Rows past `training_count` are the validation recipes. With None, a split is chosen."""
    recipes = (recipe for batch in records.select(TEXT_COLUMNS).to_batches() for recipe in batch.to_pylist())
    shown = progress("Serializing", quiet, iterable=recipes, total=len(records), unit=" recipes", leave=False)
    table = build_table(map(serialize, shown), tokenizer, example_texts)
    for role in ROLES:
        table[f"{role}_counts"] = np.bincount(table.pop(f"{role}_recipes"), minlength=len(records))
    if training_count is not None:
        held_out = np.arange(len(records)) >= training_count
    else:
        titles = pc.utf8_lower(records["title"]).combine_chunks().dictionary_encode().indices.fill_null(-1)
        groups = near_duplicate_groups(table["line_segments"], table["line_counts"], titles.to_numpy())
        held_out = choose_validation(groups, seed)
    return table | {"training_rows": np.flatnonzero(~held_out), "validation_rows": np.flatnonzero(held_out)}


class Corpus:
    def __init__(self, arrays: Table) -> None:
        self.arrays = arrays
        self.training_rows, self.validation_rows = arrays["training_rows"], arrays["validation_rows"]
        self.first_uses = {role: starts_of(arrays[f"{role}_counts"]) for role in ROLES}
        self.first_tokens = {role: starts_of(arrays[f"{role}_lengths"]) for role in ROLES}

    def __len__(self) -> int:
        return len(self.arrays["servings"])

    def tokens(self, role: str, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = self.arrays[f"{role}_lengths"][segments]
        return self.arrays[f"{role}_ids"][spans(self.first_tokens[role][segments], lengths)], lengths

    def uses(self, role: str, rows: np.ndarray) -> np.ndarray:
        """The segments of these recipes, end to end."""
        return self.arrays[f"{role}_segments"][spans(self.first_uses[role][rows], self.arrays[f"{role}_counts"][rows])]

    def take(
        self,
        rows: np.ndarray,
        cached: Mapping[str, Any],
        examples: np.ndarray = NO_SEGMENTS,
        shown: Mapping[str, np.ndarray] | None = None,
    ) -> Table:
        """A batch. It has `{role}_vectors` for the roles in `cached`, and hides a role where `shown` is False."""
        arrays = self.arrays
        batch = {"servings": arrays["servings"][rows], "minutes": arrays["minutes"][rows]}
        for role in ROLES:
            counts = arrays[f"{role}_counts"][rows]
            if shown and role in shown:
                counts = counts * shown[role]
            places = spans(self.first_uses[role][rows], counts)
            wanted = np.concatenate([arrays[f"{role}_segments"][places], examples if role == "line" else NO_SEGMENTS])
            segments, numbers = np.unique(wanted, return_inverse=True)
            batch[f"{role}_ids"], batch[f"{role}_lengths"] = self.tokens(role, segments)
            batch[f"{role}_segments"] = numbers[: len(places)]
            batch[f"{role}_recipes"] = np.repeat(np.arange(len(rows)), counts)
            if role in cached:
                batch[f"{role}_vectors"] = cached[role].take(segments)
            if role == "line":
                batch["line_amounts"], batch["line_kinds"] = (
                    arrays["line_amounts"][places],
                    arrays["line_kinds"][places],
                )
                batch["food_segments"] = numbers[len(places) :]
        if shown and "step" in shown:
            batch["minutes"] = batch["minutes"] * shown["step"]
        return batch


# --- Which n-grams get a row in a bag: the most frequent in the training recipes.

MAX_ROWS = 24_000
MIN_USES = 2  # a vector for one line would only memorise it
SEGMENTS_PER_CHUNK = 1 << 16


def commonest_rows(counts: np.ndarray, limit: int, kept: np.ndarray | None = None) -> np.ndarray:
    """The row of each slot, or 0. Rows in `kept` stay, and new ones follow them."""
    rows = np.zeros(len(counts), np.int32) if kept is None else kept.copy()
    slots = np.flatnonzero((counts >= MIN_USES) & (rows == 0))
    new = slots[np.argsort(-counts[slots], kind="stable")[:limit]]
    rows[new] = rows.max() + 1 + np.arange(len(new))
    return rows


def choose_bag_rows(corpus: Corpus, example_count: int, kept: np.ndarray) -> np.ndarray:
    used = np.concatenate([corpus.uses("line", corpus.training_rows), np.arange(example_count).repeat(MIN_USES)])
    segments, uses = np.unique(used, return_counts=True)
    counts = np.zeros(len(kept))
    for start in range(0, len(segments), SEGMENTS_PER_CHUNK):
        part = slice(start, start + SEGMENTS_PER_CHUNK)
        ids, lengths = corpus.tokens("line", segments[part])
        slots = ngram_slots(ids, lengths, len(kept)).ravel()
        counts += np.bincount(slots, uses[part].repeat(SLOTS_PER_TOKEN * lengths), len(kept))
    return commonest_rows(counts, MAX_ROWS, kept)

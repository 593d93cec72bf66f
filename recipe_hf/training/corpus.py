"""All recipes of a run as one table in the layout of model/tables.py, from which batches are cut."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.splitting import choose_validation, near_duplicate_groups
from ..model.serializing import serialize
from ..model.tables import ROLES, Table, build_table, spans, starts_of
from .processes import progress

TEXT_COLUMNS = ["title", "ingredients", "steps", "servings"]
NO_SEGMENTS = np.zeros(0, np.int64)


def build_corpus(
    records: pa.Table, training_count: int, tokenizer: Any, lesson_texts: Sequence[str], seed: int, quiet: bool
) -> Table:
    """Rows past `training_count` are the user's validation recipes. Without any, a split is chosen."""
    recipes = (recipe for batch in records.select(TEXT_COLUMNS).to_batches() for recipe in batch.to_pylist())
    shown = progress("Serializing", quiet, iterable=recipes, total=len(records), unit=" recipes", leave=False)
    table = build_table(map(serialize, shown), tokenizer, lesson_texts)
    for role in ROLES:
        table[f"{role}_counts"] = np.bincount(table.pop(f"{role}_recipes"), minlength=len(records))
    held_out = np.arange(len(records)) >= training_count
    if not held_out.any():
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
        lessons: np.ndarray = NO_SEGMENTS,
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
            wanted = np.concatenate([arrays[f"{role}_segments"][places], lessons if role == "line" else NO_SEGMENTS])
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
                batch["lesson_segments"] = numbers[len(places) :]
        if shown and "step" in shown:
            batch["minutes"] = batch["minutes"] * shown["step"]
        return batch

"""The labels of a corpus, as arrays. Names come from the training rows only."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..model.records import Recipe
from ..model.tables import Table, spans, starts_of
from .channels import CORE, impossible_values


class Masked(NamedTuple):
    row: int
    nutriment: str
    value: float
    reason: str


def numbered(values: pa.Array, in_training: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The sorted names that training rows use, and each value's number among them, or -1."""
    names = sorted(pc.unique(values.filter(in_training).drop_null()).to_pylist())
    return names, pc.index_in(values, pa.array(names, pa.string())).fill_null(-1).to_numpy().astype(np.int64)


def nutriment_columns(records: pa.Table) -> Table:
    """By sorted name: a value for each recipe, or NaN."""
    pairs = records["nutriments"].combine_chunks()
    owners = np.repeat(np.arange(len(records)), np.diff(pairs.offsets.to_numpy()))
    names, numbers = numbered(pairs.keys, np.ones(len(owners), bool))
    values = np.full((len(names), len(records)), np.nan, np.float32)
    values[numbers, owners] = pairs.items.to_numpy(zero_copy_only=False)
    return dict(zip(names, values, strict=True))


class Labels:
    def __init__(self, records: pa.Table, training_rows: np.ndarray, basis: str, false_zeros: np.ndarray) -> None:
        count = len(records)
        in_training = np.zeros(count, bool)
        in_training[training_rows] = True
        self.category_names, self.categories = numbered(records["category"].combine_chunks(), in_training)

        tags = records["tags"].combine_chunks()
        self.tags_known = tags.is_valid().to_numpy(zero_copy_only=False)
        self.tag_counts = tags.value_lengths().fill_null(0).to_numpy().astype(np.int64)
        self.first_tags = starts_of(self.tag_counts)
        self.tag_names, self.tags = numbered(tags.flatten(), np.repeat(in_training, self.tag_counts))

        stated = nutriment_columns(records)
        columns = {name: values for name, values in stated.items() if not np.isnan(values[training_rows]).all()}
        self.masked: list[Masked] = []

        def mask(broken: list[tuple[str, np.ndarray, str]]) -> None:
            for name, rows, reason in broken:
                self.masked += [Masked(row, name, float(columns[name][row]), reason) for row in rows.tolist()]
            for name, rows, _ in broken:
                columns[name][rows] = np.nan

        zeros = {name: false_zeros[false_zeros[:, 0] == place, 1] for place, name in enumerate(stated)}
        mask([(name, zeros[name], "0 stands for not given") for name in columns])
        mask(impossible_values(columns, basis))  # second, or a false 0 of calories would take true macros with it
        self.nutriments = {name: columns[name] for name in dict.fromkeys([*CORE, *columns]) if name in columns}
        self.unknown = np.full(count, np.nan, np.float32)

    def without_masked(self, recipes: list[Recipe], rows: np.ndarray) -> list[Recipe]:
        """The records of `rows`. Labels that are not trained on are not scored against either."""
        masked = {(each.row, each.nutriment) for each in self.masked}
        return [
            {**recipe, "nutriments": {k: v for k, v in (recipe["nutriments"] or {}).items() if (row, k) not in masked}}
            for row, recipe in zip(rows.tolist(), recipes, strict=True)
        ]

    def nutriments_of(self, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
        return np.stack([self.nutriments.get(name, self.unknown)[rows] for name in names], 1)

    def take(self, rows: np.ndarray, channels: Sequence[str]) -> Table:
        """In the form that model/objectives.py describes."""
        tags = np.zeros((len(rows), len(self.tag_names) + 1), np.float32)
        counts = self.tag_counts[rows]
        tags[np.repeat(np.arange(len(rows)), counts), self.tags[spans(self.first_tags[rows], counts)]] = 1
        tags[~self.tags_known[rows]] = np.nan
        return {
            "nutriment_labels": self.nutriments_of(rows, channels),
            "tag_labels": tags[:, :-1],
            "category_labels": self.categories[rows],
        }

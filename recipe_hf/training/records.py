"""The recipes of a run, read once into a memory-mapped Arrow file."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..data.reading import RecipeReader
from ..files import whole_file
from ..model.errors import RecipeError
from ..model.records import Recipe, has_text
from .processes import progress, say

ROWS_PER_BATCH = 2048
TEXTS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "id": pa.string(),  # as JSON, since ids are numbers or texts
        "title": pa.string(),
        "ingredients": TEXTS,
        "steps": TEXTS,
        "servings": pa.float64(),
        "nutriments": pa.map_(pa.string(), pa.float64()),
        "tags": TEXTS,
        "category": pa.string(),
        "place": pa.string(),
    }
)


class RecordFacts(NamedTuple):
    counts: dict[str, int]  # by flag, in the order of the rows
    fingerprints: dict[str, str]  # by flag
    basis: str | None  # None where no recipe has nutriments


class Spellings:
    """Names that differ only in letter case are one label, spelled as first met. Tags arrive in lower case."""

    def __init__(self) -> None:
        self.categories: dict[str, str] = {}
        self.nutriments: dict[str, str] = {}

    def unify(self, row: dict[str, Any]) -> dict[str, Any]:
        if category := row["category"]:
            row["category"] = self.categories.setdefault(category.casefold(), category)
        if amounts := row["nutriments"]:
            row["nutriments"] = {self.nutriments.setdefault(name.casefold(), name): amounts[name] for name in amounts}
        return row


def write_records(path: Path, readers: Mapping[str, RecipeReader], quiet: bool) -> RecordFacts:
    counts, fingerprints, spellings = {}, {}, Spellings()
    with whole_file(path) as partial, pa.ipc.new_file(str(partial), SCHEMA) as writer:
        for flag, reader in readers.items():
            digest, skipped, counts[flag] = hashlib.sha256(), list[str](), 0
            rows = map(spellings.unify, rows_with_text(reader, skipped, quiet))
            while batch := list(islice(rows, ROWS_PER_BATCH)):
                arrow = pa.RecordBatch.from_pylist(batch, SCHEMA)
                digest.update(arrow.drop_columns("place").serialize())
                writer.write_batch(arrow)
                counts[flag] += len(batch)
            say(reader.summary())
            if not counts[flag]:
                raise RecipeError(f"{flag} {reader.sources[0].name if reader.sources else ''} has no recipe with text.")
            if skipped:
                say(f"Rows skipped for having no text: {len(skipped)} ({'; '.join(skipped[:5])})")
            fingerprints[flag] = f"{digest.hexdigest()} {reader.basis}"
    bases = {reader.basis for reader in readers.values()} - {None}
    if len(bases) > 1:
        raise RecipeError("--train_file and --validation_file mix nutriments per serving and per 100 g.")
    return RecordFacts(counts, fingerprints, bases.pop() if bases else None)


def rows_with_text(reader: RecipeReader, skipped: list[str], quiet: bool) -> Iterator[dict[str, Any]]:
    for recipe in progress("Reading", quiet, iterable=reader, unit=" recipes", leave=False, delay=1):
        if has_text(recipe):
            yield {**recipe, "id": json.dumps(recipe["id"]), "place": reader.place}
        else:
            skipped.append(reader.place)


def map_records(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def recipes_at(records: pa.Table, rows: np.ndarray) -> list[Recipe]:
    """The records, each with its `place`. A slice apiece, since `take` would copy every column whole."""
    recipes = [records.slice(row, 1).to_pylist(maps_as_pydicts="strict")[0] for row in rows.tolist()]
    return [{**recipe, "id": json.loads(recipe["id"])} for recipe in recipes]  # type: ignore[typeddict-item]

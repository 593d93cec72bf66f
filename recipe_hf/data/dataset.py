"""Records as a `datasets.Dataset`."""

import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, DatasetInfo
from datasets.table import InMemoryTable
from tqdm.auto import tqdm

from ..files import atomic_write
from ..model.records import Recipe, RecipeError, has_text
from .options import ReadOptions
from .reading import RecipeReader

ROWS_PER_BATCH = 2048
TEXTS = pa.list_(pa.string())
# As rows are streamed, before the types of the ids and the names of the nutriments are known.
STREAMED = {
    "id": pa.string(),  # as JSON
    "title": pa.string(),
    "ingredients": TEXTS,
    "steps": TEXTS,
    "servings": pa.float64(),
    "nutriments": pa.map_(pa.string(), pa.float64()),
    "tags": TEXTS,
    "category": pa.string(),
}
TARGET_TYPES = {"category": pa.string(), "number": pa.float64(), "tags": TEXTS}


def load_recipes(
    sources: Any,
    options: ReadOptions | None = None,
    *,
    cache_file: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Dataset:
    """A row for each recipe that has text: its record, and its `source`, which is its file and row.

    `sources` are paths, Hub data sets, dicts, pasted texts, DataFrames or Datasets. `settings` are the fields of
    `ReadOptions`, such as `targets={"cuisine": "category"}`. The rows are in memory, or mapped from `cache_file`.
    Unless `quiet`, standard error says what was understood.
    """
    options = replace(options or ReadOptions(), **settings)
    options = replace(options, targets=target_kinds(sources) | dict(options.targets))
    reader, buffer = RecipeReader(sources, options), pa.BufferOutputStream()
    with atomic_write(cache_file, reader.files) if cache_file else nullcontext(buffer) as sink:
        digest = write_rows(reader, str(sink) if cache_file else sink, quiet)
    return open_recipes(cache_file or buffer.getvalue(), digest)


def write_rows(reader: RecipeReader, sink: Any, quiet: bool) -> str:
    """Returns the digest of the records."""
    targets = pa.struct({name: TARGET_TYPES[kind] for name, kind in reader.options.targets.items()})
    described = {"basis": pa.string(), "source": pa.string()}
    schema = pa.schema(STREAMED | ({"targets": targets} if len(targets) else {}) | described)
    digest, skipped, spellings = hashlib.sha256(), list[str](), dict[str, str]()

    def rows() -> Iterator[dict[str, Any]]:
        for recipe in tqdm(reader, "Reading", unit=" recipes", leave=False, delay=1, disable=quiet or None):
            if not has_text(recipe):
                skipped.append(reader.place)
                continue
            amounts = recipe["nutriments"]  # names that differ only in letter case are one
            amounts = amounts and {spellings.setdefault(name.casefold(), name): amounts[name] for name in amounts}
            yield {**recipe, "id": json.dumps(recipe["id"]), "nutriments": amounts, "source": reader.place}

    with pa.ipc.new_file(sink, schema) as writer:
        for batch in batched(rows(), ROWS_PER_BATCH, strict=False):
            arrow = pa.RecordBatch.from_pylist(list(batch), schema)
            digest.update(arrow.drop_columns(list(described)).serialize())
            writer.write_batch(arrow)
    if not quiet:
        print(reader.summary(), file=sys.stderr)
    if len(skipped) == reader.findings.recipes:
        raise RecipeError(f"{reader.sources[0].name if reader.sources else 'The list'} has no recipe with text.")
    if skipped:
        print(f"Rows skipped for having no text: {len(skipped)} ({'; '.join(skipped[:5])})", file=sys.stderr)
    return digest.hexdigest()


def as_struct(column: pa.ChunkedArray) -> pa.Array:
    """`datasets` has no type for maps. Here each name is a field."""
    pairs = column.combine_chunks()
    names = pairs.keys.dictionary_encode()
    values = np.full((len(names.dictionary), len(pairs)), np.nan)
    owners = np.repeat(np.arange(len(pairs)), np.diff(pairs.offsets.to_numpy()))
    values[names.indices.to_numpy(), owners] = pairs.items.to_numpy(zero_copy_only=False)
    fields = [pa.array(each, from_pandas=True) for each in values]
    if not fields:
        return pa.nulls(len(pairs))
    return pa.StructArray.from_arrays(fields, names.dictionary.to_pylist(), mask=pairs.is_null())


def open_recipes(written: Any, digest: str) -> Dataset:
    """The rows of `write_rows`, from a file or a buffer. Their texts are not copied."""
    table = pa.ipc.open_file(written if isinstance(written, pa.Buffer) else pa.memory_map(str(written))).read_all()
    ids = list(map(json.loads, table["id"].to_pylist()))
    if any(isinstance(each, str) or not -(2**63) <= (each or 0) < 2**63 for each in ids):
        ids = [each if each is None else str(each) for each in ids]
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns |= {"id": pa.array(ids), "nutriments": as_struct(table["nutriments"])}
    return Dataset(InMemoryTable(pa.table(columns)), DatasetInfo(description=digest), fingerprint=digest)


def target_kinds(recipes: Any) -> dict[str, str]:
    """Those that a Dataset was loaded with."""
    if not isinstance(recipes, Dataset) or not isinstance(recipes.features.get("targets"), dict):
        return {}
    kinds = {arrow: kind for kind, arrow in TARGET_TYPES.items()}
    return {each.name: kinds[each.type] for each in recipes.data.schema.field("targets").type if each.type in kinds}


class Records:
    """Recipes as one Arrow table. All but an unchanged result of `load_recipes` is read again, and so checked."""

    def __init__(self, recipes: Any, targets: Mapping[str, str] | None = None) -> None:
        # Every transform of a Dataset changes its fingerprint.
        is_loaded = isinstance(recipes, Dataset) and recipes._fingerprint == recipes.info.description
        if not is_loaded or (targets or {}).items() - target_kinds(recipes).items():
            recipes = load_recipes(recipes, quiet=True, targets=targets or {})
        self.table, self.digest, self.targets = recipes.data.table, recipes.info.description, target_kinds(recipes)
        self.basis: str | None = next(iter(pc.unique(self.table["basis"]).drop_null().to_pylist()), None)


def recipes_at(table: pa.Table, rows: np.ndarray) -> list[Recipe]:
    """A slice apiece, since `take` would copy every column whole."""
    recipes = [table.slice(row, 1).to_pylist()[0] for row in rows.tolist()]
    for recipe in recipes:
        if amounts := recipe.get("nutriments"):
            recipe["nutriments"] = {name: value for name, value in amounts.items() if value is not None}
    return recipes

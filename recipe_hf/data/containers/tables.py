"""Parquet files, `datasets` objects and DataFrames, a batch of rows at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from ...model import limits
from ...model.errors import RecipeError
from ..options import ReadOptions
from .grid import column_names
from .rows import Context, Row, seekable

BATCH_ROWS = 64


def named_classes(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [named_classes(item, names) for item in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else None


def arrow_rows(batches: Iterable[Any], features: Mapping[str, Any], name: str) -> Iterator[Row]:
    """`datasets` stores a ClassLabel as a number, and its names among the `features`."""
    inner = {
        column: feature.get("feature", feature) for column, feature in features.items() if isinstance(feature, dict)
    }
    classes = {
        column: f["names"] for column, f in inner.items() if isinstance(f, dict) and f.get("_type") == "ClassLabel"
    }
    rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
    for number, row in enumerate(rows, 1):
        for column in classes.keys() & row.keys():
            row[column] = named_classes(row[column], classes[column])
        yield f"{name}, row {number}", row, None


def parquet_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(seekable(stream), buffer_size=1 << 20, pre_buffer=False)
        described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            limits.check(group.total_byte_size // max(1, group.num_rows), limits.ROW_CHARACTERS, "bytes in a row")
        batches = file.iter_batches(BATCH_ROWS, use_threads=False)
        yield from arrow_rows(batches, described.get("info", {}).get("features", {}), name)
    except pyarrow.ArrowException as error:
        raise RecipeError(f"is not a readable Parquet file ({error})") from None


def split_to_read(splits: Mapping[str, Any], name: str, options: ReadOptions) -> str:
    split = options.split or (next(iter(splits)) if len(splits) == 1 else "train")
    if split not in splits:
        raise RecipeError(f"{name} has no split {split!r}. Give --split with one of: {', '.join(splits)}.")
    return split


def dataset_rows(dataset: Any, name: str, context: Context) -> Iterator[Row]:
    if isinstance(dataset, Mapping):
        split = split_to_read(dataset, name, context.options)
        for other in dataset:
            if other != split:
                context.pass_over(f"{name}, split {other}")
        dataset = dataset[split]
    features = dataset.features.to_dict() if dataset.features else {}
    yield from arrow_rows(dataset.with_format("arrow").iter(BATCH_ROWS), features, name)


def frame_rows(frame: Any, name: str, context: Context) -> Iterator[Row]:
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    columns = column_names(list(frame.columns), context.columns)
    for number, cells in enumerate(frame.itertuples(index=False, name=None), 1):
        yield f"{name}, row {number}", dict(zip(columns, cells, strict=True)), None

"""Rows from tables: CSV, Excel, Parquet, `datasets` objects and DataFrames."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from ..model.records import (
    MAX_BLANK_RUN,
    MAX_COLUMNS,
    MAX_ROW_CHARACTERS,
    MAX_TABLE_ROW_CHARACTERS,
    MAX_UNPACKED_IN_MEMORY_BYTES,
    TEXT_FIELDS,
    RecipeError,
    check_limit,
    is_measuring,
    key_of,
    part_named,
)
from .columns import Columns, no_text_column, rivals
from .nutriments import sections_by_basis
from .options import ReadOptions, quoted
from .values import Nutriment, basis_in, nutriment_named

# --- What every container is given, and what it yields.

Row = tuple[str, Mapping[Any, Any], str | None]  # its place, its cells by column, and any problem with its shape


class PlacedError(RecipeError):
    """Its message already names the file."""


@dataclass
class Context:
    options: ReadOptions
    columns: Columns
    pass_over: Callable[[str], None]  # told of each file, sheet or split that is not read
    is_among_others: bool = False  # the file lies in a folder or an archive, so it need not hold recipes
    archive_depth: int = 0
    archive_bytes: int = 0
    archive_files: int = 0


def as_text_stream(stream: IO[bytes], context: Context) -> IO[str]:
    encoding = context.options.encoding
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)


def lines_of(text: IO[str]) -> Iterator[str]:
    blanks = 0
    while line := text.readline(MAX_ROW_CHARACTERS + 1):
        blanks = blanks + 1 if line.isspace() else 0
        if blanks > MAX_BLANK_RUN or len(line) > MAX_ROW_CHARACTERS:
            check_limit(blanks, MAX_BLANK_RUN, "blank lines in a row")
            check_limit(len(line), MAX_ROW_CHARACTERS, "characters in a line")
        yield line


def whole_text(stream: IO[bytes], context: Context, limit: int) -> str:
    text = as_text_stream(stream, context).read(limit + 1)
    check_limit(len(text), limit, "characters in a file of this kind")
    return text


def seekable(stream: IO[bytes]) -> IO[bytes]:
    """Zip, xlsx and Parquet are read from their end, which is slow or impossible in a stream being unpacked."""
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        return stream
    copy = io.BytesIO()
    while chunk := stream.read(1 << 20):
        copy.write(chunk)
        check_limit(copy.tell(), MAX_UNPACKED_IN_MEMORY_BYTES, "bytes in a packed zip, xlsx or Parquet file")
    copy.seek(0)
    return copy


# --- Rows of cells, from CSV or a workbook, under the header that is found among them.

ROWS_TO_FIND_HEADER = 30

Cells = Sequence[Any]


def is_blank(cells: Cells) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def filled_rows(grid: Iterable[Cells]) -> Iterator[tuple[int, Cells]]:
    """Numbered as a spreadsheet shows them."""
    last = 0
    for number, cells in enumerate(grid, 1):
        check_limit(len(cells), MAX_COLUMNS, "columns")
        check_limit(number - last, MAX_BLANK_RUN, "blank rows in a row")
        if not is_blank(cells):
            last = number
            yield number, cells


def header_scores(top: Iterable[tuple[int, Cells]], columns: Columns) -> list[int]:
    return [columns.count_known(cells) for _, cells in top]


def column_names(header: Cells, columns: Columns) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = "" if cell is None else str(cell).strip()
        if name in names and columns.is_read(columns.meaning_of(name)):
            raise rivals([name, name], "the same field")
        names[f"{name} (column {position})".strip() if name in names else name] = None
    return list(names)


def names_with_units(names: list[str], cells: Cells, columns: Columns) -> list[str] | None:
    """`Energy` above `kJ` is `Energy kJ`. `None` unless `cells` are such a row of units."""
    filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell is not None and key_of(cell)}
    if any(columns.meaning_of(name) in TEXT_FIELDS for name in filled):
        return None
    units = {name: cell for name, cell in filled.items() if isinstance(columns.meaning_of(name), Nutriment)}
    measures = {name: cell for name, cell in filled.items() if is_measuring(name) and is_measuring(f"amount {cell}")}
    if not measures and not any(nutriment_named(f"{of} {cell}") for cell in units.values() for of in ("energy", "fat")):
        return None
    units |= {name: cell for name, cell in measures.items() if is_measuring(f"{name} {cell}")}
    return [f"{name} {units[name]}" if name in units and key_of(name) not in columns.chosen else name for name in names]


def names_in_two_rows(header: Cells, cells: Cells, columns: Columns) -> Cells | None:
    """`Per serving` may span `Calories` and `Fat` in the row below. `None` unless `cells` are such a second row."""
    below = {at: cell for at, cell in enumerate(cells) if not is_blank([cell])}
    targets = [columns.meaning_of(cell) if isinstance(cell, str) else None for cell in below.values()]
    named = sum(isinstance(target, Nutriment) for target in targets) + sum(map(is_measuring, below.values()))
    spanned = [at for at in below if at >= len(header) or is_blank([header[at]])]
    if not spanned or not named or 2 * named < len(below):
        return None
    names, group = [*header, *[None] * (len(cells) - len(header))], None
    for at, name in enumerate(names):
        group = group if is_blank([name]) else name
        if at in below:
            basis = basis_in(group) if nutriment_named(str(below[at])) else None
            is_food = part_named(str(below[at])) == ("name", None)
            names[at] = f"{below[at]} {basis}" if basis else "Ingredient" if is_food else below[at]
    return names


def with_merged_cells(
    rows: Iterable[tuple[int, Cells]], merged: Mapping[tuple[int, int], int], shared: Container[int]
) -> Iterator[tuple[int, Cells]]:
    """A category merged over five recipes is that of each. `merged` gives the last row by first row and column."""
    carried: dict[int, tuple[int, Any]] = {}
    for number, cells in rows:
        carried = {at: held for at, held in carried.items() if held[0] >= number}
        carried |= {at: (merged[number, at], cell) for at, cell in enumerate(cells) if (number, at) in merged}
        values = dict(enumerate(cells)) | {at: cell for at, (_, cell) in carried.items() if at in shared}
        yield number, [values.get(at) for at in range(max(values) + 1)]


def check_notes(notes: Iterable[tuple[int, Cells]], names: list[str], columns: Columns) -> None:
    """What stands above the header is not read, yet it may be all that tells the basis."""
    targets = [target for target in map(columns.meaning_of, names) if columns.is_read(target)]
    bases = {target.basis for target in targets if isinstance(target, Nutriment)}
    if bases == {None} and not columns.basis and "basis" not in targets:
        for number, cells in notes:
            for basis, _ in sections_by_basis(" ".join(cell for cell in cells if isinstance(cell, str))):
                if basis in ("per_100g", "per_recipe"):
                    words = "100 g" if basis == "per_100g" else "the whole recipe"
                    raise RecipeError(f"row {number} speaks of {words}. Give --basis {basis} or --basis per_serving.")


def rows_in_grid(
    grid: Iterable[Cells], name: str, context: Context, merged: Mapping[tuple[int, int], int] | None = None
) -> Iterator[Row]:
    """Titles and notes may stand above the header, which is the row that names the most fields.

    Only a workbook has `merged`, and its rows may be of any length.
    """
    rows = filled_rows(grid)
    top = list(islice(rows, ROWS_TO_FIND_HEADER))
    if not top:
        return
    scores = header_scores(top, context.columns)
    if not max(scores):
        widest = max((cells for _, cells in top), key=lambda cells: sum(not is_blank([cell]) for cell in cells))
        raise no_text_column(cell for cell in widest if cell)
    at = scores.index(max(scores))
    if at:
        context.pass_over(f"{name}, what stands above the header in row {top[at][0]}")
    header = top[at][1]
    below = top[at + 1 :]
    if below and (both := names_in_two_rows(header, below[0][1], context.columns)):
        header, below = both, below[1:]
    names = column_names(header, context.columns)
    if below and (with_units := names_with_units(names, below[0][1], context.columns)):
        names, below = with_units, below[1:]
    check_notes(top[:at], names, context.columns)
    rows = chain(below, rows)
    if merged:
        targets = map(context.columns.meaning_of, names)
        shared = {at for at, target in enumerate(targets) if target not in ("id", *TEXT_FIELDS)}
        rows = with_merged_cells(rows, merged, shared)
    for number, cells in rows:
        place = f"{name}, row {number}"
        if cells[1:] == header[1:] and str(cells[0]).lstrip("\ufeff") == str(header[0]):
            context.pass_over(f"{place} (the header again)")
            continue
        row: dict[str, Any] = dict.fromkeys(names) | dict(zip(names, cells, strict=False))
        beyond = {
            f"(column {i})": cell for i, cell in enumerate(cells[len(names) :], len(names) + 1) if not is_blank([cell])
        }
        if merged is not None or len(cells) == len(names):
            yield place, row | beyond, None
        elif beyond:
            raise PlacedError(
                f"{place}: has {len(cells)} cells, but the header has {len(names)}. "
                "Put quotes around text that holds the delimiter, or give --delimiter."
            )
        else:
            yield place, row, f"{'fewer' if len(cells) < len(names) else 'more'} cells than the header has"


# --- CSV and TSV.

DELIMITERS = ",;\t|"
LONGEST_HEADER = 100_000


def delimiter_of(top: list[str], usual: str, context: Context) -> str:
    """The one under which some line names the most fields. Counting delimiters fails on text full of commas."""

    def fields_named(delimiter: str) -> tuple[int, int]:
        lines = [next(csv.reader([line[:LONGEST_HEADER]], delimiter=delimiter), []) for line in top]
        known = max(map(context.columns.count_known, lines), default=0)
        return known, len(lines[0]) if lines and not known else 0

    return max(usual + DELIMITERS, key=fields_named)


def cells_in(lines: Iterable[str], delimiter: str, name: str) -> Iterator[list[str]]:
    number = characters = 0

    def counted(line: str) -> str:
        nonlocal characters
        characters += len(line)
        if characters > MAX_TABLE_ROW_CHARACTERS:
            raise PlacedError(
                f"{name}, row {number + 1}: over the limit of {MAX_TABLE_ROW_CHARACTERS:,} characters in a row. "
                "Is a quote not closed?"
            )
        return line

    try:
        for cells in csv.reader(map(counted, lines), delimiter=delimiter, strict=True, skipinitialspace=True):
            number, characters = number + 1, 0
            yield cells
    except csv.Error as error:
        raise PlacedError(
            f'{name}, row {number + 1}: a quote is not closed, or not doubled inside a cell as "" ({error}).'
        ) from None


def delimited_rows(stream: IO[bytes], name: str, context: Context, usual: str = ",") -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TABLE_ROW_CHARACTERS))
    lines = lines_of(as_text_stream(stream, context))
    top: list[str] = []
    filled: list[str] = []
    for line in lines:
        top.append(line)
        filled += [line] if line.strip(f"{DELIMITERS} \n") else []
        if len(filled) == ROWS_TO_FIND_HEADER or len(line) > LONGEST_HEADER or len(top) > LONGEST_HEADER:
            break
    delimiter = context.options.delimiter or delimiter_of(filled, usual, context)
    yield from rows_in_grid(cells_in(chain(top, lines), delimiter, name), name, context)


# --- Excel workbooks.

MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')


def cells_of(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the rows short
    return sheet.iter_rows(values_only=True)


def merged_ranges(reader: Any, title: str) -> dict[tuple[int, int], int]:
    """The last row of each merged range, by its first row and column. openpyxl does not stream these."""
    from openpyxl.utils import column_index_from_string

    part = next(relation.target for sheet, relation in reader.parser.find_sheets() if sheet.name == title)
    ranges, tail = {}, b""
    with reader.archive.open(part) as xml:
        while chunk := xml.read(1 << 20):
            for column, first, last in MERGED_RANGE.findall(tail + chunk):
                ranges[int(first), column_index_from_string(column.decode()) - 1] = int(last)
            tail = chunk[-100:]
    return ranges


def sheet_with_recipes(sheets: list[Any], context: Context) -> Any:
    if wanted := context.options.sheet:
        found = [sheet for sheet in sheets if sheet.title.strip().casefold() == wanted.strip().casefold()]
        cause = f"has no sheet {quoted(wanted)}"
    else:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        tops = (islice(filled_rows(cells_of(sheet)), ROWS_TO_FIND_HEADER) for sheet in visible)
        scores = [max(header_scores(top, context.columns), default=0) for top in tops]
        # A cover sheet may have a cell that says `Title`, but hardly two field names in a row.
        enough = min(2, max(scores))
        found = [sheet for sheet, score in zip(visible, scores, strict=True) if score >= enough]
        found = found if enough else found[:1]
        cause = "has recipes on several sheets"
    if len(found) != 1:
        raise RecipeError(f"{cause}. Give --sheet with one of {', '.join(quoted(s.title) for s in found or sheets)}.")
    return found[0]


def workbook_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    from openpyxl.reader.excel import ExcelReader

    stream = seekable(stream)
    with zipfile.ZipFile(stream) as parts:
        unpacked = sum(part.file_size for part in parts.infolist() if "/media/" not in part.filename)
    check_limit(unpacked, MAX_UNPACKED_IN_MEMORY_BYTES, "bytes in an unpacked workbook")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
            reader = ExcelReader(stream, read_only=True, data_only=True)
            reader.read()
        book = reader.wb
        sheet = sheet_with_recipes(book.worksheets, context)
        for other in book.worksheets:
            if other is not sheet:
                context.pass_over(f"{name}, sheet {other.title}")
        yield from rows_in_grid(cells_of(sheet), name, context, merged_ranges(reader, sheet.title))
    except RecipeError:
        raise
    except (KeyError, ValueError, SyntaxError, IndexError) as error:
        raise RecipeError(f"is not a readable xlsx workbook ({error}).") from None


# --- Parquet files, `datasets` objects and DataFrames, a batch of rows at a time.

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
            check_limit(group.total_byte_size // max(1, group.num_rows), MAX_ROW_CHARACTERS, "bytes in a row")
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

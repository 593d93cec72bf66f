"""CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from ...model import limits
from .grid import ROWS_TO_FIND_HEADER, rows_in_grid
from .rows import Context, PlacedError, Row, as_text_stream, lines_of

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
        if characters > limits.TABLE_ROW_CHARACTERS:
            raise PlacedError(
                f"{name}, row {number + 1}: over the limit of {limits.TABLE_ROW_CHARACTERS:,} characters in a row. "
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
    csv.field_size_limit(max(csv.field_size_limit(), limits.TABLE_ROW_CHARACTERS))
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

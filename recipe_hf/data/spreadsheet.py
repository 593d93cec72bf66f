"""Writing a table that a spreadsheet opens without running any of its text."""

import csv
import re
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

FORMULA_START = re.compile(r"""^(?=\s*[=+\-@＝＋－＠]|[\t\r])|[;\t\r\n](?="?[=+\-@＝＋－＠])""")


def as_inert_cell(value: Any) -> Any:
    """Numbers stay numbers. Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    if value is None or isinstance(value, Real):
        return value
    text = str(value)
    # A spreadsheet set to semicolons ignores our quotes, so a cell may also begin after a separator.
    return FORMULA_START.sub(r"\g<0>'", text)


def write_csv(path: str | Path, header: list[str], rows: Iterable[list[Any]]) -> None:
    # Excel takes a file for UTF-8 only if it has a byte-order mark.
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_inert_cell, header))
        writer.writerows(map(as_inert_cell, row) for row in rows)

"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from ...model import limits
from ...model.errors import RecipeError
from ..text import quoted
from .grid import ROWS_TO_FIND_HEADER, filled_rows, header_scores, rows_in_grid
from .rows import Context, Row, seekable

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
    limits.check(unpacked, limits.UNPACKED_IN_MEMORY_BYTES, "bytes in an unpacked workbook")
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

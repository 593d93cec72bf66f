"""Rows of cells, from CSV or a workbook, under the header that is found among them."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from ...model import limits
from ...model.cells import key_of
from ...model.errors import RecipeError
from ...model.records import TEXT_FIELDS, is_measuring, part_named
from ..columns import Columns, no_text_column, rivals
from ..labels import sections_by_basis
from ..nutriment_names import Nutriment, basis_in, nutriment_named
from .rows import Context, PlacedError, Row

ROWS_TO_FIND_HEADER = 30

Cells = Sequence[Any]


def is_blank(cells: Cells) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def filled_rows(grid: Iterable[Cells]) -> Iterator[tuple[int, Cells]]:
    """Numbered as a spreadsheet shows them."""
    last = 0
    for number, cells in enumerate(grid, 1):
        limits.check(len(cells), limits.COLUMNS, "columns")
        limits.check(number - last, limits.BLANK_RUN, "blank rows in a row")
        if not is_blank(cells):
            last = number
            yield number, cells


def header_scores(top: Iterable[tuple[int, Cells]], columns: Columns) -> list[int]:
    return [columns.count_known(cells) for _, cells in top]


def column_names(header: Cells, columns: Columns) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = "" if cell is None else str(cell).strip()
        if name in names and columns.is_read(columns.target_of(name)):
            raise rivals([name, name], "the same field")
        names[f"{name} (column {position})".strip() if name in names else name] = None
    return list(names)


def names_with_units(names: list[str], cells: Cells, columns: Columns) -> list[str] | None:
    """`Energy` above `kJ` is `Energy kJ`. `None` unless `cells` are such a row of units."""
    filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell is not None and key_of(cell)}
    if any(columns.target_of(name) in TEXT_FIELDS for name in filled):
        return None
    units = {name: cell for name, cell in filled.items() if isinstance(columns.target_of(name), Nutriment)}
    measures = {name: cell for name, cell in filled.items() if is_measuring(name) and is_measuring(f"amount {cell}")}
    if not measures and not any(nutriment_named(f"{of} {cell}") for cell in units.values() for of in ("energy", "fat")):
        return None
    units |= {name: cell for name, cell in measures.items() if is_measuring(f"{name} {cell}")}
    return [f"{name} {units[name]}" if name in units and key_of(name) not in columns.chosen else name for name in names]


def names_in_two_rows(header: Cells, cells: Cells, columns: Columns) -> Cells | None:
    """`Per serving` may span `Calories` and `Fat` in the row below. `None` unless `cells` are such a second row."""
    below = {at: cell for at, cell in enumerate(cells) if not is_blank([cell])}
    targets = [columns.target_of(cell) if isinstance(cell, str) else None for cell in below.values()]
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
    targets = [target for target in map(columns.target_of, names) if columns.is_read(target)]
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
        targets = map(context.columns.target_of, names)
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

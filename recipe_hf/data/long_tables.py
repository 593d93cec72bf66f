"""Tables that spread a recipe over several rows: one for each ingredient or step."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from ..model.records import (
    MAX_STEPS,
    RecipeError,
    check_limit,
    is_unknown,
    key_of,
    plain,
    split_at_first_of,
    split_before_amounts,
    split_ingredients,
)
from .columns import NUMBERED, Columns, OnePerRow, Plan
from .items import read_items
from .layouts import USUAL, Rule
from .options import quoted
from .tables import PlacedError, Row

LIST_MARKS = ("\n", "\\n", "|", "<li", "<br")
JOINED = "rows that go on with the recipe above were joined to it"
LABELS_DIFFER = "a label differs between the rows of one recipe, so it is unknown"


class Piece(NamedTuple):
    """The cells by which a row is told to go on with the one above. Empty ones are None."""

    id: Any
    title: Any
    servings: Any
    ingredients: Any
    steps: Any


def filled(cell: Any) -> Any:
    cell = plain(cell)
    return None if is_unknown(cell) else cell.strip() if isinstance(cell, str) else cell


def distinct_in_a_row(cells: Iterable[Any]) -> list[Any]:
    return [cell for cell, _ in groupby(cell for cell in cells if cell is not None)]


class LongTable:
    """Gathers the rows of one recipe at a time, from rows that all have the same columns."""

    def __init__(self, plan: Plan, names: tuple[Any, ...], columns: Columns) -> None:
        self.plan, self.columns = plan, columns
        self.names = {field: plan.rules[field].columns[0] for field in Piece._fields if field in plan.rules}
        self.lines = plan.rules["ingredients"].columns if "ingredients" in plan.rules else ()
        self.is_certain = plan.is_by_ingredient or len(self.lines) > 1
        self.has_food_column = plan.is_by_ingredient and len(self.lines) > 1
        if recipe_ids := [name for name in names if key_of(name) == "recipeid"]:
            self.names["id"] = recipe_ids[0]
        # A plain id may number the rows, until one is seen twice.
        self.ids_tell = not self.is_certain or "title" not in self.names or bool(recipe_ids)
        self.rows: list[Row] = []
        self.first = self.last = Piece(*[None] * 5)
        self.finished: set[int] = set()

    def piece(self, row: Mapping[Any, Any]) -> Piece:
        piece = Piece(*(filled(row[self.names[field]]) if field in self.names else None for field in Piece._fields))
        if self.has_food_column and isinstance(piece.ingredients, str):
            amounts = "".join(str(row[name]) for name in self.lines[1:])
            if not any(mark in amounts for mark in LIST_MARKS):  # one amount, so a line break only wraps the food
                return piece._replace(ingredients=" ".join(piece.ingredients.split()))
        return piece

    def is_one_line(self, cell: Any) -> bool:
        if not isinstance(cell, str):
            return cell is None
        if any(mark in cell for mark in LIST_MARKS) or cell.startswith(("[", "{", "c(")):
            return False
        return self.has_food_column or len(split_at_first_of(cell, ";")) == 1 == len(split_before_amounts(cell))

    def lines_in(self, cell: Any) -> list[Any]:
        return [cell] if self.is_one_line(cell) else read_items(cell, split_ingredients) or []

    def goes_on(self, piece: Piece) -> bool:
        first = self.first
        if first.id is None and first.title is None:
            return False
        if piece.title is not None and key_of(piece.title) != key_of(first.title):
            return False
        if piece.id not in (None, first.id) and (self.ids_tell or piece.title is None):
            return False
        if piece.servings not in (None, first.servings) and not (self.is_certain and first.servings is None):
            return False
        if piece.ingredients is None:
            return piece.steps not in (None, self.last.steps) and "\n" not in str(piece.steps)
        are_lines = self.is_one_line(first.ingredients), self.is_one_line(piece.ingredients)
        if not all(are_lines):  # a cell with a list in it is a whole recipe, unless it stands among lines
            return len(self.lines) == 1 and piece.title is None and (are_lines[1] or len(self.rows) > 1)
        if self.is_certain or len(self.rows) > 1:
            return True
        # `leeks, milk` under `eggs, flour` is more likely another recipe than another line.
        pair = (first.ingredients or "", piece.ingredients)
        return pair[0] != pair[1] and any(len(split_ingredients(cell)) == 1 for cell in pair)

    def recipes(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            piece = self.piece(row[1])
            if self.rows and self.goes_on(piece):
                self.ids_tell |= piece.id in (None, self.first.id)
                check_limit(len(self.rows), MAX_STEPS, "rows of one recipe")
            else:
                yield from self.finish()
                self.first = piece
            self.rows.append(row)
            self.last = piece
        yield from self.finish()

    def finish(self) -> Iterator[Row]:
        rows, self.rows = self.rows, []
        first = self.first
        has_food = bool(rows) and self.plan.is_by_ingredient and first.ingredients is not None
        if len(rows) < 2 and not (has_food and self.is_one_line(filled(rows[0][1][self.lines[0]]))):
            yield from rows
            return
        place = rows[0][0]
        identity = hash(str((first.id if self.ids_tell else None, key_of(first.title), first.servings)))
        if self.is_certain and identity in self.finished and (first.id, first.title) != (None, None):
            raise PlacedError(
                f"{place}: the rows of {quoted(first.title or first.id)} are not together. "
                "Sort the table by recipe, or give recipes of one name a `recipe id` each."
            )
        self.finished.update([identity] if self.is_certain else [])
        joined, differing = self.joined([row for _, row, _ in rows])
        told = LABELS_DIFFER if differing else None if self.is_certain else JOINED
        yield place, joined, told or next((problem for _, _, problem in rows if problem), None)

    def joined(self, rows: list[Mapping[Any, Any]]) -> tuple[dict[Any, Any], bool]:
        """One row, and whether labels were lost because they are those of each ingredient."""
        joined: dict[Any, Any] = {}
        differing = False
        are_lines = self.is_one_line(self.first.ingredients)
        with_food = [row for row in rows if self.lines and key_of(filled(row[self.lines[0]]) or "total") != "total"]
        for name in rows[0]:
            target = self.columns.meaning_of(name)
            cells = distinct_in_a_row(filled(row[name]) for row in rows)
            if (name,) == self.lines:
                joined[name] = OnePerRow(line for row in with_food for line in self.lines_in(filled(row[name])))
            elif name in self.lines and are_lines:
                joined[name] = OnePerRow(filled(row[name]) for row in with_food)
            elif target == "id" and name != self.names["id"]:
                continue
            elif len(cells) < 2 or target == "title":
                joined[name] = cells[0] if cells else None
            elif target in ("steps", "tags"):
                joined[name] = ("\n" if target == "steps" else ", ").join(map(str, cells))
            else:
                joined[name] = None
                differing |= target != "id" and self.columns.is_read(target)
        return joined, differing


def whole_recipes(rows: Iterable[Row], columns: Columns, is_sheet: bool = False) -> Iterator[Row]:
    """Only people's sheets go on in the next row without saying so by their columns."""
    for names, alike in groupby(rows, lambda row: tuple(row[1])):
        try:
            plan = columns.plan(names)
        except RecipeError:
            yield from alike  # the reader tells it, with the row's place
            continue
        has_amounts = len(plan.rules.get("ingredients", Rule(())).columns) > 1
        may_go_on = (is_sheet or has_amounts) and not any(NUMBERED.fullmatch(key_of(name)) for name in names)
        if plan.is_by_ingredient or (plan.layout is USUAL and may_go_on):
            yield from LongTable(plan, names, columns).recipes(alike)
        else:
            yield from alike

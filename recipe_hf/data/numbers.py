"""Numbers with a decimal point or a decimal comma, and what to do where `1,234` could be either."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property

from ..model.errors import RecipeError

NUMBER = (
    r"(?:\d{1,3} )?\d{1,2}/[1-9]\d?(?!\d)|(?:\d{1,3} ?)?[¼-¾⅐-⅞]"
    r"|(?:\d{1,3}(?:[ '’]\d{3}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,]\d++)*+\.?|[.,]\d++)(?:e[-+]?\d{1,3})?"
)
EITHER_WAY = re.compile(r"([1-9]\d{0,2})([.,])\d{3}")
GROUPED = {mark: re.compile(rf"\d{{1,3}}(?:\{mark}\d{{2,3}})*\{mark}\d{{3}}") for mark in ".,"}
WITH_MARKS = re.compile(r"(?<!\d)\d++(?:[.,]\d++)++")
OTHER_MARK = {".": ",", ",": "."}


class UnreadableError(ValueError):
    """A label that says nothing we can use. It becomes unknown, and its row is reported."""


def mark_shown_by(number: str) -> str:
    """The decimal mark of a number that can be read only one way."""
    last = "," if number.rfind(",") > number.rfind(".") else "."
    return OTHER_MARK[last] if number.count(last) > 1 else last


class Numbers:
    """Reads the numbers of one file. `cells` gives its nutriment cells, and is called only to settle a doubt."""

    def __init__(self, decimal_mark: str | None = None, cells: Callable[[], Iterable[str]] = tuple) -> None:
        self.decimal_mark = decimal_mark
        self.cells = cells

    @cached_property
    def marks_in_file(self) -> set[str]:
        numbers = (number for cell in self.cells() for number in WITH_MARKS.findall(cell))
        return {mark_shown_by(number) for number in numbers if not EITHER_WAY.fullmatch(number)}

    def settle(self, number: str, runs_to_thousands: bool, is_marked_energy: bool) -> str:
        """The decimal mark for a number such as `1,234` or `1.234`."""
        whole, mark = number[:-4], number[-4]
        likely_thousands = runs_to_thousands and len(whole) == 1
        if mark == "," and likely_thousands and is_marked_energy:
            return "."
        shown = self.marks_in_file
        if len(shown) == 1 and not (likely_thousands and shown == {mark} == {","}):
            return next(iter(shown))
        if not shown and (runs_to_thousands and len(whole) < 3 if mark == "," else not likely_thousands):
            return "."
        raise RecipeError(
            f"{number} could be {number.replace(mark, '')} or about {round(float(number.replace(',', '.')))}. "
            "Say which mark comes before decimals with --decimal_mark . or --decimal_mark ,"
        )

    def read(self, number: str, runs_to_thousands: bool = False, is_marked_energy: bool = False) -> float:
        """`number` matches NUMBER."""
        if "/" in number:
            whole, _, fraction = number.rpartition(" ")
            above, below = fraction.split("/")
            return int(whole or 0) + int(above) / int(below)
        if not number[-1].isdecimal() and number[-1] != ".":
            return int(number[:-1] or 0) + unicodedata.numeric(number[-1])
        digits = number.rstrip(".")
        if EITHER_WAY.fullmatch(digits):
            mark = self.decimal_mark or self.settle(digits, runs_to_thousands, is_marked_energy)
        else:
            mark = mark_shown_by(digits)
        whole, _, decimals = re.sub("[ '’]", "", digits).partition(mark)
        grouping = OTHER_MARK[mark]
        if grouping in whole and not GROUPED[grouping].fullmatch(whole):
            raise UnreadableError("is not a number")
        try:
            return float(whole.replace(grouping, "") + (f".{decimals}" if decimals else ""))
        except ValueError:
            raise UnreadableError("is not a number") from None

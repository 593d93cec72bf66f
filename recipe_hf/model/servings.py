"""Reads a number of servings from a yield as people write it."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from .cells import is_unknown, plain
from .lists import DATE, Flattener, only_texts, read_list
from .measures import Measure, find_measures, token_at
from .tokens import split_tokens
from .units import Kind, words
from .wording import standard_word

_SERVINGS = words(
    "serving serve portion portionen person personen persona personne persone people pers porcion porcione porcoe "
    "porcao porzioni portie portioner racione guest adult feed part"
)
# One of these feeds an unknown number of people.
_WHOLE_DISHES = words(
    "loaf pie cake tart pan batch jar bottle pizza crust casserole dish recipe pot pitcher quiche cheesecake roll-up "
    "log tray round layer bundt"
)
_MOST_WHOLE_DISHES = 3
_MOST_SERVINGS = 10_000
_LABELS_BEFORE_NUMBER = words("for serves serve feeds")


def is_date(cell: Any) -> bool:
    return hasattr(cell, "isoformat") or (isinstance(cell, str) and DATE.fullmatch(cell.strip()) is not None)


def servings_in(cells: Iterable[Any], flatten: Flattener = only_texts) -> float | None:
    """Of several cells, such as servings and yield, the first that gives a number."""
    for cell in map(plain, cells):
        if is_date(cell):
            return None
        if isinstance(cell, str | list | dict) and not is_unknown(cell):
            cell = read_list(cell, lambda text: [text], flatten)
        if servings := read_servings(cell):
            return servings
    return None


def read_servings(value: object) -> float | None:
    """None where the value gives no number of servings. A range gives its midpoint; of a list, the first that reads."""
    if isinstance(value, list | tuple):
        texts = [str(item) for item in value if isinstance(item, str | Real)]
        # schema.org pages give ["2", "2 cups"]: the longer form says what the number counts.
        wordy = [text for text in texts if not text.strip().isdigit()]
        bare = [text for text in texts if not any(other.startswith(f"{text} ") for other in wordy[:10])]
        return next(filter(None, map(read_servings, bare)), None)
    if isinstance(value, str):
        return _in_range(_from_text(value))
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        return None
    try:
        return _in_range(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def _in_range(servings: float | None) -> float | None:
    return servings if servings is not None and math.isfinite(servings) and 0 < servings <= _MOST_SERVINGS else None


def _from_text(text: str) -> float | None:
    if text.lstrip().startswith("-") and text.lstrip()[1:2].isdigit():
        return None
    # In an ingredient line a number after "serves" or "for" is no amount; here it is the answer.
    tokens = [
        part
        for token in split_tokens(text)
        for part in (("serving", ":") if token in _LABELS_BEFORE_NUMBER else (token,))
    ]
    tokens = [part for token in tokens for part in ((token, ":") if token in ("makes", "yields") else (token,))]
    counts = [measure for measure in find_measures(tokens) if measure.kind is Kind.COUNT]
    for count in counts:
        if standard_word(token_at(tokens, count.end)) in _SERVINGS:
            return count.value
    counts = [count for count in counts if _counts_portions(tokens, count)]
    for count in counts:
        if not _SERVINGS.isdisjoint(map(standard_word, tokens[max(0, count.start - 3) : count.start])):
            return count.value
    return counts[0].value if counts else None


def _counts_portions(tokens: list[str], count: Measure) -> bool:
    if "x" in (token_at(tokens, count.start - 1), token_at(tokens, count.end)):
        return False  # the sides of a pan
    if tokens[count.start : count.end] in (["a"], ["an"]):
        return False  # "a crowd"
    if count.value > _MOST_WHOLE_DISHES:
        return True
    for token in tokens[count.end : count.end + 10]:
        word = standard_word(token)
        if word in _WHOLE_DISHES:
            return False
        if word in _SERVINGS or word in (",", "or"):
            break
    return True

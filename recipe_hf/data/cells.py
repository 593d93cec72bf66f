"""Single cells and column names, whichever library read them."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ..model.errors import RecipeError
from . import limits
from .text import clean_line, means_unknown, quoted

PANDAS_UNNAMED = re.compile(r"^unnamed\d+$")


def key_of(name: object) -> str:
    """One spelling for `Recipe Name`, `recipe_name` and `recipeName`."""
    text = str(name)
    return key_of_short_text(text) if len(text) < 100 else key_of_text(text)


def key_of_text(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return PANDAS_UNNAMED.sub("", "".join(letter for letter in letters if letter.isalnum() or letter in "@%"))


key_of_short_text = lru_cache(maxsize=4096)(key_of_text)


def plain(value: Any) -> Any:
    """Python's own type for a NumPy, pandas or Arrow value, and `None` for their kinds of missing."""
    if type(value) in (str, list, dict):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Decimal):
        value = float(value)
    if isinstance(value, tuple | set | frozenset):
        return list(value) if isinstance(value, tuple) else sorted(value, key=str)
    if (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value


def is_unknown(value: Any) -> bool:
    return value is None or (isinstance(value, str) and means_unknown(value))


def as_text(value: Any) -> str:
    if type(value) is str:
        limits.check_characters(len(value))
        return clean_line(value)
    value = plain(value)
    if isinstance(value, list | Mapping | bytes | bool):
        raise RecipeError(f"{quoted(value)} is not text.")
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else clean_line(str(value))

"""A cell or a column's name as it was meant, whichever library read it: without HTML or invisible characters."""

import html.entities
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from .errors import RecipeError
from .limits import check_characters

PANDAS_UNNAMED = re.compile(r"^unnamed\d+$")
ENTITY = re.compile(r"&(?:amp;)*+(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z][A-Za-z\d]{1,30});|&(?:amp;)+")
# Only real tag names, so that `<1g` and `<optional>` stay.
BLOCK_TAG = re.compile(r"</?(?:br|p|div|li|ul|ol|h[1-6]|hr|tr|table|blockquote|section)(?:\s[^<>]*+|/)?>", re.I)
INLINE_TAG = re.compile(
    r"</?(?:a|b|i|u|s|em|strong|span|font|img|sup|sub|small|mark|label|input|abbr|td|th|tbody|thead|figure|o:p)"
    r"(?:\s++[\w:-]++\s*+=[^<>]*+|\s*+/?)>",
    re.I,
)
RAISED_FRACTION = re.compile(r"(?<=\d)(?=<sup>\d{1,2}</sup>(?:[/⁄]|&frasl;))", re.I)
INVISIBLE = re.compile("\x1b\\[[\\d;]{0,20}m|[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
HALF_CHARACTER = re.compile("[\ud800-\udfff]")
ESCAPING_DEPTH = 4

UNKNOWN_WORDS = frozenset(
    {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "none", "unknown", "#n/a", "\\n"}
)


def is_plain(text: str) -> bool:
    return text.isprintable() and "&" not in text and "<" not in text and unicodedata.is_normalized("NFC", text)


def means_unknown(text: str) -> bool:
    return text.strip().lower() in UNKNOWN_WORDS


def character_for(entity: re.Match[str]) -> str:
    # Left to itself, html.unescape would find `&not` in `salt&nothing;`.
    name = entity[1]
    if name and name.startswith("#"):
        return html.unescape(f"&{name};")
    return html.entities.html5.get(f"{name};", f"&{name};") if name else "&"


def without_markup(text: str) -> str:
    """Line breaks survive, and tags such as `<li>` become line breaks."""
    check_characters(len(text))
    for _ in range(ESCAPING_DEPTH):  # scraped text has often been escaped more than once
        before = text
        text = ENTITY.sub(character_for, CONTROL.sub(" ", INVISIBLE.sub("", text)))
        text = INLINE_TAG.sub("", BLOCK_TAG.sub("\n", RAISED_FRACTION.sub(" ", text)))
        if text == before:
            break
    return unicodedata.normalize("NFC", HALF_CHARACTER.sub("\ufffd", text))


def clean_line(text: str) -> str:
    return text.strip() if is_plain(text) else " ".join(without_markup(text).split())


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
        check_characters(len(value))
        return clean_line(value)
    value = plain(value)
    if isinstance(value, list | Mapping | bytes | bool):
        raise RecipeError(f"{value!r:.60} is not text.")
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else clean_line(str(value))


def as_title(value: Any) -> str | None:
    title = as_text(value)
    return None if means_unknown(title) and title != "Nan" else title  # the bread, not NaN

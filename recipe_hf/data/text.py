"""Text as it was meant to be read: without HTML, invisible characters or stray spacing."""

import html.entities
import re
import unicodedata

from . import limits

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
    limits.check_characters(len(text))
    for _ in range(ESCAPING_DEPTH):  # scraped text has often been escaped more than once
        before = text
        text = ENTITY.sub(character_for, CONTROL.sub(" ", INVISIBLE.sub("", text)))
        text = INLINE_TAG.sub("", BLOCK_TAG.sub("\n", RAISED_FRACTION.sub(" ", text)))
        if text == before:
            break
    return unicodedata.normalize("NFC", HALF_CHARACTER.sub("\ufffd", text))


def clean_line(text: str) -> str:
    return text.strip() if is_plain(text) else " ".join(without_markup(text).split())


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value[:200] if isinstance(value, str | list) else value)
    return printable(text if len(text) <= 60 else f"{text[:57]}...")

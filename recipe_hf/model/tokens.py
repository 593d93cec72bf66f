"""Splits a line into lower-case words, numbers and punctuation, with one spelling for each."""

import html
import re
import unicodedata
from collections.abc import Callable

from .numerals import NUMBER, NUMBER_WORDS
from .units import respell_unit, words

_LOOKALIKES = {"⁄": "/", "∕": "/", "×": "x", "’": "'", "‘": "'", "“": '"', "”": '"', "″": '"', "ß": "ss"}
_LOOKALIKES |= {"°": " degree ", "º": " degree ", "−": "-", "€": "$", "£": "$", "≈": "~", "™": " ", "\u00ad": ""}
_LOOKALIKES |= dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True))
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_MISDECODED = re.compile("[ÂÃ][\xa0-\xbf]")
_ENTITY = re.compile(r"&#?\w{2,8};")
_SUPERSCRIPT_FRACTION = re.compile(r"(?<=\d)(?=[¹²³⁵⁷][⁄/])")


def _plain_character(match: re.Match[str]) -> str:
    character = match[0]
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    category = unicodedata.category(character)
    parts = unicodedata.normalize("NFKD", character)
    if "⁄" in parts:
        return " " + parts.replace("⁄", "/")
    if category == "Pd":
        return "-"
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if parts[0].isascii():
        return parts.encode("ascii", "ignore").decode()
    if "\u0300" <= character <= "\u036f":
        return ""
    return character if category[0] in "LM" and character != "\ufe0f" else " "


def plain_text(text: str) -> str:
    """Without accents, symbols or repeated spaces, and with fractions in ASCII."""
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    if not text.isascii():
        text = _MISDECODED.sub(lambda match: match[0].encode("latin-1").decode(), text)
        text = _NOT_ASCII.sub(_plain_character, _SUPERSCRIPT_FRACTION.sub(" ", text))
    return " ".join(text.split())


_DENOMINATORS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_DENOMINATORS |= {"twelfth": 12, "sixteenth": 16}


def _spelled_fraction(match: re.Match[str]) -> str:
    return f"{NUMBER_WORDS.get(match[1], 1):.0f}/{_DENOMINATORS[match[2]]}"


_CAPITAL_T = re.compile(r"(?<=\d) ?T(?![\w'-]| [Bb]one)")
_FRENCH_SPOON = r"(?<![a-z])c(?:uil[a-z]{0,6})?(?:\(s\))?\.? ?a\.? ?"
_LIST_NUMBER = r"\d{1,2}[.)] (?!(?:c|cups?|t|tsp|tbsp|t[a-z]{2,4}spoons?|lbs?|pounds?|oz|ounces?|g|ml)\b)"
_SPELLED = "|".join(NUMBER_WORDS)

# Each rewrite is tried only on lines that hold its cue, which is much cheaper than a search.
_REWRITES: list[tuple[str, re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (cue, re.compile(pattern), replacement)  # type: ignore[misc]
    for cue, pattern, replacement in (
        ("", rf"^(?:[-*+>_ ]|\[[ x]?\]|o (?=\d)|{_LIST_NUMBER})++", ""),
        ("$", r"\$ ?\d++(?:[.,]\d++)?|(?<![\d.,])\d++[.,]\d\d ?\$", ""),
        ("http", r"https?://[^\s)]*+", ""),
        ("s)", r"\(e?s\)", ""),
        ("fl", r"(?<![a-z])fl(?:uid)?\.?[ -]?(?:oz|ounce)s?\b", "floz"),
        (" spoon", r"(?<![a-z])(tea|table|dessert) spoon", r"\1spoon"),
        ("oon", r"(?<![a-z])(?!tablespoon)ta?b[les]{0,4}p?oons?\b", "tbsp"),  # however it is mistyped
        ("oon", r"(?<![a-z])(?!teaspoon)te?a?[sp]{1,2}oons?\b", "tsp"),
        ("sp", r"(?<![a-z])(tbsp|tsp|t(?:able|ea)spoons?+)(?!ful|oon)(?=[a-z]{3})", r"\1 "),  # "2 tbspsugar"
        ("onces", r"(?<=\d )onces\b", "oz"),
        ("c.", r"(?<![a-z])c\.(?:s\.| de sopa)", "tbsp "),
        ("c.", r"(?<![a-z])c\.(?:c\.| de cha\b)", "tsp "),
        ("c", _FRENCH_SPOON + r"(?:soupe|s|table)\b", "tbsp"),
        ("c", _FRENCH_SPOON + r"(?:cafe|c|the)\b", "tsp"),
        ("colher", r"colher(?:es)? (?:de |\()sopa\)?", "tbsp"),
        ("colher", r"colher(?:es)? (?:de |\()cha\)?", "tsp"),
        (" /", r"(?<![\d/])(\d) / ?([2348])\b", r"\1/\2"),
        ("/ ", r"(?<![\d/])([1-3])/ ([2348])\b", r"\1/\2"),
        ("/", r"^(\d) ?/ ?(\d{1,3})(?= ?(?:cups?|tsp|tbsp|t[a-z]{2,4}spoons?)\b)", r"\1/\2"),
        ("/", r"(?<=\d)(/\d{1,2})(?:st|nd|rd|th)s?\b", r"\1"),  # "1/4th cup"
        ("1/2", r"\b1/2 ?(?:&|and) ?1/2", "half-and-half"),
        (" 00", r"^(\d{1,2}) (000 ?(?:g|ml)\b)", r"\1\2"),
        (".", r"(?<![\d.])([1-9])\.(\d[05]0 ?(?:g|gr|ml)\b)", r"\1\2"),
        (",", r"(?<![\d,])(\d),(\d{3} ?(?:kg|l)\b)", r"\1.\2"),
        ('"', r"(?<=\d) ?\"", " inch "),
        ("''", r"(?<=\d)''", " inch "),
        ("in", r"(?<=\d)(?:-?in\b(?!-)| in\.| in(?= (?:piece|thick|long|cube|knob)))", " inch"),
        ("inch", r"^(\d{1,3}) (\d/\d)(?=[- ]{1,2}inch[- ](?:thick|slices))", r"\1 x \2"),  # a count and a thickness
        ("#", r"(?<=\d)#", " lb "),
        ("pack", r"^(6|8|1[0268]|24)[- ]pack\b(?: of)?", r"\1"),  # "12 pack rolls" is not twelve packs
        ("w/", r"\bw/(?!o)", "with "),
        ("half", r"\bhalf(?: ?& ?|[ -](?:and|'?n'?)[ -])half\b", "half-and-half"),
        ("half", r"\band[ -]a[ -]half\b", "and 1/2"),
        ("", rf"(?:^an? |\b(one|two|three|five|seven)[ -])({'|'.join(_DENOMINATORS)})s?\b", _spelled_fraction),
        ("-", rf"\b({_SPELLED})-(?=(?:ounce|oz|pound|lb|cup|inch|pint|quart|gallon|teaspoon|dozen))", r"\1 "),
        ("-", r"(?<![a-z])(ounces?|oz|pounds?|lbs?|g|ml|inch)-", r"\1 -"),
    )
]

_LETTER = r"[a-z\x80-\U0010ffff]"
_TOKEN = re.compile(
    rf"(?:{NUMBER})(?: ?%|st\b|nd\b|rd\b|th\b)"  # 2% milk
    r"|(?<![\d/])(?:\d\d/(?!1[026]|32)\d\d|90/10|93/7|96/4)(?!\d| ?(?:cup|tb?sp|tea|table|lb|pound))"  # 80/20 beef
    rf"|{NUMBER}"
    r"|x(?=\d)"
    r"|#\d++|\b(?:v-?8|a\.?1|b12|t[4-9]\d)\b"
    rf"|{_LETTER}++(?:['-]{_LETTER}++)*+"
    r"|[-()\[\]{},;:/+&=|~*]"
    r"|\.(?= )(?<=[a-z]{7}\.)"  # the end of a sentence, where the word is too long for an abbreviation
)
_SPELLINGS = {"[": "(", "{": "(", "]": ")", "}": ")", ";": ",", ".": ",", "+": "plus", "&": "and", "~": "about"}
_SPELLINGS |= {"|": "/", "=": "/"}
_BEFORE_MISTYPED_UNIT = words("a one two three four half heaped heaping level rounded scant")


def split_tokens(line: str) -> list[str]:
    text = plain_text(line)
    if "T" in text:
        text = _CAPITAL_T.sub(" tbsp", text)  # the one place where letter case carries meaning
    text = text.lower()
    for cue, pattern, replacement in _REWRITES:
        if cue in text:
            text = pattern.sub(replacement, text)
    tokens = [_SPELLINGS.get(token, token) for token in _TOKEN.findall(text)]
    for index in range(1, len(tokens)):
        if tokens[index - 1][-1].isdigit() or tokens[index - 1] in _BEFORE_MISTYPED_UNIT:
            tokens[index] = respell_unit(tokens[index])
    return tokens

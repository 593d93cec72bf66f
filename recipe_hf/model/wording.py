"""An ingredient line as words: numerals, units and tokens, each in one standard spelling."""

import html
import re
import tomllib
import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

# transformers copies only Python files to where it runs a model's code, so a saved model has its data files in here.
EMBEDDED_FILES: dict[str, str] = {}


def read_data_file(name: str) -> str:
    return EMBEDDED_FILES.get(name) or Path(__file__).with_name(name).read_text(encoding="utf-8")


LEXICON = tomllib.loads(read_data_file("english.toml"))


def word_list(name: str) -> frozenset[str]:
    return frozenset(LEXICON["words"][name].split())


def keys_by_word(table: str) -> dict[str, str]:
    return {word: key for key, listed in LEXICON[table].items() for word in listed.split()}


# --- Numbers as cooks type them. Every repetition in a pattern is bounded or cannot backtrack, so time is linear.

_PACK = r"[ -]?(?:g|ml|oz|ounce)\.? (?:can|tin|jar|pack|pkg|box|bag|bottle|bar)"  # "1/15 oz can" is one can
_FRACTION = rf"\d{{1,3}}/(?:(?:1[026]|32|[1-9])(?!\d)|(?:100|128|[1-9]\d)(?!\d|\.\d|{_PACK}))"
NUMBER = (
    rf"(?:\d{{1,6}}(?: and | ?[&+] ?|[ -]))?{_FRACTION}"
    rf"|\d{{1,3}}(?:,\d{{3}}){{1,3}}(?:\.\d++)?(?!\d)|\d++(?:[.,]\d++)?|\.\d++"
)
_WHOLE_NUMBER = re.compile(NUMBER)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DIGITS = re.compile(r"\d+")
_LONGEST_NUMBER = 30


NUMBER_WORDS: dict[str, float] = {word: float(value) for word, value in LEXICON["numbers"].items()}


@lru_cache(maxsize=4096)
def number_value(token: str) -> float | None:
    """The value of a number written in digits, or None for any other token."""
    if len(token) > _LONGEST_NUMBER or token.startswith("00") or not _WHOLE_NUMBER.fullmatch(token):
        return None
    if "/" not in token:
        return float(token.replace(",", "" if _THOUSANDS.fullmatch(token) else "."))
    *wholes, numerator, denominator = map(int, _DIGITS.findall(token))
    whole = wholes[0] if wholes else 0
    if not wholes and numerator > denominator and numerator + denominator == 100:
        return None  # 90/10 beef
    if not wholes and numerator > 10 and numerator % 2 and numerator % 10 < denominator <= 4:
        whole, numerator = divmod(numerator, 10)  # "11/2" is 1 1/2 that has lost its space
    return (whole * denominator + numerator) / denominator  # one division, so that doubling is exact


# Each starts with a plain text, which is many times faster to search for than a number.
_TIME_UNITS = [
    (re.compile(pattern), minutes)
    for pattern, minutes in (
        (r"min(?:ute)?s?\b", 1.0),
        (
            r"h(?:(?:ou)?rs?|(?<=\dh)|(?<=\d h))(?![a-z])(?:(?P<half> and a half)|(?P<minutes>[0-5]\d)\b(?! ?min))?",
            60.0,
        ),
        (r"sec(?:onds|s?)\b", 1 / 60),
    )
]
_SPELLED = "|".join(sorted(NUMBER_WORDS.keys() - {"few", "several"}, key=len, reverse=True))
_TIME_NUMBER = re.compile(
    rf"(?<![\d.,/])(?:(?<![a-z])|(?=\d))(?P<every>every (?:\d+ ?(?:-|to) ?)?)?"
    r"(?!\d{3} \d)"  # "bake at 350 1/2 hour"
    rf"(?P<number>{NUMBER}|{_SPELLED}|an?)(?P<half> and a half)?"
    r"(?:[ -]quarters?(?P<quarters>))?(?: of)?(?: an)?(?: (?:more|additional|further|extra|full))?[ -]?$"
)
_RANGE_GOES_ON = re.compile(r"\.?,? ?(?:to|or|-|–) ?(?:up to )?\d[\d /.½¼¾]{0,8}(?:min|h(?:ou)?r)")
_FRACTION_SIGN = re.compile("[¼-¾⅐-⅞]")
_SLASHED_FRACTION = re.compile(r"(?<=\d)[⁄∕]|(?<=\b[1-3]) ?[⁄∕/] ?(?=[2-4]\b)")
_MAX_TIME_WORDS = 28  # characters before a unit
_MAX_TIME_NUMBER = 10_000


def read_minutes(steps: str) -> float:
    """The durations in a lower-case text, added up. A range counts at its upper end."""
    total = 0.0
    for pattern, minutes in _TIME_UNITS:
        for unit in pattern.finditer(steps):
            number = _number_before(steps[max(unit.start() - _MAX_TIME_WORDS, 0) : unit.start()])
            if number and not _RANGE_GOES_ON.match(steps, unit.end()):
                total += number * minutes
                if unit.lastgroup:
                    total += float(unit["minutes"] or 30)  # "1h15", "an hour and a half"
    return total


def _number_before(text: str) -> float:
    last_words = text.rsplit(" ", 3)[1:]
    if len(last_words) == 3 and not last_words[2] and last_words[0].isalpha() and last_words[1].isdecimal():
        return 0.0 if last_words[0] == "every" else min(float(last_words[1]), _MAX_TIME_NUMBER)  # a short cut
    text = _FRACTION_SIGN.sub(lambda sign: " " + unicodedata.normalize("NFKD", sign[0]), text)
    found = _TIME_NUMBER.search(_SLASHED_FRACTION.sub("/", " ".join(text.split())))
    if not found or found["every"]:
        return 0.0
    number = NUMBER_WORDS.get(found["number"]) or number_value(found["number"]) or float(found["number"] in ("a", "an"))
    return min((number + 0.5 * bool(found["half"])) / (1 if found["quarters"] is None else 4), _MAX_TIME_NUMBER)


# --- Units of mass and volume, in grams and millilitres. Cups, spoons and pints are those of the US by default.


class Kind(IntEnum):
    NONE = 0
    MASS = 1
    VOLUME = 2
    COUNT = 3


class IngredientLine(NamedTuple):
    text: str  # the line with its amount taken out, normalised; what the transformer reads
    amount: float  # grams, millilitres or pieces; 0.0 for Kind.NONE
    kind: Kind
    is_heading: bool  # "For the sauce:", or equipment; it is no food and adds nothing


OUNCE = 28.349523125
CUP = 236.5882365
BUTTER_STICK = 4 * OUNCE
_IMPERIAL_PINT = 568.26125

_GRAMS = {"mg": 0.001, "g": 1.0, "dag": 10.0, "hg": 100.0, "kg": 1000.0, "oz": OUNCE, "lb": 16 * OUNCE}
_MILLILITRES = {"ml": 1.0, "cl": 10.0, "dl": 100.0, "l": 1000.0, "krm": 1.0, "katori": 150.0, "mug": 300.0}
_MILLILITRES |= {"drop": CUP / 4608, "smidgen": CUP / 1536, "pinch": CUP / 768, "dash": CUP / 384, "tsp": CUP / 48}
_MILLILITRES |= {"dsp": CUP / 24, "tbsp": CUP / 16, "floz": CUP / 8, "jigger": CUP * 3 / 16, "gill": _IMPERIAL_PINT / 4}
_MILLILITRES |= {"cup": CUP, "pint": 2 * CUP, "quart": 4 * CUP, "gallon": 16 * CUP}

UNITS: dict[str, tuple[float, Kind]] = {
    name + ending: (size, kind)
    for kind, table in ((Kind.MASS, _GRAMS), (Kind.VOLUME, _MILLILITRES))
    for unit, size in table.items()
    for name in LEXICON["units"][unit].split()
    for ending in (("", "s") if len(name) > 1 else ("",))
}

METRIC_UNITS = frozenset(name for name, (size, _) in UNITS.items() if size in (0.001, 1, 10, 100, 1000))
SPOONS_AND_CUPS = frozenset(name for name, (size, _) in UNITS.items() if size in (CUP, CUP / 16, CUP / 48))

# For each word that names a country's measures: the size of a US unit, and the size that it has there.
_METRIC = {CUP: 250.0, CUP / 16: 15.0, CUP / 24: 10.0, CUP / 48: 5.0}
_IMPERIAL = {CUP / 8: _IMPERIAL_PINT / 20} | {2 * n * CUP: n * _IMPERIAL_PINT for n in (1, 2, 8)}
REGIONAL_SIZES = {
    region: sizes
    for regions, sizes in {
        "us american": {},
        "metric": _METRIC,
        "imperial imp": _IMPERIAL | {CUP: _IMPERIAL_PINT / 2},
        "uk british english canadian nz": _IMPERIAL | _METRIC,
        "australian aussie aus aust au": _IMPERIAL | _METRIC | {CUP / 16: 20.0},
        "japanese": _METRIC | {CUP: 200.0},
    }.items()
    for region in regions.split()
}

# These can open a line with no number before them: "pinch of salt".
UNITS_THAT_IMPLY_ONE = word_list("units_that_imply_one")

# A number before one of these describes the food and does not measure it.
DESCRIBING_UNITS = word_list("describing_units")

_LONG_UNITS = ("tablespoon", "teaspoon", "dessertspoon", "kilogram", "millilitre", "milliliter")
_MIN_LIKENESS = 0.8
# A short unit is one letter from real words ("round", "cap", "liver"), so its slips are listed: a letter dropped,
# doubled or swapped with the next, and for a few units any wrong letter but the first.
_SLIPS = {
    slip: unit
    for unit in sorted(word_list("mistyped_units"))
    for word in (unit, unit + "s")
    for at in range(1, len(word))
    for slip in (
        word[:at] + word[at + 1 :],
        word[:at] + word[at] + word[at:],
        word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :],
        *(word[:at] + other + word[at + 1 :] for other in ascii_lowercase if unit in ("ounce", "pound", "tbsp")),
    )
    if slip not in UNITS and slip not in ("lite", "lites", "litter", "pond", "ponds", "cu")
}


@lru_cache(maxsize=1 << 14)
def respell_unit(word: str) -> str:
    """For a word that follows a number: the unit that was meant, or else the word."""
    if word in UNITS or not 6 <= len(word) <= 14 or word[0] not in "tdkm":
        return _SLIPS.get(word, word)
    return next(iter(get_close_matches(word.removesuffix("s"), _LONG_UNITS, 1, _MIN_LIKENESS)), _SLIPS.get(word, word))


# --- Splits a line into lower-case words, numbers and punctuation, with one spelling for each.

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
_NUMBER_WORD = "|".join(NUMBER_WORDS)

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
        ("-", rf"\b({_NUMBER_WORD})-(?=(?:ounce|oz|pound|lb|cup|inch|pint|quart|gallon|teaspoon|dozen))", r"\1 "),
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
_BEFORE_MISTYPED_UNIT = word_list("before_mistyped_unit")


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


# --- The words of an ingredient line in one standard form: singular, unabbreviated and without filler.

SIZES = word_list("sizes")
# Wrappings tell nothing about the food once its amount is known. A can or a jar does.
WRAPPINGS = word_list("wrappings")
CONTAINERS = WRAPPINGS | word_list("containers")
PIECES = CONTAINERS | word_list("pieces")

_SYNONYMS = keys_by_word("synonyms")
_NOT_PLURAL = word_list("not_plural")
_ENDS_IN_E = word_list("ends_in_e")
_FILLER = word_list("filler")
_BREAKS = word_list("breaks")
_DANGLING = word_list("dangling")
_NOISE = re.compile(
    r"(?:see|note|notes|such as|like|i|i'm|we|my|e g|eg|available|recipe (?:follow|below|here)|click|affiliate|"
    r"link|preferably|from \d|from one|you'll|you can|at room temperature$|room temp(?:erature)?$|total$|in total$)\b"
)
# In brackets, a substitute or a piece of advice names foods that are not in the dish.
_ASIDE = re.compile(
    r"(?:or(?! (?:to taste|as|more|less))|any|sub)\b|.*\b(?:i|you|we|my|use|using|used|work|substitute|swap|"
    r"instead|recommend|recommended|prefer|skip|omit|don't|also|(?:is|are) fine|to make)\b"
)


@lru_cache(maxsize=1 << 16)
def standard_word(word: str) -> str:
    word = _SYNONYMS.get(word) or _singular(word)
    return _SYNONYMS.get(word, word)


def _singular(word: str) -> str:
    if len(word) < 3 or word[-1] != "s" or word in _NOT_PLURAL or word.endswith(("ss", "us", "'s")):
        return word
    if word[:-1].rpartition("-")[2] in _ENDS_IN_E:
        return word[:-1]
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("oes", "ches", "shes", "sses", "xes", "octopuses", "citruses")):
        return word[:-2]
    if word.endswith(("leaves", "loaves", "halves")):
        return word[:-3] + "f"
    return word[:-1]


def is_plural(word: str) -> bool:
    return word.endswith("s") and standard_word(word) != word


def join_words(tokens: list[str], is_measured: bool) -> str:
    """The text that the transformer reads: clauses in standard words, joined by commas.

    `is_measured` says that the amount is a mass or a volume, which makes the wrapping irrelevant.
    """
    clauses: list[str] = []
    clause: list[str] = []
    previous, is_bracketed, is_aside = "", False, False
    for token in [*tokens, ","]:
        if token in _BREAKS:
            if token == "-" and previous[-1:].isdigit():
                continue  # "1/2-inch"
            if token == ")" and not clauses:
                continue  # "(9 inch) pie crust"
            text = _join_clause(clause, is_first=not clauses) if clause else ""
            is_aside = is_aside or bool(is_bracketed and clauses and _ASIDE.match(" ".join(clause)))
            if text and not is_aside:
                clauses.append(text)
            is_bracketed = token == "(" or (is_bracketed and token != ")")
            clause, previous, is_aside = [], "", is_aside and is_bracketed and token != "("
            continue
        word = standard_word(token)
        is_filler = word in _FILLER or (word == "of" and previous in PIECES)
        if is_measured and word in WRAPPINGS and _is_wrapping(word, clause):
            if clause[-2:] == ["can", "or"]:
                clause.pop()  # "can or bottle beer"
        elif not is_filler:
            clause.append(word)
        previous = word
    return ", ".join(clauses).replace("-", " ")  # cooks do not agree on "extra-firm" or "extra firm"


def _is_wrapping(word: str, clause: list[str]) -> bool:
    """Tells "honey pot" from "pot roast" by position."""
    return word != "pot" or bool(clause)


def _join_clause(clause: list[str], is_first: bool) -> str:
    start, end = 0, len(clause)
    while end and clause[end - 1] in _DANGLING:
        end -= 1
    while start < end and clause[start] in _DANGLING and (is_first or clause[start] in ("x", "/", "each", "of")):
        if clause[start] == "to" and start + 1 < end and clause[start + 1] in ("taste", "serve", "garnish"):
            break
        start += 1
    text = " ".join(clause[start:end])
    return "" if not is_first and _NOISE.match(text) else text


PROTEINS = word_list("proteins")
DRY_STAPLES = word_list("dry_staples")
_AFTER_NAME = re.compile(r" (?:for|to|in|with|from|plus|as|and more|or more|at|cut|if)\b")
_NO_NOUN = re.compile(r"(?:(?:\b(?:low|reduced|non|full|half|no)|%) fat|\b(?:sodium|free|fresh|large|lean|bone)|less)$")
_CUTS = word_list("cuts")


@lru_cache(maxsize=1 << 16)
def food_noun(text: str) -> str:
    """The word that says what a line's food is: "oil" of "olive oil for frying", and "tuna" of "tuna in oil"."""
    for clause in text.split(", ", 3):
        name = _AFTER_NAME.split(clause, 1)[0]
        if not _NO_NOUN.search(name[-12:]):  # "skinless, boneless chicken"
            break
    return next((word for word in reversed(name.split()) if word not in _CUTS), "")

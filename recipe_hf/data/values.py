"""Nutriment values as people type them: `1,234 kcal`, `<1g`, `34g (of which sugars 21g)`, or a whole label."""

import math
import re
from collections.abc import Iterator
from typing import Any

from ..model.cells import clean_line, is_unknown, plain, without_markup
from ..model.errors import RecipeError
from .numbers import NUMBER, Numbers, UnreadableError
from .nutriment_names import ENERGY_UNITS, MASS_UNITS, UNIT_BY_SPELLING, Nutriment, nutriment_named, unit_of

LONGEST_VALUE = 200
UNIT = rf"(?:{'|'.join(sorted(UNIT_BY_SPELLING, key=len, reverse=True))})(?![^\W\d])"
VALUE = re.compile(
    r"(?:(?P<below><=?|≤|less than|under)|~|≈|about|approx\.?|approximately|around|ca?\.)? ?(?P<sign>[-−+])?"
    rf"(?P<low>{NUMBER})(?: ?(?:[-–—]|to) ?(?P<high>{NUMBER}))? ?(?P<unit>{UNIT})?\.?(?P<rest>.*)"
)
# What may follow a value without changing it: its share of the daily value, its basis, a remark, its own name.
HARMLESS_REST = re.compile(r" *+(?:$|[(,;|/]|[\d,.]++ ?%|(?:per|each|a|of which)\b)")
IN_KCAL = re.compile(rf"(?<![\d.,])(?:{NUMBER}) ?(?:kcal|cal)")
PART = re.compile(rf"(?:of which|incl\.?|including) ([^\W\d][^\d<:()]*+):? ?(<? ?(?:{NUMBER}) ?{UNIT})")
PART_AMOUNT_FIRST = re.compile(rf"(?:of which|incl\.?|including|\() ?(<? ?(?:{NUMBER}) ?{UNIT}) ([^\W\d][^\d()]*+)")
NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {ord("⁄"): ord("/")}  # full-width forms
TRACES = ("trace", "traces", "tr", "nil", "negligible")
OFTEN_THOUSANDS = ("calories", "sodium_mg", "potassium_mg", "calcium_mg")

LABEL_SEPARATOR = re.compile(r"[\n;|•·]|,(?!\d)|(?<!\d),|\.\s| and ")
NAME_FIRST = re.compile(r"(?:of which )?([^\W\d][^\d<~:=]*+)[:=]? ?(.*\d.*)")
AMOUNT_FIRST = re.compile(rf"(<? ?(?:{NUMBER}) ?(?:{UNIT})?) ?(?:of )?([^\d(]*+).*")
NEXT_AMOUNT = re.compile(r"(?<=[^\W\d]) (?=<?\d)")
NEXT_NAME = re.compile(rf"(\d ?(?:{UNIT}|%)?) (?!{UNIT}|per\b|to\b|of\b)(?=[^\W\d])")


def convert(amount: float, unit: str | None, name: str) -> float:
    wanted = unit_of(name)
    if unit is None:
        raise RecipeError(
            "energy without a unit could be kcal or kJ. "
            "Name it calories or kj, in the file or with --columns COLUMN=calories."
        )
    if not math.isfinite(amount):
        raise UnreadableError("is not a finite number")
    if amount < 0 and wanted:
        raise UnreadableError("is negative")  # -1 and -999 are common ways to write unknown
    if unit == wanted or wanted is None:
        return amount
    sizes = ENERGY_UNITS if wanted in ENERGY_UNITS else MASS_UNITS
    if unit not in sizes:
        raise UnreadableError("is in the wrong kind of unit")
    return convert(float(f"{amount * sizes[unit] / sizes[wanted]:.6g}"), wanted, name)


def read_value(value: Any, nutriment: Nutriment, numbers: Numbers) -> float | None:
    """The amount in the unit of the nutriment's name. A bound counts as half of itself, and a range as its middle."""
    value = plain(value)
    if isinstance(value, dict):  # {"amount": 12, "unit": "g"}
        amount = next((value[key] for key in ("amount", "value", "quantity") if key in value), "no amount")
        unit = UNIT_BY_SPELLING.get(str(value.get("unit")).casefold(), "other" if value.get("unit") else nutriment.unit)
        value, nutriment = plain(amount), nutriment._replace(unit=unit)
    if is_unknown(value):
        return None
    if type(value) in (int, float):
        return convert(float(value) if abs(value) < 1e308 else math.inf, nutriment.unit, nutriment.name)
    if not isinstance(value, str) or len(value) > LONGEST_VALUE:
        raise UnreadableError("is not a number")
    text = " ".join(clean_line(value).translate(NARROW).casefold().split())
    if text in TRACES:
        return 0.0
    if nutriment.name == "calories" and "kj" in text and (in_kcal := IN_KCAL.search(text.replace("/", " | "))):
        text = in_kcal[0]
    found = VALUE.fullmatch(text)
    if not found:
        raise UnreadableError("is not a number")
    rest = found["rest"]
    if rest.lstrip().startswith("%"):
        raise UnreadableError("is a percentage, of a daily value that the file does not give")
    if not (HARMLESS_REST.match(rest) or names(rest, nutriment)) or re.match(r"[,/] ?\d+$", rest):
        raise UnreadableError("is not a number with a known unit")
    unit = UNIT_BY_SPELLING[found["unit"]] if found["unit"] else nutriment.unit
    often_thousands = nutriment.name in OFTEN_THOUSANDS and unit != "g"
    marked_energy = found["unit"] is not None and unit in ENERGY_UNITS
    ends = [numbers.read(end, often_thousands, marked_energy) for end in (found["low"], found["high"]) if end]
    amount = sum(ends) / len(ends) / (2 if found["below"] else 1)
    return convert(-amount if found["sign"] in ("-", "−") else amount, unit, nutriment.name)


def names(words: str, nutriment: Nutriment) -> bool:
    named = nutriment_named(words.partition("(")[0].strip().removeprefix("of "))
    return named is not None and named.name == nutriment.name


def parts_in(value: Any) -> list[tuple[str, str]]:
    """`34g (of which sugars 21g)` also states the sugars."""
    if not isinstance(value, str) or not 10 < len(value) <= LONGEST_VALUE:
        return []
    text = value.casefold()
    return [*PART.findall(text), *((name, amount) for amount, name in PART_AMOUNT_FIRST.findall(text))]


def entries_in_label(label: str) -> Iterator[tuple[str, str]]:
    """The names and values in `Total Fat 18g 23%, Sodium 128mg` or `Per serving: 250 calories; 12 g fat`."""
    for piece in LABEL_SEPARATOR.split(without_markup(label).casefold()):
        piece = " ".join(piece.split())
        if len(piece) > LONGEST_VALUE:
            continue  # prose
        before, colon, after = piece.partition(":")
        if colon and not nutriment_named(before) and re.search(r"\bper\b|nutrition", before):
            piece = after.strip()
        if AMOUNT_FIRST.fullmatch(piece):
            for found in filter(None, map(AMOUNT_FIRST.fullmatch, NEXT_AMOUNT.split(piece))):
                amount, name = found[1].strip(), found[2].strip(" .")
                yield (name if nutriment_named(name) else f"{amount.lstrip('0123456789.,< ')} {name}".strip()), amount
            yield from parts_in(piece)
        else:
            for entry in NEXT_NAME.sub("\\1\n", piece).splitlines():
                if named := NAME_FIRST.fullmatch(entry.lstrip("-* ")):
                    yield named[1].strip(), named[2]

"""Numbers, nutriments' names and their values, as people type them: `1,234 kcal`, `Total Fat (g)`, `<1g`."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ..model.records import RecipeError, clean_line, is_unknown, key_of, plain, without_markup
from .options import BASES, StatedBasis

# --- Numbers with a decimal point or a decimal comma, and what to do where `1,234` could be either.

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


# --- Which nutriment a name such as `Total Fat (g)` or `energy_kj_100g` stands for, in which unit and on which basis.

SPELLINGS = {
    "calories": "calories calorie kcal kilocalories cal cals kj energy energie kalorien calorias",
    "protein_g": "protein proteins eiweiss proteines proteinas",
    "fat_g": "fat fats lipids fett lipides grasas",
    "carbs_g": "carbs carb carbohydrate carbohydrates kohlenhydrate glucides carbohidratos",
    "sugar_g": "sugar sugars zucker sucres azucares",
    "fiber_g": "fiber fibre fibres dietaryfiber dietaryfibre ballaststoffe fibra",
    "saturated_fat_g": "saturatedfat saturatedfats saturates saturated satfat fatsaturated",
    "sodium_mg": "sodium natrium sodio",
    "salt_g": "salt salz",
    "cholesterol_mg": "cholesterol cholesterin colesterol",
    "calcium_mg": "calcium",
    "iron_mg": "iron",
    "potassium_mg": "potassium",
    "magnesium_mg": "magnesium",
    "phosphorus_mg": "phosphorus",
    "zinc_mg": "zinc",
    "vitamin_c_mg": "vitaminc vitc",
}
NUTRIMENT_BY_SPELLING = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings.split()}

# Each unit in kcal or in grams.
ENERGY_UNITS = {"kcal": 1.0, "kj": 1 / 4.184}
MASS_UNITS = {"g": 1.0, "mg": 1e-3, "ug": 1e-6, "kg": 1e3, "oz": 28.349523125}
UNIT_SPELLINGS = {
    "kcal": "kcal kcals cal cals calorie calories kilocalorie kilocalories kalorien calorias",
    "kj": "kj kilojoule kilojoules",
    "g": "g gr gm gram grams gramm gramme grammes gramas gramos",
    "mg": "mg milligram milligrams",
    "ug": "ug μg mcg microgram micrograms",
    "kg": "kg",
    "oz": "oz ounce ounces",
}
UNIT_BY_SPELLING = {spelling: unit for unit, spellings in UNIT_SPELLINGS.items() for spelling in spellings.split()}

WHOLE_RECIPE = (
    r"(?:whole|entire|full|complete|total) ?(?:recipe|dish|batch|cake|pie|loaf|pot|pan|tray)|all ?\d* ?servings"
)
BASIS = (
    r"(?:per|pro|pour|por|for(?:the)?|in|each)?(?:(?P<per_100g>100(?:g|grams?|ml))"
    r"|(?P<per_serving>serving|serve|portion|person|head|slice|piece|each|pp)"
    rf"|(?P<per_recipe>{WHOLE_RECIPE}|(?:recipe|batch)(?:total)?|whole|gesamt))"
)
UNITS = "|".join(UNIT_BY_SPELLING)
NAME = re.compile(
    rf"(?:nutriments|nutrients|nutrition)?(?P<before>{re.sub(r'[?]P<[^>]+>', '?:', BASIS)})?(?P<total>total)?"
    rf"(?P<spelling>{'|'.join(NUTRIMENT_BY_SPELLING)})(?:content)?(?:in)?(?P<unit>{UNITS})?"
    rf"(?P<late_total>(?:in)?total)?(?P<after>{BASIS})?(?P<late_unit>{UNITS})?"
)
BASIS_AT_END = re.compile(rf"{BASIS}$")
OTHER_NAME = re.compile(r"[a-z][a-z\d_]*_(?:g|mg|ug|mcg|iu)")


class Nutriment(NamedTuple):
    name: str
    unit: str | None  # of a bare number under this spelling; `energy` alone could be kcal or kJ
    basis: StatedBasis | None = None
    says_total: bool = False  # of the whole recipe, or of all its kinds, as in `Total fat`


def unit_of(name: str) -> str | None:
    """The unit in which a record holds the nutriment `name`."""
    return "kcal" if name == "calories" else UNIT_BY_SPELLING.get(name.rpartition("_")[2].lower())


def basis_in(text: object) -> StatedBasis | None:
    """The basis with which a name, or the text of a `basis` field, ends."""
    key = key_of(text)[-100:]
    if found := BASIS_AT_END.search(key):
        return next(basis for basis in BASES if found[basis])
    return "per_recipe" if key.startswith("total") or key.endswith(("total", "totals")) else None


@lru_cache(maxsize=4096)
def nutriment_named(name: str) -> Nutriment | None:
    found = NAME.fullmatch(key_of(name))
    if not found:
        return None
    spelling = found["spelling"]
    nutriment = NUTRIMENT_BY_SPELLING[spelling]
    unit = UNIT_BY_SPELLING.get(found["unit"] or found["late_unit"] or spelling)
    if unit and (unit in ENERGY_UNITS) != (nutriment == "calories"):
        return None  # `fat calories`
    if not unit and not spelling.startswith("energ"):
        unit = unit_of(nutriment)
    basis = basis_in(found["after"] or found["before"] or "")
    return Nutriment(nutriment, unit, basis, not basis and bool(found["total"] or found["late_total"]))


def other_nutriment(name: str) -> Nutriment:
    return Nutriment(name, unit_of(name) or "as written")


# --- Nutriment values as people type them: `1,234 kcal`, `<1g`, `34g (of which sugars 21g)`, or a whole label.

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

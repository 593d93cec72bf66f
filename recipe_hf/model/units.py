"""Units of mass and volume, in grams and millilitres. Cups, spoons and pints are those of the US by default."""

from difflib import get_close_matches
from enum import IntEnum
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple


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


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


OUNCE = 28.349523125
CUP = 236.5882365
BUTTER_STICK = 4 * OUNCE
_IMPERIAL_PINT = 568.26125

_GRAMS = {
    "mg milligram milligramme": 0.001,
    "g gr gm grm gram gramme gramm gramo grama grammi г гр": 1.0,
    "dag dkg": 10.0,
    "hg": 100.0,
    "kg kilo kilogram kilogramme kilogramm кг": 1000.0,
    "oz ounce ouce": OUNCE,
    "lb pound": 16 * OUNCE,
}
_MILLILITRES = {
    "ml cc milliliter millilitre mililiter мл": 1.0,
    "cl centiliter centilitre": 10.0,
    "dl deciliter decilitre": 100.0,
    "l lt ltr liter litre litro л": 1000.0,
    "drop": CUP / 4608,
    "smidgen": CUP / 1536,
    "pinch pinches pn prise prisen pincee pizca pizzico pitada snufje msp messerspitze": CUP / 768,
    "dash dashes": CUP / 384,
    "krm": 1.0,
    "t ts tsp tspn teasp teaspoon teaspoonful tl tsk teeloffel theelepel cac cdta cucharadita cucchiaino": CUP / 48,
    "dsp dstspn dessertspoon": CUP / 24,
    "tb tbs tbl tbsp tblsp tbspn tblspn tablesp tablespoon tablespoonful spoon spoonful": CUP / 16,
    "el msk spsk ss rkl essloffel eetlepel cas cda cucharada cucchiaio cucchiai": CUP / 16,
    "floz": CUP / 8,
    "jigger": CUP * 3 / 16,
    "gill": _IMPERIAL_PINT / 4,
    "katori": 150.0,
    "mug mugful": 300.0,
    "c cup cupful tasse tassen taza xicara": CUP,
    "pt pint": 2 * CUP,
    "qt quart": 4 * CUP,
    "gal gallon": 16 * CUP,
}

UNITS: dict[str, tuple[float, Kind]] = {
    name + ending: (size, kind)
    for kind, table in ((Kind.MASS, _GRAMS), (Kind.VOLUME, _MILLILITRES))
    for names, size in table.items()
    for name in names.split()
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
UNITS_THAT_IMPLY_ONE = words("pinch dash smidgen teaspoon tablespoon tsp tbsp cup pint quart prise pincee pizca")

# A number before one of these describes the food and does not measure it.
DESCRIBING_UNITS = words(
    "inch inches cm mm centimeter centimeters centimetre centimetres degree degrees deg f percent proof count ct "
    "minute minutes min mins hour hours hr hrs day days week weeks month months year years calorie calories kcal"
)

_LONG_UNITS = ("tablespoon", "teaspoon", "dessertspoon", "kilogram", "millilitre", "milliliter")
_MIN_LIKENESS = 0.8
# A short unit is one letter from real words ("round", "cap", "liver"), so its slips are listed: a letter dropped,
# doubled or swapped with the next, and for a few units any wrong letter but the first.
_SLIPS = {
    slip: unit
    for unit in sorted(words("cup tsp tbsp gram gramme ounce pound litre liter quart pinch kilo"))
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

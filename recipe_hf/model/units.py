"""Units of mass and volume, in grams and millilitres. Cups, spoons and pints are those of the US."""

from enum import IntEnum


class Kind(IntEnum):
    NONE = 0
    MASS = 1
    VOLUME = 2
    COUNT = 3


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


OUNCE = 28.349523125
CUP = 236.5882365
BUTTER_STICK = 4 * OUNCE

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

# These can open a line with no number before them: "pinch of salt".
UNITS_THAT_IMPLY_ONE = words("pinch dash smidgen teaspoon tablespoon tsp tbsp cup pint quart prise pincee pizca")

# A number before one of these describes the food and does not measure it.
DESCRIBING_UNITS = words(
    "inch inches cm mm centimeter centimeters centimetre centimetres degree degrees deg f percent proof count ct "
    "minute minutes min mins hour hours hr hrs day days week weeks month months year years calorie calories kcal"
)

"""Which nutriment a name such as `Total Fat (g)` or `energy_kj_100g` stands for, in which unit and on which basis."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..model.cells import key_of
from .options import BASES, StatedBasis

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

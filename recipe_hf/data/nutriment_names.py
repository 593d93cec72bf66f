"""Which nutriment a name such as `Total Fat (g)` or `energy_kj_100g` stands for, in which unit and on which basis."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..model.records import Basis
from .cells import key_of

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

BASIS = r"(?:per|pro|pour|por)?(?:(?P<per_100g>100(?:g|grams?|ml))|(?P<per_serving>serving|serve|portion|person))"
NAME = re.compile(
    rf"(?:nutriments|nutrients|nutrition)?(?:total)?(?P<spelling>{'|'.join(NUTRIMENT_BY_SPELLING)})(?:content)?"
    rf"(?:in)?(?P<unit>{'|'.join(UNIT_BY_SPELLING)})?(?:{BASIS})?(?P<late_unit>{'|'.join(UNIT_BY_SPELLING)})?"
)
BASIS_AT_END = re.compile(rf"{BASIS}$")
OTHER_NAME = re.compile(r"[a-z][a-z\d_]*_(?:g|mg|ug|mcg|iu)")


class Nutriment(NamedTuple):
    name: str
    unit: str | None  # of a bare number under this spelling; `energy` alone could be kcal or kJ
    basis: Basis | None = None


def unit_of(name: str) -> str | None:
    """The unit in which a record holds the nutriment `name`."""
    return "kcal" if name == "calories" else UNIT_BY_SPELLING.get(name.rpartition("_")[2].lower())


def basis_in(text: object) -> Basis | None:
    found = BASIS_AT_END.search(key_of(text))
    return None if not found else "per_100g" if found["per_100g"] else "per_serving"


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
    return Nutriment(nutriment, unit, basis_in(name) if found["per_100g"] or found["per_serving"] else None)


def other_nutriment(name: str) -> Nutriment:
    return Nutriment(name, unit_of(name) or "as written")

"""Tells the lines of an ingredient list that name no food: headings and equipment."""

import re
from collections.abc import Sequence
from itertools import takewhile

from .measures import Measure
from .tokens import plain_text
from .units import IngredientLine, Kind, words
from .wording import DRY_STAPLES, PROTEINS, food_noun, standard_word

_PART_OF_DISH = words(
    "filling topping crust dough batter marinade glaze frosting icing garnish dressing sauce base assembly streusel "
    "ingredient equipment coating layer tempering tadka optional"
)
_ALSO_FOODS = words("frosting icing dressing sauce")
_QUALIFIERS = words("optional suggested other additional extra your favorite favourite ( )")
_PURPOSES = words("serve garnish finish decorate make assemble temper marinate grind top cook")
_MARKED_HEADING = re.compile(r"#{1,6} |(?:\*\*|__|--|==)[^\d]*(?:\*\*|__|--|==)$")

EQUIPMENT_WORDS = words(
    "equipment dish dishes pan pans tin tins tray trays ramekin ramekins oven ovens saucepan saucepans skillet "
    "skillets mason canning"
)
# Matched on a line's text, in which a tin is a "can".
_EQUIPMENT = re.compile(
    r"(?:special )?equipment\b|(?:(?!(?:for|in|to|of|from) )[^ ,]++ ){0,7}?"
    r"(?:(?:baking|ovenproof|casserole|pie|gratin) (?:dish|tray)|(?:loaf|cake|springform|muffin|tart|roasting) "
    r"(?:pan|can)|(?:\d++|inch|baking|pie) pan|ramekin|dutch oven|(?:mason|canning) jar|saucepan|skillet)"
    r"(?:$|,| with | or )"
)


def is_heading(line: str, tokens: list[str], measures: list[Measure]) -> bool:
    if not tokens:
        return bool(line.strip())  # a rule or an ornament
    if measures and measures[0].start == 0:
        return False
    measures = [m for m in measures if tokens[m.start - 1] != "makes"]  # "For the sauce (makes 1 cup)"
    if line.rstrip("*_ \t\r\n\xa0").endswith(":"):
        return not measures or tokens[0] in ("for", "to") or all(m.kind is Kind.COUNT for m in measures)
    if tokens[0] in ("serves", "makes") or tokens[:2] in (["note", ":"], ["tip", ":"]):
        return True
    if measures:
        return False
    if tokens[0] == "for":
        return ":" not in tokens and "," not in tokens
    if tokens[0] == "to" and len(tokens) > 1 and tokens[1] in _PURPOSES:
        return len(tokens) == 2 or (tokens[2] == "the" and ":" not in tokens and "," not in tokens)
    named = [token for token in tokens if token not in _QUALIFIERS] or tokens
    last = standard_word(named[-1])
    if last in _PART_OF_DISH and (line.isupper() or (last == "ingredient" and len(named) <= 3)):
        return True
    if last in _PART_OF_DISH and len(named) == 1 and (last not in _ALSO_FOODS or line.istitle()):
        return True
    return bool(_MARKED_HEADING.match(plain_text(line)))


def is_equipment(tokens: list[str], text: str) -> bool:
    """The size of a "2 quart baking dish" is not two quarts of food."""
    return not EQUIPMENT_WORDS.isdisjoint(tokens) and _EQUIPMENT.match(text) is not None


# Things that a recipe may either buy or make, each with the foods of which making it takes one.
_MADE_FROM = {
    made: words(bases)
    for mades, bases in {
        "cookie biscuit cake cupcake muffin brownie sponge shortbread scone pastry dough crust base batter bread roll "
        "bun loaf pancake waffle crepe dumpling tortilla flatbread naan crumble streusel pie tart shell "
        "doughnut donut": "flour meal cornmeal oat semolina mix crumb",
        "frosting icing glaze buttercream meringue caramel syrup custard curd compote jam": "sugar",
        "ganache mousse": "chocolate",
        "cheesecake": "cheese",
        "meatball burger patty kofta": " ".join(PROTEINS),
        "pasta noodle": " ".join(DRY_STAPLES - {"rice"}) + " flour",
        "dressing vinaigrette marinade mayonnaise aioli pesto": "oil vinegar juice yogurt yoghurt",
        "salad slaw coleslaw": "lettuce cabbage cucumber tomato leaf spinach rocket arugula",
        "salsa": "tomato mango",
        "guacamole": "avocado",
        "mash": "potato",
        "gravy": "stock broth",
        "brine": "salt",
    }.items()
    for made in mades.split()
}
_ANY_PART = _PART_OF_DISH | words("rub stuffing mixture")
_GROUPS = words("vegetable veggie veg spice seasoning aromatic wet dry")
_BOUGHT = re.compile(
    r"\b(?:soy|soya|fish|hot|oyster|hoisin|worcestershire|tabasco|chili|sriracha|maple|golden|corn|whipped|store|shop|"
    r"bought|ready|prepared|frozen|can|jar|leftover|crushed|toasted|cooked|sliced|to|for|or|and)\b|,"
)
_MAX_HEADING_WORDS, _MAX_SECTION_LINES, _MIN_SECTION_LINES = 5, 8, 2
_MIN_BASE_AMOUNT = 50.0  # g or ml: a spoonful of flour thickens a filling, and makes no pastry


def heads_section(texts: Sequence[str], lines: Sequence[IngredientLine], place: int) -> bool:
    """Of a line with no amount that could be a food: true of "Cookies" above the lines of their dough."""
    text, name = texts[place], lines[place].text
    section = list(takewhile(lambda line: not line.is_heading, lines[place + 1 : place + 1 + _MAX_SECTION_LINES]))
    is_bought = " " in name and _BOUGHT.search(name)
    if not section or not section[0].amount or is_bought or name.count(" ") >= _MAX_HEADING_WORDS:
        return False
    if text.isupper() and not texts[place + 1].isupper():
        return True
    noun, measured = food_noun(name), [line for line in section if line.amount]
    nouns = [food_noun(line.text) for line in measured]
    is_cut_below = nouns[0] in PROTEINS and (name in ("meat", "fish", "seafood") or name in measured[0].text.split())
    if is_cut_below or name in nouns[:_MIN_SECTION_LINES]:
        return True  # "Chicken" above "500 g chicken thighs"
    if len(measured) < _MIN_SECTION_LINES:
        return False
    if bases := _MADE_FROM.get(noun):
        least = _MIN_BASE_AMOUNT if "flour" in bases else 0.0
        return any(base in bases and line.amount >= least for base, line in zip(nouns, measured, strict=True))
    if name == noun:
        return noun in _ANY_PART or noun in _GROUPS
    is_made_here = noun != "sauce" or any(name.split()[0] in line.text.split() for line in measured)
    return noun in _ANY_PART and text[0].isupper() and is_made_here

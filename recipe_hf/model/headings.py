"""Tells the lines of an ingredient list that name no food: headings and equipment."""

import re

from .measures import Measure
from .tokens import plain_text
from .units import Kind, words
from .wording import standard_word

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

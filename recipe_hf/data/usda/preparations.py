"""The words that recipes add to a food's name, and what each does to its density and piece weight."""

from typing import NamedTuple

SIZE_FACTORS = {"small": 0.65, "medium": 1.0, "large": 1.4, "extra large": 1.7}
_USUAL_CAN_GRAMS = 425.0
_CONDENSED_SOUP_CAN_GRAMS = 305.0
_FROZEN_PACKAGE_GRAMS = 284.0


class Preparation(NamedTuple):
    template: str  # "{}" stands for the name
    density_factor: float = 1.0
    size: str | None = None  # a key of SIZE_FACTORS


def _neutral(templates: str) -> list[Preparation]:
    return [Preparation(template) for template in templates.split("|")]


def _sized(templates: str) -> list[Preparation]:
    return [Preparation(f"{size} {each}", size=size) for each in templates.split("|") for size in _COMMON_SIZES]


_COMMON_SIZES = ("large", "small", "medium")
_ASIDES = _neutral("{}, or as needed|{} (optional)|{}, or to taste|{}, plus more for serving")
_CUTS = _neutral("chopped {}|{}, chopped|{}, diced|diced {}|{}, finely chopped|{}, cut into chunks|{}, halved")

PREPARATIONS: dict[str, list[Preparation]] = {
    "plain": _ASIDES[:2],
    "liquid": _ASIDES + _neutral("{}, chilled"),
    "sauce": _ASIDES + _neutral("prepared {}|store-bought {}"),
    "oil": _ASIDES + _neutral("{}, for drizzling|{}, for brushing|good quality {}"),
    "fat": _neutral("{}, softened|{}, melted|melted {}|{}, chilled|{}, cubed|softened {}") + _ASIDES,
    "spice": _ASIDES + _neutral("{} to taste|{}, or more to taste"),
    "powder": [*_ASIDES[:2], Preparation("sifted {}", 0.9), *_neutral("{}, sifted|{}, plus extra for dusting")],
    "brown_sugar": [*_neutral("packed {}|firmly packed {}|{}, packed"), Preparation("loosely packed {}", 0.75)],
    "grain": _neutral("uncooked {}|dry {}|{}, uncooked|dried {}|{}, cooked according to package directions"),
    "pulse": _neutral("{}, rinsed|{}, soaked overnight|{}, picked over and rinsed"),
    "egg": [
        *_sized("{}|{}, beaten"),
        Preparation("extra large {}", size="extra large"),
        *_neutral("{}, beaten|{}, lightly beaten|{}, separated|{}, whisked"),
    ],
    "cheese": [
        *_neutral("shredded {}|grated {}|{}, shredded|{}, grated|{}, sliced"),
        Preparation("cubed {}", 1.17),
        Preparation("finely grated {}", 0.85),
    ],
    "soft_cheese": _neutral("crumbled {}|{}, crumbled|{}, cubed|{} (optional)"),
    "chocolate": _neutral("{}, chopped|{}, melted|{}, broken into pieces|chopped {}|good quality {}"),
    "produce": [
        *_sized("{}|{}, chopped|{}, diced"),
        *_CUTS,
        Preparation("sliced {}", 0.85),
        Preparation("{}, thinly sliced", 0.85),
        Preparation("grated {}", 0.9),
        *_neutral("{}, sliced|{}, peeled and chopped|fresh {}|minced {}|{}, peeled and cubed|{}, quartered"),
    ],
    "berry": _neutral("fresh {}|frozen {}|{}, fresh or frozen|{}, halved|{}, for garnish"),
    "leaves": [Preparation("packed {}", 1.4), *_neutral("chopped {}|shredded {}|{}, torn|{}, rinsed and dried")],
    "herb": _neutral("chopped {}|{}, chopped|minced {}|{}, minced|finely chopped {}|{}, for garnish|{}, or to taste"),
    "nut": [
        *_neutral("chopped {}|toasted {}|{}, chopped|chopped {} (optional)"),
        Preparation("finely chopped {}", 1.05),
    ],
    "bread": _neutral("{}, toasted|{}, split|{}, warmed|{}, cubed|{}, to serve"),
    "frozen": _neutral("{}, thawed|{}, thawed and drained|{} (optional)"),
    "canned": _neutral("{}, drained|{}, rinsed and drained|{}, drained and rinsed|{}, undrained"),
    "soup": _neutral("{}, undiluted"),
    "meat": [
        *_neutral("{}, cut into cubes|{}, trimmed|{}, thinly sliced|{}, cut into bite-size pieces|raw {}"),
        Preparation("large {}", size="large"),
    ],
    "mince": _neutral("{}, browned and drained|fresh {}|{}, crumbled"),
    "cooked_meat": _neutral("diced {}|shredded {}|chopped {}|cubed {}|{}, chopped"),
    "deli": _neutral("{}, chopped|thinly sliced {}|{}, diced|chopped {}|{}, cut into pieces"),
    "fish": _neutral("fresh {}|{}, skin removed|{}, cut into chunks|frozen {}, thawed|boneless {}"),
    "shellfish": _neutral("{}, peeled and deveined|frozen {}, thawed|fresh {}|{}, cleaned"),
}

# What follows a piece word, as in "2 cloves garlic, minced".
PIECE_PREPARATIONS: dict[str, list[Preparation]] = {
    "clove": _neutral("{}, minced|{}, crushed|{}, chopped|{}, finely chopped|{}, peeled|{}, sliced") + _sized("{}"),
    "can": _neutral("{}, drained|{}, undrained"),
    "head": _neutral("{}, chopped") + _sized("{}"),
    "bunch": _neutral("{}, chopped") + _sized("{}")[:2],
    "stalk": _neutral("{}, chopped|{}, diced"),
    "slice": _neutral("{}, chopped"),
}

# The pack that a form comes in, unless the bridge gives another.
USUAL_PIECES: dict[str, dict[str, float]] = {
    "canned": {"can": _USUAL_CAN_GRAMS},
    "soup": {"can": _CONDENSED_SOUP_CAN_GRAMS},
    "frozen": {"package": _FROZEN_PACKAGE_GRAMS},
    "leaves": {"handful": 30.0},
    "nut": {"handful": 30.0},
    "berry": {"handful": 60.0},
}

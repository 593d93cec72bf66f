"""Rewrites USDA's descriptions in a cook's order: "Cheese, cheddar" is "cheddar cheese"."""

import re

from .table import Food

_UNUSED_GROUPS = {"Baby Foods", "Fast Foods", "Restaurant Foods", "American Indian/Alaska Native Foods"}
_BRAND = re.compile(r"[A-Z]{3,}|[a-z]'s\b|Pillsbury|Keebler|Kraft|Pepperidge|Archway|Nabisco|Weston|Martha|Mckee")
_NOT_FOR_COOKS = re.compile(
    r"industrial|imported|mechanically|separable fat|seam fat|external fat|added solution|dietetic|special dietary"
    r"|formula|supplement|restaurant|glucose reduced|with salt$|diluted with|reconstituted|prepared with [^t]"
)
_ASIDE = re.compile(r"\s*\([^)]*\)")
_NOISE = re.compile(
    r"(raw|fresh|fluid|plain|regular|regular pack|unprepared|unheated|heated|(un)?enriched|(un)?bleached|choice|select"
    r"|prime|domestic(ated)?|all .*|mixed species|mature seeds|broilers? or fryers|commercial(ly prepared)?|common"
    r"|separable lean and fat|trimmed to .*|composite .*|variety meats.*|solids and liquids?|year round.*|boiled"
    r"|ready-to-(serve|eat|drink|heat|bake)|with(out)? added .*|without salt.*|.*fortified.*|salad or cooking"
    r"|prepared.from.recipe|(dry|moist) heat|meat and skin|flesh and skin|includes .*|.*calcium.*|lip.o(n|ff))"
)
# A first part that only files the food, and that no cook says.
_SHELF_LABEL = re.compile(
    r"spices|nuts|seeds|fish|crustaceans|mollusks|(alcoholic )?beverages?|snacks|candies|desserts|game meat|melons"
    r"|leavening agents|cereals( ready-to-eat)?|frozen novelties|tomato products|sweeteners"
)
_PLAINER = {"separable lean only": "lean", "meat only": "skinless", "drained solids": "drained"}
_MEATS = {"beef", "pork", "lamb", "veal", "chicken", "turkey", "duck", "goose"}
_STATES = {"cooked", "canned", "frozen", "dried", "ground", "lean", "skinless", "boneless", "bone-in", "cured"}
_METHODS = {"roasted", "braised", "broiled", "grilled", "stewed", "simmered", "pan-fried", "pan-broiled", "baked"}
_AFTER_NAME = ("with ", "without ", "made ", "in ", "drained", "from ", "prepared ", "no ", "packed ")
_MOST_WORDS = 5


def cooks_wording(food: Food) -> str | None:
    """None for a food that no recipe calls for, or whose name stays too long."""
    if food.group in _UNUSED_GROUPS or _BRAND.search(food.description) or _NOT_FOR_COOKS.search(food.description):
        return None
    first, *others = (part.strip() for part in _ASIDE.sub("", food.description).lower().split(","))
    parts = [_PLAINER.get(part, part) for part in others if part and not _NOISE.fullmatch(part)]
    if "cooked" in parts and first in _MEATS and len(parts) > 3:
        return None  # recipes call for a cut raw
    if "cooked" in parts:
        parts = [part for part in parts if part not in _METHODS]
    name = parts.pop(0) if parts and _SHELF_LABEL.fullmatch(first) else first
    states = [part for part in parts if part in _STATES]
    clauses = [part for part in parts if part.startswith(_AFTER_NAME)]
    kinds = [part for part in parts if part not in states and part not in clauses]
    if name in _MEATS:
        phrase = [name, *kinds]  # the cut follows the animal
    elif any(name.split()[-1] in kind.split() for kind in kinds):
        phrase = kinds[::-1]  # "Salad dressing, ranch dressing"
    else:
        phrase = [*kinds[::-1], name]
    wording = ", ".join([" ".join([*states[::-1], *phrase]), *clauses])
    return wording if len(wording.split()) <= _MOST_WORDS else None

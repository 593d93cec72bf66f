"""Parts a request into what is wanted and what is not. An encoder reads `without nuts` as a wish for nuts."""

import re
from typing import NamedTuple

from .words import content_words

DISH_NAME = r"(?:bake|cook|knead|churn|boil|fry|fail|fuss|roll|stir|chill)\b"  # no bake cheesecake
REFUSAL = (
    r"without|w/o|except|excluding|other than|instead of|anything but|free (?:of|from)|allergic to|avoid(?:ing)?|hates?"
    r"|dislikes?|(?:(?:do|does|is|are|ca|wo)n['’]?t|cannot|(?:do |does |is |are )?not)"
    r"(?: (?:want|like|eat|have|contain|use|include|stand))?"
    # Elsewhere, `no` begins a name, as in `no sugar apple pie`.
    rf"|(?:(?:with|but|and|has|have|contains?|containing) |(?<=, ))no(?! {DISH_NAME})|no(?= (?!{DISH_NAME})\w+\W*$)"
)
END_OF_REFUSAL = (
    r"[.;:!?()]|,(?! \w+(?:,| or\b| and\b))|\b(?:but|so|because|that|which|with|for|in|on|and (?:i|is|has))\b|$"
)
REFUSED = re.compile(rf"(?<![\w-])(?:{REFUSAL}) (.+?)(?={END_OF_REFUSAL})", re.I)
BETWEEN_THINGS = re.compile(r"[,/]|\b(?:and|n?or)\b", re.I)

SHELLFISH = "shrimp prawn crab crabmeat lobster crawfish clam mussel oyster scallop squid"
FISH = "salmon tuna cod haddock halibut tilapia trout catfish snapper mackerel sardine anchovy"
# Ingredient lines name the members, and requests the family.
FAMILIES = {
    "meat": "beef steak veal lamb pork bacon ham sausage chorizo pepperoni prosciutto meatball chicken turkey duck",
    "pork": "bacon ham chorizo pepperoni prosciutto pancetta lard",
    "nut": "almond walnut pecan cashew hazelnut pistachio macadamia peanut",
    "dairy": "milk butter buttermilk cream cheese yogurt parmesan cheddar mozzarella feta",
    "alcohol": "wine beer rum vodka gin whiskey bourbon brandy tequila liqueur sherry",
    "fish": FISH,
    "shellfish": SHELLFISH,
    "seafood": f"fish {FISH} {SHELLFISH}",
}


class Request(NamedTuple):
    wanted: str
    refused: list[str]


def read_request(text: str) -> Request:
    text = " ".join(text.split())
    wanted = " ".join(REFUSED.sub("", text).split())
    if not content_words(wanted):  # Not Your Usual Meatloaf
        return Request(text, [])
    things = (thing.strip() for refused in REFUSED.findall(text) for thing in BETWEEN_THINGS.split(refused))
    return Request(wanted, list(filter(content_words, things)))


def with_members(things: list[str]) -> list[str]:
    return things + [member for thing in things for member in FAMILIES.get(" ".join(content_words(thing)), "").split()]

"""The words of an ingredient line in one standard form: singular, unabbreviated and without filler."""

import re
from functools import lru_cache

from .units import words

SIZES = words("large small medium big little tiny jumbo extra-large medium-sized lg sm med")
# Wrappings tell nothing about the food once its amount is known. A can or a jar does.
WRAPPINGS = words(
    "package container box bag carton bottle envelope packet pouch tub tube sachet pot punnet basket jigger"
)
CONTAINERS = WRAPPINGS | words("can jar block bar")
PIECES = CONTAINERS | words(
    "clove slice bunch head sprig stalk stick rib piece handful knob leaf sheet strip cube ear loaf ball scoop splash "
    "rasher wedge square glass bulb dollop drizzle squeeze thumb glug"
)

_SYNONYMS = {
    variant: word
    for word, variants in {
        "package": "pkg pkt pk pack pck",
        "can": "tin tinned canned",
        "envelope": "env",
        "square": "sq",
        "carton": "ctn",
        "large": "lg lge lrg",
        "medium": "med md medium-sized medium-size",
        "small": "sm sml",
        "piece": "pc pce",
        "inch": "inches",
        "leaf": "leaves",
        "loaf": "loaves",
        "half": "halves",
        "chili": "chilies chilis chile chiles chilli chillies chillis chilly",
        "all-purpose": "ap",
    }.items()
    for variant in variants.split()
}
_NOT_PLURAL = words(
    "molasses brussels swiss bitters grits schnapps series species plus always sometimes perhaps does has was its as "
    "is us yes texas christmas calvados cos hass haas gras herbes pancreas ras sans anis pastis cassis haggis this "
    "tapas krispies speculoos chablis coulis"
)
_ENDS_IN_E = words(
    "cookie brownie blondie veggie smoothie hoagie pie krispie twinkie calorie pierogie brie quiche brioche ganache "
    "ceviche mousse aloe sloe roe shoe toe joe creme leche"
)
_FILLER = words("divided organic approx approximately about heaped heaping level scant rounded * the")
_BREAKS = words(", ( ) : -")
_DANGLING = words("of or and plus x / with from to a an each de di d")
_NOISE = re.compile(
    r"(?:see|note|notes|such as|like|i|i'm|we|my|e g|eg|available|recipe (?:follow|below|here)|click|affiliate|"
    r"link|preferably|from \d|from one|you'll|you can|at room temperature$|room temp(?:erature)?$|total$|in total$)\b"
)
# In brackets, a substitute or a piece of advice names foods that are not in the dish.
_ASIDE = re.compile(
    r"(?:or(?! (?:to taste|as|more|less))|any|sub)\b|.*\b(?:i|you|we|my|use|using|used|work|substitute|swap|"
    r"instead|recommend|recommended|prefer|skip|omit|don't|also|(?:is|are) fine|to make)\b"
)


@lru_cache(maxsize=1 << 16)
def standard_word(word: str) -> str:
    word = _SYNONYMS.get(word) or _singular(word)
    return _SYNONYMS.get(word, word)


def _singular(word: str) -> str:
    if len(word) < 3 or word[-1] != "s" or word in _NOT_PLURAL or word.endswith(("ss", "us", "'s")):
        return word
    if word[:-1].rpartition("-")[2] in _ENDS_IN_E:
        return word[:-1]
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("oes", "ches", "shes", "sses", "xes", "octopuses", "citruses")):
        return word[:-2]
    if word.endswith(("leaves", "loaves", "halves")):
        return word[:-3] + "f"
    return word[:-1]


def is_plural(word: str) -> bool:
    return word.endswith("s") and standard_word(word) != word


def join_words(tokens: list[str], is_measured: bool) -> str:
    """The text that the transformer reads: clauses in standard words, joined by commas.

    `is_measured` says that the amount is a mass or a volume, which makes the wrapping irrelevant.
    """
    clauses: list[str] = []
    clause: list[str] = []
    previous, is_bracketed, is_aside = "", False, False
    for token in [*tokens, ","]:
        if token in _BREAKS:
            if token == "-" and previous[-1:].isdigit():
                continue  # "1/2-inch"
            if token == ")" and not clauses:
                continue  # "(9 inch) pie crust"
            text = _join_clause(clause, is_first=not clauses) if clause else ""
            is_aside = is_aside or bool(is_bracketed and clauses and _ASIDE.match(" ".join(clause)))
            if text and not is_aside:
                clauses.append(text)
            is_bracketed = token == "(" or (is_bracketed and token != ")")
            clause, previous, is_aside = [], "", is_aside and is_bracketed and token != "("
            continue
        word = standard_word(token)
        is_filler = word in _FILLER or (word == "of" and previous in PIECES)
        if is_measured and word in WRAPPINGS and _is_wrapping(word, clause):
            if clause[-2:] == ["can", "or"]:
                clause.pop()  # "can or bottle beer"
        elif not is_filler:
            clause.append(word)
        previous = word
    return ", ".join(clauses).replace("-", " ")  # cooks do not agree on "extra-firm" or "extra firm"


def _is_wrapping(word: str, clause: list[str]) -> bool:
    """Tells "honey pot" from "pot roast" by position."""
    return word != "pot" or bool(clause)


def _join_clause(clause: list[str], is_first: bool) -> str:
    start, end = 0, len(clause)
    while end and clause[end - 1] in _DANGLING:
        end -= 1
    while start < end and clause[start] in _DANGLING and (is_first or clause[start] in ("x", "/", "each", "of")):
        if clause[start] == "to" and start + 1 < end and clause[start + 1] in ("taste", "serve", "garnish"):
            break
        start += 1
    text = " ".join(clause[start:end])
    return "" if not is_first and _NOISE.match(text) else text


PROTEINS = words(
    "beef veal pork lamb mutton venison chicken turkey duck meat steak chop cutlet breast thigh drumstick wing leg "
    "rib belly shoulder loin tenderloin sirloin brisket shank roast mince sausage fish fillet salmon cod haddock trout "
    "tuna tilapia halibut bass snapper shrimp prawn scallop mussel squid tofu paneer tempeh seitan halloumi "
    "ribeye rump chuck topside silverside flank oxtail cheek hock knuckle butt gammon liver goat rabbit goose "
    "pheasant quail partridge hen poussin mackerel sardine herring bream hake pollock plaice sole monkfish swordfish "
    "catfish tail lobster crab clam octopus"
)
DRY_STAPLES = words(
    "rice pasta spaghetti penne linguine fettuccine tagliatelle macaroni fusilli noodle couscous quinoa rigatoni "
    "farfalle pappardelle orecchiette bucatini orzo vermicelli bulgur"
)
_AFTER_NAME = re.compile(r" (?:for|to|in|with|from|plus|as|and more|or more|at|cut|if)\b")
_NO_NOUN = re.compile(r"(?:(?:\b(?:low|reduced|non|full|half|no)|%) fat|\b(?:sodium|free|fresh|large|lean|bone)|less)$")
_CUTS = words("piece slice chunk cube strip half flake floret portion joint or")


@lru_cache(maxsize=1 << 16)
def food_noun(text: str) -> str:
    """The word that says what a line's food is: "oil" of "olive oil for frying", and "tuna" of "tuna in oil"."""
    for clause in text.split(", ", 3):
        name = _AFTER_NAME.split(clause, 1)[0]
        if not _NO_NOUN.search(name[-12:]):  # "skinless, boneless chicken"
            break
    return next((word for word in reversed(name.split()) if word not in _CUTS), "")

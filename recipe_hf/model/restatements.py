"""Lines that say their quantity twice: "1 cup (120 g) flour", "2 (14 oz) cans", "4 thighs (about 1 lb)"."""

import math
from itertools import takewhile

from .measures import HEDGES, Measure, token_at
from .units import CUP, METRIC_UNITS, SPOONS_AND_CUPS, Kind, words
from .wording import CONTAINERS, PIECES, SIZES, is_plural, standard_word

CLAUSE_ENDS = words(", ( ) / : -") | {""}
OTHER_STATES = words("dry dried uncooked raw cooked fat protein carbs")
# A measure after one of these is of something else: "salt for 4 quarts of water".
LEADS_ELSEWHERE = words("in with into from for per make makes made yield yields")

_CLAUSE_OPENERS = words(", ( / : -")
_WEIGHING = words("weighing weight net each or")
_BEFORE_MEASURE = HEDGES | _WEIGHING | words("a an")
_BETWEEN_UNITS = words("/ ( , or - about approx")
_EACH = words("each ea apiece per")
_TOTAL = words("total altogether combined")
_AFTER_SIZE = _EACH | CONTAINERS
_AFTER_SIZE_OF_PACK = CONTAINERS | words("size")
_SOLD_BY_SIZE = CONTAINERS - words("pot sachet")  # meal kits state the total for these two
_PORTIONS = words("fillet filet steak breast chop cutlet")
_LIGHTEST_PORTION = 80.0
_HEAVIEST_UNLABELLED_PORTION = 350.0
_MOST_PACKS = 6
_MAX_HEAVY_PIECES = 12
_AFTER_SIZE_WORD = 0.7  # "3 medium (1 lb) potatoes" is more often a total than "3 (1 lb) potatoes"
_SUBSTITUTING = words(
    "sub substitute substituted swap replace replaced alternatively alternative use otherwise instead"
)
_SUBSTITUTING_PAIRS = {("if", "using"), ("also", "works"), ("works", "too"), ("is", "fine"), ("will", "do")}
_MINIATURE = words("baby mini cherry grape new button pearl cocktail fingerling chat")
_MINIATURE_SHARE = 0.2
USUAL_PIECE_SHARE = 0.4  # of the heaviest
_USUAL_PACK = {"can": 410.0, "jar": 450.0, "carton": 900.0, "bottle": 600.0, "bar": 110.0, "envelope": 30.0}
_OTHER_PACK, _SMALL_CAN = 300.0, 150.0
_IN_SMALL_CANS = words("paste tuna anchovy sardine chili chipotle olive")
_DENSITIES = (5 / CUP, 2.5)  # grams in a millilitre, from popcorn to beyond salt

# A mass above this, in grams, cannot be that of one piece.
HEAVIEST_PIECE = {
    word: grams
    for grams, names in {
        40: "clove date strawberry olive cracker oreo yolk anchovy",
        80: "shrimp prawn scallop mushroom shallot cookie biscuit apricot fig radish sprout scallion spear prune",
        110: "egg",
        150: "carrot banana wing tender tortilla plum lime lemon square stalk kiwi tomatillo clementine",
        200: "slice",
        290: "onion apple tomato peach pear orange pepper thigh drumstick sausage beet leek zucchini courgette "
        "parsnip turnip nectarine capsicum avocado",
        460: "potato cutlet",
        700: "fillet filet breast chop leg",
        1400: "steak tenderloin loaf lobster shank hen eggplant head trout snapper",
        5000: "chicken duck rabbit roast rack slab squash",
    }.items()
    for word in names.split()
}


def restatement(tokens: list[str], first: Measure, others: list[Measure]) -> Measure | None:
    """A later measure of the same quantity as `first`, a mass if there is one."""
    found, previous, is_elsewhere = None, first, False
    alternatives = _alternatives(tokens, first, others) if others else set()
    for other in others:
        start = other.start
        while start > previous.end and tokens[start - 1] in _BEFORE_MEASURE:
            start -= 1
        following = token_at(tokens, other.end)
        stands_alone = following in CLAUSE_ENDS
        is_alternative = "or" in tokens[start : other.start]
        # The size in "from one (7 oz) can" goes where its count goes.
        is_elsewhere = (
            (is_elsewhere and previous.kind is Kind.COUNT and start - previous.end <= 1)
            or (other.start in alternatives and not (is_alternative and stands_alone))
            or tokens[start - 1] in LEADS_ELSEWHERE
            or tokens[start - 1] == "plus"
            or (tokens[start - 1] == "of" and other.kind is not Kind.COUNT and start - first.end > 2)
            or (is_alternative and (other.kind is Kind.COUNT or not stands_alone))
            or (following in OTHER_STATES and other.start - first.end > 2)
            or "reserved" in tokens[other.end : other.end + 3]
        )
        is_next = start - previous.end <= 2 and all(
            token == "x" or token in SIZES or standard_word(token) in PIECES for token in tokens[previous.end : start]
        )
        is_adjacent = is_next and (previous is first or previous is found)
        is_size = first.kind is Kind.COUNT and (stands_alone or standard_word(following) in _AFTER_SIZE)
        previous = other
        if other.kind is Kind.COUNT or is_elsewhere:
            continue
        if is_adjacent or tokens[start - 1] in _CLAUSE_OPENERS or is_size or (stands_alone and start < other.start):
            if other.kind is Kind.MASS:
                return other
            found = found or other
    return found


def _alternatives(tokens: list[str], first: Measure, others: list[Measure]) -> set[int]:
    """The places of the tokens that offer another food: "(or 1 can, about 14 oz)"."""
    starts = {other.start for other in others}
    places: set[int] = set()
    depth, opened_at, clause = 0, None, first.end
    for index in range(first.end, len(tokens)):
        token, before = tokens[index], tokens[index - 1]
        depth += (token == "(") - (token == ")")
        clause = index if token in ("(", ")", ",", "-") else clause
        if opened_at is not None and depth < opened_at:
            opened_at = None
        if opened_at is not None:
            places.add(index)
        elif token == "or":
            has_amount = index + 1 in starts
            if before == "(" or (depth > 0 and has_amount) or (before == "," and (depth > 0 or has_amount)):
                opened_at = depth
        elif token in _SUBSTITUTING and before != "i":
            opened_at = depth
        elif depth > 0 and (before, token) in _SUBSTITUTING_PAIRS:
            opened_at = depth
            places.update(range(clause, index))  # "(a 400 g tin works too)"
    return places


def most_exact(tokens: list[str], volume: Measure, others: list[Measure]) -> Measure:
    """A volume's mass where the line gives one that can be right."""
    other = restatement(tokens, volume, others)
    if other is None or not volume.value or not _EACH.isdisjoint(tokens[other.end : other.end + 2]):
        return volume
    ratio = other.value / volume.value
    if other.kind is Kind.MASS:
        return other if _DENSITIES[0] < ratio < _DENSITIES[1] else volume
    # A British pint and an Australian tablespoon are larger than ours.
    return other if 1.15 < ratio < 1.4 and tokens[other.end - 1] in METRIC_UNITS else volume


def times_size(tokens: list[str], count: Measure, size: Measure, others: list[Measure]) -> tuple[float, list[Measure]]:
    """How many times the line holds `size`, and any further count that says so."""
    for other in others:
        if other.kind is Kind.COUNT and 0 <= size.start - other.end <= 2:
            link = [standard_word(token) for token in tokens[other.end : size.start]]
            is_pack = standard_word(token_at(tokens, size.end)) in PIECES or not CONTAINERS.isdisjoint(link)
            if link == ["x"] or (is_pack and all(word in CONTAINERS or word in CLAUSE_ENDS for word in link)):
                return other.value, [other]  # "2 fillets (2 x 120g)", "24 cookies (one 14 oz package)"
    return (count.value if _is_size_of_each(tokens, count, size, others) else 1.0), []


def _stated_scope(tokens: list[str], count: Measure, size: Measure, others: list[Measure]) -> str | None:
    """ "each" or "total", where the line says which `size` is, in however many units it gives it."""
    end = size.end
    for other in others:
        if 0 <= other.start - end <= 2 and _BETWEEN_UNITS.issuperset(tokens[end : other.start]):
            end = other.end
    after = tokens[end : end + 6]
    in_clause = list(takewhile(lambda token: token not in (",", "(", ")"), after))
    beyond = [token for token in after[len(in_clause) :] if token not in ("(", ")")]
    beyond = beyond[beyond[:1] == [","] :]
    # In "(3 lb), each cut in half" the word is not about the weight.
    if token_at(beyond, 1) in CLAUSE_ENDS or (not in_clause and after[:2] == [")", "each"]) or "total" in beyond[:2]:
        in_clause += beyond[:2]
    for token in [*reversed(tokens[max(count.end, size.start - 3) : size.start]), *in_clause]:
        if token in _EACH or token in _TOTAL:
            return "each" if token in _EACH else "total"
    return None


def _is_size_of_each(tokens: list[str], count: Measure, size: Measure, others: list[Measure]) -> bool:
    if scope := _stated_scope(tokens, count, size, others):
        return scope == "each"
    between = [token for token in tokens[count.end : size.start] if token not in SIZES]
    if not between:
        return True
    unit = tokens[size.end - 1]
    precedes_name = between in (["("], ["-"], [","])
    if _counts_packs(tokens, count, size, precedes_name):
        return precedes_name or _is_size_of_pack(tokens, count, size)
    if not precedes_name:
        is_portion = not _PORTIONS.isdisjoint(map(standard_word, tokens[count.end : size.start]))
        heaviest = min(_HEAVIEST_UNLABELLED_PORTION, _LIGHTEST_PORTION * count.value)
        return is_portion and size.kind is Kind.MASS and _LIGHTEST_PORTION <= size.value < heaviest
    has_size_word = size.start - count.end > 1
    name = list(takewhile(lambda token: token != ",", tokens[size.end : size.end + 12]))
    if not has_size_word and (count.value < 1 or (count.value <= _MOST_PACKS and not any(map(is_plural, name)))):
        return True  # a total would name its food in the plural
    if size.kind is Kind.VOLUME:
        return unit not in SPOONS_AND_CUPS or "scoops" in name or "scoop" in name
    # Bakers write "2 (100 g) rusks" for the total; in pounds and ounces this place holds the size of one.
    is_metric = unit in METRIC_UNITS or not METRIC_UNITS.isdisjoint(name[:5])
    name_start = size.end + (name.index(")") if ")" in name else 0)
    if limit := heaviest_piece(tokens, name_start):
        # The square root is halfway, as a ratio, between one usual piece and all of them.
        share = min(USUAL_PIECE_SHARE * math.sqrt(count.value), 1.0) if is_metric else 1.0
        return size.value <= limit * min(share, _AFTER_SIZE_WORD if has_size_word else 1.0)
    is_too_heavy = count.value > _MAX_HEAVY_PIECES and size.value > _HEAVIEST_UNLABELLED_PORTION / 2
    return not (has_size_word or is_metric or is_too_heavy)


def _is_size_of_pack(tokens: list[str], count: Measure, size: Measure) -> bool:
    """True of "1/2 can beans (15 oz)", but not of "1/2 can beans (about 7 oz)"."""
    if tokens[size.end - 1] in SPOONS_AND_CUPS or count.value > _MOST_PACKS:
        return False
    named = [standard_word(token) for token in tokens[count.end : size.start]]
    is_hedged = token_at(tokens, size.start - 1) in HEDGES
    follows_pack = len(named) > 1 and named[-2] in CONTAINERS
    if standard_word(token_at(tokens, size.end)) in _AFTER_SIZE_OF_PACK or (follows_pack and not is_hedged):
        return True
    pack = next((word for word in named if word in CONTAINERS), "")
    usual = _SMALL_CAN if pack == "can" and _IN_SMALL_CANS.intersection(named) else _USUAL_PACK.get(pack, _OTHER_PACK)
    is_over_halfway = size.value > usual * math.sqrt(count.value)
    if count.value < 1:
        return is_over_halfway and (pack == "can" or not is_hedged)
    return not (is_over_halfway and is_hedged and pack == "can")


def _counts_packs(tokens: list[str], count: Measure, size: Measure, precedes_name: bool) -> bool:
    """True of "2 cans beans (15 oz)", but not of "24 ladyfingers (7 oz package)"."""
    named = [token for token in tokens[count.end : size.start] if token not in ("canned", "tinned")]
    for token in tokens[size.end : size.end + 8]:
        if precedes_name or is_plural(token):
            named.append(token)
    return not _SOLD_BY_SIZE.isdisjoint(map(standard_word, named))


def heaviest_piece(tokens: list[str], start: int) -> float | None:
    """For the food named from `start` on: of "chicken thighs", that of a thigh."""
    found, share = None, 1.0
    for token in tokens[start : start + 10]:
        if found and token in CLAUSE_ENDS:
            break
        word = standard_word(token)
        found = HEAVIEST_PIECE.get(word, found)
        if word in _MINIATURE and not found:
            share = _MINIATURE_SHARE
        if found and word in PIECES:
            break  # "loaves potato bread"
    return found and found * (share if found <= HEAVIEST_PIECE["potato"] else 1.0)

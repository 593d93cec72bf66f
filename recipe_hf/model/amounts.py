"""Splits an ingredient line into its amount and the text that names the food. See docs/amounts.md."""

import re
from typing import NamedTuple

from .measures import HEDGES, Measure, find_measures, token_at
from .numerals import number_value
from .tokens import plain_text, split_tokens
from .units import BUTTER_STICK, UNITS, Kind, words
from .wording import CONTAINERS, PIECES, SIZES, is_plural, join_words, standard_word

__all__ = ["IngredientLine", "Kind", "read_line"]


class IngredientLine(NamedTuple):
    text: str  # the line with its amount taken out, normalised; what the transformer reads
    amount: float  # grams, millilitres or pieces; 0.0 for Kind.NONE
    kind: Kind
    is_heading: bool  # "For the sauce:"; a heading is no food and adds nothing


_COMMON_SHAPE = re.compile(r"([0-9]{1,4}(?: [1-7]/[2348]|/[2348]|\.[0-9]{1,3})?) ?([a-z]++) ([A-Za-z][A-Za-z ,]*+)")
# A line with one of these words may hold a second measure or a spelling to rewrite.
_NEEDS_FULL_READING = words(
    "a an half one two three four five six seven eight couple few several pinch dash fl fluid spoon stick sticks "
    "nine ten eleven twelve dozen quarter soupe cafe"
)

_PART_OF_DISH = words(
    "filling topping crust dough batter marinade glaze frosting icing garnish dressing sauce base assembly streusel "
    "ingredient equipment coating layer"
)
_ALSO_FOODS = words("frosting icing dressing sauce")
_MARKED_HEADING = re.compile(r"#{1,6} |(?:\*\*|__|--|==)[^\d]*(?:\*\*|__|--|==)$")

_EACH = words("each ea apiece per")
_OTHER_STATE = words("dry dried uncooked raw cooked fat protein carbs")
_SOLD_BY_SIZE = CONTAINERS - words("pot sachet")  # meal kits state the total for these two
_PORTIONS = words("fillet filet steak breast chop cutlet")
_LIGHTEST_PORTION = 90.0
_FATS_IN_STICKS = words("butter margarine oleo")
_BEFORE_COUNT = HEDGES | words("of from juice zest rind : - ( ,")
_CLAUSE_ENDS = words(", ( ) / : -") | {""}
_CLAUSE_OPENERS = words(", ( / : -")
_WEIGHING = words("weighing weight net each or")

_MOST_PIECES_OF_ANYTHING = 50
_MOST_PIECES_IF_PLURAL = 200
_SMALL_PIECES = words(
    "wafer cookie cracker biscuit marshmallow candy caramel kiss chip pretzel wrapper leaf shrimp prawn clam mussel "
    "oyster egg clove slice piece half almond pecan peppercorn olive cherry grape raspberry blueberry toothpick "
    "stick skewer crawfish crayfish pepperoni wing meatball shell square cube sprig sheet strip mint"
)
_LARGEST_AMOUNT = 1e9


def read_line(line: str) -> IngredientLine:
    """Never raises, and takes time linear in the length of the line."""
    return _read_common_shape(line) or _read_any_shape(line)


def _read_common_shape(line: str) -> IngredientLine | None:
    """A short cut for "1 1/2 cups flour, sifted"."""
    match = _COMMON_SHAPE.fullmatch(line)
    if match is None or match[2] not in UNITS or len(match[2]) == 1 or "." in match[1]:
        return None
    tokens = match[3].lower().replace(",", " , ").split()
    number = number_value(match[1])
    if not number or not _NEEDS_FULL_READING.isdisjoint(tokens):
        return None
    size, kind = UNITS[match[2]]
    text = join_words(tokens, is_measured=True)
    return IngredientLine(text, number * size, kind, False) if text else None


def _read_any_shape(line: str) -> IngredientLine:
    tokens = split_tokens(line)
    measures = find_measures(tokens)
    if _is_heading(line, tokens, measures):
        return IngredientLine(join_words(tokens, False) or _as_typed(line), 0.0, Kind.NONE, True)
    measures = _convert_butter_sticks(tokens, measures)
    amount, kind, used = _choose_amount(tokens, measures)
    if kind is Kind.NONE or not 0 < amount < _LARGEST_AMOUNT:
        amount, kind = 0.0, Kind.NONE
    remaining = _without_measures(tokens, measures, used)
    text = join_words(remaining, kind in (Kind.MASS, Kind.VOLUME)) or join_words(remaining, False)
    return IngredientLine(text or _as_typed(line), amount, kind, False)


def _as_typed(line: str) -> str:
    return " ".join(line.lower().split())


def _is_heading(line: str, tokens: list[str], measures: list[Measure]) -> bool:
    if not tokens:
        return bool(line.strip())  # a rule or an ornament
    if measures and measures[0].start == 0:
        return False
    if line.rstrip("*_ \t\r\n\xa0").endswith(":"):
        return not measures or tokens[0] in ("for", "to") or all(m.kind is Kind.COUNT for m in measures)
    if measures:
        return False
    if tokens[0] == "for" or tokens[:2] in (["to", "serve"], ["to", "garnish"], ["to", "finish"], ["to", "decorate"]):
        return ":" not in tokens and "," not in tokens and (tokens[0] == "for" or len(tokens) == 2)
    last = standard_word(tokens[-1])
    if last in _PART_OF_DISH and (line.isupper() or (len(tokens) == 1 and last not in _ALSO_FOODS)):
        return True
    return bool(_MARKED_HEADING.match(plain_text(line)))


def _convert_butter_sticks(tokens: list[str], measures: list[Measure]) -> list[Measure]:
    if _FATS_IN_STICKS.isdisjoint(tokens):
        return measures
    return [
        Measure(m.start, m.end + 1, m.value * BUTTER_STICK, Kind.MASS)
        if m.kind is Kind.COUNT and token_at(tokens, m.end) in ("stick", "sticks")
        else m
        for m in measures
    ]


def _choose_amount(tokens: list[str], measures: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    """The amount, its kind, and the counts that went into it."""
    if not measures:
        opening = [standard_word(token) for token in tokens[:3] if token not in SIZES][:2]
        is_one_piece = len(opening) == 2 and opening[0] in PIECES and (opening[1] == "of" or opening[0] == "handful")
        return (1.0, Kind.COUNT, []) if is_one_piece and not is_plural(tokens[0]) else (0.0, Kind.NONE, [])
    last = measures[-1]
    if last.kind is Kind.COUNT and last.end == len(tokens) and token_at(tokens, last.start - 1) == "x":
        amount, kind, used = _choose_before_multiplier(tokens, measures[:-1])  # "Soy sauce (8ml) x2"
        return (amount * last.value, kind, [*used, last]) if kind else (last.value, Kind.COUNT, [last])
    return _choose_before_multiplier(tokens, measures)


def _choose_before_multiplier(tokens: list[str], measures: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    for position, measure in enumerate(measures):
        others = measures[position + 1 :]
        if measure.kind is not Kind.COUNT:
            return *_from_unit(tokens, measure, others), []
        if _is_count(tokens, measure):
            return _from_count(tokens, measure, others)
        if position > 8:
            break
    return 0.0, Kind.NONE, []


def _is_count(tokens: list[str], measure: Measure) -> bool:
    before, after = token_at(tokens, measure.start - 1), token_at(tokens, measure.end)
    if measure.start == 0 or after == "x" or standard_word(after) in PIECES:
        return True
    return before in _BEFORE_COUNT or (after in ("", "no", "nos") and measure.value < _MOST_PIECES_OF_ANYTHING)


def _from_unit(tokens: list[str], first: Measure, others: list[Measure]) -> tuple[float, Kind]:
    if first.kind is Kind.VOLUME:
        mass = _restatement(tokens, first, others)
        if mass and mass.kind is Kind.MASS and _EACH.isdisjoint(tokens[mass.end : mass.end + 2]):
            return mass.value, Kind.MASS
    extra = sum(
        other.value
        for other in others
        if other.kind is first.kind
        and tokens[other.start - 1] == "plus"
        and token_at(tokens, other.end) in ("", ",", ")", "for", "more", "extra", "to")
    )
    return first.value + extra, first.kind


def _restatement(tokens: list[str], first: Measure, others: list[Measure]) -> Measure | None:
    """A later measure of the same quantity as `first`, a mass if there is one."""
    found, previous = None, first
    for other in others:
        start = other.start
        while start > previous.end and (tokens[start - 1] in HEDGES or tokens[start - 1] in _WEIGHING):
            start -= 1
        is_alternative = "or" in tokens[start : other.start] and start > previous.end
        is_adjacent = start == previous.end and (previous is first or previous is found)
        opens_clause = tokens[start - 1] in _CLAUSE_OPENERS
        stands_alone = token_at(tokens, other.end) in _CLAUSE_ENDS
        is_size = first.kind is Kind.COUNT and (stands_alone or token_at(tokens, other.end) in _EACH | CONTAINERS)
        is_other_food = (is_alternative and not stands_alone) or (
            token_at(tokens, other.end) in _OTHER_STATE and other.start - first.end > 2
        )
        previous = other
        if other.kind is Kind.COUNT or is_other_food or tokens[start - 1] in ("plus", "in", "with", "into", "from"):
            continue
        if is_adjacent or opens_clause or is_size or (stands_alone and start < other.start):
            if other.kind is Kind.MASS:
                return other
            found = found or other
    return found


def _from_count(tokens: list[str], count: Measure, others: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    if token_at(tokens, count.end) == "x":
        count = count._replace(end=count.end + 1)
    if len(others) > 1 and others[0].start == count.end and token_at(tokens, others[0].end) == "x":
        inner = others[0]._replace(end=others[0].end + 1)  # "1 2 x 125g fillets"
        count, others = Measure(count.start, inner.end, count.value * inner.value, Kind.COUNT), others[1:]
    size = _restatement(tokens, count, others)
    if size is None:
        return count.value, Kind.COUNT if _is_believable(tokens, count) else Kind.NONE, [count]
    for other in others:
        if other.kind is Kind.COUNT and other.end + 1 == size.start and tokens[other.end] == "x":
            return other.value * size.value, size.kind, [count, other]  # "2 fillets (2 x 120g)"
    times = count.value if _is_size_of_each(tokens, count, size) else 1.0
    return times * size.value, size.kind, [count]


def _is_size_of_each(tokens: list[str], count: Measure, size: Measure) -> bool:
    """Tells "2 (14 oz) cans" from "4 thighs (about 1 lb)"."""
    nearby = tokens[max(count.end, size.start - 3) : size.end + 5]
    if "total" in nearby and _EACH.isdisjoint(nearby):
        return False
    between = [token for token in tokens[count.end : size.start] if token not in SIZES]
    if not between or not _EACH.isdisjoint(nearby):
        return True
    named = {standard_word(token) for token in tokens[: size.end + 8]}
    if not named.isdisjoint(_SOLD_BY_SIZE):
        return True
    is_portion = not named.isdisjoint(_PORTIONS)
    if size.start - count.end == 1 and between[0] in ("(", "-", ","):
        # Bakers write "2 (100 g) eggs" for the total; in pounds and ounces this place holds the size of one.
        return is_portion or not tokens[size.end - 1].startswith("g")
    return is_portion and size.kind is Kind.MASS and size.value < _LIGHTEST_PORTION * count.value


def _is_believable(tokens: list[str], count: Measure) -> bool:
    """A large number before words that name nothing countable has a unit that we do not know."""
    if count.value < _MOST_PIECES_OF_ANYTHING:
        return True
    following = tokens[count.end : count.end + 8]
    if any(standard_word(token) in _SMALL_PIECES for token in following):
        return True
    return count.value < _MOST_PIECES_IF_PLURAL and any(map(is_plural, following))


def _without_measures(tokens: list[str], measures: list[Measure], used: list[Measure]) -> list[str]:
    """Takes out every number that would change if the recipe were doubled."""
    kept = list(tokens)
    starts = {count.start for count in used}
    for measure in measures:
        start, end = measure.start, measure.end
        while start and kept[start - 1] in HEDGES:
            start -= 1
        is_aside = start > 0 and tokens[start - 1] in ("(", "/") and not (used and used[0].start == measure.start)
        is_used = any(count.start <= measure.start < count.end for count in used) or measure.start in starts
        if measure.kind is Kind.COUNT and not (is_used or is_aside or start < measure.start):
            continue
        if measure.kind is Kind.COUNT and not is_used:
            while token_at(tokens, end) not in _CLAUSE_ENDS and kept[end] and end < measure.end + 6:
                end += 1  # "(about 2 large lemons)"
        elif token_at(tokens, end) in ("pcs", "pc", "no", "nos", "x", "total", "each"):
            end += 1
        packed = ["packed"] if "packed" in tokens[start:end] else [""]
        kept[start:end] = packed + [""] * (end - start - 1)
    remaining: list[str] = []
    for token in filter(None, kept):
        if token == ")" and remaining[-1:] == ["("]:
            remaining.pop()  # else "1 large (200g) onion" would be two clauses
        elif token != "/" or remaining[-1:] != ["("]:
            remaining.append(token)
    return remaining

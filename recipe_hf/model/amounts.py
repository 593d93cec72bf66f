"""Splits an ingredient line into its amount and the text that names the food. See docs/amounts.md."""

import re
from itertools import takewhile
from typing import NamedTuple

from .headings import EQUIPMENT_WORDS, is_equipment, is_heading
from .measures import HEDGES, Measure, find_measures, token_at
from .numerals import number_value
from .restatements import (
    CLAUSE_ENDS,
    LEADS_ELSEWHERE,
    OTHER_STATES,
    heaviest_piece,
    most_exact,
    restatement,
    times_size,
)
from .tokens import split_tokens
from .units import BUTTER_STICK, UNITS, Kind, words
from .wording import PIECES, SIZES, is_plural, join_words, standard_word

__all__ = ["IngredientLine", "Kind", "read_line"]


class IngredientLine(NamedTuple):
    text: str  # the line with its amount taken out, normalised; what the transformer reads
    amount: float  # grams, millilitres or pieces; 0.0 for Kind.NONE
    kind: Kind
    is_heading: bool  # "For the sauce:", or equipment; it is no food and adds nothing


_COMMON_SHAPE = re.compile(r"([0-9]{1,4}(?: [1-7]/[2348]|/[2348]|\.[0-9]{1,3})?) ?([a-z]++) ([A-Za-z][A-Za-z ,]*+)")
# A line with one of these words may hold a second measure or a spelling to rewrite.
_NEEDS_FULL_READING = EQUIPMENT_WORDS | words(
    "a an half one two three four five six seven eight couple few several pinch dash fl fluid spoon stick sticks "
    "nine ten eleven twelve dozen quarter soupe cafe each"
)

_FATS_IN_STICKS = words("butter margarine oleo")
_OTHER_STICKS = words("cinnamon celery")
_BEFORE_COUNT = HEDGES | words("of from juice zest rind : - ( , x")
_AFTER_LATE_COUNT = SIZES | words("no nos slit chopped sliced diced crushed beaten finely thinly")
_BEFORE_FURTHER_COUNT = words("plus or and with of from ,")
_IMPLY_ONE = words("handful bunch knob splash drizzle dollop glug")
_ONE_IF_SIZED = words("piece knob stick crust shell pastry")
_ASIDE = re.compile(r"(?:\w++ )?\w+ed$|(?:to|or|for|plus|cut|optional|at|if)\b")
_BELL_PEPPER = re.compile(r"^((?:large |medium |small )?)pepper(?=,|$)")

_MOST_PIECES_OF_ANYTHING = 50
_MOST_PIECES_IF_PLURAL = 200
_SMALL_PIECES = words(
    "wafer cookie cracker biscuit marshmallow candy caramel kiss chip pretzel wrapper leaf shrimp prawn clam mussel "
    "oyster egg clove slice piece half almond pecan peppercorn olive cherry grape raspberry blueberry toothpick "
    "stick skewer crawfish crayfish pepperoni wing meatball shell square cube sprig sheet strip mint"
)
_MOST_PIECES_OF_BULK = 10
_BULK_FOODS = words("butter sugar flour oat milk cream oil water rice salt honey cheese yogurt yoghurt pasta stock")
_HEAVY_PIECE = 150
_MOST_HEAVY_PIECES = 100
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
    if is_heading(line, tokens, measures):
        return IngredientLine(join_words(tokens, False) or _as_typed(line), 0.0, Kind.NONE, True)
    measures = _convert_butter_sticks(tokens, measures)
    amount, kind, used = _choose_amount(tokens, measures)
    if kind is Kind.NONE or not 0 < amount < _LARGEST_AMOUNT:
        amount, kind = 0.0, Kind.NONE
    elif "each" in tokens and measures:
        amount *= _foods_sharing(tokens, measures[0])
    remaining = _without_measures(tokens, measures, used)
    text = join_words(remaining, kind in (Kind.MASS, Kind.VOLUME)) or join_words(remaining, False)
    if is_equipment(tokens, text):
        return IngredientLine(text, 0.0, Kind.NONE, True)
    if kind is Kind.COUNT and "pepper" in text:
        text = _BELL_PEPPER.sub(r"\1bell pepper", text)  # nobody counts the spice
    return IngredientLine(text or _as_typed(line), amount, kind, False)


def _foods_sharing(tokens: list[str], measure: Measure) -> int:
    """3 for "1 tsp each cumin, paprika and salt"."""
    if measure.start or measure.kind is Kind.COUNT or token_at(tokens, measure.end) != "each":
        return 1
    listed = " ".join(takewhile(lambda token: token != "(", tokens[measure.end + 1 :]))
    before, conjunction, _ = listed.partition(" and ")
    first, *others = before.strip(" ,").split(" , ")
    names = list(takewhile(lambda clause: not _ASIDE.match(clause), others))
    return 1 + len(names) + (bool(conjunction and first) and len(names) == len(others))


def _as_typed(line: str) -> str:
    return " ".join(line.lower().split())


def _convert_butter_sticks(tokens: list[str], measures: list[Measure]) -> list[Measure]:
    if _FATS_IN_STICKS.isdisjoint(tokens):
        return measures
    return [
        Measure(m.start, m.end + 1, m.value * BUTTER_STICK, Kind.MASS)
        if m.kind is Kind.COUNT
        and token_at(tokens, m.end) in ("stick", "sticks")
        and _OTHER_STICKS.isdisjoint(tokens[m.end : m.end + 3])
        else m
        for m in measures
    ]


def _choose_amount(tokens: list[str], measures: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    """The amount, its kind, and the counts that went into it."""
    if not measures:
        return (1.0, Kind.COUNT, []) if _implies_one_piece(tokens) else (0.0, Kind.NONE, [])
    last = measures[-1]
    if last.kind is Kind.COUNT and last.end == len(tokens) and token_at(tokens, last.start - 1) == "x":
        amount, kind, used = _choose_before_multiplier(tokens, measures[:-1])  # "Soy sauce (8ml) x2"
        return (amount * last.value, kind, [*used, last]) if kind else (last.value, Kind.COUNT, [last])
    return _choose_before_multiplier(tokens, measures)


def _implies_one_piece(tokens: list[str]) -> bool:
    """True of "small bunch parsley", "knob of butter" and "9-inch pie crust"."""
    if tokens and (tokens[0][0].isdigit() or tokens[0].startswith("thumb-size")):
        return not _ONE_IF_SIZED.isdisjoint(tokens[1:8]) and not tokens[0].endswith("%")
    is_sized = token_at(tokens, 0) in SIZES
    piece, following = token_at(tokens, is_sized), token_at(tokens, is_sized + 1)
    if not following or is_plural(piece) or standard_word(piece) not in PIECES:
        return False
    return is_sized or following == "of" or piece in _IMPLY_ONE


def _choose_before_multiplier(tokens: list[str], measures: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    for position, measure in enumerate(measures):
        others = measures[position + 1 :]
        if measure.kind is not Kind.COUNT:
            if token_at(tokens, measure.start - 1) in LEADS_ELSEWHERE:
                break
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
    is_late_count = after in _AFTER_LATE_COUNT or after in ("", ",", "(")  # "Onion 1 large"
    return before in _BEFORE_COUNT or (is_late_count and measure.value < _MOST_PIECES_OF_ANYTHING)


def _from_unit(tokens: list[str], first: Measure, others: list[Measure]) -> tuple[float, Kind]:
    if first.kind is Kind.VOLUME:
        exact = most_exact(tokens, first, others)
        if exact is not first:
            return exact.value, exact.kind
    if "frying" in tokens or "deep-frying" in tokens:
        return first.value, first.kind  # "plus 500 ml for frying" stays in the pan
    extra = sum(
        other.value
        for other in others
        if other.kind is first.kind
        and tokens[other.start - 1] == "plus"
        and token_at(tokens, other.end) in ("", ",", ")", "for", "more", "extra", "to")
    )
    return first.value + extra, first.kind


def _from_count(tokens: list[str], count: Measure, others: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    if token_at(tokens, count.end) == "x":
        count = count._replace(end=count.end + 1)
    if len(others) > 1 and others[0].start == count.end and token_at(tokens, others[0].end) == "x":
        inner = others[0]._replace(end=others[0].end + 1)  # "1 2 x 125g fillets"
        count, others = Measure(count.start, inner.end, count.value * inner.value, Kind.COUNT), others[1:]
    size = restatement(tokens, count, others)
    if size is None:
        return count.value, Kind.COUNT if _is_believable(tokens, count) else Kind.NONE, [count]
    times, further = times_size(tokens, count, size, others)
    return times * size.value, size.kind, [count, *further]


def _is_believable(tokens: list[str], count: Measure) -> bool:
    """A large number before words that name nothing countable has lost its unit, or has one that we do not know."""
    if count.value < _MOST_PIECES_OF_BULK:
        return True
    following = tokens[count.end : count.end + 8]
    named = [standard_word(token) for token in following]
    if not _SMALL_PIECES.isdisjoint(named):
        return True
    name = list(takewhile(lambda word: word not in CLAUSE_ENDS, named))
    if (
        name
        and name[-1] in _BULK_FOODS
        and PIECES.isdisjoint(name)
        and not any(map(is_plural, following[: len(name) - 1]))
    ):
        return False
    if count.value < _MOST_PIECES_OF_ANYTHING:
        return True
    is_heavy = (heaviest_piece(tokens, count.end) or 0) > _HEAVY_PIECE
    return count.value < (_MOST_HEAVY_PIECES if is_heavy else _MOST_PIECES_IF_PLURAL) and any(map(is_plural, following))


def _without_measures(tokens: list[str], measures: list[Measure], used: list[Measure]) -> list[str]:
    """Takes out every number that would change if the recipe were doubled."""
    kept = list(tokens)
    for measure in measures:
        start, end = measure.start, measure.end
        while start and kept[start - 1] in HEDGES:
            start -= 1
        before, after = token_at(tokens, start - 1), token_at(tokens, end)
        is_used = any(count.start <= measure.start < count.end for count in used)
        if measure.kind is Kind.COUNT and not is_used:
            if before in ("(", "/") or start < measure.start:
                while token_at(tokens, end) not in CLAUSE_ENDS and kept[end] and end < measure.end + 6:
                    end += 1  # "(about 2 large lemons)"
            elif before not in _BEFORE_FURTHER_COUNT:
                continue
        elif after in ("pcs", "pc", "no", "nos", "x", "total", "each", "ea") or (after == "of" and start):
            end += 1
        elif after in OTHER_STATES and measure is not measures[0] and token_at(tokens, end + 1) in CLAUSE_ENDS:
            end += 1  # "1 cup dry quinoa (3 cups cooked)" is not cooked
        packed = ["packed"] if "packed" in tokens[start:end] else [""]
        kept[start:end] = packed + [""] * (end - start - 1)
    remaining: list[str] = []
    for token in filter(None, kept):
        if token == ")" and remaining[-1:] == ["("]:
            remaining.pop()  # else "1 large (200g) onion" would be two clauses
        elif token != "/" or remaining[-1:] != ["("]:
            remaining.append(token)
    return remaining

"""Splits an ingredient line into its amount and the text that names the food. See docs/amounts.md."""

import re
from itertools import takewhile
from typing import NamedTuple

from .compounds import split_foods
from .headings import EQUIPMENT_WORDS, is_equipment, is_heading
from .measures import HEDGES, Measure, find_measures, token_at
from .numerals import number_value
from .restatements import (
    CLAUSE_ENDS,
    LEADS_ELSEWHERE,
    OTHER_STATES,
    most_exact,
    restatement,
    times_size,
)
from .tokens import split_tokens
from .units import BUTTER_STICK, UNITS, IngredientLine, Kind, words
from .wording import PIECES, SIZES, is_plural, join_words, standard_word

__all__ = ["IngredientLine", "Kind", "Reading", "read_foods", "read_line"]


class Reading(NamedTuple):
    line: IngredientLine
    foods: tuple[IngredientLine, ...]  # two for "1 egg + 2 yolks", and else the line alone
    lacks_unit: bool  # "200 salami", which is read as grams, or "2 flour"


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
_AFTER_EXTRA = words(", ) for more extra to at room melted softened beaten") | {""}
_IMPLY_ONE = words("handful bunch knob splash drizzle dollop glug")
_ONE_IF_SIZED = words("piece knob stick crust shell pastry")
_ASIDE = re.compile(r"(?:\w++ )?\w+ed$|(?:to|or|for|plus|cut|optional|at|if|each)\b")
_CLOSING_EACH = re.compile(r"[a-z -]+ (?:[(,] )+each(?: \))*")
_BELL_PEPPER = re.compile(r"^((?:large |medium |small )?)pepper(?=,|$)")

_MOST_PIECES_OF_ANYTHING = 50
_MOST_PIECES_IF_PLURAL = 100
_SMALL_PIECES = words(
    "wafer cookie cracker biscuit marshmallow candy caramel kiss chip pretzel wrapper leaf shrimp prawn clam mussel "
    "oyster egg clove slice piece half almond pecan peppercorn olive cherry grape raspberry blueberry toothpick "
    "stick skewer crawfish crayfish pepperoni wing meatball shell square cube sprig sheet strip mint"
)
_MOST_SMALL_PIECES = 150
_MOST_PIECES_OF_BULK = 10
_NEVER_COUNTED = words(
    "butter margarine sugar flour oat milk buttermilk cream oil water rice salt honey stock broth powder cocoa "
    "cornstarch cornflour semolina couscous quinoa lentil vinegar syrup mince beef pork lamb"
)
_BULK_FOODS = _NEVER_COUNTED | words(
    "cheese parmesan cheddar feta yogurt yoghurt pasta spaghetti chocolate yeast juice wine sauce paste "
    "mayonnaise breadcrumb coconut spinach ginger"
)
_BULK_QUALIFIERS = words(
    "all-purpose plain white brown whole wheat bread self-raising granulated caster powdered icing packed salted "
    "unsalted heavy double sour olive vegetable warm cold hot rolled basmati chicken beef baking cocoa "
    "ground minced lean"
)
_MAX_WORDS_BEFORE_GRAMS = 3  # further on, a bare number may be anything
_LARGEST_AMOUNT = 1e9


def read_line(line: str) -> IngredientLine:
    """Never raises, and takes time linear in the length of the line."""
    return read_foods(line).line


def read_foods(line: str) -> Reading:
    """The line as a whole, and each food that has an amount of its own there."""
    if food := _read_common_shape(line):
        return Reading(food, (food,), False)
    tokens = split_tokens(line)
    measures = find_measures(tokens)
    if is_heading(line, tokens, measures):
        heading = IngredientLine(join_words(tokens, False) or _as_typed(line), 0.0, Kind.NONE, True)
        return Reading(heading, (heading,), False)
    parts = split_foods(tokens, measures)
    if len(parts) == 1:
        return _read_food(line, tokens, measures)
    readings = [_read_food(" ".join(part), part, find_measures(part)) for part in parts]
    if readings[0].line.is_heading:
        return _read_food(line, tokens, measures)
    foods = tuple(reading.line for reading in readings if not reading.line.is_heading)
    text = " plus ".join(dict.fromkeys(food.text for food in foods))
    amount = sum(food.amount for food in foods if food.kind is foods[0].kind)
    whole = IngredientLine(text, amount, foods[0].kind, False)
    return Reading(whole, foods, any(reading.lacks_unit for reading in readings))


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


def _read_food(line: str, tokens: list[str], measures: list[Measure]) -> Reading:
    measures = _convert_butter_sticks(tokens, measures)
    amount, kind, used = _choose_amount(tokens, measures)
    lacks_unit = kind is Kind.COUNT and bool(used) and _lacks_unit(tokens, used[0])
    if lacks_unit and used[0].value >= _MOST_PIECES_OF_BULK:
        kind = Kind.MASS if used[0].start <= _MAX_WORDS_BEFORE_GRAMS else Kind.NONE
    if kind is Kind.NONE or not 0 < amount < _LARGEST_AMOUNT:
        amount, kind, lacks_unit = 0.0, Kind.NONE, False
    elif "each" in tokens and measures:
        amount *= _foods_sharing(tokens, measures[0])
    remaining = _without_measures(tokens, measures, used)
    text = join_words(remaining, kind in (Kind.MASS, Kind.VOLUME)) or join_words(remaining, False)
    if is_equipment(tokens, text):
        equipment = IngredientLine(text, 0.0, Kind.NONE, True)
        return Reading(equipment, (equipment,), False)
    if kind is Kind.COUNT and "pepper" in text:
        text = _BELL_PEPPER.sub(r"\1bell pepper", text)  # nobody counts the spice
    food = IngredientLine(text or _as_typed(line), amount, kind, False)
    return Reading(food, (food,), lacks_unit)


def _foods_sharing(tokens: list[str], measure: Measure) -> int:
    """3 for "1 tsp each cumin, paprika and salt", and 2 for "1 tsp salt and pepper, each"."""
    rest = tokens[measure.end :]
    if measure.start or not rest or (measure.kind is Kind.COUNT and "and" not in rest[:4]):
        return 1
    if rest[0] == "each":
        rest = rest[1:]
    elif measure.kind is Kind.COUNT or not _CLOSING_EACH.fullmatch(" ".join(rest[:12])):
        return 1
    listed = " ".join(rest).replace("( ,", ",").replace(" plus ", " and ").partition("(")[0].partition(")")[0]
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
    return first.value + sum(extra.value for extra in _extras(tokens, first, others)), first.kind


def _extras(tokens: list[str], first: Measure, others: list[Measure]) -> list[Measure]:
    """More of the same food: "plus 2 tsp to serve"."""
    return [
        other
        for other in others
        if other.kind is first.kind
        and tokens[other.start - 1] == "plus"
        and token_at(tokens, other.end) in _AFTER_EXTRA
    ]


def _from_count(tokens: list[str], count: Measure, others: list[Measure]) -> tuple[float, Kind, list[Measure]]:
    if token_at(tokens, count.end) == "x":
        count = count._replace(end=count.end + 1)
    if len(others) > 1 and others[0].start == count.end and token_at(tokens, others[0].end) == "x":
        inner = others[0]._replace(end=others[0].end + 1)  # "1 2 x 125g fillets"
        count, others = Measure(count.start, inner.end, count.value * inner.value, Kind.COUNT), others[1:]
    size = restatement(tokens, count, others)
    if size is None:
        return count.value + sum(extra.value for extra in _extras(tokens, count, others)), Kind.COUNT, [count]
    times, further = times_size(tokens, count, size, others)
    return times * size.value, size.kind, [count, *further]


def _lacks_unit(tokens: list[str], count: Measure) -> bool:
    """A number before words that name nothing countable has lost its unit, or has one that we do not know."""
    following = tokens[count.end : count.end + 8]
    named = [standard_word(token) for token in following]
    name = list(takewhile(lambda word: word not in CLAUSE_ENDS, named))
    if count.value < _MOST_PIECES_OF_BULK:
        return bool(name) and name[-1] in _NEVER_COUNTED and _BULK_QUALIFIERS.issuperset(name[:-1])
    if (
        name
        and name[-1] in _BULK_FOODS
        and PIECES.isdisjoint(name)
        and not any(map(is_plural, following[: len(name) - 1]))
    ):
        return True
    if not _SMALL_PIECES.isdisjoint(named):
        return count.value >= _MOST_SMALL_PIECES and PIECES.isdisjoint(name[:1])
    if count.value < _MOST_PIECES_OF_ANYTHING:
        return False
    return count.value >= _MOST_PIECES_IF_PLURAL or not any(map(is_plural, following))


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
        elif after in ("pcs", "pc", "no", "nos", "x", "total", "each", "ea", "apiece") or (after == "of" and start):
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

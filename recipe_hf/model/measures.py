"""Finds the numbers in a line's tokens, each with its unit, and says nothing of which one is the amount."""

from typing import NamedTuple

from .numerals import NUMBER_WORDS, number_value
from .units import DESCRIBING_UNITS, METRIC_UNITS, REGIONAL_SIZES, UNITS, UNITS_THAT_IMPLY_ONE, Kind, words
from .wording import PIECES, SIZES, is_plural, standard_word

HEDGES = words("about approx approximately appx around roughly ca circa up to at least just over under total scant")
_FULLNESS = words("heaped heaping rounded level leveled scant generous good full packed lightly firmly loosely")
_BEFORE_UNIT = _FULLNESS | SIZES | words("- of a an standard liquid dry") | frozenset(REGIONAL_SIZES)
_RANGE_WORDS = words("- to or a bis")
_NAMES_AFTER_NUMBER = words("spice up grain island musketeers alarm")
_NAMES_BEFORE_NUMBER = words(
    "no number type tipo size note notes step page grade gas mark heinz licor for serves serve feeds into in"
)
_BEFORE_SPELLED_NUMBER = HEDGES | words("of from juice zest : plus")
_PORTIONS = words("fillets filets steaks breasts chops")
_ARTICLES = words("a an")
_MOST_WORDS_BEFORE_UNIT = 3
_LOWEST_CELSIUS = 18


class Measure(NamedTuple):
    """Tokens `start` to `end` say `value` grams, millilitres or, where they name no unit, pieces."""

    start: int
    end: int
    value: float
    kind: Kind


def token_at(tokens: list[str], index: int) -> str:
    return tokens[index] if 0 <= index < len(tokens) else ""


def find_measures(tokens: list[str]) -> list[Measure]:
    measures: list[Measure] = []
    index = 0
    while index < len(tokens):
        token = tokens[index]
        may_open = token[0] <= "9" or token in _OPENERS
        measure = _measure_at(tokens, index) if may_open else None
        if measure is None:
            index += 1
            continue
        index = measure.end
        if measure.kind is Kind.NONE:
            continue
        joined = _join(tokens, measures[-1], measure) if measures else None
        if joined:
            measures[-1] = joined
        else:
            measures.append(measure)
    return measures


_OPENERS = frozenset(NUMBER_WORDS) | _ARTICLES | UNITS_THAT_IMPLY_ONE


def _number_at(tokens: list[str], index: int) -> tuple[float, int] | None:
    """The number that starts here, in digits or words, and where it ends."""
    token = token_at(tokens, index)
    if token in _ARTICLES:
        following = token_at(tokens, index + 1)
        if following in ("little", "bit", "lot"):
            return None
        if following not in NUMBER_WORDS:
            return 1.0, index + 1
        index, token = index + 1, following
    value = NUMBER_WORDS.get(token) or number_value(token)
    if value is None:
        return None
    index += 1
    if token_at(tokens, index) == "and" and "/" in token_at(tokens, index + 1):
        value += number_value(tokens[index + 1]) or 0.0
        index += 2
    if value < 1 or token in ("couple", "few"):
        index += token_at(tokens, index) == "of"
        index += token_at(tokens, index) in _ARTICLES
    if token_at(tokens, index) in ("dozen", "doz"):
        value, index = value * 12, index + 1
    return value, index


def _unit_after(tokens: list[str], index: int) -> int | None:
    for position in range(index, min(index + _MOST_WORDS_BEFORE_UNIT + 1, len(tokens))):
        if tokens[position] in UNITS:
            return position
        if tokens[position] not in _BEFORE_UNIT:
            break
    return None


def _measure_at(tokens: list[str], start: int) -> Measure | None:
    """Kind.NONE marks numbers that describe the food, as in "2 to 3 inch pieces"."""
    token, before = tokens[start], token_at(tokens, start - 1)
    if token in UNITS_THAT_IMPLY_ONE:
        opens_line = start <= _MOST_WORDS_BEFORE_UNIT and _BEFORE_UNIT.issuperset(tokens[:start])
        if opens_line or (token in ("pinch", "dash") and before in (",", "(", ":", "-")):
            return Measure(0 if opens_line else start, start + 1, *UNITS[token])
        return None
    number = _number_at(tokens, start)
    if number is None:
        return None
    value, end = number
    dash = token_at(tokens, end) == "-" and token_at(tokens, end + 1) in ("to", "or")  # "3- to 4-pound"
    if token_at(tokens, end + dash) in _RANGE_WORDS and (upper := _number_at(tokens, end + dash + 1)):
        if tokens[end] == "-" and not dash and _is_count_then_size(tokens, value, *upper):
            return Measure(start, end + 1, value, Kind.COUNT)
        if upper[0] >= value:
            value, end = (value + upper[0]) / 2, upper[1]
    unit = _unit_after(tokens, end)
    if unit is not None and tokens[unit] == "c" and start and value >= _LOWEST_CELSIUS:
        return Measure(start, unit + 1, 0.0, Kind.NONE)  # "warm water (40 C)"
    if unit is not None:
        size, kind, end = _unit_size(tokens, end, unit)
        return Measure(start, end, value * size, kind)
    counts_packs = token in NUMBER_WORDS and number_value(token_at(tokens, end))  # "(one 14 oz can)"
    counts_more = before == "and" and NUMBER_WORDS.get(token, 0) >= 1  # "one egg and two yolks"
    if start and not (token[-1].isdigit() or before in _BEFORE_SPELLED_NUMBER or counts_packs or counts_more):
        return None
    after = token_at(tokens, end + (token_at(tokens, end) == "-"))
    if after == "x" and token_at(tokens, end + 2) in DESCRIBING_UNITS and value >= 8 and start == 0:
        return Measure(start, end + 2, 0.0, Kind.NONE)  # a "9x13 inch" pan
    describes = after in DESCRIBING_UNITS or after in _NAMES_AFTER_NUMBER or before in _NAMES_BEFORE_NUMBER
    return Measure(start, end, value, Kind.NONE if describes else Kind.COUNT)


def _unit_size(tokens: list[str], start: int, unit: int) -> tuple[float, Kind, int]:
    """The size and kind of "imperial pints" or "tbsp (Australian)", and where that ends."""
    size, kind = UNITS[tokens[unit]]
    end = unit + 1
    if (
        token_at(tokens, end) == "("
        and token_at(tokens, end + 1) in REGIONAL_SIZES
        and ")" in tokens[end + 2 : end + 3]
    ):
        end += 3
    for token in tokens[start:end]:
        if token in REGIONAL_SIZES and kind is Kind.VOLUME:
            return REGIONAL_SIZES[token].get(size, size), kind, end
    return size, kind, end


def _is_count_then_size(tokens: list[str], first: float, second: float, end: int) -> bool:
    """Tells "2-14 oz cans" from the range in "12-14 oz can"."""
    unit = _unit_after(tokens, end)
    if unit is None or not first.is_integer():
        return False
    following = token_at(tokens, unit + 1)
    if tokens[unit] in ("oz", "ounce") and 1 < first <= 4 and not _PORTIONS.isdisjoint(tokens[unit : unit + 5]):
        return True  # "4-6 oz salmon fillets"
    if standard_word(following) in PIECES:
        return second < first or second >= first * 2.5 or (is_plural(following) and 1 < first <= 4)
    return second < first or second >= first * (4 if UNITS[tokens[unit]][1] is Kind.MASS else 6)


def _join(tokens: list[str], first: Measure, second: Measure) -> Measure | None:
    """Two measures that say one quantity: "1 lb 4 oz", "1 cup plus 2 tbsp", "200 g to 250 g"."""
    if first.kind is not second.kind or first.kind is Kind.COUNT or second.start - first.end > 2:
        return None
    link = " ".join(tokens[first.end : second.start])
    # "1 cup 240 ml" says the same thing twice, where "1 lb 4 oz" names a remainder.
    is_one_system = (tokens[first.end - 1] in METRIC_UNITS) == (tokens[second.end - 1] in METRIC_UNITS)
    is_remainder = link in ("", ",") and is_one_system and second.value < first.value * 0.94
    if is_remainder or link in ("plus", "and", ", plus"):
        value = first.value + second.value
    elif link in ("minus", "less") and second.value < first.value:
        value = first.value - second.value
    elif link in ("-", "to") and second.value > first.value * 1.1:
        value = (first.value + second.value) / 2
    else:
        return None
    return Measure(first.start, second.end, value, first.kind)

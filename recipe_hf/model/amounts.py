"""Splits an ingredient line into its amount and the text that names the food. Entry points stand last."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from .wording import (
    BUTTER_STICK,
    CONTAINERS,
    CUP,
    DESCRIBING_UNITS,
    DRY_STAPLES,
    LEXICON,
    METRIC_UNITS,
    NUMBER_WORDS,
    PIECES,
    PROTEINS,
    REGIONAL_SIZES,
    SIZES,
    SPOONS_AND_CUPS,
    UNITS,
    UNITS_THAT_IMPLY_ONE,
    IngredientLine,
    Kind,
    food_noun,
    is_plural,
    join_words,
    keys_by_word,
    number_value,
    plain_text,
    split_tokens,
    standard_word,
    word_list,
)

# --- Finds the numbers in a line's tokens, each with its unit, and says nothing of which one is the amount.

HEDGES = word_list("hedges")
_FULLNESS = word_list("fullness")
_BEFORE_UNIT = _FULLNESS | SIZES | word_list("before_unit") | frozenset(REGIONAL_SIZES)
_RANGE_WORDS = word_list("range_words")
_NAMES_AFTER_NUMBER = word_list("names_after_number")
_NAMES_BEFORE_NUMBER = word_list("names_before_number")
_BEFORE_SPELLED_NUMBER = HEDGES | word_list("before_spelled_number")
_PORTIONS = word_list("portions")
_ARTICLES = word_list("articles")
_MAX_WORDS_BEFORE_UNIT = 3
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
    for position in range(index, min(index + _MAX_WORDS_BEFORE_UNIT + 1, len(tokens))):
        if tokens[position] in UNITS:
            return position
        if tokens[position] not in _BEFORE_UNIT:
            break
    return None


def _measure_at(tokens: list[str], start: int) -> Measure | None:
    """Kind.NONE marks numbers that describe the food, as in "2 to 3 inch pieces"."""
    token, before = tokens[start], token_at(tokens, start - 1)
    if token in UNITS_THAT_IMPLY_ONE:
        opens_line = start <= _MAX_WORDS_BEFORE_UNIT and _BEFORE_UNIT.issuperset(tokens[:start])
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


# --- Lines that say their quantity twice: "1 cup (120 g) flour", "2 (14 oz) cans", "4 thighs (about 1 lb)".

CLAUSE_ENDS = word_list("clause_ends") | {""}
OTHER_STATES = word_list("other_states")
# A measure after one of these is of something else: "salt for 4 quarts of water".
LEADS_ELSEWHERE = word_list("leads_elsewhere")

_CLAUSE_OPENERS = word_list("clause_openers")
_WEIGHING = word_list("weighing")
_BEFORE_MEASURE = HEDGES | _WEIGHING | word_list("before_measure")
_BETWEEN_UNITS = word_list("between_units")
_EACH = word_list("each")
_TOTAL = word_list("total")
_AFTER_SIZE = _EACH | CONTAINERS
_AFTER_SIZE_OF_PACK = CONTAINERS | word_list("after_size_of_pack")
_SOLD_BY_SIZE = CONTAINERS - word_list("sold_by_size")  # meal kits state the total for these two
_SOLD_BY_PORTION = word_list("sold_by_portion")
_LIGHTEST_PORTION = 80.0
_HEAVIEST_UNLABELLED_PORTION = 350.0
_MAX_PACKS = 6
_MAX_HEAVY_PIECES = 12
_AFTER_SIZE_WORD = 0.7  # "3 medium (1 lb) potatoes" is more often a total than "3 (1 lb) potatoes"
_SUBSTITUTING = word_list("substituting")
_SUBSTITUTING_PAIRS = {("if", "using"), ("also", "works"), ("works", "too"), ("is", "fine"), ("will", "do")}
_MINIATURE = word_list("miniature")
_MINIATURE_SHARE = 0.2
USUAL_PIECE_SHARE = 0.4  # of the heaviest
_USUAL_PACK = {"can": 410.0, "jar": 450.0, "carton": 900.0, "bottle": 600.0, "bar": 110.0, "envelope": 30.0}
_OTHER_PACK, _SMALL_CAN = 300.0, 150.0
_IN_SMALL_CANS = word_list("in_small_cans")
_DENSITIES = (5 / CUP, 2.5)  # grams in a millilitre, from popcorn to beyond salt

# A mass above this, in grams, cannot be that of one piece.
HEAVIEST_PIECE = {word: float(grams) for word, grams in keys_by_word("heaviest_piece").items()}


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
        is_portion = not _SOLD_BY_PORTION.isdisjoint(map(standard_word, tokens[count.end : size.start]))
        heaviest = min(_HEAVIEST_UNLABELLED_PORTION, _LIGHTEST_PORTION * count.value)
        return is_portion and size.kind is Kind.MASS and _LIGHTEST_PORTION <= size.value < heaviest
    has_size_word = size.start - count.end > 1
    name = list(takewhile(lambda token: token != ",", tokens[size.end : size.end + 12]))
    if not has_size_word and (count.value < 1 or (count.value <= _MAX_PACKS and not any(map(is_plural, name)))):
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
    if tokens[size.end - 1] in SPOONS_AND_CUPS or count.value > _MAX_PACKS:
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


# --- Splits a line that gives several foods an amount each: "1 egg + 2 yolks".

_MAX_MEASURES = 24  # keeps the work linear
_ADJECTIVES = SIZES | word_list("adjectives")
_NAME_ENDS = CLAUSE_ENDS | LEADS_ELSEWHERE | word_list("name_ends")
_NOT_NAMES = _ADJECTIVES | PIECES | HEDGES | OTHER_STATES | DESCRIBING_UNITS
_NOT_NAMES |= word_list("not_names")
# What follows these describes how the first food is made or cut, or stands in for it.
_ENDS_LIST = word_list("ends_list")
_SET_ASIDE = word_list("set_aside")
_PARTS_OF_EGG = word_list("parts_of_egg")


def split_foods(tokens: list[str], measures: list[Measure]) -> list[list[str]]:
    """The tokens of each food, with its amount."""
    if not 1 < len(measures) <= _MAX_MEASURES:
        return [tokens]
    has_egg = "egg" in tokens or "eggs" in tokens
    cuts, previous = [(0, 0)], measures[0]  # where one food ends, and where the next starts
    for measure in measures[1:]:
        between, rest = tokens[previous.end : measure.start], tokens[measure.end :]
        if not _ENDS_LIST.isdisjoint(between):
            break
        link, end = tokens[measure.start - 1], measure.start - 1
        while link != "," and end > previous.end and tokens[end - 1] in (",", "("):
            end -= 1
        if link not in ("plus", "and", ",") or tokens[:end].count("(") > tokens[:end].count(")"):
            continue
        own, earlier = _name(rest, has_egg), _name(between, has_egg)
        if link == "plus":
            # The weight in "1 cup (packed) plus 2 tbsp sugar (250 g)" is of both.
            is_food = bool(earlier) or previous.kind is not Kind.VOLUME or not _is_weighed(measure, measures)
        elif link == "and":
            is_food = LEADS_ELSEWHERE.isdisjoint(between) and _SET_ASIDE.isdisjoint(rest)
        elif measure.kind is Kind.COUNT and not own:
            break  # "2 lemons, 1 juiced and 1 sliced"
        else:
            # After a comma, a number more often says the same again: "1 can, 400 g tomatoes".
            is_other = own.isdisjoint(earlier) or not own.isdisjoint(_PARTS_OF_EGG)
            is_food = bool(own and earlier) and is_other and _SET_ASIDE.isdisjoint(rest) and not _describes(rest[0])
        if own and is_food:
            cuts.append((end, measure.start))
            previous = measure
    if len(cuts) == 1:
        return [tokens]
    parts = [tokens[start:end] for (_, start), (end, _) in pairwise([*cuts, (len(tokens), 0)])]
    return [_completed(part, following, has_egg) for part, following in pairwise([*parts, []])]


def _is_weighed(volume: Measure, measures: list[Measure]) -> bool:
    return any(other.kind is Kind.MASS and other.start > volume.start for other in measures)


def _first_clause(tokens: list[str]) -> list[str]:
    """Its words, without numbers, units and brackets."""
    kept, depth = [], 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if depth <= 0 and (token == "," or (token[0].isalpha() and token not in UNITS and token != "x")):
            kept.append(token)
    return list(takewhile(lambda token: token not in _NAME_ENDS, kept))


def _name(tokens: list[str], has_egg: bool) -> set[str]:
    """The words that name a food. There are none in "2 tsp to serve" or "1 finely chopped"."""
    clause = [standard_word(token) for token in _first_clause(tokens)]
    return {
        word for word in clause if (word not in _NOT_NAMES and not _describes(word)) or (has_egg and word == "white")
    }


def _describes(word: str) -> bool:
    return word.endswith(("ed", "ly")) and not word.endswith(("eed", "belly", "jelly")) and word != "red"


def _completed(part: list[str], following: list[str], has_egg: bool) -> list[str]:
    """Gives "1 red" and "1 stick" the name that follows them, and "2 whites" its egg."""
    clause = _first_clause(part)
    if has_egg and clause and standard_word(clause[-1]) in _PARTS_OF_EGG and "egg" not in clause:
        at = part.index(clause[-1])
        return [*part[:at], "egg", *part[at:]]
    if not _name(part, has_egg):
        borrowed = _first_clause(following)
        return part + (borrowed[-1:] if _ADJECTIVES.intersection(clause) else borrowed)
    return part


# --- Tells the lines of an ingredient list that name no food: headings and equipment.

_PART_OF_DISH = word_list("part_of_dish")
_ALSO_FOODS = word_list("also_foods")
_QUALIFIERS = word_list("qualifiers")
_PURPOSES = word_list("purposes")
_MARKED_HEADING = re.compile(r"#{1,6} |(?:\*\*|__|--|==)[^\d]*(?:\*\*|__|--|==)$")

EQUIPMENT_WORDS = word_list("equipment_words")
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


# Things that a recipe may either buy or make, each with the foods of which making it takes one.
_MADE_FROM = {made: frozenset(bases.split()) for mades, bases in LEXICON["made_from"].items() for made in mades.split()}
_MADE_FROM |= dict.fromkeys(("meatball", "burger", "patty", "kofta"), PROTEINS)
_MADE_FROM |= {made: _MADE_FROM[made] | DRY_STAPLES - {"rice"} for made in ("pasta", "noodle")}
_ANY_PART = _PART_OF_DISH | word_list("any_part")
_GROUPS = word_list("groups")
_BOUGHT = re.compile(
    r"\b(?:soy|soya|fish|hot|oyster|hoisin|worcestershire|tabasco|chili|sriracha|maple|golden|corn|whipped|store|shop|"
    r"bought|ready|prepared|frozen|can|jar|leftover|crushed|toasted|cooked|sliced|to|for|or|and)\b|,"
)
_MAX_HEADING_WORDS, _MAX_SECTION_LINES, _MIN_SECTION_LINES = 5, 8, 2
_MIN_BASE_AMOUNT = 50.0  # g or ml: a spoonful of flour thickens a filling, and makes no pastry


def heads_section(texts: Sequence[str], lines: Sequence[IngredientLine], place: int) -> bool:
    """Of a line with no amount that could be a food: true of "Cookies" above the lines of their dough."""
    text, name = texts[place], lines[place].text
    section = list(takewhile(lambda line: not line.is_heading, lines[place + 1 : place + 1 + _MAX_SECTION_LINES]))
    is_bought = " " in name and _BOUGHT.search(name)
    if not section or not section[0].amount or is_bought or name.count(" ") >= _MAX_HEADING_WORDS:
        return False
    if text.isupper() and not texts[place + 1].isupper():
        return True
    noun, measured = food_noun(name), [line for line in section if line.amount]
    nouns = [food_noun(line.text) for line in measured]
    is_cut_below = nouns[0] in PROTEINS and (name in ("meat", "fish", "seafood") or name in measured[0].text.split())
    if is_cut_below or name in nouns[:_MIN_SECTION_LINES]:
        return True  # "Chicken" above "500 g chicken thighs"
    if len(measured) < _MIN_SECTION_LINES:
        return False
    if bases := _MADE_FROM.get(noun):
        least = _MIN_BASE_AMOUNT if "flour" in bases else 0.0
        return any(base in bases and line.amount >= least for base, line in zip(nouns, measured, strict=True))
    if name == noun:
        return noun in _ANY_PART or noun in _GROUPS
    is_made_here = noun != "sauce" or any(name.split()[0] in line.text.split() for line in measured)
    return noun in _ANY_PART and text[0].isupper() and is_made_here


# --- A whole line. See docs/amounts.md.

__all__ = ["IngredientLine", "Kind", "Reading", "read_foods", "read_line"]


class Reading(NamedTuple):
    line: IngredientLine
    foods: tuple[IngredientLine, ...]  # two for "1 egg + 2 yolks", and else the line alone
    lacks_unit: bool  # "200 salami", which is read as grams, or "2 flour"


_COMMON_SHAPE = re.compile(r"([0-9]{1,4}(?: [1-7]/[2348]|/[2348]|\.[0-9]{1,3})?) ?([a-z]++) ([A-Za-z][A-Za-z ,]*+)")
# A line with one of these words may hold a second measure or a spelling to rewrite.
_NEEDS_FULL_READING = EQUIPMENT_WORDS | word_list("needs_full_reading")

_FATS_IN_STICKS = word_list("fats_in_sticks")
_OTHER_STICKS = word_list("other_sticks")
_BEFORE_COUNT = HEDGES | word_list("before_count")
_AFTER_LATE_COUNT = SIZES | word_list("after_late_count")
_BEFORE_FURTHER_COUNT = word_list("before_further_count")
_AFTER_EXTRA = word_list("after_extra") | {""}
_IMPLY_ONE = word_list("imply_one")
_ONE_IF_SIZED = word_list("one_if_sized")
_ASIDE = re.compile(r"(?:\w++ )?\w+ed$|(?:to|or|for|plus|cut|optional|at|if|each)\b")
_CLOSING_EACH = re.compile(r"[a-z -]+ (?:[(,] )+each(?: \))*")
_BELL_PEPPER = re.compile(r"^((?:large |medium |small )?)pepper(?=,|$)")

_MAX_PIECES_OF_ANYTHING = 50
_MAX_PIECES_IF_PLURAL = 100
_SMALL_PIECES = word_list("small_pieces")
_MAX_SMALL_PIECES = 150
_MAX_PIECES_OF_BULK = 10
_NEVER_COUNTED = word_list("never_counted")
_BULK_FOODS = _NEVER_COUNTED | word_list("bulk_foods")
_BULK_QUALIFIERS = word_list("bulk_qualifiers")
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
    if lacks_unit and used[0].value >= _MAX_PIECES_OF_BULK:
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
    return before in _BEFORE_COUNT or (is_late_count and measure.value < _MAX_PIECES_OF_ANYTHING)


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
    if count.value < _MAX_PIECES_OF_BULK:
        return bool(name) and name[-1] in _NEVER_COUNTED and _BULK_QUALIFIERS.issuperset(name[:-1])
    if (
        name
        and name[-1] in _BULK_FOODS
        and PIECES.isdisjoint(name)
        and not any(map(is_plural, following[: len(name) - 1]))
    ):
        return True
    if not _SMALL_PIECES.isdisjoint(named):
        return count.value >= _MAX_SMALL_PIECES and PIECES.isdisjoint(name[:1])
    if count.value < _MAX_PIECES_OF_ANYTHING:
        return False
    return count.value >= _MAX_PIECES_IF_PLURAL or not any(map(is_plural, following))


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

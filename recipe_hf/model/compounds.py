"""Splits a line that gives several foods an amount each: "1 egg + 2 yolks"."""

from itertools import pairwise, takewhile

from .measures import HEDGES, Measure
from .restatements import CLAUSE_ENDS, LEADS_ELSEWHERE, OTHER_STATES
from .units import DESCRIBING_UNITS, UNITS, Kind, words
from .wording import PIECES, SIZES, standard_word

_MAX_MEASURES = 24  # keeps the work linear
_ADJECTIVES = SIZES | words("red green yellow white brown black dark whole hot cold warm ripe fresh")
_NAME_ENDS = CLAUSE_ENDS | LEADS_ELSEWHERE | words("to and plus or if as at on")
_NOT_NAMES = _ADJECTIVES | PIECES | HEDGES | OTHER_STATES | DESCRIBING_UNITS
_NOT_NAMES |= words(
    "a an the of more extra additional each ea apiece cut slit left beaten torn ground thick thin long wide weight net "
    "size half quarter serving portion fillet steak it them then lengthwise crosswise other another one "
    "room temperature"
)
# What follows these describes how the first food is made or cut, or stands in for it.
_ENDS_LIST = words("with into from make makes made or substitute")
_SET_ASIDE = words("reserved discarded removed")
_PARTS_OF_EGG = words("yolk white")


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

"""What is served: the number of servings, and how much of each ingredient line ends up in them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

from .amounts import (
    USUAL_PIECE_SHARE,
    IngredientLine,
    Measure,
    Reading,
    find_measures,
    heads_section,
    heaviest_piece,
    token_at,
)
from .records import DATE, Flattener, is_unknown, only_texts, plain, read_list
from .wording import (
    DRY_STAPLES,
    PROTEINS,
    Kind,
    food_noun,
    keys_by_word,
    split_tokens,
    standard_word,
    word_list,
)

# --- Reads a number of servings from a yield as people write it.

_SERVINGS = word_list("servings")
# One of these feeds an unknown number of people.
_WHOLE_DISHES = word_list("whole_dishes")
_MAX_WHOLE_DISHES = 3
_MAX_SERVINGS = 10_000
_LABELS_BEFORE_NUMBER = word_list("labels_before_number")


def is_date(cell: Any) -> bool:
    return hasattr(cell, "isoformat") or (isinstance(cell, str) and DATE.fullmatch(cell.strip()) is not None)


def servings_in(cells: Iterable[Any], flatten: Flattener = only_texts) -> float | None:
    """Of several cells, such as servings and yield, the first that gives a number."""
    for cell in map(plain, cells):
        if is_date(cell):
            return None
        if isinstance(cell, str | list | dict) and not is_unknown(cell):
            cell = read_list(cell, lambda text: [text], flatten)
        if servings := read_servings(cell):
            return servings
    return None


def read_servings(value: object) -> float | None:
    """None where the value gives no number of servings. A range gives its midpoint; of a list, the first that reads."""
    if isinstance(value, list | tuple):
        texts = [str(item) for item in value if isinstance(item, str | Real)]
        # schema.org pages give ["2", "2 cups"]: the longer form says what the number counts.
        wordy = [text for text in texts if not text.strip().isdigit()]
        bare = [text for text in texts if not any(other.startswith(f"{text} ") for other in wordy[:10])]
        return next(filter(None, map(read_servings, bare)), None)
    if isinstance(value, str):
        return _in_range(_from_text(value))
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        return None
    try:
        return _in_range(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def _in_range(servings: float | None) -> float | None:
    return servings if servings is not None and math.isfinite(servings) and 0 < servings <= _MAX_SERVINGS else None


def _from_text(text: str) -> float | None:
    if text.lstrip().startswith("-") and text.lstrip()[1:2].isdigit():
        return None
    # In an ingredient line a number after "serves" or "for" is no amount; here it is the answer.
    tokens = [
        part
        for token in split_tokens(text)
        for part in (("serving", ":") if token in _LABELS_BEFORE_NUMBER else (token,))
    ]
    tokens = [part for token in tokens for part in ((token, ":") if token in ("makes", "yields") else (token,))]
    counts = [measure for measure in find_measures(tokens) if measure.kind is Kind.COUNT]
    for count in counts:
        if standard_word(token_at(tokens, count.end)) in _SERVINGS:
            return count.value
    counts = [count for count in counts if _counts_portions(tokens, count)]
    for count in counts:
        if not _SERVINGS.isdisjoint(map(standard_word, tokens[max(0, count.start - 3) : count.start])):
            return count.value
    return counts[0].value if counts else None


def _counts_portions(tokens: list[str], count: Measure) -> bool:
    if "x" in (token_at(tokens, count.start - 1), token_at(tokens, count.end)):
        return False  # the sides of a pan
    if tokens[count.start : count.end] in (["a"], ["an"]):
        return False  # "a crowd"
    if count.value > _MAX_WHOLE_DISHES:
        return True
    for token in tokens[count.end : count.end + 10]:
        word = standard_word(token)
        if word in _WHOLE_DISHES:
            return False
        if word in _SERVINGS or word in (",", "or"):
            break
    return True


# --- What an ingredient line means in its recipe, where the line alone would mislead. See docs/amounts.md.


class Food(NamedTuple):
    """One food as the model gets it."""

    line: IngredientLine
    place: int | None  # among the ingredient lines; None where the dish itself stands in for them
    low: float = 1.0  # the true amount is from `low` to `high` times that of `line`
    high: float = 1.0
    doubt: str = ""  # a warning, which follows the quoted line


# Grams for one person, of foods that a dish can be built on.
_MAIN_SERVING = dict.fromkeys(word_list("main_starches"), 45.0) | dict.fromkeys(DRY_STAPLES, 75.0)
_MAIN_SERVING |= dict.fromkeys(PROTEINS | word_list("main_fillings"), 150.0)
_FILLING = frozenset(_MAIN_SERVING) | word_list("filling")
_FLAVOURED = word_list("flavoured")  # "chicken stock" is no meat
_SERVING = _MAIN_SERVING | {word: float(grams) for word, grams in keys_by_word("serving_grams").items()}
_OTHER_SERVING, _OTHER_PIECE = 100.0, 50.0  # grams
_COOKED_GAIN = 2.4  # of boiled rice or pasta
_USUAL_SERVINGS = 4.0
_MIN_MAIN_GRAMS = 5.0
_SEASONINGS = word_list("seasonings")
_WEIGHTLESS = word_list("weightless")  # they take up neither oil nor salt
_FRYING_FATS = word_list("frying_fats")

_SERVINGS_OF = re.compile(
    r"(?:(?:small|large|single|individual) )?(?:serving|portion|helping|serve) (?:of )?(?!size)(?=\w)"
)
_ON_THE_SIDE = re.compile(
    r"\b(?:serv(?:e|ing)|garnish\w*|optional|taste|accompaniment|desired|topping|dipping|dredging|side|weight)\b"
)
_GREASING = re.compile(
    r"(?<!no )\b(?:greasing|to grease|buttering|oiling|dust(?:ing)?|flouring|kneading|rolling|to roll|"
    r"brush(?:ing)?|(?:for|coat(?:ing)?|line|lining) (?:\w+ ){0,2}?(?:pan|can|dish|tray|bowl|mou?ld|sheet|surface|"
    r"board|bench|counter|worktop|ramekin|hand|grill|griddle))\b"
)
_GREASING_GRAMS = 9.0  # in the whole recipe

_STOCK = re.compile(r"\b(?:bouillon|stock|broth|gravy|dashi)\b")
_CONCENTRATE = re.compile(r"\b(?:cube|powder(?:ed)?|granule|granulated|paste|base|concentrate|pot|mix|instant)\b")
_MADE_UP = re.compile(r"\b(?:made|prepared|dissolved|diluted|reconstituted|mixed)\b|\bwater\b")
_LESS_SALT = re.compile(r"\b(?:low|reduced|less|no) (?:salt|sodium)|\b(?:salt|sodium) (?:reduced|free)")
_MIN_STOCK, _MAX_CONCENTRATE = 100.0, 400.0  # ml

_PLUS_MORE = re.compile(r"\bplus\b.*")
_FOR_FRYING = re.compile(r"\b(?:deep ?)?fr(?:y|ying|yer)\b|\bdepth\b|\b(?:inch|cm) deep\b")
_DEEP_FRYING = re.compile(
    r"deep[- ]?(?:fr[iy]|fat)|(?<!air[- ])fryer|confit|"
    r"\b(?:oil|fat|lard)\b(?:(?!oven|bak|preheat|roast)[^.]){0,90}?\b(?:3[2-9][05]|1[6-9][05]) ?(?:°|º|deg|[cf]\b)"
)
_FRYING = re.compile(r"(?<!stir[- ])\bfr(?:y|ied|ies)\b|\bhot (?:oil|fat)\b")
_HINTS_OF_FRYING = re.compile(
    r"\b(?:paper towel|kitchen paper|slotted|(?<!chocolate )chips|fritter|tempura|pakora|bhaji|samosa|falafel|"
    r"doughnut|donut|churro|croquette|karaage|schnitzel)"
)
_OIL_IS_EATEN = word_list("oil_is_eaten")
_MIN_FRYING_OIL, _MIN_UNNAMED_FRYING_OIL = 120.0, 230.0  # ml
_MIN_OIL_TO_FOOD = 0.2
_ABSORBED_OIL, _MAX_OIL_IN_FOOD = 0.1, 0.15  # shares of the oil, and of the food's weight

_FOR_WATER = re.compile(
    r"\b(?:for|in|to) (?:\w+ ){0,3}?(?:water|boil(?:ing)?|blanching|brin(?:e|ing)|pasta|potato|crust|rim)\b"
)
_WATER_GOES = re.compile(
    r"\b(?:drain|strain|pour (?:off|away|out)|slotted|colander|(?:lift|scoop|fish) (?:\w+ ){0,2}out|"
    r"(?:discard|remove|lift)\b[^.]{0,60} (?:water|liquid))(?![^.]{0,24}\b(?:fat|grease|can|paper))"
)
_LIQUID_STAYS = re.compile(r"\b(?:broth|stock|soup|absorbed|dough|batter|flour)\b")
_SALT_GOES = re.compile(
    r"\b(?:minutes|mins|hours?|overnight|days?)\b.{0,200}?\b(?:rins|wash|brush off|wipe off)|"
    r"\b(?:crack|break)\b[^.]{0,40} crust|\b(?:remove|discard)\b[^.]{0,30} salt"
)
_BRINE_GOES = re.compile(
    r"\b(?:remove|discard|drain|rinse|take|lift|pour off)\b[^.]{0,60}\bbrine|"
    r"\bbrin(?:e|ing)\b.{0,160}\b(?:rinse|drain|discard|pat)\b"
)
_SOAKING = re.compile(r"\b(?:brin(?:e|ed|ing)|soak|submerge)\b")
_SENTENCES_TO_DRAINING = 5
_MIN_DISCARDED_SALT = 12.0  # ml or g: most of a tablespoon
_MIN_BOILING_SALT, _MIN_BOILING_WATER, _MIN_WATER_TO_FOOD = 25.0, 2000.0, 3.0  # ml or g
_ABSORBED_SALT, _MAX_SALT_IN_FOOD = 0.15, 0.01


def read_in_context(
    texts: Sequence[str], readings: Sequence[Reading], title: str, method: str, servings: float
) -> list[Food]:
    """Headings included. `method` is the steps in lower case, and `servings` is 0 where unknown."""
    foods, lines = [], [reading.line for reading in readings]
    for place, (line, reading) in enumerate(zip(lines, readings, strict=True)):
        if line.kind is Kind.NONE and not line.is_heading and heads_section(texts, lines, place):
            foods.append(Food(line._replace(is_heading=True), place))
        elif reading.lacks_unit and line.kind is Kind.MASS:
            foods += [Food(food, place, 0.5, 2.0, "has no unit, and is read as grams") for food in reading.foods]
        elif reading.lacks_unit:
            foods += [Food(food, place, 0.1, 10.0, "has no unit, so its amount is a guess") for food in reading.foods]
        else:
            for food in reading.foods:
                foods.append(_as_used(food, place) if _may_mislead(food.text) else Food(food, place))
    nouns = [food_noun(food.line.text) for food in foods]
    _guess_missing_amounts(foods, nouns, title, servings or _USUAL_SERVINGS)
    if not _FRYING_FATS.isdisjoint(nouns):
        _leave_frying_oil(foods, nouns, title, method)
    if "salt" in nouns:
        _leave_discarded_salt(foods, nouns, title, method)
    return foods


@lru_cache(maxsize=1 << 16)
def _may_mislead(text: str) -> bool:
    return bool(_STOCK.search(text) or _SERVINGS_OF.match(text))


def _as_used(line: IngredientLine, place: int) -> Food:
    """Stock that is made up from a concentrate, and "4 servings rice"."""
    if line.kind is Kind.COUNT and (counted := _SERVINGS_OF.match(line.text)):
        text = line.text[counted.end() :]
        return _weighed(Food(line._replace(text=text), place), line.amount * _serving_grams(text))
    if line.kind in (Kind.MASS, Kind.VOLUME) and line.amount >= _MIN_STOCK:
        line = line._replace(text=_made_up_stock(line) or line.text)
    return Food(line, place)


def _made_up_stock(line: IngredientLine) -> str | None:
    """The liquid's own name. Beside "bouillon", "cube" or "salt", the model would take a litre of those."""
    stock = _STOCK.search(line.text)
    if not stock or "," in line.text[: stock.start()]:
        return None
    name, rest = line.text[: stock.end()], line.text[stock.end() :]
    is_concentrate = _CONCENTRATE.search(name + " ".join(rest.split(" ", 2)[:2]).partition(",")[0])
    is_liquid = line.kind is Kind.VOLUME and (line.amount >= _MAX_CONCENTRATE or "cube" in line.text)
    if is_concentrate and not is_liquid and not _MADE_UP.search(line.text):
        return None
    if "bouillon" not in line.text and "salt" not in rest and not _CONCENTRATE.search(line.text):
        return None
    name = _CONCENTRATE.sub("", re.split(r"\bwater (?:with|and|plus) ", name)[-1]).replace("bouillon", "broth")
    return "low sodium " * bool(_LESS_SALT.search(rest)) + " ".join(name.split())


def _serving_grams(text: str) -> float:
    noun = food_noun(text)
    is_cooked = noun in DRY_STAPLES and re.search(r"\b(?:cooked|steamed|boiled)\b", text.partition(",")[0])
    return _SERVING.get(noun, _OTHER_SERVING) * (_COOKED_GAIN if is_cooked else 1.0)


def _weighed(food: Food, grams: float, doubt: str = "") -> Food:
    return Food(food.line._replace(amount=grams, kind=Kind.MASS), food.place, 0.4, 2.5, doubt)


def _guess_missing_amounts(foods: list[Food], nouns: list[str], title: str, servings: float) -> None:
    """The model takes a line with no amount for a garnish on each serving. A roast is more, and greasing less."""
    lacking = [
        index
        for index, food in enumerate(foods)
        if food.line.amount < _MIN_MAIN_GRAMS and food.line.kind in (Kind.NONE, Kind.MASS) and not food.line.is_heading
    ]
    if not lacking:
        return
    greasing = {index for index in lacking if not foods[index].line.amount and _is_greasing(foods[index].line.text)}
    lacking = [index for index in lacking if index not in greasing and nouns[index] not in _SEASONINGS]
    lacking = [index for index in lacking if not _ON_THE_SIDE.search(foods[index].line.text)]
    guesses = {index: _weighed(foods[index], _GREASING_GRAMS) for index in greasing}
    for index in _main_foods(lacking, foods, nouns, title) if lacking else ():
        if foods[index].line.amount:
            foods[index] = foods[index]._replace(high=1000.0, doubt="is very little of a main food: check its unit")
        else:
            grams = servings * _serving_grams(foods[index].line.text)
            guesses[index] = _weighed(foods[index], grams, f"has no amount, and is taken as {grams:,.0f} g")
    unknown = sum(not foods[index].line.amount and index not in guesses for index in lacking)
    measured = sum(food.line.amount > 0 for food in foods)
    for index, guess in guesses.items() if measured else ():
        if measured >= unknown:
            foods[index] = guess
        elif guess.doubt:  # where most amounts are missing, the model shares a serving out among the lines
            foods[index] = foods[index]._replace(high=guess.high, doubt="has no amount")


@lru_cache(maxsize=1 << 12)
def _is_greasing(text: str) -> bool:
    return bool(_GREASING.search(_PLUS_MORE.sub("", text)))


def _main_foods(lacking: list[int], foods: list[Food], nouns: list[str], title: str) -> Iterator[int]:
    """Those of `lacking` that the dish is named after or built on, and whose amount no other line gives."""
    measured = {
        word
        for (line, *_), noun in zip(foods, nouns, strict=True)
        if line.amount > (line.kind is Kind.MASS) * _MIN_MAIN_GRAMS and noun not in _FLAVOURED
        for word in line.text.replace(",", " ").split()
    }
    is_alone, named, dish = measured.isdisjoint(_FILLING), _title_words(title), dish_noun(title)
    for index in lacking:
        noun, is_first = nouns[index], index == int(foods[0].line.is_heading)
        if noun in PROTEINS:
            is_main = noun in named or is_first or measured.isdisjoint(PROTEINS)
        elif noun in _MAIN_SERVING:
            is_main = is_alone or (noun != "potato" and (noun in named or (is_first and noun != "flour")))
        else:
            is_lead = is_first and (noun in named or noun in _FILLING)
            is_main = is_alone and not foods[index].line.amount and (noun == dish or is_lead)
        if is_main and noun not in measured:
            yield index


def _title_words(title: str) -> list[str]:
    return [standard_word(token) for token in split_tokens(title)]


def dish_noun(title: str) -> str:
    return food_noun(" ".join(_title_words(title)))


def _food_grams(foods: list[Food], nouns: list[str]) -> float:
    """Roughly, of all that can take up oil or salt."""
    return sum(
        line.amount * (_piece_grams(line.text) if line.kind is Kind.COUNT else 1.0)
        for (line, *_), noun in zip(foods, nouns, strict=True)
        if noun not in _WEIGHTLESS and noun not in _FRYING_FATS
    )


def _piece_grams(text: str) -> float:
    heaviest = heaviest_piece(text.replace(",", " ,").split(), 0)
    return USUAL_PIECE_SHARE * heaviest if heaviest else _OTHER_PIECE


def _large_amounts(foods: list[Food], nouns: list[str], wanted: frozenset[str], least: float) -> list[int]:
    return [
        index
        for index, noun in enumerate(nouns)
        if noun in wanted and foods[index].line.amount >= least and foods[index].line.kind is not Kind.COUNT
    ]


def _leave_frying_oil(foods: list[Food], nouns: list[str], title: str, method: str) -> None:
    """Fried food takes up oil by its own weight, however full the pan is."""
    oils = _large_amounts(foods, nouns, _FRYING_FATS, _MIN_FRYING_OIL)
    if not oils or not (grams := _food_grams(foods, nouns)):
        return
    frying = [index for index in oils if _FOR_FRYING.search(_purpose(foods, index))]
    if not frying and not any(
        noun in _FRYING_FATS and _FOR_FRYING.search(food.line.text) for food, noun in zip(foods, nouns, strict=True)
    ):
        largest = max(oils, key=lambda index: foods[index].line.amount)
        frying = [largest] * _is_frying_oil(foods[largest].line, grams, title, method)
    for index in frying:
        eaten = min(_ABSORBED_OIL * foods[index].line.amount, _MAX_OIL_IN_FOOD * grams)
        foods[index] = _taken_up(foods[index], nouns[index], eaten)


def _purpose(foods: list[Food], index: int) -> str:
    """The text of a line as far as its amount holds, after any heading right above it."""
    above = foods[max(index - 1, 0)].line
    return _PLUS_MORE.sub("", f"{above.text * above.is_heading}, {foods[index].line.text}")


def _taken_up(food: Food, noun: str, eaten: float) -> Food:
    """The text ends at the food's name, since for "oil for frying" the model would take a share again."""
    name = f" {food.line.text}".partition(f" {noun}")[0].lstrip()
    text = noun if "fry" in name else f"{name} {noun}".lstrip()
    return food._replace(line=food.line._replace(text=text, amount=eaten), low=0.4, high=2.5)


def _is_frying_oil(oil: IngredientLine, food_grams: float, title: str, method: str) -> bool:
    if oil.amount < max(_MIN_UNNAMED_FRYING_OIL, _MIN_OIL_TO_FOOD * food_grams) or dish_noun(title) in _OIL_IS_EATEN:
        return False
    said = f"{title.lower()}. {method}"
    # A cup of olive oil in a dish that is also fried is as often its dressing.
    is_dressing = "olive" in oil.text and oil.amount < 2 * _MIN_UNNAMED_FRYING_OIL
    is_hinted = "bake" not in said and (_HINTS_OF_FRYING.search(said) or (oil.amount > food_grams and "heat" in said))
    return bool(_DEEP_FRYING.search(said) or (not is_dressing and (_FRYING.search(said) or is_hinted)))


def _leave_discarded_salt(foods: list[Food], nouns: list[str], title: str, method: str) -> None:
    """Most of the salt in boiling water, a brine or a crust is thrown away."""
    salts = _large_amounts(foods, nouns, frozenset(["salt"]), _MIN_DISCARDED_SALT)
    if not salts or not (grams := _food_grams(foods, nouns)):
        return
    sentences = method.split(". ")
    salting = [at for at, sentence in enumerate(sentences) if "salt" in sentence.replace("unsalted", "")]
    discarding = [at for at in salting if _is_discarded(sentences[at : at + _SENTENCES_TO_DRAINING])]
    said = f"{title.lower()}. {method}"
    is_soaked = "water" in nouns and not PROTEINS.isdisjoint(nouns) and _SOAKING.search(said)
    is_brined = is_soaked or _BRINE_GOES.search(method)
    largest = max(salts, key=lambda index: foods[index].line.amount)
    # Far more salted water than food is thrown away, whatever words the steps have for that.
    water = _large_amounts(foods, nouns, frozenset(["water"]), max(_MIN_BOILING_WATER, _MIN_WATER_TO_FOOD * grams))
    is_boiled = water and foods[largest].line.amount >= _MIN_BOILING_SALT and not _LIQUID_STAYS.search(said)
    heading, wanted = "", set(salts)
    for index, (line, *_) in enumerate(foods):
        heading = line.text if line.is_heading else heading
        if index not in wanted:
            continue
        if _FOR_WATER.search(_PLUS_MORE.sub("", line.text)) or "brine" in heading:
            share = _ABSORBED_SALT
        elif index == largest and (discarding or is_brined or is_boiled):
            share = _ABSORBED_SALT if discarding == salting else 1.0  # else some may season the dish
        else:
            continue
        if (eaten := min(share * line.amount, _MAX_SALT_IN_FOOD * grams)) < line.amount:
            foods[index] = _taken_up(foods[index], "salt", eaten)


def _is_discarded(sentences: list[str]) -> bool:
    """The first sentence names salt."""
    passage = ". ".join(sentences)
    if _SALT_GOES.search(passage, passage.index("salt")):
        return True
    draining = "water" in sentences[0] and _WATER_GOES.search(passage, passage.index("salt"))
    return bool(draining and not _LIQUID_STAYS.search(passage, 0, draining.end() + 40))

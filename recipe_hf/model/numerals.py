"""Numbers as cooks type them. Every repetition in a pattern is bounded or cannot backtrack, so time is linear."""

import re
import unicodedata
from functools import lru_cache

_PACK = r"[ -]?(?:g|ml|oz|ounce)\.? (?:can|tin|jar|pack|pkg|box|bag|bottle|bar)"  # "1/15 oz can" is one can
_FRACTION = rf"\d{{1,3}}/(?:(?:1[026]|32|[1-9])(?!\d)|(?:100|128|[1-9]\d)(?!\d|\.\d|{_PACK}))"
NUMBER = (
    rf"(?:\d{{1,6}}(?: and | ?[&+] ?|[ -]))?{_FRACTION}"
    rf"|\d{{1,3}}(?:,\d{{3}}){{1,3}}(?:\.\d++)?(?!\d)|\d++(?:[.,]\d++)?|\.\d++"
)
_WHOLE_NUMBER = re.compile(NUMBER)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DIGITS = re.compile(r"\d+")
_LONGEST_NUMBER = 30

_ONE_TO_TWENTY = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
NUMBER_WORDS: dict[str, float] = {
    **{word: float(value) for value, word in enumerate(_ONE_TO_TWENTY.split(), 1)},
    **{f"twenty-{word}": float(value) for value, word in enumerate(_ONE_TO_TWENTY.split()[:9], 21)},
    "thirty": 30.0,
    "thirty-two": 32.0,
    "thirty-six": 36.0,
    "forty": 40.0,
    "forty-five": 45.0,
    "forty-eight": 48.0,
    "fifty": 50.0,
    "sixty": 60.0,
    "ninety": 90.0,
    "couple": 2.0,
    "few": 3.0,
    "several": 4.0,
    "dozen": 12.0,
    "half": 0.5,
    "quarter": 0.25,
}


@lru_cache(maxsize=4096)
def number_value(token: str) -> float | None:
    """The value of a number written in digits, or None for any other token."""
    if len(token) > _LONGEST_NUMBER or token.startswith("00") or not _WHOLE_NUMBER.fullmatch(token):
        return None
    if "/" not in token:
        return float(token.replace(",", "" if _THOUSANDS.fullmatch(token) else "."))
    *wholes, numerator, denominator = map(int, _DIGITS.findall(token))
    whole = wholes[0] if wholes else 0
    if not wholes and numerator > denominator and numerator + denominator == 100:
        return None  # 90/10 beef
    if not wholes and numerator > 10 and numerator % 2 and numerator % 10 < denominator <= 4:
        whole, numerator = divmod(numerator, 10)  # "11/2" is 1 1/2 that has lost its space
    return (whole * denominator + numerator) / denominator  # one division, so that doubling is exact


# Each starts with a plain text, which is many times faster to search for than a number.
_TIME_UNITS = [
    (re.compile(pattern), minutes)
    for pattern, minutes in (
        (r"min(?:ute)?s?\b", 1.0),
        (
            r"h(?:(?:ou)?rs?|(?<=\dh)|(?<=\d h))(?![a-z])(?:(?P<half> and a half)|(?P<minutes>[0-5]\d)\b(?! ?min))?",
            60.0,
        ),
        (r"sec(?:onds|s?)\b", 1 / 60),
    )
]
_SPELLED = "|".join(sorted(NUMBER_WORDS.keys() - {"few", "several"}, key=len, reverse=True))
_TIME_NUMBER = re.compile(
    rf"(?<![\d.,/])(?:(?<![a-z])|(?=\d))(?P<every>every (?:\d+ ?(?:-|to) ?)?)?"
    r"(?!\d{3} \d)"  # "bake at 350 1/2 hour"
    rf"(?P<number>{NUMBER}|{_SPELLED}|an?)(?P<half> and a half)?"
    r"(?:[ -]quarters?(?P<quarters>))?(?: of)?(?: an)?(?: (?:more|additional|further|extra|full))?[ -]?$"
)
_RANGE_GOES_ON = re.compile(r"\.?,? ?(?:to|or|-|–) ?(?:up to )?\d[\d /.½¼¾]{0,8}(?:min|h(?:ou)?r)")
_FRACTION_SIGN = re.compile("[¼-¾⅐-⅞]")
_SLASHED_FRACTION = re.compile(r"(?<=\d)[⁄∕]|(?<=\b[1-3]) ?[⁄∕/] ?(?=[2-4]\b)")
_MAX_TIME_WORDS = 28  # characters before a unit
_MAX_TIME_NUMBER = 10_000


def read_minutes(steps: str) -> float:
    """The durations in a lower-case text, added up. A range counts at its upper end."""
    total = 0.0
    for pattern, minutes in _TIME_UNITS:
        for unit in pattern.finditer(steps):
            number = _number_before(steps[max(unit.start() - _MAX_TIME_WORDS, 0) : unit.start()])
            if number and not _RANGE_GOES_ON.match(steps, unit.end()):
                total += number * minutes
                if unit.lastgroup:
                    total += float(unit["minutes"] or 30)  # "1h15", "an hour and a half"
    return total


def _number_before(text: str) -> float:
    last_words = text.rsplit(" ", 3)[1:]
    if len(last_words) == 3 and not last_words[2] and last_words[0].isalpha() and last_words[1].isdecimal():
        return 0.0 if last_words[0] == "every" else min(float(last_words[1]), _MAX_TIME_NUMBER)  # a short cut
    text = _FRACTION_SIGN.sub(lambda sign: " " + unicodedata.normalize("NFKD", sign[0]), text)
    found = _TIME_NUMBER.search(_SLASHED_FRACTION.sub("/", " ".join(text.split())))
    if not found or found["every"]:
        return 0.0
    number = NUMBER_WORDS.get(found["number"]) or number_value(found["number"]) or float(found["number"] in ("a", "an"))
    return min((number + 0.5 * bool(found["half"])) / (1 if found["quarters"] is None else 4), _MAX_TIME_NUMBER)

"""Numbers as cooks type them. Every repetition in a pattern is bounded or cannot backtrack, so time is linear."""

import re
from functools import lru_cache

_FRACTION = r"\d{1,3}/(?:1[026]|32|[1-9])(?!\d)"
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
    "forty-eight": 48.0,
    "fifty": 50.0,
    "sixty": 60.0,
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
    if not wholes and numerator + denominator == 100:
        return None  # 90/10 beef
    if not wholes and numerator > 10 and numerator % 2 and numerator % 10 < denominator <= 4:
        whole, numerator = divmod(numerator, 10)  # "11/2" is 1 1/2 that has lost its space
    return (whole * denominator + numerator) / denominator  # one division, so that doubling is exact

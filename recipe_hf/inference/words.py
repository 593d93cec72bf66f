"""The words of recipes and requests, in one form."""

import re

from ..model.tokens import plain_text
from ..model.units import words
from ..model.wording import standard_word

WORD = re.compile(r"[^\W\d_]{2,}")
FUNCTION_WORDS = words(
    "an and or the of in on to for with into at as by from it its is are be that this these until then if but so "
    "me my you your we some any what which how would like want have has do recipe"
)


def content_words(text: str) -> list[str]:
    return [standard_word(word) for word in WORD.findall(plain_text(text).lower()) if word not in FUNCTION_WORDS]


def folded(name: str) -> str:
    """A title, tag or category, whatever its letter case, accents, hyphens and spacing."""
    return " ".join((plain_text(name) or name).casefold().replace("-", " ").replace("_", " ").split())

"""The table of what foods hold, which is food_contents.txt, and finding its names in a text. See docs/diets.md."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache, lru_cache, reduce
from itertools import product
from operator import or_
from pathlib import Path
from typing import Any, NamedTuple

from .numerals import NUMBER_WORDS
from .tokens import plain_text
from .units import DESCRIBING_UNITS, UNITS
from .wording import PIECES, SIZES, standard_word

CONTENTS_FILE = "food_contents.txt"
CONTENTS_PATH = Path(__file__).with_name(CONTENTS_FILE)
REPORTED = (
    *("meat", "pork", "fish", "shellfish", "dairy", "egg", "gluten", "nuts", "peanut"),
    *("soy", "sesame", "celery", "mustard", "honey", "alcohol"),
)
ANY_KIND = "*"
FREE_OF = ("{} free", "{}free", "{}less", "no {}", "non {}", "without {}", "free of {}", "free from {}", "{} allergy")

Name = tuple[str, ...]

# A number takes in what could be read with the food: "2 no. eggs" is no refusal, and "200 grams flour" no gram flour.
_TOKEN = re.compile(
    r"\d++(?:[./]\d++)*+(?: ?(?:no|gram)s?\b)?|[^\W\d_]++|[,;:()\[\]{}/&+|]|(?<= )-(?= )|(?<=[a-z]{5})\.(?= )"
)
_NOISE = re.compile(r"https?://[^\s)]*+|\(e?s\)|'s\b|'")
_MARKS = {"[": "(", "{": "(", "]": ")", "}": ")", "&": "and", "+": "plus"} | dict.fromkeys(";:|-.", ",")


class Role(Enum):
    FOOD = auto()
    CUT = auto()  # "fillet", which is meat only where no fish is named
    ALONE = auto()  # "fat", which is a food only where no other is named
    FREE = auto()  # "vegan" or "egg-free": `yes` is what it rules out
    NEGATED = auto()  # "non-vegan"
    OR = auto()
    AND = auto()
    OPTIONAL = auto()
    EXAMPLE = auto()
    PURPOSE = auto()  # "for the pasta" names no further food
    REMOVED = auto()
    REGULAR = auto()
    PLAIN = auto()
    MARK = auto()
    UNKNOWN = auto()


class Term(NamedTuple):
    """`yes` and `maybe` have a bit for each label. `maybe` includes `yes`."""

    name: Name
    role: Role
    yes: int = 0
    maybe: int = 0


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def _rows(text: str) -> dict[str, list[tuple[list[str], list[str]]]]:
    sections: dict[str, list[tuple[list[str], list[str]]]] = {}
    for line in text.splitlines():
        if line.startswith("["):
            rows = sections[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            labels, names = line.split(": ")
            rows.append((labels.split(), names.split(", ")))
    return sections


class Contents:
    def __init__(self, text: str) -> None:
        self.text, rows = text, _rows(text)
        self.spellings = {other: word for (word,), others in rows["spellings"] for other in others}
        self.standard = lru_cache(maxsize=1 << 16)(self._standard)
        self.parents = {kind: label for (label,), kinds in rows["kinds"] for kind in kinds}
        used = (label.rstrip("*?") for labels, _ in rows["foods"] for label in labels if label not in "-?")
        labels = list(dict.fromkeys([*REPORTED, *self.parents, *used]))
        vague = [label + ANY_KIND for label in (*REPORTED, *self.parents)]
        self.bits = {label: 1 << place for place, label in enumerate(labels + vague)}
        self.anything = self.with_kinds(self.mask(REPORTED))
        self.flesh = self.mask(["meat", "fish", "shellfish"])
        groups = [*(([label], self.words(label)) for label in labels), *self._named(rows["groups"])]
        self.groups = {name: self._qualifier(name, labels).maybe for labels, name in groups}
        self.substitutes = {
            self.bits[name]: self._holds(labels)[1] for labels, names in rows["substitutes"] for name in names
        }
        diets = [self._qualifier(name, labels) for labels, name in self._named(rows["diets"])]
        self.stricter_diets = {diet.name for diet in diets if diet.yes != diet.maybe}
        qualifiers = [
            self._qualifier(tuple(form.format(" ".join(name)).split()), labels)
            for labels, name in groups
            for form in FREE_OF
        ]

        plain = [*UNITS, *DESCRIBING_UNITS, *PIECES, *SIZES, *NUMBER_WORDS]
        words = [(role, name) for (role,), name in self._named(rows["words"])]
        self.made_foods = {name for role, name in words if role == "made"}
        terms = [
            *(Term(name, Role.PLAIN) for name in map(self.words, plain)),
            *(Term(name, Role[role.upper()]) for role, name in words if role != "made"),
            *(Term((mark,), Role.MARK) for mark in ",()/"),
            *(Term((no, *each.name), Role.NEGATED) for each in qualifiers + diets for no in ("non", "not")),
            *qualifiers,
            *diets,
        ]
        self.terms = {term.name: term for term in terms}
        for role, section in ((Role.ALONE, "alone"), (Role.CUT, "cuts"), (Role.FOOD, "foods")):
            found: dict[Name, Term] = {}
            for labels, names in rows[section]:
                yes, maybe = self._holds(labels)
                for _, name in self._named([(labels, names)]):
                    earlier = found.get(name) or Term(name, role)
                    found[name] = Term(name, role, earlier.yes | yes, earlier.maybe | maybe)
            pairs = [term._replace(name=("".join(name),)) for name, term in found.items() if len(name) == 2]
            joined = {term.name: term for term in pairs}  # "pinenut"
            self.terms = joined | self.terms | found
        self.beginnings = {name[:end] for name in self.terms for end in range(1, len(name))}

    def __reduce__(self) -> tuple[Any, ...]:
        return read_contents, (self.text,)

    def _standard(self, token: str) -> str:
        word = _MARKS.get(token) or self.spellings.get(token) or standard_word(token)
        return self.spellings.get(word, word)

    def _named(self, rows: Iterable[tuple[list[str], list[str]]]) -> Iterator[tuple[list[str], Name]]:
        for labels, names in rows:
            for name in names:
                choices = (map(self.standard, word.split("/")) for word in name.replace("'", "").split())
                yield from ((labels, words) for words in product(*choices))

    def _qualifier(self, name: Name, labels: list[str]) -> Term:
        sure = self.mask(label for label in labels if not label.endswith("?"))
        return Term(name, Role.FREE, sure, self.mask(label.rstrip("?") for label in labels))

    def _holds(self, labels: list[str]) -> tuple[int, int]:
        if labels in (["-"], ["?"]):
            return 0, self.anything if labels == ["?"] else 0
        yes = maybe = 0
        for label in labels:
            name = label.rstrip("*?")
            mask = self.bits[name] | self.bits.get(self.parents.get(name, ""), 0)
            yes |= 0 if label.endswith("?") else mask
            maybe |= self.with_kinds(self.bits[name]) | mask if ANY_KIND in label else mask
        return yes, maybe

    def mask(self, labels: Iterable[str]) -> int:
        return union(self.bits[label] for label in labels)

    def labels(self, mask: int) -> list[str]:
        return [label for label, bit in self.bits.items() if mask & bit]

    def with_kinds(self, mask: int) -> int:
        """Nuts, and with them almonds, hazelnuts and "some kind of nut"."""
        mask |= self.mask(kind for kind, label in self.parents.items() if mask & self.bits[label])
        return mask | union(self.bits.get(label + ANY_KIND, 0) for label in self.labels(mask))

    def words(self, text: str) -> Name:
        return tuple(map(self.standard, _TOKEN.findall(_NOISE.sub("", plain_text(text).lower()))))

    def longest_at(self, words: Name, start: int) -> Term:
        found, end = self.terms.get(words[start : start + 1]), start + 1
        while end < len(words) and words[start:end] in self.beginnings:
            end += 1
            found = self.terms.get(words[start:end], found)
        word = words[start]
        return found or Term((word,), Role.PLAIN if word[0].isdigit() or word.endswith(("ed", "ly")) else Role.UNKNOWN)

    def find(self, words: Name) -> list[Term]:
        """Every name that is not within a longer one. Two may overlap, so "coconut cream cheese" is cheese too."""
        terms: list[Term] = []
        covered = 0
        for start in range(len(words)):
            term = self.longest_at(words, start)
            if start + len(term.name) > covered and (start >= covered or terms[-1].role is not Role.NEGATED):
                terms.append(term)
                covered = start + len(term.name)
        return terms


@cache
def read_contents(text: str) -> Contents:
    return Contents(text)


@cache
def packaged_contents() -> Contents:
    return read_contents(CONTENTS_PATH.read_text(encoding="utf-8"))

"""What a recipe contains, from its ingredient lines and food_contents.txt alone. See docs/diets.md."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cache, lru_cache, reduce
from itertools import pairwise, product
from operator import and_, or_
from typing import Any, NamedTuple

from .batching import read_known_line
from .wording import DESCRIBING_UNITS, NUMBER_WORDS, PIECES, SIZES, UNITS, plain_text, read_data_file, standard_word

# --- The table of what foods hold, which is food_contents.txt, and finding its names in a text. See docs/diets.md.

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
        rows = _rows(text)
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
def packaged_contents() -> Contents:
    return Contents(read_data_file("food_contents.txt"))


# --- Verdicts, for a line and then for a recipe.

DIETS = {
    "vegetarian": ("meat", "fish", "shellfish"),
    "vegan": ("meat", "fish", "shellfish", "dairy", "egg", "honey"),
    "pescatarian": ("meat",),
    "gluten-free": ("gluten",),
    "dairy-free": ("dairy",),
    "egg-free": ("egg",),
    "nut-free": ("nuts", "peanut"),
}
FOODS = (Role.FOOD, Role.CUT)
LINKS = (Role.MARK, Role.AND, Role.OR, Role.PURPOSE, Role.EXAMPLE)
OPEN, CLOSE, SLASH, AND = ("(",), (")",), ("/",), ("and",)
MAX_WORDS_BESIDE_FURTHER_FOOD = 1
MIN_WORDS_OF_SENTENCE = 5  # "available at most Asian markets"
_SURE_HEADING = re.compile(r"\W*for the\b|.*:\W*$", re.I | re.S)
_PART_OF_DISH = re.compile(r"^for [^\d:,]{1,40}:", re.I)
_FOOTNOTE = re.compile(r"\*+\w(?:\S* ){4}|\w+(?: \w+)?(?<=note|info):", re.I)
VEGGIE = re.compile(
    r"\bveggie\b(?!.(?:packed|loaded|filled))", re.I
)  # of a dish it means vegetarian, and on a line a vegetable
# Words around a label's name that leave a tag's meaning as it is: "contains nuts", "suitable for vegans".
_TAG_FILLER = frozenset(
    {"contain", "containing", "has", "with", "allergen", "diet", "friendly", "suitable", "for", "recipe"}
)


class Holds(NamedTuple):
    """Masks of labels. `maybe` includes `yes`."""

    yes: int = 0
    maybe: int = 0


class Item(NamedTuple):
    """A run of terms between commas, brackets and conjunctions."""

    terms: list[Term]
    link: Term  # what stands before it
    is_aside: bool  # in brackets, or among examples

    def has(self, *roles: Role) -> bool:
        return any(term.role in roles for term in self.terms)

    @property
    def words(self) -> Name:
        return tuple(word for term in self.terms for word in term.name if not word[0].isdigit())

    @property
    def is_remark(self) -> bool:
        """What it names is not in the dish: "ribs removed", "for the pasta", "into steaks"."""
        return self.link.role is Role.PURPOSE or (self.has(Role.REMOVED) and not self.terms[0].name[0].isdigit())

    @property
    def is_choice(self) -> bool:
        return self.link.role is Role.OR or self.link.name == SLASH


def split_items(terms: list[Term]) -> list[Item]:
    items, depth = [Item([], Term((), Role.MARK), False)], 0
    for term in terms:
        last = items[-1]
        if term.role not in LINKS:
            last.terms.append(term)
            continue
        depth = max(depth + (term.name == OPEN or term.role is Role.EXAMPLE) - (term.name == CLOSE), 0)
        if not last.terms:
            items.pop()
        items.append(Item([], last.link if last.is_choice and not last.terms else term, depth > 0))
    return [item for item in items if item.terms]


def hides_food(contents: Contents, item: Item, follows_food: bool) -> bool:
    """Whether an unknown word may be a food. Before a known one it is a brand or a variety: "Fuji apples"."""
    if item.is_aside or not item.has(Role.UNKNOWN):
        return False
    named = [term for term in item.terms if term.role in (*FOODS, Role.UNKNOWN)]
    if follows_food and not item.has(*FOODS) and len(item.words) - len(named) > MAX_WORDS_BESIDE_FURTHER_FOOD:
        return False  # a remark on that food
    is_material = any(a.role is Role.UNKNOWN and b.name in contents.made_foods for a, b in pairwise(item.terms))
    return is_material or named[-1].role is Role.UNKNOWN


def item_holds(contents: Contents, item: Item, is_unknown: bool, follows_meat: bool) -> Holds:
    """A qualifier acts on the foods after it."""
    names_animal = follows_meat or any(term.role is Role.FOOD and term.yes & contents.flesh for term in item.terms)
    yes = maybe = ruled_out = 0
    for term in item.terms:
        if term.role is Role.FREE:
            ruled_out |= contents.with_kinds(term.yes)
        elif term.role is Role.UNKNOWN and is_unknown:
            maybe |= contents.anything & ~ruled_out
        elif term.role is Role.FOOD or (term.role is Role.CUT and not names_animal):
            replaced = term.yes & ruled_out
            substitutes = union(mask for bit, mask in contents.substitutes.items() if bit & replaced) if replaced else 0
            yes, maybe = yes | term.yes & ~ruled_out, maybe | (term.maybe | substitutes) & ~ruled_out
    return Holds(yes, maybe)


def ends_aside(items: list[Item], place: int) -> bool:
    """Or the line."""
    return place + 1 == len(items) or (items[place].is_aside and not items[place + 1].is_aside)


def completed(contents: Contents, items: list[Item]) -> list[Item]:
    """Gives back the words that a line leaves out, as in "soy or fish sauce" and "noodles (rice)"."""
    done = items[:1]
    for place, item in enumerate(items[1:], 1):
        before, words = done[-1], item.words
        earlier = before.words
        if words and earlier:
            is_bracket = item.link.name == OPEN and ends_aside(items, place)
            inverted = contents.terms.get((*words, earlier[-1])) if is_bracket else None
            shared = contents.terms.get((earlier[-1], words[-1]))
            is_parallel = item.is_choice or item.link.name == AND
            if item.link.name == SLASH and words == earlier[-1:] and not item.terms[-1].yes:
                continue  # "chicken stock / broth"
            if inverted and inverted.role is Role.FOOD and before.terms[-1].name == earlier[-1:]:
                before.terms[-1] = inverted
                continue
            if is_parallel and len(words) > 1 and shared and shared.role in FOODS:
                before.terms.append(shared)
            elif item.is_choice and not before.has(*FOODS) and item.terms[0].role in (*FOODS, Role.FREE):
                before.terms.extend(contents.find(words[-1:]))  # "2% or almond milk"
            elif item.is_choice and item.has(Role.REGULAR) and not item.has(*FOODS):
                item.terms.extend(contents.find(earlier[-1:]))  # "almond milk, or regular"
        done.append(item)
    return done


def with_qualifiers_first(items: list[Item]) -> list[Item]:
    """For "soy sauce (gluten-free)" and "vegan, gluten-free bread". "Gluten-free if needed" is only a choice."""
    for place, (before, item) in enumerate(pairwise(items), 1):
        is_beside = item.link.role is Role.MARK and not item.is_choice
        qualifiers = [term for term in before.terms if term.role is Role.FREE]
        if is_beside and ends_aside(items, place) and all(term.role is Role.FREE for term in item.terms):
            next((each for each in items[place - 1 :: -1] if each.has(*FOODS)), before).terms[:0] = item.terms
        elif place == 1 and not before.has(*FOODS) and not item.is_choice and item.terms[0].role is Role.FREE:
            item.terms[:0] = qualifiers
    return items


def items_hold(contents: Contents, items: list[Item]) -> Holds | None:
    """None if they name no food, known or not."""
    groups: list[list[int]] = []  # joined by "and". Each has what its alternatives surely hold
    maybe = doubted = 0
    follows_food = False
    for item in items:
        if groups and item.is_remark:
            continue
        is_unknown = hides_food(contents, item, follows_food=bool(groups))
        is_alternative = item.is_choice and (follows_food or item.is_aside)
        follows_food = is_unknown or item.has(*FOODS)
        if not follows_food:
            doubted |= union(term.yes for term in item.terms if term.role is Role.FREE)  # "gluten-free if needed"
            follows_food = bool(groups) and item.link.name != AND  # a remark on that food
            continue
        follows_meat = bool(groups and groups[-1][-1] & contents.bits["meat"])
        holds = item_holds(contents, item, is_unknown, follows_meat)
        maybe |= holds.maybe
        if not groups or (item.link.name == AND and not item.is_aside and len(groups[-1]) == 1):
            groups.append([holds.yes])
        elif is_alternative and not (follows_meat and not item.has(Role.FOOD, Role.UNKNOWN)):
            groups[-1].append(holds.yes)
        elif not item.is_aside or all(term.role in FOODS for term in item.terms):
            groups[-1][-1] |= holds.yes
    if any(item.has(Role.OPTIONAL) for item in items):
        doubted = maybe
    return Holds(union(reduce(and_, group) for group in groups) & ~doubted, maybe) if groups else None


@lru_cache(maxsize=1 << 16)
def line_holds(contents: Contents, line: str) -> Holds | None:
    """None for a line that lists no food: a heading, equipment or a remark."""
    read = read_known_line(line)
    if read.is_heading and _SURE_HEADING.match(line):
        return None
    terms = contents.find(contents.words(_PART_OF_DISH.sub("", line)))
    holds = items_hold(contents, with_qualifiers_first(completed(contents, split_items(terms))))
    if read.is_heading or (not read.amount and _FOOTNOTE.match(line)):
        # It may be a food that was taken for a heading: "For serving grated Parmesan".
        return Holds(0, holds.maybe) if holds and 0 < holds.maybe != contents.anything else None
    if holds is not None:
        return holds
    if not any(term.role is Role.UNKNOWN for term in terms):
        if alone := [term.maybe for term in terms if term.role is Role.ALONE]:
            return Holds(0, union(alone))
        if not read.amount and len(terms) >= MIN_WORDS_OF_SENTENCE:
            return None
    return Holds(0, contents.anything)


class Verdicts:
    def __init__(self, contents: Contents, lines: Sequence[str]) -> None:
        self.contents = contents
        self.lines = {line: holds for line in lines if (holds := line_holds(contents, line)) is not None}
        self.yes = union(holds.yes for holds in self.lines.values())
        self.maybe = union(holds.maybe for holds in self.lines.values()) if self.lines else contents.anything

    def contains(self) -> dict[str, dict[str, Any]]:
        found = {}
        for label in REPORTED:
            bit = self.contents.bits[label]
            if self.yes & bit:
                verdict, lines = "yes", [line for line, holds in self.lines.items() if holds.yes & bit]
            elif self.maybe & bit:
                verdict, lines = "maybe", [line for line, holds in self.lines.items() if holds.maybe & bit]
            else:
                verdict, lines = "no", []
            found[label] = {"verdict": verdict, "lines": lines}
        return found

    def diets(self) -> list[str]:
        return [diet for diet, labels in DIETS.items() if not self.maybe & self.contents.mask(labels)]

    def allow_tag(self, tag: str) -> bool:
        claim = claim_of(self.contents, tag)
        return not claim.free_of & self.maybe and (not claim.contains or bool(claim.contains & self.maybe))

    def allow_category(self, category: str) -> bool:
        """A sauce may well be filed under "Fish", but no dish with meat under "Vegetarian"."""
        return not claim_of(self.contents, category).free_of & self.maybe


class Claim(NamedTuple):
    """What a tag says that a recipe is free of, or that it contains one of."""

    free_of: int = 0
    contains: int = 0
    is_diet: bool = False  # it says nothing else, so the lines alone settle it


@lru_cache(maxsize=1 << 14)
def claim_of(contents: Contents, tag: str) -> Claim:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)(?=diet$)", " ", tag.rpartition("schema.org/")[2])
    spaced = "vegetarian" if spaced.strip("() ").lower() == "v" else VEGGIE.sub("vegetarian", spaced)
    words = tuple(word for word in contents.words(spaced) if word not in _TAG_FILLER and word not in ",()")
    terms = contents.find(words)
    qualifiers = [term for term in terms if term.role is Role.FREE and term.maybe & contents.anything]
    if not qualifiers:
        return Claim(contains=contents.groups.get(words, 0) & contents.anything)
    # In "egg and dairy free" and "no eggs or milk", one "free" or "no" serves the whole list.
    is_list = any(term.role in LINKS for term in terms)
    others = [term for term in terms if term not in qualifiers and term.role not in LINKS]
    listed = [contents.groups.get(term.name, 0) & contents.anything if is_list else 0 for term in others]
    is_diet = all(listed) and contents.stricter_diets.isdisjoint(term.name for term in qualifiers)
    return Claim(free_of=union(term.maybe for term in qualifiers) | union(listed), is_diet=is_diet)

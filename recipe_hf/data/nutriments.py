"""A row's nutriments, from flat columns, a dict, a list or a sentence, and the basis that they are on."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from ..model.records import MAX_ITEMS, Basis, RecipeError, as_text, check_items, is_unknown, key_of, plain, read_literal
from .options import BASES, StatedBasis, quoted
from .values import (
    SPELLINGS,
    WHOLE_RECIPE,
    Numbers,
    Nutriment,
    UnreadableError,
    basis_in,
    entries_in_label,
    nutriment_named,
    other_nutriment,
    parts_in,
    read_value,
)

Report = Callable[[str, str], None]  # the kind of problem, and the value that has it

BASIS_PHRASE = re.compile(
    r"(?P<per_100g>(?:\bper|\bpro|\bpour|\bpor|/) ?100 ?(?:grams?|g|ml))"
    r"|(?P<per_serving>(?:\b(?:per|pro|each) |/ ?)(?:serving|serve|portion|person|slice|piece)\b)"
    rf"|(?P<per_recipe>\b(?:(?:totals? )?(?:per|for|in) (?:the )?)?(?:{WHOLE_RECIPE})\b"
    r"|(?:\b(?:totals? )?per |/ ?)(?:recipe|batch)\b"
    r"|\b(?:recipe|batch) totals?\b|(?:^|(?<=[.;|(])) ?totals?(?: nutrition\w*)?(?= ?:| \d)"
    r"|(?:(?:(?<=\d)|(?<=\dg)|(?<=\d g)|(?<=cal)|(?<=calories)|(?<=kj)) \(?| \(?in )total(?= ?(?:$|[().,;/|])))",
    re.I | re.M,
)
# Many times faster than BASIS_PHRASE at ruling a text out.
BASIS_HINT = re.compile(r"/|per|pro |100 ?[gm]|each|total(?! (?:fat|carb|sugar))|whole|entire|full|complete|all")
HUNDRED_GRAMS = re.compile(r"(?:per)?100(?:g|grams?)")
ONE_WHOLE_RECIPE = re.compile(rf"(?:1|the|per)?(?:{WHOLE_RECIPE}|recipe|batch)")
BASIS_KEYS = ("basis", "per")
# Food labels say `Total fat` of one serving, as opposed to its saturated part.
HAVE_KINDS = ("fat_g", "carbs_g", "sugar_g", "fiber_g")
EMPTY_BRACKETS = re.compile(r"\( *\)|(?<= )\)")
OPEN_BASIS = "a nutriment could be per serving or for the whole recipe, so it is unknown (see --basis)"
NO_SERVINGS = "nutriments for the whole recipe have no servings to be divided by, so they are unknown"
NO_NUTRIMENT = ("@type", "@context", "@id", "id", "source", "recipeid")


def already_clean(nutriments: Any) -> dict[str, float] | None:
    """Most rows are our own records, which need no parsing."""
    if type(nutriments) is not dict or not nutriments.keys() <= SPELLINGS.keys():
        return None
    known = {
        name: float(value)
        for name, value in nutriments.items()
        if (type(value) is float or type(value) is int) and 0 <= value < 1e308
    }
    return known if len(known) + list(nutriments.values()).count(None) == len(nutriments) else None


def read_basis(value: Any) -> StatedBasis | None:
    if value in BASES:
        return value
    if is_unknown(value := plain(value)):
        return None
    if basis := basis_in(value):
        return basis
    raise RecipeError(f"{quoted(value)} is no basis. Write one of: {', '.join(BASES)}.")


def entries_in(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str):
        yield from entries_in_label(value)
    elif isinstance(value, Mapping):
        yield from ((str(name), amount) for name, amount in value.items())
    elif isinstance(value, list) and all(isinstance(item, str) and not item[-1:].isdigit() for item in value):
        yield from entries_in_label("\n".join(value))
    elif isinstance(value, list) and all(isinstance(item, Mapping) and "name" in item for item in value):
        yield from ((as_text(item["name"]), item) for item in value)
    else:
        raise RecipeError(f'{quoted(value)} does not name its nutriments. Write them as {{"calories": 250}}.')


def has_unit(amount: Any) -> bool:
    return isinstance(amount, str) and any(map(str.isalpha, amount))


def sections_by_basis(text: str) -> list[tuple[StatedBasis | None, str]]:
    """`Per serving: 275 kcal. Whole recipe: 2200 kcal` has two. Each basis stands before its amounts, or each after."""
    phrases = list(islice(BASIS_PHRASE.finditer(text), MAX_ITEMS)) if BASIS_HINT.search(text.lower()) else []
    bases = [next(basis for basis in BASES if phrase[basis]) for phrase in phrases]
    if not phrases:
        return [(None, text)]
    edges = [0, *(edge for phrase in phrases for edge in phrase.span()), len(text)]
    between = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if len(set(bases)) == 1:
        between = [" ".join(between)]
    elif not any(map(str.isdigit, between[0])):
        between = between[1:]
    return [
        (basis, EMPTY_BRACKETS.sub("", section).lstrip(" :;,/|()").rstrip(" :;,/|("))
        for basis, section in zip(bases, between, strict=False)
    ]


@lru_cache(maxsize=256)
def implied_bases(
    named: frozenset[Nutriment], given: StatedBasis | None
) -> tuple[StatedBasis | None, StatedBasis | None]:
    """What these names, taken together, mean by `Total calories`, and by `Calories`. None where they leave it open."""
    bare = {nutriment.name for nutriment in named if not nutriment.basis and not nutriment.says_total}
    totals = {nutriment.name for nutriment in named if nutriment.says_total}
    per_serving = {nutriment.name for nutriment in named if nutriment.basis == "per_serving"}
    per_recipe = {nutriment.name for nutriment in named if nutriment.basis == "per_recipe"}
    telling = totals.difference(HAVE_KINDS)
    is_open = bare & per_serving or (per_recipe and not per_serving and not bare & per_recipe)
    usual = given or (None if is_open else "per_serving")
    if telling & bare or totals & per_serving or (telling and not given and not bare):
        return "per_recipe", usual
    if telling and not given and not (totals - telling and "protein_g" in bare):
        raise RecipeError(
            f"a total of {min(telling)} could be that of a serving or of the whole recipe. "
            "Give --basis per_serving or --basis per_recipe."
        )
    return usual, usual


class NutrimentsOfRow:
    def __init__(self, numbers: Numbers, report: Report) -> None:
        self.numbers = numbers
        self.report = report
        self.named: set[Nutriment] = set()  # with or without an amount, so that an empty cell changes no other
        self.amounts: list[tuple[Nutriment, float]] = []
        self.parts: list[tuple[Nutriment, float]] = []
        self.ignored: list[str] = []

    def add(self, nutriment: Nutriment, value: Any, is_part: bool = False) -> None:
        if not is_part:
            self.named.add(nutriment)
        has_words = isinstance(value, str) and len(value) > 6
        for basis, section in sections_by_basis(value) if has_words else [(None, value)]:
            stated = nutriment._replace(basis=basis, says_total=False) if basis else nutriment
            try:
                amount = read_value(section, stated, self.numbers)
            except UnreadableError as reason:
                self.report(f"a nutriment {reason}, so it is unknown", f"{nutriment.name} {quoted(value)}")
                continue
            if amount is not None:
                (self.parts if is_part else self.amounts).append((stated, amount))
                for name, part in parts_in(section):
                    if named := nutriment_named(name):
                        self.add(stated._replace(name=named.name, unit=named.unit), part, is_part=True)

    def add_all(self, value: Any, keep_others: bool, basis: StatedBasis | None = None) -> None:
        """With `keep_others`, names that we do not know are nutriments too."""
        if is_unknown(value := plain(value)):
            return
        if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            value = "\n".join(value) if any(map(BASIS_PHRASE.search, value)) else value
        if isinstance(value, str) and isinstance(value := read_literal(value), str):
            sections = [(stated or basis, self.entries(text)) for stated, text in sections_by_basis(value)]
            if len(sections) > 1:  # unless each name has its own: `Calories per recipe: 400, Fat per serving: 5 g`
                whole = self.entries(value)
                if sum(bool((named := nutriment_named(name)) and named.basis) for name, _ in whole) >= len(sections):
                    sections = [(basis, whole)]
            if not any(nutriment_named(name) for _, entries in sections for name, _ in entries):
                self.report("nutrition text names no known nutriment", quoted(value))
            for stated, entries in sections:
                self.add_entries(entries, False, stated)
            self.ignored.clear()  # scraps of the text, not names
            return
        entries = self.entries(value)
        if len({named.basis == "per_100g" for name, _ in entries if (named := nutriment_named(name))}) > 1:
            self.report("only some nutriments say that they are per 100 g; check the basis of the rest", quoted(value))
        self.add_entries(entries, keep_others, basis)

    def entries(self, value: Any) -> list[tuple[str, Any]]:
        entries = list(islice(entries_in(value), MAX_ITEMS + 1))
        check_items(len(entries))
        return entries

    def add_entries(self, entries: list[tuple[str, Any]], keep_others: bool, basis: StatedBasis | None) -> None:
        for name, amount in entries:
            if key_of(name) in BASIS_KEYS:
                basis = read_basis(amount) or basis
            elif key_of(name) == "servingsize" and HUNDRED_GRAMS.fullmatch(key_of(amount)):
                basis = "per_100g"
            elif key_of(name) == "servingsize" and ONE_WHOLE_RECIPE.fullmatch(key_of(amount)):
                basis = "per_recipe"
        taken: set[Nutriment] = set()
        for name, amount in sorted(entries, key=lambda entry: entry[0] not in SPELLINGS):
            named = nutriment_named(name)
            if named and basis and not named.basis:
                named = named._replace(basis=basis, says_total=False)
            if named and named._replace(unit=None) not in taken and (named.unit or not keep_others or has_unit(amount)):
                count = len(self.amounts)
                self.add(named, amount)
                taken.update([named._replace(unit=None)] if len(self.amounts) > count else [])
            elif key_of(name) in (*NO_NUTRIMENT, *BASIS_KEYS, "servingsize") or is_unknown(plain(amount)):
                continue
            elif isinstance(amount, Mapping) and not basis and basis_in(name):  # {"per_serving": {...}, "total": {...}}
                self.add_all(amount, keep_others, basis_in(name))
            elif keep_others:
                self.add(other_nutriment(as_text(name))._replace(basis=basis), amount)
            else:
                self.ignored.append(name)

    def on_one_basis(self, given: StatedBasis | None, servings: float | None) -> tuple[dict[str, float], set[Basis]]:
        """The amounts, none for the whole recipe, and their bases. `given` is that of those that state none."""
        if not given and any(nutriment.basis == "per_100g" for nutriment, _ in self.amounts):
            given = "per_100g"
        of_totals, of_others = implied_bases(frozenset(self.named), given)
        amounts: dict[str, float] = {}
        bases: set[Basis] = set()
        stated = [
            (nutriment.basis or (of_totals if nutriment.says_total else of_others), nutriment, amount)
            for nutriment, amount in self.amounts + self.parts
        ]
        # What is stated per serving beats what is taken to be, and both beat a share of the whole.
        stated.sort(key=lambda entry: (entry[0] in (None, "per_recipe"), entry[1].basis is None))
        for basis, nutriment, amount in stated:
            if basis == "per_100g" or basis == "per_serving":
                bases.add(basis)
                amounts.setdefault(nutriment.name, amount)
            elif nutriment.name in amounts:
                continue
            elif basis is None:
                self.report(OPEN_BASIS, nutriment.name)
            elif not servings:
                self.report(NO_SERVINGS, nutriment.name)
            else:
                bases.add("per_serving")
                amounts[nutriment.name] = float(f"{amount / servings:.6g}")
        return amounts, bases

"""A row's nutriments, from flat columns, a dict, a list or a sentence, and the basis that they are on."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from ..model.errors import RecipeError
from ..model.records import Basis
from . import limits
from .cells import as_text, is_unknown, key_of, plain
from .literals import read_literal
from .numbers import Numbers, UnreadableError
from .nutriment_names import SPELLINGS, Nutriment, basis_in, nutriment_named, other_nutriment
from .text import quoted
from .values import entries_in_label, parts_in, read_value

Report = Callable[[str, str], None]  # the kind of problem, and the value that has it

PER_100G = re.compile(r"(?:\bper|\bpro|\bpour|\bpor|/) ?100 ?(?:g|ml)", re.I)
PER_SERVING = re.compile(r"\b(?:per|pro) (?:serving|portion)", re.I)
HUNDRED_GRAMS = re.compile(r"(?:per)?100(?:g|grams?)")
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


def read_basis(value: Any) -> Basis | None:
    if value in ("per_serving", "per_100g"):
        return value
    if is_unknown(value := plain(value)):
        return None
    if basis := basis_in(value):
        return basis
    raise RecipeError(f"{quoted(value)} is no basis. Write per_serving or per_100g.")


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


class NutrimentsOfRow:
    def __init__(self, numbers: Numbers, report: Report) -> None:
        self.numbers = numbers
        self.report = report
        self.amounts: dict[str, float] = {}
        self.bases: set[Basis] = set()
        self.ignored: list[str] = []

    def add(self, nutriment: Nutriment, value: Any) -> None:
        try:
            amount = read_value(value, nutriment, self.numbers)
        except UnreadableError as reason:
            self.report(f"a nutriment {reason}, so it is unknown", f"{nutriment.name} {quoted(value)}")
            return
        if amount is None:
            return
        self.amounts[nutriment.name] = amount
        if basis := nutriment.basis or ("per_100g" if isinstance(value, str) and PER_100G.search(value) else None):
            self.bases.add(basis)
        for name, part in parts_in(value):
            if (named := nutriment_named(name)) and named.name not in self.amounts:
                self.add(named, part)

    def add_all(self, value: Any, keep_others: bool) -> None:
        """With `keep_others`, names that we do not know are nutriments too."""
        if is_unknown(value := plain(value)):
            return
        if isinstance(value, str) and isinstance(value := read_literal(value), str):
            keep_others = False
            if PER_100G.search(value):
                self.bases.update(("per_100g", "per_serving") if PER_SERVING.search(value) else ("per_100g",))
        entries = list(islice(entries_in(value), limits.ITEMS + 1))
        limits.check_items(len(entries))
        if isinstance(value, str) and not any(nutriment_named(name) for name, _ in entries):
            self.report("nutrition text names no known nutriment", quoted(value))
        if len({named.basis == "per_100g" for name, _ in entries if (named := nutriment_named(name))}) > 1:
            self.report("only some nutriments say that they are per 100 g; check the basis of the rest", quoted(value))
        for name, amount in sorted(entries, key=lambda entry: entry[0] not in SPELLINGS):
            named = nutriment_named(name)
            if key_of(name) == "servingsize":
                self.bases.update(["per_100g"] if HUNDRED_GRAMS.fullmatch(key_of(amount)) else [])
            elif named and named.name not in self.amounts and (named.unit or not keep_others or has_unit(amount)):
                self.add(named, amount)
            elif key_of(name) in NO_NUTRIMENT or is_unknown(plain(amount)):
                continue
            elif keep_others:
                self.add(other_nutriment(as_text(name)), amount)
            else:
                self.ignored.append(name)

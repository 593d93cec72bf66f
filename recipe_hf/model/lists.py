"""A cell's items as lines of text: from a list, a literal that is parsed and never evaluated, or separators."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from .cells import as_text, clean_line, is_plain, is_unknown, key_of, means_unknown, plain, without_markup
from .errors import RecipeError
from .limits import check_characters, check_items
from .records import MEASURING_PARTS, Part, is_measuring, part_named

Splitter = Callable[[str], list[str]]
Flattener = Callable[[Any], Iterable[str]]

QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
ITEM = re.compile(rf"\s*+(?:u?({QUOTED})|(NA_character_|NA|None|NULL|null|nan|NaN)|(-?\d++(?:\.\d*+)?))\s*+,?", re.S)
ONE_STRING = re.compile(QUOTED, re.S)
BRACKETED = re.compile(r"\[(.*)\]|c?\((.*)\)|\{(.*)\}", re.S)
SURELY_A_LITERAL = re.compile(r"""(?:\[|c\()\s*+["'{\[]|\{\s*+(?:["'][^"']*+["']\s*+:|[{\[])""")
BULLET = re.compile(r"^\s*+(?:[-*]\s|[•▢·])")
# An amount, as opposed to a size or a temperature that goes on describing the item before it.
STARTS_WITH_AMOUNT = re.compile(
    r"\s*+[\d¼-¾⅐-⅞](?![\d¼-¾⅐-⅞\s/.x×-]{0,12}(?:to [\d¼-¾⅐-⅞\s/.-]{1,8})?"
    r"(?:%|°|degrees|(?:inch(?:es)?|cm|mm|\")[\s-]*+(?:thick|long|wide|dice|cubes|pieces|slices|strips|in\b|,|$)))"
)
BARE_LIST = re.compile(r"\[([^\]]++)\]|\{([^}]++)\}")  # `[vegan, quick]`, or PostgreSQL's `{vegan,"one pot"}`
PUNCTUATION = re.compile(r"[()]|[;|•]|(?<!\d),|,(?!\d)")
BARE_NUMBER = re.compile(r"[\d¼-¾⅐-⅞][\d¼-¾⅐-⅞ ./,-]*+")
FORMATTED_NUMBER = re.compile(r"\d{1,3}\s\d{3}(?:[.,]\d+)?|\d(?:[.,]\d+)?[eE][-+]?0?\d")  # by a spreadsheet
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# What a spreadsheet makes of `4-6` or `1/2`.
DATE = re.compile(rf"\d\d?[-. ]+{MONTH}(?:-\d+)?|{MONTH}[- ]\d\d?|\d+([-/.])\d\d?\1\d+(?:[ T][\d:]+)?", re.I)
LAST_RESORTS = ("number", "num", "count", "value", "description", "title", "label", "tag")
YES = ("true", "yes", "y", "1", "x", "optional")
ASK_THE_READER = "Read it with recipe_hf.data.reading.read_recipes, or run `recipe-hf convert`, first."


class NanAsNone(ast.NodeTransformer):
    """pandas prints a missing value as `nan`, which is no literal."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(None) if node.id == "nan" else node


def python_literal(text: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about backslashes that escape nothing
        tree = ast.parse(text, mode="eval")
    value = ast.literal_eval(NanAsNone().visit(tree) if "nan" in text else tree)
    repr(value)  # a ValueError for a hexadecimal number too long to be written as text
    return value


def unquote(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    return python_literal(token.replace("\r", "\\r").replace("\n", "\\n"))


def flat_items(inside: str) -> list[Any] | None:
    """NumPy prints no commas between items, and Python's own parser would join them into one."""
    items: list[Any] = []
    position, end = 0, len(inside.rstrip())
    while position < end:
        item = ITEM.match(inside, position)
        if not item:
            return None
        items.append(unquote(item[1]) if item[1] else item[3])
        position = item.end()
    return items


def read_literal(text: str) -> Any:
    """The list or dict that `text` spells, or `text` itself where it is ordinary text."""
    check_characters(len(text))
    literal = text.strip()
    if literal == "character(0)":
        return []
    if brackets := BRACKETED.fullmatch(literal):
        with suppress(ValueError, RecursionError):
            return json.loads(literal)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            if (items := flat_items(brackets[brackets.lastindex or 0])) is not None:
                return items
            if isinstance(value := python_literal(literal), list | dict):
                return value
    if SURELY_A_LITERAL.match(literal):
        raise RecipeError(
            f"{literal!r:.60} begins as a list or dict, but is cut short, wrongly quoted or nested too deeply."
        )
    return text


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """`0,5 l milk (whole, cold)` is one item."""
    balanced = text.count("(") == text.count(")")
    items, start, depth = [], 0, 0
    for mark in PUNCTUATION.finditer(text):
        if mark[0] in "()":
            depth = max(0, depth + (1 if mark[0] == "(" else -1)) if balanced else 0
        elif mark[0] == separator and not depth:
            items.append(text[start : mark.start()])
            start = mark.end()
    return [*items, text[start:]]


def split_before_amounts(text: str) -> list[str]:
    """At commas, but `1 onion, chopped` stays whole. A run of spaces stands where an amount was left out."""
    items: list[list[str]] = []
    for part in split_outside_brackets(text, ","):
        if not items or part.startswith("  ") or STARTS_WITH_AMOUNT.match(part):
            items.append([])
        items[-1].append(part)
    return [",".join(parts) for parts in items]


def split_at_first_of(text: str, separators: str) -> list[str]:
    for separator in separators:
        if len(items := split_outside_brackets(text, separator)) > 1:
            return items
    return [text]


def split_ingredients(text: str) -> list[str]:
    if len(items := split_at_first_of(text, "|;•")) > 1:
        return items
    items = split_outside_brackets(text, ",")
    return split_before_amounts(text) if any(map(STARTS_WITH_AMOUNT.match, items)) else items


def split_steps(text: str) -> list[str]:
    return split_at_first_of(text, "|")


def split_tags(text: str) -> list[str]:
    return re.split(r"[,;|]| (?=#[^\W\d])", text)


SPLITTERS: dict[str, Splitter] = {"ingredients": split_ingredients, "steps": split_steps, "tags": split_tags}


def lacks_amounts(lines: Iterable[str]) -> bool:
    return not any(map(STARTS_WITH_AMOUNT.match, lines))


def only_texts(items: Any) -> Iterator[str]:
    for item in [items] if isinstance(items, Mapping) else items:
        if not isinstance(item := plain(item), str | int | float | None):
            raise RecipeError(f"holds {type(item).__name__}, where text is expected. {ASK_THE_READER}")
        yield as_text(item)


def read_list(value: Any, split: Splitter = split_steps, flatten: Flattener = only_texts) -> list[str] | None:
    """`None` where the cell is empty. `split` divides text that has no line breaks, and `flatten` nested items."""
    if type(value) is list:
        check_items(len(value))
        try:
            check_characters(len(joined := "".join(value)))
            if is_plain(joined):
                return [line for item in value if (line := item.strip())] or ([] if not value else None)
        except TypeError:
            pass  # not every item is text
    value = plain(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = without_markup(value[0]).splitlines() or value  # the whole list may be in its only item
    if is_unknown(value):
        return None
    if isinstance(value, str) and isinstance(value := read_literal(value), str):
        text = without_markup(value).strip()
        if bare := BARE_LIST.fullmatch(text):
            text = bare[1] or bare[2]
        lines = text.replace("\\n", "\n").splitlines()  # databases export a line break as backslash and n
        items = [BULLET.sub("", line) for line in (lines if len(lines) > 1 else split(text))]
        value = [item.strip(' "') for item in items] if bare else items
    if not isinstance(value, list | Mapping):
        raise RecipeError(f"{value!r:.60} is neither text nor a list.")
    found, characters = [], 0
    for line in filter(None, map(clean_line, flatten(value))):
        found.append(line)
        check_items(len(found))
        check_characters(characters := characters + len(line))
    return found or ([] if not value else None)


def ingredient_line(amount: Any, unit: Any, name: Any, note: Any = None) -> str:
    line = " ".join(filter(None, (as_text(amount or None), name_of(unit), name_of(name))))
    if note := as_text(note):
        return f"{line}, {note}" if name_of(name) else f"{line} {note}".strip()
    return line


def name_of(value: Any) -> str:
    return as_text(value.get("name", value.get("text")) if isinstance(value, Mapping) else value)


def line_of_parts(texts: Mapping[str, str]) -> tuple[str, list[str]]:
    """`{"qty": "2", "uom": "cups", "item": "flour"}` as a line, and the names whose texts are not in it."""
    parts: dict[str, str] = {}
    names: dict[str, str] = {}
    left_out = []
    for name in sorted(texts, key=lambda name: key_of(name) in LAST_RESORTS):
        text, part = texts[name], part_named(name)
        if means_unknown(text) or (is_measuring(name) and not text.strip("0.,")):
            continue
        if part and part.kind == "name" and "name" in parts and key_of(name) == "description":
            part = Part("note")
        if part is None or part.kind in parts or (is_measuring(name) and DATE.fullmatch(text)):
            left_out += [] if text in parts.values() else [name]
        else:
            names[part.kind] = name
            if is_measuring(name) and FORMATTED_NUMBER.fullmatch(text):
                text = f"{float(''.join(text.split()).replace(',', '.')):g}"
            parts[part.kind] = f"{text} {part.unit}" if part.unit and BARE_NUMBER.fullmatch(text) else text
    amount, measure, unit, weight = (parts.get(kind, "") for kind in MEASURING_PARTS)
    if measure and STARTS_WITH_AMOUNT.match(measure):  # not a unit: "2 cups", or the "400 g" of each of 2 cans
        amount = f"{amount} ({measure})" if amount and not f"{measure} ".startswith(f"{amount} ") else measure
    elif measure:
        unit = f"{measure} {unit}".strip() if measure != unit else unit
    if BARE_NUMBER.fullmatch(weight) and (amount or not unit):
        left_out.append(names["weight"])  # it has no unit
        weight = ""
    if not amount and weight:
        amount, unit, weight = weight, unit if BARE_NUMBER.fullmatch(weight) else "", ""
    if amount.endswith(f" {unit}") or (not amount and any(map(is_measuring, left_out))):
        unit = ""  # alone, it would be read as one of it
    food = " ".join(filter(None, (parts.get("size"), parts.get("name"), weight and f"({weight})")))
    line = ingredient_line(amount, unit, food, parts.get("note"))
    return f"{line} (optional)" if key_of(parts.get("optional", "")) in YES else line, left_out

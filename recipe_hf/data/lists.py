"""A cell's items as lines of text, however the list was written."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..model.errors import RecipeError
from . import limits
from .cells import as_text, is_unknown, key_of, plain
from .literals import read_literal
from .text import clean_line, is_plain, quoted, without_markup

Splitter = Callable[[str], list[str]]

BULLET = re.compile(r"^\s*+(?:[-*]\s|[•▢·])")
# An amount, as opposed to a size or a temperature that goes on describing the item before it.
STARTS_WITH_AMOUNT = re.compile(
    r"\s*+[\d¼-¾⅐-⅞](?![\d¼-¾⅐-⅞\s/.x×-]{0,12}(?:to [\d¼-¾⅐-⅞\s/.-]{1,8})?"
    r"(?:%|°|degrees|(?:inch(?:es)?|cm|mm|\")[\s-]*+(?:thick|long|wide|dice|cubes|pieces|slices|strips|in\b|,|$)))"
)
BARE_LIST = re.compile(r"\[([^\]]++)\]|\{([^}]++)\}")  # `[vegan, quick]`, or PostgreSQL's `{vegan,"one pot"}`
BARE_NUMBER = re.compile(r"[\d¼-¾⅐-⅞][\d¼-¾⅐-⅞ ./,-]*+")
PUNCTUATION = re.compile(r"[()]|[;|]|(?<!\d),|,(?!\d)")

GROUP_KEYS = ("itemlistelement", "ingredients", "items", "steps", "instructions")
HEADING_KEYS = ("name", "title", "heading", "section", "group", "purpose")
WHOLE_LINE_KEYS = ("text", "originaltext", "original", "raw", "line", "instruction", "step", "direction")
AMOUNT_KEYS = ("quantity", "amount", "qty", "measure", "value")
UNIT_KEYS = ("unit", "units", "unittext", "unitcode")
NAME_KEYS = ("name", "food", "ingredient", "item", "description", "title", "label", "tag")
NOTE_KEYS = ("note", "notes", "comment", "preparation")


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
    if len(items := split_at_first_of(text, "|;")) > 1:
        return items
    items = split_outside_brackets(text, ",")
    return split_before_amounts(text) if any(map(STARTS_WITH_AMOUNT.match, items)) else items


def split_steps(text: str) -> list[str]:
    return split_at_first_of(text, "|")


def split_tags(text: str) -> list[str]:
    return re.split(r"[,;|]| (?=#[^\W\d])", text)


def heading(name: str) -> list[str]:
    return [f"{name.rstrip(':')}:"] if name else []


def ingredient_line(amount: Any, unit: Any, name: Any, note: Any = None) -> str:
    line = " ".join(filter(None, (as_text(amount or None), name_of(unit), name_of(name))))
    if note := as_text(note):
        return f"{line}, {note}" if name_of(name) else f"{line} {note}".strip()
    return line


def name_of(value: Any) -> str:
    return as_text(value.get("name", value.get("text")) if isinstance(value, Mapping) else value)


def lines_in_dict(item: Mapping[Any, Any], depth: int) -> Iterator[str]:
    parts = {key_of(key): plain(value) for key, value in item.items()}

    def first(keys: tuple[str, ...]) -> Any:
        return next((parts[key] for key in keys if not is_unknown(parts.get(key))), None)

    text = first(WHOLE_LINE_KEYS)
    if parts and all(isinstance(value, list) for value in parts.values()) and parts.keys() & {*NAME_KEYS, "text"}:
        # Arrow data sets may store a list of dicts as a dict of lists.
        if len({len(values) for values in parts.values()}) > 1:
            yield from lines_in(first(("text", *NAME_KEYS)), depth)
        else:
            yield from lines_in(
                [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)], depth
            )
    elif isinstance(group := first(GROUP_KEYS), list | Mapping) and not isinstance(text, str):
        yield from heading(as_text(first(HEADING_KEYS)))
        yield from lines_in(group, depth)
    elif isinstance(text, str) and (first(AMOUNT_KEYS) is None or re.search(r"[\d¼-¾⅐-⅞]", text)):
        yield text
    elif parts.keys() & {*NAME_KEYS, *WHOLE_LINE_KEYS, *AMOUNT_KEYS}:
        amount = first(AMOUNT_KEYS)
        if isinstance(amount, Mapping):  # {"value": 2, "unit": "g"}
            amount = " ".join(lines_in(amount, depth))
        yield ingredient_line(amount, first(UNIT_KEYS), first(NAME_KEYS) or text, first(NOTE_KEYS))
    else:
        for name, value in item.items():  # {"Sauce": [...]}, {"1": "Mix."} or {"flour": "200 g"}
            if isinstance(value, list):
                yield from [*heading(as_text(name)), *lines_in(value, depth)]
            elif isinstance(value, bool):
                yield from [as_text(name)] if value else []
            else:
                yield as_text(value) if str(name).isdigit() else ingredient_line(value, None, name)


def is_line_in_parts(items: list[Any]) -> bool:
    """`[2, "cups", "flour"]` is one line, where `["2 cups flour", "salt"]` is a group of lines."""
    if len(items) > 4 or any(isinstance(item, list | tuple | Mapping) for item in items):
        return False
    return any(BARE_NUMBER.fullmatch(as_text(item)) for item in items)


def lines_in(value: Any, depth: int = 0) -> Iterator[str]:
    limits.check(depth, limits.NESTING, "levels of nesting")
    value = plain(value)
    if isinstance(value, list | Mapping):
        limits.check_items(len(value))
    if depth and isinstance(value, list) and is_line_in_parts(value):
        yield " ".join(filter(None, map(as_text, value)))
    elif isinstance(value, list):
        for item in value:
            yield from lines_in(item, depth + 1)
    elif isinstance(value, Mapping):
        yield from lines_in_dict(value, depth + 1)
    else:
        yield as_text(value)


def read_list(value: Any, split: Splitter = split_steps) -> list[str] | None:
    """`None` where the cell is empty. `split` divides text that has no line breaks."""
    if type(value) is list:
        limits.check_items(len(value))
        try:
            limits.check_characters(len(joined := "".join(value)))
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
        raise RecipeError(f"{quoted(value)} is neither text nor a list.")
    found, characters = [], 0
    for line in filter(None, map(clean_line, lines_in(value))):
        found.append(line)
        limits.check_items(len(found))
        limits.check_characters(characters := characters + len(line))
    return found or ([] if not value else None)

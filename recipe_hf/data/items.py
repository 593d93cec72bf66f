"""Lists whose items are dicts or lists themselves, as lines of text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..model.records import (
    BARE_NUMBER,
    MAX_NESTING,
    Splitter,
    as_text,
    check_items,
    check_limit,
    ingredient_line,
    is_measuring,
    is_unknown,
    key_of,
    line_of_parts,
    name_of,
    part_named,
    plain,
    read_list,
    split_steps,
)
from ..model.wording import NUMBER_WORDS, UNITS

GROUP_KEYS = ("itemlistelement", "ingredients", "items", "steps", "instructions", "directions", "lines", "list")
HEADING_KEYS = ("name", "title", "heading", "header", "section", "group", "groupname", "purpose", "part", "component")
WHOLE_LINE_KEYS = ("text", "originaltext", "original", "originalstring", "raw", "rawtext", "line", "display")
STEP_KEYS = ("text", "instruction", "step", "direction", "description", "content", "body", "details", "action")
STEP_KEYS_IN_FULL = (*STEP_KEYS, *(f"{prefix}{key}" for prefix in ("step", "display") for key in STEP_KEYS))
NUMBERED_KEY = re.compile(
    rf"(?:step|instruction|direction|ingredient|item|line|schritt)?(?:\d+|{'|'.join(NUMBER_WORDS)})"
)
BOOKKEEPING_KEY = re.compile(
    r"@\w+|(?:recipe|ingredient|reference|food|unit|step)?(?:id|uuid|slug)|type|url|images?|position|order|index"
    r"|stepnumber|(?:created|updated)at"
)
HAS_NUMBER = re.compile(r"[\d¼-¾⅐-⅞]")


def heading(name: str) -> list[str]:
    return [f"{name.rstrip(':')}:"] if name else []


def is_measure(text: str) -> bool:
    """`2`, or `200 g`."""
    number = BARE_NUMBER.match(text)
    return number is not None and text[number.end() :].lower().rstrip(".") in ("", *UNITS)


def is_line_in_parts(items: list[Any]) -> bool:
    """`[2, "cups", "flour"]` is one line, where `["2 cups flour", "salt"]` is a group of lines."""
    if len(items) > 4 or any(isinstance(item, list | tuple | Mapping) for item in items):
        return False
    return any(is_measure(as_text(item)) for item in items)


def amount_first(items: list[Any]) -> str:
    texts = list(filter(None, map(as_text, items)))
    return " ".join([*texts[1:], texts[0]] if len(texts) < 4 and not is_measure(texts[0]) else texts)


def has_parts_of_other_names(item: Mapping[str, Any]) -> bool:
    """`{"naam": "bloem", "aantal": 200}` is one line, where `{"flour": "200 g", "eggs": 2}` is two."""
    if len(item) < 2 or any(NUMBERED_KEY.fullmatch(key_of(name)) for name in item):
        return False
    if not all(type(value) in (str, int, float, type(None)) for value in item.values()):
        return False
    return sum(bool(HAS_NUMBER.search(str(value))) for value in item.values()) < 2


class Items:
    """Flattens the items of one cell. `left_out` gathers the keys whose values are in no line."""

    def __init__(self, are_steps: bool = False) -> None:
        self.are_steps = are_steps
        self.left_out: dict[str, None] = {}

    def lines(self, value: Any, depth: int = 0) -> Iterator[str]:
        check_limit(depth, MAX_NESTING, "levels of nesting")
        value = plain(value)
        if isinstance(value, list | Mapping):
            check_items(len(value))
        if depth and isinstance(value, list) and is_line_in_parts(value):
            yield amount_first(
                [item for item in value if not as_text(item).isdigit()] or value if self.are_steps else value
            )
        elif isinstance(value, list):
            for item in value:
                yield from self.lines(item, depth + 1)
        elif isinstance(value, Mapping):
            yield from self.lines_in_dict({str(key): plain(part) for key, part in value.items()}, depth + 1)
        else:
            yield as_text(value)

    def lines_in_dict(self, item: dict[str, Any], depth: int) -> Iterator[str]:
        if len(item) == 1 and isinstance(item.get("text"), str):  # the commonest
            yield item["text"]
            return
        names = {key_of(name): name for name, value in item.items() if not is_unknown(value)}

        def first(keys: tuple[str, ...], kinds: Any) -> Any:
            return next((names[key] for key in keys if key in names and isinstance(item[names[key]], kinds)), None)

        text_keys = STEP_KEYS_IN_FULL if self.are_steps else (*WHOLE_LINE_KEYS, *STEP_KEYS[1:4])
        text = first(tuple(key for key in text_keys if key in names and not str(item[names[key]]).isdigit()), str)
        kinds = {part.kind for part in map(part_named, item) if part}
        is_one_item = text or kinds & {"name", "amount", "measure", "weight"} or set(map(key_of, item)) & {*text_keys}
        group, title = first(GROUP_KEYS, list | Mapping), first(HEADING_KEYS, str)
        if is_one_item and all(isinstance(value, list) for value in item.values()) and not (group and len(item) == 1):
            yield from self.lines(self.transposed(item), depth)
        elif group and not (text and key_of(text) != "description"):
            yield from heading(as_text(item.get(title)))
            yield from self.lines(item[group], depth)
            self.leave_out(item, {group, title})
        elif isinstance(item.get("item"), Mapping) and "@type" in item:  # schema.org's ListItem
            yield from self.lines(item["item"], depth)
        elif self.are_steps and (text := text or first(("name", "title", "value", "label"), str)):
            yield item[text]
            self.leave_out(item, {text, title, names.get("step"), names.get("number")})
        elif text and (HAS_NUMBER.search(item[text]) or not any(map(is_measuring, names))):
            yield item[text]
            self.leave_out(item, {text, *(name for name in item if key_of(name) in text_keys or part_named(name))})
        elif is_one_item:
            yield self.line_of_parts(item if "name" in kinds or not text else item | {text: None, "name": item[text]})
        elif depth > 1 and not self.are_steps and has_parts_of_other_names(item):
            yield amount_first([value for name, value in item.items() if not BOOKKEEPING_KEY.fullmatch(key_of(name))])
            self.leave_out(item, set())
        else:
            for name, value in item.items():
                yield from self.lines_under(name, value, depth)

    def transposed(self, item: dict[str, list[Any]]) -> list[Any]:
        """Arrow data sets may store a list of dicts as a dict of lists."""
        if len({len(values) for values in item.values()}) == 1:
            return [dict(zip(item, row, strict=True)) for row in zip(*item.values(), strict=True)]
        kept = min(item, key=lambda name: (key_of(name) != "text", part_named(name) != ("name", None)))
        self.leave_out(item, {kept})
        return item[kept]

    def lines_under(self, name: str, value: Any, depth: int) -> Iterator[str]:
        """`{"Sauce": [...]}`, `{"step1": "Mix."}` or `{"flour": "200 g"}`."""
        is_amount = isinstance(value, list) and is_line_in_parts(value) and len(value) < 3
        if BOOKKEEPING_KEY.fullmatch(key_of(name)):
            return
        if NUMBERED_KEY.fullmatch(key_of(name)):
            yield from self.lines(value, depth)
        elif isinstance(value, Mapping) and not self.are_steps and any(map(is_measuring, value)):
            yield self.line_of_parts({"name": name} | {str(key): plain(part) for key, part in value.items()})
        elif isinstance(value, list | Mapping) and not is_amount:
            yield from [*heading(as_text(name)), *self.lines(value, depth)]
        elif isinstance(value, bool):
            yield from [as_text(name)] if value else []
        elif self.are_steps:
            yield from (f"{as_text(name)}: {line}" for line in self.lines(value, depth) if line)
        else:
            yield ingredient_line(amount_first(value) if is_amount else value, None, name)

    def line_of_parts(self, item: dict[str, Any]) -> str:
        line, left_out = line_of_parts(dict(self.texts(item)))
        self.leave_out(dict.fromkeys(left_out, True), set())
        return line

    def texts(self, item: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[str, str]]:
        """An amount may be `{"value": 2, "unit": "g"}`, and a unit or a food `{"name": "cup"}`."""
        check_limit(depth, MAX_NESTING, "levels of nesting")
        for name, value in item.items():
            part = part_named(name := str(name))
            if isinstance(value := plain(value), Mapping) and part and part.kind in ("amount", "measure", "weight"):
                amount, left_out = line_of_parts(dict(self.texts(value, depth + 1)))
                self.leave_out(dict.fromkeys(left_out, True), set())
                yield name, amount
            elif isinstance(value, Mapping) and part and name_of(value):
                yield name, name_of(value)
            elif isinstance(value, list | Mapping | bytes):
                self.leave_out({name: value}, set())
            elif isinstance(value, bool):
                yield from [(name, "true")] if value else []
            else:
                yield name, as_text(value)

    def leave_out(self, item: Mapping[str, Any], used: set[Any]) -> None:
        for name, value in item.items():
            if name not in used and value and not BOOKKEEPING_KEY.fullmatch(key_of(name)):
                self.left_out[name] = None


def read_items(value: Any, split: Splitter = split_steps) -> list[str] | None:
    return read_list(value, split, Items().lines)

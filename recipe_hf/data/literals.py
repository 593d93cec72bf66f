"""Lists and dicts written into a cell as JSON, Python, NumPy, R or PostgreSQL text. Parsed, never evaluated."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from ..model.errors import RecipeError
from . import limits
from .text import quoted

QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
ITEM = re.compile(rf"\s*+(?:u?({QUOTED})|(NA_character_|NA|None|NULL|null|nan|NaN)|(-?\d++(?:\.\d*+)?))\s*+,?", re.S)
ONE_STRING = re.compile(QUOTED, re.S)
BRACKETED = re.compile(r"\[(.*)\]|c?\((.*)\)|\{(.*)\}", re.S)
SURELY_A_LITERAL = re.compile(r"""(?:\[|c\()\s*+["'{\[]|\{\s*+(?:["'][^"']*+["']\s*+:|[{\[])""")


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
    limits.check_characters(len(text))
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
            f"{quoted(literal)} begins as a list or dict, but is cut short, wrongly quoted or nested too deeply."
        )
    return text


def read_r_vector(value: Any) -> Any:
    """R writes a vector of one item as that item in quotes, with no `c()` around it."""
    if isinstance(value, str) and ONE_STRING.fullmatch(value.strip()):
        return read_literal(f"c({value})")
    return value

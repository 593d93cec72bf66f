"""The flags of every command that reads recipes."""

import argparse
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields

from ..data.options import BASES, DECIMAL_MARKS, FORMATS, ReadOptions
from ..model.errors import RecipeError

PAIR = re.compile(r"([^=]*)=([^=,]+)(?:,|$)")  # a column's name may hold commas
NAMED_CHARACTERS = {"tab": "\t", "\\t": "\t", "\\n": "\n"}


def character(spelling: str) -> str:
    return NAMED_CHARACTERS.get(spelling, spelling)


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading", "Well-known layouts and clean files need none of these.").add_argument
    add(
        "--columns",
        action="append",
        metavar="COLUMN=FIELD,...",
        help="what unusual columns hold: id, title, ingredients, steps, servings, nutriments, basis, tags, category, "
        "a nutriment such as calories or zinc_mg, or ignore",
    )
    add("--encoding", help="of text files, such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", type=character, help="between CSV cells, such as ';' or tab (default: from the header)")
    add("--decimal_mark", choices=DECIMAL_MARKS, metavar="MARK", help="'.' or ',': settles nutriments such as 1,234")
    add("--list_separator", type=character, metavar="TEXT", help="between the items of a list written on one line")
    add(
        "--basis",
        choices=BASES,
        help="of nutriments in files that do not say; per_recipe divides them by the servings (default: per_serving)",
    )
    add("--sheet", help="the sheet to read, where a workbook has recipes on several")
    add("--split", help="the split to read from a Hub or saved data set (default: train)")
    add("--dataset_config_name", metavar="NAME", help="of a Hub data set that has several configs")
    add("--dataset_revision", metavar="REVISION", help="a branch, tag or commit of a Hub data set (default: main)")
    add("--dataset_token", metavar="TOKEN", help="for a private one (default: HF_TOKEN, or that of `hf auth login`)")
    add("--input_format", choices=FORMATS, help="for files whose names do not tell")


def column_pairs(given: Mapping[str, str] | Iterable[str] | str) -> dict[str, str]:
    """A file of arguments may give a mapping or one string, where the command line gives a list."""
    if isinstance(given, Mapping):
        return dict(given)
    pairs: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given:
        if PAIR.sub("", text).strip():
            raise RecipeError(f"--columns is {text!r}. Write it as 'Dish=title,What you need=ingredients'.")
        pairs |= {column.strip(): name.strip() for column, name in PAIR.findall(text)}
    return pairs


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    given = {f.name: value for f in fields(ReadOptions) if (value := getattr(arguments, f.name, None)) is not None}
    given.setdefault("dataset_token", getattr(arguments, "hub_token", None))
    return ReadOptions(columns=column_pairs(given.pop("columns", ())), **given)

"""The flags that several commands share, and opening what they name."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from tqdm import tqdm

from ..data.findings import NO_INGREDIENTS, NO_TEXT, Findings, counted, listed
from ..data.options import BASES, DECIMAL_MARKS, FORMATS, ReadOptions, printable
from ..data.reading import RecipeReader
from ..model.records import Recipe, has_text

# --- The flags of every command that reads recipes.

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


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    given = {f.name: value for f in fields(ReadOptions) if (value := getattr(arguments, f.name, None)) is not None}
    given.setdefault("dataset_token", getattr(arguments, "hub_token", None))
    return ReadOptions(**given)


# --- What the commands that run a model over files have in common.

MAX_REPORTED_ROWS = 20


def add_revision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revision", help="a branch, tag or commit of a model on the Hub (default: main)")


def add_model_and_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder, an exported folder or a Hub name")
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or names of Hub data sets")
    add_revision(parser)
    parser.add_argument("--device", default="auto", help="such as cpu, cuda:1 or mps (default: a GPU if there is one)")
    add_reading_flags(parser)


def open_analyzer(arguments: argparse.Namespace) -> Any:
    from ..inference.loading import load_analyzer  # `convert` starts without numpy

    return load_analyzer(arguments.model, revision=arguments.revision, device=arguments.device)


def open_recipes(arguments: argparse.Namespace) -> RecipeReader:
    return RecipeReader(arguments.files, read_options(arguments), labels=False)


def warnings_of(findings: Findings) -> Iterator[str]:
    for problem, count in findings.problems.most_common():
        if problem != NO_TEXT:  # those rows are named as they pass
            yield f"{counted(count, 'row')}: {problem} ({'; '.join(findings.examples[problem])})"
    ignored = {column: None for layout in findings.layouts.values() for column in layout.ignored}
    if ignored and findings.problems[NO_INGREDIENTS]:
        yield f"ignored columns: {listed(ignored)}. If one holds ingredients, give --columns 'ITS NAME=ingredients'"
    if findings.not_read:
        yield f"not read: {listed(findings.not_read)}"


def reporting_empty_rows(reader: RecipeReader, consequence: str) -> Iterator[Recipe]:
    """The reader's recipes. Rows with no text, and at the end its other warnings, go to standard error."""
    empty = 0
    for recipe in tqdm(reader, unit=" recipes", delay=2, leave=False, disable=None):
        if not has_text(recipe):
            empty += 1
            if empty <= MAX_REPORTED_ROWS:
                tqdm.write(f"{reader.place} has no text, so {consequence}.", file=sys.stderr)
        yield recipe
    if empty > MAX_REPORTED_ROWS:
        print(f"{empty:,} rows in all have no text.", file=sys.stderr)
    for warning in warnings_of(reader.findings):
        print(f"warning: {printable(warning)}", file=sys.stderr)

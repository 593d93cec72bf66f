"""What the commands that run a model over files have in common."""

import argparse
import sys
from collections.abc import Iterator

from tqdm import tqdm

from ..data.reading import RecipeReader
from ..model.records import Recipe, has_text
from .reading_flags import add_reading_flags, read_options

MOST_REPORTED_ROWS = 20


def add_model_and_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder, an exported folder or a Hub name")
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or names of Hub data sets")
    add_reading_flags(parser)


def open_recipes(arguments: argparse.Namespace, labels: bool) -> RecipeReader:
    return RecipeReader(arguments.files, read_options(arguments), labels=labels)


def reporting_empty_rows(reader: RecipeReader, consequence: str) -> Iterator[Recipe]:
    empty = 0
    for recipe in tqdm(reader, unit=" recipes", delay=2, leave=False, disable=None):
        if not has_text(recipe):
            empty += 1
            if empty <= MOST_REPORTED_ROWS:
                tqdm.write(f"{reader.place} has no text, so {consequence}.", file=sys.stderr)
        yield recipe
    if empty > MOST_REPORTED_ROWS:
        print(f"{empty:,} rows in all have no text.", file=sys.stderr)

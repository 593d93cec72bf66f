"""The flags of the commands that work on a collection."""

import argparse
import math
import sys
from pathlib import Path

from ..data.text import quoted
from ..inference.collection import Collection
from ..inference.filters import Filters
from .model_input import add_model_and_files
from .reading_flags import read_options


def add_collection_flags(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--output", type=Path, help="a .jsonl or .csv file (default: standard output)")
    parser.add_argument(
        "--format",
        choices=("table", "jsonl"),
        help="of standard output (default: a table on a terminal, and JSON Lines elsewhere)",
    )
    parser.add_argument("--cache_dir", type=Path, help="where embeddings are kept (default: your cache folder)")
    parser.add_argument("--no_cache", action="store_true", help="embed afresh, and keep nothing")


def open_collection(arguments: argparse.Namespace, labels: bool) -> Collection:
    collection = Collection(
        arguments.model,
        arguments.files,
        read_options(arguments),
        labels=labels,
        cache=not arguments.no_cache,
        cache_dir=arguments.cache_dir,
        revision=arguments.revision,
        device=arguments.device,
    )
    empty = (~collection.has_text).nonzero()[0]
    if len(empty):
        print(f"Rows with no text are left out: {len(empty):,}, first of all row {empty[0] + 1}.", file=sys.stderr)
    return collection


def limit(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not name.strip() or not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a nutriment and a number, such as calories=500")
    return name.strip(), value


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def add_filter_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=count, default=10, help="of results (default: 10)")
    description = "Each may be repeated. A recipe's own labels are used where it has them, and else predictions."
    add = parser.add_argument_group("filters", description).add_argument
    for flag, words in (("--max", "at most, such as calories=500"), ("--min", "at least, such as protein_g=20")):
        add(flag, type=limit, action="append", default=[], metavar="NUTRIMENT=NUMBER", help=words)
    add("--without", action="append", default=[], metavar="FOOD", help="such as nuts: no line may hold it")
    add("--tag", action="append", default=[], help="results have every tag given; a diet goes by the lines")
    add("--category", action="append", default=[], help="results are in any category given")


def read_filters(arguments: argparse.Namespace) -> Filters:
    # Of two limits on one nutriment, the stricter comes last and stays.
    maximum, minimum = dict(sorted(arguments.max, reverse=True)), dict(sorted(arguments.min))
    return Filters(maximum, minimum, arguments.tag, arguments.category, arguments.without)

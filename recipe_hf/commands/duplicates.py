"""`recipe-hf duplicates`: groups of recipes that are the same dish. It deletes nothing."""

import argparse
import sys

from ..inference.duplicates import THRESHOLD, duplicates
from .collection_flags import add_collection_flags, open_collection
from .collection_output import Sheet, reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=float,
        default=THRESHOLD,
        help="the least score, up to 1, of any two recipes in a group; lower finds variations (default: %(default)s)",
    )
    add_collection_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    collection = open_collection(arguments, labels=False)
    with reporter(arguments, collection.files) as report:
        groups = duplicates(collection, arguments.threshold)
        rows = [{"group": group["group"], **recipe} for group in groups for recipe in group["recipes"]]
        report(groups, [Sheet(rows, note="A score is against the first recipe of the group.")], rows)
    print(f"Groups: {len(groups):,}, holding {len(rows):,} of {len(collection):,} recipes.", file=sys.stderr)

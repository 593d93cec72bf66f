"""`recipe-hf search`: the recipes that answer a free-text request."""

import argparse

from ..inference.filters import Selection
from ..inference.requests import read_request
from ..inference.search import search
from .collection_flags import add_collection_flags, add_filter_flags, open_collection, read_filters
from .collection_output import match_sheet, report_matches, report_reading, reporter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--query", required=True, metavar="TEXT", help="such as 'warm spicy lentil soup'")
    add_collection_flags(parser)
    add_filter_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    collection, filters = open_collection(arguments, labels=True), read_filters(arguments)
    wanted, refused = read_request(arguments.query)
    selection = Selection(collection, filters, refused)
    with reporter(arguments, collection.files) as report:
        results = search(collection, arguments.query, count=arguments.count, filters=filters)
        report_reading(selection, wanted)
        report_matches(report, [match_sheet(results, selection)], results)

"""`recipe-hf similar`: the recipes nearest to a given one."""

import argparse
from dataclasses import replace

from ..data.reading import RecipeReader
from ..inference.filters import Selection
from ..inference.similar import find_row, similar
from ..model.errors import RecipeError
from ..model.records import has_text
from .collection_flags import add_collection_flags, add_filter_flags, open_collection, read_filters
from .collection_output import match_sheet, report_matches, report_reading, reporter
from .reading_flags import read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the recipe", "Give one of these.").add_mutually_exclusive_group(required=True)
    add.add_argument("--title", help="of a recipe in the collection, or a part that only one has")
    add.add_argument("--id", help="of a recipe in the collection")
    add.add_argument("--row", type=int, help="its place in the collection, from 1, as results show it")
    add.add_argument("--recipe", metavar="FILE", help="a file outside the collection; each recipe in it gets results")
    add_collection_flags(parser)
    add_filter_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    collection, filters = open_collection(arguments, labels=True), read_filters(arguments)
    selection, inputs = Selection(collection, filters), list(collection.files)
    questions: list[tuple[dict, dict]]  # how each recipe is named in the results, and how it is given to `similar`
    if arguments.recipe is None:
        field = next(field for field in ("title", "id", "row") if getattr(arguments, field) is not None)
        like = collection.name_of(find_row(collection, field, getattr(arguments, field)))
        questions = [(like, {"row": like["row"]})]
    else:
        # The flags that describe a layout are the collection's.
        options = replace(read_options(arguments), columns={}, input_format=None, sheet=None, delimiter=None)
        reader = RecipeReader(arguments.recipe, options, labels=False)
        inputs += reader.files
        questions = [
            ({"row": row, "id": recipe["id"], "title": recipe["title"]}, {"recipe": recipe})
            for row, recipe in enumerate(reader, 1)
            if has_text(recipe)
        ]
        if not questions:
            raise RecipeError(f"{arguments.recipe} has no title, ingredients or steps to compare.")
    with reporter(arguments, inputs) as report:
        results, sheets = [], []
        for like, given in questions:
            found = similar(collection, **given, count=arguments.count, filters=filters)
            results += [{"like": like, **result} for result in found]
            sheets.append(match_sheet(found, selection, "Like " + (like["title"] or f"row {like['row']}")))
        report_reading(selection)
        report_matches(report, sheets, results)

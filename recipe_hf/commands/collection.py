"""`recipe-hf similar`, `search` and `duplicates`: questions about a collection."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..data.findings import BASIS_WORDS
from ..data.options import printable, quoted
from ..data.reading import RecipeReader
from ..files import atomic_write, write_csv
from ..inference.collection import Collection
from ..inference.duplicates import THRESHOLD
from ..inference.filters import PREDICTION, Filters, Selection
from ..inference.requests import read_request
from ..inference.similar import find_row
from ..model.records import RecipeError, has_text
from .flags import add_model_and_files, read_options
from .predict import JSON_LINES_ENDINGS

# --- The flags of the commands that work on a collection.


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


# --- Results of `similar`, `search` and `duplicates`: a table for people, JSON Lines for scripts, CSV for spreadsheets.

Result = dict[str, Any]

PREDICTED_MARK = "~"
MAX_TAGS_SHOWN = 3
NUMBER_COLUMNS = ("group", "rank", "score", "row")


class Sheet(NamedTuple):
    """Rows with the same keys, under a title and over a note."""

    rows: list[dict[str, Any]]
    title: str = ""
    note: str = ""


def print_table(sheet: Sheet) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def inert(value: Any) -> Text:
        text = printable("" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value))
        return Text(text.encode(console.encoding, "backslashreplace").decode(console.encoding))

    console = Console()
    names = [name for name in sheet.rows[0] if any(row[name] not in (None, "") for row in sheet.rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in names:
        is_number = name in NUMBER_COLUMNS
        table.add_column(inert(name), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    for row in sheet.rows:
        table.add_row(*(inert(row[name]) for name in names))
    console.print(*filter(None, [inert(sheet.title), table, inert(sheet.note)]), sep="\n")


def json_line(result: Result) -> str:
    return json.dumps(result) + "\n"  # ASCII, so that it survives any terminal or pipe


@contextmanager
def reporter(arguments: argparse.Namespace, inputs: Iterable[Path]) -> Iterator[Callable[..., None]]:
    """Checks --output before the work. Yields a function of the results, their tables, and their spreadsheet rows."""
    path = arguments.output

    def to_standard_output(results: list[Result], sheets: Iterable[Sheet], _: list[Result]) -> None:
        if (arguments.format or ("table" if sys.stdout.isatty() else "jsonl")) == "jsonl":
            sys.stdout.writelines(map(json_line, results))
            return
        for sheet in sheets:
            if sheet.rows:
                print_table(sheet)

    def to_file(results: list[Result], _: Iterable[Sheet], rows: list[Result]) -> None:
        if path.suffix.lower() == ".csv":
            header = list(dict.fromkeys(name for row in rows for name in row))
            write_csv(partial, header, ([row.get(name) for name in header] for row in rows))
        else:
            partial.write_text("".join(map(json_line, results)), encoding="ascii", newline="\n")

    if path is None:
        yield to_standard_output
        return
    if path.suffix.lower() not in (".csv", *JSON_LINES_ENDINGS):
        raise RecipeError(f"--output {path} must end in .jsonl or .csv")
    with atomic_write(path, inputs) as partial:
        partial.touch()
        yield to_file
    print(f"Wrote {path}", file=sys.stderr)


def marked(value: str | None, source: str | None) -> str | None:
    return value and (PREDICTED_MARK if source == PREDICTION else "") + value


def match_sheet(results: Sequence[Result], selection: Selection, title: str = "") -> Sheet:
    """Calories, and whatever the filters looked at."""
    asked = set(selection.tags).union(*selection.tags.values(), map(str.lower, selection.diets))
    rows = []
    for result in results:
        sources = result["sources"]
        row = {name: result[name] for name in ("score", "row", "title")}
        for name in dict.fromkeys(["calories", *selection.limits]):
            value = result["nutriments"].get(name)
            text = None if value is None else f"{value:.{0 if value >= 100 else 1}f}"
            row[name] = marked(text, sources["nutriments"].get(name))
        row["category"] = marked(result["category"], sources["category"])
        tags = sorted(result["tags"], key=lambda tag: tag not in asked)
        shown = [marked(tag, sources["tags"][tag]) or "" for tag in tags[: max(MAX_TAGS_SHOWN, len(asked))]]
        row["tags"] = ", ".join(shown) + (f" +{len(tags) - len(shown)}" if len(tags) > len(shown) else "")
        rows.append(row)
    note = (
        f"{PREDICTED_MARK} predicted; the rest are from the recipe itself. Nutriments {BASIS_WORDS[selection.basis]}."
    )
    return Sheet(rows, title, note)


def match_cells(result: Result) -> Result:
    sources = result["sources"]
    cells = {f"like_{name}": value for name, value in result.get("like", {}).items()}
    cells |= {name: result[name] for name in ("rank", "score", "row", "id", "title", "category")}
    cells["category_source"] = sources["category"]
    for column, is_predicted in (("tags", False), ("predicted_tags", True)):
        cells[column] = ", ".join(tag for tag in result["tags"] if (sources["tags"][tag] == PREDICTION) == is_predicted)
    cells |= {"diets": ", ".join(result["diets"]), "basis": result["basis"]}
    for name, value in result["nutriments"].items():
        cells |= {name: value, f"{name}_source": sources["nutriments"][name]}
    return cells


def report_reading(selection: Selection, wanted: str | None = None) -> None:
    """On standard error, so that a refusal that was not understood is seen."""
    parts = [] if wanted is None else [f"Looking for: {wanted or 'any recipe'}"]
    for heading, removes in (("Leaving out", True), ("Ranking lower", False)):
        if names := dict.fromkeys(str(refusal) for refusal in selection.refused if refusal.removes == removes):
            parts.append(f"{heading}: {'; '.join(names)}")
    for part in parts:
        print(printable(part), file=sys.stderr)


def report_matches(report: Callable[..., None], sheets: Iterable[Sheet], results: list[Result]) -> None:
    report(results, sheets, list(map(match_cells, results)))
    if not results:
        print("No recipe matches.", file=sys.stderr)


# --- `recipe-hf similar`: the recipes nearest to a given one.


def add_similar_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the recipe", "Give one of these.").add_mutually_exclusive_group(required=True)
    add.add_argument("--title", help="of a recipe in the collection, or a part that only one has")
    add.add_argument("--id", help="of a recipe in the collection")
    add.add_argument("--row", type=int, help="its place in the collection, from 1, as results show it")
    add.add_argument("--recipe", metavar="FILE", help="a file outside the collection; each recipe in it gets results")
    add_collection_flags(parser)
    add_filter_flags(parser)


def run_similar(arguments: argparse.Namespace) -> None:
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
            found = collection.similar(**given, count=arguments.count, filters=filters)
            results += [{"like": like, **result} for result in found]
            sheets.append(match_sheet(found, selection, "Like " + (like["title"] or f"row {like['row']}")))
        report_reading(selection)
        report_matches(report, sheets, results)


# --- `recipe-hf search`: the recipes that answer a free-text request.


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--query", required=True, metavar="TEXT", help="such as 'warm spicy lentil soup'")
    add_collection_flags(parser)
    add_filter_flags(parser)


def run_search(arguments: argparse.Namespace) -> None:
    collection, filters = open_collection(arguments, labels=True), read_filters(arguments)
    wanted, refused = read_request(arguments.query)
    selection = Selection(collection, filters, refused)
    with reporter(arguments, collection.files) as report:
        results = collection.search(arguments.query, count=arguments.count, filters=filters)
        report_reading(selection, wanted)
        report_matches(report, [match_sheet(results, selection)], results)


# --- `recipe-hf duplicates`: groups of recipes that are the same dish. It deletes nothing.


def add_duplicates_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threshold",
        type=float,
        default=THRESHOLD,
        help="the least score, up to 1, of any two recipes in a group; lower finds variations (default: %(default)s)",
    )
    add_collection_flags(parser)


def run_duplicates(arguments: argparse.Namespace) -> None:
    collection = open_collection(arguments, labels=False)
    with reporter(arguments, collection.files) as report:
        groups = collection.duplicates(arguments.threshold)
        rows = [{"group": group["group"], **recipe} for group in groups for recipe in group["recipes"]]
        report(groups, [Sheet(rows, note="A score is against the first recipe of the group.")], rows)
    print(f"Groups: {len(groups):,}, holding {len(rows):,} of {len(collection):,} recipes.", file=sys.stderr)

"""Results of `similar`, `search` and `duplicates`: a table for people, JSON Lines for scripts, CSV for spreadsheets."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..data.findings import BASIS_WORDS
from ..data.spreadsheet import write_csv
from ..data.text import printable
from ..files import whole_file
from ..inference.filters import PREDICTION, Selection
from ..model.errors import RecipeError
from .predict import JSON_LINES_ENDINGS

Result = dict[str, Any]

PREDICTED_MARK = "~"
MOST_TAGS_SHOWN = 3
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
    with whole_file(path, inputs) as partial:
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
        shown = [marked(tag, sources["tags"][tag]) or "" for tag in tags[: max(MOST_TAGS_SHOWN, len(asked))]]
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

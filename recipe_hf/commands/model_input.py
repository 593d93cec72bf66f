"""What the commands that run a model over files have in common."""

import argparse
import sys
from collections.abc import Iterator

from tqdm import tqdm

from ..data.findings import NO_INGREDIENTS, NO_TEXT, Findings, counted, listed
from ..data.reading import RecipeReader
from ..data.text import printable
from ..inference.loading import load_analyzer
from ..model.analyzer import Analyzer
from ..model.records import Recipe, has_text
from .reading_flags import add_reading_flags, read_options

MOST_REPORTED_ROWS = 20


def add_revision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revision", help="a branch, tag or commit of a model on the Hub (default: main)")


def add_model_and_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder, an exported folder or a Hub name")
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or names of Hub data sets")
    add_revision(parser)
    parser.add_argument("--device", default="auto", help="such as cpu, cuda:1 or mps (default: a GPU if there is one)")
    add_reading_flags(parser)


def open_analyzer(arguments: argparse.Namespace) -> Analyzer:
    return load_analyzer(arguments.model, revision=arguments.revision, device=arguments.device)


def open_recipes(arguments: argparse.Namespace, labels: bool) -> RecipeReader:
    return RecipeReader(arguments.files, read_options(arguments), labels=labels)


def doubts(findings: Findings) -> Iterator[str]:
    for problem, count in findings.problems.most_common():
        if problem != NO_TEXT:  # those rows are named as they pass
            yield f"{counted(count, 'row')}: {problem} ({'; '.join(findings.examples[problem])})"
    ignored = {column: None for layout in findings.layouts.values() for column in layout.ignored}
    if ignored and findings.problems[NO_INGREDIENTS]:
        yield f"ignored columns: {listed(ignored)}. If one holds ingredients, give --columns 'ITS NAME=ingredients'"
    if findings.not_read:
        yield f"not read: {listed(findings.not_read)}"


def reporting_empty_rows(reader: RecipeReader, consequence: str) -> Iterator[Recipe]:
    """The reader's recipes. Rows with no text, and at the end all else that it doubted, go to standard error."""
    empty = 0
    for recipe in tqdm(reader, unit=" recipes", delay=2, leave=False, disable=None):
        if not has_text(recipe):
            empty += 1
            if empty <= MOST_REPORTED_ROWS:
                tqdm.write(f"{reader.place} has no text, so {consequence}.", file=sys.stderr)
        yield recipe
    if empty > MOST_REPORTED_ROWS:
        print(f"{empty:,} rows in all have no text.", file=sys.stderr)
    for doubt in doubts(reader.findings):
        print(f"warning: {printable(doubt)}", file=sys.stderr)

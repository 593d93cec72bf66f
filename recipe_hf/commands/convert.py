"""`recipe-hf convert`: any readable file as records, with a summary of what was understood."""

import argparse
import gzip
import json
import sys
from collections.abc import Iterable
from pathlib import Path

from ..data.reading import RecipeReader
from ..files import atomic_write
from ..model.records import Recipe, RecipeError
from .flags import add_reading_flags, read_options

OUTPUT_ENDINGS = (".jsonl", ".jsonl.gz", ".ndjson", ".json", ".json.gz")


def add_convert_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or names of Hub data sets")
    parser.add_argument("--output", type=Path, help="a .jsonl or .json file, perhaps .gz (default: standard output)")
    parser.add_argument("--targets", metavar="COLUMN=KIND,...", help="further columns: category, number or tags")
    add_reading_flags(parser)


def write_records(recipes: Iterable[Recipe], path: Path) -> None:
    as_list = path.name.lower().removesuffix(".gz").endswith(".json")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="\n") as file:
        for number, recipe in enumerate(recipes):
            record = json.dumps(recipe, ensure_ascii=False)
            file.write(f"{',' if number else '['}\n{record}" if as_list else f"{record}\n")
        file.write("\n]\n" if as_list else "")


def run_convert(arguments: argparse.Namespace) -> None:
    reader = RecipeReader(arguments.files, read_options(arguments))
    if arguments.output is None:
        for recipe in reader:
            print(json.dumps(recipe))  # ASCII, so that it survives any terminal or pipe
    else:
        with atomic_write(arguments.output, reader.files) as partial:
            if not arguments.output.name.lower().endswith(OUTPUT_ENDINGS):
                raise RecipeError(f"--output {arguments.output} must end in one of: {', '.join(OUTPUT_ENDINGS)}")
            write_records(reader, partial)
    print(reader.summary(), file=sys.stderr)
    if arguments.output:
        print(f"Wrote {arguments.output}", file=sys.stderr)

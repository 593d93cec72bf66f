"""`recipe-hf predict`: nutriments, tags, category and diets for each recipe."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..data.spreadsheet import write_csv
from ..files import whole_file
from ..model.analyzer import Analyzer
from ..model.errors import RecipeError
from ..model.records import Recipe
from .model_input import add_model_and_files, open_analyzer, open_recipes, reporting_empty_rows

JSON_LINES_ENDINGS = (".jsonl", ".ndjson")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--output", type=Path, help="a .jsonl or .csv file (default: JSON Lines on standard output)")
    parser.add_argument("--explain", action="store_true", help="each line's amount, and its part of each nutriment")


def spreadsheet_header(names: list[str]) -> list[str]:
    values = [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    labels = ["category", "category_probability", "tags", "warnings", "diets", "contains", "may_contain"]
    return ["id", "title", "servings", "basis", *values, *labels]


def spreadsheet_rows(analyzer: Analyzer, recipes: Iterable[Recipe]) -> Iterator[list[Any]]:
    for chunk in analyzer.chunks(recipes):
        predictions = analyzer.decode(chunk)
        for recipe, predicted in zip(chunk.recipes, predictions, strict=True):
            row = [predicted["id"], recipe["title"], predicted["servings"], predicted["basis"]]
            for name in analyzer.config.nutriment_names:
                row += [predicted["nutriments"].get(name), *predicted["intervals"].get(name, (None, None))]
            row += [predicted["category"], predicted["category_probabilities"].get(predicted["category"])]
            row += [", ".join(predicted["tags"]), " | ".join(predicted["warnings"]), ", ".join(predicted["diets"])]
            verdicts = {label: found["verdict"] for label, found in predicted["contains"].items()}
            yield row + [", ".join(label for label in verdicts if verdicts[label] == word) for word in ("yes", "maybe")]


def run(arguments: argparse.Namespace) -> None:
    ending = arguments.output and arguments.output.suffix.lower()
    if ending not in (None, ".csv", *JSON_LINES_ENDINGS):
        raise RecipeError(f"--output {arguments.output} must end in .jsonl or .csv")
    if ending == ".csv" and arguments.explain:
        raise RecipeError("--explain does not fit in a spreadsheet's row. Give an --output that ends in .jsonl")
    reader = open_recipes(arguments, labels=False)
    recipes = reporting_empty_rows(reader, "its prediction is empty")
    if ending is None:
        for prediction in open_analyzer(arguments).predictions(recipes, arguments.explain):
            print(json.dumps(prediction))  # ASCII, so that it survives any terminal or pipe
        return
    with whole_file(arguments.output, reader.files) as partial:
        analyzer = open_analyzer(arguments)
        if ending == ".csv":
            header = spreadsheet_header(analyzer.config.nutriment_names)
            write_csv(partial, header, spreadsheet_rows(analyzer, recipes))
        else:
            with open(partial, "w", encoding="utf-8", newline="\n") as file:
                predictions = analyzer.predictions(recipes, arguments.explain)
                file.writelines(json.dumps(prediction, ensure_ascii=False) + "\n" for prediction in predictions)
    print(f"Wrote {arguments.output}", file=sys.stderr)

"""`recipe-hf predict` and `embed`: a row for each recipe."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..files import atomic_write, write_csv
from ..model.analyzer import Analyzer
from ..model.records import Recipe, RecipeError
from .flags import add_model_and_files, open_analyzer, open_recipes, reporting_empty_rows

# --- `recipe-hf predict`: nutriments, tags, category and diets for each recipe.

JSON_LINES_ENDINGS = (".jsonl", ".ndjson")


def add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--output", type=Path, help="a .jsonl or .csv file (default: JSON Lines on standard output)")
    parser.add_argument("--explain", action="store_true", help="each line's amount, and its part of each nutriment")


def spreadsheet_header(names: list[str], targets: list[str]) -> list[str]:
    values = [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    labels = ["category", "category_probability", "tags", "warnings", "diets", "contains", "may_contain"]
    return ["id", "title", "servings", "basis", *values, *labels, *targets]


def spreadsheet_rows(analyzer: Analyzer, recipes: Iterable[Recipe]) -> Iterator[list[Any]]:
    for chunk in analyzer.chunks(recipes):
        for recipe, predicted in zip(chunk.recipes, analyzer.decode(chunk), strict=True):
            row = [predicted["id"], recipe["title"], predicted["servings"], predicted["basis"]]
            for name in analyzer.config.nutriment_names:
                row += [predicted["nutriments"].get(name), *predicted["intervals"].get(name, (None, None))]
            row += [predicted["category"], predicted["category_probabilities"].get(predicted["category"])]
            row += [", ".join(predicted["tags"]), " | ".join(predicted["warnings"]), ", ".join(predicted["diets"])]
            verdicts = {label: found["verdict"] for label, found in predicted["contains"].items()}
            row += [", ".join(label for label in verdicts if verdicts[label] == word) for word in ("yes", "maybe")]
            values = (predicted["targets"].get(target["name"]) for target in analyzer.config.targets)
            yield row + [", ".join(value) if isinstance(value, list) else value for value in values]


def run_predict(arguments: argparse.Namespace) -> None:
    ending = arguments.output and arguments.output.suffix.lower()
    if ending not in (None, ".csv", *JSON_LINES_ENDINGS):
        raise RecipeError(f"--output {arguments.output} must end in .jsonl or .csv")
    if ending == ".csv" and arguments.explain:
        raise RecipeError("--explain does not fit in a spreadsheet's row. Give an --output that ends in .jsonl")
    reader = open_recipes(arguments)
    recipes = reporting_empty_rows(reader, "its prediction is empty")
    if ending is None:
        for prediction in open_analyzer(arguments).predictions(recipes, arguments.explain):
            print(json.dumps(prediction))  # ASCII, so that it survives any terminal or pipe
        return
    with atomic_write(arguments.output, reader.files) as partial:
        analyzer = open_analyzer(arguments)
        if ending == ".csv":
            header = spreadsheet_header(
                analyzer.config.nutriment_names, [each["name"] for each in analyzer.config.targets]
            )
            write_csv(partial, header, spreadsheet_rows(analyzer, recipes))
        else:
            with open(partial, "w", encoding="utf-8", newline="\n") as file:
                predictions = analyzer.predictions(recipes, arguments.explain)
                file.writelines(json.dumps(prediction, ensure_ascii=False) + "\n" for prediction in predictions)
    print(f"Wrote {arguments.output}", file=sys.stderr)


# --- `recipe-hf embed`: z_final for each recipe, as a .npy file.


def add_embed_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--output", type=Path, required=True, help="a .npy file, with one row for each recipe")


def run_embed(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() != ".npy":
        raise RecipeError(f"--output {arguments.output} must end in .npy")
    reader = open_recipes(arguments)
    with atomic_write(arguments.output, reader.files) as partial, open(partial, "wb") as file:
        analyzer = open_analyzer(arguments)
        width, rows = analyzer.config.projection_dim, 0

        def write_header() -> None:
            # numpy leaves room in the header for the first axis to grow.
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, width)})

        write_header()
        for chunk in analyzer.chunks(reporting_empty_rows(reader, "its row is all zeros")):
            file.write(chunk.outputs["z_final"].astype("<f4").tobytes())
            rows += len(chunk.recipes)
        write_header()
    print(f"Wrote {arguments.output}: {rows:,} x {width}", file=sys.stderr)

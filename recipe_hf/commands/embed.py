"""`recipe-hf embed`: z_final for each recipe, as a .npy file."""

import argparse
import sys
from pathlib import Path

import numpy as np

from ..files import whole_file
from ..model.errors import RecipeError
from .model_input import add_model_and_files, open_analyzer, open_recipes, reporting_empty_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--output", type=Path, required=True, help="a .npy file, with one row for each recipe")


def run(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() != ".npy":
        raise RecipeError(f"--output {arguments.output} must end in .npy")
    reader = open_recipes(arguments, labels=False)
    with whole_file(arguments.output, reader.files) as partial, open(partial, "wb") as file:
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

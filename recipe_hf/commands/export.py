"""`recipe-hf export`: a folder that ONNX Runtime runs, without torch."""

import argparse
import sys
from pathlib import Path

from ..inference.exported import PRECISIONS, check_destination, require_extra
from ..inference.loading import load_model
from .model_input import add_revision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder or a Hub name")
    add_revision(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--precision", choices=PRECISIONS, default="fp32", help="of the encoder (default: fp32)")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export in that folder")


def run(arguments: argparse.Namespace) -> None:
    require_extra("Exporting", "onnx", "onnxruntime", "onnxscript")
    check_destination(arguments.output, arguments.overwrite)
    model = load_model(arguments.model, arguments.revision, dtype="float32")

    from ..inference.exporting import export_model

    print(f"Tracing the model and checking it in {arguments.precision}...", file=sys.stderr)
    agreement = export_model(model, arguments.output, arguments.precision, arguments.overwrite)
    print(
        f"Wrote {arguments.output}. Against the model, on {agreement.recipes} recipes: z_final has a cosine of at "
        f"least {agreement.least_cosine:.5f}, and nutriments differ by {agreement.nutriments_gap:.3%} at the median.",
        file=sys.stderr,
    )

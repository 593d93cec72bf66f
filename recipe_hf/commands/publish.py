"""`recipe-hf export` and `push`: a model for use elsewhere."""

import argparse
import sys
from pathlib import Path

from ..export.folder import PRECISIONS, check_destination, require_extra
from ..inference.loading import load_model, recipe_settings
from .flags import add_revision

# --- `recipe-hf export`: a folder that ONNX Runtime runs, without torch.


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder or a Hub name")
    add_revision(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--precision", choices=PRECISIONS, default="fp32", help="of the encoder (default: fp32)")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export in that folder")


def run_export(arguments: argparse.Namespace) -> None:
    require_extra("Exporting", "onnx", "onnx", "onnxruntime", "onnxscript")
    check_destination(arguments.output, arguments.overwrite)
    model = load_model(arguments.model, arguments.revision, dtype="float32")

    from ..export.exporting import export_model

    print(f"Tracing the model and checking it in {arguments.precision}...", file=sys.stderr)
    agreement = export_model(model, arguments.output, arguments.precision, arguments.overwrite)
    print(
        f"Wrote {arguments.output}. Against the model, on {agreement.recipes} recipes: z_final has a cosine of at "
        f"least {agreement.least_cosine:.5f}, and nutriments differ by {agreement.nutriments_gap:.3%} at the median.",
        file=sys.stderr,
    )


# --- `recipe-hf push`: publish a model folder to the Hugging Face Hub.


def true_or_false(word: str) -> bool:
    if word.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{word!r} is neither true nor false")
    return word.lower() == "true"


def add_push_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model folder")
    parser.add_argument("--hub_model_id", required=True, metavar="NAME", help="such as your-name/recipe-model")
    parser.add_argument(
        "--hub_private_repo",
        type=true_or_false,
        nargs="?",
        const=True,
        metavar="true|false",
        help="false makes a new repository public; true refuses an existing public one (default: a new one is private)",
    )
    parser.add_argument("--hub_revision", "--revision", metavar="BRANCH", help="made if it is new (default: main)")
    parser.add_argument("--hub_token", metavar="TOKEN", help="default: HF_TOKEN, or the one from `hf auth login`")
    parser.add_argument("--commit_message", metavar="TEXT")


def run_push(arguments: argparse.Namespace) -> None:
    from ..training.hub import check_can_push, push_finished

    recipe_settings(arguments.model, arguments.model)
    check_can_push(arguments)
    push_finished(arguments.model, arguments, arguments.commit_message)

"""`recipe-hf push`: publish a model folder to the Hugging Face Hub."""

import argparse
from pathlib import Path

from ..model.errors import RecipeError
from ..training.publishing import check_can_push, push_finished


def true_or_false(word: str) -> bool:
    if word.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{word!r} is neither true nor false")
    return word.lower() == "true"


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def run(arguments: argparse.Namespace) -> None:
    if not (arguments.model / "config.json").is_file():
        raise RecipeError(f"{arguments.model} is not a model folder. `recipe-hf train` makes one.")
    check_can_push(arguments)
    push_finished(arguments.model, arguments, arguments.commit_message)

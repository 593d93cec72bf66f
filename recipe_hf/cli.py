"""`recipe-hf`: parses and calls. A command's module is imported only when it is asked for."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .model.errors import RecipeError

COMMANDS = {
    "train": "train a model; with no arguments, on the starter corpus",
    "predict": "nutriments, tags and category for each recipe",
    "embed": "z_final for each recipe, as a .npy file",
    "convert": "any readable file as records, with a summary of what was understood",
    "evaluate": "a model's figures on labelled recipes, and an HTML report",
    "similar": "the recipes nearest to a given one",
    "search": "the recipes that answer a free-text request",
    "duplicates": "groups of recipes that are the same dish",
    "export": "an ONNX model that runs without torch",
    "push": "publish a model folder to the Hugging Face Hub",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="recipe-hf", description="Learn recipe embeddings, and put them to work.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if words and words[0] == name:
            module = importlib.import_module(f".commands.{name}", __package__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words or ["--help"])


def main(words: Sequence[str] | None = None) -> int:
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        arguments.run(arguments)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (RecipeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0

"""`recipe-hf train`, which is also `accelerate launch train.py`."""

import argparse
import ctypes
import json
import platform
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml
from transformers import HfArgumentParser

from ..data.options import PAIR_EXAMPLES
from ..data.starter.corpus import SAMPLE_RECIPE
from ..model.records import RecipeError
from ..training.arguments import UNSUPPORTED, RecipeTrainingArguments, WithLossWeights
from .flags import add_reading_flags, read_options

SETTINGS_ENDINGS = (".yaml", ".yml", ".json")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of malloc.h


def with_default(action: argparse.Action) -> str:
    text = action.help or ""
    if "Default: " in text or action.option_strings[0].startswith("--no_"):
        return text
    return f"{text} Default: {getattr(action.default, 'value', action.default)}."


def add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [SETTINGS] [--train_file FILE...] [--output_dir DIR] [flags]"
    parser.add_argument("settings", nargs="?", type=Path, help="a YAML or JSON file of flags; those given here win")
    own = parser.add_argument_group("training", "See docs/training.md.")
    standard = parser.add_argument_group("other TrainingArguments")
    actions = HfArgumentParser(RecipeTrainingArguments, add_help=False)._actions  # type: ignore[arg-type]
    order = {
        name: place
        for place, name in enumerate(RecipeTrainingArguments.__annotations__ | WithLossWeights.__annotations__)
    }
    for action in sorted(actions, key=lambda action: order.get(action.dest, len(order))):
        action.help = argparse.SUPPRESS if action.dest in UNSUPPORTED else with_default(action)
        action.default = argparse.SUPPRESS  # so that a flag that was not given does not hide the file's value
        (own if action.dest in order else standard)._add_action(action)
    add_reading_flags(parser)


def as_words(name: str, value: Any) -> list[str]:
    if isinstance(value, dict) and name in PAIR_EXAMPLES:
        value = ",".join(f"{column}={field}" for column, field in value.items())
    if isinstance(value, list):
        return [f"--{name}", *map(str, value)]
    return [f"--{name}={json.dumps(value) if isinstance(value, bool | dict) else value}"]


def read_settings(path: Path) -> dict[str, Any]:
    """Through the parser of the command line, so that a file's values get the same checks."""
    if path.suffix.lower() not in SETTINGS_ENDINGS:
        raise RecipeError(f"{path} is not a YAML or JSON file of settings. Recipes follow --train_file.")
    try:
        settings = (json.loads if path.suffix.lower() == ".json" else yaml.safe_load)(path.read_bytes())
    except (yaml.YAMLError, ValueError) as error:
        raise RecipeError(f"{path} cannot be read: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise RecipeError(f"{path} must map the names of flags to values. Recipes follow --train_file.")
    parser = argparse.ArgumentParser(exit_on_error=False, allow_abbrev=False, add_help=False)
    add_train_arguments(parser)
    given = argparse.Namespace()
    for name, value in settings.items():
        # YAML reads a bare `no` as false, which is also how a strategy is turned off.
        value = "no" if value is False and str(name).endswith("_strategy") else value
        try:
            if value is not None and parser.parse_known_args(as_words(name, value), given)[1]:
                raise RecipeError(f"{path}: `{name}` is not a setting. See `recipe-hf train --help`.")
        except argparse.ArgumentError as error:
            raise RecipeError(f"{path}: {error}") from None
    return vars(given)


def show_next_steps(model: Any, folder: str) -> None:
    prediction = model.predict(SAMPLE_RECIPE)[0]
    nutriments = ", ".join(f"{name} {value:.0f}" for name, value in prediction["nutriments"].items())
    name = shlex.quote(folder)
    print(f"\n{SAMPLE_RECIPE['title']}, a recipe that it has not seen:")
    print(f"  per serving: {nutriments}\n  category: {prediction['category']}\n  tags: {', '.join(prediction['tags'])}")
    contains = [label for label, found in prediction["contains"].items() if found["verdict"] == "yes"]
    print(f"  contains: {', '.join(contains)}\n  diets: {', '.join(prediction['diets'])}")
    print("\nNext:")
    print(f"  recipe-hf predict {name} my-recipes.csv --output predictions.csv")
    print(f"  recipe-hf search {name} my-recipes.csv --query 'warm spicy lentil soup'")
    print("  recipe-hf train --train_file my-recipes.csv --output_dir my-model")


def keep_freed_memory() -> None:
    """glibc would hand a step's large tensors back to the system, and every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        library.mallopt(M_MMAP_THRESHOLD, 32 << 20)


def run_train(arguments: argparse.Namespace) -> None:
    given = read_settings(arguments.settings) if arguments.settings else {}
    given |= {name: value for name, value in vars(arguments).items() if value is not None}
    options = read_options(argparse.Namespace(**given))
    names = {each.name for each in fields(RecipeTrainingArguments)}
    settings = RecipeTrainingArguments(**{name: value for name, value in given.items() if name in names})

    from ..training.run import train  # the Trainer takes seconds to import, which a mistyped flag should not wait for

    keep_freed_memory()
    trainer = train(settings, options=options)
    if trainer and not settings.train_file and trainer.is_world_process_zero():
        show_next_steps(trainer.model, settings.output_dir)

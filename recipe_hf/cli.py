"""`recipe-hf`: parses and calls. A command's module is imported only when it is asked for."""

import argparse
import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

from . import __version__
from .files import naming_failed_writes
from .model.records import RecipeError

COMMANDS = {
    "train": ("train", "train a model; with no arguments, on the starter corpus"),
    "predict": ("predict", "nutriments, tags and category for each recipe"),
    "embed": ("predict", "z_final for each recipe, as a .npy file"),
    "convert": ("convert", "any readable file as records, with a summary of what was understood"),
    "evaluate": ("evaluate", "a model's metrics on labelled recipes, and an HTML report"),
    "similar": ("collection", "the recipes nearest to a given one"),
    "search": ("collection", "the recipes that answer a free-text request"),
    "duplicates": ("collection", "groups of recipes that are the same dish"),
    "export": ("publish", "an ONNX model that runs without torch"),
    "push": ("publish", "publish a model folder to the Hugging Face Hub"),
}

GC_THRESHOLD = 500_000  # or much of a start goes on searching torch's and transformers' lasting objects for garbage


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="recipe-hf", description="Learn recipe embeddings, and put them to work.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, purpose) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if words and words[0] == name:
            module = importlib.import_module(f".commands.{module_name}", __package__)
            getattr(module, f"add_{name}_arguments")(command)
            command.set_defaults(run=getattr(module, f"run_{name}"))
    return parser.parse_args(words or ["--help"])


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP end a command as Ctrl-C does, so that it removes its partial files."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # not under `nohup`
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


class NamedOutput:
    """Standard output, which says so when it was redirected to a full disk."""

    name = "standard output"

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        with naming_failed_writes(self.name):
            return self.stream.write(text)

    def flush(self) -> None:
        with naming_failed_writes(self.name):
            self.stream.flush()


def drop_output() -> None:
    """Python would complain again while flushing at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(words: Sequence[str] | None = None) -> int:
    gc.set_threshold(GC_THRESHOLD)
    try:
        with unwinding_on_signals(), redirect_stdout(NamedOutput(sys.stdout)):
            arguments = parse(sys.argv[1:] if words is None else words)
            arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        drop_output()
        return 1
    except (RecipeError, OSError) as error:
        if getattr(error, "filename", None) == NamedOutput.name:
            drop_output()
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0

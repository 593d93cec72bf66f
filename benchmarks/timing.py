"""What the rows of the speed benchmark share."""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch

from recipe_hf.commands.convert import write_records
from recipe_hf.model.analyzer import Analyzer
from recipe_hf.model.records import Recipe, RecipeError

from .common import read_corpus


@dataclass
class Race:
    work: str
    peer_seconds: float
    our_seconds: float
    target: float | None = None
    extrapolated_from: int | None = None  # the recipes on which the peer was timed

    HEADER: ClassVar = ("Work", "Peer", "Ours", "Ratio", "Target")

    def cells(self) -> list[str]:
        ratio = self.peer_seconds / self.our_seconds
        sample = f", extrapolated from {self.extrapolated_from:,} recipes" if self.extrapolated_from else ""
        target = f"{self.target:g}x, {'met' if ratio >= self.target else 'missed'}" if self.target else ""
        return [self.work, duration(self.peer_seconds) + sample, duration(self.our_seconds), f"{ratio:.1f}x", target]


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.1f} ms"
    return f"{seconds:.1f} s" if seconds < 300 else f"{seconds / 60:.1f} min"


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    """`work` returns values on the host, so a GPU has finished too."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def timed_process(*words: object, env: Mapping[str, str] | None = None) -> float:
    """A new Python process, from its start to its exit."""
    command = [sys.executable, *map(str, words)]
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    if result.returncode:
        raise RecipeError(f"{' '.join(command)} failed:\n{result.stderr[-2000:]}")
    return time.perf_counter() - start


def timed_command(*words: object) -> float:
    return timed_process("-m", "recipe_hf", *words)


def forget(analyzer: Analyzer) -> None:
    """Empty the analyzer's segments and the parsers' caches, in the copy of the code that it came from."""
    analyzer.forget()
    package = type(analyzer).__module__.rpartition(".")[0]
    for module in [module for name, module in sys.modules.items() if name.startswith(f"{package}.")]:
        for value in vars(module).values():
            # A function with no arguments loads a table, which is start-up and no memory of recipes.
            if hasattr(value, "cache_clear") and value.__wrapped__.__code__.co_argcount:
                value.cache_clear()


def sample(recipes: Sequence[Recipe], count: int) -> list[Recipe]:
    return random.Random(0).sample(recipes, min(count, len(recipes)))


class Setting:
    def __init__(self, flags: argparse.Namespace, scratch: Path) -> None:
        self.flags, self.scratch = flags, scratch
        self.model, self.device = str(flags.model), flags.device
        self.dtype = torch.float32 if flags.device == "cpu" else torch.bfloat16
        self.precision = "fp32" if flags.device == "cpu" else "bf16"
        self.train, self.test = (read_corpus(path, flags.limit) for path in (flags.train_file, flags.test_file))
        self.notes: list[str] = []
        self.peer_step_seconds: float | None = None  # for each recipe

    def as_file(self, recipes: Sequence[Recipe], name: str) -> Path:
        path = self.scratch / f"{name}.jsonl"
        write_records(recipes, path)
        return path

    def exported(self, precision: str) -> str:
        folder = self.scratch / precision
        if not folder.exists():
            timed_command("export", self.model, "--output", folder, "--precision", precision)
        return str(folder)

    @cached_property
    def train_file(self) -> Path:
        return self.as_file(self.train, "train") if self.flags.limit else self.flags.train_file

    @cached_property
    def test_file(self) -> Path:
        return self.as_file(self.test, "test") if self.flags.limit else self.flags.test_file

"""What the benchmarks share: reading a corpus, the peers' view of a recipe, and printing results."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from recipe_hf.data.options import printable
from recipe_hf.data.reading import RecipeReader
from recipe_hf.evaluation.figures import format_number
from recipe_hf.model.records import Recipe, RecipeError, has_text

PEER_TOKENS = 256


def read_corpus(path: str | Path, limit: int | None = None) -> list[Recipe]:
    """The first `limit` recipes that have text, from anything that `recipe-hf` reads."""
    recipes = list(islice(filter(has_text, RecipeReader(str(path))), limit))
    if not recipes:
        raise RecipeError(f"{path} has no recipe with text.")
    return recipes


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def one_string(recipe: Mapping[str, Any]) -> str:
    """A recipe as a peer reads it. Servings and ingredient lines come before the steps, which a cut loses first."""
    servings = f"Serves {recipe['servings']:g}." if recipe.get("servings") else ""
    parts = [recipe.get("title"), servings, *recipe["ingredients"], *recipe["steps"]]
    return "\n".join(filter(None, parts))


def machine(*packages: str) -> str:
    """One line on the hardware, and the versions of torch, transformers and `packages`."""
    import torch

    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", *packages))
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} threads"
    return f"{cpu}, {threads}{gpu}; Python {platform.python_version()}, {versions}"


def metric_cell(metrics: Mapping[str, float], key: str) -> str:
    return format_number(metrics[key]) if key in metrics else ""


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(printable(str(cell)).replace("|", "\\|") for cell in cells) + " |", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """In Markdown. Each row is printed as soon as `rows` yields it."""
    print()
    print_row(header)
    print_row(["---"] * len(header))
    for row in rows:
        print_row(row)


def run_benchmark(main: Callable[[], None]) -> None:
    try:
        main()
    except (RecipeError, OSError) as error:
        sys.exit(f"error: {error}")

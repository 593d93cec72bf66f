"""What each part earns: one training run a row, on a subset of a corpus. Other flags go to every `recipe-hf train`."""

import argparse
import random
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from recipe_hf.cli import parse
from recipe_hf.evaluation.figures import measure
from recipe_hf.model.batching import serialize
from recipe_hf.model.records import Recipe, RecipeError
from recipe_hf.training.corpus import choose_validation, near_duplicate_groups

from .common import machine, metric_cell, positive, print_table, read_corpus, run_benchmark
from .ours import Ours

ROWS = {
    "default": "",
    "no-reconstruction": "--reconstruction_weight 0",
    "no-nutriments": "--nutriments_weight 0",
    "no-tags": "--tags_weight 0",
    "no-category": "--category_weight 0",
    "no-usda": "--grounding_weight 0",
    "frozen": "--trainable_layers 0",
    "steps-1": "--step_layers 1",
    "steps-2": "--step_layers 2",
    "steps-all": "--step_layers all",
}
USUAL_ROWS = [name for name in ROWS if name != "steps-1"]  # which is what "default" does
COLUMNS = {
    "calories_mae": "kcal MAE",
    "calories_within_20": "Within 20%",
    "tags_map": "Tags mAP",
    "category_accuracy": "Category",
    "neighbour_tags_jaccard": "Neighbours: tags",
    "neighbour_ingredients_jaccard": "Ingredients",
    "neighbour_calories_gap": "kcal gap",
}


def parse_arguments(words: Sequence[str] | None) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--train_file", required=True, help="a labelled corpus, of which a tenth (at most 2,500) is held out")
    add("--recipes", type=positive, default=4_000, help="train on a random so many of the rest (%(default)s)")
    add("--test_recipes", type=positive, help="score on a random so many of those held out (default: all)")
    add("--rows", nargs="*", choices=ROWS, default=USUAL_ROWS, metavar="ROW", help=f"of: {', '.join(ROWS)}")
    add("--variant", action="append", default=[], metavar="FLAGS", help="one more row: --variant='--dropout 0'")
    add("--cache_dir", help="keeps the segment vectors, which the rows share, for a later call")
    return parser.parse_known_args(words)


def split(recipes: Sequence[Recipe]) -> tuple[list[Recipe], list[Recipe]]:
    """Both sides shuffled. As in training, near duplicates stay on one side."""
    lines = [[line.text.lower() for line in serialize(recipe).lines] for recipe in recipes]
    numbers: dict[str, int] = {}
    segments = [numbers.setdefault(text, len(numbers)) for texts in lines for text in texts]
    titles = [numbers.setdefault(r["title"].lower(), len(numbers)) if r["title"] else -1 for r in recipes]
    groups = near_duplicate_groups(np.array(segments), np.array([len(texts) for texts in lines]), np.array(titles))
    held_out = choose_validation(groups, 0)
    if not held_out.any():
        raise RecipeError(f"{len(recipes)} recipes are too few to hold any out.")
    training, test = list(compress(recipes, ~held_out)), list(compress(recipes, held_out))
    for side in (training, test):
        random.Random(0).shuffle(side)
    return training, test


def run_rows(runs: Mapping[str, list[str]], training: list[Recipe], test: list[Recipe]) -> Iterator[list[str]]:
    for name, flags in runs.items():
        with tempfile.TemporaryDirectory() as scratch:
            ours, start = Ours(Path(scratch, "model"), flags), time.perf_counter()
            ours.fit(training)
            seconds = time.perf_counter() - start
            metrics = measure(test, *ours.predict(test))
        yield [name, *(metric_cell(metrics, key) for key in COLUMNS), f"{seconds:.0f}"]


def main(words: Sequence[str] | None = None) -> None:
    arguments, shared = parse_arguments(words)
    rows = {name: ROWS[name] for name in arguments.rows} | {flags: flags for flags in arguments.variant}
    with tempfile.TemporaryDirectory() as scratch:
        shared += ["--cache_dir", arguments.cache_dir or scratch]
        runs = {name: [*shared, *shlex.split(flags)] for name, flags in rows.items()}
        for flags in runs.values():
            parse(["train", *flags])  # a mistyped flag stops the first row, not the last
        training, test = split(read_corpus(arguments.train_file))
        training, test = training[: arguments.recipes], test[: arguments.test_recipes]
        print(machine())
        print(f"Trained on {len(training):,} recipes, and scored on {len(test):,} others.")
        print("The seconds leave out the encoding of segments that an earlier row has cached.")
        print_table(["Row", *COLUMNS.values(), "Seconds"], run_rows(runs, training, test))


if __name__ == "__main__":
    run_benchmark(main)

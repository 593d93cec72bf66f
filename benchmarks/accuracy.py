"""Our accuracy beside the peers', trained and scored on the same files. Other flags go to `recipe-hf train`."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from recipe_hf.data.findings import BASIS_WORDS
from recipe_hf.evaluation.comparison import SAMPLE_SIZE
from recipe_hf.evaluation.figures import describe, measure
from recipe_hf.model.records import Recipe, RecipeError
from recipe_hf.training.arguments import DEFAULT_ENCODER

from .common import machine, metric_cell, positive, print_table, read_corpus, run_benchmark
from .ours import Ours
from .peers import PlainFineTune, SentenceVectors, System, TfIdf
from .rewrites import metric, scaled

PEERS: dict[str, tuple[str, Callable[[str], System]]] = {
    "tfidf": ("TF-IDF", lambda encoder: TfIdf()),
    "vectors": ("Sentence vectors", SentenceVectors),
    "finetune": ("Plain fine-tune", PlainFineTune),
}
CAPS = {"tfidf": None, "vectors": 12_800, "finetune": 2_900}  # about ten minutes each on two cores


def parse_arguments(words: Sequence[str] | None) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--train_file", help="a labelled corpus; not needed with --model and no peers")
    add("--test_files", nargs="+", required=True, help="labelled recipes that are not in --train_file")
    add("--model", help="a model trained on --train_file already (default: train one)")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="give none for our metrics alone")
    add("--recipes", type=positive, help="train on the first so many (default: all)")
    add("--test_recipes", type=positive, default=SAMPLE_SIZE, help="score the first so many of each file (%(default)s)")
    for name, cap in CAPS.items():
        add(f"--{name}_recipes", type=positive, default=cap, help=f"a random so many for this peer ({cap or 'all'})")
    add("--model_name_or_path", default=DEFAULT_ENCODER, help="the encoder, for us and the peers")
    arguments, flags = parser.parse_known_args(words)
    if flags and arguments.model:
        parser.error(f"{flags[0]} is unknown, or a training flag, which --model has no use for")
    if not arguments.train_file and (arguments.peers or not arguments.model):
        parser.error("give --train_file, or --model and an empty --peers")
    return arguments, flags


def check_one_basis(bases: Mapping[str, str | None]) -> None:
    stated = {name: basis for name, basis in bases.items() if basis}
    if len(set(stated.values())) > 1:
        listed = ", ".join(f"{name} {BASIS_WORDS[basis]}" for name, basis in stated.items())
        raise RecipeError(f"Nutriments on two bases cannot be compared: {listed}.")


def basis_of(recipes: Sequence[Recipe]) -> str | None:
    return next((recipe["basis"] for recipe in recipes if recipe["basis"]), None)


def unseen(name: str, recipes: Sequence[Recipe], training: Sequence[Recipe]) -> list[Recipe]:
    seen = {(recipe["title"], *recipe["ingredients"]) for recipe in training}
    kept = [recipe for recipe in recipes if (recipe["title"], *recipe["ingredients"]) not in seen]
    if not kept:
        raise RecipeError(f"Every recipe of {name} is in --train_file. Give held-out recipes.")
    if len(kept) < len(recipes):
        print(f"Left out of {name} for being in --train_file: {len(recipes) - len(kept):,} recipes.")
    return kept


def timed_fit(system: System, recipes: Sequence[Recipe]) -> str:
    start = time.perf_counter()
    system.fit(recipes)
    return f"{len(recipes):,} recipes, {time.perf_counter() - start:,.0f} s"


def rewrite_rows(ours: Ours, recipes: Sequence[Recipe], predictions: Sequence[Any]) -> Iterator[list[str]]:
    """Only recipes that a rewrite changes count. Without stated servings, a doubled recipe may be a larger portion."""
    is_per_100g = ours.analyzer.config.basis == "per_100g"
    rewrites: dict[str, Callable[[Recipe], Any]] = {"Metric for US units": metric, "Doubled": partial(scaled, factor=2)}
    for name, rewrite in rewrites.items():
        changed = [
            (rewritten, predicted["nutriments"]["calories"])
            for recipe, predicted in zip(recipes, predictions, strict=True)
            if (rewritten := rewrite(recipe))["ingredients"] != recipe["ingredients"]
            and (rewrite is metric or recipe["servings"] or is_per_100g)
        ]
        if not changed:
            yield [name, "0", "", "", "", ""]
            continue
        before = np.array([calories for _, calories in changed])
        after = [predicted["nutriments"]["calories"] for predicted in ours.analyzer.predict(r for r, _ in changed)]
        moves = np.abs(after - before) / np.maximum(before, 1)
        shares = [np.median(moves), moves.mean(), np.quantile(moves, 0.95), np.mean(moves < 0.03)]
        yield [name, f"{len(changed):,}", *(f"{share:.1%}" for share in shares)]


def report(name: str, recipes: Sequence[Recipe], ours: Ours, peers: Mapping[str, System], costs: list[str]) -> None:
    predictions, embeddings = ours.predict(recipes)
    columns = {"recipe-hf": measure(recipes, predictions, embeddings)}
    columns |= {title: measure(recipes, *peer.predict(recipes)) for title, peer in peers.items()}
    if any(recipe["servings"] for recipe in recipes):
        without = ours.predict([{**recipe, "servings": None} for recipe in recipes])
        columns["recipe-hf, servings removed"], costs = measure(recipes, *without), [*costs, ""]
    keys = dict.fromkeys(key for metrics in columns.values() for key in metrics)
    rows = [[describe(key), *(metric_cell(metrics, key) for metrics in columns.values())] for key in keys]
    print_table([f"{name}, {len(recipes):,} recipes", *columns], [["Training", *costs], *rows])
    if "calories" in ours.analyzer.config.nutriment_names:
        header = ["Rewrite", "Recipes", "Median move in calories", "Mean", "95th percentile", "Under 3%"]
        print_table(header, rewrite_rows(ours, recipes, predictions))


def main(words: Sequence[str] | None = None) -> None:
    arguments, flags = parse_arguments(words)
    tests = {path: read_corpus(path, arguments.test_recipes) for path in arguments.test_files}
    training = read_corpus(arguments.train_file, arguments.recipes) if arguments.train_file else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.model or Path(scratch, "model")
        ours = Ours(folder, ["--model_name_or_path", arguments.model_name_or_path, *flags])
        bases = {"--train_file": basis_of(training), "--model": arguments.model and ours.analyzer.config.basis}
        check_one_basis(bases | {path: basis_of(recipes) for path, recipes in tests.items()})
        tests = {path: unseen(path, recipes, training) for path, recipes in tests.items()}
        print(machine("scikit-learn"))
        peers, costs = {}, ["given" if arguments.model else timed_fit(ours, training)]
        for name in dict.fromkeys(arguments.peers):
            title, build = PEERS[name]
            count = min(getattr(arguments, f"{name}_recipes") or len(training), len(training))
            peers[title] = build(arguments.model_name_or_path)
            costs.append(timed_fit(peers[title], random.Random(0).sample(training, count)))
        for path, recipes in tests.items():
            report("/".join(Path(path).parts[-2:]), recipes, ours, peers, costs)


if __name__ == "__main__":
    run_benchmark(main)

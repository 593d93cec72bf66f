"""Search and duplicates, beside the base encoder under sentence-transformers.

    python -m benchmarks.retrieval MODEL --titles HELD_OUT --requests 500QA.json --corpus CORPUS --pairs pairs.txt

Each of the three inputs is optional. The corpus is embedded into the usual cache, so a second run is quick.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from recipe_hf.files import atomic_write
from recipe_hf.inference.collection import Collection
from recipe_hf.inference.duplicates import THRESHOLD, duplicates
from recipe_hf.inference.filters import Filters, Selection
from recipe_hf.inference.loading import identify
from recipe_hf.inference.requests import read_request
from recipe_hf.inference.search import request_scores, search
from recipe_hf.inference.similar import similar
from recipe_hf.model.records import Recipe

from .common import PEER_TOKENS, machine, one_string, print_table, read_corpus, run_benchmark
from .rewrites import rewritten

Encode = Callable[[list[str]], np.ndarray]
Row = Sequence[object]

PAIRS_TO_READ = 50
TIMED_QUERIES = 100


def peer_encoder(name: str) -> Encode:
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(name)
    peer.max_seq_length = PEER_TOKENS
    return lambda texts: np.asarray(peer.encode(texts, normalize_embeddings=True))


def both_scores(model: str, encode: Encode, recipes: list[Recipe], queries: list[str]) -> list[np.ndarray]:
    """Ours and the peer's: (queries, recipes)."""
    collection = Collection(model, recipes, labels=False)
    ours = np.full((len(queries), len(recipes)), -np.inf)  # for what a request refuses
    for scores, query in zip(ours, queries, strict=True):
        selection = Selection(collection, None, read_request(query).refused)
        rows = [row for row in np.flatnonzero(selection.passing()) if not selection.names_refused(row)]
        scores[rows] = request_scores(collection, query)[rows]
    return [ours, encode(queries) @ encode(list(map(one_string, recipes))).T]


def title_rows(model: str, encode: Encode, recipes: list[Recipe]) -> Iterator[Row]:
    titles = [recipe["title"] or "" for recipe in recipes]
    untitled: list[Recipe] = [{**recipe, "title": None} for recipe in recipes]
    # A tie counts against the recipe sought.
    ranks = [(scores >= scores.diagonal()[:, None]).sum(1) for scores in both_scores(model, encode, untitled, titles)]
    for top in (10, 1):
        yield (
            f"Titles as queries over {len(recipes):,} recipes, recall@{top}",
            *(f"{(r <= top).mean():.3f}" for r in ranks),
        )


def request_rows(model: str, encode: Encode, questions: list[dict[str, Any]]) -> Iterator[Row]:
    """Each option of Recipe-MPR is a recipe that has only a title."""
    options = sorted({text for question in questions for text in question["options"].values()})
    rows = {text: row for row, text in enumerate(options)}
    recipes: list[Any] = [{"title": text, "ingredients": [], "steps": []} for text in options]
    offered = np.array([[rows[text] for text in question["options"].values()] for question in questions])
    answers = np.array([rows[question["options"][question["answer"]]] for question in questions])
    numbers = np.arange(len(questions))
    ours, theirs = both_scores(model, encode, recipes, [question["query"] for question in questions])
    right = [
        (offered[numbers, np.take_along_axis(scores, offered, 1).argmax(1)] == answers)
        & np.isfinite(scores[numbers, answers])
        for scores in (ours, theirs)
    ]
    # An option has no ingredient lines, so a request that refuses an allergen or names a diet leaves out all five.
    answered = np.isfinite(np.take_along_axis(ours, offered, 1)).any(1)
    negated = np.array([bool(question["query_type"]["Negated"]) for question in questions])
    subsets = {"": numbers >= 0, " that get an answer": answered, " of those with a negation": answered & negated}
    for name, chosen in subsets.items():
        if chosen.any():
            yield f"Recipe-MPR accuracy, {chosen.sum()} requests{name}", *(f"{r[chosen].mean():.3f}" for r in right)


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def open_embedded(model: str, recipes: Sequence[Any]) -> Collection:
    collection = Collection(model, recipes)
    _ = collection.arrays
    return collection


def speed_rows(model: str, recipes: list[Recipe], chance: random.Random) -> Iterator[Row]:
    open_embedded(model, recipes)
    collection, seconds = timed(open_embedded, model, recipes)
    yield f"Opening {len(recipes):,} embedded recipes", f"{seconds:.1f} s"
    rows = chance.choices(range(len(recipes)), k=TIMED_QUERIES + 1)
    filters = Filters(maximum={"calories": 500})
    questions: dict[str, Callable[[int], Any]] = {
        "search": lambda row: search(collection, f"something like {recipes[row]['title']}"),
        "search with a filter and a refusal": lambda row: search(
            collection, f"a quick {recipes[row]['title']} without nuts", filters=filters
        ),
        "similar": lambda row: similar(collection, row=row + 1),
    }
    for name, ask in questions.items():
        _, *times = [1000 * timed(ask, row)[1] for row in rows]  # the first loads the model
        yield f"{name}: median, 95th percentile", f"{np.median(times):.1f} ms, {np.percentile(times, 95):.1f} ms"


def write_pairs(path: Path, pairs: list[tuple[int, int]], recipes: list[Recipe]) -> None:
    with atomic_write(path) as partial, open(partial, "w", encoding="utf-8") as file:
        for number, pair in enumerate(pairs, 1):
            print(f"# Pair {number}", file=file)
            for recipe in (recipes[row] for row in pair):
                lines, steps = "; ".join(recipe["ingredients"]), " ".join(recipe["steps"])
                print(f"{recipe['title']} ({recipe['id']})\n  {lines}\n  {steps}", file=file)


def duplicate_rows(arguments: argparse.Namespace, recipes: list[Recipe], chance: random.Random) -> Iterator[Row]:
    originals = chance.sample(range(len(recipes)), min(arguments.rewrites, len(recipes)))
    copies = [rewritten(recipes[row], chance) for row in originals]
    # Copies seldom keep their steps word for word, so a second round gives them none.
    for name, added in (("", copies), (", also without steps", [copy | {"steps": []} for copy in copies])):
        groups, seconds = timed(duplicates, open_embedded(arguments.model, [*recipes, *added]), arguments.threshold)
        pairs = {pair for group in groups for pair in combinations([r["row"] - 1 for r in group["recipes"]], 2)}
        found = sum((original, row) in pairs for row, original in enumerate(originals, len(recipes)))
        yield f"Rewritten recipes paired with their originals{name}", f"{found:,} of {len(originals):,}"
        if added is copies:
            others = sorted(pair for pair in pairs if pair[1] < len(recipes))
            yield "Other pairs reported", f"{len(others):,}"
            yield f"duplicates over {len(recipes) + len(added):,} embedded recipes", f"{seconds:.1f} s"
            if arguments.pairs:
                write_pairs(arguments.pairs, chance.sample(others, min(PAIRS_TO_READ, len(others))), recipes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--titles", help="recipes that the model has not seen, to be found by their titles")
    parser.add_argument("--requests", type=Path, help="Recipe-MPR's 500QA.json")
    parser.add_argument("--corpus", help="US recipes, to time queries and to hide rewritten copies in")
    parser.add_argument("--pairs", type=Path, help=f"where to write {PAIRS_TO_READ} of the other pairs, to be read")
    parser.add_argument("--peer", help="a sentence-transformers model (default: the model's base encoder)")
    parser.add_argument("--limit", type=int, help="use only so many recipes or requests of each input")
    parser.add_argument("--rewrites", type=int, default=1000)
    parser.add_argument("--threshold", type=float, default=THRESHOLD)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not (arguments.titles or arguments.requests or arguments.corpus):
        parser.error("give at least one of --titles, --requests and --corpus")
    model, limit = arguments.model, arguments.limit
    peer = arguments.peer or identify(model).settings["base_model"]
    print(machine("sentence-transformers", "numpy"))

    if arguments.titles or arguments.requests:
        if not peer:
            parser.error("the model names no base encoder, so give --peer")
        encode, rows = peer_encoder(peer), list[Row]()
        if arguments.requests:
            rows += request_rows(model, encode, json.loads(arguments.requests.read_bytes())[:limit])
        if arguments.titles:
            recipes = read_corpus(arguments.titles, limit)
            rows += title_rows(
                model, encode, [recipe for recipe in recipes if recipe["title"] and recipe["ingredients"]]
            )
        print_table(["Search", "recipe-hf", peer], rows)
    if arguments.corpus:
        recipes = read_corpus(arguments.corpus, limit)
        print_table(["Speed", "Time"], speed_rows(model, recipes, random.Random(arguments.seed)))
        print_table(["Duplicates", "Result"], duplicate_rows(arguments, recipes, random.Random(arguments.seed)))


if __name__ == "__main__":
    run_benchmark(main)

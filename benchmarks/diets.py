"""How often a diet is claimed falsely, and how often a true one is claimed.

    python -m benchmarks.diets MODEL LABELLED.jsonl

Each record has `contains` and `may_contain`: lists of the verdicts' names. A claim is false if the
recipe contains what the diet rules out. What it only may contain counts neither way.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.verdicts import DIETS

from .common import print_table, run_benchmark


def diet_rows(records: Sequence[Mapping[str, Any]], claims: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    # (diets, 3, recipes): claimed, ruled out and doubtful
    cases = np.array(
        [
            [
                [diet in claimed for claimed in claims],
                *([bool({*labels} & {*record[field]}) for record in records] for field in ("contains", "may_contain")),
            ]
            for diet, labels in DIETS.items()
        ]
    )
    for name, (claimed, ruled_out, doubtful) in [*zip(DIETS, cases, strict=True), ("All", np.hstack(cases))]:
        true = ~ruled_out & ~doubtful
        yield [name, f"{(claimed & ruled_out).sum()} of {claimed.sum()}", f"{(claimed & true).sum()} of {true.sum()}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("file", help="JSON Lines, perhaps .gz")
    arguments = parser.parse_args()
    records = pd.read_json(arguments.file, lines=True).to_dict("records")
    claims = [prediction["diets"] for prediction in load_analyzer(arguments.model).predictions(records)]
    print_table(["Diet", "False claims", "True claims made"], diet_rows(records, claims))


if __name__ == "__main__":
    run_benchmark(main)

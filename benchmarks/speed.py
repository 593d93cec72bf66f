"""Our speed beside the peers', in one run, with the same base encoder and cores.

    python -m benchmarks.speed --train_file train.jsonl.gz --test_file dev.jsonl.gz --model speed-model

The `train` row writes --model, which the other rows use. Without that row, --model must exist.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recipe_hf.model.records import RecipeError
from recipe_hf.training.arguments import DEFAULT_ENCODER

from . import speed_inference, speed_training
from .common import PEER_TOKENS, machine, print_table, run_benchmark
from .timing import Race, Setting

ROWS = {
    "train": speed_training.default_run,
    "finetune": speed_training.fine_tuning,
    "bulk": speed_inference.bulk,
    "all": speed_inference.whole_corpus,
    "int8": speed_inference.int8,
    "one": speed_inference.one_recipe,
    "cold": speed_inference.cold_start,
}
ONNX_ROWS = ("int8", "cold")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--train_file", type=Path, required=True, help="labelled recipes, for the rows train, finetune and all")
    add("--test_file", type=Path, required=True, help="labelled recipes that training did not see, for the others")
    add("--model", type=Path, required=True, help="a model folder")
    add("--encoder", default=DEFAULT_ENCODER, help="the base encoder of the peers and of our training")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    add("--device", choices=("cpu", "cuda"), default="cpu", help="cuda runs both sides in bf16, without the ONNX rows")
    add("--limit", type=int, help="use only the first so many recipes of each file")
    add("--peer_sample", type=int, default=320, help="recipes on which a slow peer is timed, before extrapolating")
    add("--finetune_recipes", type=int, default=640, help="recipes on which our fine-tuning is timed")
    add("--single_recipes", type=int, default=200, help="recipes that are run one at a time")
    add("--cold_starts", type=int, default=3)
    return parser.parse_args()


def races(setting: Setting, rows: list[str]) -> Iterator[list[str]]:
    for row in rows:
        for race in ROWS[row](setting):
            yield race.cells()


def main() -> None:
    flags = parse()
    rows = [row for row in ROWS if row in flags.rows and (flags.device == "cpu" or row not in ONNX_ROWS)]
    if "train" in rows and flags.model.exists():
        raise RecipeError(f"--model {flags.model} exists. Give a new folder, or leave `train` out of --rows.")
    if "train" not in rows and rows != ["finetune"] and not (flags.model / "config.json").exists():
        raise RecipeError(f"--model {flags.model} holds no model. Add `train` to --rows.")
    if flags.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or the commands would find the GPU
    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting(flags, Path(scratch))
        print(machine("sentence-transformers", "onnxruntime"))
        print(f"The peers read {PEER_TOKENS} tokens through every layer. We read all the text, steps through fewer.")
        print_table(Race.HEADER, races(setting, rows))
        print("", *setting.notes, sep="\n")


if __name__ == "__main__":
    run_benchmark(main)

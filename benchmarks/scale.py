"""Time and peak memory as the corpus grows, with a tiny encoder, on recipes varied from real ones.

    python -m benchmarks.scale --train_file train.jsonl.gz

Each job is a new process with one thread, and --jobs of them run at once, so times are CPU seconds. The commands use
the model of the smallest size at every size. Both training stages take --max_steps steps at every size.
"""

import argparse
import os
import random
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import psutil

from recipe_hf import cli
from recipe_hf.commands.convert import write_records
from recipe_hf.inference.loading import quiet_loading
from recipe_hf.model.records import Recipe, RecipeError

from .common import machine, one_string, print_table, read_corpus, run_benchmark

TOKENIZER_RECIPES = 10_000
SAMPLING_SECONDS = 0.02
# Each function by the name under which its caller finds it.
PHASES = {
    "train": {
        "recipe_hf.training.run.load_recipes": "reading",
        "recipe_hf.training.dataset.build_corpus": "serializing and splitting",
        "recipe_hf.training.corpus.near_duplicate_groups": "of which near-duplicates",
        "recipe_hf.training.dataset.Labels": "labels",
        "recipe_hf.training.dataset.fit_vocabulary": "vocabulary",
        "recipe_hf.training.dataset.cache_vectors": "encoding",
        "recipe_hf.training.dataset.build_summaries": "summaries",
        "recipe_hf.training.trainer.RecipeTrainer.train_stage": "the steps of both stages",
        "recipe_hf.training.finishing.review_labels": "of which the review of the labels",
        "recipe_hf.training.trainer.finish": "review, calibration, report and saving",
    },
    "evaluate": {
        "recipe_hf.commands.evaluate.metrics_of": "metrics",
        "recipe_hf.evaluation.report.render_report": "report",
    },
}


@dataclass
class Cost:
    seconds: float = 0.0
    peak_bytes: int = 0  # resident, mapped files included


class Meter:
    def __init__(self) -> None:
        self.costs: dict[str, Cost] = {}
        self.running: list[Cost] = []
        self.process = psutil.Process()
        threading.Thread(target=self.watch, daemon=True).start()

    def sample(self) -> None:
        resident = self.process.memory_info().rss
        for cost in self.running[:]:
            cost.peak_bytes = max(cost.peak_bytes, resident)

    def watch(self) -> None:
        while True:
            self.sample()
            time.sleep(SAMPLING_SECONDS)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self.running.append(self.costs.setdefault(name, Cost()))
        start = time.process_time()
        yield
        self.sample()
        self.running.pop().seconds += time.process_time() - start


def run_job(words: list[str], log: Path) -> dict[str, Cost]:
    meter, command = Meter(), words[0]
    with ExitStack() as stack:
        file = stack.enter_context(open(log, "w", encoding="utf-8"))
        for context in (redirect_stdout(file), redirect_stderr(file), meter.phase(command)):
            stack.enter_context(context)
        for name, title in PHASES.get(command, {}).items():
            stack.enter_context(patch(name, meter.phase(f"{command}: {title}")(resolve_name(name))))
        failed = cli.main(words)
    if failed:
        raise RecipeError(f"{command} failed: {log.read_text(encoding='utf-8')[-1000:]}")
    return meter.costs


def varied(recipes: Sequence[Recipe], most_steps: int | None) -> Iterator[Recipe]:
    """Each has a new title, a new ingredient line, a line of another recipe, and new steps."""
    choose = random.Random(0)
    lines = [line for recipe in recipes for line in recipe["ingredients"]]
    words = sorted({word for line in lines for word in line.split() if word.isalpha()})

    def marked(text: str | None) -> str:
        return " ".join([text or "", *choose.choices(words, k=2)])

    for number, recipe in enumerate(cycle(recipes)):
        kept = choose.sample(recipe["ingredients"], max(len(recipe["ingredients"]) - 2, 0))
        ingredients = [*kept, marked(choose.choice(recipe["ingredients"] or lines)), choose.choice(lines)]
        steps = [marked(step) for step in recipe["steps"][:most_steps]]
        yield {**recipe, "id": number, "title": marked(recipe["title"]), "ingredients": ingredients, "steps": steps}


def make_encoder(folder: Path, recipes: Sequence[Recipe]) -> None:
    """Random weights, and a tokenizer of whole words."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast, set_seed

    words = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.WordLevelTrainer(special_tokens=["[PAD]", "[UNK]"], show_progress=False)
    words.train_from_iterator(map(one_string, recipes[:TOKENIZER_RECIPES]), trainer)
    PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]", unk_token="[UNK]").save_pretrained(folder)
    set_seed(0)
    config = BertConfig(
        vocab_size=words.get_vocab_size(),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
    )
    with quiet_loading():
        BertModel(config).save_pretrained(folder)


def measure(flags: argparse.Namespace, folder: Path) -> dict[int, dict[str, Cost]]:
    recipes, sizes = read_corpus(flags.train_file), sorted(set(flags.sizes))
    make_encoder(folder / "encoder", recipes)
    jobs: list[tuple[int, Future[dict[str, Cost]]]] = []
    with ProcessPoolExecutor(flags.jobs, get_context("spawn"), max_tasks_per_child=1) as pool:

        def start(size: int, *words: object) -> None:
            jobs.append((size, pool.submit(run_job, list(map(str, words)), folder / f"{len(jobs)}.log")))

        for size in sizes:
            write_records(islice(varied(recipes, flags.most_steps), size), folder / f"{size}.jsonl")
            files = ("--train_file", folder / f"{size}.jsonl", "--output_dir", folder / f"model-{size}")
            schedule = ("--max_steps", flags.max_steps, "--per_device_train_batch_size", 64)
            start(size, "train", "--model_name_or_path", folder / "encoder", *files, *schedule)
        jobs[0][1].result()
        model = folder / f"model-{sizes[0]}"
        for size in reversed(sizes):  # the longest first, so that the processes end together
            file, output = folder / f"{size}.jsonl", partial(Path, folder, f"output-{size}")
            start(size, "evaluate", model, file, "--report", output("report.html"))
            start(size, "predict", model, file, "--output", output("predictions.jsonl"))
            start(size, "embed", model, file, "--output", output("embeddings.npy"))
            start(size, "convert", file, "--output", output("records.jsonl"))
        costs: dict[int, dict[str, Cost]] = {size: {} for size in sizes}
        for size, job in jobs:
            costs[size] |= job.result()
            print(f"Measured {next(iter(job.result()))} on {size:,} recipes.", file=sys.stderr)
    return costs


def cells(name: str, costs: list[Cost]) -> list[Any]:
    first, last = costs[0], costs[-1]
    times = [*(f"{cost.seconds:.1f}" for cost in costs), f"{last.seconds / first.seconds:.1f}x"]
    peaks = [*(f"{cost.peak_bytes / 1e6:,.0f}" for cost in costs), f"{last.peak_bytes / first.peak_bytes:.2f}x"]
    return [name, *times, *peaks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--train_file", required=True, help="labelled recipes to vary")
    add("--sizes", type=int, nargs="+", default=[50_000, 500_000])
    add("--jobs", type=int, default=2, help="processes at once")
    add("--max_steps", type=int, default=50, help="optimizer steps in each stage")
    add("--most_steps", type=int, help="keep only so many of each recipe's steps, which are most of its text")
    add("--scratch_dir", help="needs about 10 kB for each recipe (default: the temporary folder)")
    flags = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory(dir=flags.scratch_dir) as folder:
        costs = measure(flags, Path(folder))
    print(machine())
    if flags.most_steps is not None:
        print(f"Each recipe keeps at most {flags.most_steps} of its steps.")
    header = [[*(f"{unit}, {size:,}" for size in costs), "Growth"] for unit in ("CPU s", "Peak MB")]
    rows = (cells(name, [each[name] for each in costs.values()]) for name in costs[min(costs)])
    print_table(["Work", *header[0], *header[1]], rows)


if __name__ == "__main__":
    run_benchmark(main)

"""`recipe-hf evaluate`: a model's metrics on labelled recipes, and an HTML report."""

import argparse
import heapq
import json
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data.findings import BASIS_WORDS
from ..data.options import printable
from ..data.reading import RecipeReader
from ..evaluation.comparison import Comparison, some
from ..evaluation.figures import metrics_of, print_metrics
from ..files import atomic_write
from ..inference.loading import config_folder, recipe_settings
from ..model.records import Recipe, RecipeError, has_text
from .flags import add_model_and_files, open_analyzer, read_options, reporting_empty_rows

ENDINGS = {"report": ".html", "output": ".json"}
LOGGED, VALIDATED = ("stage", "step", "loss"), "validation_"


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--report", type=Path, help="an .html file: charts and the worst errors, on one page")
    parser.add_argument(
        "--train_file", nargs="+", metavar="FILE", help="for the report's baselines (default: they are cross-validated)"
    )
    parser.add_argument("--output", type=Path, help="a .json file for the metrics")


def checked(recipes: Iterable[Recipe], reader: RecipeReader, model: str, config: Any) -> Iterator[Recipe]:
    has_labels = False
    for recipe in recipes:
        if recipe["basis"] and recipe["basis"] != config.basis and config.nutriment_names:
            raise RecipeError(
                f"{reader.place}: nutriments are {BASIS_WORDS[recipe['basis']]}, but {model} predicts them "
                f"{BASIS_WORDS[config.basis]}. If the file does not state its basis, give --basis {config.basis}."
            )
        is_labelled = bool(recipe["nutriments"] or recipe["category"]) or recipe["tags"] is not None
        is_labelled |= any(value is not None for value in recipe.get("targets", {}).values())
        has_labels |= is_labelled and has_text(recipe)
        yield recipe
    if not has_labels:
        raise RecipeError(
            f"{names_of(reader)}: no recipe with text has nutriments, tags or a category to compare with. "
            "`recipe-hf convert` shows what was read, and --columns names unusual columns."
        )


def names_of(reader: RecipeReader) -> str:
    """Without their folders, since a report is passed on."""
    return printable(some([Path(source.name).name for source in reader.sources], 3))


def read_history(model: Path) -> list[dict[str, Any]]:
    """Only the folder that training wrote has one."""
    from ..training.folder import RUN_FILE, read_json

    path = model / RUN_FILE
    if not path.is_file():
        return []
    try:
        history = read_json(path)["history"]
        own = [key for entry in history[:1] for key in entry if key.endswith("_loss") and not key.startswith(VALIDATED)]
        keys = [[*LOGGED, *own, *(key for key in entry if key.startswith(VALIDATED))] for entry in history]
        return [{key: entry[key] + 0 for key in logged} for entry, logged in zip(history, keys, strict=True)]
    except ValueError, KeyError, TypeError:
        raise RecipeError(f"{path} is damaged. Remove it for a report without the losses.") from None


def run_evaluate(arguments: argparse.Namespace) -> None:
    model = Path(arguments.model)
    wanted = {flag: path for flag in ENDINGS if (path := getattr(arguments, flag))}
    for flag, path in wanted.items():
        if path.suffix.lower() != ENDINGS[flag]:
            raise RecipeError(f"--{flag} {path} must end in {ENDINGS[flag]}")
    if arguments.train_file and not arguments.report:
        raise RecipeError("--train_file is for the baselines of the report, so give --report FILE.html too.")
    stored = recipe_settings(arguments.model, config_folder(arguments.model, arguments.revision))
    options = replace(
        read_options(arguments), targets={each["name"]: each["kind"] for each in stored.get("targets", ())}
    )
    reader = RecipeReader(arguments.files, options)
    training = arguments.train_file and RecipeReader(arguments.train_file, options)
    inputs = [*reader.files, *(training.files if training else ()), *model.glob("*.json")]
    with ExitStack() as stack:
        partial = {flag: stack.enter_context(atomic_write(path, inputs)) for flag, path in wanted.items()}
        for path in partial.values():
            path.touch()  # a folder that cannot be written fails now
        history = read_history(model) if arguments.report else []
        analyzer = open_analyzer(arguments)
        config, comparison = analyzer.config, Comparison(analyzer.config.label_map)
        if all(path.is_file() for path in reader.files):  # reading is cheap, but a pipe can be read only once
            shown = tqdm(reader, "Checking", unit=" recipes", delay=2, leave=False, disable=None)
            for _ in checked(shown, reader, arguments.model, config):
                pass
        recipes = checked(reporting_empty_rows(reader, "it is left out"), reader, arguments.model, config)
        for chunk in analyzer.chunks(recipes):
            comparison.add(chunk.recipes, analyzer.decode(chunk), chunk.outputs["z_final"])
        metrics = metrics_of(comparison)
        subject = f"{comparison.count:,} recipes, with nutriments {BASIS_WORDS[config.basis]}"
        print(reader.summary(), file=sys.stderr)
        print_metrics({"Value": metrics}, f"On {subject}")
        for note in comparison.notes():
            print(note, file=sys.stderr)
        if arguments.output:
            partial["output"].write_text(json.dumps(metrics, indent=1) + "\n", encoding="utf-8")
        if arguments.report:
            from ..evaluation.baselines import MAX_BASELINE_RECIPES, baseline_metrics
            from ..evaluation.report import render_report  # matplotlib takes a second to import

            draw = random.Random(0).random  # a sample in bounded memory
            fitted = heapq.nlargest(MAX_BASELINE_RECIPES, filter(has_text, training or ()), key=lambda _: draw())
            baselines = baseline_metrics(config, fitted, [recipe for recipe, _ in comparison.sample])

            subject = f"{model.resolve().name} on {names_of(reader)}: {subject}"
            page = render_report(comparison, metrics, history, subject, baselines=baselines)
            partial["report"].write_text(page, encoding="utf-8")
    for path in wanted.values():
        print(f"Wrote {path}", file=sys.stderr)

"""`recipe-hf evaluate`: a model's figures on labelled recipes, and an HTML report."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..data.findings import BASIS_WORDS
from ..data.reading import RecipeReader
from ..data.text import printable
from ..evaluation.comparison import Comparison, some
from ..evaluation.figures import figures_of, print_figures
from ..files import whole_file
from ..model.errors import RecipeError
from ..model.records import Recipe, has_text
from .model_input import add_model_and_files, open_analyzer, open_recipes, reporting_empty_rows

ENDINGS = {"report": ".html", "output": ".json"}
LOGGED = ("stage", "step", "loss")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_files(parser)
    parser.add_argument("--report", type=Path, help="an .html file: charts and the worst errors, on one page")
    parser.add_argument("--output", type=Path, help="a .json file for the figures")


def checked(recipes: Iterable[Recipe], reader: RecipeReader, model: str, config: Any) -> Iterator[Recipe]:
    has_labels = False
    for recipe in recipes:
        if recipe["basis"] and recipe["basis"] != config.basis and config.nutriment_names:
            raise RecipeError(
                f"{reader.place}: nutriments are {BASIS_WORDS[recipe['basis']]}, but {model} predicts them "
                f"{BASIS_WORDS[config.basis]}. If the file does not state its basis, give --basis {config.basis}."
            )
        is_labelled = bool(recipe["nutriments"] or recipe["category"]) or recipe["tags"] is not None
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
        keys = [*LOGGED, *(key for entry in history[:1] for key in entry if key.endswith("_loss"))]
        return [{key: entry[key] + 0 for key in keys} for entry in history]
    except (ValueError, KeyError, TypeError):
        raise RecipeError(f"{path} is damaged. Remove it for a report without the losses.") from None


def run(arguments: argparse.Namespace) -> None:
    model = Path(arguments.model)
    wanted = {flag: path for flag in ENDINGS if (path := getattr(arguments, flag))}
    for flag, path in wanted.items():
        if path.suffix.lower() != ENDINGS[flag]:
            raise RecipeError(f"--{flag} {path} must end in {ENDINGS[flag]}")
    reader = open_recipes(arguments, labels=True)
    inputs = [*reader.files, *model.glob("*.json")]
    with ExitStack() as stack:
        partial = {flag: stack.enter_context(whole_file(path, inputs)) for flag, path in wanted.items()}
        for path in partial.values():
            path.touch()  # a folder that cannot be written fails now
        history = read_history(model) if arguments.report else []
        analyzer = open_analyzer(arguments)
        config, comparison = analyzer.config, Comparison()
        if all(path.is_file() for path in reader.files):  # reading is cheap, but a pipe can be read only once
            shown = tqdm(reader, "Checking", unit=" recipes", delay=2, leave=False, disable=None)
            for _ in checked(shown, reader, arguments.model, config):
                pass
        recipes = checked(reporting_empty_rows(reader, "it is left out"), reader, arguments.model, config)
        for chunk in analyzer.chunks(recipes):
            predictions = analyzer.decode(chunk)
            comparison.add(chunk.recipes, predictions, chunk.outputs["z_final"])
        figures = figures_of(comparison)
        subject = f"{comparison.count:,} recipes, with nutriments {BASIS_WORDS[config.basis]}"
        print(reader.summary(), file=sys.stderr)
        print_figures({"Value": figures}, f"On {subject}")
        for note in comparison.notes():
            print(note, file=sys.stderr)
        if arguments.output:
            partial["output"].write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
        if arguments.report:
            from ..evaluation.report import render_report  # matplotlib takes a second to import

            subject = f"{model.resolve().name} on {names_of(reader)}: {subject}"
            partial["report"].write_text(render_report(comparison, figures, history, subject), encoding="utf-8")
    for path in wanted.values():
        print(f"Wrote {path}", file=sys.stderr)

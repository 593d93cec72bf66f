"""`train`: from files to a model folder, by `load_recipes`, `build_model` and `RecipeTrainer`."""

from dataclasses import replace
from typing import Any

from datasets import Dataset

from ..data.dataset import load_recipes, open_recipes
from ..data.options import ReadOptions, read_pairs
from ..data.starter.corpus import load_starter
from .arguments import RecipeTrainingArguments
from .building import build_model
from .folder import open_output
from .hub import check_can_push
from .processes import on_main, using_cores
from .trainer import RecipeTrainer, check_can_train


def train(
    arguments: RecipeTrainingArguments, recipes: Any = None, options: ReadOptions | None = None
) -> RecipeTrainer | None:
    """Train into `arguments.output_dir`. `recipes` (dicts, a DataFrame or a Dataset) stand in for `train_file`.

    Returns the trainer, which holds the finished model, or None if that folder held it already.
    """
    check_can_train(arguments)
    if arguments.push_to_hub:
        on_main(lambda: check_can_push(arguments))
    options = options or ReadOptions()
    options = replace(options, targets=read_pairs("targets", arguments.targets) or options.targets)
    is_starter = recipes is None and not arguments.train_file
    with using_cores(arguments.threads), open_output(arguments.output_dir) as output:

        def load(name: str, sources: Any) -> Dataset:
            """One process reads, and all map what it wrote."""
            path = output.work / f"{name}.arrow"
            return open_recipes(path, on_main(lambda: load_recipes(sources, options, cache_file=path).info.description))

        datasets = [
            load("train", load_starter() if is_starter else arguments.train_file if recipes is None else recipes)
        ]
        datasets += [load("validation", arguments.validation_file) if arguments.validation_file else None]
        model = build_model(
            arguments.model_name_or_path,
            datasets[0],
            label_map=arguments.label_map,
            min_label_count=arguments.min_label_count,
            basis=options.record_basis,
            revision=arguments.model_revision,
            token=arguments.hub_token,
            seed=arguments.seed,
            fit_inputs=False,
        )
        trainer = RecipeTrainer(model, arguments, train_dataset=datasets.pop(0), validation_dataset=datasets.pop())
        trainer.is_starter, trainer.has_checked_hub = is_starter, True
        steps = trainer.train().global_step
        trainer.train_dataset = trainer.validation_dataset = None  # their files go with the run
    return trainer if steps else None

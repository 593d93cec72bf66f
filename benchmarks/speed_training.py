"""The speed benchmark's rows for training. The peer is the plain fine-tune."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout

from recipe_hf.training.arguments import RecipeTrainingArguments
from recipe_hf.training.run import train

from .peers import PlainFineTune
from .timing import Race, Setting, sample, timed, timed_command

BATCH = 64  # ours, for a large corpus
GPU_BATCH = 256  # for both sides
VALIDATION_RECIPES = 16


def peer_seconds(setting: Setting) -> float:
    """For each recipe."""
    if setting.peer_step_seconds is None:
        recipes = sample(setting.train, setting.flags.peer_sample)
        on_gpu = {"bf16": True, "per_device_train_batch_size": GPU_BATCH}
        settings = {"use_cpu": True} if setting.device == "cpu" else on_gpu
        with redirect_stdout(sys.stderr):
            trainer = PlainFineTune(setting.flags.encoder).trainer(recipes, str(setting.scratch / "peer"), **settings)
            setting.peer_step_seconds = timed(trainer.train) / len(recipes)
    return setting.peer_step_seconds


def default_run(setting: Setting) -> Iterator[Race]:
    files = ("--train_file", setting.train_file, "--output_dir", setting.model)
    ours = timed_command("train", *files, "--model_name_or_path", setting.flags.encoder)
    count = len(setting.train)
    work = f"A default run on {count:,} recipes, against one epoch"
    yield Race(work, count * peer_seconds(setting), ours, 12, min(setting.flags.peer_sample, count))


def fine_tuning(setting: Setting) -> Iterator[Race]:
    """Stage two alone. Its time includes USDA's food examples, the validation losses and the last checkpoint."""
    recipes = sample(setting.train, setting.flags.finetune_recipes)
    validation_file = setting.as_file(setting.test[:VALIDATION_RECIPES], "validation")
    for step_layers, words, target in ((None, "", 3.5), ("all", ", steps through all", 2)):
        arguments = RecipeTrainingArguments(
            output_dir=str(setting.scratch / f"tuned-{step_layers}"),
            model_name_or_path=setting.flags.encoder,
            validation_file=[str(validation_file)],
            cache_dir=str(setting.scratch / "vectors"),  # filled before the timed stage, which does not read it
            trainable_layers="all",
            step_layers=step_layers,
            head_epochs=0,
            num_train_epochs=1,
            per_device_train_batch_size=BATCH if setting.device == "cpu" else GPU_BATCH,
            save_steps=len(recipes),
            disable_tqdm=True,
        )
        with redirect_stdout(sys.stderr):
            trainer = train(arguments, recipes)
        assert trainer
        batch = min(arguments.per_device_train_batch_size or 0, len(recipes))
        ours = trainer.state.log_history[-1]["train_runtime"] / (trainer.state.global_step * batch)
        yield Race(f"Fine-tuning every layer{words}, for each recipe", peer_seconds(setting), ours, target)
    setting.notes.append(
        "In fine-tuning each side has its defaults: the peer's encoder has dropout, and ours has none."
    )

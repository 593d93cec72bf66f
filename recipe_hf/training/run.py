"""A training run, from files to a model folder."""

import gc
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from accelerate import PartialState

from ..data.options import ReadOptions
from ..data.reading import RecipeReader
from ..data.starter.corpus import load_starter
from ..evaluation.figures import TRAINING_MAP_RECIPES, measure, print_figures
from ..evaluation.report import CROSS_FITTED, write_report
from ..inference.loading import load_model, quiet_loading
from ..model.encoder import layers_of
from ..model.errors import RecipeError
from ..model.modeling_recipe import RecipeModel
from .arguments import RecipeTrainingArguments
from .base import load_base
from .batches import Material
from .building import step_layers_of
from .calibration import calibrate
from .card import RunFacts, render_card
from .folder import OutputFolder, read_json, write_json
from .label_checks import check_labels
from .phrases import add_phrases
from .preparation import prepare
from .processes import describe_hardware, keep_freed_memory, on_main, say, use_cores
from .publishing import check_can_push, push_finished
from .records import RecordFacts, map_records, recipes_at, write_records
from .review import review_labels
from .stages import Stage, plan_stages
from .trainer import RecipeTrainer, check_can_train
from .validation import Validation

SUSPECTS_FILE = "suspect_labels.csv"
REPORT_FILE = "report.html"


def train(
    arguments: RecipeTrainingArguments, recipes: Any = None, options: ReadOptions | None = None
) -> RecipeTrainer | None:
    """Train into `arguments.output_dir`. `recipes` (dicts, a DataFrame or a Dataset) stand in for `train_file`.

    Returns the last stage's trainer, which holds the finished model, or None if that folder held it already.
    """
    use_cores(arguments.threads)
    keep_freed_memory()
    check_can_train(arguments)
    if arguments.push_to_hub:
        on_main(lambda: check_can_push(arguments))
    output = OutputFolder(arguments.output_dir)
    try:
        on_main(output.open)
        trainer = train_into(output, arguments, recipes, options)
        # Windows and NFS cannot delete a file that some process still maps.
        gc.collect()
        PartialState().wait_for_everyone()
    finally:
        output.close()
    if arguments.push_to_hub:
        on_main(lambda: push_finished(output.path, arguments))
    return trainer


def train_into(
    output: OutputFolder, arguments: RecipeTrainingArguments, recipes: Any, options: ReadOptions | None
) -> RecipeTrainer | None:
    records_path = output.work / "records.arrow"
    is_starter = recipes is None and not arguments.train_file

    def read() -> RecordFacts:
        source = load_starter() if is_starter else arguments.train_file if recipes is None else recipes
        readers = {"--train_file": RecipeReader(source, options)}
        if arguments.validation_file:
            readers["--validation_file"] = RecipeReader(arguments.validation_file, options)
        facts = write_records(records_path, readers, bool(arguments.disable_tqdm))
        if facts.basis and not arguments.allow_unusual_labels:
            records = map_records(records_path)
            for flag, count in facts.counts.items():
                check_labels(records[:count], facts.basis, flag)
                records = records[count:]
        return facts

    facts = on_main(read)
    base = load_base(arguments.model_name_or_path, arguments.hub_token, revision=arguments.model_revision)
    step_layers_of(base, arguments)
    arguments.layer_count("trainable_layers", len(layers_of(base.encoder)), least=0)
    old_basis = base.previous and base.previous.config.basis
    basis = facts.basis or (options and options.record_basis) or old_basis or "per_serving"
    if old_basis and basis != old_basis:
        raise RecipeError(f"{arguments.model_name_or_path} predicts nutriments {old_basis}, but these are {basis}.")

    identity = arguments.affecting_weights() | {"--validation_file": "none"} | facts.fingerprints
    identity |= {"--model_name_or_path": base.fingerprint, "--basis": basis}
    if on_main(lambda: output.holds_result_of(identity, arguments.overwrite)):
        say(f"Done already: {output.path} holds the model of this command. --overwrite trains it again.")
        return None
    on_main(lambda: output.begin(identity, arguments.overwrite))

    say(f"Using {describe_hardware()}, in {'bf16' if arguments.bf16 else 'fp16' if arguments.fp16 else 'fp32'}.")
    records = map_records(records_path)
    model, material = prepare(base, records, facts.counts["--train_file"], basis, output.state, arguments)
    stages = plan_stages(arguments, model, len(material.corpus.training_rows), base.previous)
    return Run(model, material, records, output, arguments, is_starter).through(stages)


class Run:
    def __init__(
        self,
        model: RecipeModel,
        material: Material,
        records: pa.Table,
        output: OutputFolder,
        arguments: RecipeTrainingArguments,
        is_starter: bool,
    ) -> None:
        self.model, self.material, self.records, self.output = model, material, records, output
        self.arguments, self.is_starter = arguments, is_starter
        rows = material.corpus.validation_rows
        self.held_out = material.labels.without_masked(recipes_at(records, rows), rows)
        self.first_figures = output.state / "review.json"
        self.history: list[dict[str, Any]] = []

    def through(self, stages: list[Stage]) -> RecipeTrainer:
        for stage in stages:
            if stage.number == 2:
                on_main(lambda: self.note_first_figures(stages[0]))
            folder = self.output.state / f"stage-{stage.number}"
            figures = partial(lambda stage: self.validation(stage).figures(), stage)
            trainer = RecipeTrainer(self.model, self.arguments, stage, self.material, folder, figures)
            trainer.run()
            self.history += [{**entry, "stage": stage.number} for entry in trainer.state.log_history if "loss" in entry]
        on_main(lambda: self.finish(stages[-1], self.review(stages[-1])))
        if not trainer.is_world_process_zero():
            trainer.model = trainer.model_wrapped = load_model(str(self.output.path)).to(self.arguments.device)  # type: ignore[arg-type]
        trainer.model.eval().requires_grad_(True)
        trainer.args.output_dir = str(self.output.path)
        trainer.release_corpus(self.held_out)
        return trainer

    def validation(self, stage: Stage) -> Validation:
        size = self.arguments.per_device_eval_batch_size
        return Validation(self.model, self.material.corpus, self.held_out, self.material.cached(stage), size)

    def note_first_figures(self, first: Stage) -> None:
        if first.number == 1 and not self.first_figures.exists():
            write_json(self.first_figures, {"figures": self.validation(first).figures()})

    def review(self, last: Stage) -> dict[str, Any] | None:
        size, suspects = self.arguments.per_device_eval_batch_size, self.output.state / SUSPECTS_FILE
        return review_labels(self.model, self.material, last, self.records, size, suspects)

    def finish(self, last: Stage, tag_ground: dict[str, Any] | None) -> None:
        """Add the phrases, calibrate, measure and write the model."""
        model, corpus, labels = self.model, self.material.corpus, self.material.labels
        config, validation = model.config, self.validation(last)
        figures = {"Stage 1": read_json(self.first_figures)["figures"] if self.first_figures.exists() else {}}
        figures[f"Stage {last.number}"] = validation.figures()
        outputs = validation.outputs() if self.held_out else {}
        blends = add_phrases(model, corpus, labels, outputs, bool(self.arguments.disable_tqdm))
        config.calibration["tag_ground"] = tag_ground
        predictions, embeddings = [], np.zeros((0, config.projection_dim), np.float32)
        if self.held_out:
            known = labels.take(corpus.validation_rows, self.material.channels)
            known["nutriment_labels"] = known["nutriment_labels"][:, model.reported]
            predictions, embeddings = calibrate(validation, known, blends), validation.outputs()["z_final"]
        final = figures["Saved"] = measure(self.held_out, predictions, embeddings, TRAINING_MAP_RECIPES)
        counts = len(corpus.training_rows), len(corpus.validation_rows)
        model.card = render_card(config, RunFacts(*counts, figures=final, is_starter=self.is_starter))

        def write(folder: Path) -> None:
            with quiet_loading():
                model.save_pretrained(folder)
            write_report(folder / REPORT_FILE, self.held_out, predictions, embeddings, self.history)
            shutil.copyfile(self.output.state / SUSPECTS_FILE, folder / SUSPECTS_FILE)

        self.output.finish(write, {"figures": figures, "history": self.history})
        if final:
            print_figures(figures, f"On {len(self.held_out):,} validation recipes")
            say(CROSS_FITTED)
        say(f"Saved the model in {self.output.path}, with {REPORT_FILE} and {SUSPECTS_FILE}.")

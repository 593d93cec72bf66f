"""`RecipeTrainer`: two stages of gradient steps, then calibration, into a folder from which a run resumes."""

import copy
import math
import shutil
import signal
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import (
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerCallback,
    TrainerState,
    get_scheduler,
    set_seed,
)
from transformers.integrations import get_reporting_integration_callbacks
from transformers.trainer_utils import TrainOutput

from ..data.dataset import Records
from ..evaluation.scoring import score_model
from ..inference.loading import quiet_loading
from ..model.modeling_recipe import RecipeModel, layers_of
from ..model.records import Recipe, RecipeError
from ..model.saving import read_card
from .arguments import LABEL_SETTINGS, RecipeTrainingArguments
from .base import weights_fingerprint
from .building import apply_arguments, restore
from .calibration import Validation
from .dataset import Items, Loader, StageBatches, TrainingData, prepare_data
from .finishing import finish, note_first_metrics
from .folder import (
    PARTIAL,
    OutputFolder,
    accept_checkpoint,
    checkpoints_in,
    noting_signals,
    open_output,
    reporting_failed_writes,
    step_of,
)
from .hub import check_can_push, push_finished, push_model
from .label_checks import check_labels
from .processes import announce, describe_hardware, on_main, progress, using_cores
from .stages import Stage, plan_stages, prepare_encoder

# A row of the bag is in few batches, and the dish overfits sooner than the foods.
BAG_RATE_FACTOR = 6.0
LABEL_LAYERS, LABEL_RATE_FACTOR = ("composer.dish.", "composer.meaning.", "heads."), 0.33
BAG_DECAY_SHARE = 0.15  # at its high rate, a rare row would fade before it is met again
STEPS_BETWEEN_GPU_SYNCS = 10
VALIDATIONS_PER_STAGE, RECIPES_FOR_VALIDATION_LOSS = 6, 256
# By argument of `Trainer`: what to do instead.
UNSUPPORTED_ARGUMENTS = {
    "data_collator": "batches are cut from one table of segments",
    "model_init": "both stages train one model",
    "compute_loss_func": "add an `Objective` to a subclass of the model",
    "optimizers": "each stage makes its own, so give `optimizer_cls_and_kwargs`",
}


def loader_options(arguments: RecipeTrainingArguments) -> dict[str, Any]:
    names = ("num_workers", "pin_memory", "persistent_workers", "prefetch_factor", "multiprocessing_context")
    return {name: getattr(arguments, f"dataloader_{name}") for name in names}


def check_can_train(arguments: RecipeTrainingArguments) -> None:
    """The Trainer would object to these settings only once the corpus is encoded."""
    layer = torch.nn.Linear(1, 1, device="meta")
    try:
        optimizer_class, options = Trainer.get_optimizer_cls_and_kwargs(arguments, layer)  # type: ignore[arg-type]
        optimizer = optimizer_class(layer.parameters(), **options)
        get_scheduler(arguments.lr_scheduler_type, optimizer, 1, 100, arguments.lr_scheduler_kwargs)  # type: ignore[arg-type]
        for callback in get_reporting_integration_callbacks(arguments.report_to):
            callback()
        DataLoader([], **loader_options(arguments))  # type: ignore[arg-type]
    except (ImportError, RuntimeError, TypeError, ValueError) as error:
        raise RecipeError(
            f"The optimizer, its schedule, the data loader or --report_to cannot be set up: {error}"
        ) from None


def stage_arguments(arguments: RecipeTrainingArguments, stage: Stage, folder: Path) -> RecipeTrainingArguments:
    arguments = copy.copy(arguments)
    arguments.output_dir, arguments.max_steps, arguments.push_to_hub = str(folder), stage.steps, False
    arguments.num_train_epochs = 0  # `max_steps` decides
    parts = arguments.world_size * arguments.gradient_accumulation_steps
    arguments.per_device_train_batch_size = math.ceil(stage.batch_size / parts)
    arguments.logging_steps = arguments.logging_steps or math.ceil(stage.steps / 30)
    arguments.save_steps = arguments.save_steps or min(math.ceil(stage.steps / 4), 500)
    return arguments


def has_adapters(module: nn.Module) -> bool:
    return any(type(each).__module__.startswith("peft.") for each in module.modules())


def joined(training: Records, validation: Records) -> pa.Table:
    tables = [each.table for each in (training, validation)]
    if len({table["id"].type for table in tables} - {pa.null()}) > 1:
        tables = [table.set_column(0, "id", table["id"].cast(pa.string())) for table in tables]
    return pa.concat_tables(tables, promote_options="default")


class StageControl(TrainerCallback):
    """Shows a stage's progress, and ends it with a checkpoint: at its last step, or after a signal."""

    def __init__(self, stage: Stage, signals: list[int], accelerator: Any) -> None:
        self.stage, self.signals, self.accelerator = stage, signals, accelerator
        self.stopped_by = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar = progress(self.stage.title, args.disable_tqdm, total=state.max_steps, initial=state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update()
        number = max(self.signals, default=0)
        if args.world_size == 1:
            self.stopped_by = number
        elif args.use_cpu or not state.global_step % STEPS_BETWEEN_GPU_SYNCS:  # all must stop after the same step
            self.stopped_by = int(self.accelerator.gather(torch.tensor([number], device=args.device)).max())
        if self.stopped_by or control.should_training_stop:
            control.should_log = control.should_save = control.should_training_stop = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if "loss" in logs and not args.disable_tqdm:
            losses = {name: value for name, value in logs.items() if name.endswith("_loss") and value}
            shown = {name[:-5]: f"{losses[name]:.3g}" for name in losses if not name.startswith("validation_")}
            self.bar.set_postfix(shown, refresh=False)
        elif "train_runtime" not in logs:
            values = ", ".join(f"{name} {value:.4g}" for name, value in logs.items())
            announce(f"{self.stage.title}, step {state.global_step}: {values}")

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()


class RecipeTrainer(Trainer):
    """A `Trainer` for a `RecipeModel`, or for a `PeftModel` whose adapters are in the encoder.

    Data sets are anything that `load_recipes` takes. `eval_dataset` is only ever scored. Probabilities, thresholds and
    intervals are fitted on `validation_dataset`, which by default is split off from `train_dataset`.
    """

    args: RecipeTrainingArguments
    model: RecipeModel
    is_starter = has_checked_hub = False

    def __init__(
        self,
        model: Any = None,
        args: RecipeTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        model_init: Any = None,
        compute_loss_func: Any = None,
        compute_metrics: Callable[..., dict[str, float]] | None = None,
        callbacks: list[TrainerCallback] | None = None,
        optimizers: tuple[Any, Any] = (None, None),
        optimizer_cls_and_kwargs: Any = None,
        preprocess_logits_for_metrics: Any = None,
        *,
        validation_dataset: Any = None,
    ) -> None:
        self.peft_model = model if hasattr(model, "merge_and_unload") else None
        model, args = model.get_base_model() if self.peft_model else model, args or RecipeTrainingArguments()
        is_processor = hasattr(data_collator, "readers")
        given = (None if is_processor else data_collator, model_init, compute_loss_func, any(optimizers) or None)
        for (name, remedy), value in zip(UNSUPPORTED_ARGUMENTS.items(), given, strict=True):
            if value is not None:
                raise RecipeError(f"RecipeTrainer takes no `{name}`: {remedy}. A stock `Trainer` takes any.")
        self.check_setup(model, args)
        # Each stage has its own values of these.
        usual = copy.copy(args)
        usual.per_device_train_batch_size, usual.num_train_epochs, usual.push_to_hub = 1, 1, False
        usual.eval_strategy, usual.logging_steps, usual.save_steps = "no", 1, 1
        super().__init__(
            model,
            usual,
            model.processor,
            compute_metrics=compute_metrics,
            callbacks=callbacks,
            optimizer_cls_and_kwargs=optimizer_cls_and_kwargs,
            preprocess_logits_for_metrics=preprocess_logits_for_metrics,
        )
        self.remove_callback(ProgressCallback)
        self.remove_callback(PrinterCallback)
        self.args, self.train_dataset, self.eval_dataset = args, train_dataset, eval_dataset
        self.validation_dataset = args.validation_file if validation_dataset is None else validation_dataset
        self.held_out: list[Recipe] = []  # the validation recipes, once trained
        self.batches: StageBatches | None = None  # while a stage runs

    def check_setup(self, model: Any, args: Any) -> None:
        if getattr(getattr(model, "config", None), "model_type", None) != "recipe" or model.processor is None:
            raise RecipeError("Give RecipeTrainer a model from `build_model` or `RecipeModel.from_pretrained`.")
        if not isinstance(args, RecipeTrainingArguments):
            raise RecipeError("Give RecipeTrainer `RecipeTrainingArguments`. A stock `Trainer` takes any.")
        if has_adapters(model.composer) or has_adapters(model.heads) or (has_adapters(model) and not self.peft_model):
            raise RecipeError(
                "Give RecipeTrainer the result of `get_peft_model`, with adapters in the encoder alone and no "
                "`modules_to_save`. All that follows the encoder is always trained."
            )
        built = model.origin.label_settings if model.origin else {}
        for name in LABEL_SETTINGS:
            if (
                getattr(args, name) not in (None, 1)
                and f"--{name}" not in built
                and (name != "label_map" or not model.origin)
            ):
                raise RecipeError(f"`{name}` decides the model's heads, so give it to `build_model`.")
        args.layer_count("trainable_layers", len(layers_of(model.encoder)), minimum=0)
        if Path(args.output_dir).is_file():
            raise RecipeError(f"--output_dir {args.output_dir} is a file.")

    # --- The run.

    def train(  # type: ignore[override]
        self, resume_from_checkpoint: bool | None = None, trial: None = None, ignore_keys_for_eval: Any = None
    ) -> TrainOutput:
        """Trains the model in place, calibrates it, and saves it in `output_dir`.

        An unfinished run in that folder is resumed. If the run has finished, the model becomes the one that it made.
        """
        if trial is not None or not isinstance(resume_from_checkpoint, bool | None):
            raise RecipeError("RecipeTrainer resumes from `output_dir` by itself, and runs no hyperparameter search.")
        if self.train_dataset is None:
            raise RecipeError("Give RecipeTrainer a `train_dataset`.")
        args = self.args
        check_can_train(args)
        if args.push_to_hub and not self.has_checked_hub:
            on_main(lambda: check_can_push(args))
        with using_cores(args.threads), open_output(args.output_dir) as output:
            result = self.train_into(output)
        self.model.eval().requires_grad_(True)
        vars(self).pop("model_identity", None)
        if args.push_to_hub:
            on_main(lambda: push_finished(output.path, args, model=self.model))
        return result

    def read_datasets(self) -> tuple[pa.Table, int | None, dict[str, str]]:
        """All records, how many are for training if the rest are for validation, and their fingerprints by flag."""
        config = self.model.config
        datasets = {"--train_file": self.train_dataset, "--validation_file": self.validation_dataset}
        kinds = {target["name"]: target["kind"] for target in config.targets}
        read = {flag: Records(dataset, kinds) for flag, dataset in datasets.items() if dataset is not None}
        for flag, records in read.items():
            if records.basis not in (None, config.basis):
                raise RecipeError(
                    f"{flag} has nutriments {records.basis}, and the model {config.basis}. Do not mix them."
                )
            if records.basis and not self.args.allow_unusual_labels:
                check_labels(records.table, records.basis, flag)
        fingerprints = {"--validation_file": "none"} | {
            flag: f"{read[flag].digest} {read[flag].basis}" for flag in read
        }
        training = read["--train_file"]
        if len(read) == 1:
            return training.table, None, fingerprints
        return joined(*read.values()), len(training.table), fingerprints

    @cached_property
    def model_identity(self) -> dict[str, str]:
        """From before the first step, so that an interrupted `train` can be called again."""
        model, origin = self.model, self.model.origin
        is_as_built = (
            origin and not model.config.calibration and weights_fingerprint(model.encoder) == origin.built_fingerprint
        )
        return {
            "--model_name_or_path": origin.fingerprint if is_as_built else weights_fingerprint(model),
            "--basis": model.config.basis,
            **(origin.label_settings if origin else {}),
        }

    def train_into(self, output: OutputFolder) -> TrainOutput:
        model, args = self.model, self.args
        records, training_count, fingerprints = self.read_datasets()
        identity = args.affecting_weights() | fingerprints | on_main(lambda: self.model_identity)
        if on_main(lambda: output.holds_result_of(identity, args.overwrite)):
            announce(f"Done already: {output.path} holds the model of this command. --overwrite trains it again.")
            self.merge_adapters()
            self.become_finished(output)
            return TrainOutput(0, math.nan, {})
        apply_arguments(model, args, records[:training_count])
        on_main(lambda: output.begin(identity, args.overwrite))
        announce(f"Using {describe_hardware()}, in {'bf16' if args.bf16 else 'fp16' if args.fp16 else 'fp32'}.")
        if checkpoint := output.last_checkpoint():
            restore(model, checkpoint, encoder=False)  # the cached vectors are those of the encoder as it was found
        fingerprint = identity["--model_name_or_path"]
        data = prepare_data(model, records, training_count, fingerprint, output.state, args, bool(checkpoint))
        adapters = [
            name for name, weight in model.encoder.named_parameters() if self.peft_model and weight.requires_grad
        ]
        stages, history = plan_stages(args, model, len(data.corpus.training_rows), adapters), []
        for stage in stages:
            if stage is not stages[0]:
                on_main(lambda: note_first_metrics(Validation(model, data, stages[0], args), output))
            self.train_stage(stage, data, output.state / f"stage-{stage.number}")
            history += [{**entry, "stage": stage.number} for entry in self.state.log_history]
        self.state.log_history, losses = history, [entry for entry in history if "loss" in entry]
        self.merge_adapters()
        metrics = on_main(lambda: finish(model, data, stages[-1], losses, output, args, self.is_starter))
        if not self.is_world_process_zero():
            self.become_finished(output)
        self.held_out = data.labels.without_masked(records, data.corpus.validation_rows)
        steps = sum(max(entry["step"] for entry in history if entry["stage"] == stage.number) for stage in stages)
        return TrainOutput(int(steps), losses[-1]["loss"] if losses else math.nan, metrics)

    def merge_adapters(self) -> None:
        if self.peft_model:
            self.peft_model.merge_and_unload()
            self.peft_model = None

    def become_finished(self, output: OutputFolder) -> None:
        restore(self.model, output.path)
        self.model.card = read_card(output.path, {})

    # --- One stage.

    def train_stage(self, stage: Stage, data: TrainingData, folder: Path) -> None:
        """To its end, from its last checkpoint if it has one."""
        last, arguments = next(reversed(checkpoints_in(folder)), None), self.args
        if last:  # it keeps the length that it began with, whatever the release
            self.state = TrainerState.load_from_json(str(last / "trainer_state.json"))
            stage = replace(stage, steps=self.state.max_steps)
            announce(f"{stage.title}: resuming after step {step_of(last)} of {stage.steps}.")
            restore(self.model, last)
            if step_of(last) == stage.steps:
                return
        prepare_encoder(self.model, stage, arguments.encoder_dropout)
        parts = arguments.world_size * arguments.gradient_accumulation_steps
        self.batches = StageBatches(data, stage, parts, arguments.split_seed, hides_text=arguments.dropout > 0)
        self.args = stage_arguments(arguments, stage, folder)
        folder.mkdir(exist_ok=True)
        self._train_batch_size = self.args.train_batch_size
        self.loss_totals = torch.zeros(len(self.model.objectives), device=arguments.device)
        self.parts_in_totals = 0
        set_seed(arguments.seed)
        with noting_signals() as signals, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")  # accelerate's to mend
            self.add_callback(control := StageControl(stage, signals, self.accelerator))
            try:
                super().train(resume_from_checkpoint=str(last) if last else None)
            finally:
                self.remove_callback(control)
                self.accelerator.unwrap_model(self.model_wrapped, keep_fp32_wrapper=False)
                self.args, self.model_wrapped, self.batches = arguments, self.model, None
                self.optimizer = self.callback_handler.optimizer = self.callback_handler.train_dataloader = None
                self.accelerator.free_memory()
        if number := control.stopped_by or max(signals, default=0):
            announce(f"Stopped after step {self.state.global_step}, with a checkpoint. The same command resumes.")
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    @property
    def running(self) -> StageBatches:
        if self.batches is None:
            raise RecipeError("Only `train` has batches, a stage and an optimizer.")
        return self.batches

    def get_train_dataloader(self) -> Loader:
        batches, args = self.running, self.args
        items = Items(batches.steps_per_epoch, range(args.process_index, batches.parts, args.world_size))
        return Loader(
            batches,
            batch_size=None,
            sampler=items,
            generator=torch.Generator(),  # or starting an epoch would draw from dropout's generator
            **loader_options(args),
        )

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Loader:
        dataloader.sampler.skipped = num_batches
        return dataloader

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        stage = self.running.stage
        rates = {  # by the start of a weight's name
            "encoder.": self.args.learning_rate,
            "composer.bag.": stage.head_learning_rate * BAG_RATE_FACTOR,
            **dict.fromkeys(LABEL_LAYERS, stage.label_learning_rate * LABEL_RATE_FACTOR),
            "": stage.head_learning_rate,
        }
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.model.named_parameters():
            if weight.requires_grad:
                rate = next(rate for prefix, rate in rates.items() if name.startswith(prefix))
                share = BAG_DECAY_SHARE if name.startswith("composer.bag.") else weight.ndim > 1
                groups.setdefault((rate, self.args.weight_decay * share), []).append(weight)
        optimizer_class, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(
            self.args, self.model
        )
        self.optimizer = optimizer_class(
            [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
            **options,
        )
        return self.optimizer

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        outputs = model(**inputs)
        loss = outputs.loss
        if model.training:
            # The parts of a step add up to its loss, but the Trainer and DDP average them.
            parts = self.running.parts
            self.loss_totals += parts * torch.stack([each.detach() for each in outputs.losses.values()])
            self.parts_in_totals += 1
            loss = parts * loss
            if not len(inputs["servings"]):
                # With fewer recipes than parts the encoder may not run, and DDP would wait for its gradients for ever.
                loss = loss + 0 * sum(weight.sum() for weight in self.model.parameters())
        return (loss, outputs) if return_outputs else loss

    def mean_losses(self) -> dict[str, float]:
        means = self.accelerator.reduce(self.loss_totals.clone(), "mean") / max(self.parts_in_totals, 1)
        losses = dict(zip((each.name for each in self.model.objectives), means.tolist(), strict=True))
        if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
            raise self.diverged(f"The {broken[0]} loss is")
        return losses

    def diverged(self, subject: str) -> RecipeError:
        return RecipeError(
            f"{subject} not finite by step {self.state.global_step} of stage {self.running.stage.number}, so the run "
            "stops. Lower --head_learning_rate or --learning_rate, and add --overwrite."
        )

    def validation(self, recipes: int | None = None) -> Validation:
        return Validation(self.model, self.running.data, self.running.stage, self.args, recipes)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Adds each objective's loss, and a few times in a stage those on some validation recipes."""
        if "loss" in logs:
            logs |= {f"{name}_loss": value for name, value in self.mean_losses().items()}
            self.loss_totals.zero_()
            self.parts_in_totals = 0
            step, period = self.state.global_step, math.ceil(self.state.max_steps / VALIDATIONS_PER_STAGE)
            if step % period < self.state.logging_steps or step == self.state.max_steps:
                losses = self.validation(RECIPES_FOR_VALIDATION_LOSS).losses()
                logs |= {f"validation_{name}": value for name, value in losses.items()}
        super().log(logs, start_time)

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the Trainer's estimate walks every weight on every step, and does not hold for segments

    # --- Scoring, saving and publishing.

    def evaluate(  # type: ignore[override]
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The losses and metrics on `eval_dataset`, or on the trainer's own, or else on the validation recipes."""
        dataset: Any = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(dataset, str) and isinstance(self.eval_dataset, Mapping) and dataset in self.eval_dataset:
            dataset = self.eval_dataset[dataset]
        if isinstance(dataset, Mapping) and all(hasattr(each, "with_format") for each in dataset.values()):
            scored = (self.evaluate(each, ignore_keys, f"{metric_key_prefix}_{name}") for name, each in dataset.items())
            return {key: value for metrics in scored for key, value in metrics.items()}
        if dataset is None and self.batches is not None:
            found = on_main(lambda: self.validation().metrics())
        elif dataset is None and not self.held_out:
            raise RecipeError("There are no validation recipes. Give `evaluate` a data set.")
        else:
            found = on_main(lambda: score_model(self.model, self.held_out if dataset is None else dataset))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in found.items()}
        if self.compute_metrics and dataset is not None:
            metrics = (self.predict(dataset, ignore_keys, metric_key_prefix).metrics or {}) | metrics
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        """Only of sound weights, and under its own name only once it is whole."""
        folder = Path(self.args.output_dir)
        self.mean_losses()
        if not torch.stack([weight.detach().sum() for weight in self.model.parameters()]).isfinite().all():
            raise self.diverged("A weight is")
        if self.state.global_step == self.state.max_steps:
            with torch.no_grad():  # no loss comes after the last update. Every process looks at the same batch
                outputs = self.model.eval()(**self._prepare_inputs(self.running[0, 0]))
            if not (outputs.loss.isfinite() and outputs.nutriments.isfinite().all()):
                raise self.diverged("The loss is")
        on_main(lambda: shutil.rmtree(folder / PARTIAL, ignore_errors=True))
        try:
            with reporting_failed_writes(f"a checkpoint in {folder}"):
                super()._save_checkpoint(model, trial)
        except RecipeError:
            shutil.rmtree(folder / PARTIAL, ignore_errors=True)
            raise
        self.accelerator.wait_for_everyone()
        on_main(lambda: accept_checkpoint(folder, self.args.save_total_limit))

    def _get_output_dir(self, trial: Any) -> str:
        return str(Path(self.args.output_dir, PARTIAL))

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        # The Trainer would add a pickle of the arguments, with the Hub token in it.
        if self.args.should_save:
            with quiet_loading():
                self.model.save_pretrained(output_dir or self.args.output_dir)

    def push_to_hub(self, commit_message: str | None = None, blocking: bool = True, **options: Any) -> Any:  # type: ignore[override]
        """Publish the model alone, never the output folder. It always blocks."""
        if not self.args.hub_model_id:
            raise RecipeError("Set `hub_model_id` to the name of the repository.")
        folder = Path(self.args.output_dir)
        return on_main(lambda: push_model(self.model, folder, self.args, commit_message=commit_message, **options))

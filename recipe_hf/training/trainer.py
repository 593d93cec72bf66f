"""The `Trainer` of one stage."""

import copy
import math
import shutil
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainerState, get_scheduler
from transformers.integrations import get_reporting_integration_callbacks

from ..data.reading import read_recipes
from ..evaluation.figures import measure
from ..inference.loading import load_model, quiet_loading
from ..model.configuration_recipe import LOSSES
from ..model.errors import RecipeError
from ..model.modeling_recipe import RecipeModel
from ..model.records import Recipe
from .arguments import RecipeTrainingArguments
from .batches import Batches, Items, Loader, Material
from .checkpoints import PARTIAL, accept_checkpoint, checkpoints_in, noting_signals, reporting_failed_writes, step_of
from .processes import on_main, progress, say
from .publishing import push_model
from .stages import Stage, prepare_encoder

# A row of the bag is in few batches, and the dish overfits sooner than the foods.
BAG_RATE_FACTOR = 6.0
LABEL_LAYERS, LABEL_RATE_FACTOR = ("composer.dish.", "composer.meaning.", "heads."), 0.33
BAG_DECAY_SHARE = 0.15  # at its high rate, a rare row would fade before it is met again
STEPS_BETWEEN_GPU_SYNCS = 10


class StageProgress(TrainerCallback):
    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar = progress(self.title, args.disable_tqdm, total=state.max_steps, initial=state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        shown = {name: f"{value:.3g}" for name, value in logs.items() if name.endswith("_loss") and value}
        if "loss" in logs and not args.disable_tqdm:
            self.bar.set_postfix({name.removesuffix("_loss"): value for name, value in shown.items()}, refresh=False)
        elif "train_runtime" not in logs:
            say(f"{self.title}, step {state.global_step}: " + ", ".join(f"{k} {v:.4g}" for k, v in logs.items()))

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()


def stage_arguments(arguments: RecipeTrainingArguments, stage: Stage, folder: Path) -> RecipeTrainingArguments:
    arguments = copy.copy(arguments)
    arguments.output_dir, arguments.max_steps, arguments.push_to_hub = str(folder), stage.steps, False
    arguments.num_train_epochs = 0  # `max_steps` decides
    parts = arguments.world_size * arguments.gradient_accumulation_steps
    arguments.per_device_train_batch_size = math.ceil(stage.batch_size / parts)
    arguments.logging_steps = arguments.logging_steps or math.ceil(stage.steps / 30)
    arguments.save_steps = arguments.save_steps or min(math.ceil(stage.steps / 4), 500)
    return arguments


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


class RecipeTrainer(Trainer):
    """Logs each loss apart, and divides each by its count of labels over the whole optimizer step."""

    args: RecipeTrainingArguments
    model: RecipeModel
    train_dataset: Batches

    def __init__(
        self,
        model: RecipeModel,
        arguments: RecipeTrainingArguments,
        stage: Stage,
        material: Material,
        folder: Path,
        validate: Callable[[], dict[str, float]],
    ) -> None:
        for checkpoint in checkpoints_in(folder)[-1:]:  # it keeps the length that it began with, whatever the release
            stage = replace(stage, steps=TrainerState.load_from_json(str(checkpoint / "trainer_state.json")).max_steps)
        self.stage, self.folder, self.validate = stage, folder, validate
        prepare_encoder(model, stage, arguments.encoder_dropout)
        parts = arguments.world_size * arguments.gradient_accumulation_steps
        seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
        batches = Batches(material, stage, parts, seed, hides_text=arguments.dropout > 0)
        super().__init__(
            model,
            stage_arguments(arguments, stage, folder),
            train_dataset=batches,
            eval_dataset=batches,
            callbacks=[StageProgress(stage.title)],
        )
        self.remove_callback(ProgressCallback)
        self.remove_callback(PrinterCallback)
        self.loss_totals = torch.zeros(len(LOSSES), device=self.args.device)
        self.parts_in_totals = 0
        self.signals: list[int] = []
        self.stopped_by = 0

    def run(self) -> None:
        """Train to the end of the stage, from its last checkpoint if it has one."""
        last = next(reversed(checkpoints_in(self.folder)), None)
        if last:
            say(f"{self.stage.title}: resuming after step {step_of(last)} of {self.stage.steps}.")
        if last and step_of(last) == self.stage.steps:
            self._load_from_checkpoint(str(last))
            self.state = self.state.load_from_json(str(last / "trainer_state.json"))
            return
        with noting_signals() as self.signals, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")  # accelerate's to mend
            self.train(resume_from_checkpoint=str(last) if last else None)
        self.accelerator.unwrap_model(self.model_wrapped, keep_fp32_wrapper=False)
        self.model_wrapped, self.optimizer, self.callback_handler.optimizer = self.model, None, None
        self.accelerator.free_memory()
        if number := self.stopped_by or max(self.signals, default=0):
            say(f"Stopped after step {self.state.global_step}, with a checkpoint. The same command resumes.")
            raise SystemExit(128 + number)

    def get_train_dataloader(self) -> Loader:
        batches, args = self.train_dataset, self.args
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
        rates = {  # by the start of a weight's name
            "encoder.": self.args.learning_rate,
            "composer.bag.": self.stage.head_learning_rate * BAG_RATE_FACTOR,
            **dict.fromkeys(LABEL_LAYERS, self.stage.label_learning_rate * LABEL_RATE_FACTOR),
            "": self.stage.head_learning_rate,
        }
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.model.named_parameters():
            if weight.requires_grad:
                rate = next(rate for prefix, rate in rates.items() if name.startswith(prefix))
                share = BAG_DECAY_SHARE if name.startswith("composer.bag.") else weight.ndim > 1
                groups.setdefault((rate, self.args.weight_decay * share), []).append(weight)
        optimizer_class, options = self.get_optimizer_cls_and_kwargs(self.args, self.model)
        self.optimizer = optimizer_class(
            [{"params": weights, "lr": rate, "weight_decay": decay} for (rate, decay), weights in groups.items()],
            **options,
        )
        return self.optimizer

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        outputs = model(**inputs)
        # The parts of a step add up to its loss, but the Trainer and DDP average them.
        parts = self.train_dataset.parts
        self.loss_totals += parts * torch.stack([outputs.losses[name].detach() for name in LOSSES])
        self.parts_in_totals += 1
        loss = parts * outputs.loss
        if not len(inputs["servings"]):
            # With fewer recipes than parts the encoder may not run, and DDP would wait for its gradients for ever.
            loss = loss + 0 * sum(weight.sum() for weight in self.model.parameters())
        return (loss, outputs) if return_outputs else loss

    def mean_losses(self) -> dict[str, float]:
        means = self.accelerator.reduce(self.loss_totals.clone(), "mean") / max(self.parts_in_totals, 1)
        losses = dict(zip(LOSSES, means.tolist(), strict=True))
        if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
            raise self.diverged(f"The {broken[0]} loss is")
        return losses

    @torch.no_grad()
    def check_last_update(self) -> None:
        """No loss of the stage comes after it. Every process looks at the same batch, so all agree."""
        outputs = self.model.eval()(**self._prepare_inputs(self.train_dataset[0, 0]))
        if not (outputs.loss.isfinite() and outputs.nutriments.isfinite().all()):
            raise self.diverged("The loss is")

    def diverged(self, subject: str) -> RecipeError:
        return RecipeError(
            f"{subject} not finite by step {self.state.global_step} of stage {self.stage.number}, so the run stops. "
            "Lower --head_learning_rate or --learning_rate, and add --overwrite."
        )

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs:
            logs |= {f"{name}_loss": value for name, value in self.mean_losses().items()}
            self.loss_totals.zero_()
            self.parts_in_totals = 0
        super().log(logs, start_time)

    def release_corpus(self, held_out: list[Recipe]) -> None:
        """Lets go of the run's files. `held_out` are its validation recipes."""
        self.train_dataset = self.eval_dataset = self.callback_handler.train_dataloader = None  # type: ignore[assignment]
        self.validate = partial(self.figures_on, held_out)

    def figures_on(self, recipes: list[Recipe]) -> dict[str, float]:
        return measure(recipes, self.model.analyzer().predict(recipes))

    def evaluate(  # type: ignore[override]
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The figures on `eval_dataset`, which is anything that `read_recipes` takes, or on the validation split."""
        validate = self.validate
        if eval_dataset is not None:
            recipes, basis = read_recipes(eval_dataset), self.model.config.basis
            if others := {recipe["basis"] for recipe in recipes} - {None, basis}:
                raise RecipeError(
                    f"The model predicts nutriments {basis}, but those of eval_dataset are {others.pop()}."
                )
            validate = partial(self.figures_on, recipes)
        figures = {f"{metric_key_prefix}_{name}": value for name, value in on_main(validate).items()}
        self.log(dict(figures))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, figures)
        return figures

    def _maybe_log_save_evaluate(self, *arguments: Any, **options: Any) -> None:
        step, control = self.state.global_step, self.control
        self.stopped_by = self.stopped_by or self.agreed_signal(step)
        if (self.stopped_by or step == self.stage.steps) and not (self.folder / f"checkpoint-{step}").exists():
            control.should_log = control.should_save = control.should_training_stop = True
        super()._maybe_log_save_evaluate(*arguments, **options)

    def agreed_signal(self, step: int) -> int:
        """A signal that any process has received. All must stop after the same step."""
        number = max(self.signals, default=0)
        if self.args.world_size == 1:
            return number
        if not self.args.use_cpu and step % STEPS_BETWEEN_GPU_SYNCS:
            return 0
        return int(self.accelerator.gather(torch.tensor([number], device=self.args.device)).max())

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        self.mean_losses()
        if not torch.stack([weight.detach().sum() for weight in self.model.parameters()]).isfinite().all():
            raise self.diverged("A weight is")
        if self.state.global_step == self.stage.steps:
            self.check_last_update()
        on_main(lambda: shutil.rmtree(self.folder / PARTIAL, ignore_errors=True))
        with reporting_failed_writes(f"a checkpoint in {self.folder}", self.folder / PARTIAL):
            super()._save_checkpoint(model, trial)
        self.accelerator.wait_for_everyone()
        on_main(lambda: accept_checkpoint(self.folder, self.args.save_total_limit))

    def _get_output_dir(self, trial: Any) -> str:
        return str(self.folder / PARTIAL)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        # The Trainer would add a pickle of the arguments, with the Hub token in it.
        if self.args.should_save:
            with quiet_loading():
                self.model.save_pretrained(output_dir or self.args.output_dir)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        self.model.load_state_dict(load_model(resume_from_checkpoint).state_dict())

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the Trainer's estimate walks every weight on every step, and does not hold for segments

    def push_to_hub(self, commit_message: str | None = None, blocking: bool = True, **options: Any) -> Any:  # type: ignore[override]
        """Publish the model alone, never the output folder. It always blocks."""
        if not self.args.hub_model_id:
            raise RecipeError("Set `hub_model_id` to the name of the repository.")
        folder = Path(self.args.output_dir)
        return on_main(lambda: push_model(self.model, folder, self.args, commit_message=commit_message, **options))

"""The settings of a run: `TrainingArguments`, with other defaults and a few more fields."""

import math
import os
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Any

import torch
from transformers import TrainingArguments
from transformers.trainer_pt_utils import AcceleratorConfig

from ..data.options import read_pairs
from ..model.configuration_recipe import RecipeConfig
from ..model.losses import OBJECTIVES, Objective
from ..model.records import RecipeError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

_PACKED = "batches are packed by segment"
_DATA_PARALLEL = "only plain data parallelism is tested"
_OWN_EVALUATION = "evaluation gives fixed metrics, in fp32"
# By flag: why any value but the default is refused.
UNSUPPORTED = {
    "resume_from_checkpoint": "the same command resumes by itself",
    "enable_jit_checkpoint": "SIGTERM always leaves a checkpoint",
    "save_only_model": "a checkpoint must be able to resume",
    "save_on_each_node": "nodes share one --output_dir",
    "label_smoothing_factor": "probabilities are calibrated instead",
    "auto_find_batch_size": "the batch size affects the weights",
    "neftune_noise_alpha": "segment vectors are cached",
    "use_cache": "an encoder has no keys and values to keep",
    "optim_target_modules": "low-rank optimizers cannot take a learning rate for each layer",
    "average_tokens_across_devices": "each loss is divided by its count of labels in the whole step",
    "dataloader_drop_last": "every step has a whole batch",
    "do_predict": "use `recipe-hf predict`",
    **dict.fromkeys(("do_train", "do_eval"), "a run always trains and validates. `recipe-hf evaluate` only evaluates"),
    **dict.fromkeys(("ignore_data_skip", "dataloader_in_order"), "a resumed run continues exactly"),
    **dict.fromkeys(("use_liger_kernel", "liger_kernel_config"), "it has no kernels for these encoders"),
    **dict.fromkeys(("hub_strategy", "hub_always_push"), "only the finished model is pushed"),
    **dict.fromkeys(
        ("load_best_model_at_end", "metric_for_best_model", "greater_is_better"),
        "the learning rate decays to the last step, whose weights are kept",
    ),
    **dict.fromkeys(("fsdp", "fsdp_config", "deepspeed", "parallelism_config", "ddp_static_graph"), _DATA_PARALLEL),
    **dict.fromkeys(("torch_compile", "torch_compile_backend", "torch_compile_mode", "accelerator_config"), _PACKED),
    **dict.fromkeys(("train_sampling_strategy", "length_column_name", "include_num_input_tokens_seen"), _PACKED),
    **dict.fromkeys(("bf16_full_eval", "fp16_full_eval", "prediction_loss_only", "label_names"), _OWN_EVALUATION),
    **dict.fromkeys(("eval_do_concat_batches", "eval_use_gather_object", "eval_accumulation_steps"), _OWN_EVALUATION),
    **dict.fromkeys(("include_for_metrics", "batch_eval_metrics"), _OWN_EVALUATION),
}
# `accelerate launch` has flags of its own for these, and passes them on in the environment.
UNSUPPORTED_IN_LAUNCHER = {
    "ACCELERATE_DYNAMO_BACKEND": ("--dynamo_backend", _PACKED),
    "ACCELERATE_USE_FSDP": ("--use_fsdp", _DATA_PARALLEL),
    "ACCELERATE_USE_DEEPSPEED": ("--use_deepspeed", _DATA_PARALLEL),
}
NEVER_NEGATIVE = (
    *("head_epochs", "num_train_epochs", "learning_rate", "head_learning_rate", "weight_decay"),
    *("save_steps", "logging_steps", "eval_steps", "dataloader_num_workers"),
)
LABEL_SETTINGS = ("targets", "label_map", "min_label_count")
WITHOUT_EFFECT_ON_WEIGHTS = (
    *("output_dir", "cache_dir", "overwrite", "threads", "train_file", "validation_file", "model_"),
    *("log", "disable_tqdm", "report_to", "run_name", "project", "trackio_", "include_", "debug", "skip_memory"),
    *("eval_", "per_device_eval", "do_", "save_", "push_to_hub", "hub_", "dataloader_", "ddp_", "local_rank"),
    *("accelerator_config", "torch_empty_cache", "activation_checkpointing", "gradient_checkpointing", "use_cpu"),
    *("allow_unusual_labels", "remove_unused_columns"),
    *LABEL_SETTINGS,  # a run is known by what they made of the model
)


def setting(default: Any, help: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"help": help, **metadata})


def weight_flag(objective: Objective) -> tuple[str, Any, Any]:
    default = " Default: more for fewer recipes." * (objective.weight is None)
    help = f"Of {objective.help}. 0 turns it off.{default}"
    return f"{objective.name}_weight", float | None if default else float, setting(objective.weight, help)


if TYPE_CHECKING:
    WithLossWeights = TrainingArguments
else:
    WithLossWeights = make_dataclass("WithLossWeights", map(weight_flag, OBJECTIVES), bases=(TrainingArguments,))


@dataclass
class RecipeTrainingArguments(WithLossWeights):
    """`TrainingArguments`, a `NAME_weight` for each objective, and these.

    Those up to `model_revision` say what to read and build, for the command and for `train`. With `RecipeTrainer`,
    give them to `load_recipes` and `build_model`.
    """

    train_file: list[str] | None = setting(
        None, "Files, folders or Hub data sets. Default: the starter corpus.", aliases=["--dataset_name"]
    )
    validation_file: list[str] | None = setting(None, "Default: a tenth of the recipes, at most 2,500.")
    targets: str | None = setting(None, "Further heads, by column: 'cuisine=category,rating=number,equipment=tags'.")
    label_map: str | None = setting(None, "A YAML or JSON file that renames, merges or drops labels.")
    min_label_count: int = setting(1, "A tag or category on fewer recipes is left out.")
    model_name_or_path: str = setting(DEFAULT_ENCODER, "A pretrained encoder, or a recipe model for a warm start.")
    model_revision: str | None = setting(None, "Its branch, tag or commit on the Hub. Default: main.")
    output_dir: str = setting("recipe-model", "Becomes the model folder.")
    overwrite: bool = setting(False, "Replace another model or unfinished run in --output_dir.")
    allow_unusual_labels: bool = setting(False, "Go on even if the nutriments are far from their ingredient lines.")
    cache_dir: str | None = setting(None, "Keeps segment vectors for later runs. Default: they go with the run.")
    threads: int | None = setting(None, "CPU threads for each process. Default: all cores.")

    step_layers: str | None = setting(None, "Encoder layers that steps pass through: a number, or all. Default: 1.")
    trainable_layers: str = setting("1", "Top layers that stage two fine-tunes: a number, or all (embeddings too).")
    dropout: float = setting(
        RecipeConfig.dropout, "In the new layers. Unless 0, some titles, steps and amounts are hidden too."
    )
    encoder_dropout: float = setting(0.0, "In the encoder, in stage two. It halves the speed on a CPU.")

    head_epochs: float | None = setting(None, "Passes in stage one. Default: from the size of the corpus.")
    head_learning_rate: float | None = setting(None, "Of the new layers. Default: 3e-3, or 5e-4 where trained.")
    num_train_epochs: float | None = setting(None, "Passes in stage two. Default: a short fixed schedule.")  # type: ignore[assignment]
    learning_rate: float = setting(2e-5, "Of the encoder, in stage two.")
    max_steps: int = setting(-1, "The most optimizer steps in each stage.")
    per_device_train_batch_size: int | None = setting(None, "Recipes. Default: from the size of the corpus.")  # type: ignore[assignment]
    per_device_eval_batch_size: int = setting(512, "Recipes.")
    warmup_steps: float = setting(0.05, "In each stage: a number of steps, or a share below 1.")
    weight_decay: float = setting(0.15, "AdamW's.")
    adam_beta2: float = setting(0.99, "AdamW's.")
    bf16: bool | None = setting(None, "Default: on a GPU that has it.", nargs="?", const=True)  # type: ignore[assignment]

    target_weights: str | None = setting(None, "Of further heads' losses: 'cuisine=3,rating=0.5'. Default: by kind.")
    outlier_threshold: float = setting(
        RecipeConfig.outlier_threshold, "Huber's delta for the nutriments, in standard deviations."
    )

    logging_steps: float | None = setting(None, "Default: 30 times a stage.")  # type: ignore[assignment]
    save_steps: float | None = setting(None, "Default: 4 times a stage, and at least every 500 steps.")  # type: ignore[assignment]
    save_total_limit: int | None = setting(1, "Checkpoints kept for each stage.")
    logging_nan_inf_filter: bool = setting(False, "A non-finite loss stops the run.")
    remove_unused_columns: bool = setting(False, "The processor reads the columns.")
    do_train: bool = setting(True, "Always.")
    do_eval: bool = setting(True, "Always.")
    dataloader_drop_last: bool = setting(True, "Always.")
    ddp_find_unused_parameters: bool | None = setting(False, "Every batch uses every trained weight.")
    ddp_broadcast_buffers: bool | None = setting(False, "No buffer changes in training.")

    def __post_init__(self) -> None:
        self.check()
        # Without this, several CPU processes would each train a copy of their own.
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        launched = os.environ.get("ACCELERATE_MIXED_PRECISION")
        self.fp16 = self.fp16 or (launched == "fp16" and not self.bf16)
        if self.fp16 and self.use_cpu:
            raise RecipeError("--fp16 (or --mixed_precision fp16) needs a GPU. On a CPU, leave it out or give --bf16.")
        if self.bf16 is None or launched == "bf16":
            has_bf16 = not self.use_cpu and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
            self.bf16 = (has_bf16 or launched == "bf16") and not self.fp16
        logging_steps, self.logging_steps = self.logging_steps, self.logging_steps or 50
        save_steps, self.save_steps = self.save_steps, self.save_steps or 500
        try:
            super().__post_init__()
        except ValueError as error:
            raise RecipeError(str(error)) from None
        self.logging_steps, self.save_steps = logging_steps, save_steps
        self._n_gpu = min(self._n_gpu, 1)  # DataParallel would cut a packed batch in the wrong places

    def check(self) -> None:
        defaults = {each.name: each.default for each in fields(self) if each.default is not MISSING}
        for name, reason in UNSUPPORTED.items():
            # A copy of finished arguments has the defaults as `__post_init__` leaves them.
            if getattr(self, name, None) not in (defaults.get(name), [], AcceleratorConfig()):
                raise RecipeError(f"--{name} {getattr(self, name)} is not supported: {reason}.")
        for variable, (flag, reason) in UNSUPPORTED_IN_LAUNCHER.items():
            if os.environ.get(variable, "no").lower() not in ("no", "false", "0"):
                raise RecipeError(f"The launcher's {flag} ({variable}) is not supported: {reason}.")
        if self.save_strategy == "best" or self.lr_scheduler_type in ("reduce_lr_on_plateau", "greedy"):
            raise RecipeError("--save_strategy and --lr_scheduler_type cannot follow a metric: schedules count steps.")
        for name in (*(f"{each.name}_weight" for each in OBJECTIVES), *NEVER_NEGATIVE):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise RecipeError(f"--{name} is {getattr(self, name)}. Give a finite number, 0 or more.")
        try:
            is_valid = all(0 <= weight < math.inf for weight in self.loss_weights.values() if weight is not None)
        except ValueError:
            is_valid = False
        if not is_valid:
            raise RecipeError(
                f"--target_weights is {self.target_weights!r}. Give each head a finite number, 0 or more."
            )
        for name in ("seed", "data_seed"):
            if not 0 <= (getattr(self, name) or 0) < 2**32:
                raise RecipeError(f"--{name} is {getattr(self, name)}. Give 0 to {2**32 - 1}.")
        sizes = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
        for name in (*sizes, "threads", "outlier_threshold", "save_total_limit", "min_label_count"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise RecipeError(f"--{name} is {getattr(self, name)}. Give more than 0.")
        for name in ("dropout", "encoder_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise RecipeError(f"--{name} is {getattr(self, name)}. Give a share from 0 to below 1.")
        for name in ("step_layers", "trainable_layers"):
            if (value := getattr(self, name)) is not None and not (str(value).isdecimal() or value == "all"):
                raise RecipeError(f"--{name} is {value!r}. Give a number, or all.")
        if all(weight == 0 for weight in self.loss_weights.values()) and not self.targets:
            raise RecipeError("Every loss has weight 0, so there is nothing to train.")
        no_second_stage = self.num_train_epochs == 0 or str(self.trainable_layers) == "0"
        if self.max_steps == 0 or (self.head_epochs == 0 and no_second_stage):
            raise RecipeError("Both stages have no steps, so there is nothing to train.")

    @property
    def loss_weights(self) -> dict[str, Any]:
        further = {name: float(weight) for name, weight in read_pairs("target_weights", self.target_weights).items()}
        return further | {each.name: getattr(self, f"{each.name}_weight") for each in OBJECTIVES}

    @property
    def split_seed(self) -> int:
        return self.seed if self.data_seed is None else self.data_seed

    @property
    def is_grounded(self) -> bool:
        return self.loss_weights["grounding"] != 0

    def affecting_weights(self) -> dict[str, str]:
        """The settings that a resumed run must share with the broken one. None of them is a path or a secret."""
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        return {
            f"--{name}": str(getattr(value, "value", float(value) if type(value) is int else value))
            for name, value in values.items()
            if not name.startswith(WITHOUT_EFFECT_ON_WEIGHTS)
        } | {"the number of processes": str(self.world_size)}

    def layer_count(self, name: str, layers: int, minimum: int) -> int:
        value = getattr(self, name)
        count = layers if value == "all" else int(value)
        if not minimum <= count <= layers:
            raise RecipeError(f"--{name} is {value}, but this encoder allows {minimum} to {layers}.")
        return count

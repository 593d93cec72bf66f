"""The two stages and their schedules, which count steps and never seconds."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from torch import nn

from ..model.batching import ROLES
from ..model.modeling_recipe import RecipeModel, layers_of
from .arguments import RecipeTrainingArguments
from .building import count_new_labels, previous_config

SMALLEST_BATCH, LARGEST_BATCH, STEPS_PER_EPOCH = 16, 256, 100
HEAD_RECIPES, HEAD_EPOCHS, MAX_HEAD_EPOCHS = 1_300_000, 4, 32  # a smaller corpus gets more passes
MIN_HEAD_STEPS, HEAD_LEARNING_RATE = 1500, 3e-3
MIN_HEAD_STEPS_WARM_START, HEAD_LEARNING_RATE_WARM_START = 300, 5e-4
HEAD_FOOD_EXAMPLES = 384
FINE_TUNING_STEPS, FINE_TUNING_BATCH, FINE_TUNING_HEAD_SHARE = 40, 64, 0.005


@dataclass(frozen=True)
class Stage:
    number: int
    title: str
    steps: int
    batch_size: int  # recipes in an optimizer step, over all processes and accumulation steps
    food_examples: int  # in an optimizer step
    head_learning_rate: float
    label_learning_rate: float  # the same, for the layers that only tags, categories and the summary need
    encoder_weights: frozenset[str]  # the names of those that learn
    cached_roles: tuple[str, ...]  # those whose vectors this stage cannot change


def top_weights(model: RecipeModel, count: int) -> set[str]:
    layers = layers_of(model.encoder)
    top = set(layers[len(layers) - count :].parameters())
    return {name for name, weight in model.encoder.named_parameters() if weight in top}


def plan_stages(
    arguments: RecipeTrainingArguments, model: RecipeModel, recipes: int, adapters: Collection[str] = ()
) -> list[Stage]:
    """`adapters` name the weights that learn in the encoder, in place of its top layers."""
    previous = previous_config(model)
    layers = len(layers_of(model.encoder))
    trainable = arguments.layer_count("trainable_layers", layers, minimum=0)
    whole = arguments.trainable_layers == "all"
    tuned = frozenset(adapters or (dict(model.encoder.named_parameters()) if whole else top_weights(model, trainable)))
    parts = arguments.world_size * arguments.gradient_accumulation_steps

    def batch_size(default: int) -> int:
        given = arguments.per_device_train_batch_size
        return min(given * parts if given else max(default, parts), recipes)

    def steps(epochs: float | None, batch: int, default: int) -> int:
        count = default if epochs is None else math.ceil(epochs * (recipes // batch))
        return min(count, arguments.max_steps) if arguments.max_steps >= 0 else count

    usual = min(max(2 ** round(math.log2(recipes / STEPS_PER_EPOCH)), SMALLEST_BATCH), LARGEST_BATCH)
    # A trained model needs only a nudge, but a new tag or category starts from nothing.
    knows_labels = previous is not None and not count_new_labels(previous, model.config)
    rate, label_rate = (
        (HEAD_LEARNING_RATE_WARM_START if is_known else HEAD_LEARNING_RATE) for is_known in (previous, knows_labels)
    )
    if arguments.head_learning_rate is not None:
        rate = label_rate = arguments.head_learning_rate
    first, second = batch_size(usual), batch_size(min(usual, FINE_TUNING_BATCH))
    epochs = max(HEAD_EPOCHS, min(MAX_HEAD_EPOCHS, HEAD_RECIPES // recipes))
    least_steps = MIN_HEAD_STEPS_WARM_START if knows_labels else MIN_HEAD_STEPS
    head_steps = max(epochs * (recipes // first), least_steps)
    tuning_steps, head_share = FINE_TUNING_STEPS, FINE_TUNING_HEAD_SHARE
    if arguments.head_epochs == 0:  # the second stage has to do the work of the first
        tuning_steps, head_share = max(HEAD_EPOCHS * (recipes // second), least_steps), 1.0
    stages = [
        Stage(
            number=1,
            title="Stage 1: new layers",
            steps=steps(arguments.head_epochs, first, head_steps),
            batch_size=first,
            food_examples=HEAD_FOOD_EXAMPLES * arguments.is_grounded,
            head_learning_rate=rate,
            label_learning_rate=label_rate,
            encoder_weights=frozenset(),
            cached_roles=ROLES,
        ),
        Stage(
            number=2,
            title="Stage 2: with the encoder",
            steps=steps(arguments.num_train_epochs, second, tuning_steps) if tuned else 0,
            batch_size=second,
            food_examples=second * arguments.is_grounded,
            head_learning_rate=rate * head_share,
            label_learning_rate=label_rate * head_share,
            encoder_weights=tuned,
            cached_roles=("step",) if tuned <= top_weights(model, layers - model.config.step_layers) else (),
        ),
    ]
    return [stage for stage in stages if stage.steps]


def prepare_encoder(model: RecipeModel, stage: Stage, dropout: float) -> None:
    model.requires_grad_(True).composer.phrases.requires_grad_(False)
    for name, weight in model.encoder.named_parameters():
        weight.requires_grad_(name in stage.encoder_weights)
    for path, module in model.encoder.named_modules():
        if isinstance(module, nn.Dropout) and "lora_dropout" not in path:
            module.p = dropout
        for name in ("dropout", "attention_dropout", "dropout_prob"):  # attention keeps its rate as a number
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, dropout)

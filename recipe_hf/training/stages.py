"""The two stages and their schedules, which count steps and never seconds."""

import math
from dataclasses import dataclass

from torch import nn

from ..model.encoder import layers_of
from ..model.modeling_recipe import RecipeModel
from ..model.tables import ROLES
from .arguments import RecipeTrainingArguments
from .building import count_new_labels

SMALLEST_BATCH, LARGEST_BATCH, STEPS_PER_EPOCH = 16, 256, 100
HEAD_RECIPES, HEAD_EPOCHS, MOST_HEAD_EPOCHS = 1_300_000, 4, 32  # a smaller corpus gets more passes
LEAST_HEAD_STEPS, HEAD_LEARNING_RATE = 1500, 3e-3
LEAST_HEAD_STEPS_GOING_ON, HEAD_LEARNING_RATE_GOING_ON = 300, 5e-4
HEAD_LESSONS = 384
FINE_TUNING_STEPS, FINE_TUNING_BATCH, FINE_TUNING_HEAD_SHARE = 40, 64, 0.005


@dataclass(frozen=True)
class Stage:
    number: int
    title: str
    steps: int
    batch_size: int  # recipes in an optimizer step, over all processes and accumulation steps
    lessons: int  # USDA lessons in an optimizer step
    head_learning_rate: float
    label_learning_rate: float  # the same, for the layers that only tags, categories and the summary need
    trainable_layers: int
    trains_embeddings: bool
    cached_roles: tuple[str, ...]  # those whose vectors this stage cannot change


def plan_stages(
    arguments: RecipeTrainingArguments, model: RecipeModel, recipes: int, previous: RecipeModel | None
) -> list[Stage]:
    layers = len(layers_of(model.encoder))
    trainable = arguments.layer_count("trainable_layers", layers, least=0)
    parts = arguments.world_size * arguments.gradient_accumulation_steps

    def batch_size(default: int) -> int:
        given = arguments.per_device_train_batch_size
        return min(given * parts if given else max(default, parts), recipes)

    def steps(epochs: float | None, batch: int, default: int) -> int:
        count = default if epochs is None else math.ceil(epochs * (recipes // batch))
        return min(count, arguments.max_steps) if arguments.max_steps >= 0 else count

    usual = min(max(2 ** round(math.log2(recipes / STEPS_PER_EPOCH)), SMALLEST_BATCH), LARGEST_BATCH)
    # A trained model needs only a nudge, but a new tag or category starts from nothing.
    knows_labels = previous is not None and not count_new_labels(previous.config, model.config)
    rate, label_rate = (
        (HEAD_LEARNING_RATE_GOING_ON if is_known else HEAD_LEARNING_RATE) for is_known in (previous, knows_labels)
    )
    if arguments.head_learning_rate is not None:
        rate = label_rate = arguments.head_learning_rate
    first, second = batch_size(usual), batch_size(min(usual, FINE_TUNING_BATCH))
    epochs = max(HEAD_EPOCHS, min(MOST_HEAD_EPOCHS, HEAD_RECIPES // recipes))
    least_steps = LEAST_HEAD_STEPS_GOING_ON if knows_labels else LEAST_HEAD_STEPS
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
            lessons=HEAD_LESSONS * arguments.is_grounded,
            head_learning_rate=rate,
            label_learning_rate=label_rate,
            trainable_layers=0,
            trains_embeddings=False,
            cached_roles=ROLES,
        ),
        Stage(
            number=2,
            title="Stage 2: with the encoder",
            steps=steps(arguments.num_train_epochs, second, tuning_steps) if trainable else 0,
            batch_size=second,
            lessons=second * arguments.is_grounded,
            head_learning_rate=rate * head_share,
            label_learning_rate=label_rate * head_share,
            trainable_layers=trainable,
            trains_embeddings=arguments.trainable_layers == "all",
            cached_roles=("step",) if model.config.step_layers <= layers - trainable else (),
        ),
    ]
    return [stage for stage in stages if stage.steps]


def prepare_encoder(model: RecipeModel, stage: Stage, dropout: float) -> None:
    model.composer.phrases.requires_grad_(False)
    model.encoder.requires_grad_(stage.trains_embeddings)
    layers = layers_of(model.encoder)
    layers[len(layers) - stage.trainable_layers :].requires_grad_(True)
    for module in model.encoder.modules():
        if isinstance(module, nn.Dropout):
            module.p = dropout
        for name in ("dropout", "attention_dropout", "dropout_prob"):  # attention keeps its rate as a number
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, dropout)

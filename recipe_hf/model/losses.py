"""The objectives. One table gives each its loss, its `--NAME_weight` flag and its `NAME_loss` in the logs.

A loss is a sum over known labels, divided by their count. A missing label is NaN, or -1 for a class.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .batching import target_key
from .records import RecipeError

Tensors = Mapping[str, Tensor]


def known(labels: Tensor) -> Tensor:
    return ~labels.isnan() if labels.is_floating_point() else labels >= 0


def masked_sum(loss: Callable[..., Tensor], predicted: Tensor, labels: Tensor, **options: Any) -> Tensor:
    if not predicted.numel():  # a head with no labels. Its weights still need a gradient, or DDP waits for one
        return predicted.sum()
    is_known = known(labels)
    filled = torch.where(is_known, labels, 0)
    each = loss(
        predicted, filled.to(predicted.dtype) if filled.is_floating_point() else filled, reduction="none", **options
    )
    return torch.where(is_known, each, 0).sum()


def check_shape(name: str, tensor: Tensor, shape: tuple[int, ...], hint: str = "") -> None:
    if tensor.shape != shape:
        raise RecipeError(f"{name} has the shape {tuple(tensor.shape)}, but must have {tuple(shape)}.{hint}")


@dataclass(frozen=True)
class Objective:
    """A term of the joint loss. With `head` and `read`, it adds a head to a subclass of `RecipeModel`."""

    name: str
    loss: Callable[..., Tensor]  # as in torch.nn.functional: loss(predicted, labels, reduction="none")
    weight: float | None = 1.0  # None: the trainer chooses it from the corpus
    _: KW_ONLY
    head: Callable[[int], nn.Module] | None = None  # given the width of its input
    read: Callable[[Mapping[str, Any]], Any] | None = None  # a recipe's label: a number, a list of them, or None
    classes: bool = False  # a label is the index of one output, and not a value for each
    label: str = ""  # the argument of `forward` that holds the labels. Default: `target_labels[name]`
    help: str = ""

    @property
    def key(self) -> str:
        return self.label or target_key(self.name)

    def label_shape(self, predicted: Tensor) -> tuple[int, ...]:
        return tuple(predicted.shape[:1] if self.classes else predicted.shape)

    def total(self, model: Any, predicted: Tensors, labels: Tensors) -> Tensor:
        """The loss, summed over known labels. `predicted` has each head's raw output, by the objective's name."""
        return masked_sum(self.loss, predicted[self.name], labels[self.key])


class Nutriments(Objective):
    """Twice Huber's loss, which is the squared error up to `outlier_threshold`, on the channels' log scale."""

    def error(self, model: Any, predicted: Tensor, labels: Tensor) -> Tensor:
        return 2 * masked_sum(self.loss, predicted, labels, delta=model.config.outlier_threshold)

    def total(self, model: Any, predicted: Tensors, labels: Tensors) -> Tensor:
        return self.error(model, predicted[self.name], model.composer.scale(labels[self.key]))


class Grounding(Nutriments):
    """The same for food examples: what 100 g of a line's food holds, and what a unit of it weighs."""

    def total(self, model: Any, predicted: Tensors, labels: Tensors) -> Tensor:
        config, scale = model.config, model.composer.scale
        check_shape("food_grams", labels["food_grams"], predicted["food_log_grams"].shape)
        contents = self.error(model, scale(predicted[self.name]), scale(labels[self.key]))
        grams = self.error(model, predicted["food_log_grams"], labels["food_grams"].log())
        return (
            contents + config.grounding_grams_weight * grams + config.eaten_penalty * predicted["log_eaten"].abs().sum()
        )


class Servings(Objective):
    """A stated number is shared between the nearest choices."""

    def label_shape(self, predicted: Tensor) -> tuple[int, ...]:
        return tuple(predicted.shape[:1])

    def total(self, model: Any, predicted: Tensors, labels: Tensors) -> Tensor:
        shares = model.composer.servings.closeness(labels[self.key].nan_to_num(1.0)).softmax(1)
        return (self.loss(predicted[self.name], shares, reduction="none") * known(labels[self.key])).sum()


class Number(Objective):
    """A user's number, in real units."""

    def label_shape(self, predicted: Tensor) -> tuple[int, ...]:
        return tuple(predicted.shape[:1])

    def total(self, model: Any, predicted: Tensors, labels: Tensors) -> Tensor:
        scaled = model.heads.linear_layers()[self.name].scale(labels[self.key])
        return masked_sum(self.loss, predicted[self.name][:, 0], scaled)


OBJECTIVES = (
    Objective("reconstruction", functional.mse_loss, 5.0, label="summary", help="the summary's mean squared error"),
    Nutriments("nutriments", functional.huber_loss, 35.0, label="nutriment_labels", help="the nutriments' Huber loss"),
    Objective(
        "tags",
        functional.binary_cross_entropy_with_logits,
        20.0,
        label="tag_labels",
        help="the tags' binary cross-entropy",
    ),
    Objective(
        "category",
        functional.cross_entropy,
        3.0,
        classes=True,
        label="category_labels",
        help="the category's cross-entropy",
    ),
    Servings("servings", functional.cross_entropy, 0.2, label="servings_labels", help="the servings' cross-entropy"),
    Grounding("grounding", functional.huber_loss, None, label="food_nutriments", help="the Huber loss on USDA's foods"),
)
# A user's target learns as the built-in head of its kind does.
TARGET_OBJECTIVES = {
    **{each.name: each for each in OBJECTIVES if each.name in ("tags", "category")},
    "number": Number("number", functional.mse_loss, 1.0),
}


def count_labels(objectives: tuple[Objective, ...], labels: Tensors) -> dict[str, Tensor]:
    return {each.name: known(labels[each.key]).sum() for each in objectives if each.key in labels}


def losses_of(model: Any, predicted: Tensors, labels: Tensors, counts: Tensors | None = None) -> dict[str, Tensor]:
    """The mean loss of each objective that has labels. `counts` are the divisors, if not this batch's own."""
    counts, losses = counts or count_labels(model.objectives, labels), {}
    for each in model.objectives:
        if each.key in labels:
            # Labels of another shape would broadcast, and train every output on one column.
            check_shape(each.key, labels[each.key], each.label_shape(predicted[each.name]))
            losses[each.name] = each.total(model, predicted, labels) / counts[each.name].clamp(min=1)
    return losses

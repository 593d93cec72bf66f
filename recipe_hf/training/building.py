"""A model for this corpus: new, or carrying over what a trained one learned."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..model.configuration_recipe import SUMMARY_WIDTHS, RecipeConfig
from ..model.encoder import layers_of
from ..model.modeling_recipe import RecipeModel
from ..model.processing_recipe import RecipeProcessor
from ..model.tables import Table
from .arguments import RecipeTrainingArguments
from .base import Base, reading_settings
from .channels import CORE, describe_channels
from .corpus import Corpus
from .labels import Labels
from .phrases import labelled_rows, owns_phrases

GROUNDING_FOR_ONE_RECIPE, GROUNDING_DECAY, MOST_GROUNDING = 1300.0, 0.6, 40.0
INHERITED = ("bag_width", "line_width", "dish_width", "meaning_dim", "ingredients_dim", "phrases_dim", "profile_dim")


def step_layers_of(base: Base, arguments: RecipeTrainingArguments) -> int:
    if arguments.step_layers is None:
        return base.previous.config.step_layers if base.previous else 1
    return arguments.layer_count("step_layers", len(layers_of(base.encoder)), least=1)


def grounding_weight(arguments: RecipeTrainingArguments, nutriments: Table, old: Any) -> float:
    """USDA's figures are a prior: the fewer recipes have nutriments, the more they count."""
    if arguments.grounding_weight is not None:
        return arguments.grounding_weight
    labelled = max(((~np.isnan(values)).sum() for values in nutriments.values()), default=0)
    # A trained model has met more recipes than these.
    most = (old and old.loss_weights["grounding"]) or MOST_GROUNDING
    return min(round(GROUNDING_FOR_ONE_RECIPE / max(int(labelled), 1) ** GROUNDING_DECAY, 1), most)


def build_model(
    base: Base, corpus: Corpus, labels: Labels, bag_rows: np.ndarray, basis: str, arguments: RecipeTrainingArguments
) -> RecipeModel:
    old, hidden = base.previous and base.previous.config, base.encoder.config.hidden_size
    columns = {name: values[corpus.training_rows] for name, values in labels.nutriments.items()}
    sizes = {name: getattr(old, name) for name in INHERITED} if old else {"ingredients_dim": min(128, hidden)}
    if old and old.phrase_recipes > len(labelled_rows(corpus, labels)):  # or else they are fitted afresh
        sizes |= {"phrases_size": old.phrases_size, "phrase_recipes": old.phrase_recipes}
    # With no labels of its own, a model reports what it knew, or what USDA's table teaches it.
    unlabelled = old.nutriment_names if old else list(CORE) if arguments.is_grounded else []
    spellings = {name.casefold(): name for name in columns}
    kept = [{**c, "name": spellings.get(c["name"].casefold(), c["name"])} for c in (old.channels if old else [])]
    config = RecipeConfig(  # type: ignore[call-arg]
        encoder_config=base.encoder.config,
        attn_implementation=base.encoder.config._attn_implementation,  # or the encoder's would be reset
        base_model=base.hub_name,
        step_layers=step_layers_of(base, arguments),
        basis=basis,
        nutriment_names=list(columns) or unlabelled,
        tag_names=labels.tag_names,
        category_names=labels.category_names,
        channels=describe_channels(columns, kept),
        bag_size=int(bag_rows.max()),
        summary_widths={role: min(width, hidden) for role, width in SUMMARY_WIDTHS.items()},
        dropout=arguments.dropout,
        loss_weights=arguments.loss_weights | {"grounding": grounding_weight(arguments, columns, old)},
        outlier_threshold=arguments.outlier_threshold,
        **reading_settings(base),
        **sizes,
    )
    torch.manual_seed(arguments.seed)
    model = RecipeModel(config, base.encoder)
    model.processor = RecipeProcessor(base.tokenizer)
    if base.previous:
        carry_over(base.previous, model)
    model.composer.bag.rows.copy_(torch.tensor(bag_rows))
    return model


def set_projections(model: RecipeModel, summaries: Table, going_on: bool) -> None:
    """A trained model keeps its ingredient axes, since its heads read them."""
    owners = {"title": model.heads} if going_on else {"title": model.heads, "ingredients": model.composer}
    for part, owner in owners.items():
        for name in (f"{part}_centre", f"{part}_axes"):
            owner.get_buffer(name).copy_(torch.tensor(summaries[name]))


@torch.no_grad()
def carry_over(old: RecipeModel, new: RecipeModel) -> None:
    """Channels and bag rows are only ever appended, so each old tensor is the leading block of the new one."""

    def copy_leading(source: Tensor, target: Tensor) -> None:
        target[tuple(map(slice, source.shape))] = source

    new.get_parameter("composer.nutrition.0.weight").zero_()  # a new channel does not disturb the old heads
    targets = new.composer.state_dict()
    for name, tensor in old.composer.state_dict().items():
        if new.config.phrases_size or not name.startswith("phrases."):
            copy_leading(tensor, targets[name])
    for head, field in (("tags", "tag_names"), ("category", "category_names")):
        source, target = getattr(old.heads, head), getattr(new.heads, head)
        old_rows = {name.casefold(): row for row, name in enumerate(getattr(old.config, field))}
        for row, name in enumerate(map(str.casefold, getattr(new.config, field))):
            if name in old_rows:
                target.weight[row] = 0
                copy_leading(source.weight[old_rows[name]], target.weight[row])
                target.bias[row] = source.bias[old_rows[name]]
    if new.config.phrases_size:
        free_phrase_columns(new, count_new_labels(old.config, new.config))


def count_new_labels(old: RecipeConfig, new: RecipeConfig) -> int:
    return sum(
        len({*map(str.casefold, getattr(new, field))} - {*map(str.casefold, getattr(old, field))})
        for field in ("tag_names", "category_names")
    )


def free_phrase_columns(model: RecipeModel, new_labels: int) -> None:
    """Empties the columns of labels that were dropped, and more if new labels need them. `add_phrases` fills them."""
    is_kept, room = owns_phrases(model, model.heads.tags, model.heads.category).any(0), model.config.phrases_dim
    is_kept &= is_kept.cumsum(0) <= room - min(new_labels, room // 2)  # the commonest labels come first
    model.composer.phrases.weight[:, ~is_kept] = 0

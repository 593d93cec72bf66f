from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .analyzer import Analyzer
from .bags import Bag
from .composer import Composer, Composition
from .configuration_recipe import RecipeConfig
from .embedding import with_profile
from .encoder import auto_class_for, encode_segments, first_layers
from .errors import RecipeError
from .heads import Heads, Readings
from .linear import quicken_linears
from .objectives import count_labels, loss_sums
from .saving import WholeFolderMixin
from .tables import ROLES
from .torch_backend import TorchBackend


@dataclass
class RecipeOutput(ModelOutput):
    loss: Tensor | None = None  # the weighted sum of `losses`, when labels are given
    z_final: Tensor | None = None  # (recipes, projection_dim)
    nutriments: Tensor | None = None  # (recipes, nutriment_names) in real units
    tag_logits: Tensor | None = None  # (recipes, tag_names)
    category_logits: Tensor | None = None  # (recipes, category_names)
    reconstruction: Tensor | None = None  # (recipes, summary_dim)
    servings: Tensor | None = None  # (recipes,) stated, or else estimated
    familiarity: Tensor | None = None  # (recipes,) the share of the lines' n-grams that training met
    line_familiarity: Tensor | None = None  # (lines,)
    line_nutriments: Tensor | None = None  # (lines, nutriment_names)
    losses: dict[str, Tensor] | None = None


class RecipeModel(WholeFolderMixin, PreTrainedModel):  # type: ignore[misc]
    """A pretrained encoder and a composer make `z_final`. A decoder and three heads read it."""

    config_class = RecipeConfig
    config: RecipeConfig
    main_input_name = "line_ids"
    accepts_loss_kwargs = False
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    # Sums of amounts need the digits.
    _keep_in_fp32_modules_strict: ClassVar = ["composer", "heads"]  # type: ignore[misc]

    def __init__(self, config: RecipeConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = encoder or auto_class_for(config.encoder_config.model_type).from_config(config.encoder_config)
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        quicken_linears(self.encoder)
        self.composer = Composer(config)
        self.heads = Heads(config)
        channels = [channel["name"] for channel in config.channels]
        self.reported = [channels.index(name) for name in config.nutriment_names]
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        composer = self.composer
        if isinstance(module, Bag):
            initialization.zeros_(module.weight)
        elif isinstance(module, nn.Linear):
            # Output layers start at zero, so that an untrained model gives the usual values.
            outputs = (
                *(composer.foods.grams, composer.foods.contents, composer.eaten),
                *(composer.servings.portion, composer.servings.habit, composer.votes),
                *(composer.guessed_share, composer.guessed_serving),
                *self.heads.children(),
            )
            initialization.normal_(module.weight, std=1e-3 if module in outputs else 0.5 * module.in_features**-0.5)
            initialization.zeros_(module.bias)

    def analyzer(self) -> Analyzer:
        """Predictions and embeddings for any number of recipes. It remembers the segments that it has encoded."""
        tokenizer = self.processor.tokenizer.backend_tokenizer
        return Analyzer(self.config, tokenizer, TorchBackend(self), self.contents)

    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> Tensor:
        """Segment vectors: (segments, hidden). Steps leave the encoder after `step_layers` layers."""
        encoder = first_layers(self.encoder, self.config.step_layers) if role == "step" else self.encoder
        return encode_segments(encoder, ids, lengths, self.config)

    def compose(self, table: Mapping[str, Tensor]) -> tuple[Composition, Readings, dict[str, Tensor]]:
        """All that follows the encoder, for a table that holds its `{role}_vectors`."""
        composition = self.composer(table)
        readings = self.heads(composition.z_final)
        outputs = {
            "z_final": with_profile(composition.z_final, self.heads.profile(readings)),
            "nutriments": self.composer.scale.invert(readings.scaled_nutriments)[:, self.reported],
            "tag_logits": readings.tag_logits,
            "category_logits": readings.category_logits,
            "reconstruction": readings.reconstruction,
            "servings": composition.servings,
            "familiarity": composition.familiarity,
            "line_familiarity": composition.line_familiarity,
            "line_nutriments": composition.line_channels[:, self.reported],
        }
        return composition, readings, outputs

    def forward(self, label_counts: Mapping[str, Tensor] | None = None, **table: Any) -> RecipeOutput:
        """Takes what the processor returns, and any of the labels listed in objectives.py.

        A role whose `{role}_vectors` are given is not encoded again. `label_counts` are the losses' divisors where
        this batch is only a part of an optimizer step.
        """
        if "input_ids" in table:
            raise RecipeError(
                "A recipe model takes what its `AutoProcessor` returns, not a tokenizer's `input_ids`. "
                "Give `pipeline` the model's name and trust_remote_code=True, or call `model.analyzer().embed`."
            )
        for role in ROLES:
            if f"{role}_vectors" not in table:
                ids, lengths = (table[f"{role}_{part}"].cpu().numpy() for part in ("ids", "lengths"))
                table[f"{role}_vectors"] = self.encode(role, ids, lengths)
        with torch.autocast(self.device.type, enabled=False):
            composition, readings, outputs = self.compose(table)
            sums = loss_sums(self.composer, composition, readings, table, self.config)
        if not sums:
            return RecipeOutput(**outputs)  # type: ignore[arg-type]
        counts = label_counts or count_labels(table)
        losses = {name: total / counts[name].clamp(min=1) for name, total in sums.items()}
        loss = torch.stack([self.config.loss_weights[name] * value for name, value in losses.items()]).sum()
        return RecipeOutput(loss=loss, losses=losses, **outputs)


RecipeModel.register_for_auto_class()

"""The decoder and the three heads. They read `z_final` and nothing else."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .embedding import unpack
from .linear import Linear

INGREDIENTS_GAIN = 4.0  # layers learn best from coordinates that are not tiny
CATEGORY_SHARE = 0.5  # in the profile, beside a tag


class Readings(NamedTuple):
    reconstruction: Tensor  # (recipes, summary_dim)
    scaled_nutriments: Tensor  # (recipes, channels)
    tag_logits: Tensor  # (recipes, tags)
    category_logits: Tensor  # (recipes, categories)


class Heads(nn.Module):
    # A summary begins with `(layer_norm(title vector) - title_centre) @ title_axes`, so any text has a place there.
    title_centre: Tensor
    title_axes: Tensor

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.counts = (config.summary_dim, len(config.tag_names), len(config.category_names))
        first = config.meaning_dim + config.ingredients_dim
        self.phrase_columns = slice(first, first + config.phrases_dim)
        width = self.phrase_columns.stop + len(config.channels)
        # A layer keeps one spare row where there are no labels, since empty weights trouble most exporters.
        self.decoder, self.tags, self.category = (Linear(width, max(count, 1)) for count in self.counts)
        hidden = config.encoder_config.hidden_size
        self.register_buffer("title_centre", torch.zeros(hidden))
        self.register_buffer("title_axes", torch.eye(hidden, config.summary_widths["title"]))

    def forward(self, z_final: Tensor) -> Readings:
        meaning, ingredients, phrases, channels = unpack(z_final, self.config)
        # Without nutriment labels to hold them, the other losses would bend the channels to their own use.
        features = torch.cat([meaning, INGREDIENTS_GAIN * ingredients, phrases, channels.detach()], 1)
        reconstruction, tags, category = (
            layer(features)[:, :count]
            for layer, count in zip((self.decoder, self.tags, self.category), self.counts, strict=True)
        )
        # The nutriment head is a fixed read-out, so lines add up to the prediction and USDA's figures keep their sense.
        return Readings(reconstruction, channels, tags, category)

    def profile(self, readings: Readings) -> Tensor:
        """(recipes, profile_dim): the probabilities of tags and categories. More than fit share coordinates."""
        count, width = readings.tag_logits.shape[0], self.config.profile_dim
        odds = [readings.tag_logits.sigmoid(), CATEGORY_SHARE * readings.category_logits.softmax(1)]
        folds = sum(self.counts[1:]) // width + 1
        padded = functional.pad(torch.cat(odds, 1), (0, folds * width - sum(self.counts[1:])))
        return padded.view(count, folds, width).sum(1)

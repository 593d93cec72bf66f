"""The decoder and the three heads. They read `z_final` and nothing else."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .composer import CHANNEL_LENGTH
from .linear import Linear

GAIN = 16.0  # z_final is about 1 long, and layers learn best from coordinates of about 1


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
        self.first_channel = config.projection_dim - len(config.channels)
        self.counts = (config.summary_dim, len(config.tag_names), len(config.category_names))
        # A layer keeps one spare row where there are no labels, since empty weights trouble most exporters.
        self.decoder, self.tags, self.category = (Linear(config.projection_dim, max(count, 1)) for count in self.counts)
        hidden = config.encoder_config.hidden_size
        self.register_buffer("title_centre", torch.zeros(hidden))
        self.register_buffer("title_axes", torch.eye(hidden, config.summary_widths["title"]))

    def forward(self, z_final: Tensor) -> Readings:
        scaled = GAIN * z_final
        reconstruction, tags, category = (
            layer(scaled)[:, :count]
            for layer, count in zip((self.decoder, self.tags, self.category), self.counts, strict=True)
        )
        # The nutriment head is a fixed read-out, so lines add up to the prediction and USDA's figures keep their sense.
        return Readings(reconstruction, z_final[:, self.first_channel :] / CHANNEL_LENGTH, tags, category)

"""The layout of `z_final`. Each part has a fixed length, which is its say in a cosine."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

MEANING_LENGTH = 0.3
INGREDIENTS_LENGTH = 0.65
CALORIES_LENGTH = 0.38
PROFILE_LENGTH = 0.55
CHANNEL_LENGTH = 0.03  # for each standard deviation
PHRASES_LENGTH = 0.004  # for each logit
SIZE_LENGTH = 0.002  # for each unit of the meaning's own length


def pack(meaning: Tensor, ingredients: Tensor, phrases: Tensor, channels: Tensor) -> Tensor:
    """The part of `z_final` that the heads read."""
    size = meaning.square().sum(1, keepdim=True).clamp(min=1e-12).sqrt()
    # As an angle, calories make the cosine fall with the gap between two recipes, at any level.
    angle = channels[:, :1].detach().clamp(-3, 3)
    parts = [
        MEANING_LENGTH * meaning / size,
        INGREDIENTS_LENGTH * functional.normalize(ingredients),
        PHRASES_LENGTH * phrases,
        CHANNEL_LENGTH * channels,
        SIZE_LENGTH * size,
        CALORIES_LENGTH * torch.cat([angle.cos(), angle.sin()], 1),
    ]
    return torch.cat(parts, 1)


def unpack(z_final: Tensor, config: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The meaning at its own length, the direction of the ingredients, the phrases' scores and the scaled channels."""
    widths = [config.meaning_dim, config.ingredients_dim, config.phrases_dim, len(config.channels), 1]
    meaning, ingredients, phrases, channels, size = z_final[:, : sum(widths)].split(widths, 1)
    meaning = meaning * size / (MEANING_LENGTH * SIZE_LENGTH)
    return meaning, ingredients / INGREDIENTS_LENGTH, phrases / PHRASES_LENGTH, channels / CHANNEL_LENGTH


def with_profile(packed: Tensor, profile: Tensor) -> Tensor:
    """What the heads make of a recipe ends its `z_final`, so that neighbours share tags. No head reads it."""
    return torch.cat([packed, PROFILE_LENGTH * functional.normalize(profile)], 1)

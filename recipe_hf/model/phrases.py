"""Scores for the commonest tags and categories, from a recipe's exact tokens and token pairs.

They are fitted after the two stages (training/phrases.py), and are zero until then.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from .bags import Bag
from .pooling import sum_by


class Phrases(nn.ModuleDict):
    def __init__(self, config: Any) -> None:
        vocab_size, self.width = config.encoder_config.vocab_size, config.phrases_dim
        super().__init__({role: Bag(vocab_size, size, self.width, 0.0) for role, size in config.phrase_counts.items()})

    def forward(self, table: Mapping[str, Tensor], like: Tensor) -> Tensor:
        """(recipes, phrases_dim). `like` has a row for each recipe."""
        count = like.shape[0]
        scores = like.new_zeros(count, self.width)
        for role, bag in self.items():
            lengths, segments, recipes = (table[f"{role}_{part}"] for part in ("lengths", "segments", "recipes"))
            sums, _ = bag(table[f"{role}_ids"], lengths)
            tokens = sum_by(lengths.index_select(0, segments).to(like), recipes, count).clamp(min=1)
            scores = scores + sum_by(sums.index_select(0, segments), recipes, count) / tokens.sqrt()[:, None]
        return scores

"""Learned vectors for the slots of ngrams.py."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Bag(nn.Module):
    """Only n-grams that training met have a row. The others add nothing."""

    rows: Tensor

    def __init__(self, slots: int, size: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.register_buffer("rows", torch.zeros(slots, dtype=torch.int32))  # 0 is no row
        self.weight = nn.Parameter(torch.zeros(size + 1, width))

    def forward(self, slots: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """For each run of `counts` slots: the sum of its vectors (runs, width), and how many have a row (runs,)."""
        ends = counts.cumsum(0)
        starts = ends - counts
        rows = self.rows.index_select(0, slots).long()
        known = rows > 0
        weights = functional.dropout(known.to(self.weight.dtype), self.dropout, self.training)
        sums = functional.embedding_bag(rows, self.weight, starts, mode="sum", per_sample_weights=weights)
        known_before = functional.pad(known.long().cumsum(0), (1, 0))
        return sums, known_before[ends] - known_before[starts]

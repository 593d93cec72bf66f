"""Learned vectors for a segment's tokens and token pairs. They hold the exact wording, which a pooled vector blurs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

PAIR_SLOTS = 1 << 19


def ngram_slots(ids: Tensor, starts: Tensor, vocab_size: int) -> Tensor:
    """(tokens, 2): the slot of each token, and of its pair with the token before it in the same segment."""
    ids = ids.long()
    previous = functional.pad(ids + 1, (1, 0)).scatter(0, starts, 0)[:-1]
    pairs = (previous * 1_000_003 + ids) * 7_919 % 2_147_483_647 % PAIR_SLOTS
    return torch.stack([ids, vocab_size + pairs], 1)


class Bag(nn.Module):
    """Only n-grams that training met have a row. The others add nothing."""

    rows: Tensor

    def __init__(self, vocab_size: int, size: int, width: int, dropout: float) -> None:
        super().__init__()
        self.vocab_size = vocab_size
        self.dropout = dropout
        self.register_buffer("rows", torch.zeros(vocab_size + PAIR_SLOTS, dtype=torch.int32))  # 0 is no row
        self.weight = nn.Parameter(torch.zeros(size + 1, width))

    def forward(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Each segment's sum of vectors (segments, width), and its count of n-grams with a row (segments,)."""
        ends = lengths.cumsum(0)
        starts = ends - lengths
        rows = self.rows.index_select(0, ngram_slots(ids, starts, self.vocab_size).flatten()).long()
        known = rows > 0
        weights = functional.dropout(known.to(self.weight.dtype), self.dropout, self.training)
        sums = functional.embedding_bag(rows, self.weight, 2 * starts, mode="sum", per_sample_weights=weights)
        known_before = functional.pad(known.long().cumsum(0), (1, 0))
        return sums, known_before[2 * ends] - known_before[2 * starts]

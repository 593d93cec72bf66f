"""Rows of `values` gathered into `count` groups. A group with no rows gets about zero."""

import torch
from torch import Tensor


def sum_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, groups, values)


def mean_by(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return sum_by(values, groups, count) / sum_by(torch.ones_like(values[:, :1]), groups, count).clamp(min=1)


def strongest_by(values: Tensor, rows: Tensor, groups: Tensor, count: int) -> Tensor:
    """A smooth maximum of `values[rows]`, which are not negative."""
    return (sum_by(values.square().square().index_select(0, rows), groups, count) + 1e-4).sqrt().sqrt()

"""The summary vector, which the decoder rebuilds: principal components of cached vectors, then scaled nutriments."""

from collections.abc import Mapping

import numpy as np
import torch
from torch.nn import functional

from ..model.configuration_recipe import RecipeConfig
from ..model.foods import NutrimentScale
from ..model.pooling import sum_by
from ..model.tables import ROLES, Table
from .cache import Vectors
from .corpus import Corpus
from .labels import Labels

RECIPES_TO_FIT = 20_000
RECIPES_PER_CHUNK = 4096


def pooled(corpus: Corpus, vectors: Mapping[str, Vectors], rows: np.ndarray) -> dict[str, torch.Tensor]:
    """For each role, the mean of each recipe's normalised vectors. NaN where it has none."""
    batch = {name: torch.from_numpy(array) for name, array in corpus.take(rows, vectors).items()}
    means = {}
    for role in ROLES:
        raw, recipes = batch[f"{role}_vectors"], batch[f"{role}_recipes"]
        uses = functional.layer_norm(raw, raw.shape[1:])[batch[f"{role}_segments"]]
        means[role] = sum_by(uses, recipes, len(rows)) / recipes.bincount(minlength=len(rows))[:, None]
    return means


def principal_axes(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The centre, the axes as columns, and the variance along each, largest first."""
    rows = rows[~rows[:, 0].isnan()].double()
    centre = rows.sum(0) / max(len(rows), 1)
    variances, axes = torch.linalg.eigh((rows - centre).T @ (rows - centre) / max(len(rows), 1))
    return centre.float(), axes.flip(1).float(), variances.flip(0).float()


def build_summaries(corpus: Corpus, vectors: Mapping[str, Vectors], labels: Labels, config: RecipeConfig) -> Table:
    """`summaries` for every recipe, and the projections that the model keeps."""

    def chunks(rows: np.ndarray) -> list[np.ndarray]:
        return np.array_split(rows, len(rows) // RECIPES_PER_CHUNK + 1)

    sample = corpus.training_rows[:: len(corpus.training_rows) // RECIPES_TO_FIT + 1]
    means = [pooled(corpus, vectors, rows) for rows in chunks(sample)]
    arrays, projections = {}, {}
    for role in ROLES:
        width = config.summary_widths[role]
        centre, axes, variances = principal_axes(torch.cat([chunk[role] for chunk in means]))
        # Half-way to whitening, or the decoder would learn only the few largest components.
        spreads = variances[:width].clamp(min=1e-3).sqrt()
        projections[role] = centre, axes[:, :width] / (spreads * spreads.mean()).sqrt()
        if role == "line":
            arrays["ingredients_centre"], arrays["ingredients_axes"] = centre, axes[:, : config.ingredients_dim]
    arrays["title_centre"], arrays["title_axes"] = projections["title"]

    scale, channels = NutrimentScale(config.channels), [channel["name"] for channel in config.channels]
    arrays["summaries"] = torch.empty(len(corpus), config.summary_dim)
    for rows in chunks(np.arange(len(corpus))):
        mean = pooled(corpus, vectors, rows)
        parts = [(mean[role] - centre) @ axes for role, (centre, axes) in projections.items()]
        arrays["summaries"][rows] = torch.cat(
            [*parts, scale(torch.from_numpy(labels.nutriments_of(rows, channels)))], 1
        )
    return {name: tensor.numpy() for name, tensor in arrays.items()}

"""Running the model over part of the corpus, with the cached vectors that still hold."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from ..evaluation.figures import TRAINING_MAP_RECIPES, measure
from ..model.contents import packaged_contents
from ..model.decoding import Prediction, decode
from ..model.intervals import doubts_of
from ..model.modeling_recipe import RecipeModel
from ..model.ngrams import with_ngrams
from ..model.records import Recipe
from ..model.serializing import serialize_all
from ..model.tables import ROLES, Table, without_amounts
from ..model.torch_backend import TorchBackend
from .cache import Vectors
from .corpus import Corpus


def encoded_batches(
    model: RecipeModel, corpus: Corpus, rows: np.ndarray, cached: Mapping[str, Vectors], size: int
) -> Iterator[Table]:
    backend = TorchBackend(model.eval())
    for start in range(0, len(rows), size):
        batch = with_ngrams(corpus.take(rows[start : start + size], cached))
        for role in set(ROLES) - set(cached):
            batch[f"{role}_vectors"] = backend.encode(role, batch[f"{role}_ids"], batch[f"{role}_lengths"])
        yield batch


class Validation:
    """The validation recipes, encoded once. Only what follows the encoder may change while this is in use."""

    def __init__(
        self, model: RecipeModel, corpus: Corpus, recipes: list[Recipe], cached: Mapping[str, Vectors], size: int
    ) -> None:
        self.model, self.recipes = model, recipes
        self.batches = list(encoded_batches(model, corpus, corpus.validation_rows, cached, max(size, 1)))

    @torch.no_grad()
    def outputs(self, with_servings: bool = True, with_amounts: bool = True) -> Table:
        """The model's, and the `doubts` of intervals.py."""
        backend, parts = TorchBackend(self.model), []
        for batch in self.batches:
            batch = without_amounts(batch, np.full(len(batch["servings"]), not with_amounts))
            outputs = backend.compose(batch | {"servings": batch["servings"] * with_servings})
            doubts = doubts_of(outputs, batch["line_kinds"], batch["line_recipes"], self.model.config)
            parts.append({**outputs, "doubts": doubts})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def predictions(self, outputs: Table) -> list[Prediction]:
        return decode(self.recipes, serialize_all(self.recipes), outputs, self.model.config, packaged_contents())

    def figures(self) -> dict[str, float]:
        if not self.recipes:
            return {}
        return measure(self.recipes, self.predictions(self.outputs()), map_recipes=TRAINING_MAP_RECIPES)

"""A loaded model's losses and metrics on labelled recipes."""

from collections import Counter
from typing import Any

import torch

from ..data.dataset import target_kinds
from ..data.options import ReadOptions
from ..data.reading import RecipeReader
from ..model.batching import Table
from ..model.kernels import PlainGelu, inference_view
from ..model.losses import count_labels, losses_of
from ..model.modeling_recipe import RecipeModel
from ..model.processing_recipe import labels_of
from ..model.records import RecipeError, has_text
from .comparison import Comparison
from .figures import metrics_of


class MeanLosses:
    """Each objective's loss over all batches, as if they were one, in evaluation mode."""

    def __init__(self, model: RecipeModel) -> None:
        self.model, self.totals, self.counts = inference_view(model, packed=False), Counter[str](), Counter[str]()

    @torch.inference_mode()
    def add(self, table: Table) -> None:
        """`table` has its labels and its segment vectors."""
        model = self.model
        batch = {name: torch.tensor(array, device=model.device) for name, array in table.items()}
        if "summary" not in batch:
            batch["summary"] = model.summarise(batch)
        with PlainGelu():
            losses, counts = losses_of(model, model.compose(batch)[1], batch), count_labels(model.objectives, batch)
        self.totals.update({name: float(loss * counts[name]) for name, loss in losses.items()})  # type: ignore[arg-type]
        self.counts.update({name: int(count) for name, count in counts.items()})

    def means(self) -> dict[str, float]:
        """`loss` is their weighted sum. An objective with no labels has no part in it."""
        means = {name: self.totals[name] / count for name, count in self.counts.items() if count}
        total = sum(self.model.config.loss_weights[name] * mean for name, mean in means.items())
        return {"loss": total} | {f"{name}_loss": mean for name, mean in means.items()} if means else {}


def score_model(model: RecipeModel, recipes: Any) -> dict[str, float]:
    """`recipes` are anything that `load_recipes` takes. They are streamed."""
    config, analyzer = model.config, model.own_analyzer
    kinds = target_kinds(recipes) | {target["name"]: target["kind"] for target in config.targets}
    reader = RecipeReader(recipes, ReadOptions(targets=kinds))
    losses, comparison = MeanLosses(model), Comparison(config.label_map)
    for chunk in analyzer.chunks(recipe for recipe in reader if has_text(recipe)):
        if reader.basis not in (None, config.basis):
            raise RecipeError(f"The model predicts nutriments {config.basis}, but these are {reader.basis}.")
        losses.add(chunk.table | labels_of(chunk.recipes, config, model.processor.readers))
        comparison.add(chunk.recipes, analyzer.decode(chunk))
    return losses.means() | metrics_of(comparison)

"""From a model to an exported folder, which appears only once it has been checked against that model."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..data.starter.corpus import load_starter
from ..files import atomic_write
from ..model.analyzer import Analyzer, Outputs
from ..model.batching import Table
from ..model.modeling_recipe import RecipeModel, encode_block, first_layers
from ..model.records import RecipeError
from .folder import (
    COMPOSER_FILE,
    ENCODER_FILE,
    PROJECTION_FILE,
    STEP_ENCODER_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    check_destination,
    write_description,
)
from .graphs import quantize, save_graphs, trace
from .runtime import open_exported

# --- Whether an export gives its model's results, on recipes of other sizes and shapes than it was traced with.

CHECKED_RECIPES = 60
# A gap is the length of the difference between two rows, over 1 plus the length of the model's row.
# The most that these shares of the rows may have:
ALLOWED_GAPS = {"fp32": {0.5: 1e-4, 1.0: 1e-3}, "int8": {0.5: 0.08, 0.95: 0.25, 1.0: 2.0}}
ALLOWED_NUTRIMENTS_GAP = 0.03  # at the median

# Each of these is also run alone, which leaves some of the table's arrays empty or one long.
ODD_RECIPES: list[dict[str, Any]] = [
    {},
    {"title": "Tea"},
    {"ingredients": ["salt"]},
    {"steps": ["Stir well, taste, and wait for 5 minutes. " * 40]},
    {"title": "\N{ZERO WIDTH SPACE}", "ingredients": ["2", "For the glaze:", "1 kg 米"], "servings": 1},
]


class Agreement(NamedTuple):
    recipes: int
    least_cosine: float  # between the two `z_final` of a recipe
    nutriments_gap: float  # the median over recipes


def example_table(analyzer: Analyzer) -> Table:
    return next(analyzer.chunks(load_starter()[:7])).table


def outputs_of(analyzer: Analyzer, batches: list[list[Any]]) -> Outputs:
    parts = []
    for batch in batches:
        analyzer.forget()
        parts += [chunk.outputs for chunk in analyzer.chunks(batch)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def gaps_between(expected: np.ndarray, found: np.ndarray) -> np.ndarray:
    if expected.shape != found.shape:
        return np.array([np.inf])
    axes = tuple(range(1, expected.ndim))
    return np.sqrt(np.square(found - expected).sum(axes)) / (1 + np.sqrt(np.square(expected).sum(axes)))


def check_export(model: Analyzer, export: Analyzer, precision: str) -> Agreement:
    starter = load_starter()
    usual = starter[:: len(starter) // CHECKED_RECIPES][:CHECKED_RECIPES]
    usual = [{**recipe, "servings": None} if row % 3 == 0 else recipe for row, recipe in enumerate(usual)]
    batches: list[list[Any]] = [usual + ODD_RECIPES, *([recipe] for recipe in ODD_RECIPES)]
    expected = outputs_of(model, batches)
    try:
        found = outputs_of(export, batches)
    except Exception as error:  # ONNX Runtime's errors have no narrower class in common
        raise RecipeError(f"The export does not run, so nothing was written: {str(error).splitlines()[0]}") from None

    # A recipe with no text has no prediction, so its rows need not be numbers.
    has_text = np.abs(expected["z_final"]).sum(1) > 0
    gaps = {}
    for name in expected:
        rows = slice(None) if name.startswith("line_") else has_text
        gap = gaps[name] = gaps_between(expected[name][rows], found[name][rows])
        limits = [*ALLOWED_GAPS[precision].items(), *([(0.5, ALLOWED_NUTRIMENTS_GAP)] if name == "nutriments" else [])]
        if not all(np.quantile(gap, share, method="lower") <= limit for share, limit in limits):
            raise RecipeError(
                f"The {precision} export does not agree with the model, so nothing was written: its `{name}` are "
                f"off by {np.median(gap):.2%} at the median and {gap.max():.2%} at most."
                + (" Export with --precision fp32." if precision == "int8" else "")
            )
    first, second = expected["z_final"][has_text], found["z_final"][has_text]
    cosines = (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
    return Agreement(len(first), float(cosines.min()), float(np.median(gaps["nutriments"])))


def trace_encoder(encoder: Any, precision: str, pooling: str = "mean") -> Any:
    mask = np.tri(3, 7, 4, dtype=np.int64)  # with padding, or the mask would be left out
    example = {"input_ids": np.zeros_like(mask), "attention_mask": mask}
    graph = trace(encoder, lambda module, inputs: {"means": encode_block(module, pooling, **inputs)}, example)
    if precision == "int8":
        quantize(graph)
    return graph


def write_export(model: RecipeModel, folder: Path, precision: str) -> None:
    analyzer, pooling = model.eval().analyzer(), model.config.pooling
    graphs = {
        ENCODER_FILE: trace_encoder(model.encoder, precision, pooling),
        STEP_ENCODER_FILE: trace_encoder(first_layers(model.encoder, model.config.step_layers), precision, pooling),
        COMPOSER_FILE: trace(model, lambda module, table: module.compose(table)[0], example_table(analyzer)),
    }
    save_graphs({folder / name: graph for name, graph in graphs.items()}, folder / WEIGHTS_FILE)
    (folder / TOKENIZER_FILE).write_text(analyzer.tokenizer.to_str(), encoding="utf-8")
    centre, axes = analyzer.backend.title_projection()
    np.savez(folder / PROJECTION_FILE, centre=centre, axes=axes)
    config = {name: value for name, value in model.config.to_dict().items() if not name.startswith("_")}
    config["encoder_config"].pop("_name_or_path", None)  # it may be a local path
    write_description(folder, precision, config)


def export_model(model: RecipeModel, folder: Path, precision: str = "fp32", overwrite: bool = False) -> Agreement:
    """`model` is on the CPU, in fp32. Returns how closely the export agrees with it."""
    check_destination(folder, overwrite)
    with atomic_write(folder.resolve(), folder=True) as partial:
        try:
            write_export(model, partial, precision)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            kind = model.config.encoder_config.model_type
            raise RecipeError(
                f"torch {torch.__version__} cannot export this model on a `{kind}` encoder: {cause}"
            ) from None
        agreement = check_export(model.analyzer(), open_exported(partial), precision)
        check_destination(folder, overwrite)  # it may have changed meanwhile
    return agreement

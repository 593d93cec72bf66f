"""From a model to an exported folder, which appears only once it has been checked against that model."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..files import flush_to_disk, naming_failed_writes
from ..model.encoder import encode_block, first_layers
from ..model.errors import RecipeError
from ..model.modeling_recipe import RecipeModel
from . import exported
from .export_check import Agreement, check_export, example_table
from .onnx_backend import open_exported
from .onnx_int8 import quantize
from .onnx_tracing import save_graphs, trace


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming_failed_writes(path), tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        partial, replaced = Path(scratch, "new"), Path(scratch, "old")
        partial.mkdir()
        yield partial
        flush_to_disk(partial)
        try:
            if path.exists():
                path.rename(replaced)
            partial.rename(path)
        finally:
            if replaced.exists() and not path.exists():
                replaced.rename(path)


def trace_encoder(encoder: Any, precision: str) -> Any:
    mask = np.tri(3, 7, 4, dtype=np.int64)  # with padding, or the mask would be left out
    example = {"input_ids": np.zeros_like(mask), "attention_mask": mask}
    graph = trace(encoder, lambda module, inputs: {"means": encode_block(module, **inputs)}, example)
    if precision == "int8":
        quantize(graph)
    return graph


def write_export(model: RecipeModel, folder: Path, precision: str) -> None:
    analyzer = model.eval().analyzer()
    graphs = {
        exported.ENCODER_FILE: trace_encoder(model.encoder, precision),
        exported.STEP_ENCODER_FILE: trace_encoder(first_layers(model.encoder, model.config.step_layers), precision),
        exported.COMPOSER_FILE: trace(model, lambda module, table: module.compose(table)[2], example_table(analyzer)),
    }
    save_graphs({folder / name: graph for name, graph in graphs.items()}, folder / exported.WEIGHTS_FILE)
    (folder / exported.TOKENIZER_FILE).write_text(analyzer.tokenizer.to_str(), encoding="utf-8")
    centre, axes = analyzer.backend.title_projection()
    np.savez(folder / exported.PROJECTION_FILE, centre=centre, axes=axes)
    config = {name: value for name, value in model.config.to_dict().items() if not name.startswith("_")}
    config["encoder_config"].pop("_name_or_path", None)  # it may be a local path
    exported.write_description(folder, precision, config)


def export_model(model: RecipeModel, folder: Path, precision: str = "fp32", overwrite: bool = False) -> Agreement:
    """`model` is on the CPU, in fp32. Returns how closely the export agrees with it."""
    exported.check_destination(folder, overwrite)
    with whole_folder(folder.resolve()) as partial:
        try:
            write_export(model, partial, precision)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).splitlines()[0]
            kind = model.config.encoder_config.model_type
            raise RecipeError(
                f"torch {torch.__version__} cannot export this model on a `{kind}` encoder: {cause}"
            ) from None
        agreement = check_export(model.analyzer(), open_exported(partial), precision)
        exported.check_destination(folder, overwrite)  # it may have changed meanwhile
    return agreement

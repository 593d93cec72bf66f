"""The pretrained transformer, as a function from segments to vectors."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from .errors import RecipeError
from .windows import CPU_BLOCK_TOKENS, GPU_BLOCK_TOKENS, blocks

# Where each supported architecture keeps its list of layers.
LAYER_PATHS = {
    "bert": "encoder.layer",
    "camembert": "encoder.layer",
    "deberta-v2": "encoder.layer",
    "distilbert": "transformer.layer",
    "electra": "encoder.layer",
    "modernbert": "layers",
    "mpnet": "encoder.layer",
    "roberta": "encoder.layer",
    "t5": "encoder.block",
    "xlm-roberta": "encoder.layer",
}


def auto_class_for(model_type: str) -> Any:
    if model_type not in LAYER_PATHS:
        raise RecipeError(f"A `{model_type}` model cannot be the encoder. Supported: {', '.join(LAYER_PATHS)}.")
    return transformers.AutoModelForTextEncoding if model_type == "t5" else transformers.AutoModel


def layers_of(encoder: Any) -> nn.ModuleList:
    return encoder.get_submodule(LAYER_PATHS[encoder.config.model_type])


def first_layers(encoder: Any, count: int) -> nn.Module:
    """A view of the encoder that stops after `count` layers. It shares the weights, and the encoder is untouched."""

    def shorten(module: Any, path: list[str]) -> nn.Module:
        if not path:
            return module[:count]
        view = copy.copy(module)
        view._modules = {**module._modules, path[0]: shorten(module._modules[path[0]], path[1:])}
        return view

    return shorten(encoder, LAYER_PATHS[encoder.config.model_type].split("."))


def encode_block(
    encoder: nn.Module, input_ids: Tensor, attention_mask: Tensor, embedded: Tensor | None = None
) -> Tensor:
    """The mean of each window's token states: (windows, hidden). `embedded` is `input_ids`, looked up already."""
    tokens = {"input_ids": input_ids} if embedded is None else {"inputs_embeds": embedded}
    states = encoder(**tokens, attention_mask=attention_mask).last_hidden_state.float()
    weights = attention_mask / attention_mask.sum(1, keepdim=True)
    return (states * weights[:, :, None]).sum(1)


def embed_together(encoder: Any, id_blocks: list[Tensor]) -> Sequence[Tensor | None]:
    """Each look-up makes a gradient as large as the vocabulary, so a table that is trained gets only one."""
    table = encoder.get_input_embeddings()
    if len(id_blocks) < 2 or not (torch.is_grad_enabled() and table.weight.requires_grad):
        return [None] * len(id_blocks)
    rows = table(torch.cat([ids.flatten() for ids in id_blocks])).split([ids.numel() for ids in id_blocks])
    return [part.view(*ids.shape, -1) for part, ids in zip(rows, id_blocks, strict=True)]


def encode_segments(encoder: Any, ids: np.ndarray, lengths: np.ndarray, config: Any) -> Tensor:
    """(segments, hidden), in fp32."""
    device = encoder.device
    vectors = torch.zeros(len(lengths), encoder.config.hidden_size, device=device, dtype=torch.float32)
    parts = [
        [torch.from_numpy(array).to(device, non_blocking=True) for array in block]
        for block in blocks(ids, lengths, config, CPU_BLOCK_TOKENS if device.type == "cpu" else GPU_BLOCK_TOKENS)
    ]
    embedded = embed_together(encoder, [input_ids for input_ids, *_ in parts])
    for (input_ids, mask, segments, shares), rows in zip(parts, embedded, strict=True):
        vectors.index_add_(0, segments, encode_block(encoder, input_ids, mask, rows) * shares[:, None])
    return vectors

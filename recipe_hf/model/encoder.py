"""The pretrained transformer, as a function from segments to vectors."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from .errors import RecipeError
from .windows import CPU_BLOCK_TOKENS, GPU_BLOCK_TOKENS, MOST_TOKENS_IN_A_ROW, Row, blocks, one_row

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


def encode_row(encoder: Any, row: Row, vectors: Tensor) -> Tensor:
    """One recipe's segments differ in length, so as blocks they would be padded by half, or take several calls."""
    input_ids, position_ids, windows, segments, shares = (torch.from_numpy(array).to(vectors.device) for array in row)
    mask = torch.where(windows[:, None] == windows, 0.0, torch.finfo(encoder.dtype).min).to(encoder.dtype)
    outputs = encoder(input_ids=input_ids[None], position_ids=position_ids[None], attention_mask=mask[None, None])
    return vectors.index_add_(0, segments, outputs.last_hidden_state[0].float() * shares[:, None])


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
    cut = blocks(ids, lengths, config, CPU_BLOCK_TOKENS if device.type == "cpu" else GPU_BLOCK_TOKENS)
    # The other types count positions, or build their masks, in ways of their own.
    if encoder.config.model_type == "bert" and 0 < len(ids) + 2 * len(lengths) <= MOST_TOKENS_IN_A_ROW:
        return encode_row(encoder, one_row(cut), vectors)
    parts = [[torch.from_numpy(array).to(device) for array in block] for block in cut]
    embedded = embed_together(encoder, [input_ids for input_ids, *_ in parts])
    for (input_ids, mask, segments, shares), rows in zip(parts, embedded, strict=True):
        vectors.index_add_(0, segments, encode_block(encoder, input_ids, mask, rows) * shares[:, None])
    return vectors

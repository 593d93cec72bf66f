"""The pretrained transformer, as a function from segments to vectors."""

import copy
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


def encode_block(encoder: nn.Module, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """The mean of each window's token states: (windows, hidden)."""
    states = encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state.float()
    weights = attention_mask / attention_mask.sum(1, keepdim=True)
    return (states * weights[:, :, None]).sum(1)


def encode_segments(encoder: Any, ids: np.ndarray, lengths: np.ndarray, config: Any) -> Tensor:
    """(segments, hidden), in fp32."""
    device = encoder.device
    vectors = torch.zeros(len(lengths), encoder.config.hidden_size, device=device, dtype=torch.float32)
    for block in blocks(ids, lengths, config, CPU_BLOCK_TOKENS if device.type == "cpu" else GPU_BLOCK_TOKENS):
        input_ids, mask, segments, shares = (torch.from_numpy(part).to(device, non_blocking=True) for part in block)
        vectors.index_add_(0, segments, encode_block(encoder, input_ids, mask) * shares[:, None])
    return vectors

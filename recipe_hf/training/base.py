"""Loading what a model is built on: a pretrained encoder with its tokenizer and pooling, or a trained model."""

import copy
import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn
from transformers import AutoTokenizer

from ..inference.loading import config_folder, is_recipe_model, load_model, quiet_loading, read_config
from ..model.configuration_recipe import RecipeConfig
from ..model.modeling_recipe import RecipeModel, auto_class_for
from ..model.records import HubError, RecipeError, hub_fault
from ..model.saving import TOKENIZER_FILES, find_file, weight_files
from .vectors import fingerprint

RESERVED_POSITIONS = 2  # RoBERTa and MPNet count positions from past the padding id
POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean", "weightedmean_tokens": "weightedmean"}


def weights_fingerprint(module: nn.Module, described: Any = None) -> str:
    weights = module.state_dict()
    arrays = (
        weights[key].cpu().flatten().view(torch.uint8) if weights[key].dtype == torch.bfloat16 else weights[key].cpu()
        for key in sorted(weights)
        if not key.startswith("pooler.")
    )
    return fingerprint(described, *(each.numpy() for each in arrays))


class Base(NamedTuple):
    encoder: Any
    tokenizer: Any
    previous: RecipeModel | None
    settings: dict[str, Any]  # of the config: those of the trained model, or else how the encoder reads
    fingerprint: str


def load_base(name: str, token: str | None, revision: str | None, model_class: type[RecipeModel]) -> Base:
    try:
        folder = config_folder(name, revision, token)
        stored = read_config(name, folder)
    except RecipeError as error:
        raise RecipeError(f"--model_name_or_path: {error}") from None
    hub = {"token": token, "revision": None if Path(name).is_dir() else folder.name}
    previous = None
    if is_recipe_model(stored):
        has_own_heads = stored.get("architectures") == [model_class.__name__]
        previous = load_model(name, model_class=model_class if has_own_heads else None, dtype=torch.float32, **hub)
        encoder, tokenizer = previous.encoder, previous.processor.tokenizer
        settings = {
            key: copy.deepcopy(getattr(previous.config, key))
            for key in RecipeConfig.__annotations__
            if key not in ("sub_configs_defaults", "keys_to_ignore_at_inference")
        }
    else:
        encoder, tokenizer = load_encoder(name, stored["model_type"], hub)
        settings = reading_settings(encoder, tokenizer) | {"pooling": read_pooling(name, hub)}
    settings["base_model"] = settings.get("base_model") if Path(name).exists() else name
    for config in (encoder.config, tokenizer):
        config.name_or_path = settings["base_model"] or ""
    described = {key: value for key, value in stored.items() if not key.startswith(("_", "transformers_"))}
    vocabulary = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    return Base(
        encoder, tokenizer, previous, settings, weights_fingerprint(previous or encoder, [described, vocabulary])
    )


def load_encoder(name: str, model_type: str, hub: dict[str, Any]) -> tuple[Any, Any]:
    auto_class = auto_class_for(model_type)
    # transformers takes a failed download of these for a file that does not exist, and makes do without it.
    if not weight_files(name, None, hub):
        find_file(name, "pytorch_model.bin", hub)
    for file in TOKENIZER_FILES:
        find_file(name, file, hub)
    with quiet_loading():
        options = hub | {"trust_remote_code": False}
        try:
            # With `use_kernels`, training on a GPU would fetch code from the Hub and run it.
            encoder, report = auto_class.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, use_kernels=False, **options
            )
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
        except Exception as error:  # `tokenizers` raises the bare class
            if fault := hub_fault(name, error):
                raise HubError(fault) from None
            raise RecipeError(f"The encoder {name} cannot be loaded: {' '.join(str(error).split())}") from None
    if getattr(encoder.config, "is_decoder", False):
        raise RecipeError(f"{name} is a decoder, and cannot be the encoder.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise RecipeError(f"{name} lacks {len(missing)} of the encoder's weights, such as {missing[0]}.")
    if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise RecipeError(f"{name} has no tokenizer that the `tokenizers` library can run.")
    if len(tokenizer) > encoder.config.vocab_size:
        raise RecipeError(f"{name} has {len(tokenizer)} tokens, but embeddings for {encoder.config.vocab_size}.")
    return encoder, tokenizer


def read_pooling(name: str, hub: dict[str, Any]) -> str:
    """That of a sentence-transformers model. Other encoders say nothing, and get the mean."""
    try:
        modules = json.loads(path.read_bytes()) if (path := find_file(name, "modules.json", hub)) else []
        folder = next((module["path"] for module in modules if module["type"].endswith(".Pooling")), None)
        stored = (
            json.loads(path.read_bytes()) if folder and (path := find_file(name, f"{folder}/config.json", hub)) else {}
        )
        flags = [key.removeprefix("pooling_mode_") for key in stored if key.startswith("pooling_mode_") and stored[key]]
        modes = stored.get("pooling_mode") or [POOLING_FLAGS.get(flag, flag) for flag in flags] or "mean"
    except (json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
        raise RecipeError(f"The modules.json of {name}, or its pooling's config.json, is damaged: {error}") from None
    first, *others = [modes] if isinstance(modes, str) else modes
    if others:
        warnings.warn(f"{name} joins several poolings. Only the first, {first}, is used.", stacklevel=4)
    return first


def reading_settings(encoder: Any, tokenizer: Any) -> dict[str, Any]:
    """How the encoder wants a window of tokens framed, and the widths that its own allows."""
    backend, defaults, hidden = tokenizer.backend_tokenizer, RecipeConfig(), encoder.config.hidden_size
    backend.no_padding()
    backend.no_truncation()
    probe = backend.encode("a")
    words = [place for place, special in enumerate(probe.special_tokens_mask) if not special]
    positions = getattr(encoder.config, "max_position_embeddings", None) or defaults.window + RESERVED_POSITIONS
    return {
        "prefix_ids": probe.ids[: words[0]],
        "suffix_ids": probe.ids[words[-1] + 1 :],
        "pad_id": tokenizer.pad_token_id or 0,
        "window": min(defaults.window, positions - RESERVED_POSITIONS),
        "ingredients_dim": min(defaults.ingredients_dim, hidden),
        "summary_widths": {role: min(width, hidden) for role, width in defaults.summary_widths.items()},
    }

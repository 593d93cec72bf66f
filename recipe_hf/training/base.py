"""What a run starts from: a pretrained encoder, or a trained recipe model."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoTokenizer

from ..inference.loading import load_model, quiet_loading
from ..inference.model_identity import config_folder, read_config
from ..model.encoder import auto_class_for
from ..model.errors import HubError, RecipeError, hub_fault
from ..model.modeling_recipe import RecipeModel
from ..model.processing_recipe import find_file
from ..model.saving import weight_files
from ..model.uploading import TOKENIZER_FILES
from .cache import fingerprint

WINDOW = 128
RESERVED_POSITIONS = 2  # RoBERTa and MPNet count positions from past the padding id


class Base(NamedTuple):
    encoder: Any
    tokenizer: Any
    previous: RecipeModel | None
    hub_name: str | None
    fingerprint: str


def load_base(name: str, token: str | None, revision: str | None = None) -> Base:
    try:
        folder = config_folder(name, revision, token)
        settings = read_config(name, folder)
    except RecipeError as error:
        raise RecipeError(f"--model_name_or_path: {error}") from None
    hub = {"token": token, "revision": None if Path(name).is_dir() else folder.name}
    previous = load_model(name, dtype=torch.float32, **hub) if settings["model_type"] == "recipe" else None
    if previous:
        encoder, tokenizer = previous.encoder, previous.processor.tokenizer
    else:
        encoder, tokenizer = load_encoder(name, settings["model_type"], hub)
    hub_name = name if not Path(name).exists() else previous.config.base_model if previous else None
    for config in (encoder.config, tokenizer):
        config.name_or_path = hub_name or ""
    weights = (previous or encoder).state_dict()
    described = {key: value for key, value in settings.items() if not key.startswith(("_", "transformers_"))}
    vocabulary = json.loads(tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None}
    arrays = [weights[key].numpy() for key in sorted(weights) if not key.startswith("pooler.")]
    return Base(encoder, tokenizer, previous, hub_name, fingerprint([described, vocabulary], *arrays))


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


def reading_settings(base: Base) -> dict[str, Any]:
    """How the encoder wants a window of tokens framed."""
    backend = base.tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    probe = backend.encode("a")
    words = [place for place, special in enumerate(probe.special_tokens_mask) if not special]
    positions = getattr(base.encoder.config, "max_position_embeddings", None) or WINDOW + RESERVED_POSITIONS
    return {
        "prefix_ids": probe.ids[: words[0]],
        "suffix_ids": probe.ids[words[-1] + 1 :],
        "pad_id": base.tokenizer.pad_token_id or 0,
        "window": min(WINDOW, positions - RESERVED_POSITIONS),
    }

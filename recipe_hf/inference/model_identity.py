"""A model's settings and a fingerprint of its files, without loading it."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..model.errors import RecipeError
from ..model.format_version import check_format_version
from .exported import is_exported, read_description

CONFIG_FILE = "config.json"
# What people keep beside a model, and no model reads.
UNREAD_ENDINGS = (".md", ".html", ".png", ".log", ".jsonl", ".csv", ".gz", ".zip", ".npy")


class ModelIdentity(NamedTuple):
    fingerprint: str
    settings: dict[str, Any]  # the model's config


def digest_of(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        with open(path, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def hub_snapshot(name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(hf_hub_download(name, CONFIG_FILE)).parent
    except (OSError, HFValidationError):
        raise RecipeError(f"{name} is neither a model folder nor a model that the Hub serves.") from None


def identify(name: str) -> ModelIdentity:
    """A folder is known by the contents of its files, and a Hub model by its commit."""
    is_local = Path(name).is_dir()
    folder = Path(name) if is_local else hub_snapshot(name)
    try:
        is_export = is_exported(folder)
        settings = read_description(folder)["config"] if is_export else json.loads((folder / CONFIG_FILE).read_bytes())
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
        settings = None
    if not isinstance(settings, dict) or settings.get("model_type") != "recipe":
        raise RecipeError(f"{name} is not a recipe model. `recipe-hf train` makes one.")
    check_format_version(settings["format_version"])
    if not is_local:
        return ModelIdentity(folder.name, settings)
    files = (path for path in folder.iterdir() if path.is_file() and path.suffix not in UNREAD_ENDINGS)
    return ModelIdentity(digest_of(path for path in files if not path.name.startswith(".")), settings)

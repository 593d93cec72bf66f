"""A model's settings and a fingerprint of its files, without loading it."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..model.errors import RecipeError, explaining_hub_errors
from ..model.format_version import check_settings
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


def config_folder(name: str | Path, revision: str | None = None, token: str | None = None) -> Path:
    """The folder itself, or else the snapshot that holds a Hub model's config, which is named for its commit."""
    if Path(name).is_dir():
        if revision not in (None, "main"):
            raise RecipeError(
                f"{name} is a folder, which has no revision {revision!r}. Only a Hub model has revisions."
            )
        return Path(name)

    from huggingface_hub import HfApi, errors, hf_hub_download

    try:
        with explaining_hub_errors(name):
            # Without a network this fails at once, where a download would try again for half a minute.
            with suppress(errors.HfHubHTTPError):  # the cache may still have what the Hub now refuses
                revision = HfApi().resolve_revision(str(name), revision=revision, token=token)
            return Path(hf_hub_download(str(name), CONFIG_FILE, revision=revision, token=token)).parent
    except errors.HFValidationError:
        raise RecipeError(f"{name} is neither a model folder nor the name of a model on the Hub.") from None
    except errors.RemoteEntryNotFoundError:
        place = f"at revision {revision}" if revision else "on its main branch"
        raise RecipeError(f"{name} has no {CONFIG_FILE} {place}. Is the model on another branch?") from None


def read_config(name: str | Path, folder: Path) -> dict[str, Any]:
    """Of a model of any type."""
    try:
        settings = json.loads((folder / CONFIG_FILE).read_bytes())
    except FileNotFoundError:
        raise RecipeError(f"{name} is not a model folder: it has no {CONFIG_FILE}.") from None
    except ValueError as error:
        raise RecipeError(f"{folder / CONFIG_FILE} is damaged: {error}") from None
    if not isinstance(settings, dict) or "model_type" not in settings:
        raise RecipeError(f"{name} is not a model folder: its {CONFIG_FILE} names no `model_type`.")
    return settings


def recipe_settings(name: str | Path, folder: Path) -> dict[str, Any]:
    settings = read_description(folder)["config"] if is_exported(folder) else read_config(name, folder)
    if settings.get("model_type") != "recipe":
        raise RecipeError(f"{name} is not a recipe model. `recipe-hf train` makes one.")
    check_settings(settings, folder / CONFIG_FILE)
    return settings


def identify(name: str, revision: str | None = None) -> ModelIdentity:
    """A folder is known by the contents of its files, and a Hub model by its commit."""
    folder = config_folder(name, revision)
    settings = recipe_settings(name, folder)
    if not Path(name).is_dir():
        return ModelIdentity(folder.name, settings)
    files = (path for path in folder.iterdir() if path.is_file() and path.suffix not in UNREAD_ENDINGS)
    return ModelIdentity(digest_of(path for path in files if not path.name.startswith(".")), settings)

"""Identifying and opening a model, by folder or Hub name. The code that a model ships is never run."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..export.folder import is_exported, read_description, require_extra
from ..model.analyzer import Analyzer
from ..model.records import RecipeError, check_settings, explaining_hub_errors

# --- A model's settings and a fingerprint of its files, without loading it.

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


def is_recipe_model(settings: dict[str, Any]) -> bool:
    return settings.get("model_type") == "recipe"


def recipe_settings(name: str | Path, folder: Path) -> dict[str, Any]:
    settings = read_description(folder)["config"] if is_exported(folder) else read_config(name, folder)
    if not is_recipe_model(settings):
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


# --- Opening a model by folder or Hub name. The code that a model ships is never run.

if TYPE_CHECKING:
    from ..model.modeling_recipe import RecipeModel


@contextmanager
def quiet_loading() -> Iterator[None]:
    """transformers draws a bar and a report for each load and save."""
    from transformers.utils import logging

    verbosity, hook = logging.get_verbosity(), logging.set_tqdm_hook(_without_bar)
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _without_bar(factory: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return factory(*arguments, **options | {"disable": True})


def load_model(name: str, revision: str | None = None, model_class: Any = None, **options: Any) -> RecipeModel:
    if is_exported(name):
        raise RecipeError(f"{name} is an export. This needs the model that it was exported from.")

    folder = config_folder(name, revision, options.get("token"))
    recipe_settings(name, folder)

    from huggingface_hub.errors import StrictDataclassError

    from ..model.modeling_recipe import RecipeModel

    commit = None if Path(name).is_dir() else folder.name
    with quiet_loading():
        try:
            return (model_class or RecipeModel).from_pretrained(str(name), revision=commit, **options)
        except RecipeError:
            raise
        except (StrictDataclassError, LookupError, TypeError, ValueError) as error:  # a field of the wrong kind
            cause = " ".join(str(error).split())
            raise RecipeError(f"{name} cannot be loaded. Is its config.json damaged? {cause}") from error


def choose_device(name: str | None) -> Any:
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name in (None, "auto"):
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        present += [accelerator.type, *(f"{accelerator.type}:{n}" for n in range(torch.accelerator.device_count()))]
    if str(name) not in present:
        raise RecipeError(f"There is no device {name!r} here. Give one of: auto, {', '.join(present)}.")
    return torch.device(str(name))


def load_analyzer(name: str, *, revision: str | None = None, device: str | None = None) -> Analyzer:
    """An exported folder under ONNX Runtime, or else a PyTorch model: on `device`, or a GPU where there is one."""
    if is_exported(name):
        require_extra(f"{name} is an export, which", "onnx", "onnxruntime")
        if str(device or "auto") not in ("auto", "cpu"):
            raise RecipeError(f"{name} is an export, which runs on the CPU and not on {device!r}.")
        from ..export.runtime import open_exported

        return open_exported(config_folder(name, revision))

    return load_model(name, revision).to(choose_device(device)).analyzer()

"""Opening a model by folder or Hub name. The code that a model ships is never run."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model.analyzer import Analyzer
from ..model.errors import RecipeError
from .exported import is_exported, require_extra
from .model_identity import config_folder, recipe_settings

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


@contextmanager
def quick_imports() -> Iterator[None]:
    """Much of a start would go on searching torch's and transformers' lasting objects for garbage."""
    if "transformers" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def load_model(name: str, revision: str | None = None, **options: Any) -> "RecipeModel":
    if is_exported(name):
        raise RecipeError(f"{name} is an export. This needs the model that it was exported from.")

    with quick_imports():
        folder = config_folder(name, revision, options.get("token"))
        recipe_settings(name, folder)

        from huggingface_hub.errors import StrictDataclassError

        from ..model.modeling_recipe import RecipeModel

    commit = None if Path(name).is_dir() else folder.name
    with quiet_loading():
        try:
            return RecipeModel.from_pretrained(str(name), revision=commit, **options)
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
        require_extra(f"{name} is an export, which", "onnxruntime")
        if str(device or "auto") not in ("auto", "cpu"):
            raise RecipeError(f"{name} is an export, which runs on the CPU and not on {device!r}.")
        from .onnx_backend import open_exported

        return open_exported(config_folder(name, revision))

    return load_model(name, revision).to(choose_device(device)).analyzer()

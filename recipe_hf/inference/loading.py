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


def load_model(name: str, **options: Any) -> "RecipeModel":
    if is_exported(name):
        raise RecipeError(f"{name} is an export. This needs the model that it was exported from.")

    with quick_imports():
        from huggingface_hub.errors import HFValidationError

        from ..model.configuration_recipe import RecipeConfig
        from ..model.modeling_recipe import RecipeModel

    with quiet_loading():
        try:
            settings, _ = RecipeConfig.get_config_dict(str(name), token=options.get("token"))
        except (OSError, HFValidationError):
            settings = {}
        if not settings:
            raise RecipeError(f"{name} is neither a model folder nor a model that the Hub serves.")
        if settings.get("model_type") != RecipeConfig.model_type:
            raise RecipeError(f"{name} is not a recipe model. `recipe-hf train` makes one.")
        return RecipeModel.from_pretrained(str(name), **options)


def load_analyzer(name: str) -> Analyzer:
    """An exported folder under ONNX Runtime, or else a PyTorch model, on a GPU where there is one."""
    if is_exported(name):
        require_extra(f"{name} is an export, which", "onnxruntime")
        from .onnx_backend import open_exported

        return open_exported(Path(name))

    model = load_model(name)
    import torch

    return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").analyzer()  # type: ignore[arg-type]

"""Recipe embeddings on Hugging Face. A name is imported when it is first used, so the commands start at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .auto import RecipeConfig, RecipeModel, RecipeProcessor
    from .data.dataset import load_recipes
    from .inference.collection import Collection
    from .inference.filters import Filters
    from .inference.loading import load_analyzer
    from .model.losses import Objective
    from .model.records import RecipeError
    from .training.arguments import RecipeTrainingArguments
    from .training.building import build_model
    from .training.trainer import RecipeTrainer

__version__ = "0.2.0.dev0"
__all__ = [
    "Collection",
    "Filters",
    "Objective",
    "RecipeConfig",
    "RecipeError",
    "RecipeModel",
    "RecipeProcessor",
    "RecipeTrainer",
    "RecipeTrainingArguments",
    "build_model",
    "load_analyzer",
    "load_recipes",
]
_MODULES = {
    **dict.fromkeys(("RecipeConfig", "RecipeModel", "RecipeProcessor"), "auto"),
    "Collection": "inference.collection",
    "Filters": "inference.filters",
    "Objective": "model.losses",
    "RecipeError": "model.records",
    "RecipeTrainer": "training.trainer",
    "RecipeTrainingArguments": "training.arguments",
    "build_model": "training.building",
    "load_analyzer": "inference.loading",
    "load_recipes": "data.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

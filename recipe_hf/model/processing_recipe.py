from collections.abc import Iterable
from typing import Any

from transformers import BatchFeature, ProcessorMixin

from .errors import RecipeError
from .serializing import RecipeLike, serialize_all
from .tables import build_table


class RecipeProcessor(ProcessorMixin):
    """Turns records, or recipes pasted as text, into the model's inputs."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)

    def __call__(  # type: ignore[override]
        self, recipes: RecipeLike | Iterable[RecipeLike], return_tensors: str | None = "pt"
    ) -> BatchFeature:
        serialized = serialize_all(recipes)
        for number, recipe in enumerate(serialized):
            if not recipe.lines:
                raise RecipeError(f"Recipe {number} has no text in `title`, `ingredients` or `steps`.")
        return BatchFeature(build_table(serialized, self.tokenizer.backend_tokenizer), tensor_type=return_tensors)


RecipeProcessor.register_for_auto_class()

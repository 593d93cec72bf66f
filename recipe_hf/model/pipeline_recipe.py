"""`pipeline("recipe-analysis")` and `pipeline("feature-extraction")`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from transformers import Pipeline

from .analyzer import Chunk
from .decoding import Prediction
from .inputs import RecipeLike, as_iterable


class RecipePipeline(Pipeline):
    """One recipe gives one prediction, a generator gives a generator, and any other collection gives a list.

    `explain=True` adds each line's part of the nutriments. `z_final=False` leaves the embedding out.
    """

    # The model carries its own processor.
    _load_processor = _load_tokenizer = False  # type: ignore[assignment]
    _load_image_processor = _load_video_processor = _load_feature_extractor = False  # type: ignore[assignment]

    def __init__(self, model: Any, local_files_only: bool = False, **options: Any) -> None:
        super().__init__(model, **options)
        self.analyzer = model.analyzer()

    def __call__(self, inputs: Any, batch_size: Any = None, num_workers: Any = None, **options: Any) -> Any:  # type: ignore[override]
        """The analyzer makes its own batches, of distinct segments, so `batch_size` has no effect."""
        wanted = self._postprocess_params | self._sanitize_parameters(**options)[2]
        predictions = self.postprocess(self._forward(self.preprocess(inputs)), **wanted)
        if isinstance(inputs, str | Mapping):
            return next(predictions)
        return predictions if isinstance(inputs, Iterator) else list(predictions)

    def _sanitize_parameters(  # type: ignore[override]
        self, explain: bool | None = None, z_final: bool | None = None
    ) -> tuple[dict[str, bool], ...]:
        given = {"explain": explain, "z_final": z_final}
        return {}, {}, {name: value for name, value in given.items() if value is not None}

    def preprocess(self, inputs: RecipeLike | Iterable[RecipeLike]) -> Iterable[RecipeLike]:  # type: ignore[override]
        return as_iterable(inputs)

    def _forward(self, recipes: Iterable[RecipeLike]) -> Iterator[Chunk]:  # type: ignore[override]
        return self.analyzer.chunks(recipes)

    def postprocess(self, chunks: Iterable[Chunk], explain: bool = False, z_final: bool = True) -> Iterator[Prediction]:  # type: ignore[override]
        for chunk in chunks:
            predictions = self.analyzer.decode(chunk, explain)
            for prediction, embedding in zip(predictions, chunk.outputs["z_final"], strict=True):
                yield (prediction | {"z_final": embedding.tolist()}) if z_final else prediction

    def save_pretrained(self, save_directory: Any, **options: Any) -> None:
        self.model.save_pretrained(save_directory, **options)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:  # type: ignore[override]
        return self.model.push_to_hub(repo_id, **options)


class RecipeEmbeddingPipeline(RecipePipeline):
    """`z_final` for each recipe, shaped (1, projection_dim) as transformers shapes the output of a pooling model."""

    def _sanitize_parameters(  # type: ignore[override]
        self, return_tensors: bool | None = None, truncation: bool | None = None
    ) -> tuple[dict[str, bool], ...]:
        """All text is read in windows, so `truncation` has no effect."""
        return {}, {}, {} if return_tensors is None else {"return_tensors": return_tensors}

    def postprocess(self, chunks: Iterable[Chunk], return_tensors: bool = False) -> Iterator[Any]:  # type: ignore[override]
        for chunk in chunks:
            for embedding in chunk.outputs["z_final"][:, None]:
                yield torch.from_numpy(embedding) if return_tensors else embedding.tolist()

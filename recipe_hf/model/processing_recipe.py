"""The processor, which is also the collator, and the pipelines."""

import json
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature, Pipeline, PreTrainedTokenizerFast, ProcessorMixin

from .analyzer import Prediction
from .batching import Table, Target, build_table, serialize_all, target_key, targets_of, with_ngrams
from .configuration_recipe import RecipeConfig  # it refuses an old transformers in plain words
from .pasted import RecipeLike, as_iterable, as_mapping
from .records import RecipeError, is_unknown, plain, read_list, split_tags
from .saving import HUB_OPTIONS, TOKENIZER_FILES, complete_code, find_file, hub_options, upload, upload_options

Reader = Callable[[Mapping[str, Any]], Any]

LABEL_FIELDS = ("nutriments", "tags", "category", "targets")


def as_label(name: str, value: Any, read: Callable[[Any], Any], unknown: Any) -> Any:
    """The same dicts serve for prediction, where a label must not stop anything."""
    try:
        return unknown if is_unknown(value := plain(value)) else read(value)
    except (AttributeError, TypeError, ValueError):
        warnings.warn(f"A recipe's `{name}` is not as in a record, and is masked. Use `load_recipes`.", stacklevel=1)
        return unknown


def target_labels(target: Target, recipes: Sequence[Mapping[str, Any]]) -> np.ndarray:
    width = len(target.labels.names)

    def multi_hot(value: Any) -> np.ndarray:
        return np.isin(np.arange(width), list(map(target.labels.find, read_list(value, split_tags) or ())))

    read, unknown, dtype = {
        "tags": (multi_hot, np.full(width, np.nan), np.float32),
        "category": (target.labels.find, -1, np.int64),
        "number": (float, np.nan, np.float32),
    }[target.kind]
    return np.array([as_label(target.name, target.value_in(each), read, unknown) for each in recipes], dtype)  # type: ignore[arg-type]


def added_labels(read: Reader, recipes: Iterable[Mapping[str, Any]]) -> np.ndarray:
    """(recipes, outputs) for a head that a subclass adds."""
    rows = [np.atleast_1d(np.array(read(recipe), np.float32)) for recipe in recipes]  # None is NaN
    return np.stack(np.broadcast_arrays(*rows))


def labels_of(recipes: Sequence[Mapping[str, Any]], config: RecipeConfig, readers: Mapping[str, Reader]) -> Table:
    def nutriments(given: Mapping[str, Any]) -> list[float]:
        values = {name.casefold(): float(value) for name, value in given.items() if value is not None}
        return [values.get(name.casefold(), math.nan) for name in config.channel_names]

    unknown = [math.nan] * len(config.channels)
    stated = [each.get("nutriments") if each.get("basis") in (None, config.basis) else None for each in recipes]
    amounts = np.array([as_label("nutriments", each, nutriments, unknown) for each in stated], np.float32)
    return {
        "nutriment_labels": np.where(amounts >= 0, amounts, np.nan),
        "servings_labels": np.array([each["servings"] or math.nan for each in recipes], np.float32),
        **{target.label_key: target_labels(target, recipes) for target in targets_of(config)},
        **{target_key(name): added_labels(read, recipes) for name, read in readers.items()},
    }


def as_arguments(batch: Mapping[str, Any]) -> dict[str, Any]:
    """A flat batch with labels, as `forward` takes it."""
    further = {name: values for name, values in batch.items() if name.startswith(target_key(""))}
    named = {name.removeprefix(target_key("")): values for name, values in further.items()}
    return {name: values for name, values in batch.items() if name not in further} | {"target_labels": named}


class RecipeProcessor(ProcessorMixin):
    """Turns records, or recipes pasted as text, into the model's inputs and labels."""

    config: RecipeConfig | None = None  # the model's, which names the labels
    readers: Mapping[str, Reader] = {}  # for heads that a subclass adds

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)

    def __call__(  # type: ignore[override]
        self, recipes: RecipeLike | Iterable[RecipeLike], return_tensors: str | None = "pt", labels: bool | None = None
    ) -> BatchFeature:
        """By default there are `labels` where some recipe has a key for one, as every record has."""
        read = list(map(as_mapping, as_iterable(recipes)))
        serialized = serialize_all(read)
        for number, recipe in enumerate(serialized):
            if not recipe.lines:
                raise RecipeError(f"Recipe {number} has no text in `title`, `ingredients` or `steps`.")
        table = build_table(serialized, self.tokenizer.backend_tokenizer)
        table = with_ngrams(table, (self.config or RecipeConfig).ngram_slots)
        if self.config and labels is None:
            fields = (*LABEL_FIELDS, *(target["name"] for target in self.config.targets))
            labels = any(field in recipe for recipe in read for field in fields)
        if not labels:
            return BatchFeature(table, tensor_type=return_tensors)
        if not self.config:
            raise RecipeError("Labels need the model's config. Use `model.processor`.")
        batch = BatchFeature(table | labels_of(read, self.config, self.readers), tensor_type=return_tensors)
        return BatchFeature(as_arguments(batch) | {"return_loss": True})

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, **options: Any) -> "RecipeProcessor":  # type: ignore[override]
        # The generic class runs tokenizer.json as it stands. An encoder's own class would rebuild it, and would
        # make do with an empty vocabulary if the file were missing.
        name = pretrained_model_name_or_path
        # Given a Hub name, the tokenizer's loader would take a failed download for a file that does not exist.
        found = {file: find_file(name, file, hub_options(options)) for file in (*TOKENIZER_FILES, "config.json")}
        if not (path := found["tokenizer.json"]):
            raise RecipeError(f"{name} has no tokenizer.json.")
        try:
            processor = cls(PreTrainedTokenizerFast.from_pretrained(path.parent))
        except Exception as error:  # `tokenizers` raises the bare class
            raise RecipeError(f"The tokenizer.json of {name} is damaged.") from error
        if path := found["config.json"]:
            processor.config = RecipeConfig.from_dict(json.loads(path.read_bytes()))
        return processor

    def save_pretrained(self, save_directory: Any, **options: Any) -> Any:  # type: ignore[override]
        pushing = upload_options(save_directory, options)
        settings = self.tokenizer.init_kwargs
        for name in [name for name in settings if name.endswith(("_file", "_path")) or name in HUB_OPTIONS]:
            del settings[name]  # where it was loaded from
        files = super().save_pretrained(str(save_directory))
        complete_code(Path(save_directory))
        if pushing:
            self.push_to_hub(**pushing)
        return files

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:  # type: ignore[override]
        """The model's `push_to_hub` includes this. Called first, it must not make a public repository."""
        return upload(self, repo_id, **options)


RecipeProcessor.register_for_auto_class()


# --- `pipeline("recipe-analysis")` and `pipeline("feature-extraction")`.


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
        predictions = self.postprocess(self._forward(self.preprocess(inputs), wanted.pop("explain", False)), **wanted)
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

    def _forward(self, recipes: Iterable[RecipeLike], explain: bool = False) -> Iterator[Prediction]:  # type: ignore[override]
        return self.analyzer.predictions(recipes, explain, z_final=True)

    def postprocess(self, predictions: Iterable[Prediction], z_final: bool = True) -> Iterator[Prediction]:  # type: ignore[override]
        for prediction in predictions:
            embedding = prediction.pop("z_final")
            yield prediction | {"z_final": embedding.tolist()} if z_final else prediction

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

    def _forward(self, recipes: Iterable[RecipeLike], explain: bool = False) -> Iterator[np.ndarray]:  # type: ignore[override]
        return (row for chunk in self.analyzer.chunks(recipes) for row in chunk.outputs["z_final"][:, None])

    def postprocess(self, rows: Iterable[np.ndarray], return_tensors: bool = False) -> Iterator[Any]:  # type: ignore[override]
        return (torch.from_numpy(row) if return_tensors else row.tolist() for row in rows)

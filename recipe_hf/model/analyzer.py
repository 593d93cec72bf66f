"""Inference on any number of recipes, in chunks, over PyTorch or ONNX Runtime. This file needs neither."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from .contents import Contents, packaged_contents
from .decoding import Outputs, Prediction, decode
from .inputs import RecipeLike, as_iterable, as_mapping
from .ngrams import with_ngrams
from .serializing import SerializedRecipe, serialize
from .tables import Table, build_table, spans, starts_of, tokenize

RECIPES_PER_CHUNK = 512
REMEMBERED_SEGMENTS = {"line": 50_000, "step": 10_000}  # lines repeat most, and titles are kept with them


class Backend(Protocol):
    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Segment vectors: (segments, hidden)."""

    def compose(self, table: Table) -> Outputs:
        """The fields of `RecipeOutput`, for a table that holds its `{role}_vectors`."""

    def title_projection(self) -> tuple[np.ndarray, np.ndarray]:
        """`title_centre` and `title_axes` of the heads."""

    def version(self) -> object:
        """A value that changes when the encoder does. The call drops all that was made from the older one."""


class Chunk(NamedTuple):
    recipes: list[Mapping[str, Any]]
    serialized: list[SerializedRecipe]
    table: Table
    outputs: Outputs


class Analyzer:
    """Takes records, or recipes pasted as text. Every result has one row for each recipe, in input order.

    Several threads may call it at once.
    """

    def __init__(self, config: Any, tokenizer: Any, backend: Backend, contents: Contents | None = None) -> None:
        self.config = config
        self.tokenizer = tokenizer  # a `tokenizers.Tokenizer`
        self.backend = backend
        self.contents = contents or packaged_contents()
        self.lock = threading.RLock()  # around the remembered vectors, and the backend's view of the weights
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self.tokenizer, self.backend, self.contents)  # a lock cannot be copied

    def forget(self) -> None:
        """Drop the vectors of the segments met so far."""
        with self.lock:
            self.remembered = {role: OrderedDict[bytes, np.ndarray]() for role in REMEMBERED_SEGMENTS}
            self.version = self.backend.version()

    def follow_weights(self) -> None:
        if self.backend.version() != self.version:
            self.forget()

    def vectors(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        remembered = self.remembered[role]
        starts = starts_of(lengths)
        keys = [
            ids[start:end].tobytes() for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        ]
        rows = [remembered.pop(key, None) for key in keys]
        new = np.flatnonzero([row is None for row in rows])
        vectors = self.backend.encode(role, ids[spans(starts[new], lengths[new])], lengths[new])
        for place, vector in zip(new, vectors, strict=True):
            rows[place] = vector.copy()  # a view would keep the whole chunk alive
        remembered.update(zip(keys, rows, strict=True))  # type: ignore[arg-type]
        while len(remembered) > REMEMBERED_SEGMENTS[role]:
            remembered.popitem(last=False)
        return np.array(rows) if rows else vectors

    def chunks(self, recipes: RecipeLike | Iterable[RecipeLike]) -> Iterator[Chunk]:
        waiting = map(as_mapping, as_iterable(recipes))
        while chunk := list(islice(waiting, RECIPES_PER_CHUNK)):
            serialized = [serialize(recipe) for recipe in chunk]
            table = with_ngrams(build_table(serialized, self.tokenizer))
            # Titles and lines pass through the same layers, so they share blocks.
            both = (np.concatenate([table[f"title_{part}"], table[f"line_{part}"]]) for part in ("ids", "lengths"))
            titles = len(table["title_lengths"])
            with self.lock:
                self.follow_weights()
                table["title_vectors"], table["line_vectors"] = np.split(self.vectors("line", *both), [titles])
                table["step_vectors"] = self.vectors("step", table["step_ids"], table["step_lengths"])
            outputs = dict(self.backend.compose(table))
            has_text = np.array([bool(recipe.lines) for recipe in serialized])
            outputs["z_final"] = outputs["z_final"] * has_text[:, None]
            yield Chunk(chunk, serialized, table, outputs)

    def decode(self, chunk: Chunk, explain: bool = False) -> list[Prediction]:
        return decode(chunk.recipes, chunk.serialized, chunk.outputs, self.config, self.contents, explain)

    def predictions(self, recipes: RecipeLike | Iterable[RecipeLike], explain: bool = False) -> Iterator[Prediction]:
        for chunk in self.chunks(recipes):
            yield from self.decode(chunk, explain)

    def predict(self, recipes: RecipeLike | Iterable[RecipeLike], explain: bool = False) -> list[Prediction]:
        return list(self.predictions(recipes, explain))

    def project_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Any texts in the space where `reconstruction` begins: the decoder's estimate of a recipe's title."""
        with self.lock:
            self.follow_weights()
            vectors = self.vectors("line", *tokenize(self.tokenizer, list(texts)))
        normalised = (vectors - vectors.mean(1, keepdims=True)) / np.sqrt(vectors.var(1, keepdims=True) + 1e-5)
        centre, axes = self.backend.title_projection()
        return (normalised - centre) @ axes

    def embed(self, recipes: RecipeLike | Iterable[RecipeLike]) -> np.ndarray:
        """`z_final`: (recipes, projection_dim). A recipe with no text has a row of zeros."""
        rows = [chunk.outputs["z_final"] for chunk in self.chunks(recipes)]
        return np.concatenate(rows) if rows else np.zeros((0, self.config.projection_dim), np.float32)

"""Recipes under a model, embedded once."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..data.findings import BASIS_WORDS
from ..data.reading import ReadOptions, RecipeReader
from ..model.analyzer import Analyzer
from ..model.pasted import RecipeLike
from ..model.records import Recipe, RecipeError
from .duplicates import THRESHOLD, duplicates
from .embeddings import ArrayCache, Arrays, Keywords, arrays_of, code_fingerprint
from .filters import Filters
from .loading import identify, load_analyzer
from .requests import folded
from .search import search
from .similar import similar

READ_FIELDS = ("title", "ingredients", "steps", "servings")
USUAL_PART, SMALLEST_PART, LARGEST_PART = 256, 128, 2048  # recipes

logger = logging.getLogger(__name__)


def parts_of(recipes: Sequence[Recipe], salt: str) -> Iterator[tuple[str, Sequence[Recipe]]]:
    """Runs of recipes and their keys. A recipe's own digest ends a run, so an insertion leaves other runs alone."""
    start, digest = 0, hashlib.sha256(salt.encode())
    for end, recipe in enumerate(recipes, 1):
        own = hashlib.sha256(json.dumps(list(map(recipe.get, READ_FIELDS))).encode()).digest()
        digest.update(own)
        is_boundary = end - start >= SMALLEST_PART and int.from_bytes(own[:4]) % USUAL_PART == 0
        if is_boundary or end - start == LARGEST_PART or end == len(recipes):
            yield digest.hexdigest(), recipes[start:end]
            start, digest = end, hashlib.sha256(salt.encode())


def label_of(recipe: Recipe, kind: str, name: str) -> float | None:
    if kind == "nutriment":
        return (recipe["nutriments"] or {}).get(name)
    if kind == "tag":
        return None if recipe["tags"] is None else name in recipe["tags"]
    return None if recipe["category"] is None else name == recipe["category"]


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Collection:
    """`sources` are whatever `RecipeReader` takes. They are read at once, and embedded when first asked about.

    `model` is a folder or a Hub name, which is loaded only for what the cache lacks. Or it is a loaded model or an
    analyzer, which has no cache: open a new collection once its weights change.
    With `labels=False`, the recipes' own labels are not read.
    """

    def __init__(
        self,
        model: Any,
        sources: Any,
        options: ReadOptions | None = None,
        *,
        labels: bool = True,
        cache: bool = True,
        cache_dir: str | Path | None = None,
        revision: str | None = None,
        device: str | None = None,
    ) -> None:
        self.revision, self.device, self.cache = revision, device, None
        if isinstance(model, str | os.PathLike):
            self.model, self.cache = str(model), ArrayCache(cache_dir) if cache else None
            self.fingerprint, self.settings = identify(self.model, revision)
        else:
            self.analyzer = model if hasattr(model, "chunks") else model.analyzer()
            self.fingerprint, self.settings = "", vars(self.analyzer.config)
        reader = RecipeReader(sources, options, labels=labels)
        self.recipes = list(reader)
        self.files = reader.files
        self.shares_basis = reader.basis in (None, self.settings["basis"])
        if reader.basis and not self.shares_basis:
            logger.warning(
                "The recipes' own nutriments are %s and the model's %s, so predictions are used in their place.",
                *(BASIS_WORDS[basis] for basis in (reader.basis, self.settings["basis"])),
            )
        self.label_columns: dict[tuple[str, str], np.ndarray] = {}
        self.has_title = np.array([bool(recipe["title"]) for recipe in self.recipes], bool)
        self.has_body = np.array([bool(recipe["ingredients"] or recipe["steps"]) for recipe in self.recipes], bool)
        self.has_text = self.has_title | self.has_body
        if not self.has_text.any():
            raise RecipeError("No recipe in the collection has a title, ingredients or steps.")

    def __len__(self) -> int:
        return len(self.recipes)

    def search(self, query: str, *, count: int = 10, filters: Filters | None = None) -> list[dict[str, Any]]:
        """The recipes that answer a free-text request. None holds what it refuses."""
        return search(self, query, count=count, filters=filters)

    def similar(self, recipe: RecipeLike | None = None, **options: Any) -> list[dict[str, Any]]:
        """The recipes nearest to `recipe`, or to that of an `id`, `title` or `row`. Also: `count`, `filters`."""
        return similar(self, recipe, **options)

    def duplicates(self, threshold: float = THRESHOLD) -> list[dict[str, Any]]:
        return duplicates(self, threshold)

    @cached_property
    def analyzer(self) -> Analyzer:
        analyzer = load_analyzer(self.model, revision=self.revision, device=self.device)
        if identify(self.model, self.revision).fingerprint != self.fingerprint:
            raise RecipeError(f"{self.model} has changed since the collection was opened. Open it again.")
        return analyzer

    @cached_property
    def arrays(self) -> Arrays:
        """Those of `arrays_of`, for all recipes."""
        parts = list(parts_of(self.recipes, self.fingerprint + code_fingerprint()))
        found = {key: arrays for key, _ in parts if self.cache and (arrays := self.cache.read(key))}
        missing = {key: recipes for key, recipes in parts if key not in found}
        total = sum(map(len, missing.values()))
        with tqdm(desc="Embedding", total=total, unit=" recipes", delay=2, leave=False, disable=None) as bar:
            for key, recipes in missing.items():
                found[key] = joined([arrays_of(chunk, self.analyzer) for chunk in self.analyzer.chunks(recipes)])
                if self.cache:
                    self.cache.write(key, found[key])
                bar.update(len(recipes))
        if self.cache:
            self.cache.prune(in_use=found)
        return joined([found[key] for key, _ in parts])

    @cached_property
    def keywords(self) -> Keywords:
        return Keywords(self.arrays)

    @cached_property
    def rows_by_title(self) -> dict[str, list[int]]:
        """The titles are `folded`."""
        rows: dict[str, list[int]] = {}
        for row, recipe in enumerate(self.recipes):
            if title := folded(recipe["title"] or ""):
                rows.setdefault(title, []).append(row)
        return rows

    @cached_property
    def label_names(self) -> dict[str, set[str]]:
        """The nutriments, tags and categories that some recipe is labelled with."""
        return {
            "nutriment": {name for recipe in self.recipes for name in recipe["nutriments"] or ()},
            "tag": {tag for recipe in self.recipes for tag in recipe["tags"] or ()},
            "category": {recipe["category"] for recipe in self.recipes if recipe["category"]},
        }

    def label_column(self, kind: str, name: str) -> np.ndarray:
        """(recipes,): a nutriment's value, or 1 and 0 for a tag or category. NaN where a recipe has no such label."""
        if (kind, name) not in self.label_columns:
            self.label_columns[kind, name] = np.array([label_of(recipe, kind, name) for recipe in self.recipes], float)
        return self.label_columns[kind, name]

    def name_of(self, row: int) -> dict[str, Any]:
        """How results name a recipe. Their rows count from 1."""
        return {"row": int(row) + 1, "id": self.recipes[row]["id"], "title": self.recipes[row]["title"]}

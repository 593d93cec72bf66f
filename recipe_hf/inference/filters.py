"""Limits on nutriments, tags and category, met by a recipe's own labels or else by the model's predictions."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.findings import BASIS_WORDS
from ..data.nutriment_names import nutriment_named, unit_of
from ..data.text import quoted
from ..model.errors import RecipeError
from .collection import Collection
from .words import folded

LABEL, PREDICTION = "label", "prediction"
MOST_NAMES_LISTED = 12


@dataclass(frozen=True)
class Filters:
    """A recipe must be within all limits, have all `tags`, and be in one of `categories`."""

    maximum: Mapping[str, float] = field(default_factory=dict)
    minimum: Mapping[str, float] = field(default_factory=dict)
    tags: Sequence[str] | str = ()
    categories: Sequence[str] | str = ()


def unknown_name(kind: str, name: str, known: Iterable[str]) -> RecipeError:
    known = sorted(set(known))
    if close := difflib.get_close_matches(name.casefold(), known):
        advice = f"Did you mean {' or '.join(map(quoted, close))}?"
    else:
        listed = ", ".join(map(quoted, known[:MOST_NAMES_LISTED])) or "none"
        advice = f"They have {listed}{f' and {more} more' if (more := len(known[MOST_NAMES_LISTED:])) else ''}."
    return RecipeError(f"Neither the model nor the collection has the {kind} {quoted(name)}. {advice}")


class Selection:
    """Filters applied to a collection. Making one checks the names, and embeds nothing."""

    def __init__(self, collection: Collection, filters: Filters | None) -> None:
        filters = filters or Filters()
        self.collection = collection
        self.basis = collection.settings["basis"]
        self.shares_basis = collection.shares_basis
        self.predicted = {kind: collection.settings[f"{kind}_names"] for kind in ("nutriment", "tag", "category")}
        # For each name asked for: its spellings among the labels. With none, the labels say nothing about it.
        self.tags = self.spellings("tag", filters.tags)
        self.categories = self.spellings("category", filters.categories)
        self.limits = self.read_limits(filters)

    def spellings(self, kind: str, names: Sequence[str] | str) -> dict[str, set[str]]:
        spellings = {}
        for name in [names] if isinstance(names, str) else names:
            labelled = self.collection.label_names[kind]
            own = {label for label in labelled if folded(label) == folded(name)}
            predicted = [known for known in self.predicted[kind] if folded(known) == folded(name)]
            if not own and not predicted:
                raise unknown_name(kind, name, [*labelled, *self.predicted[kind]])
            spellings[predicted[0] if predicted else min(own)] = own
        return spellings

    def nutriment(self, name: str) -> str:
        """`protein` stands for `protein_g`. A name in another unit or on another basis stands for nothing."""
        labelled = self.collection.label_names["nutriment"]
        known = {*self.predicted["nutriment"], *(labelled if self.shares_basis else ())}
        named = nutriment_named(name)
        if name not in known and named and named.unit == unit_of(named.name) and named.basis in (None, self.basis):
            name = named.name
        if name in known:
            return name
        if name in labelled:
            raise RecipeError(f"{quoted(name)} is not predicted, and its labels are not {BASIS_WORDS[self.basis]}.")
        raise unknown_name("nutriment", name, known)

    def read_limits(self, filters: Filters) -> dict[str, tuple[float, float]]:
        limits: dict[str, tuple[float, float]] = {}
        given = [(name, value, math.inf) for name, value in filters.minimum.items()]
        for name, low, high in given + [(name, -math.inf, value) for name, value in filters.maximum.items()]:
            name = self.nutriment(name)
            least, most = limits.get(name, (low, high))
            limits[name] = least, most = max(low, least), min(high, most)
            if not least <= most:
                raise RecipeError(f"No value of {quoted(name)} is at least {least:g} and at most {most:g}.")
        return limits

    def prediction(self, kind: str, name: str, unknown: Any) -> np.ndarray:
        names = self.predicted[kind]
        if name not in names:
            return np.full(len(self.collection), unknown)
        return self.collection.arrays[f"predicted_{kind}"][:, names.index(name)]

    def passing(self) -> np.ndarray:
        """(recipes,). A recipe whose value nobody knows does not pass."""
        passing, label = self.collection.has_text.copy(), self.collection.label_column
        for name, (least, most) in self.limits.items():
            values = self.prediction("nutriment", name, np.nan)
            if self.shares_basis:
                own = label("nutriment", name)
                values = np.where(np.isnan(own), values, own)
            passing &= (least <= values) & (values <= most)
        for name, spellings in self.tags.items():
            passing &= self.members("tag", name, spellings)
        if self.categories:
            passing &= np.any([self.members("category", *asked) for asked in self.categories.items()], 0)
        return passing

    def members(self, kind: str, name: str, spellings: set[str]) -> np.ndarray:
        predicted = self.prediction(kind, name, False)
        if not spellings:
            return predicted
        own = np.max([self.collection.label_column(kind, spelling) for spelling in spellings], 0)
        return np.where(np.isnan(own), predicted, own > 0)

    def describe(self, row: int) -> dict[str, Any]:
        """The nutriments, tags and category that the filters saw, and where each came from."""
        recipe = self.collection.recipes[row]
        values = {kind: self.collection.arrays[f"predicted_{kind}"][row].tolist() for kind in self.predicted}
        tags, categories = (
            [name for name, holds in zip(self.predicted[kind], values[kind], strict=True) if holds]
            for kind in ("tag", "category")
        )
        labelled = (recipe["nutriments"] if self.shares_basis else None) or {}
        nutriments = dict(zip(self.predicted["nutriment"], values["nutriment"], strict=True)) | labelled

        if recipe["tags"] is None:
            tag_sources = dict.fromkeys(tags, PREDICTION)
        else:
            asked = [name for name, spellings in self.tags.items() if not spellings]
            tag_sources = dict.fromkeys(recipe["tags"], LABEL) | dict.fromkeys(asked, PREDICTION)

        category, source = recipe["category"], LABEL
        if category is None or (self.categories and not any(category in own for own in self.categories.values())):
            category, source = next(iter(categories), None), PREDICTION
        return {
            "nutriments": nutriments,
            "basis": self.basis,
            "tags": list(tag_sources),
            "category": category,
            "sources": {
                "nutriments": {name: LABEL if name in labelled else PREDICTION for name in nutriments},
                "tags": tag_sources,
                "category": category and source,
            },
        }

    def best(self, scores: np.ndarray, count: int) -> list[dict[str, Any]]:
        """The passing recipes with the highest scores, and the earlier of equals first. -inf leaves a recipe out."""
        if count < 1:
            raise RecipeError(f"The count of results is {count}. Give 1 or more.")
        rows = np.flatnonzero(self.passing() & (scores > -np.inf))
        if len(rows) > count:
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        return [
            {"rank": rank, "score": round(float(scores[row]), 4), **self.collection.name_of(row), **self.describe(row)}
            for rank, row in enumerate(rows.tolist(), 1)
        ]

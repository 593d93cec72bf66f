"""Which recipes may be results. Foods and diets go by the lines; all else by own labels, or else by predictions."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.findings import BASIS_WORDS
from ..data.options import quoted
from ..data.values import nutriment_named, unit_of
from ..model.batching import LabelIndex, label_key
from ..model.records import RecipeError
from ..model.verdicts import DIETS, Verdicts, claim_of, packaged_contents, union
from .embeddings import naming_texts
from .requests import Refusal, folded, named_words, read_request

if TYPE_CHECKING:
    from .collection import Collection

LABEL, PREDICTION, LINES = "label", "prediction", "lines"
MAX_NAMES_LISTED = 12


@dataclass(frozen=True)
class Filters:
    """A recipe must be within all limits, have all `tags`, be in one of `categories`, and be `without` each food."""

    maximum: Mapping[str, float] = field(default_factory=dict)
    minimum: Mapping[str, float] = field(default_factory=dict)
    tags: Sequence[str] | str = ()
    categories: Sequence[str] | str = ()
    without: Sequence[str] | str = ()


def listed(names: Sequence[str] | str) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def refusals_in(foods: str) -> list[Refusal]:
    """One food, or a list of them."""
    parts = (read_request(f"without {part}").refused for part in foods.split(","))
    if not (refusals := [refusal for part in parts for refusal in part if refusal.removes]):
        raise RecipeError(f"{quoted(foods)} names no food to leave out. Give one such as nuts, dairy or onion.")
    return refusals


def unknown_name(kind: str, name: str, known: Iterable[str]) -> RecipeError:
    known = sorted(set(known))
    if close := difflib.get_close_matches(name.casefold(), known):
        advice = f"Did you mean {' or '.join(map(quoted, close))}?"
    else:
        listed = ", ".join(map(quoted, known[:MAX_NAMES_LISTED])) or "none"
        advice = f"They have {listed}{f' and {more} more' if (more := len(known[MAX_NAMES_LISTED:])) else ''}."
    return RecipeError(f"Neither the model nor the collection has the {kind} {quoted(name)}. {advice}")


class Selection:
    """Filters applied to a collection. Making one checks the names, and embeds nothing."""

    def __init__(self, collection: Collection, filters: Filters | None, refused: Iterable[Refusal] = ()) -> None:
        filters = filters or Filters()
        self.collection = collection
        self.basis = collection.settings["basis"]
        self.shares_basis = collection.shares_basis
        self.predicted = {kind: collection.settings[f"{kind}_names"] for kind in ("nutriment", "tag", "category")}
        self.contents = packaged_contents()
        claims = {tag: claim_of(self.contents, tag) for tag in listed(filters.tags)}
        self.diets = [tag for tag, claim in claims.items() if claim.is_diet]
        self.refused = [*refused, *(refusal for foods in listed(filters.without) for refusal in refusals_in(foods))]
        self.refused += [Refusal(tag, claim.free_of) for tag, claim in claims.items() if claim.free_of]
        # For each name asked for: its spellings among the labels. With none, the labels say nothing about it.
        self.tags = self.spellings("tag", [tag for tag in claims if tag not in self.diets])
        self.categories = self.spellings("category", filters.categories)
        self.limits = self.read_limits(filters)

    def spellings(self, kind: str, names: Sequence[str] | str) -> dict[str, set[str]]:
        label_map = self.collection.settings.get("label_map", {}).get("tags" if kind == "tag" else kind)
        spellings, index = {}, LabelIndex((), label_map)

        def key(label: str) -> str:
            return label_key(folded(index.mapped(label) or label))

        for name in listed(names):
            labelled = self.collection.label_names[kind]
            own = {label for label in labelled if key(label) == key(name)}
            predicted = [known for known in self.predicted[kind] if key(known) == key(name)]
            if not own and not predicted:
                raise unknown_name(kind, name, [*labelled, *self.predicted[kind], *(DIETS if kind == "tag" else ())])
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
        """(recipes,), but for `names_refused`. A recipe whose value nobody knows does not pass."""
        passing, label = self.collection.has_text.copy(), self.collection.label_column
        if mask := union(refusal.mask for refusal in self.refused):
            columns = [place for place, bit in enumerate(self.contents.bits.values()) if mask & bit]
            passing &= ~self.collection.arrays["may_hold"][:, columns].any(1)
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

    def names_refused(self, row: int) -> bool:
        lines = naming_texts(self.collection.recipes[row])
        return any(named_words(line).issuperset(each.words) for each in self.refused if each.words for line in lines)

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

        asked_diets = {folded(tag) for tag in self.diets}
        tag_sources = {tag: source for tag, source in tag_sources.items() if folded(tag) not in asked_diets}
        tag_sources |= dict.fromkeys(map(str.lower, self.diets), LINES)

        category, source = recipe["category"], LABEL
        if category is None or (self.categories and not any(category in own for own in self.categories.values())):
            category, source = next(iter(categories), None), PREDICTION
        return {
            "nutriments": nutriments,
            "basis": self.basis,
            "tags": list(tag_sources),
            "category": category,
            "diets": Verdicts(self.contents, recipe["ingredients"]).diets(),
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
        if len(rows) > count and not any(refusal.words for refusal in self.refused):
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        ranked = rows[np.argsort(-scores[rows], kind="stable")].tolist()
        best = islice((row for row in ranked if not self.names_refused(row)), count)  # reads only as many as it needs
        return [
            {"rank": rank, "score": round(float(scores[row]), 4), **self.collection.name_of(row), **self.describe(row)}
            for rank, row in enumerate(best, 1)
        ]

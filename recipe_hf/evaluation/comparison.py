"""Labels beside predictions, gathered from a stream. A recipe costs a row of numbers; few are kept whole."""

import heapq
import math
import random
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.options import printable, quoted
from ..model.analyzer import NO_TEXT, Prediction
from ..model.batching import LabelIndex

Labelled = Mapping[str, Any]

SAMPLE_SIZE = 5_000  # finding neighbours is quadratic, so it is done within a sample
WORST_KEPT = 10
NO_INTERVAL = (math.nan, math.nan)


class Mistake(NamedTuple):
    size: float
    rank: int  # of equals, the first in the file wins
    recipe: Labelled
    stated: Any
    predicted: Any
    warnings: Sequence[str]


class Names(LabelIndex):
    """The labels of one kind that the model knows. It notes those that are unknown, or are spelled otherwise."""

    def __init__(self, names: Iterable[str] = (), label_map: Mapping[str, str | None] | None = None) -> None:
        super().__init__(names, label_map)
        self.unknown = Counter[str]()
        self.respelled: dict[str, str] = {}

    def resolve(self, spellings: Iterable[str]) -> dict[str, int]:
        """Each label that the map keeps, under the model's name for it, with its column or -1."""
        found = {}
        for spelling in spellings:
            if (label := self.mapped(spelling)) is not None:
                number = self.numbers.get(label, self.find(label))
                found[self.names[number] if number >= 0 else label.casefold()] = number
                if number >= 0 and spelling != self.names[number]:
                    self.respelled[spelling] = self.names[number]
        self.unknown.update(name for name, number in found.items() if number < 0)
        return found

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}


def as_built_in(name: str, recipe: Labelled, predicted: Prediction) -> tuple[Labelled, Prediction] | None:
    """A user's target in the fields of the built-in head of its kind, so that it is scored like that one."""
    stated, value = (recipe.get("targets") or recipe).get(name), predicted["targets"][name]
    probabilities, interval = predicted["target_probabilities"].get(name), predicted["target_intervals"].get(name)
    recipe = {**recipe, "nutriments": None, "tags": None, "category": None}
    predicted = predicted | {"nutriments": {}, "tag_probabilities": {}, "category_probabilities": {}, "targets": {}}
    if isinstance(value, float):
        intervals = {name: interval} if interval else {}
        return recipe | {"nutriments": {name: stated}}, predicted | {
            "nutriments": {name: value},
            "intervals": intervals,
        }
    if probabilities is None:
        return None  # a subclass's head, whose outputs only its author can score
    if isinstance(value, list):
        return recipe | {"tags": stated}, predicted | {"tags": value, "tag_probabilities": probabilities}
    return recipe | {"category": stated}, predicted | {"category": value, "category_probabilities": probabilities}


class Comparison:
    """`add` any number of chunks, and then read it. Every prediction comes from one model."""

    def __init__(self, label_map: Mapping[str, Mapping[str, str | None]] | None = None) -> None:
        self.label_map = label_map or {}
        self.targets: dict[str, Comparison] = {}  # of the user's, by name
        self.count = self.without_text = 0
        self.nutriments, self.tags, self.categories = Names(), Names(), Names()
        self.nutriment_rows: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self.tag_probabilities, self.tags_stated, self.tags_asserted = array("f"), bytearray(), bytearray()
        self.category_pairs: list[tuple[str, str]] = []  # stated, predicted
        self.worst: defaultdict[tuple[str, str], list[Mistake]] = defaultdict(list)  # heaps
        self.sample: list[tuple[Labelled, np.ndarray]] = []
        self.random = random.Random(0)

    def add(
        self, recipes: Sequence[Labelled], predictions: Sequence[Prediction], embeddings: np.ndarray | None = None
    ) -> Comparison:
        for row, (recipe, predicted) in enumerate(zip(recipes, predictions, strict=True)):
            if NO_TEXT in predicted.get("warnings", ()):
                self.without_text += 1
                continue
            if not self.count:
                self.nutriments = Names(predicted["nutriments"])
                self.tags = Names(predicted["tag_probabilities"], self.label_map.get("tags"))
                self.categories = Names(predicted["category_probabilities"], self.label_map.get("category"))
            self.count += 1
            self.add_nutriments(recipe, predicted)
            if recipe.get("tags") is not None:
                self.add_tags(recipe, predicted)
            if recipe.get("category"):
                self.add_category(recipe, predicted)
            for name in predicted.get("targets", ()):
                if pair := as_built_in(name, recipe, predicted):
                    if name not in self.targets:
                        self.targets[name] = Comparison(
                            dict.fromkeys(("tags", "category"), self.label_map.get(name, {}))
                        )
                    self.targets[name].add([pair[0]], [pair[1]])
            if embeddings is not None:
                self.add_to_sample(recipe, embeddings[row])
        return self

    def add_nutriments(self, recipe: Labelled, predicted: Prediction) -> None:
        for spelling, stated in (recipe.get("nutriments") or {}).items():
            found = self.nutriments.resolve([spelling] * (stated is not None))
            for name in (name for name, number in found.items() if number >= 0):
                value, interval = predicted["nutriments"][name], predicted["intervals"].get(name, NO_INTERVAL)
                self.nutriment_rows[name].extend((stated, value, *interval))
                self.keep_if_worst(("nutriment", name), abs(value - stated), recipe, stated, value, predicted)

    def add_tags(self, recipe: Labelled, predicted: Prediction) -> None:
        names = self.tags.names
        found = self.tags.resolve(recipe["tags"])
        stated = set(found.values()) - {-1}
        asserted = {self.tags.numbers[tag] for tag in predicted["tags"]}
        self.tag_probabilities.extend(map(predicted["tag_probabilities"].__getitem__, names))
        for flags, numbers in ((self.tags_stated, stated), (self.tags_asserted, asserted)):
            row = bytearray(len(names))
            for number in numbers:
                row[number] = 1
            flags += row
        self.keep_if_worst(("tags", ""), len(stated ^ asserted), recipe, list(found), predicted["tags"], predicted)

    def add_category(self, recipe: Labelled, predicted: Prediction) -> None:
        stated, chosen = next(iter(self.categories.resolve([recipe["category"]])), None), predicted["category"]
        if stated is not None and chosen is not None:
            self.category_pairs.append((stated, chosen))
            if stated != chosen:
                confidence = predicted["category_probabilities"][chosen]
                self.keep_if_worst(("category", ""), confidence, recipe, stated, chosen, predicted)

    def add_to_sample(self, recipe: Labelled, embedding: np.ndarray) -> None:
        """Reservoir sampling. The vector is copied, since a view would keep its whole chunk alive."""
        if len(self.sample) < SAMPLE_SIZE:
            self.sample.append((recipe, embedding.copy()))
        elif (place := self.random.randrange(self.count)) < SAMPLE_SIZE:
            self.sample[place] = (recipe, embedding.copy())

    def keep_if_worst(
        self, kind: tuple[str, str], size: float, recipe: Labelled, stated: Any, value: Any, predicted: Prediction
    ) -> None:
        heap = self.worst[kind]
        is_full = len(heap) == WORST_KEPT
        if size > (heap[0].size if is_full else 0):
            mistake = Mistake(size, -self.count, recipe, stated, value, predicted.get("warnings", ()))
            (heapq.heapreplace if is_full else heapq.heappush)(heap, mistake)

    def mistakes(self, kind: str, name: str = "") -> list[Mistake]:
        return sorted(self.worst[kind, name], key=lambda mistake: mistake[:2], reverse=True)

    def nutriment_columns(self) -> dict[str, np.ndarray]:
        """For each nutriment that some recipe states, (4, recipes): stated, predicted, and the interval's ends."""
        names = [name for name in self.nutriments.names if name in self.nutriment_rows]
        return {name: np.frombuffer(self.nutriment_rows[name]).reshape(-1, 4).T for name in names}

    def tag_matrices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Stated, asserted and probabilities: (recipes whose tags are known, the model's tags)."""
        width = max(len(self.tags.names), 1)
        return (
            np.frombuffer(self.tags_stated, bool).reshape(-1, width),
            np.frombuffer(self.tags_asserted, bool).reshape(-1, width),
            np.frombuffer(self.tag_probabilities, np.float32).reshape(-1, width),
        )

    def notes(self) -> list[str]:
        """What a reader of the metrics should know."""
        notes = []
        if self.without_text:
            notes.append(f"Rows left out for having no text: {self.without_text:,}.")
        for kind, names in (("Nutriments", self.nutriments), ("Tags", self.tags), ("Categories", self.categories)):
            if names.unknown:
                fate = "count as missed" if names.names and names is not self.nutriments else "are left out"
                listed = some([f"{quoted(name)} ({count:,})" for name, count in names.unknown.most_common()])
                notes.append(f"{kind} that the model does not know {fate}: {listed}.")
            if names.respelled:
                listed = some([f"{quoted(given)} as {quoted(own)}" for given, own in names.respelled.items()])
                notes.append(f"{kind} matched under another spelling: {listed}.")
        notes += [f"{printable(name)}: {note}" for name, target in self.targets.items() for note in target.notes()]
        if self.sample and self.count > len(self.sample):
            notes.append(f"Neighbours are sought within a random {len(self.sample):,} of the recipes.")
        return notes


def some(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")

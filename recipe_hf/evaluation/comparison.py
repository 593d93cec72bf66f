"""Labels beside predictions, gathered from a stream. A recipe costs a row of numbers; few are kept whole."""

import heapq
import math
import random
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.text import quoted
from ..model.decoding import NO_TEXT, Prediction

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


class Names:
    """The labels of one kind that the model knows. They are found in any letter case."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(names)
        self.numbers = {name.casefold(): number for number, name in enumerate(self.names)}
        self.numbers |= {name: number for number, name in enumerate(self.names)}
        self.unknown = Counter[str]()
        self.respelled: dict[str, str] = {}

    def find(self, name: str) -> int | None:
        """Also counts the names that are unknown, and notes those in another case."""
        number = self.numbers.get(name, self.numbers.get(name.casefold()))
        if number is None:
            self.unknown[name.casefold()] += 1
        elif name != self.names[number]:
            self.respelled[name] = self.names[number]
        return number


class Comparison:
    """`add` any number of chunks, and then read it. Every prediction comes from one model."""

    def __init__(self) -> None:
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
    ) -> "Comparison":
        for row, (recipe, predicted) in enumerate(zip(recipes, predictions, strict=True)):
            if NO_TEXT in predicted.get("warnings", ()):
                self.without_text += 1
                continue
            if not self.count:
                self.nutriments, self.tags = Names(predicted["nutriments"]), Names(predicted["tag_probabilities"])
                self.categories = Names(predicted["category_probabilities"])
            self.count += 1
            self.add_nutriments(recipe, predicted)
            if recipe.get("tags") is not None:
                self.add_tags(recipe, predicted)
            if recipe.get("category"):
                self.add_category(recipe, predicted)
            if embeddings is not None:
                self.add_to_sample(recipe, embeddings[row])
        return self

    def add_nutriments(self, recipe: Labelled, predicted: Prediction) -> None:
        for spelling, stated in (recipe.get("nutriments") or {}).items():
            if stated is not None and (number := self.nutriments.find(spelling)) is not None:
                name = self.nutriments.names[number]
                value, interval = predicted["nutriments"][name], predicted["intervals"].get(name, NO_INTERVAL)
                self.nutriment_rows[name].extend((stated, value, *interval))
                self.keep_if_worst(("nutriment", name), abs(value - stated), recipe, stated, value, predicted)

    def add_tags(self, recipe: Labelled, predicted: Prediction) -> None:
        names = self.tags.names
        found = {tag: self.tags.find(tag) for tag in dict.fromkeys(recipe["tags"])}
        stated = {number for number in found.values() if number is not None}
        asserted = {self.tags.numbers[tag] for tag in predicted["tags"]}
        self.tag_probabilities.extend(map(predicted["tag_probabilities"].__getitem__, names))
        for flags, numbers in ((self.tags_stated, stated), (self.tags_asserted, asserted)):
            row = bytearray(len(names))
            for number in numbers:
                row[number] = 1
            flags += row
        self.keep_if_worst(("tags", ""), len(stated ^ asserted), recipe, recipe["tags"], predicted["tags"], predicted)

    def add_category(self, recipe: Labelled, predicted: Prediction) -> None:
        number, chosen = self.categories.find(recipe["category"]), predicted["category"]
        if chosen is not None:
            stated = recipe["category"].casefold() if number is None else self.categories.names[number]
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
        """What a reader of the figures should know."""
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
                notes.append(f"{kind} matched in another letter case: {listed}.")
        if self.sample and self.count > len(self.sample):
            notes.append(f"Neighbours are sought within a random {len(self.sample):,} of the recipes.")
        return notes


def some(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")

"""What each optimizer step sees. It follows from the seed and the step's number alone, so that a resumed run, and
any split over processes and accumulation steps, see the same."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..model.configuration_recipe import RecipeConfig
from ..model.ngrams import with_ngrams
from ..model.objectives import count_labels
from ..model.tables import Table, without_amounts
from .cache import Vectors
from .corpus import NO_SEGMENTS, Corpus
from .labels import Labels
from .stages import Stage

HIDDEN_SHARE = 0.2  # of titles, and of steps: many recipes come without them
UNMEASURED_SHARE = 0.04  # of recipes, whose amounts are hidden
SPARED_PLACES = 20  # the line at one of these keeps its amount, so about half of those recipes have one


@dataclass(frozen=True)
class Material:
    corpus: Corpus
    labels: Labels
    vectors: Mapping[str, Vectors]
    summaries: np.ndarray
    servings: np.ndarray
    lessons: Table
    config: RecipeConfig

    @property
    def channels(self) -> list[str]:
        return [channel["name"] for channel in self.config.channels]

    def labels_of(self, rows: np.ndarray, lessons: np.ndarray) -> Table:
        return self.labels.take(rows, self.channels) | {
            "summary_labels": self.summaries[rows],
            "servings_labels": self.servings[rows],
            "lesson_labels": self.lessons["lesson_labels"][lessons],
            "lesson_grams": self.lessons["lesson_grams"][lessons],
        }

    def cached(self, stage: Stage) -> dict[str, Vectors]:
        return {role: self.vectors[role] for role in stage.cached_roles}


def as_tensors(table: Table) -> dict[str, Any]:
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in table.items()}


class Batches(Dataset):
    """Item `(step, part)` is one of the `parts` pieces of an optimizer step."""

    def __init__(self, material: Material, stage: Stage, parts: int, seed: int, hides_text: bool) -> None:
        self.material, self.stage, self.parts, self.seed, self.hides_text = material, stage, parts, seed, hides_text
        self.steps_per_epoch = len(self) // stage.batch_size
        self.epoch, self.order = -1, NO_SEGMENTS

    def __len__(self) -> int:
        return len(self.material.corpus.training_rows)

    def __getitem__(self, item: tuple[int, int]) -> dict[str, Any]:
        (step, part), material, stage = item, self.material, self.stage
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self.epoch:
            shuffler = np.random.default_rng([self.seed, stage.number, epoch, 0])
            self.epoch, self.order = epoch, shuffler.permutation(material.corpus.training_rows)
        rows = self.order[place * stage.batch_size :][: stage.batch_size]
        random = np.random.default_rng([self.seed, stage.number, step, 1])
        shown = random.random((2, len(rows))) >= HIDDEN_SHARE * self.hides_text
        unmeasured = random.random(len(rows)) < UNMEASURED_SHARE * self.hides_text
        spared = random.integers(SPARED_PLACES, size=len(rows))
        weights = material.lessons["cumulative_weights"]
        lessons = np.searchsorted(weights, random.random(stage.lessons) * weights[-1]) if stage.lessons else NO_SEGMENTS

        mine = slice(part, None, self.parts)
        shown_roles = {"title": shown[0, mine], "step": shown[1, mine]}
        batch = material.corpus.take(rows[mine], material.cached(stage), lessons[mine], shown_roles)
        batch = without_amounts(batch, unmeasured[mine], spared[mine])
        batch = with_ngrams(batch, phrases=material.config.phrases_size > 0)
        tensors = as_tensors(batch | material.labels_of(rows[mine], lessons[mine]))
        whole = tensors if self.parts == 1 else as_tensors(material.labels_of(rows, lessons))
        return tensors | {"label_counts": count_labels(whole)}


class Items:
    """The items of one process in one epoch."""

    def __init__(self, steps_per_epoch: int, parts: range) -> None:
        self.steps_per_epoch, self.parts = steps_per_epoch, parts
        self.epoch = 0
        self.skipped = 0

    def __len__(self) -> int:
        return self.steps_per_epoch * len(self.parts)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        first = self.epoch * self.steps_per_epoch
        steps = range(first + self.skipped // len(self.parts), first + self.steps_per_epoch)
        self.skipped = 0
        return ((step, part) for step in steps for part in self.parts)


class Loader(DataLoader):
    sampler: Items

    def set_epoch(self, epoch: int) -> None:
        self.sampler.epoch = epoch

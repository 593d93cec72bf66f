"""The training data: a corpus with all that its objectives need, and what each optimizer step sees of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from sklearn.preprocessing import normalize
from torch.utils.data import DataLoader, Dataset

from ..data.usda.lessons import FoodExample, load_lessons
from ..model.batching import Table, spans, with_ngrams, without_amounts
from ..model.configuration_recipe import RecipeConfig
from ..model.losses import Objective, count_labels
from ..model.modeling_recipe import RecipeModel
from ..model.processing_recipe import as_arguments
from ..model.wording import Kind
from .arguments import RecipeTrainingArguments
from .building import fit_projections, fit_vocabulary, set_projections
from .corpus import NO_SEGMENTS, Corpus, build_corpus
from .folder import VECTORS_FOLDER
from .label_checks import NO_ZEROS, false_zeros
from .labels import Labels
from .processes import announce
from .stages import Stage
from .vectors import Vectors, built_once, cache_vectors

RECIPES_FOR_PROJECTIONS, RECIPES_PER_CHUNK, SEGMENTS_PER_CHUNK = 20_000, 4096, 2048
NEAREST = 3
ROUGHNESS = 0.35  # on a log scale, of servings worked out from the nearest food examples
USUAL_SERVINGS = 4.0
HIDDEN_SHARE = 0.2  # of titles, and of steps: many recipes come without them
UNMEASURED_SHARE = 0.04  # of recipes, whose amounts are hidden
SPARED_PLACES = 20  # the line at one of these keeps its amount, so about half of those recipes have one

# --- USDA's food examples as labels. Their texts are the first line segments of the corpus.


def food_example_arrays(examples: Sequence[FoodExample], channels: Sequence[str]) -> Table:
    grams = np.full((len(examples), len(Kind)), np.nan, np.float32)
    grams[:, Kind.VOLUME] = [example.grams_per_ml or np.nan for example in examples]
    grams[:, Kind.COUNT] = [example.grams_per_piece or np.nan for example in examples]
    contents = [[example.nutriments.get(name, np.nan) for name in channels] for example in examples]
    return {
        "food_nutriments": np.array(contents, np.float32).reshape(len(examples), len(channels)),
        "food_grams": grams,
        "cumulative_weights": np.cumsum([example.weight for example in examples], dtype=np.float64),
    }


# --- Labels for the servings estimator, also for recipes that state calories but no servings.
# Richer foods and more servings fit such a recipe alike, so training alone would drift. USDA's values settle it.


def calories_per_unit(segments: np.ndarray, vectors: Vectors, examples: Table, config: RecipeConfig) -> np.ndarray:
    """(segments, kinds), from the examples that read most like each line."""
    taught = normalize(vectors.take(np.arange(len(examples["food_grams"]))))
    grams = np.where(np.isnan(examples["food_grams"]), config.unit_grams, examples["food_grams"])
    calories = np.nan_to_num(examples["food_nutriments"][:, :1]) * grams / 100
    chunks = []
    for chunk in np.array_split(segments, len(segments) // SEGMENTS_PER_CHUNK + 1):
        nearest = np.argpartition(vectors.take(chunk) @ taught.T, -NEAREST)[:, -NEAREST:]
        chunks.append(np.median(calories[nearest], 1))
    return np.concatenate(chunks)


def implied_servings(
    corpus: Corpus, rows: np.ndarray, calories: np.ndarray, vectors: Vectors, examples: Table, config: RecipeConfig
) -> np.ndarray:
    arrays, counts = corpus.arrays, corpus.arrays["line_counts"][rows]
    places = spans(corpus.first_uses["line"][rows], counts)
    segments, numbers = np.unique(arrays["line_segments"][places], return_inverse=True)
    per_unit = calories_per_unit(segments, vectors, examples, config)[numbers, arrays["line_kinds"][places]]
    totals = np.bincount(np.repeat(np.arange(len(rows)), counts), arrays["line_amounts"][places] * per_unit)
    logs = np.log(np.maximum(totals / calories, 1))
    # Only what exceeds the method's own error is a real difference: a meal kit's recipes all serve two.
    low, middle, high = np.quantile(logs, [0.16, 0.5, 0.84])
    real_share = 1 - (ROUGHNESS / max((high - low) / 2, ROUGHNESS)) ** 2
    return np.exp(middle + real_share * (logs - middle))


def servings_labels(
    corpus: Corpus, calories: np.ndarray | None, vectors: Vectors, examples: Table, config: RecipeConfig
) -> np.ndarray:
    """(recipes,), NaN where unknown. `calories` are those of a serving."""
    arrays = corpus.arrays
    labels = np.where(arrays["servings"] > 0, arrays["servings"], np.float32("nan"))
    if calories is None:
        return labels
    measured = np.add.reduceat(arrays["line_kinds"] != Kind.NONE, corpus.first_uses["line"], dtype=np.int64)
    telling = np.isnan(labels) & (calories > 0) & (measured >= config.min_measured_share * arrays["line_counts"])
    rows = corpus.training_rows[telling[corpus.training_rows]]
    if len(rows) and len(examples["food_grams"]):
        labels[rows] = implied_servings(corpus, rows, calories[rows], vectors, examples, config)
    elif np.isnan(labels).all():
        labels[rows] = USUAL_SERVINGS
    return labels


# --- All together.


def as_tensors(table: Table, device: Any = None) -> dict[str, Any]:
    return {name: torch.as_tensor(np.ascontiguousarray(array), device=device) for name, array in table.items()}


@dataclass(frozen=True)
class TrainingData:
    records: pa.Table
    corpus: Corpus
    labels: Labels
    vectors: Mapping[str, Vectors]  # by role, from the encoder as the run found it
    summaries: np.ndarray
    servings: np.ndarray
    examples: Table
    config: RecipeConfig
    objectives: tuple[Objective, ...]

    def labels_of(self, rows: np.ndarray, examples: np.ndarray = NO_SEGMENTS) -> Table:
        foods = {name: self.examples[name][examples] for name in ("food_nutriments", "food_grams")}
        return (
            self.labels.take(rows) | foods | {"summary": self.summaries[rows], "servings_labels": self.servings[rows]}
        )

    def cached(self, roles: Iterable[str]) -> dict[str, Vectors]:
        return {role: self.vectors[role] for role in roles}


def chunks_of(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // RECIPES_PER_CHUNK + 1)


@torch.no_grad()
def build_summaries(model: RecipeModel, corpus: Corpus, vectors: Mapping[str, Vectors], labels: Labels) -> Table:
    """Every recipe's summary, which never moves during a run, and the projections that make it."""
    sample = corpus.training_rows[:: len(corpus.training_rows) // RECIPES_FOR_PROJECTIONS + 1]
    projections = fit_projections(model.config, (as_tensors(corpus.take(rows, vectors)) for rows in chunks_of(sample)))
    set_projections(model, projections)
    summaries = np.empty((len(corpus), model.config.summary_dim), np.float32)
    for rows in chunks_of(np.arange(len(corpus))):
        batch = corpus.take(rows, vectors) | {"nutriment_labels": labels.nutriments_of(rows, labels.channels)}
        summaries[rows] = model.summarise(as_tensors(batch, model.device)).cpu().numpy()
    return projections | {"summaries": summaries}


def prepare_data(
    model: RecipeModel,
    records: pa.Table,
    training_count: int | None,
    fingerprint: str,
    folder: Path,
    arguments: RecipeTrainingArguments,
    is_resumed: bool,
) -> TrainingData:
    """It also fits the model's vocabulary and projections, unless those came from a checkpoint."""
    config, examples = model.config, load_lessons() if arguments.is_grounded else []
    texts, tokenizer = [example.text for example in examples], model.processor.tokenizer.backend_tokenizer

    def corpus_arrays() -> Table:
        quiet = bool(arguments.disable_tqdm)
        arrays = build_corpus(records, training_count, tokenizer, texts, arguments.split_seed, quiet)
        return arrays | {"false_zeros": false_zeros(records, config.basis)}

    corpus = Corpus(built_once(folder / "corpus", corpus_arrays))
    labels = Labels(records, config, corpus.arrays.get("false_zeros", NO_ZEROS), model.processor.readers)
    announce(f"Training on {len(corpus.training_rows):,} recipes, and validating on {len(corpus.validation_rows):,}.")
    for reason, count in Counter(masked.reason for masked in labels.masked).items():
        announce(f"Nutriment labels masked ({reason}): {count:,}.")

    foods = built_once(folder / "foods", lambda: food_example_arrays(examples, config.channel_names))
    cache = Path(arguments.cache_dir).expanduser() if arguments.cache_dir else folder / VECTORS_FOLDER
    vectors = cache_vectors(model, corpus, fingerprint, cache, arguments)
    summaries = built_once(folder / "summaries", lambda: build_summaries(model, corpus, vectors, labels))
    if not is_resumed:
        fit_vocabulary(model, corpus, len(examples))
        set_projections(model, summaries)
    calories = labels.nutriments.get("calories") if config.basis == "per_serving" else None
    servings = built_once(
        folder / "servings", lambda: {"labels": servings_labels(corpus, calories, vectors["line"], foods, config)}
    )
    targets = summaries["summaries"], servings["labels"], foods
    return TrainingData(records, corpus, labels, vectors, *targets, config, model.objectives)


# --- What each optimizer step sees. It follows from the seed and the step's number alone, so that a resumed run, and
# any split over processes and accumulation steps, see the same.


class StageBatches(Dataset):
    """Item `(step, part)` is one of the `parts` pieces of an optimizer step."""

    def __init__(self, data: TrainingData, stage: Stage, parts: int, seed: int, hides_text: bool) -> None:
        self.data, self.stage, self.parts, self.seed, self.hides_text = data, stage, parts, seed, hides_text
        self.steps_per_epoch = len(self) // stage.batch_size
        self.epoch, self.order = -1, NO_SEGMENTS

    def __len__(self) -> int:
        return len(self.data.corpus.training_rows)

    def __getitem__(self, item: tuple[int, int]) -> dict[str, Any]:
        (step, part), data, stage = item, self.data, self.stage
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self.epoch:
            shuffler = np.random.default_rng([self.seed, stage.number, epoch, 0])
            self.epoch, self.order = epoch, shuffler.permutation(data.corpus.training_rows)
        rows = self.order[place * stage.batch_size :][: stage.batch_size]
        random = np.random.default_rng([self.seed, stage.number, step, 1])
        shown = random.random((2, len(rows))) >= HIDDEN_SHARE * self.hides_text
        unmeasured = random.random(len(rows)) < UNMEASURED_SHARE * self.hides_text
        spared = random.integers(SPARED_PLACES, size=len(rows))
        weights = data.examples["cumulative_weights"]
        examples = (
            np.searchsorted(weights, random.random(stage.food_examples) * weights[-1])
            if stage.food_examples
            else NO_SEGMENTS
        )

        mine = slice(part, None, self.parts)
        shown_roles = {"title": shown[0, mine], "step": shown[1, mine]}
        batch = data.corpus.take(rows[mine], data.cached(stage.cached_roles), examples[mine], shown_roles)
        batch = without_amounts(batch, unmeasured[mine], spared[mine])
        batch = with_ngrams(batch, data.config.ngram_slots, for_classifier=data.config.phrases_size > 0)
        tensors = as_tensors(batch | data.labels_of(rows[mine], examples[mine]))
        whole = tensors if self.parts == 1 else as_tensors(data.labels_of(rows, examples))
        return as_arguments(tensors) | {"known_counts": count_labels(data.objectives, whole)}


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

"""From records and a base model to all that the stages need."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

from ..data.usda.lessons import load_lessons
from ..model.modeling_recipe import RecipeModel
from ..model.tables import Table
from .arguments import RecipeTrainingArguments
from .arrays import built_once
from .base import Base
from .batches import Material
from .building import build_model, set_projections
from .cache import cache_vectors
from .corpus import Corpus, build_corpus
from .folder import VECTORS_FOLDER
from .grounding import lesson_arrays
from .label_checks import NO_ZEROS, false_zeros
from .labels import Labels
from .processes import say
from .servings import servings_labels
from .summaries import build_summaries
from .vocabulary import choose_bag_rows


def prepare(
    base: Base, records: pa.Table, training_count: int, basis: str, folder: Path, arguments: RecipeTrainingArguments
) -> tuple[RecipeModel, Material]:
    lessons = load_lessons() if arguments.is_grounded else []
    texts, tokenizer = [lesson.text for lesson in lessons], base.tokenizer.backend_tokenizer
    seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
    quiet = bool(arguments.disable_tqdm)

    def corpus_arrays() -> Table:
        arrays = build_corpus(records, training_count, tokenizer, texts, seed, quiet)
        return arrays | {"false_zeros": false_zeros(records, basis)}

    corpus = Corpus(built_once(folder / "corpus", corpus_arrays))
    for column, weight in (("tags", arguments.tags_weight), ("category", arguments.category_weight)):
        if not weight:  # a head that is not trained must not be reported
            unknown = pa.nulls(len(records), records[column].type)
            records = records.set_column(records.column_names.index(column), column, unknown)
    labels = Labels(records, corpus.training_rows, basis, corpus.arrays.get("false_zeros", NO_ZEROS))
    say(f"Training on {len(corpus.training_rows):,} recipes, and validating on {len(corpus.validation_rows):,}.")
    for reason, count in Counter(masked.reason for masked in labels.masked).items():
        say(f"Nutriment labels masked ({reason}): {count:,}.")

    old = base.previous
    kept = old.composer.bag.rows.numpy() if old else None
    bag = built_once(folder / "bag", lambda: {"rows": choose_bag_rows(corpus, len(lessons), kept)})
    model = build_model(base, corpus, labels, bag["rows"], basis, arguments)
    model.to(arguments.device)  # type: ignore[arg-type]

    channels = [channel["name"] for channel in model.config.channels]
    lesson_labels = built_once(folder / "lessons", lambda: lesson_arrays(lessons, channels))
    cache = Path(arguments.cache_dir).expanduser() if arguments.cache_dir else folder / VECTORS_FOLDER
    vectors = cache_vectors(model, corpus, base.fingerprint, cache, arguments)
    summaries = built_once(folder / "summaries", lambda: build_summaries(corpus, vectors, labels, model.config))
    set_projections(model, summaries, going_on=old is not None)
    calories = labels.nutriments.get("calories") if basis == "per_serving" else None
    servings = built_once(
        folder / "servings", lambda: {"labels": servings_labels(corpus, calories, vectors["line"], lesson_labels)}
    )
    targets = summaries["summaries"], servings["labels"], lesson_labels
    return model, Material(corpus, labels, vectors, *targets, model.config)

"""After the gradient steps: a review of the labels, the n-gram classifier, calibration, and the saved folder."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from ..data.dataset import recipes_at
from ..evaluation.baselines import MAX_BASELINE_RECIPES, baseline_metrics
from ..evaluation.comparison import Comparison
from ..evaluation.figures import TRAINING_MAP_RECIPES, metrics_of, print_metrics
from ..evaluation.report import CROSS_FITTED, write_report
from ..files import atomic_write, write_csv
from ..inference.loading import quiet_loading
from ..model.analyzer import floors_of
from ..model.kernels import TorchBackend
from ..model.modeling_recipe import RecipeModel
from .arguments import RecipeTrainingArguments
from .calibration import Validation, calibrate, encoded_batches
from .dataset import TrainingData
from .folder import REPORT_FILE, SUGGESTIONS_FILE, SUSPECTS_FILE, OutputFolder, read_json, write_json
from .hub import RunFacts, render_card
from .ngram_classifier import add_ngram_classifier
from .processes import announce
from .stages import Stage
from .suggestions import suggest_label_map
from .vectors import Vectors

SUSPECT_RATIO = 3.0
SUSPECT_FLOORS = 1.25  # values this small may differ by any ratio
HEADER = ["place", "id", "title", "nutriment", "stated", "predicted", "reason"]
RECIPES_FOR_GATE = 20_000
RECIPES_FOR_DRIFT, MAX_DRIFT = 32, 0.1  # of the embeddings' length. The default second stage gives 0.02 to 0.06
MIN_OF_EACH_KIND = 30
GATE_SHARE = 0.25  # a kind of recipe gets tags where it is tagged at this share of the corpus's rate, or more
GATE_SHARPNESS = 4.0
FIRST_METRICS_FILE = "review.json"

# --- What a trained model can tell about its own labels: which look wrong, and where tags are absent.


def review_labels(
    model: RecipeModel, data: TrainingData, stage: Stage, size: int, suspects_path: Path
) -> dict[str, Any] | None:
    """After the last stage: writes the suspect labels, and returns the tag gate."""
    corpus, backend, config = data.corpus, TorchBackend(model), model.config
    width = config.meaning_dim + config.ingredients_dim  # the parts that calibration leaves as they are
    rows = np.arange(len(corpus))
    sample = corpus.training_rows[:: len(corpus.training_rows) // RECIPES_FOR_GATE + 1]

    def predict(rows: np.ndarray, cached: Mapping[str, Vectors], embedded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Nutriments for all of `rows`, and embeddings for those where `embedded` holds."""
        nutriments, embeddings = [], []
        for number, batch in enumerate(encoded_batches(backend, corpus, rows, cached, size)):
            outputs = backend.compose(batch)
            nutriments.append(outputs["nutriments"])
            embeddings.append(outputs["z_final"][embedded[number * size :][:size], :width])
        return np.concatenate(nutriments), np.concatenate(embeddings)

    # Encoding a corpus again takes a quarter of a run, and the default second stage hardly moves the vectors.
    few, valid = rows[:: len(rows) // RECIPES_FOR_DRIFT + 1], data.cached(stage.cached_roles)
    before, after = (predict(few, cached, few >= 0)[1] for cached in (data.vectors, valid))
    has_drifted = np.linalg.norm(after - before) > MAX_DRIFT * np.linalg.norm(after)
    predicted, embeddings = predict(rows, valid if has_drifted else data.vectors, np.isin(rows, sample))
    listed = np.unique([row for row, *_ in find_suspects(predicted, data, config)])
    if len(listed) and not has_drifted:
        predicted[listed] = predict(listed, valid, listed < 0)[0]
    with atomic_write(suspects_path) as partial:
        write_csv(partial, HEADER, suspects(predicted, data, config))
    return fit_tag_gate(embeddings, data.labels.columns["tag_labels"].is_known[sample] & bool(config.tag_names))


def find_suspects(predicted: np.ndarray, data: TrainingData, config: Any) -> list[tuple[int, str, float, str]]:
    """The masked values, then the gross outliers, worst first."""
    names = config.nutriment_names
    found = [(row, name, value, f"masked: {reason}") for row, name, value, reason in data.labels.masked]
    if names:
        stated = data.labels.nutriments_of(np.arange(len(predicted)), names)
        floors = SUSPECT_FLOORS * floors_of(config)
        gaps = np.abs(np.log((stated + floors) / (predicted + floors)))
        far = sorted(zip(*np.nonzero(gaps > np.log(SUSPECT_RATIO)), strict=True), key=lambda place: -gaps[place])
        found += [(row, names[column], stated[row, column], "far from its ingredients") for row, column in far]
    return found


def suspects(predicted: np.ndarray, data: TrainingData, config: Any) -> Iterator[list[Any]]:
    names, described = config.nutriment_names, data.records.select(["id", "title", "source"])
    for row, name, value, reason in find_suspects(predicted, data, config):
        recipe: Any = recipes_at(described, np.array([row]))[0]
        guess = round(float(predicted[row, names.index(name)]), 1)
        yield [recipe["source"], recipe["id"], recipe["title"], name, round(float(value), 2), guess, reason]


def fit_tag_gate(embeddings: np.ndarray, tagged: np.ndarray) -> dict[str, Any] | None:
    """A linear probe of `z_final` that is negative for kinds of recipe that are hardly ever tagged."""
    if min(tagged.sum(), (~tagged).sum()) < MIN_OF_EACH_KIND:
        return None
    probe = LogisticRegression(alpha=0.1, max_iter=300).fit(embeddings, tagged)
    bias = probe.intercept_[0] - logit(GATE_SHARE * tagged.mean())
    weights = (GATE_SHARPNESS * probe.coef_[0].astype(np.float64)).round(4)
    return {"weights": weights.tolist(), "bias": round(GATE_SHARPNESS * float(bias), 4)}


# --- The end of a run.


def note_first_metrics(validation: Validation, output: OutputFolder) -> None:
    if not (output.state / FIRST_METRICS_FILE).exists():
        write_json(output.state / FIRST_METRICS_FILE, {"figures": validation.metrics()})


def finish(
    model: RecipeModel,
    data: TrainingData,
    last: Stage,
    history: list[dict[str, Any]],
    output: OutputFolder,
    arguments: RecipeTrainingArguments,
    is_starter: bool,
) -> dict[str, float]:
    """Completes the model and writes it. Returns its cross-fitted metrics on the validation recipes."""
    config, corpus, first = model.config, data.corpus, output.state / FIRST_METRICS_FILE
    config.calibration = {}
    gate = review_labels(model, data, last, arguments.per_device_eval_batch_size, output.state / SUSPECTS_FILE)
    validation = Validation(model, data, last, arguments)
    metrics = {"Stage 1": read_json(first)["figures"] if first.exists() else {}}
    trained = metrics[f"Stage {last.number}"] = validation.metrics()
    outputs = validation.outputs() if validation.batches else {}
    blends = add_ngram_classifier(model, corpus, data.labels, outputs, bool(arguments.disable_tqdm))
    config.calibration["tag_ground"] = gate
    comparison, predictions = Comparison(config.label_map), []
    if validation.batches:
        predictions = calibrate(validation, blends)
        comparison.add(validation.recipes, predictions, validation.outputs()["z_final"])
    saved = metrics["Saved"] = metrics_of(comparison, TRAINING_MAP_RECIPES)
    sample = corpus.training_rows[
        np.random.default_rng(0).permutation(len(corpus.training_rows))[:MAX_BASELINE_RECIPES]
    ]
    training = data.labels.without_masked(data.records, sample)
    baselines = baseline_metrics(config, training, [recipe for recipe, _ in comparison.sample], TRAINING_MAP_RECIPES)
    counts, suggestions = (len(corpus.training_rows), len(corpus.validation_rows)), suggest_label_map(model, data)
    model.card = render_card(config, RunFacts(*counts, metrics=saved, is_starter=is_starter))

    def write(folder: Path) -> None:
        with quiet_loading():
            model.save_pretrained(folder)
        losses = {name: value for name, value in trained.items() if name.rpartition("_")[2] == "loss"}
        write_report(folder / REPORT_FILE, comparison, config.basis, saved | losses, baselines, history)
        shutil.copyfile(output.state / SUSPECTS_FILE, folder / SUSPECTS_FILE)
        if suggestions:
            (folder / SUGGESTIONS_FILE).write_text(suggestions, encoding="utf-8")

    output.finish(write, {"figures": metrics, "baselines": baselines.metrics, "history": history})
    if saved:
        print_metrics(metrics | baselines.metrics, f"On {comparison.count:,} validation recipes")
        announce(CROSS_FITTED)
    announce(f"Saved the model in {output.path}, with {REPORT_FILE} and {SUSPECTS_FILE}.")
    if suggestions:
        announce(f"Some labels are rare. {SUGGESTIONS_FILE} there suggests how to merge them.")
    return saved

"""What a trained model can tell about its own training labels: which look wrong, and where tags are absent."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from ..data.spreadsheet import write_csv
from ..files import whole_file
from ..model.intervals import floors_of
from ..model.modeling_recipe import RecipeModel
from ..model.torch_backend import TorchBackend
from .batches import Material
from .cache import Vectors
from .records import recipes_at
from .stages import Stage
from .validation import encoded_batches

SUSPECT_RATIO = 3.0
SUSPECT_FLOORS = 1.25  # values this small may differ by any ratio
HEADER = ["place", "id", "title", "nutriment", "stated", "predicted", "reason"]
RECIPES_FOR_GROUND = 20_000
RECIPES_FOR_DRIFT, MAX_DRIFT = 32, 0.1  # of the embeddings' length. The default second stage gives 0.02 to 0.06
LEAST_OF_EACH_KIND = 30
GROUND_SHARE = 0.25  # a kind of recipe gives ground where it is tagged at this share of the corpus's rate, or more
GROUND_SHARPNESS = 4.0


def review_labels(
    model: RecipeModel, material: Material, stage: Stage, records: pa.Table, size: int, suspects_path: Path
) -> dict[str, Any] | None:
    """After the last stage: writes the suspect labels, and returns the probe for tags."""
    corpus, backend, config = material.corpus, TorchBackend(model), model.config
    width = config.meaning_dim + config.ingredients_dim  # the parts that calibration leaves as they are
    rows = np.arange(len(corpus))
    sample = corpus.training_rows[:: len(corpus.training_rows) // RECIPES_FOR_GROUND + 1]

    def predict(rows: np.ndarray, cached: Mapping[str, Vectors], embedded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Nutriments for all of `rows`, and embeddings for those where `embedded` holds."""
        nutriments, embeddings = [], []
        for number, batch in enumerate(encoded_batches(model, corpus, rows, cached, size)):
            outputs = backend.compose(batch)
            nutriments.append(outputs["nutriments"])
            embeddings.append(outputs["z_final"][embedded[number * size :][:size], :width])
        return np.concatenate(nutriments), np.concatenate(embeddings)

    # Encoding a corpus again takes a quarter of a run, and the default second stage hardly moves the vectors.
    few, valid = rows[:: len(rows) // RECIPES_FOR_DRIFT + 1], material.cached(stage)
    before, after = (predict(few, cached, few >= 0)[1] for cached in (material.vectors, valid))
    has_drifted = np.linalg.norm(after - before) > MAX_DRIFT * np.linalg.norm(after)
    predicted, embeddings = predict(rows, valid if has_drifted else material.vectors, np.isin(rows, sample))
    listed = np.unique([row for row, *_ in find_suspects(predicted, material, config)])
    if len(listed) and not has_drifted:
        predicted[listed] = predict(listed, valid, listed < 0)[0]
    with whole_file(suspects_path) as partial:
        write_csv(partial, HEADER, suspects(predicted, material, records, config))
    return fit_tag_ground(embeddings, material.labels.tags_known[sample])


def find_suspects(predicted: np.ndarray, material: Material, config: Any) -> list[tuple[int, str, float, str]]:
    """The masked values, then the gross outliers, worst first."""
    names = config.nutriment_names
    found = [(row, name, value, f"masked: {reason}") for row, name, value, reason in material.labels.masked]
    if names:
        stated = material.labels.nutriments_of(np.arange(len(predicted)), names)
        floors = SUSPECT_FLOORS * floors_of(config)
        gaps = np.abs(np.log((stated + floors) / (predicted + floors)))
        far = sorted(zip(*np.nonzero(gaps > np.log(SUSPECT_RATIO)), strict=True), key=lambda place: -gaps[place])
        found += [(row, names[column], stated[row, column], "far from its ingredients") for row, column in far]
    return found


def suspects(predicted: np.ndarray, material: Material, records: pa.Table, config: Any) -> Iterator[list[Any]]:
    names, described = config.nutriment_names, records.select(["id", "title", "place"])
    for row, name, value, reason in find_suspects(predicted, material, config):
        recipe: Any = recipes_at(described, np.array([row]))[0]
        guess = round(float(predicted[row, names.index(name)]), 1)
        yield [recipe["place"], recipe["id"], recipe["title"], name, round(float(value), 2), guess, reason]


def fit_tag_ground(embeddings: np.ndarray, tagged: np.ndarray) -> dict[str, Any] | None:
    """A linear probe of `z_final` that is negative for kinds of recipe that are hardly ever tagged."""
    if min(tagged.sum(), (~tagged).sum()) < LEAST_OF_EACH_KIND:
        return None
    probe = LogisticRegression(C=10, max_iter=300).fit(embeddings, tagged)
    bias = probe.intercept_[0] - logit(GROUND_SHARE * tagged.mean())
    weights = (GROUND_SHARPNESS * probe.coef_[0].astype(np.float64)).round(4)
    return {"weights": weights.tolist(), "bias": round(GROUND_SHARPNESS * float(bias), 4)}

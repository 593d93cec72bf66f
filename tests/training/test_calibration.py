import csv
from types import SimpleNamespace

import numpy as np
import pytest
from runs import config_of
from tiny import write_jsonl

from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.analyzer import (
    FEW_AMOUNTS,
    SELDOM_TAGGED,
    UNCERTAINTY_FEATURES,
    intervals_of,
    sigmoid,
    tag_gate,
    uncertainty_features,
)
from recipe_hf.model.records import POST_PROCESSING
from recipe_hf.training import finishing
from recipe_hf.training.calibration import best_threshold, calibrate, fit_platt, interval_weights
from recipe_hf.training.finishing import fit_tag_gate
from recipe_hf.training.labels import impossible_values


def test_platt_scaling_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(-1, 2, 20_000)
    truth = random.random(len(logits)) < sigmoid(logits)
    log_slope, shift = fit_platt(3 * logits + 1.5, truth, (0.0, 0.0))
    assert (np.exp(log_slope), shift) == pytest.approx((1 / 3, -0.5), abs=0.04)


def test_the_threshold_falls_between_the_classes():
    assert 0.3 < best_threshold(np.array([0.1, 0.3, 0.36, 0.9]), np.array([0, 0, 1, 1])) <= 0.36


CONFIG = {"nutriment_names": ["calories"], "channels": [{"name": "calories", "floor": 30.0}]}
CONFIG["post_processing"] = POST_PROCESSING


def test_intervals_cover_nine_in_ten_new_labels_of_sure_and_of_doubtful_recipes():
    random, config = np.random.default_rng(0), SimpleNamespace(**CONFIG)
    predicted, uncertainty = random.uniform(200, 900, (8000, 1)), np.zeros((8000, 1, UNCERTAINTY_FEATURES))
    is_doubtful = random.random(8000) < 0.3
    uncertainty[:, 0, 0], uncertainty[:, 0, -1] = 1, 0.2 * is_doubtful
    labels = predicted * np.exp((0.08 + 0.4 * uncertainty[:, :, -1]) * random.standard_t(5, predicted.shape))
    weights = interval_weights(predicted[:4000], uncertainty[:4000], labels[:4000], config)
    config.calibration = {"interval_weights": {"stated": weights}}
    low, high = intervals_of(predicted, uncertainty, np.ones(8000, int), config)[:, 0].T
    inside = ((low <= labels[:, 0]) & (labels[:, 0] <= high))[4000:]
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    assert [inside[is_doubtful[4000:] == kind].mean() for kind in (0, 1)] == pytest.approx([0.9, 0.9], abs=0.05)
    assert interval_weights(predicted[:8], uncertainty[:8], labels[:8], config) == {}


def test_uncertainty_are_shares_of_the_nutriment():
    outputs = {"nutriments": np.array([[170.0]]), "line_nutriments": np.array([[150.0], [20.0]])}
    outputs["line_familiarity"] = np.array([1.0, 0.5])
    uncertainty = uncertainty_features(outputs, np.array([1, 3]), np.array([0, 0]), SimpleNamespace(**CONFIG))
    assert uncertainty[0, 0] == pytest.approx([1, 0, 0.75, 0, 0.1, 0.05])


def test_a_kind_of_recipe_that_is_never_tagged_gives_no_ground():
    random = np.random.default_rng(0)
    is_dessert = np.arange(600) < 200
    embeddings = random.normal(0, 0.1, (600, 4)) + np.outer(is_dessert, [1, 0, 0, 0])
    probe = fit_tag_gate(embeddings, ~is_dessert & (random.random(600) < 0.4))
    ground = tag_gate(embeddings, SimpleNamespace(calibration={"tag_ground": probe}))
    assert ground[is_dessert].max() < 0.5 < ground[~is_dessert].min()
    assert fit_tag_gate(embeddings, np.ones(600, bool)) is None


def test_no_tag_is_asserted_without_ground(model_dir, recipes):
    analyzer = load_analyzer(str(model_dir))
    analyzer.config.calibration["tag_thresholds"] = 0.0
    assert analyzer.predict(recipes[0])[0]["tags"]
    analyzer.config.calibration["tag_ground"] = {"weights": [0.0], "bias": -1.0}
    (prediction,) = analyzer.predict(recipes[0])
    assert prediction["tags"] == [] and SELDOM_TAGGED in prediction["warnings"]


def test_impossible_values_are_found():
    columns = {"calories": np.array([300, 77_000, 40, np.nan]), "fat_g": np.array([10, 10, 50, -1.0])}
    found = {(name, int(row)) for name, rows, _ in impossible_values(columns, "per_serving") for row in rows}
    assert found == {("calories", 1), ("calories", 2), ("fat_g", 2), ("fat_g", 3)}


def test_a_wrong_label_is_listed_and_does_not_steer(trained, few_recipes):
    def with_calories(value):
        first = few_recipes[0] | {"title": "=Soup", "nutriments": {"calories": value}}
        return [first, *few_recipes[1:5]]

    folder = trained(recipes=with_calories(77_000))
    with open(folder / "suspect_labels.csv", encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert row["title"].endswith("=Soup") and not row["title"].startswith("=")
    assert float(row["stated"]) == 77_000 and row["reason"].startswith("masked")
    other = trained(recipes=with_calories(99_000), name="other")
    assert config_of(folder)["channels"] == config_of(other)["channels"]
    assert (folder / "model.safetensors").read_bytes() == (other / "model.safetensors").read_bytes()


def test_lines_without_amounts_make_a_serving_with_an_interval_of_its_own(model_dir):
    analyzer, names = load_analyzer(str(model_dir)), ["parsley", "pepper", "paprika"]
    recipes = [{"ingredients": names + ["1 g salt"] * count, "servings": 4} for count in (0, 1, 3)]
    guessed, partly, to_taste = analyzer.predict(recipes)
    assert min(each["nutriments"]["calories"] for each in (guessed, partly)) > 3 * to_taste["nutriments"]["calories"]
    assert [FEW_AMOUNTS in each["warnings"] for each in (guessed, partly, to_taste)] == [True, True, False]
    flat = {"unmeasured": 1.0, "stated": 0.0}
    analyzer.config.calibration["interval_weights"] = {
        case: {"calories": [width] + [0] * (UNCERTAINTY_FEATURES - 1)} for case, width in flat.items()
    }
    assert [np.ptp(each["intervals"]["calories"]) > 0 for each in analyzer.predict(recipes)] == [True, True, False]


def test_no_recipe_is_scored_by_what_was_fitted_on_it(trained, few_recipes, tmp_path, monkeypatch):
    scored = []
    monkeypatch.setattr(finishing, "calibrate", lambda *given: scored.append(calibrate(*given)) or scored[-1])
    held_out = load_starter()[1::20]
    other = {"tags": ["dairy-free", "oven", "quick"], "category": "drink", "nutriments": {"calories": 2000}}
    for name, first in (("true", held_out[0]), ("changed", held_out[0] | other)):
        trained("--validation_file", write_jsonl(tmp_path / "v.jsonl", [first, *held_out[1:]]), name=name)
    true, changed = scored
    for field in ("tags", "category", "intervals"):
        assert true[0][field] == changed[0][field]
    for field in ("tag_probabilities", "category_probabilities"):
        assert true[0][field] == pytest.approx(changed[0][field], abs=1e-5)
    for field in ("intervals", "tag_probabilities", "category_probabilities"):
        assert true[1][field] != changed[1][field]  # in another fold

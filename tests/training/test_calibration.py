import csv
from types import SimpleNamespace

import numpy as np
import pytest
from runs import config_of

from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.decoding import FEW_AMOUNTS, NO_GROUND, floors_of, intervals_of, sigmoid, tag_ground
from recipe_hf.training.calibration import best_threshold, fit_platt, interval_ratios
from recipe_hf.training.channels import impossible_values
from recipe_hf.training.review import fit_tag_ground


def test_platt_scaling_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(-1, 2, 20_000)
    truth = random.random(len(logits)) < sigmoid(logits)
    log_slope, shift = fit_platt(3 * logits + 1.5, truth, (0.0, 0.0))
    assert (np.exp(log_slope), shift) == pytest.approx((1 / 3, -0.5), abs=0.04)


def test_the_threshold_falls_between_the_classes():
    assert 0.3 < best_threshold(np.array([0.1, 0.3, 0.36, 0.9]), np.array([0, 0, 1, 1])) <= 0.36


def test_intervals_cover_nine_in_ten_new_labels():
    random = np.random.default_rng(0)
    config = SimpleNamespace(nutriment_names=["calories"], channels=[{"name": "calories", "floor": 30.0}])
    predicted = random.uniform(20, 900, (8000, 1))
    labels = predicted * np.exp(0.1 * random.standard_t(3, predicted.shape))
    config.calibration = {"interval_ratios": {"stated": interval_ratios(predicted[:4000], labels[:4000], config)}}
    low, high = intervals_of(predicted[4000:], np.ones(4000, int), config)[:, 0].T
    assert np.mean((low <= labels[4000:, 0]) & (labels[4000:, 0] <= high)) == pytest.approx(0.9, abs=0.02)
    assert interval_ratios(predicted[:8], labels[:8], config) == {}


def test_a_kind_of_recipe_that_is_never_tagged_gives_no_ground():
    random = np.random.default_rng(0)
    is_dessert = np.arange(600) < 200
    embeddings = random.normal(0, 0.1, (600, 4)) + np.outer(is_dessert, [1, 0, 0, 0])
    probe = fit_tag_ground(embeddings, ~is_dessert & (random.random(600) < 0.4))
    ground = tag_ground(embeddings, SimpleNamespace(calibration={"tag_ground": probe}))
    assert ground[is_dessert].max() < 0.5 < ground[~is_dessert].min()
    assert fit_tag_ground(embeddings, np.ones(600, bool)) is None


def test_no_tag_is_asserted_without_ground(model_dir, recipes):
    analyzer = load_analyzer(str(model_dir))
    analyzer.config.calibration["tag_thresholds"] = 0.0
    assert analyzer.predict(recipes[0])[0]["tags"]
    analyzer.config.calibration["tag_ground"] = {"weights": [0.0], "bias": -1.0}
    (prediction,) = analyzer.predict(recipes[0])
    assert prediction["tags"] == [] and NO_GROUND in prediction["warnings"]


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
    analyzer, names = load_analyzer(str(model_dir)), ["chicken", "rice", "onion"]
    recipes = [{"ingredients": lines, "servings": 4} for lines in (names, [*names, "1 g salt"])]
    guessed, to_taste = analyzer.predict(recipes)
    assert guessed["nutriments"]["calories"] > 3 * to_taste["nutriments"]["calories"]
    assert FEW_AMOUNTS in guessed["warnings"]
    ratio, floor = (
        analyzer.config.calibration["interval_ratios"]["unmeasured"]["calories"][1],
        floors_of(analyzer.config)[0],
    )
    high = (guessed["nutriments"]["calories"] + floor) * ratio - floor
    assert guessed["intervals"]["calories"][1] == pytest.approx(high, abs=0.01)

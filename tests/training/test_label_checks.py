"""Labels are held against the ingredient lines, with no model."""

import csv

import numpy as np
import pytest
from runs import assert_same_weights, config_of, record_of
from tiny import write_jsonl

from recipe_hf.data.dataset import Records
from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.model.records import RecipeError
from recipe_hf.training.label_checks import check_labels, estimate, false_zeros
from recipe_hf.training.labels import nutriment_columns

RECIPES = load_starter()[::5]
CORE = ("calories", "fat_g", "sodium_mg", "cholesterol_mg")


def as_records(recipes):
    return Records(recipes).table


def estimated(recipes):
    return estimate(as_records(recipes), np.arange(len(recipes)))


def scaled(recipes, factor, only=None):
    def labels(recipe):
        by = factor(recipe) if callable(factor) else factor
        return {name: value * (by if only in (None, name) else 1) for name, value in recipe["nutriments"].items()}

    return [recipe | {"nutriments": labels(recipe)} for recipe in recipes]


def whole(recipes):
    return scaled(recipes, lambda recipe: recipe["servings"])


def per_100g(recipes):
    return scaled(recipes, lambda recipe: 100 * recipe["servings"] / estimated([recipe]).grams[0])


def only(name, recipes):
    return [recipe | {"nutriments": {name: recipe["nutriments"].get(name)}} for recipe in recipes]


def without_servings(recipes):
    return [recipe | {"servings": None} for recipe in recipes]


def unreadable(recipes):
    return [recipe | {"ingredients": ["200 g zalm", "2 uien", "300 g aardappelen"]} for recipe in recipes]


def test_the_estimate_weighs_each_line_by_its_food():
    lines = ["100 g peanut butter", "2 cloves garlic, minced", "1 cup water or milk", "salt to taste"]
    known, foreign = ({"ingredients": each} for each in (lines, ["200 g zalm"]))
    found = estimated([known, foreign, {"steps": ["Stir."]}])
    assert found.is_known.tolist() == [True, False, False]
    assert (found.totals["calories"][0], found.grams[0]) == pytest.approx((600, 343), rel=0.03)


@pytest.mark.parametrize(
    ("change", "basis"),
    [
        (list, "per_serving"),
        (without_servings, "per_serving"),
        (unreadable, "per_serving"),
        (lambda recipes: without_servings(scaled(recipes, 0.03)), "per_serving"),  # served by the spoon
        (lambda recipes: without_servings(per_100g(recipes[::2]) + recipes[1::2]), "per_serving"),
        (per_100g, "per_100g"),
        (lambda recipes: scaled(recipes, 1.3), "per_serving"),
        (lambda recipes: whole(recipes[:6]) + recipes[6:], "per_serving"),
        (lambda recipes: whole(recipes[:2]), "per_serving"),
        (lambda recipes: [r | {"servings": 1} for r in whole(recipes)], "per_serving"),
        (lambda recipes: [r | {"ingredients": [], "nutriments": {"umami_mg": 1e4}} for r in recipes], "per_serving"),
    ],
)
def test_true_labels_and_a_few_wrong_ones_pass(change, basis):
    assert check_labels(as_records(change(RECIPES)), basis, "--train_file") is None


@pytest.mark.parametrize(
    ("change", "basis", "advice"),
    [
        (whole, "per_serving", "give --basis per_recipe,"),
        (lambda recipes: whole(recipes[:8]), "per_serving", "give --basis per_recipe,"),
        (lambda recipes: whole(recipes[::2]) + recipes[1::2], "per_serving", "give --basis per_recipe,"),
        (lambda recipes: only("protein_g", whole(recipes)), "per_serving", "give --basis per_recipe,"),
        (lambda recipes: without_servings(whole(recipes)), "per_serving", "--basis per_recipe"),
        (lambda recipes: unreadable(whole(recipes)), "per_serving", "--basis per_recipe"),
        (per_100g, "per_serving", "give --basis per_100g,"),
        (lambda recipes: without_servings(per_100g(recipes)), "per_serving", "give --basis per_100g,"),
        (list, "per_100g", "give --basis per_serving,"),
        (lambda recipes: scaled(recipes, 0.1), "per_serving", "0.1 times as much"),
        (lambda recipes: scaled(recipes, 4.184, "calories"), "per_serving", "look like kJ"),
        (lambda recipes: only("calories", scaled(recipes, 4.184)), "per_serving", "energy_kj"),
        (lambda recipes: scaled(recipes, 1e-3, "sodium_mg"), "per_serving", "COLUMN=sodium_g"),
        (lambda recipes: unreadable(scaled(recipes, 1e-3, "sodium_mg")), "per_serving", "COLUMN=sodium_g"),
        (lambda recipes: scaled(recipes, 1e3, "protein_g"), "per_serving", "COLUMN=protein_mg"),
        (lambda recipes: scaled(recipes, 0.24, "calories"), "per_serving", "calories are too few"),
    ],
)
def test_labels_that_are_off_as_a_whole_are_named_with_the_remedy(change, basis, advice):
    with pytest.raises(RecipeError, match=advice):
        check_labels(as_records(change(RECIPES)), basis, "--train_file")


def test_the_run_stops_early_and_each_remedy_lets_it_go_on(refused, trained, few_recipes, tmp_path):
    recipes = [recipe | {"basis": None} for recipe in whole(few_recipes)]
    message = refused(recipes=recipes)
    assert "--basis per_recipe" in message and "--allow_unusual_labels" in message
    assert not (tmp_path / "model").exists()
    assert refused("--validation_file", write_jsonl(tmp_path / "v.jsonl", recipes)).startswith("--validation_file")
    divided = config_of(trained("--basis", "per_recipe", recipes=recipes))
    as_given = config_of(trained("--allow_unusual_labels", recipes=recipes, name="as given"))
    assert divided["basis"] == "per_serving"
    assert np.exp(as_given["channels"][0]["mean"] - divided["channels"][0]["mean"]) > 4


def masked_zeros(recipes):
    records = as_records(recipes)
    names = list(nutriment_columns(records))
    return {(recipes[row]["title"], names[place]) for place, row in false_zeros(records, "per_serving")}


def test_only_zeros_that_the_lines_contradict_are_false():
    def dish(title, lines, **labels):
        return {"title": title, "ingredients": lines, "servings": 2, "nutriments": dict.fromkeys(CORE, 0) | labels}

    dishes = [
        dish("Tea", ["500 ml water", "1 tea bag"]),
        dish("Syrup", ["100 g sugar", "100 ml water"], calories=195),
        dish("Omelette", ["4 eggs", "1 tsp salt"], calories=145),
        dish("Rice", ["150 g rice"]),
        dish("Stamppot", ["500 g aardappelen"]),
    ]
    blank = {(title, name) for title in ("Rice", "Stamppot") for name in CORE}
    assert masked_zeros([*load_starter(), *dishes]) == blank | {("Omelette", name) for name in CORE[1:]}


def test_zeros_that_stand_apart_are_false_in_any_language():
    recipes = unreadable(RECIPES[:20])
    labelled = [r | {"nutriments": {"fat_g": 20 * (n % 2), "cholesterol_mg": 0}} for n, r in enumerate(recipes)]
    assert masked_zeros(labelled) == {(recipe["title"], "fat_g") for recipe in recipes[::2]}


def test_false_zeros_train_and_score_like_missing_labels_and_are_listed(trained, few_recipes):
    def with_blanks(value):
        return [r | {"nutriments": dict.fromkeys(CORE, value)} if n % 3 else r for n, r in enumerate(few_recipes)]

    zeros, missing = trained(recipes=with_blanks(0)), trained(recipes=with_blanks(None), name="missing")
    assert_same_weights(zeros, missing)
    assert record_of(zeros)["figures"] == record_of(missing)["figures"]
    with open(zeros / "suspect_labels.csv", encoding="utf-8-sig") as file:
        listed = [row for row in csv.DictReader(file) if "not given" in row["reason"]]
    assert len(listed) == len(CORE) * sum(n % 3 > 0 for n in range(len(few_recipes)))

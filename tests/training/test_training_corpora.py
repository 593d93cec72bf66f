"""Corpora of every shape train, and give a model that predicts."""

import gzip
import json
import math
from types import SimpleNamespace

import pyarrow as pa
import pytest
from pyarrow import parquet
from runs import assert_same_weights, config_of, record_of
from tiny import write_jsonl

from recipe_hf.inference.loading import load_analyzer
from recipe_hf.training.arguments import RecipeTrainingArguments
from recipe_hf.training.building import grounding_weight
from recipe_hf.training.run import train


def predict(folder, recipe):
    (prediction,) = load_analyzer(folder).predict(recipe)
    numbers = (prediction[field].values() for field in ("nutriments", "tag_probabilities", "category_probabilities"))
    assert all(math.isfinite(number) for field in numbers for number in field)
    return prediction


@pytest.mark.parametrize(
    "absent",
    [
        ["tags"],
        ["servings", "category"],
        ["tags", "category", "nutriments"],
        ["title", "steps"],
        ["ingredients", "steps"],
    ],
    ids="+".join,
)
def test_a_corpus_trains_without(trained, few_recipes, absent):
    recipes = [{field: value for field, value in recipe.items() if field not in absent} for recipe in few_recipes]
    prediction = predict(trained(recipes=recipes), few_recipes[0])
    assert bool(prediction["tag_probabilities"]) == ("tags" not in absent)
    assert bool(prediction["category"]) == ("category" not in absent)
    assert bool(prediction["nutriments"]) == ("nutriments" not in absent)


def test_labels_that_validation_never_sees(trained, few_recipes, tmp_path):
    validation = write_jsonl(tmp_path / "bare.jsonl", [{"title": "Toast"}, {"title": "Tea"}])
    assert predict(trained("--validation_file", validation), few_recipes[0])["tag_probabilities"]


def test_usda_alone_teaches_nutriments(trained):
    folder = trained("--grounding_weight", "1", "--trainable_layers", "0", recipes=[{"ingredients": ["2 eggs"]}])
    assert predict(folder, {"ingredients": ["1 egg"]})["nutriments"]["calories"] > 0
    assert all(entry["grounding_loss"] > 0 for entry in record_of(folder)["history"])


@pytest.mark.parametrize("count", [1, 2, 5, 7])
def test_a_handful_of_recipes_train(trained, few_recipes, count):
    folder = trained("--gradient_accumulation_steps", "2", recipes=few_recipes[:count])
    assert predict(folder, few_recipes[-1])["nutriments"]["calories"] > 0


def test_a_per_100g_model_ignores_the_size_of_the_dish(trained, few_recipes):
    folder = trained("--allow_unusual_labels", recipes=[recipe | {"basis": "per_100g"} for recipe in few_recipes])
    small, large = (predict(folder, {"ingredients": [f"{n} g rice", f"{n} g oil"], "servings": 2}) for n in (50, 900))
    assert small["basis"] == "per_100g"
    assert small["nutriments"] == pytest.approx(large["nutriments"], rel=0.1)


def test_letter_case_does_not_make_another_label(trained, few_recipes, tmp_path):
    def labelled(recipes, spell):
        labels = {"category": spell("Stew"), "tags": [spell("Warm")], "nutriments": {spell("Umami_mg"): 3}}
        return [recipe | labels for recipe in recipes]

    results = []
    for spell in (str, str.upper):
        validation = write_jsonl(tmp_path / "validation.jsonl", labelled(few_recipes[:8], spell))
        recipes = labelled(few_recipes[8:9], str) + labelled(few_recipes[9:], spell)
        results.append(trained("--validation_file", validation, recipes=recipes, name=spell.__name__))
    config = config_of(results[1])
    assert [len(config[f"{kind}_names"]) for kind in ("category", "tag", "nutriment")] == [1, 1, 1]
    assert record_of(results[0])["figures"] == record_of(results[1])["figures"] != {}
    assert_same_weights(*results)


def test_every_container_of_the_same_records_is_the_same_run(run, trained, few_recipes, encoder_dir, tmp_path):
    folder = trained()
    (tmp_path / "r.json").write_text(json.dumps(few_recipes))
    parquet.write_table(pa.Table.from_pylist(few_recipes), tmp_path / "r.parquet")
    for path in (write_jsonl(tmp_path / "r.jsonl", few_recipes), tmp_path / "r.parquet"):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("r.json", "r.parquet", "r.jsonl.gz", "r.parquet.gz"):
        assert "Done already" in run("--train_file", tmp_path / name).output
    settings = {"model_name_or_path": str(encoder_dir), "max_steps": 2, "grounding_weight": 0}
    assert train(RecipeTrainingArguments(output_dir=str(folder), **settings), few_recipes) is None


def test_usda_counts_for_more_where_fewer_recipes_have_nutriments(model_dir):
    assert [grounding_weight(labelled, None) for labelled in (0, 1024, 32_768)] == [40, 20.3, 2.5]
    assert grounding_weight(400, SimpleNamespace(loss_weights={"grounding": 3.5})) == 3.5
    assert config_of(model_dir)["loss_weights"]["grounding"] == 0  # as its flag said

"""`predict` and `embed`, through the command line."""

import copy
import csv
import json

import numpy as np
import pytest
import torch
from tiny import write_jsonl

from recipe_hf.cli import main
from recipe_hf.inference.loading import load_analyzer, load_model
from recipe_hf.model import analyzer, kernels


def run(*words):
    return main([str(word) for word in words])


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def given(recipes):
    rows = [*recipes[:3], {"title": " "}, *recipes[3:], recipes[0]]
    return [{**recipe, "id": number} for number, recipe in enumerate(rows)]


@pytest.fixture
def file(given, tmp_path, monkeypatch):
    monkeypatch.setattr(analyzer, "RECIPES_PER_CHUNK", 4)
    return write_jsonl(tmp_path / "in.jsonl", given)


def test_rows_keep_their_order_and_an_empty_one_its_place(model_dir, given, file, tmp_path, capsys):
    assert run("predict", model_dir, file) == 0
    shown = capsys.readouterr()
    predictions = rows_of(shown.out)
    assert [prediction["id"] for prediction in predictions] == list(range(len(given)))
    assert predictions[3]["nutriments"] == {} and "no text" in predictions[3]["warnings"][0]
    assert len(shown.err.splitlines()) == 1 and "4 has no text" in shown.err

    assert run("predict", model_dir, file, "--output", tmp_path / "out.jsonl") == 0
    assert rows_of((tmp_path / "out.jsonl").read_text()) == predictions
    assert run("embed", model_dir, file, "--output", tmp_path / "out.npy") == 0
    embeddings, alone = np.load(tmp_path / "out.npy"), load_analyzer(model_dir)
    assert embeddings.dtype == np.float32 and not embeddings[3].any()
    for recipe, prediction, embedding in zip(given, predictions, embeddings, strict=True):
        alone.forget()
        np.testing.assert_allclose(embedding, alone.embed(recipe)[0], atol=1e-5)
        assert prediction["nutriments"] == pytest.approx(alone.predict(recipe)[0]["nutriments"], rel=1e-4, abs=2e-3)


def test_explanations_add_up(model_dir, recipes, tmp_path, capsys):
    with_heading = {"ingredients": ["For the dough:", "200 g flour", "For the glaze:", "2 tbsp sugar"]}
    given = [*recipes, with_heading, {"title": "Pancakes"}]
    assert run("predict", model_dir, write_jsonl(tmp_path / "in.jsonl", given), "--explain") == 0
    for recipe, prediction in zip(given, rows_of(capsys.readouterr().out), strict=True):
        assert [part["line"] for part in prediction["explanation"]] == recipe.get("ingredients", [None])
        assert prediction["nutriments"]["calories"] > 0
        for name, value in prediction["nutriments"].items():
            total = sum(part["nutriments"][name] for part in prediction["explanation"])
            assert total == pytest.approx(value, rel=1e-3, abs=0.01)


def test_a_spreadsheet_has_numbers_and_no_formulas(model_dir, recipes, tmp_path):
    given = [{**recipes[0], "id": "@SUM(A1)", "title": "=1+1"}, {"id": "empty"}]
    assert run("predict", model_dir, write_jsonl(tmp_path / "in.jsonl", given), "--output", tmp_path / "out.csv") == 0
    first, second = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (first["id"], first["title"]) == ("'@SUM(A1)", "'=1+1")
    expected = load_analyzer(model_dir).predict(given[0])[0]
    assert float(first["calories"]) == pytest.approx(expected["nutriments"]["calories"], rel=1e-4)
    assert (second["id"], second["calories"], first["category"]) == ("empty", "", expected["category"])


@pytest.mark.parametrize(("command", "name"), [("predict", "out.jsonl"), ("predict", "out.csv"), ("embed", "out.npy")])
def test_a_late_error_leaves_the_earlier_output(model_dir, file, tmp_path, capsys, command, name):
    file.write_text(file.read_text() + '{"title": "cut sho')
    (tmp_path / name).write_text("earlier")
    assert run(command, model_dir, file, "--output", tmp_path / name) == 1
    assert "in.jsonl" in capsys.readouterr().err.splitlines()[-1]
    assert (tmp_path / name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"in.jsonl", name}


def test_an_input_is_never_replaced(model_dir, file, tmp_path, capsys):
    before = file.read_bytes()
    (tmp_path / "link.npy").hardlink_to(file)
    for command, output in (("predict", file), ("embed", tmp_path / "link.npy")):
        assert run(command, model_dir, file, "--output", output) == 1
        assert "is an input" in capsys.readouterr().err
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    "words", [("predict", "out.txt"), ("predict", "out.csv", "--explain"), ("embed", "out.jsonl")], ids=str
)
def test_a_wrong_output_is_refused_before_the_model_is_opened(file, tmp_path, capsys, words):
    command, name, *flags = words
    assert run(command, tmp_path / "no-model", file, "--output", tmp_path / name, *flags) == 1
    assert "--output" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "name"), [("predict", "out.jsonl"), ("embed", "out.npy")])
def test_an_unrecognised_ingredients_column_is_pointed_out(model_dir, tmp_path, capsys, command, name):
    (tmp_path / "in.csv").write_text("title,Bits and bobs,servings\nToast,2 slices bread,plenty\n")
    words = (command, model_dir, tmp_path / "in.csv", "--output", tmp_path / name)
    assert run(*words) == 0
    shown = capsys.readouterr().err
    assert "1 row: no ingredients" in shown and "Bits and bobs" in shown and "no number of servings" in shown
    assert run(*words, "--columns", "Bits and bobs=ingredients") == 0
    assert "ingredients" not in capsys.readouterr().err.replace(str(tmp_path), "")


def test_packed_weights_follow_the_model(model_dir, recipes, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(kernels, "MIN_WEIGHTS", 1)
    model = load_model(model_dir)
    kept = model.analyzer()
    before = kept.embed(recipes)
    for weight in model.encoder.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    expected = model(**model.processor(recipes)).z_final.detach().numpy()
    assert np.abs(expected - before).max() > 1e-3
    np.testing.assert_allclose(kept.embed(recipes), expected, atol=1e-5)
    np.testing.assert_allclose(copy.deepcopy(kept).embed(recipes), expected, atol=1e-5)


def test_no_tag_or_category_denies_what_the_lines_hold(model_dir):
    model = load_model(model_dir)
    tags, categories = model.config.tag_names, model.config.category_names
    categories[0], tags[tags.index("vegan")] = "Vegetarian mains", "Plant-Based"
    with torch.no_grad():
        model.heads.tags.bias.fill_(50)
        model.heads.category.bias[0] = 50
    ham, fruit, bare = model.analyzer().predict(
        [{"ingredients": ["200 g ham", "50 g Parmesan"]}, {"ingredients": ["2 pears"]}, {"title": "Enchiladas"}]
    )
    claims = {"Plant-Based", "vegetarian", "dairy-free", "gluten-free", "contains-nuts", "pork"}
    assert claims & set(ham["tags"]) == {"gluten-free", "pork"} and "quick" in ham["tags"]
    assert claims & set(fruit["tags"]) == claims - {"contains-nuts", "pork"}
    assert claims & set(bare["tags"]) == {"contains-nuts", "pork"} and bare["diets"] == []
    assert [each["category"] == "Vegetarian mains" for each in (ham, fruit, bare)] == [False, True, False]
    assert ham["contains"]["dairy"] == {"verdict": "yes", "lines": ["50 g Parmesan"]}


def test_a_spreadsheet_has_the_verdicts(model_dir, tmp_path):
    file = write_jsonl(tmp_path / "in.jsonl", [{"ingredients": ["2 eggs", "1 cup milk", "pecans (optional)"]}])
    assert run("predict", model_dir, file, "--output", tmp_path / "out.csv") == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["contains"], row["may_contain"]) == ("dairy, egg", "nuts")
    assert row["diets"] == "vegetarian, pescatarian, gluten-free"

import numpy as np
import pytest
from tiny import QUICK, write_jsonl

from benchmarks import ablation, accuracy
from benchmarks.common import read_corpus
from benchmarks.peers import PlainFineTune, Targets, TfIdf
from recipe_hf.evaluation.figures import measure
from recipe_hf.model.records import RecipeError


def table_rows(printed):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines() if line.startswith("|")]
    return {row[0]: row[1:] for row in rows}


def test_the_peers_targets_round_trip_and_mask(train_file):
    recipes = read_corpus(train_file, 20)
    targets = Targets(recipes)
    metrics = measure(recipes, targets.decode(targets.encode(recipes) - np.repeat([0, 0.5, 0], targets.widths)))
    assert metrics["calories_mae"] < 0.01 and metrics["tags_f1"] == metrics["category_accuracy"] == 1
    assert np.isnan(targets.encode([recipes[0] | dict.fromkeys(["nutriments", "tags", "category"])])).all()


def test_tf_idf_learns_and_its_embeddings_keep_the_cosines(train_file):
    recipes, peer = read_corpus(train_file, 60), TfIdf()
    peer.fit(recipes)
    predictions, embeddings = peer.predict([*recipes, recipes[0]])
    assert measure(recipes, predictions[:-1])["category_accuracy"] > 0.9
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert embeddings[0] @ embeddings[-1] == pytest.approx(1, abs=1e-4) and embeddings[0] @ embeddings[1] < 0.9


def test_the_fine_tune_predicts_in_input_order_with_labels_missing(encoder_dir, train_file):
    recipes = [recipe | {"tags": None, "category": None} for recipe in read_corpus(train_file, 6)]
    peer = PlainFineTune(str(encoder_dir))
    peer.fit(recipes)
    alone = np.concatenate([peer.predict([recipe])[1] for recipe in recipes])
    np.testing.assert_allclose(peer.predict(recipes)[1], alone, atol=1e-4, equal_nan=False)


def test_accuracy_beside_all_peers(model_dir, encoder_dir, train_file, recipes, tmp_path, capsys):
    words = ["--train_file", train_file, "--model", model_dir, "--model_name_or_path", encoder_dir, "--recipes", 24]
    words = [*map(str, words), "--finetune_recipes", "8", "--test_files"]
    accuracy.main([*words, str(write_jsonl(tmp_path / "test.jsonl", recipes))])
    printed = capsys.readouterr().out
    rows = table_rows(printed)
    assert "for being in --train_file: 1 recipes" in printed
    assert [cell.split(",")[0] for cell in rows["Training"]] == ["given", "24 recipes", "24 recipes", "8 recipes", ""]
    ours, *others, without_servings = map(float, rows["Calories: mean absolute error (kcal)"])
    assert len(others) == 3 and without_servings != ours
    assert [bool(cell) for cell in rows["Calories: share inside the 90% interval"]] == [True, False, False, False, True]
    assert int(rows["Doubled"][0]) == len(recipes) - 1 and 0 < int(rows["Metric for US units"][0]) < len(recipes)
    with pytest.raises(RecipeError, match="two bases"):
        accuracy.main([*words, str(write_jsonl(tmp_path / "other.jsonl", [recipes[0] | {"basis": "per_100g"}]))])


def test_the_ablation_holds_out_near_duplicates_together(train_file):
    recipes = read_corpus(train_file)
    training, test = ablation.split([*recipes, *(recipe | {"title": f"My {recipe['title']}"} for recipe in recipes)])
    assert test and not {recipe["id"] for recipe in training} & {recipe["id"] for recipe in test}


def test_the_ablation_prints_the_chosen_rows(encoder_dir, train_file, capsys):
    words = ["--train_file", train_file, "--model_name_or_path", encoder_dir, "--recipes", 8, *QUICK]
    ablation.main([*map(str, words), "--max_steps", "1", "--rows", "frozen"])
    printed = capsys.readouterr()
    assert list(table_rows(printed.out)) == ["Row", "---", "frozen"] and float(table_rows(printed.out)["frozen"][0]) > 0
    assert "Stage 1" in printed.err and "Stage 2" not in printed.err

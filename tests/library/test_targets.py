"""Users' own targets, from the file to the export."""

import csv
import json

import pytest
import torch
from bs4 import BeautifulSoup
from tiny import train

from recipe_hf import RecipeError, RecipeModel, build_model, load_analyzer, load_recipes
from recipe_hf.cli import main
from recipe_hf.data.starter.corpus import load_starter

TARGETS = "cuisine=category,Total minutes=number,equipment=tags"


def rows_of(recipes):
    """The step decides every target."""
    for number, recipe in enumerate(recipes):
        is_baked = number % 2
        yield {
            "title": recipe["title"],
            "ingredients": "\n".join(recipe["ingredients"]),
            "steps": "Bake in the oven." if is_baked else "Chill in the fridge.",
            "servings": recipe["servings"],
            "Cuisine": "<i & hot" if is_baked else "Cold",
            "total_minutes": "" if number % 7 == 0 else (60 if is_baked else 10) + number % 3,
            "equipment": "Oven, tray" if is_baked else "fridge",
        }


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def unseen():
    return list(rows_of(load_starter()[1::16]))


@pytest.fixture(scope="module")
def folder(encoder_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("targets")
    file = write_csv(folder / "train.csv", list(rows_of(load_starter()[::2])))
    flags = ("--max_steps", "80", "--trainable_layers", "0", "--head_learning_rate", "0.01", "--save_strategy", "no")
    assert (
        train(encoder_dir, file, folder / "model", "--targets", TARGETS, "--target_weights", "Total minutes=20", *flags)
        == 0
    )
    return folder / "model"


def test_they_are_learned_calibrated_and_saved(folder, unseen):
    model = RecipeModel.from_pretrained(folder)
    assert model.config.category_names == [] and model.config.loss_weights["Total minutes"] == 20
    predictions = model.predict(unseen)
    for number, (row, predicted) in enumerate(zip(unseen, predictions, strict=True)):
        values, (low, high) = predicted["targets"], predicted["target_intervals"]["Total minutes"]
        assert (
            values["cuisine"] == row["Cuisine"] and predicted["target_probabilities"]["cuisine"][row["Cuisine"]] > 0.8
        )
        assert sorted(values["equipment"]) == row["equipment"].lower().split(", ")
        assert (values["Total minutes"] > 35) == number % 2 and low <= values["Total minutes"] <= high and low < high
    assert model.predict({})[0]["targets"] == {}


def test_a_number_is_neither_summed_nor_divided(folder, unseen):
    recipe = unseen[1] | {"ingredients": unseen[1]["ingredients"].split("\n")}
    rewrites = (
        recipe,
        recipe | {"servings": 4 * recipe["servings"]},
        recipe | {"ingredients": recipe["ingredients"] * 2},
    )
    usual, shared, doubled = RecipeModel.from_pretrained(folder).predict(rewrites)
    for other in (shared, doubled):
        assert other["targets"]["Total minutes"] == pytest.approx(usual["targets"]["Total minutes"], rel=0.25)


def test_their_losses_are_those_of_their_kinds(folder, unseen):
    model = RecipeModel.from_pretrained(folder)
    batch = model.processor(load_recipes(unseen, targets=TARGETS))
    outputs, labels, scale = model(**batch), batch["target_labels"], model.config.targets[1]
    stated = ~labels["Total minutes"].isnan()
    assert scale["floor"] is None and not stated.all()
    raw = model.heads(outputs.z_final)["Total minutes"][:, 0]
    expected = {
        "cuisine": torch.nn.functional.cross_entropy(outputs.targets["cuisine"], labels["cuisine"]),
        "equipment": torch.nn.functional.binary_cross_entropy_with_logits(
            outputs.targets["equipment"], labels["equipment"]
        ),
        "Total minutes": (raw - (labels["Total minutes"] - scale["mean"]) / scale["std"])[stated].square().mean(),
    }
    torch.testing.assert_close({name: outputs.losses[name] for name in expected}, expected)
    with pytest.raises(RecipeError, match="cuisine has the shape"):
        model(**batch | {"target_labels": {"cuisine": labels["cuisine"][:, None]}})


def test_they_are_evaluated_and_reported_beside_baselines(folder, unseen, tmp_path):
    file = write_csv(tmp_path / "test.csv", unseen)
    assert main(["evaluate", str(folder), str(file), f"--output={tmp_path}/m.json", f"--report={tmp_path}/r.html"]) == 0
    metrics = json.loads((tmp_path / "m.json").read_text())
    assert metrics["cuisine_accuracy"] == metrics["equipment_map"] == 1 and metrics["Total minutes_mae"] < 10
    for path, method in ((tmp_path / "r.html", "cross-validated"), (folder / "report.html", "fitted on 145")):
        page = BeautifulSoup(path.read_text(), "html.parser")
        table = {
            cells[0].text: [cell.text for cell in cells[1:]]
            for row in page.select("#metrics tr")
            if (cells := row.select("th, td"))
        }
        assert table["Metric"] == ["Model", "Constant", "TF-IDF"] and method in page.select_one("#metrics").text
        assert all(all(cells) for name, cells in table.items() if "loss" not in name.lower())
        _, constant, tfidf = map(float, table["Total minutes: mean absolute error"])
        assert constant > 20 and tfidf < constant
        assert [each.text for each in page.select("h2") if "Target" in each.text] == [
            f"Target: {name}" for name in ("cuisine", "Total minutes", "equipment")
        ]
        assert "<i & hot" in page.get_text()
    assert float(table["Loss: the weighted sum"][0]) > 0 and "Cuisine: loss" in table
    assert "| Total minutes |" in (folder / "README.md").read_text()


def test_they_reach_spreadsheets_and_exports(folder, unseen, tmp_path):
    file = write_csv(tmp_path / "test.csv", unseen)
    assert main(["export", str(folder), "--output", str(tmp_path / "onnx")]) == 0
    assert main(["predict", str(tmp_path / "onnx"), str(file), "--output", str(tmp_path / "out.csv")]) == 0
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as written:
        for row, predicted in zip(csv.DictReader(written), load_analyzer(folder).predict(unseen), strict=True):
            assert (row["cuisine"], row["equipment"].split(", ")) == (
                predicted["targets"]["cuisine"],
                predicted["targets"]["equipment"],
            )
            assert float(row["Total minutes"]) == pytest.approx(predicted["targets"]["Total minutes"], rel=1e-3)


def test_a_warm_start_keeps_them(folder, unseen):
    old, new = RecipeModel.from_pretrained(folder), build_model(folder, unseen, targets=TARGETS)
    before, after = (each(**each.processor(unseen)).targets for each in (old, new))
    torch.testing.assert_close(after["cuisine"], before["cuisine"], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(after["Total minutes"], before["Total minutes"], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    ("cells", "numbers"), [(["4,5", "-2", "n/a", " 1/2 "], [4.5, -2, None, 0.5]), ([True, 3], [1, 3])]
)
def test_numbers_as_people_type_them(cells, numbers):
    dataset = load_recipes([{"title": "Tea", "rating": cell} for cell in cells], targets={"rating": "number"})
    assert [row["targets"]["rating"] for row in dataset] == numbers


def test_a_long_tail_is_learned_on_a_log_scale(encoder_dir):
    rows = [{"title": "Tea", "minutes": minutes} for minutes in (0, 5, 5, 10, 10, 20, 600)]
    (target,) = build_model(encoder_dir, rows, targets="minutes=number").config.targets
    assert target["floor"] > 0 and target["range"] == [0, 600]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ("rating=number", r"recipe 2: column 'rating': '4 stars' is not a number"),
        ("rating=score", "category, number, tags"),
        ("rating", "Write it as"),
        ("servings=number", "Rename the column"),
        ("ratin=category", "no recipe has a label under 'ratin'"),
    ],
)
def test_what_cannot_be_a_target_is_named(encoder_dir, targets, message):
    with pytest.raises(RecipeError, match=message):
        build_model(
            encoder_dir, [{"title": "Tea", "rating": 3}, {"title": "Pie", "rating": "4 stars"}], targets=targets
        )

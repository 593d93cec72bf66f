import runpy
from pathlib import Path

import pytest

from recipe_hf.data.usda.lessons import load_lessons
from recipe_hf.data.usda.table import Food, Portion, cooks_wording, load_foods, load_ingredients, read_foods
from recipe_hf.model.amounts import Kind, read_line

SCRIPT = Path(__file__).parents[1] / "scripts" / "derive_usda.py"


@pytest.fixture(scope="module")
def examples():
    return {example.text: example for example in load_lessons()}


def test_the_table_holds_all_of_release_28():
    foods = load_foods()
    assert len(foods) == 8789
    butter = foods["01001"]
    assert (butter.description, butter.nutriments["calories"]) == ("Butter, salted", 717)
    assert butter.nutriments["salt_g"] == pytest.approx(643 * 2.5 / 1000)
    assert Portion("cup", 227) in butter.portions


def test_the_script_derives_a_table_from_files_in_usdas_format(tmp_path):
    files = {
        "FD_GROUP": "~0900~^~Fruits~\r\n",
        "FOOD_DES": "~09001~^~0900~^~Purée, raw~^~PUREE~^~~^~~^~Y~^~Seeds~^20^~~\r\n",
        "NUT_DATA": "~09001~^~208~^32^0\r\n~09001~^~255~^91.4^0\r\n~09001~^~204~^^0\r\n",
        "WEIGHT": "~09001~^1^0.5^~cup~^49^^\r\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_bytes(text.encode("cp1252"))
    script = runpy.run_path(str(SCRIPT))
    script["write_table"](script["derive_foods"](tmp_path), tmp_path / "foods.gz")
    expected = Food("09001", "Purée, raw", "Fruits", 0.2, {"calories": 32}, [Portion("cup", 98)])
    assert read_foods(tmp_path / "foods.gz") == {"09001": expected}


def test_the_script_names_a_missing_file(tmp_path):
    with pytest.raises(SystemExit, match="FD_GROUP"):
        runpy.run_path(str(SCRIPT))["derive_foods"](tmp_path)


@pytest.mark.parametrize(
    ("description", "wording"),
    [("Cheese, cheddar", "cheddar cheese"), ("Spices, cumin seed", "cumin seed"), ("KRAFT, Cheese spread", None)],
)
def test_a_description_is_put_in_a_cooks_order(description, wording):
    assert cooks_wording(Food("0", description, "Test", 0, {}, [])) == wording


@pytest.mark.parametrize(
    ("line", "grams", "calories"),
    [
        ("1 cup all-purpose flour", 125, 455),
        ("1 cup cooked jasmine rice", 165, 215),
        ("125 g maida", 125, 455),
        ("1 cup packed brown sugar", 220, 836),
        ("2 tablespoons olive oil", 27, 239),
        ("1 stick butter, softened", 113, 813),
        ("2 eggs", 100, 143),
        ("1 onion, chopped", 110, 44),
        ("3 cloves garlic, minced", 9, 13.4),
        ("1 courgette", 196, 33),
        ("1 pepper", 119, 24),
        ("1 tsp pepper", 2.3, 5.8),
        ("juice of 1 lemon", 48, 10.6),
        ("1 tin coconut milk", 400, 788),
        ("1 cup rice", 185, 675),
        ("1 cup cooked rice", 158, 205),
        ("1 litre oil for frying", 921, 814),  # a tenth of it is eaten
    ],
)
def test_an_example_gives_the_weight_and_calories_of_a_line(examples, line, grams, calories):
    text, amount, kind, _ = read_line(line)
    example = examples[text]
    weight = amount * {Kind.MASS: 1, Kind.VOLUME: example.grams_per_ml, Kind.COUNT: example.grams_per_piece}[kind]
    assert weight == pytest.approx(grams, rel=0.03)
    assert weight * example.nutriments["calories"] / 100 == pytest.approx(calories, rel=0.03)


def test_examples_are_distinct_and_few_enough_to_encode_quickly(examples):
    assert 10_000 < len(load_lessons()) == len(examples) <= 16_500


def test_every_example_is_physically_possible(examples):
    for text, nutriments, grams_per_ml, grams_per_piece, weight in examples.values():
        assert text and weight > 0
        assert 0 <= nutriments["calories"] <= 902, text
        assert sum(nutriments[name] for name in ("protein_g", "fat_g", "carbs_g")) <= 102, text
        assert grams_per_ml is None or 0.01 < grams_per_ml < 1.8, text
        assert grams_per_piece is None or 0 < grams_per_piece < 10_000, text


def test_every_food_that_is_poured_or_spooned_has_a_density():
    spooned = [food for food in load_ingredients() if food.form in ("liquid", "sauce", "oil", "fat", "spice", "powder")]
    assert spooned
    assert [food.names[0] for food in spooned if food.grams_per_ml is None] == []

"""Values and lists as people type them."""

import pytest
from reading_samples import read, read_one, summary_of

from recipe_hf.model.records import RecipeError


@pytest.mark.parametrize(
    ("column", "typed", "expected"),
    [
        ("Calories", "1,234 kcal", {"calories": 1234}),
        ("Calories", "1046 kJ", {"calories": 250}),
        ("Energy", "1,050 kJ/251 kcal", {"calories": 251}),
        ("Energy (kJ)", 1046, {"calories": 250}),
        ("kcal", "200-300", {"calories": 250}),
        ("kcal", "１２３．５", {"calories": 123.5}),
        ("Total Fat", "12,5 g", {"fat_g": 12.5}),
        ("fat", "&lt;1g", {"fat_g": 0.5}),
        ("fat", "1½ g 2%", {"fat_g": 1.5}),
        ("fat", "0", {"fat_g": 0}),
        ("sodium_mg", "0.4 g", {"sodium_mg": 400}),
        ("carbs", "34g (of which sugars 21g)", {"carbs_g": 34, "sugar_g": 21}),
        ("nutrition", "Calories: 250\nSaturated fat: 3 g", {"calories": 250, "saturated_fat_g": 3}),
        ("nutrition", "Per serving: 250 calories; 12 g fat", {"calories": 250, "fat_g": 12}),
        ("nutrition", "250 calories 12g fat 3g protein", {"calories": 250, "fat_g": 12, "protein_g": 3}),
        ("nutrition", "{'calories': nan, 'fat': 3}", {"fat_g": 3}),
        ("nutriments", {"energy": "1046 kJ", "score": -2}, {"calories": 250, "score": -2}),
        *(("fat", empty, None) for empty in ("", " ", "n/a", "NaN", "-", None, float("nan"))),
    ],
)
def test_values(column, typed, expected):
    recipe, problems = read_one(**{column: typed})
    assert (recipe["nutriments"], problems) == (expected, [])


@pytest.mark.parametrize(
    "typed", ["12%", "lots", "12 kcal", "2 cups", "12 / 14", "1.2.3", "1e999", -1, True, "#DIV/0!"]
)
def test_a_value_that_says_no_amount_is_unknown_and_reported(typed):
    for cells in ({"fat": typed}, {"nutriments": {"fat_g": typed}}):
        recipe, problems = read_one(**cells)
        assert recipe["nutriments"] is None and len(problems) == 1


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Serves 4-6", 5),
        ("12 muffins", 12),
        ("['4', '4 servings']", 4),
        (["2", "2 cups"], None),
        ({"@type": "QuantitativeValue", "value": 4}, 4),
        ({"value": 500, "unitText": "g"}, None),
        ("04/06/2024", None),
        (0, None),
    ],
)
def test_servings(typed, expected):
    recipe, problems = read_one(servings=typed)
    assert (recipe["servings"], len(problems)) == (expected, expected is None)


@pytest.mark.parametrize(
    "typed",
    [
        '["2 eggs, beaten", "1 cup milk"]',
        "['2 eggs, beaten' '1 cup milk']",
        'c("2 eggs, beaten", NA, "1 cup milk")',
        '{"2 eggs, beaten","1 cup milk"}',
        "- 2 eggs, beaten\r\n\r\n- 1 cup milk",
        "2 eggs, beaten\\n1 cup milk",
        "2 eggs, beaten | 1 cup milk",
        "2 eggs, beaten; 1 cup milk",
        "2 eggs, beaten, 1 cup milk",
        "<ul><li>2&nbsp;eggs, <b>beaten</b></li><li>1 cup milk</li></ul>",
        ["2 eggs, beaten\n1 cup milk"],
        [["2 eggs, beaten"], ["1 cup milk"]],
        [[2, "", "eggs, beaten"], ["1", "cup", "milk"]],
        [{"qty": 2, "name": "eggs", "note": "beaten"}, {"name": "milk", "amount": {"value": 1, "unit": "cup"}}],
    ],
)
def test_lists(typed):
    assert read_one(ingredients=typed)[0]["ingredients"] == ["2 eggs, beaten", "1 cup milk"]


def test_splitting_at_commas_is_reported_and_can_be_overruled():
    assert len(read_one(ingredients="2 eggs, milk")[1]) == 1
    assert read_one(ingredients="1,5 l milk (whole, cold)")[1] == []
    assert read({"ingredients": "2 eggs, milk"}, list_separator=",")[0]["ingredients"] == ["2 eggs", "milk"]


def test_literals_are_not_evaluated(tmp_path):
    with pytest.raises(RecipeError, match="begins as a list"):
        read_one(steps=f"['a', open({str(tmp_path / 'made')!r}, 'w')]")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Vegan, vegan ,VEGAN", ["vegan"]),
        ('{"one pot",vegan}', ["one pot", "vegan"]),
        ([], []),
        ("[]", []),
        ("character(0)", []),
        ("", None),
    ],
)
def test_tags(typed, expected):
    assert read_one(tags=typed)[0]["tags"] == expected


def test_a_category_keeps_its_first_spelling():
    recipes = read([{"title": "Pie", "category": name} for name in ("Main dish", "MAIN  DISH ", "main dish")])
    assert {recipe["category"] for recipe in recipes} == {"Main dish"}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Mac &amp;amp; cheese&#39;s <em>pie</em>", "Mac & cheese's pie"),
        ("Salt&nothing; <optional> <1g", "Salt&nothing; <optional> <1g"),
        ("\x1b[32mPie\x1b[0m\u200b", "Pie"),
        ("Nan", "Nan"),
        ("nan", None),
    ],
)
def test_text(typed, expected):
    assert read_one(title=typed)[0]["title"] == expected


@pytest.mark.parametrize(
    ("item", "line"),
    [
        ({"qty": "200", "measure": "g", "item": "flour"}, "200 g flour"),
        ({"name": "flour", "grams": 200}, "200 g flour"),
        ({"ingredientName": "milk", "Volume (ml)": 200}, "200 ml milk"),
        ({"name": "flour", "weight": 200, "unitOfMeasure": "g"}, "200 g flour"),
        ({"name": "flour", "quantity": 2, "uom": "cups", "id": 7}, "2 cups flour"),
        ({"food": {"name": "flour"}, "amount": 2, "unit_name": "cups"}, "2 cups flour"),
        ({"ingredient": "flour", "measurement": "2 cups"}, "2 cups flour"),
        ({"Number": "3", "Ingredient": "eggs", "size": "large"}, "3 large eggs"),
        ({"name": "eggs", "quantity": 2, "weight_g": 100}, "2 eggs (100 g)"),
        ({"name": "tomatoes", "count": 2, "measure": "400 g"}, "2 (400 g) tomatoes"),
        (
            {"name": "nuts", "amount": "50 g", "description": "chopped", "optional": True},
            "50 g nuts, chopped (optional)",
        ),
        ({"text": "flour", "quantity": "200", "unit": "g"}, "200 g flour"),
        ({"text": "2 cups flour", "quantity": 2, "measure": "cup", "food": "flour", "weight": 250}, "2 cups flour"),
        ({"flour": {"amount": 200, "unit": "g"}}, "200 g flour"),
        ({"flour": [200, "g"]}, "200 g flour"),
        ({"ingredient1": "200 g flour"}, "200 g flour"),
        (["flour", "200 g"], "200 g flour"),
    ],
)
def test_an_ingredient_in_parts(item, line):
    recipe, problems = read_one(ingredients=[item])
    assert (recipe["ingredients"], problems) == ([line], [])


@pytest.mark.parametrize("key", ["hoeveelheid", "weight", "brand"])
def test_a_part_that_is_not_read_is_reported(key):
    assert f"not read recipe 1: '{key}'" in summary_of({"ingredients": [{"name": "flour", key: 200}]})


@pytest.mark.parametrize(
    "steps",
    [
        [{"step1": "Whisk."}, {"Step 2": "Fry."}],
        {"step_1": "Whisk.", "step_2": "Fry."},
        [{"number": 1, "step": "Whisk."}, {"step": "2", "name": "Cook", "description": "Fry."}],
        [[1, "Whisk."], [2, "Fry."]],
    ],
)
def test_numbered_steps(steps):
    assert read_one(steps=steps)[0]["steps"] == ["Whisk.", "Fry."]


def test_parts_under_unknown_names_are_kept_in_one_line_and_reported():
    recipe, problems = read_one(ingredients=[{"naam": "bloem", "aantal": 200, "eenheid": "g"}])
    assert recipe["ingredients"] == ["200 g bloem"] and len(problems) == 1

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_amounts import SEEDED, lines_run

from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.model.pasted import read_pasted

PANCAKES = {
    "title": "Pancakes",
    "ingredients": ["2 eggs", "1 cup milk", "salt"],
    "steps": ["Whisk everything together.", "Fry in a hot pan."],
    "servings": 4,
}
LAYOUTS = {
    "plain": "Pancakes\nServes 4\n\n2 eggs\n1 cup milk\nsalt\n\nWhisk everything together.\nFry in a hot pan.",
    "markdown": "# Pancakes (serves 4)\n\n## Ingredients\n- [ ] **2** eggs\n- 1 cup [milk](milk.md)\n* salt\n\n"
    "## Method\n1. Whisk everything\n   together.\n2. Fry in a hot pan.",
    "recipe card": "\ufeffPancakes\r\nServings: 4 | Calories: 210kcal\r\nINGREDIENTS\r\n▢ 2 eggs\r\n▢1 cup milk\r\n"
    "▢ salt\r\nINSTRUCTIONS\r\nStep 1\r\nWhisk everything together.\r\nStep 2\r\nFry in a hot pan.\r\n"
    "Nutrition\r\nProtein: 9 g\r\nFat: 7 g",
    "front matter": "---\ntitle: Pancakes\nservings: 4\ntags:\n  - sweet\ncalories: 210\n---\n"
    "- 2 eggs\n- 1 cup milk\n- salt\n\n1. Whisk everything together.\n2. Fry in a hot pan.\n\n#breakfast #easy",
}


def stated(recipe):
    return {field: value for field, value in recipe.items() if value}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_recipe_and_no_labels(text):
    assert stated(read_pasted(text)) == PANCAKES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ("tomato soup", {"title": "tomato soup"}),
        ("3 Bean Chili\n1 onion", {"title": "3 Bean Chili", "ingredients": ["1 onion"]}),
        ("2 eggs\n1 cup milk", {"ingredients": ["2 eggs", "1 cup milk"]}),
        ("2 eggs, beaten, 1 cup milk", {"ingredients": ["2 eggs, beaten", "1 cup milk"]}),
        ("Ingredients: eggs, milk\nMethod: Whisk.", {"ingredients": ["eggs", "milk"], "steps": ["Whisk."]}),
    ],
)
def test_part_of_a_recipe_is_read_as_that_part(text, expected):
    assert stated(read_pasted(text)) == expected


@pytest.mark.parametrize(
    "statement",
    [
        "- 🍽️ Servings: 4",
        "- :fork_and_knife: **Serves** – 4",
        "⏲️ Prep time: 5 min 🍽 Serves 4",
        "Number of servings: ~4",
        "Servings: 🍽 4",
        "*Serves:* 4",
        "## Servings\n\n4",
        "> [!info]\n> Yield: 4 bowls 🥣",
        "| | |\n|---|---|\n| Servings | 4 |",
    ],
)
def test_servings_however_they_are_decorated(statement):
    recipe = read_pasted(f"# Soup\n\n{statement}\n\n## Ingredients\n- 1 leek")
    assert (recipe["servings"], recipe["ingredients"]) == (4, ["1 leek"])
    assert not any("4" in step for step in recipe["steps"])


@pytest.mark.parametrize("header", ["| Amount | Food |", "| Amount | For the soup |", "| | |", "| Hoeveel | Wat |"])
def test_the_header_of_a_table_is_no_ingredient(header):
    recipe = read_pasted(f"# Soup\n## Ingredients\n{header}\n|---|---|\n| 1 kg | leeks |\n| 2 | eggs |")
    assert recipe["ingredients"] == ["1 kg leeks", "2 eggs"]


def test_a_row_of_totals_is_no_ingredient():
    table = "| Food | Amount |\n|-|-|\n| leeks | 1 kg |\n| **Total** | 1 kg |"
    assert read_pasted(f"# Soup\n{table}")["ingredients"] == ["1 kg leeks"]


def test_a_subheading_stays_a_heading():
    recipe = read_pasted("# Tart\n## Ingredients\n### Lemon curd\n- 3 lemons\n## Method\n1. Bake.")
    assert recipe["ingredients"] == ["Lemon curd:", "3 lemons"]


@pytest.mark.parametrize(
    "label", ["320 kcal", "320 calories per serving", "Serves 4 | 320 kcal", "1,340 kJ / 320 kcal"]
)
def test_calories_that_lead_a_line_are_a_label_unless_a_food_follows(label):
    recipe = read_pasted(f"Toast\n{label}\n2 eggs\n100 cal pita\nBoil the eggs well.")
    assert (recipe["ingredients"], recipe["steps"]) == (["2 eggs", "100 cal pita"], ["Boil the eggs well."])


def test_reads_back_the_starter_recipes_under_any_headings_and_markers():
    rng = random.Random(0)
    for recipe in load_starter():
        mark, bullet = rng.choice(["", "## "]), rng.choice(["", "- ", "* ", "• ", "▢ "])
        number = rng.choice(["{}. ", "{}) ", "Step {}: "])
        rows = [
            recipe["title"],
            rng.choice(["Serves {:g}", "Servings: {:g}", "{:g} servings"]).format(recipe["servings"]),
            mark + rng.choice(["Ingredients", "INGREDIENTS:", "You will need"]),
            *(bullet + line for line in recipe["ingredients"]),
            mark + rng.choice(["Method", "Directions:", "Instructions"]),
            *(number.format(index) + step for index, step in enumerate(recipe["steps"], 1)),
        ]
        read = read_pasted(rng.choice(["\n", "\r\n", "\n\n"]).join(rows))
        assert stated(read) == {field: recipe[field] for field in PANCAKES}


ROWS = st.sampled_from([row for text in LAYOUTS.values() for row in text.splitlines()] + ["#", "-", "1.", "|", "**"])


@SEEDED
@given(st.lists(ROWS | st.text(max_size=12), max_size=12).map("\n".join))
def test_any_text_gives_a_recipe_without_labels_or_blank_items(text):
    recipe = read_pasted(text)
    assert all(item.strip() for item in recipe["ingredients"] + recipe["steps"])
    assert (recipe["nutriments"], recipe["tags"], recipe["category"]) == (None, None, None)


@pytest.mark.parametrize("piece", ["2 eggs\n", "Stir it well.\n", "Ingredients\n", "  and so on\n", "---\n", "a | "])
def test_work_grows_linearly_with_length(piece):
    short, long = (lines_run(read_pasted, f"Soup\n- water\n{piece * repeats}") for repeats in (50, 400))
    assert long < 9 * short

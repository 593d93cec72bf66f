"""Nutriments for the whole recipe come out per serving."""

import pytest
from reading_samples import read, read_one

from recipe_hf.model.records import RecipeError

SERVING = {"calories": 300, "protein_g": 5}


@pytest.mark.parametrize(
    "cells",
    [
        {"Total calories": 1200, "Calories per serving": 300, "Total protein": 20},
        {"Total calories": 9999, "kcal/portion": 300, "Protein": 5},
        {"Total calories": 1200, "Calories per serving": "", "Total protein": 20},
        {"Total calories": 9999, "Calories": 300, "Protein": 5},
        {"Calories": 9999, "Calories per serving": 300, "Protein": 99, "Protein per person (g)": 5},
        {"Total kcal": 1200, "Protein total (g)": 20},
        {"Calories (whole recipe)": 1200, "Protein per recipe": 20},
        {"Recipe calories": 1200, "Whole batch protein": "20 g"},
        {"calories": "1,200 kcal (whole recipe)", "protein": "20 g in total"},
        {"calories": "1200 total", "protein": "Whole recipe: 20g"},
        {"calories": "9999 total (300 per serving)", "protein": "5 g per serving / 99 g per recipe"},
        {"calories": 1200, "protein": 20, "basis": "whole recipe"},
        {"nutriments": {"calories": 1200, "protein_g": 20}, "basis": "per_recipe"},
        {"nutriments": {"calories": 1200, "protein_g": 20}, "basis": "Total"},
        {"nutrition": "Whole recipe: Calories 1200, Protein 20g"},
        {"nutrition": "Total: 1200 kcal, 20 g protein"},
        {"nutrition": "Calories 1200, Protein 20g (for the entire dish)"},
        {"nutrition": "Per recipe: 9999 kcal, 20 g protein. Per serving: 300 kcal"},
        {"nutrition": "Calories (whole recipe): 1200; Protein per serving: 5 g"},
        {"nutrition": "For all 4 servings: 1200 kcal, 20 g protein"},
        {"nutrition": "Totals for all 4 servings: Calories 1200, Protein 20g"},
        {"nutrition": "1200 kcal and 20 g protein in total"},
        {"kcal": 9999, "kcal pp": 300, "Protein pp": 5},
        {"nutrition": ["Whole recipe", "1200 kcal", "20 g protein"]},
        {"nutrition": {"servingSize": "1 recipe", "calories": 1200, "protein": 20}},
        {"nutrition": {"per": "recipe", "calories": 1200, "protein": 20}},
        {"nutrition": {"total": {"calories": 9999, "protein": 20}, "per_serving": {"calories": 300}}},
        {"Nutrition (whole recipe)": "1200 kcal, 20 g protein"},
        {"Total nutrition": {"calories": 9999}, "Nutrition per serving": SERVING},
    ],
)
def test_what_says_that_it_is_for_the_whole_recipe_is_divided(cells):
    recipe, problems = read_one(servings=4, **cells)
    assert (recipe["nutriments"], recipe["basis"], problems) == (SERVING, "per_serving", [])


@pytest.mark.parametrize(
    "cells",
    [
        {"Calories": 300, "Total Fat": 9, "Protein": 5},
        {"Total Calories": 300, "Total Fat": 9, "Protein": 5},
        {"nutrition": "300 calories; 9 g total fat; 5 g protein"},
        {"nutrition": "Calories 300, Total Fat 9g, Protein 5g"},
    ],
)
def test_the_total_fat_of_a_food_label_is_per_serving(cells):
    assert read_one(servings=4, **cells)[0]["nutriments"] == SERVING | {"fat_g": 9}


@pytest.mark.parametrize(
    "cells",
    [
        {"calories": 1200, "protein": 20},
        {"Total calories": 1200, "protein": 20},
        {"Calories per serving": 300, "protein": 20},
        {"nutriments": {"calories": 1200, "protein_g": 20}, "basis": "per_serving"},
    ],
)
def test_the_flag_divides_what_does_not_say(cells):
    (recipe,) = read({"title": "Pie", "servings": 4} | cells, basis="per_recipe")
    assert (recipe["nutriments"], recipe["basis"]) == (SERVING, "per_serving")


def test_a_total_that_could_be_either_needs_the_flag():
    row = {"title": "Pie", "servings": 4, "Total calories": 300, "Protein": 5}
    with pytest.raises(RecipeError, match="--basis per_serving or --basis per_recipe"):
        read(row)
    assert read(row, basis="per_serving")[0]["nutriments"] == SERVING


@pytest.mark.parametrize(
    ("cells", "expected", "problem"),
    [
        ({"Calories per recipe": 1200}, None, "no servings"),
        ({"servings": 4, "Calories per recipe": 1200, "Protein": 20}, {"calories": 300}, "--basis"),
        ({"servings": 4, "Calories": 1200, "Protein": 20, "Calories per serving": 300}, {"calories": 300}, "--basis"),
    ],
)
def test_what_cannot_be_put_per_serving_is_unknown_and_reported(cells, expected, problem):
    recipe, (reported,) = read_one(**cells)
    assert recipe["nutriments"] == expected and problem in reported

"""The starter corpus is model-labelled, so its labels are checked against USDA's descriptions of its foods."""

import re
from collections import Counter

import pytest

from recipe_hf.data.starter.corpus import (
    NUTRIMENTS,
    SAMPLE_RECIPE,
    Ingredient,
    load_starter,
    nutriments_per_serving,
    read_starter,
)
from recipe_hf.data.usda.table import Food
from recipe_hf.model.records import Recipe

TAGS = {
    *("vegetarian", "vegan", "gluten-free", "dairy-free", "contains-nuts", "contains-egg"),
    *("poultry", "beef", "pork", "seafood", "legumes", "pasta", "rice", "chocolate", "fruit", "spicy"),
    *("baked", "stovetop", "grilled", "slow-cooker", "no-cook", "quick"),
    *("italian", "mexican", "asian", "indian", "mediterranean"),
}
MEAT = (
    r"(beef|pork|lamb|chicken|turkey|ground turkey|ham|sausage|kielbasa|salami|pepperoni|chorizo|lard)\b"
    r"|fish|crustaceans|mollusks|gelatin|candies, marshmallows|sauce, (fish|oyster|worcestershire)"
    r"|soup, .*(chicken|beef|fish)"
)
DAIRY = r"butter,|butter oil|cheese|cream,|milk,|yogurt|ice cream|soup, cream of"
EGG = r"egg,|noodles, egg|salad dressing, mayonnaise"
GLUTEN = r"wheat flour|bread|pasta, dry|noodles, egg|barley|bulgur|couscous|rolls|crackers|soy sauce .*wheat"
NUTS = r"nuts, (?!coconut)|peanuts|peanut butter"


@pytest.fixture(scope="module")
def recipes() -> list[Recipe]:
    return load_starter()


def titles_using(pattern: str) -> set[str | None]:
    return {
        recipe["title"]
        for recipe, ingredients in read_starter()
        if any(re.match(pattern, item.food.description, re.IGNORECASE) for item in ingredients)
    }


def titles_tagged(recipes: list[Recipe], tag: str) -> set[str | None]:
    return {recipe["title"] for recipe in recipes if tag in recipe["tags"]}


def test_there_are_enough_recipes_to_train_on(recipes: list[Recipe]) -> None:
    assert len(recipes) >= 300


def test_titles_and_ids_are_distinct_and_the_sample_is_new(recipes: list[Recipe]) -> None:
    titles = Counter(recipe["title"].casefold() for recipe in [*recipes, SAMPLE_RECIPE])
    assert [title for title, count in titles.items() if count > 1] == []
    assert len({recipe["id"] for recipe in recipes}) == len(recipes)


def test_every_recipe_is_complete(recipes: list[Recipe]) -> None:
    for recipe in recipes:
        assert recipe["id"].startswith(f"starter-{recipe['category']}-")
        assert recipe["ingredients"] and recipe["steps"] and recipe["servings"] >= 1, recipe["title"]
        assert recipe["basis"] == "per_serving"
        assert set(recipe["tags"]) <= TAGS, recipe["title"]


def test_nutriments_match_a_sum_worked_from_usda_figures(recipes: list[Recipe]) -> None:
    # 408 g of corn, 41 g of mayonnaise, 60 g of cotija, 2.7 g of chili powder and 20 g of lime juice, for four.
    elote = next(recipe for recipe in recipes if recipe["title"] == "Elote")
    calories = 4.08 * 86 + 0.41 * 680 + 0.6 * 366 + 0.027 * 282 + 0.2 * 25
    protein = 4.08 * 3.27 + 0.41 * 0.96 + 0.6 * 20 + 0.027 * 13.46 + 0.2 * 0.42
    assert elote["nutriments"]["calories"] == pytest.approx(calories / 4, abs=0.01)
    assert elote["nutriments"]["protein_g"] == pytest.approx(protein / 4, abs=0.01)
    assert set(elote["nutriments"]) == set(NUTRIMENTS)


@pytest.mark.parametrize(
    ("grams", "expected"), [(4, {"calories": 50, "sugar_g": 4.8}), (6, {"calories": 50})], ids=["minor", "major"]
)
def test_a_nutriment_is_unknown_when_a_major_food_lacks_it(grams: float, expected: dict[str, float]) -> None:
    complete = Food("00001", "Complete", "Test", 0, {"calories": 100, "sugar_g": 10}, [])
    partial = complete._replace(nutriments={"calories": 100})
    ingredients = [Ingredient("a", complete, 100 - grams), Ingredient("b", partial, grams)]
    assert nutriments_per_serving(ingredients, servings=2) == expected


def test_calories_are_plausible(recipes: list[Recipe]) -> None:
    for recipe in recipes:
        low = 150 if recipe["category"] == "main" else 0
        assert low <= recipe["nutriments"]["calories"] <= 1200, recipe["title"]


@pytest.mark.parametrize(
    ("tag", "foods"),
    [("vegetarian", MEAT), ("vegan", "honey"), ("dairy-free", DAIRY), ("gluten-free", GLUTEN)],
    ids=["vegetarian", "vegan", "dairy-free", "gluten-free"],
)
def test_diets_exclude_their_foods(recipes: list[Recipe], tag: str, foods: str) -> None:
    assert titles_using(foods)
    assert not titles_using(foods) & titles_tagged(recipes, tag)


@pytest.mark.parametrize(("tag", "foods"), [("contains-egg", EGG), ("contains-nuts", NUTS)], ids=["egg", "nuts"])
def test_allergens_are_tagged(recipes: list[Recipe], tag: str, foods: str) -> None:
    assert titles_using(foods)
    assert not titles_using(foods) - titles_tagged(recipes, tag)


def test_diet_tags_agree_with_each_other(recipes: list[Recipe]) -> None:
    for recipe in recipes:
        tags = set(recipe["tags"])
        if "vegan" in tags:
            assert {"vegetarian", "dairy-free"} <= tags and "contains-egg" not in tags, recipe["title"]
        if "vegetarian" in tags:
            assert not tags & {"poultry", "beef", "pork", "seafood"}, recipe["title"]

"""The code that ships with a model reads a dict as the commands read a row, or refuses it."""

import random
from contextlib import suppress

import numpy as np
import pytest
from reading_samples import read
from test_reading_properties import noise

from recipe_hf.model.batching import serialize
from recipe_hf.model.records import RecipeError

STEW = {
    "title": "Carrot stew",
    "ingredients": ["1 kg carrots", "2 onions, sliced", "100 g butter"],
    "steps": ["Fry.", "Simmer."],
    "servings": 6,
}


@pytest.mark.parametrize(
    ("field", "key", "value"),
    [
        ("ingredients", "ingredients", "1 kg carrots, 2 onions, sliced, 100 g butter"),
        ("ingredients", "Ingredients", "1 kg carrots; 2 onions, sliced; 100 g butter"),
        ("ingredients", "recipeIngredient", "['1 kg carrots', '2 onions, sliced', '100 g butter']"),
        ("ingredients", "Ingredient list", "<li>1 kg carrots</li><li>2 onions, sliced</li><li>100&nbsp;g butter</li>"),
        ("ingredients", "ingredients", ["1 kg carrots\n2 onions, sliced\n100 g butter"]),
        ("ingredients", "ingredients", np.array(STEW["ingredients"])),
        ("ingredients", "ingredients", "1 kg carrots • 2 onions, sliced • 100 g butter"),
        ("servings", "How many does it serve?", 6),
        ("steps", "instructions", "Fry. | Simmer."),
        ("steps", "directions", 'c("Fry.", "Simmer.")'),
        ("title", "name", "Carrot <b>stew</b>"),
        ("servings", "serves", "6"),
        ("servings", "yield", "['6', '6 bowls']"),
        ("servings", "No. of servings", np.int64(6)),
    ],
)
def test_other_names_and_forms_give_the_same_input(field, key, value):
    recipe = {name: STEW[name] for name in STEW if name != field} | {key: value}
    assert serialize(recipe) == serialize(read(recipe)[0]) == serialize(STEW)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"ingredients": [{"name": "leeks", "qty": 2}]}, "`ingredients`: holds dict.*read_recipes"),
        ({"steps": "[{'text': 'Fry.'}]"}, "`steps`: holds dict"),
        ({"ingredients": "['1 leek', 'sal"}, "cut short"),
        ({"title": "Soup", "Ingredient 1": "leeks"}, "`Ingredient 1`, but no `ingredients`"),
        ({"Ingredient": "leeks", "Ingredient 2": "milk"}, "`Ingredient 2`"),
        ({"title": "Soup", "step_1": "Fry."}, "`step_1`, but no `steps`"),
        ({"ingredients": ["leeks", "milk"], "quantities": ["2", "1 cup"]}, "amounts in `quantities`"),
        ({"title": "Soup", "Title": "Pie"}, "both give"),
        ({"@type": "Recipe", "name": "Pie", "recipeYield": 1, "tool": []}, "Nextcloud"),
    ],
)
def test_what_needs_the_reader_is_refused(recipe, message):
    with pytest.raises(RecipeError, match=message):
        serialize(recipe)


def test_any_dict_that_both_accept_is_read_alike():
    rng, compared = random.Random(0), 0
    keys = ["title", "Name", "ingredients", "Zutaten", "steps", "method", "servings", "yield", "notes", "amount"]
    for _ in range(1500):
        recipe = {"headline": "Soup"} | {key: noise(rng) for key in rng.sample(keys, 2)}
        with suppress(RecipeError):
            assert serialize(recipe) == serialize(read(recipe, labels=False)[0]), recipe
            compared += 1
    assert compared > 800

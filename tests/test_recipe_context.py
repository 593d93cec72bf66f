"""Lines as their recipe explains them, the steps' minutes, and the warnings and intervals that follow."""

from types import SimpleNamespace

import numpy as np
import pytest
from test_amounts import lines_run

from recipe_hf.export.folder import NOT_IN_FORMAT_1
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.analyzer import CASES, UNCERTAINTY_FEATURES, decode
from recipe_hf.model.batching import serialize
from recipe_hf.model.wording import food_noun

DOUGH = ["250 g plain flour", "125 g butter", "100 g sugar"]
CHIPS = ["800 g potatoes", "1.5 l sunflower oil"]


def recipe_of(ingredients, steps=(), title="Supper", servings=4):
    return {"title": title, "ingredients": ingredients, "steps": list(steps), "servings": servings}


def eaten(*arguments, **fields):
    return {line.text: line.amount for line in serialize(recipe_of(*arguments, **fields)).lines}


@pytest.mark.parametrize(
    ("step", "minutes"),
    [
        *(("Rest 1/2 hour.", 30), ("Braise for 2 1/2 hours", 150), ("1½ hrs", 90), ("Bake 25 Minutes.", 25)),
        *(("Fill 12 mini tart tins", 0), ("Add 2 minced shallots and 3 mint leaves", 0), ("Fry a second batch", 0)),
        *(("half an hour", 30), ("an hour and a half", 90), ("three quarters of an hour", 45), ("1h15", 75)),
        *(("1 hour 10 mins", 70), ("1,5 hours", 90), ("ten more minutes", 10), ("a 20-minute rest", 20)),
        *(("10-15 minutes", 15), ("45 minutes to 1 hour", 60), ("30 seconds", 0.5)),
        *(("1hr20mins", 80), ("1 / 2 hour", 30), ("Bake at 350 1/2 hour", 30), ("Bake at 350 1 1/2 hours", 90)),
        ("Simmer for 40 minutes, stirring every 5 minutes, then cool for 2 h.", 160),
    ],
)
def test_the_steps_minutes(step, minutes):
    assert serialize({"steps": [step]}).minutes == minutes


@pytest.mark.parametrize(
    "lines",
    [
        ["Biscuits", *DOUGH],
        ["Sweet shortcrust pastry", *DOUGH],
        ["LEMON CREAM", "200 ml cream"],
        ["Chocolate ganache", "200 g dark chocolate", "200 ml cream"],
        ["Fish", "4 cod fillets"],
        ["Mint sauce", "1 bunch mint", "2 tbsp vinegar"],
    ],
    ids=lambda lines: lines[0],
)
def test_a_bare_name_above_its_lines_is_a_heading(lines):
    assert [food.place for food in serialize(recipe_of(lines)).foods] == list(range(1, len(lines)))


@pytest.mark.parametrize(
    "lines",
    [
        ["Biscuits", "100 g butter", "500 g cream cheese"],
        ["Pie crust", "3 eggs", "200 g sugar", "1 tbsp flour"],
        ["Soy sauce", "200 g noodles", "2 eggs"],
        ["Tomato", "1 tbsp tomato paste", "2 eggs"],
        [*DOUGH, "Biscuits"],
    ],
    ids=str,
)
def test_a_bought_food_is_no_heading(lines):
    assert len(serialize(recipe_of(lines)).lines) == len(lines)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("750 ml beef bouillon", "beef broth"),
        ("2 cups stock (made from 1 cube)", "stock"),
        ("1 vegetable stock cube (500 ml)", "vegetable stock"),
        ("1 quart chicken stock, reduced salt", "low sodium chicken stock"),
        ("2 tsp beef bouillon", "beef bouillon"),
        ("1/2 cup bouillon granules", "bouillon granule"),
    ],
)
def test_stock_is_told_from_its_powder(line, text):
    assert list(eaten([line])) == [text]


def test_servings_of_a_food_are_weighed():
    lines = ["6 servings puff pastry", "2 portions of cooked rice", "2 portions rice", "4 servings cooking spray"]
    assert eaten(lines) == {"puff pastry": 270, "cooked rice": 360, "rice": 150, "cooking spray": 2}


@pytest.mark.parametrize("line", ["oil, to grease the tray", "butter for the tin", "icing sugar (for dusting)"])
def test_greasing_and_dusting_do_not_grow_with_the_servings(line):
    few, many = (serialize(recipe_of([*DOUGH, line], servings=servings)).lines[-1] for servings in (2, 48))
    assert few == many and 0 < many.amount < 11  # 100 kcal of fat


def test_a_main_food_with_no_amount_is_a_serving_each_and_a_side_is_not():
    assert eaten(["lamb shoulder", "1 tsp cumin"], servings=6)["lamb shoulder"] == 900
    for line, grams in {"ham hock": 600, "whole mackerel": 600, "rigatoni": 300, "red lentil": 240}.items():
        assert eaten([line, "1 tsp salt"])[line] == grams
    assert eaten(["1 tbsp oil", "aubergines"], title="Grilled aubergines")["aubergine"] == 400
    curry = eaten(["600 g chicken thighs", "1 onion", "basmati rice", "prawns, to serve"], title="Curry")
    assert curry["basmati rice"] == curry["prawn, to serve"] == 0
    assert not any(eaten(["chicken", "rice", "butter, for greasing"]).values())  # the model shares these out


@pytest.mark.parametrize(
    "step",
    ["Deep-fry until golden.", "Heat the oil to 180C and cook in batches.", "Fry, then drain on kitchen paper."],
)
def test_most_frying_oil_stays_in_the_pan(step):
    assert eaten(CHIPS, [step]) == {"potato": 800, "sunflower oil": 120}


@pytest.mark.parametrize("lines", [["For frying:", "1 l oil"], ["1 l oil (3 cm depth)"], ["1 l frying oil"]], ids=str)
def test_frying_oil_needs_no_steps(lines):
    assert eaten(["800 g potatoes", *lines])["oil"] == 100


def test_the_fat_of_a_confit_stays_in_the_pot():
    assert eaten(["4 duck legs", "1 kg duck fat"], title="Duck confit")["duck fat"] == 100


def test_oil_that_its_line_fries_in_leaves_the_other_oil_whole():
    lines = ["800 g potatoes", "250 ml rapeseed oil", "500 ml groundnut oil, for frying"]
    assert eaten(lines, ["Whisk a mayonnaise.", "Fry."]) == {"potato": 800, "rapeseed oil": 250, "groundnut oil": 50}


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("300 ml vegetable oil", "Beat in the oil and bake at 180C. Blot with paper towels."),
        ("60 ml vegetable oil", "Fry the carrots."),
        ("400 g lean (5% fat) beef mince", "Fry the carrots."),
        ("400 g tuna in oil", "Fry the carrots."),
    ],
)
def test_oil_that_is_eaten_counts_in_full(line, step):
    assert list(eaten(["300 g carrots", line], [step]).values())[1] == float(line.split()[0])


@pytest.mark.parametrize(
    ("lines", "steps"),
    [
        (["500 g penne", "40 g salt"], ["Bring the water and salt to a boil.", "Cook the penne.", "Drain."]),
        (["500 g penne", "40 g salt (for the cooking water)"], []),
        (["500 g pork chops", "1 l water", "60 g salt"], ["Chill overnight.", "Take the chops out of the brine."]),
        (["500 g penne", "40 g salt"], ["Boil in water with the salt.", "Tip into a colander."]),
        (["500 g green beans", "40 g salt"], ["Blanch in salted water, then lift them out."]),
        (["500 g gnocchi", "4 l water", "40 g salt"], []),
        (["For the brine:", "60 g salt", "500 g pork chops"], []),
        (["500 g aubergines", "40 g salt"], ["Toss with the salt and leave for 30 minutes.", "Rinse well."]),
    ],
)
def test_most_salt_that_is_thrown_away_is_not_eaten(lines, steps):
    assert eaten(lines, steps)["salt"] == 5


@pytest.mark.parametrize(
    "steps",
    [
        ["Simmer the lentils with the water and salt."],
        ["Rinse the lentils.", "Add the salt."],
        ["Boil with the water and salt.", "Drain off the fat."],
    ],
)
def test_salt_that_stays_in_the_dish_counts_in_full(steps):
    assert eaten(["500 g lentils", "2 l water", "15 g salt"], steps)["salt"] == 15


def test_the_salt_of_a_thin_soup_counts_in_full():
    assert eaten(["500 g leeks", "4 l water", "30 g salt"], title="Leek soup")["salt"] == 30


@pytest.mark.parametrize("line", ["chicken", "100 g salt", "1 l oil", "Cookies", "1 g beef"])
def test_work_grows_linearly_with_the_lines(line):
    short, long = (lines_run(serialize, recipe_of(["1 onion", line] * n, ["Fry."])) for n in (20, 160))
    assert long < 9 * short


# Decoding, with a model that knows these foods exactly: kcal and mg of sodium in a gram.
CONTENTS = {"flour": (3.6, 0), "butter": (7.2, 6), "sugar": (4, 0), "beef": (2, 0.6), "salt": (0, 390)}
NAMES = ["calories", "sodium_mg"]
TIGHT = {case: {name: [0.1] + [0.0] * (UNCERTAINTY_FEATURES - 1) for name in NAMES} for case in CASES}


def predict(*arguments, basis="per_serving", **fields):
    recipe = recipe_of(*arguments, **fields)
    read = serialize(recipe)
    parts = np.array([np.multiply(CONTENTS[food_noun(line.text)], line.amount / read.servings) for line in read.lines])
    outputs = {
        "nutriments": parts.sum(0)[None],
        "line_nutriments": parts,
        "line_familiarity": np.ones(len(parts)),
        "familiarity": np.ones(1),
        "servings": np.array([read.servings]),
        **dict.fromkeys(["z_final", "tag_logits", "category_logits"], np.zeros((1, 0))),
    }
    config = SimpleNamespace(
        **NOT_IN_FORMAT_1,
        nutriment_names=NAMES,
        tag_names=[],
        category_names=[],
        basis=basis,
        channels=[{"name": name, "floor": 10.0} for name in NAMES],
        calibration={"interval_weights": TIGHT},
    )
    return decode([recipe], [read], outputs, config)[0]


@pytest.mark.parametrize(
    ("given", "meant", "named"),
    [
        ((DOUGH, 1), (DOUGH, 12), "servings (1)"),
        ((DOUGH, 240), (DOUGH, 8), "servings (240)"),
        ((["250 kg plain flour", *DOUGH[1:]], 8), (DOUGH, 8), '"250 kg plain flour"'),
        ((["250 plain flour", *DOUGH[1:]], 8), (DOUGH, 8), '"250 plain flour"'),
        (([*DOUGH, "300 g salt"], 8), ([*DOUGH, "3 g salt"], 8), '"300 g salt"'),
        ((["beef", "5 g salt"], 4), (["1 kg beef", "5 g salt"], 4), '"beef"'),
        ((["1.2 g beef", "5 g salt"], 4), (["1.2 kg beef", "5 g salt"], 4), '"1.2 g beef"'),
    ],
)
def test_what_cannot_be_right_is_named_and_the_intervals_hold_the_truth(given, meant, named):
    doubted, truth = (predict(lines, servings=servings) for lines, servings in (given, meant))
    assert len(doubted["warnings"]) == 1 and named in doubted["warnings"][0]
    assert truth["warnings"] == [] and truth["intervals"]["calories"][1] < 1.15 * truth["nutriments"]["calories"]
    for name, (low, high) in doubted["intervals"].items():
        assert low <= truth["nutriments"][name] <= high and low <= doubted["nutriments"][name] <= high


def test_limits_for_a_serving_are_not_applied_per_100_g():
    assert predict(DOUGH, servings=1, basis="per_100g")["warnings"] == []


def test_the_explanation_has_each_line_as_read_and_adds_up(model_dir):
    lines = ["Pastry", *DOUGH, "1 egg + 2 yolks", "butter, for greasing", "2 l oil, for frying"]
    prediction = load_analyzer(model_dir).predict(recipe_of(lines), explain=True)[0]
    parts = prediction["explanation"]
    assert [part["line"] for part in parts] == lines
    assert [part["amount"] for part in parts] == [None, 250, 125, 100, 3, None, 2000]
    assert parts[0]["food"] is None and not any(parts[0]["nutriments"].values())
    assert [(food["food"], food["amount"]) for food in parts[4]["foods"]] == [("egg", 1), ("egg yolk", 2)]
    for name, value in prediction["nutriments"].items():
        assert sum(part["nutriments"][name] for part in parts) == pytest.approx(value, rel=1e-3, abs=0.01)

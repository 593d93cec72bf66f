import numpy as np
import pytest

from recipe_hf.inference import duplicates as neighbours
from recipe_hf.inference.collection import Collection
from recipe_hf.inference.duplicates import MAX_REPRESENTATIVES, THRESHOLD, Dish, duplicates, join_groups, sameness
from recipe_hf.inference.embeddings import unit_rows

STEPS = ["Whisk everything to a batter, fold in the fruit and bake in a muffin tin."]
LINES = ["2 cups flour", "1 cup milk", "2 eggs", "4 ounces butter", "1/2 cup sugar", "1 tablespoon baking powder"]
MUFFINS = {"title": "Muffins", "ingredients": [*LINES, "1 cup blueberries", "1/4 teaspoon salt"], "steps": STEPS}


def muffins(lines, **fields):
    return MUFFINS | {"ingredients": lines.split("; ")} | fields


DOUBLED = muffins(
    "480 ml blueberries; 225 g butter, melted; 4 eggs; 950 ml flour; 240 ml sugar; 480 ml milk; 2 tbsp baking powder",
    title="Sunday treats",
)
WEIGHED = muffins(
    "250 g flour; 240 ml milk; 2 large eggs; 115 g butter; 100 g sugar; 1 tbsp baking powder; 150 g blueberries; salt",
    steps=["Mix, then cook at 190C."],
)
WITH_CHEESE = MUFFINS | {"ingredients": [*LINES, "1 cup cheddar", "1/4 teaspoon salt"]}
THIN = MUFFINS | {"ingredients": ["1/2 cup flour", "3 cups milk", *MUFFINS["ingredients"][2:]]}


def flavoured(spice, title):
    return MUFFINS | {"title": title, "ingredients": [*MUFFINS["ingredients"], f"1 teaspoon {spice}"]}


def grouped(model_dir, recipes, threshold=THRESHOLD):
    groups = duplicates(Collection(model_dir, recipes), threshold)
    return [[recipe["row"] for recipe in group["recipes"]] for group in groups]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (MUFFINS, DOUBLED, True),
        (MUFFINS, WEIGHED, True),
        (MUFFINS, muffins("; ".join(["1 cup flour", "1 cup flour", *MUFFINS["ingredients"][1:]])), True),
        (MUFFINS, WITH_CHEESE, False),
        (flavoured("vanilla", "Muffins"), flavoured("saffron", "Muffins"), True),
        (flavoured("vanilla", "Vanilla muffins"), flavoured("saffron", "Saffron muffins"), False),
        (MUFFINS, THIN, False),
        (muffins("4 eggs", title="Omelette", steps=["Beat and fry."]), muffins("2 eggs", steps=["Boil."]), False),
        ({"title": "Plum jam"}, {"title": "plum jams"}, True),
        ({"title": "Plum jam"}, {"title": "Fig jam"}, False),
    ],
)
def test_sameness(one, other, is_same):
    score = sameness(Dish(one), Dish(other))
    assert (score >= THRESHOLD) == is_same
    assert score == pytest.approx(sameness(Dish(other), Dish(one)))


def test_rewrites_are_grouped_among_other_recipes(model_dir, cookbook):
    recipes = [MUFFINS, {"id": 1}, {"id": 2}, WITH_CHEESE, *cookbook, DOUBLED, cookbook[0]]
    assert grouped(model_dir, recipes) == [[5, len(recipes)], [1, len(recipes) - 1]]
    assert grouped(model_dir, [MUFFINS]) == []


def test_many_copies_make_one_group(model_dir):
    retitled = [MUFFINS | {"title": f"Batch {number}"} for number in range(15)]
    assert grouped(model_dir, [*[MUFFINS] * 30, *retitled, *[DOUBLED] * 30]) == [list(range(1, 76))]


def test_near_copies_cost_a_bounded_number_of_comparisons_each(model_dir, monkeypatch):
    calls = []
    monkeypatch.setattr("recipe_hf.inference.duplicates.MAX_EXACT_GROUP", 40)
    monkeypatch.setattr("recipe_hf.inference.duplicates.sameness", lambda *pair: calls.append(1) or sameness(*pair))
    copies = [MUFFINS | {"title": f"Muffins {number}"} for number in range(400)]
    groups = grouped(model_dir, copies)
    assert sum(map(len, groups)) == len(copies) and len(groups[0]) > 4 * MAX_REPRESENTATIVES
    assert len(calls) < 2 * MAX_REPRESENTATIVES * len(copies)


def test_a_large_group_does_not_drift():
    def score(one, other):
        return 1 - abs(one - other) / 4000

    groups = join_groups(1000, [(dish, dish + 1) for dish in range(999)], score, threshold=0.9)
    assert [len(group.members) for group in groups] == [401, 401, 198]
    assert all(group.least_score == score(min(group.members), max(group.members)) for group in groups)


def test_a_chain_of_small_changes_does_not_join_its_ends(model_dir):
    foods = "apple pear plum fig kiwi mango melon peach grape cherry lime lemon orange banana papaya".split()  # noqa: SIM905
    salads = [{"ingredients": [f"100 g {food}" for food in foods[start : start + 10]]} for start in range(6)]
    groups = grouped(model_dir, salads, threshold=0.85)  # next to each other, they score 0.9
    assert groups and all(group == [group[0], group[0] + 1] for group in groups)


@pytest.mark.parametrize("most_for_exact", [10, 10_000])
def test_neighbours_are_found_exactly_and_approximately(monkeypatch, most_for_exact):
    monkeypatch.setattr(neighbours, "MAX_FOR_EXACT", most_for_exact)
    monkeypatch.setattr(neighbours, "SCORES_PER_BLOCK", 7000)
    random = np.random.default_rng(0)
    vectors = unit_rows(np.tile(random.normal(size=(150, 32)), (2, 1)) + 0.05 * random.normal(size=(300, 32)))
    assert neighbours.neighbour_pairs(vectors, 1).tolist() == [[row, row + 150] for row in range(150)]

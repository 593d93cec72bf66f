import json

import pytest
from tiny import write_jsonl

from recipe_hf.cli import main
from recipe_hf.inference.collection import Collection
from recipe_hf.inference.filters import Filters
from recipe_hf.inference.requests import read_request
from recipe_hf.inference.search import search
from recipe_hf.inference.similar import similar

LINES = {
    "Omelette": ["3 eggs", "1 tbsp butter", "4 porcini"],
    "Slaw": ["1/2 cabbage", "3 tbsp mayo", "1 shallot"],
    "Stollen bites": ["200 g flour", "100 g marzipan"],
    "Rice with a crunch": ["200 g rice", "a handful of mixed nuts (optional)"],
    "Satay": ["300 g chicken", "4 tbsp peanut butter"],
    "Dal": ["200 g red lentils", "400 ml coconut milk", "1 aubergine", "a pinch of nutmeg", "cilantro"],
    "Sorbet": ["4 peaches", "100 g sugar", "1 tsp salt-free syrup"],
    "Risotto": ["300 g arborio rice", "1 l chicken stock", "1 tsp salt"],
    "Mystery": ["2 cups zorblax"],
    "Onion tart": [],
}
UNKNOWN = {"Mystery", "Onion tart"}


@pytest.fixture
def book():
    tags = {"Sorbet": ["vegan"], "Dal": ["weeknight"], "Omelette": ["vegan"]}
    return [{"title": title, "ingredients": lines, "tags": tags.get(title)} for title, lines in LINES.items()]


@pytest.fixture
def collection(model_dir, book):
    return Collection(model_dir, book)


def left_out(results):
    return set(LINES) - {result["title"] for result in results}


@pytest.mark.parametrize(
    ("queries", "titles"),
    [
        (
            "allergic to eggs|I am allergic to egg|no egg cake|eggless|egg-free lunch|egg free|can't have eggs|"
            "without eggs|EGG ALLERGY|eggs are out, I am allergic|something that doesn’t contain egg|w/o eggs",
            {"Omelette", "Slaw", "Stollen bites", *UNKNOWN},
        ),
        (
            "without nuts|nut-free dessert|no nuts, brownies|nutless",
            {"Stollen bites", "Rice with a crunch", "Satay", *UNKNOWN},
        ),
        ("no tree nuts|allergic to almonds", {"Stollen bites", "Rice with a crunch", *UNKNOWN}),
        ("without walnuts", {"Rice with a crunch", *UNKNOWN}),
        ("without milk|lactose intolerant|non-dairy|no butter", {"Omelette", *UNKNOWN}),
        ("meatless|vegetarian supper|veggie supper|without meat|no chicken", {"Satay", "Risotto", *UNKNOWN}),
        ("without gluten|coeliac|wheat-free|allergic to glutten", {"Stollen bites", "Risotto", *UNKNOWN}),
        ("mushroom-free|I hate mushrooms", {"Omelette"}),
        ("without onion|onionless", {"Slaw", "Onion tart", "Risotto"}),
        ("no eggplant|without coriander|hold the coconut", {"Dal"}),
        ("without salt", {"Risotto"}),
        ("without zorblax", {"Mystery"}),
        ("Omelette without eggs or peaches", {"Omelette", "Slaw", "Stollen bites", "Sorbet", *UNKNOWN}),
        ("no bake rice|not too sweet|non-vegetarian|boneless chicken|chicken and veggie soup", set()),
    ],
)
def test_what_was_refused_is_never_a_result(collection, queries, titles):
    for query in queries.split("|"):
        assert left_out(search(collection, query, count=20)) == titles, query


@pytest.mark.parametrize(
    ("text", "wanted", "refused"),
    [
        ("salad with no red onion", "salad", ["onion"]),
        ("cake without eggs or milk for a birthday", "cake for a birthday", ["egg", "milk"]),
        ("soup, allergic to milk, eggs and soy", "soup", ["milk", "egg", "soy"]),
        ("allergic to sesame seeds as well as celery", "", ["sesame", "celery"]),
        ("gluten-, dairy- and egg-free muffins", "muffins", ["gluten", "dairy", "egg"]),
        ("chicken and dairy-free rice", "chicken and rice", ["dairy"]),
        ("onion and garlic free curry", "curry", ["onion", "garlic"]),
        ("no added sugar jam", "jam", ["sugar"]),
        *((name, name, []) for name in ("no-guilt ranch dip", "cut-out cookies", "Taco Soup V", "no boiling lasagna")),
        ("dip, no Greek yogurt", "dip", ["yogurt"]),
        ("meatloaf -egg", "meatloaf", ["egg"]),
        ("no gluten dairy or eggs", "", ["gluten", "dairy", "egg"]),
        ("no dairy, chicken please", "chicken please", ["dairy"]),
        ("cake wihtout mushroms", "cake", ["mushroom"]),
        ("breakfast, eggs make me sick", "breakfast", ["egg"]),
        *((name, name, []) for name in ("not allergic to nuts", "can't live without cheese", "kosher salt fudge")),
        ("stew, he won't go near fish", "stew, he", ["fish"]),
        ("don't put nuts or seeds in it", "", ["nut", "seed"]),
        ("I can no longer eat cheese", "I can", ["cheese"]),
        ("I'm not supposed to drink milk", "", ["milk"]),
        ("don't give me anything with eggs", "give me anything", ["egg"]),
        ("I don't want a cake that has nuts in it", "I a cake in it", ["nut"]),
        ("no recipes with eggs", "recipes", ["egg"]),
        ("don't like capers with salmon", "with salmon", ["caper"]),
        ("stew that leaves out the wine", "stew", ["wine"]),
        ("pancakes, eggs are forbidden", "pancakes", ["egg"]),
        ("nachos, I don't do well with dairy", "nachos, I", ["dairy"]),
        *((name, name, []) for name in ("Can't Miss Cucumber Salad", "It Won't Last Cake", "spicy forbidden rice")),
        ("cake, nut and dairy free", "cake", ["nut", "dairy"]),
        *(
            (text, text, [])
            for text in ("no more than 3 eggs", "I don't mind nuts", "don't know what to do with leeks")
        ),
        ("no nuts, chocolate cake", "chocolate cake", ["nut"]),
        ("no pork or beef chili", "chili", ["pork", "beef"]),
        ("stew (no peanut butter)", "stew", ["peanut butter"]),
        ("I don't like fish and I want chicken", "I and I want chicken", ["fish"]),
        ("not too sweet chocolate cake", "chocolate cake", ["sweet"]),
        ("vegan lentil soup", "vegan lentil soup", ["vegan"]),
        *((name, name, []) for name in ("easy no bake cookies", "bread, no knead", "pinot noir", "free-range eggs")),
        *((name, name, []) for name in ("Not Your Usual Meatloaf", "fat-free jam", "bars made out of oats", "no")),
    ],
)
def test_how_a_request_is_read(text, wanted, refused):
    request = read_request(text)
    assert (request.wanted, [refusal.name for refusal in request.refused]) == (wanted, refused)


def test_without_is_a_filter_of_search_and_similar(collection):
    filters = Filters(without=["Eggs", "chicken, peaches"])
    kept = {"Rice with a crunch", "Dal"}
    assert {result["title"] for result in search(collection, "supper", filters=filters)} == kept
    assert {result["title"] for result in similar(collection, title="Slaw", filters=filters)} == kept
    assert len(search(collection, "peaches", count=2, filters=Filters(without="peach"))) == 2


def test_a_diet_goes_by_the_lines_whatever_the_labels(collection):
    results = search(collection, "supper", filters=Filters(tags="Vegan"))
    assert {result["title"] for result in results} == {"Rice with a crunch", "Dal", "Sorbet"}
    assert all(result["sources"]["tags"]["vegan"] == "lines" and "vegan" in result["diets"] for result in results)
    unlearned = search(collection, "supper", filters=Filters(tags="peanut free"))
    assert left_out(unlearned) == {"Rice with a crunch", "Satay", *UNKNOWN}


def test_the_command_says_how_it_read_the_request(model_dir, book, tmp_path, capsys):
    command = ["search", str(model_dir), str(write_jsonl(tmp_path / "book.jsonl", book))]
    assert main([*command, "--query", "nut-free supper, not too sweet", "--without", "quux"]) == 0
    output, errors = capsys.readouterr()
    assert "Looking for: supper\nLeaving out: nut (nuts, peanut); quux (not a known food" in errors
    assert "Ranking lower: sweet" in errors and "No recipe matches" not in errors
    assert "Satay" not in {json.loads(line)["title"] for line in output.splitlines()}
    assert main([*command, "--query", "vegan, without rice, lentils or sugar"]) == 0
    output, errors = capsys.readouterr()
    assert output == "" and "No recipe matches" in errors

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from recipe_hf.data.starter.corpus import SAMPLE_RECIPE, load_starter, read_starter
from recipe_hf.data.usda.table import load_ingredients
from recipe_hf.model.verdicts import DIETS, REPORTED, Role, Verdicts, line_holds, packaged_contents

CONTENTS = packaged_contents()


def verdicts(*lines):
    return {label: found["verdict"] for label, found in Verdicts(CONTENTS, lines).contains().items()}


def cases(text):
    """`line => dairy egg? -gluten`: yes, maybe and no."""
    for row in text.strip().splitlines():
        line, _, labels = row.strip().partition(" => ")
        expected = {
            label.strip("-?"): {"-": "no", "?": "maybe"}.get(label.strip("abcdefghijklmnopqrstuvwxyz"), "yes")
            for label in labels.split()
        }
        yield pytest.param(line, expected, id=line)


HIDDEN_SOURCES = """
    3 cups low-sodium chicken broth => meat -pork celery? gluten?
    500 ml stock => meat? fish?
    2 leaves gelatine => meat pork?
    1 bag mini marshmallows => meat?
    a dash of Worcestershire sauce => fish gluten?
    2 tbsp light soy sauce => soy gluten
    2 tbsp tamari => soy -gluten
    1/2 cup mayo => egg -dairy
    4 tbsp basil pesto => nuts dairy
    200 g marzipan => nuts egg?
    1 cup Caesar dressing => fish egg dairy
    1 tbsp oyster sauce => shellfish
    1 tub hummus => sesame
    50 g lard => meat pork
    1 glass rosé => alcohol?
    1 tbsp dark soy => soy gluten?
    1 bottle stout => alcohol gluten
    2 cups pearl barley => gluten
    1 cup rolled oats => gluten?
    1 tsp English mustard => mustard
    1/2 celeriac => celery
    1 cup ground nuts => nuts peanut?
    1 cup cashewnuts => nuts -peanut
    1 tbsp groundnut oil => peanut -nuts
    200 grams flour => gluten
    2 no. egg yolks => egg
    grated Italian hard cheese (30g) x2 => dairy
    1 cup Crème Fraîche => dairy
    4 PRAWNS => shellfish -fish -meat
"""
LOOKALIKES = """
    1 can coconut milk => -dairy -nuts
    2 cans butter beans => -dairy
    1 large eggplant => -egg
    a pinch of nutmeg => -nuts
    1 butternut squash => -nuts -dairy
    1 tin water chestnuts => -nuts
    1 tsp cream of tartar => -dairy
    2 tbsp smooth peanut butter => peanut -dairy -nuts
    1 cup almond milk => nuts -dairy
    100 g gram flour => -gluten
    1 cup buckwheat flour => -gluten
    200 g oyster mushrooms => -shellfish
    4 hamburger buns => gluten -meat
    100 g goat's cheese => dairy -meat
    1 can kidney beans => -meat
    1/2 cup liquid whites => egg?
    2 scallions, whites only => -egg
    2 scoops vanilla => dairy?
    1 scoop of vanilla ice cream => dairy
    2 ribs celery => celery -meat
    2 tuna steaks => fish -meat
    1 lb crab meat => shellfish -meat
    4 chicken thighs, or use drumsticks or breasts => meat -pork
    2 tbsp red wine vinegar => -alcohol
    1 honeydew melon => -honey
    a 1-inch piece of ginger => -fish -mustard
    2 peppers, seeds and ribs removed => -meat
    1 cauliflower, cut into steaks => -meat
    salt, for the pasta water => -gluten
    1 onion, chop finely => -meat
    200 g coconut cream cheese => dairy
    2 pepper steaks => meat
    For the chicken: 2 tbsp honey => honey -meat
"""
QUALIFIERS = """
    50 g vegan butter => -dairy soy? nuts?
    2 cups gluten-free flour => -gluten -egg
    300 g gluten free spaghetti => -gluten
    1 tbsp soy sauce (gluten-free) => -gluten soy
    1 tbsp soy sauce, gluten-free => -gluten
    4 slices vegan, gluten-free bread => -gluten -dairy -egg
    1 cup dairy-free chocolate chips => -dairy
    4 vegetarian sausages => -meat egg? gluten?
    50 g vegetarian Parmesan => dairy -meat
    3 tbsp eggless mayonnaise => -egg
    1 cup lactose-free milk => dairy
    200 g lactose-free cheddar => dairy
    2 slices wheat-free rye bread => gluten
    50 g non-vegan butter => dairy
    2 eggs (flax for vegan) => egg
    1 cup milk (oat to make it dairy-free) => dairy
    100 g Violife feta => -dairy
    1 cup non-dairy creamer => dairy?
    1 cup sugar-free yogurt => dairy
    200 g noodles (rice) => -gluten
    2 cups non-vegetarian chicken stock => meat
    1 tbsp soy sauce (gluten-free if need be) => gluten?
    2 cups flour (see note for GF) => gluten
    1 cup milk, dairy-free for a vegan cake => dairy?
    1 tbsp honey (vegan: maple syrup) => honey?
    gluten-free pasta tossed in breadcrumbs => gluten
"""
UNCERTAINTY_FEATURES = """
    1/2 cup walnuts (optional) => nuts? -dairy
    chopped peanuts, if you like => peanut?
    2 tbsp butter or olive oil => dairy?
    2 tbsp oil (or butter) => dairy?
    2 tbsp butter or ghee => dairy
    4 cups chicken or vegetable stock => meat?
    4 cups chicken stock / broth => meat
    1 tbsp soy or fish sauce => gluten? fish?
    1 cup whole or almond milk => dairy? nuts?
    1 cup 2% or oat milk => dairy?
    1 cup almond milk (or regular) => dairy?
    1 cup plain or gluten-free flour => gluten?
    1 cup smooth or crunchy peanut butter => peanut -dairy
    feta and black or green olives => dairy
    2 eggs and 1 cup milk => egg dairy
    100 g dark chocolate => dairy? -gluten
    2 tbsp margarine => dairy?
    200 g zorblax => meat? dairy? nuts? gluten?
    1 tbsp zorblax oil => nuts? sesame?
    1 onion and 2 zorblax => meat?
    200 g vegan zorblax => -meat -dairy gluten?
    1 cup Aunt Ida's special sauce => fish? egg?
    250 g Hähnchenbrust => meat?
    300 克 豬肉 => meat?
    2 🥚 => egg?
    2 Zorblax apples (from the Quux market) => -meat -nuts
    For serving grated Parmesan => dairy?
    1 cup coconut cream or cream => dairy?
    1 cup oat milk/milk => dairy?
    2 cups gluten-free and plain flour => gluten?
    1 lemon tart => gluten?
    3 tbsp fat => dairy? pork? -gluten
"""


@pytest.mark.parametrize(
    ("line", "expected"), [*cases(HIDDEN_SOURCES), *cases(LOOKALIKES), *cases(QUALIFIERS), *cases(UNCERTAINTY_FEATURES)]
)
def test_a_line(line, expected):
    found = verdicts(line)
    assert {label: found[label] for label in expected} == expected


def test_a_verdict_quotes_the_lines_that_decide_it():
    lines = ["For the chicken:", "1 egg", "1 cup milk", "butter, optional", "2 tbsp margarine", "pecans or raisins"]
    found = Verdicts(CONTENTS, lines)
    assert list(found.contains()) == list(REPORTED)
    assert found.contains()["dairy"] == {"verdict": "yes", "lines": ["1 cup milk"]}
    assert found.contains()["nuts"] == {"verdict": "maybe", "lines": ["pecans or raisins"]}
    assert found.contains()["meat"] == {"verdict": "no", "lines": []}
    assert found.diets() == ["vegetarian", "pescatarian", "gluten-free"]


@pytest.mark.parametrize("lines", [[], ["For the sauce:"], ["-----"], ["2 quart baking dish"]])
def test_no_lines_means_no_claim(lines):
    assert set(verdicts(*lines).values()) == {"maybe"}
    assert Verdicts(CONTENTS, lines).diets() == []


def test_the_sample_with_parmesan_is_not_dairy_free():
    assert Verdicts(CONTENTS, SAMPLE_RECIPE["ingredients"]).diets() == [
        "vegetarian",
        "pescatarian",
        "egg-free",
        "nut-free",
    ]


def test_every_name_of_the_food_table_is_known():
    names = [name for ingredient in load_ingredients() for name in ingredient.names]
    unknown = [name for name in names if set(verdicts(f"1 cup {name}").values()) == {"maybe"}]
    assert unknown == []


USDA_GROUPS = {
    "Beef Products": ("meat",),
    "Pork Products": ("meat",),
    "Poultry Products": ("meat",),
    "Lamb, Veal, and Game Products": ("meat",),
    "Sausages and Luncheon Meats": ("meat",),
    "Finfish and Shellfish Products": ("fish", "shellfish"),
    "Dairy and Egg Products": ("dairy", "egg"),
}


def test_the_table_agrees_with_usdas_food_groups():
    named = [(name, each.food.group) for each in load_ingredients() for name in each.names]
    named += [(item.text, item.food.group) for _, items in read_starter() for item in items]
    stand_ins = (
        "vegan",
        "dairy-free",
        "coconut",
        "soy ",
        "vegetable",
    )  # USDA lacks these, and the nearest food stands in
    missed = [
        name
        for name, group in named
        if group in USDA_GROUPS
        and all(verdicts(name)[label] == "no" for label in USDA_GROUPS[group])
        and not any(word in name for word in stand_ins)
    ]
    assert missed == []


def test_no_starter_recipe_surely_holds_what_its_tags_deny():
    for recipe in load_starter():
        found = verdicts(*recipe["ingredients"])
        denied = [label for tag in recipe["tags"] for label in DIETS.get(tag, ())]
        assert [label for label in denied if found[label] == "yes"] == [], recipe["title"]
        for tag, labels in {"contains-egg": ["egg"], "contains-nuts": ["nuts", "peanut"], "pork": ["pork"]}.items():
            assert tag not in recipe["tags"] or any(found[label] != "no" for label in labels), recipe["title"]


@pytest.mark.parametrize(
    ("line", "tags"),
    [
        ("1 cup milk", "Vegan, VEGAN dessert, vegans, plant-based, VeganDiet, https://schema.org/VeganDiet, vegandiet"),
        (
            "1 cup milk",
            "dairy free, Dairy-Free, dairy_free, dairyfree, no dairy, non-dairy, DF, lactose free, milk-free",
        ),
        ("1 cup milk", "egg and dairy free, free from dairy, dairy & egg free, without milk, no eggs or milk"),
        (
            "2 cups flour",
            "gluten-free, wheat/gluten-free, GF, GlutenFreeDiet, glutenfreediet, coeliac friendly, no gluten",
        ),
        ("2 rashers bacon", "vegetarian, lacto-vegetarian, meatless, meat free, pescatarian, halal, kosher, veggie"),
        ("2 eggs", "eggless, egg free, no-egg baking"),
        ("1 cup pecans", "nut-free, tree nut free, no nuts"),
        ("1 glass wine", "non-alcoholic, alcohol-free"),
        (
            "1 carrot",
            "contains-nuts, Contains Eggs, contains_dairy, nuts, milk, soya, seafood, poultry, pork, crustacean",
        ),
    ],
)
def test_a_contradicted_tag_in_any_spelling(line, tags):
    found = Verdicts(CONTENTS, [line])
    assert [tag for tag in tags.split(", ") if found.allow_tag(tag)] == []


@pytest.mark.parametrize(
    "tag",
    ["gluten-free", "peanut free", "contains-nuts", "non-vegetarian", "quick", "sugar-free", "chocolate", "", "/"],
)
def test_a_tag_that_the_lines_allow(tag):
    assert Verdicts(CONTENTS, ["1 lb beef", "1 cup milk", "1 cup pecans"]).allow_tag(tag)


NAMES = sorted(" ".join(name) for name in CONTENTS.terms)
SURE_FOODS = sorted(
    " ".join(n) for n, term in CONTENTS.terms.items() if term.role is Role.FOOD and term.yes & CONTENTS.anything
)


@seed(0)
@settings(max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(NAMES) | st.sampled_from(["(", ")", ",", "or", "and", "2"]) | st.text(max_size=4), max_size=12
    )
)
def test_any_text_has_a_verdict(words):
    holds = line_holds(CONTENTS, " ".join(words))
    assert holds is None or holds.yes & holds.maybe == holds.yes


@seed(0)
@settings(max_examples=500, deadline=None, database=None)
@given(
    st.sampled_from(SURE_FOODS),
    st.sampled_from(
        ["2 cups {}", "{}, chopped", "1 large {} (optional)", "salt and {}", "2 tbsp water or {}", "lime ({})"]
    ),
)
def test_a_food_is_never_lost_in_its_wording(name, wording):
    held = CONTENTS.terms[tuple(name.split())].yes & CONTENTS.anything
    assert Verdicts(CONTENTS, ["1 tsp salt", wording.format(name)]).maybe & held == held


def test_the_benchmark_counts_a_doubtful_food_neither_way():
    from benchmarks.diets import diet_rows

    records = [{"contains": ["egg"], "may_contain": []}, {"contains": [], "may_contain": ["egg"]}]
    records += [{"contains": [], "may_contain": []}] * 2
    rows = {name: cells for name, *cells in diet_rows(records, [["egg-free"]] * 3 + [[]])}
    assert rows["egg-free"] == ["1 of 3", "1 of 2"] and rows["All"] == ["1 of 3", "1 of 24"]

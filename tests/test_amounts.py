import math
import random
import sys
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipe_hf.model.amounts import Kind, read_foods, read_line

OZ, LB, CUP = 28.3495, 453.592, 236.588
TBSP, TSP = CUP / 16, CUP / 48
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)

MASSES = [
    ("200g/7oz plain flour", 200, "plain flour"),
    ("2 x 400g tins tomatoes", 800, "can tomato"),
    ("1 (14 ounce) can tomatoes", 14 * OZ, "can tomato"),
    ("1 can beans (15 oz)", 15 * OZ, "can bean"),
    ("Two 14.5-ounce cans diced tomatoes", 29 * OZ, "can diced tomato"),
    ("1-15 oz can black beans", 15 * OZ, "can black bean"),
    ("2-4 oz cans chilies", 8 * OZ, "can chili"),
    ("10-12 oz bag chips", 11 * OZ, "chip"),
    ("half a 400g tin of tomatoes", 200, "can tomato"),
    ("1 box 15.25 oz. cake mix", 15.25 * OZ, "cake mix"),
    ("1 lb 4 oz beef", 20 * OZ, "beef"),
    ("8 oz 225 g cheese", 8 * OZ, "cheese"),
    ("750g - 1kg beef", 875, "beef"),
    ("1,000 g flour", 1000, "flour"),
    ("1.000 g flour", 1000, "flour"),
    ("1 1/2 sticks unsalted butter", 6 * OZ, "unsalted butter"),
    ("2 and 1/4 cups (281g) flour", 281, "flour"),
    ("▢ 500g / 1 lb beef mince ((Note 2))", 500, "beef mince"),
    ("2) 100g sugar", 100, "sugar"),
    ("Chicken – 1/2 kg", 500, "chicken"),
    ("Basmati rice - 2 cups (400 gms)", 400, "basmati rice"),
    ("300g 00 flour", 300, "00 flour"),
    ("90/10 ground beef, 1 lb", LB, "90/10 ground beef"),
]
VOLUMES = [
    ("1 1/2 cups milk", 1.5 * CUP, "milk"),
    ("1½ cups milk", 1.5 * CUP, "milk"),
    ("1&frac12; cups milk", 1.5 * CUP, "milk"),
    ("one and a half cups milk", 1.5 * CUP, "milk"),
    ("2-3 tbsp water", 2.5 * TBSP, "water"),
    ("0,5 l milk", 500, "milk"),
    ("Soy sauce (8ml) x2", 16, "soy sauce"),
    ("1/2 c. sugar", CUP / 2, "sugar"),
    ("2 US liquid pints milk", 4 * CUP, "milk"),
    ("2 T butter", 2 * TBSP, "butter"),
    ("2 t butter", 2 * TSP, "butter"),
    ("a pinch of salt", TSP / 16, "salt"),
    ("Hing - a pinch", TSP / 16, "hing"),
    ("1 cup plus 2 tbsp sugar", CUP + 2 * TBSP, "sugar"),
    ("1 cup 200 ml milk", CUP, "milk"),
    ("1 pint (568ml) milk", 568, "milk"),
    ("3 tablepoons sugar", 3 * TBSP, "sugar"),
    ("2 c.s. de sucre", 2 * TBSP, "sucre"),
    ("2 cups 2% milk", 2 * CUP, "2% milk"),
    ("2 cups carrots, 1/2-inch dice", 2 * CUP, "carrot, 1/2 inch dice"),
    ("1 tbsp olive oil ($0.16)", TBSP, "olive oil"),
    ("1 cup dry quinoa (3 cups cooked)", CUP, "dry quinoa"),
    ("1 cup sugar (or 100g honey)", CUP, "sugar"),
    ("2 tbsp tomato paste (6 oz can)", 2 * TBSP, "tomato paste, can"),
    ("2 tbsp oil, plus 500ml for frying", 2 * TBSP, "oil, plus for frying"),
]
COUNTS = [
    ("two eggs", 2, "egg"),
    ("2-3 garlic cloves", 2.5, "garlic clove"),
    ("juice of 1 lemon", 1, "juice of lemon"),
    ("Juice of half a lemon", 0.5, "juice of lemon"),
    ("½ dozen eggs", 6, "egg"),
    ("Eggs (x3)", 3, "egg"),
    ("Onions – 2 nos", 2, "onion"),
    ("Cod fillets (2pcs) x2", 4, "cod fillet"),
    ("8 6-inch corn tortillas", 8, "6 inch corn tortilla"),
    ("9-inch pie crust", 1, "9 inch pie crust"),
    ("6 3/4-inch thick pork chops", 6, "3/4 inch thick pork chop"),
    ("small bunch coriander", 1, "small bunch coriander"),
    ("2 peppers, sliced", 2, "bell pepper, sliced"),
    ("12 pack dinner rolls", 12, "dinner roll"),
    ("96 pecan halves", 96, "pecan half"),
    ("1 stock cube dissolved in 500ml water", 1, "stock cube dissolved in water"),
    ("3 chipotles from a 7 oz can", 3, "chipotle from can"),
]
EXAMPLES = [
    (line, amount, kind, text)
    for kind, examples in ((Kind.MASS, MASSES), (Kind.VOLUME, VOLUMES), (Kind.COUNT, COUNTS))
    for line, amount, text in examples
]


@pytest.mark.parametrize(("line", "amount", "kind", "text"), EXAMPLES, ids=[example[0] for example in EXAMPLES])
def test_reads_the_amount_and_leaves_the_food(line, amount, kind, text):
    assert read_line(line) == (text, pytest.approx(amount, rel=1e-4), kind, False)


@pytest.mark.parametrize(
    ("line", "grams"),
    [
        ("4 (6 ounce) salmon fillets", 24 * OZ),
        ("4-6 oz salmon fillets", 24 * OZ),
        ("10 (250g) slices bread", 250),
        ("4 salmon fillets (6 oz)", 24 * OZ),
        ("4 chicken breasts, 150g each", 600),
        ("2 cans (15 oz.) black beans", 30 * OZ),
        ("2 (454 g) pork tenderloins", 908),
        ("2 cans black beans (30 oz total)", 30 * OZ),
        ("8 chicken thighs (about 3 lb)", 3 * LB),
        ("8 (1.2kg) chicken thigh cutlets", 1200),
        ("6 lamb chops (500g)", 500),
        ("6 (2 lbs) potatoes", 2 * LB),
        ("3 medium (1 lb) potatoes", LB),
        ("2 (100 g) eggs", 100),
        ("8 anchovy fillets (about 1 oz)", OZ),
        ("24 ladyfingers (7 oz package)", 7 * OZ),
        ("24 Oreos (one 14 oz package)", 14 * OZ),
        ("3 pork chops ((~160 - 200g / 6 - 7 oz each, bone in))", 540),
        ("2 - 4 duck legs (, 200-300g/7-10oz each (Note 1))", 750),
        ("2 mackerel (200-250 g (7-9 oz) each)", 450),
        ("4 pears (600 g), each cut in half", 600),
        ("4 thighs, each weighing 150 g (total of 600 g)", 600),
        ("12 (300 g / 10 oz) cherry tomatoes", 300),
        ("6 (1 lb / 450 g) new potatoes", LB),
        ("4 (600 g) chicken breasts", 600),
        ("20 (8 oz) green beans", 8 * OZ),
        ("1/2 can chickpeas (approx. 8 oz)", 8 * OZ),
        ("half a tin of tomatoes (200g)", 200),
        ("half a tin of tomatoes (400g)", 200),
        ("1/2 can tomato paste (6 oz)", 3 * OZ),
        ("1/4 jar pesto (about 50 g)", 50),
        ("2 cans lentils (about 800 g)", 800),
        ("1/15 oz can beans", 15 * OZ),
        ("9 lasagna noodles (about half a 1 lb box)", LB / 2),
    ],
)
def test_tells_the_weight_of_each_from_the_total(line, grams):
    assert read_line(line)[1:3] == (pytest.approx(grams, rel=1e-4), Kind.MASS)


@pytest.mark.parametrize(
    ("foods", "count"),
    [
        ("cumin and paprika", 2),
        (": cumin, dried thyme, and salt", 3),
        ("cumin, paprika, salt", 3),
        ("salt & pepper, or to taste", 2),
        ("cumin, toasted and ground", 1),
        ("parsley, dill, finely chopped (stems and all)", 2),
    ],
)
def test_an_amount_of_each_counts_once_for_every_food(foods, count):
    assert read_line(f"2 tsp each {foods}").amount == pytest.approx(2 * TSP * count, rel=1e-4)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("1 lb ground beef (or turkey, chicken or pork), browned", "ground beef, browned"),
        ("1 cup milk (warm, almond works too)", "milk, warm"),
        ("1 tsp salt (skip if using salted butter)", "salt"),
        ("1 cup Greek, or other dressing", "greek, or other dressing"),
        ("1 tbsp oil (or as needed)", "oil, or as needed"),
        ("1 cup butter or margarine", "butter or margarine"),
    ],
)
def test_substitutes_and_advice_are_not_the_food(line, text):
    assert read_line(line).text == text


@pytest.mark.parametrize(
    "line",
    [
        *("salt, to taste", "2% milk", "00 flour", "1/2-inch dice", "carrots, 1/2-inch dice", "70% dark chocolate"),
        *("5-spice powder", "Oil for frying (350F/180C)", "warm water (40 C)", "Rice, to serve 4", "7. Salt"),
        *("Naan (Note 5)", "Chicken, cut into 8 pieces", "Salt for 4 quarts of water", "0 g salt"),
    ],
)
def test_a_number_that_is_no_amount_is_not_one(line):
    assert read_line(line)[1:] == (0, Kind.NONE, False)


@pytest.mark.parametrize(
    "line", ["250 zorks flour", "250 flour", "30 butter", "180 rolled oats", "150 chorizo, diced", "400 mushrooms"]
)
def test_a_large_number_with_no_unit_is_grams_and_doubted(line):
    reading = read_foods(line)
    assert reading.line[1:3] == (float(line.split()[0]), Kind.MASS) and reading.lacks_unit


def test_a_small_count_is_doubted_only_of_what_nobody_counts():
    lines = ["3 brown sugar", "2 ground beef", "3 sugar cubes", "60 mini marshmallows", "2 eggs"]
    assert [read_foods(line).lacks_unit for line in lines] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("line", "amount"),
    [
        ("3 tomatoes, chopped (or 1 tin, about 400 g, chopped tomatoes)", 3),
        ("4 peaches [or 2 tins, 400 g each]", 4),
        ("2 bananas (can substitute 1 cup, 250 g, applesauce)", 2),
        ("3 ears corn, or 1 can (15 oz) corn", 3),
        ("1 cup peas (or 1/2 can, about 8 ounces, peas)", CUP),
        ("3 pears (if using tinned, 400 g)", 3),
        ("3 pears (a 400 g tin works too)", 3),
        ("3 pears (instead of 2 tins, 400 g each)", 3),
        ("3 pears (500 g, tinned is fine)", 500),
        ("2 onions (or about 300 g)", 300),
        ("2 leeks (or shallots), sliced (250 g)", 250),
    ],
)
def test_the_amount_of_an_alternative_is_not_the_lines(line, amount):
    assert read_line(line).amount == pytest.approx(amount, rel=1e-4)


def test_any_proper_fraction_is_read():
    for denominator in [*range(2, 100), 100, 128]:
        for numerator in {1, denominator // 2, denominator - 1} - {11}:  # "11/2" has lost a space
            for slash in "/⁄":
                line = f"{numerator}{slash}{denominator} cup milk"
                assert read_line(line)[:2] == ("milk", pytest.approx(CUP * numerator / denominator, rel=1e-4)), line


@pytest.mark.parametrize(
    ("amount", "size"),
    [
        *(("1/4th cup", CUP / 4), ("1 / 48 tsp", TSP / 48), ("one sixth cup", CUP / 6), ("1 1/20 oz", 1.05 * OZ)),
        *(("2 tablesponn", 2 * TBSP), ("1 teasppon", TSP), ("2 tbps", 2 * TBSP), ("2 cusp", 2 * CUP)),
        *(("8 ounzes", 8 * OZ), ("2 punds", 2 * LB), ("1 ltire", 1000), ("1 kilogam", 1000), ("1 heaped tps", TSP)),
        *(("1 UK pint", 568.26), ("1 pint (imperial)", 568.26), ("1/2 imperial gallon", 2273.05)),
        *(("2 Australian tablespoons", 40), ("1 metric cup", 250), ("10 imp. fl oz", 284.13), ("1 US cup", CUP)),
    ],
)
def test_unusual_mistyped_and_regional_measures(amount, size):
    assert read_line(f"{amount} cream")[:2] == ("cream", pytest.approx(size, rel=1e-4))


@pytest.mark.parametrize("food", ["tablets rennet", "teabags", "rounds pita", "lite yogurts", "English muffins"])
def test_a_word_near_a_unit_is_no_unit(food):
    assert read_line(f"2 {food}")[1:3] == (2, Kind.COUNT)


@pytest.mark.parametrize(
    ("line", "foods"),
    [
        ("2 eggs + 3 yolks", {"egg": 2, "egg yolk": 3}),
        ("one egg and two whites", {"egg": 1, "egg white": 2}),
        ("3 large eggs (plus 1 yolk)", {"large egg": 3, "egg yolk": 1}),
        ("50 g butter & 20 ml oil", {"butter": 50, "oil": 20}),
        ("200 g flour, 2 eggs, 100 ml milk", {"flour": 200, "egg": 2, "milk": 100}),
        ("1 green and 2 red apples", {"green apple": 1, "red apple": 2}),
        ("2 eggs, plus 1 for glazing", {"egg, plus for glazing": 3}),
        ("3 limes, 2 juiced and 1 cut into wedges", {"lime, juiced and cut into wedge": 3}),
        ("1 duck, cut into 2 legs and 2 breasts", {"duck, cut into 2 leg and breast": 1}),
        ("500 g beef, 2 steaks", {"beef, steak": 500}),
    ],
)
def test_each_food_on_a_line_has_its_own_amount(line, foods):
    assert {food.text: food.amount for food in read_foods(line).foods} == foods


@pytest.mark.parametrize(
    "line",
    [
        *("For the sauce:", "For the sauce", "For 12 muffins:", "FILLING", "Dry Ingredients", "To make the dough"),
        *("Toppings (optional)", "**Dressing**", "-----", "1 5-quart Dutch oven", "900g loaf tin"),
        *("Sauce (makes 2 cups):", "Note: 2 cups of spinach will do"),
    ],
)
def test_headings_and_equipment_add_nothing(line):
    assert read_line(line)[1:] == (0, Kind.NONE, True)


@pytest.mark.parametrize(
    "line", ["For serving: 4 cups rice", "SALT", "whipped topping", "Sugar: 100g", "butter for the loaf pan"]
)
def test_a_food_is_no_heading(line):
    assert not read_line(line).is_heading


@pytest.mark.parametrize(
    ("line", "rewritten", "factor"),
    [
        ("1 cup flour, sifted", "236.6 ml flour, sifted", 1),
        ("1 (15 ounce) can chickpeas", "425g tin of chickpeas", 1),
        ("1 (8 ounce) package cream cheese", "454 g cream cheese", 2),
        ("1 (2 pound) salmon fillet", "2 (907 g) salmon fillet", 2),
        ("1 large tomato, diced", "2 large tomatoes, diced", 2),
        ("1 bay leaf", "2 bay leaves", 2),
        ("1 egg + 1 yolk", "2 eggs + 2 yolks", 2),
        ("7 oz extra-firm tofu", "14 oz Extra Firm Tofu", 2),
    ],
)
def test_a_rewrite_keeps_the_text(line, rewritten, factor):
    text, amount, kind, _ = read_line(line)
    assert read_line(rewritten) == (text, pytest.approx(factor * amount, rel=0.002), kind, False)


SPELLED_UNITS = [
    (name, size, kind)
    for names, size, kind in [
        ("g,G,gr,gms,grams", 1, Kind.MASS),
        ("kg,kilos,kilograms", 1000, Kind.MASS),
        ("oz,oz.,ounce,ounces", OZ, Kind.MASS),
        ("lb,lbs.,pounds", LB, Kind.MASS),
        ("ml,mL,millilitres", 1, Kind.VOLUME),
        ("l,L,litres,liter", 1000, Kind.VOLUME),
        ("cup,Cups,c.", CUP, Kind.VOLUME),
        ("T,tbsp,Tbsp.,tbs,tablespoons", TBSP, Kind.VOLUME),
        ("t,tsp,tsp.,teaspoons", TSP, Kind.VOLUME),
        ("fl oz,fl. oz.,fluid ounces", CUP / 8, Kind.VOLUME),
    ]
    for name in names.split(",")
]
GLYPHS = {Fraction(1, 2): "½", Fraction(1, 4): "¼", Fraction(3, 4): "¾", Fraction(1, 3): "⅓", Fraction(1, 8): "⅛"}
LAYOUTS = ["{a} {food}", "{a} of {food}", "▢ {a} {food}", "- {a} {food}", "{food} - {a}", "{food} ({a})", "{food}: {a}"]


def spellings(whole, part):
    if not part:
        return [f"{whole}", f"{whole}.0"]
    if whole:
        forms = [f"{whole}{link}{part}" for link in (" ", "-", " and ", " & ")]
        forms += [f"{whole}{GLYPHS[part]}", f"{whole} {GLYPHS[part]}"]
    else:
        forms = [f"{part}", GLYPHS[part], f"{part}".replace("/", "⁄")]
    decimal = f"{float(whole + part):.6f}".rstrip("0")
    return [*forms, decimal, *([decimal.replace(".", ",")] if part.denominator <= 4 else [])]


def test_reads_back_any_supported_spelling():
    rng = random.Random(0)
    for _ in range(5000):
        part = rng.choice([0, *GLYPHS])
        whole = rng.randint(0 if part else 1, 12)
        unit, size, kind = rng.choice(SPELLED_UNITS)
        food = rng.choice(["flour", "olive oil", "ground beef", "plain yogurt"])
        amount = rng.choice(spellings(whole, part)) + rng.choice([" ", "", "\xa0"]) + unit
        line = rng.choice(LAYOUTS).format(a=amount, food=food)
        assert read_line(line) == (food, pytest.approx(float(whole + part) * size, rel=1e-4), kind, False), line


FRAGMENTS = [
    *("0", "1", "2", "12", "400", "1/2", "1/0", "½", "0,5", "1,000", "99999999999", *"(),:-/+&x"),
    *("of", "or", "to", "a", "and", "half", "plus", "about", "each", "total", "from", "one"),
    *("cup", "g", "oz", "c.", "T", "can", "cans", "stick", "butter", "eggs", "large", "pinch", "inch", "for", "&#0;"),
    *("yolks", "red", "imperial", "use"),
]
LINES = st.text() | st.builds(str.join, st.sampled_from([" ", ""]), st.lists(st.sampled_from(FRAGMENTS), max_size=14))


def assert_well_formed(line):
    text, amount, kind, is_heading = read_line(line)
    assert math.isfinite(amount) and amount >= 0, line
    assert (amount == 0) == (kind is Kind.NONE), line
    assert not (is_heading and amount), line
    assert text or not line.strip(), line


@SEEDED
@given(LINES)
def test_any_text_gives_a_well_formed_reading(line):
    assert_well_formed(line)


def test_any_jumble_of_recipe_words_gives_a_well_formed_reading():
    rng = random.Random(0)
    for _ in range(10_000):
        assert_well_formed(" ".join(rng.choices(FRAGMENTS, k=rng.randint(1, 12))))


def test_the_short_cut_for_plain_lines_agrees_with_the_full_reading():
    rng = random.Random(0)
    words = [word for word in FRAGMENTS if word.isalpha()] + ["flour", "packed", "baking", "dish", "teaspoons", "dry"]
    for _ in range(3000):
        line = f"{rng.choice(['2', '1/2', '1 1/4', '250'])} {rng.choice(['cups', 'oz', 'ml'])} rice "
        line += " ".join(rng.choices(words, k=rng.randint(1, 3)))
        assert read_line(line) == read_line(f" {line}"), line  # the space keeps it from the short cut


def lines_run(function, argument):
    """Python lines executed: a measure of work that does not depend on the machine."""
    count = 0

    def trace(frame, event, arg):
        nonlocal count
        count += 1
        return trace

    function(argument)  # fills the caches
    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function(argument)
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize(
    "piece", ["1 ", "1/2 ", "1 cup ", "2 x ", "(1 g) ", "about ", "a ", "1 - ", "large ", "((", "1 can (2 oz) or ", "½"]
)
def test_work_grows_linearly_with_length(piece):
    short, long = (lines_run(read_line, f"2 {piece * repeats}1 oz") for repeats in (100, 800))
    assert long < 9 * short


@pytest.mark.parametrize("piece", ["9", "1,", "1.", " ", "-", "a-", "1 and ", "&#1", "*", "c. a "])
def test_a_very_long_line_is_read(piece):
    # Work inside a pattern cannot be counted, but at this length one that backtracks would not finish.
    assert_well_formed(piece * (30_000 // len(piece)) + "!")

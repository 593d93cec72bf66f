"""Seeded properties of the value and list parsers."""

import json
import math
import random
import sys
from contextlib import suppress

import pytest
from reading_samples import read, read_one

from recipe_hf.model.records import MAX_RECIPE_CHARACTERS, RecipeError

SEEDS = range(3)
FIELDS = ["title", "ingredients", "steps", "servings", "tags", "category", "nutrition", "calories", "fat"]
PIECES = [
    *"0123456789.,/-–<>~%()[]{}\"'\\:;|&# \n\t\0½⅓²٣１é\ud800",
    *["kcal", "kJ", "g", "mg", "fat ", "of which ", "per 100 g", "c(", "NA", "nan", "&amp;", "<br>", "e9", " to "],
]
KEYS = ["name", "text", "amount", "unit", "value", "items", "steps", "fat", "energy", "servingSize", "1", "@type"]
ITEM_CHARACTERS = "ab1 ,;|'\"\\()[]{}é½"
REPEATED = ["1", "1,", "1 ", " ", "(", "['", '"', "\\", "<a ", "<br ", "&amp;", "&", "fat 1g ", "1/", "a\n", "{'a"]
UNITS = {
    "calories": {"": 1, "kcal": 1, "Cal": 1, "calories": 1, "kJ": 1 / 4.184},
    "fat_g": {"": 1, "g": 1, "G": 1, "grams": 1, "mg": 1e-3},
    "sodium_mg": {"": 1, "mg": 1, "milligrams": 1, "g": 1e3, "µg": 1e-3},
}


def noise(rng, depth=0):
    kind = rng.random()
    if kind < 0.7 or depth > 2:
        return "".join(rng.choices(PIECES, k=rng.randrange(9)))
    if kind < 0.8:
        return rng.choice([None, True, 0, -1, 2.5, 10**400, math.inf, math.nan])
    items = [noise(rng, depth + 1) for _ in range(rng.randrange(4))]
    return items if kind < 0.9 else {rng.choice(KEYS): item for item in items}


@pytest.mark.parametrize("seed", SEEDS)
def test_any_cell_gives_a_valid_record_or_a_message(seed):
    rng = random.Random(seed)
    for _ in range(2500):
        with suppress(RecipeError):
            recipe, _ = read_one(**{rng.choice(FIELDS): noise(rng)})
            assert json.loads(json.dumps(recipe, allow_nan=False, ensure_ascii=False).encode()) == recipe
            assert all(amount >= 0 for amount in (recipe["nutriments"] or {}).values())


@pytest.mark.parametrize("seed", SEEDS)
def test_no_typed_value_raises_once_the_decimal_mark_is_given(seed):
    rng = random.Random(seed)
    rows = [{"title": "Soup", "calories": noise(rng, 3), "fat": noise(rng, 3)} for _ in range(2000)]
    assert len(read(rows, decimal_mark=rng.choice(".,"), basis="per_100g")) == len(rows)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("mark", "groupings"), [(".", ["", ",", " ", "'"]), (",", ["", ".", "\u202f"])])
def test_a_value_reads_back_in_any_spelling(seed, mark, groupings):
    rng = random.Random(seed)
    rows, expected = [], []
    for _ in range(500):
        name, decimals = rng.choice(list(UNITS)), rng.randrange(4)
        unit, size = rng.choice(list(UNITS[name].items()))
        amount = round(10 ** rng.uniform(-1, 6.5), decimals)
        number = f"{amount:,.{decimals}f}".translate({ord(","): rng.choice(groupings), ord("."): mark})
        before, share = rng.choice([("", 1), ("~", 1), ("about ", 1), ("<", 0.5), ("less than ", 0.5)])
        after = rng.choice(["", " ", " per serving", " (12%)"])
        rows.append({"title": "Soup", name: f"{before}{number}{rng.choice(['', ' ', chr(160)])}{unit}{after}"})
        expected.append({name: pytest.approx(amount * size * share, rel=1e-5)})
    assert [recipe["nutriments"] for recipe in read(rows, decimal_mark=mark)] == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_list_reads_back_from_any_literal(seed):
    rng = random.Random(seed)
    for _ in range(200):
        items = [f"x{''.join(rng.choices(ITEM_CHARACTERS, k=6))}x" for _ in range(rng.randrange(1, 5))]
        inside = json.dumps(items, ensure_ascii=False)[1:-1]
        for literal in (json.dumps(items), repr(items), f"c({inside})", f"[{' '.join(map(repr, items))}]"):
            assert read_one(steps=literal)[0]["steps"] == items


def steps_taken(field, text):
    """Python's own count of calls, which no other load on the machine can change."""
    count = 0

    def on_call(*_):
        nonlocal count
        count += 1

    sys.setprofile(on_call)
    try:
        with suppress(RecipeError):
            read_one(**{field: text})
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("field", ["ingredients", "servings", "nutrition", "fat"])
def test_work_grows_no_faster_than_the_text(field):
    for piece in REPEATED:
        assert steps_taken(field, f"x {piece * 1200}x") < 5 * steps_taken(field, f"x {piece * 300}x"), piece


@pytest.mark.parametrize("field", ["ingredients", "nutrition", "fat"])
def test_no_pattern_backtracks(field):
    """Calls do not count the work inside a pattern. At this length, a quadratic one would in effect never return."""
    for piece in REPEATED:
        text = piece * (MAX_RECIPE_CHARACTERS // 4 // len(piece))
        try:
            assert read_one(**{field: f"[{text}x"})[0]["title"] == "Soup"
        except RecipeError as error:
            assert "over the limit" in str(error) or "begins as a list" in str(error)

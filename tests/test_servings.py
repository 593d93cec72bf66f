import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_amounts import FRAGMENTS, SEEDED, lines_run

from recipe_hf.model.servings import read_servings


@pytest.mark.parametrize(
    ("value", "servings"),
    [
        (4, 4),
        (2.5, 2.5),
        ("Serves 4-6", 5),
        ("4 to 6 servings", 5),
        ("serves four", 4),
        ("Feeds 6", 6),
        ("12 muffins", 12),
        ("Makes about 2 dozen", 24),
        ("4 Personen", 4),
        ("1 loaf (12 slices)", 12),
        ("24 cookies (12 servings)", 12),
        ("Makes 1 cake, serves 8", 8),
        ("Serves 4 (makes 12)", 4),
        (["4", "4 servings"], 4),
    ],
    ids=str,
)
def test_reads_a_yield(value, servings):
    assert read_servings(value) == servings


@pytest.mark.parametrize(
    "value", ["1 loaf", "1 9-inch pie", "8x8 pan", "2 cups", "500 ml", ["2", "2 cups"], "a crowd", ""], ids=repr
)
def test_a_yield_that_counts_no_portions_is_unknown(value):
    assert read_servings(value) is None


@pytest.mark.parametrize(
    "value", [None, True, 0, -2, "-2", "0", float("nan"), float("inf"), 10**6, {"a": 4}, []], ids=repr
)
def test_an_impossible_value_is_unknown(value):
    assert read_servings(value) is None


def test_reads_back_any_supported_spelling():
    rng = random.Random(0)
    forms = ["{}", "Serves {}", "SERVES: {}", "{} servings", "Makes {} bars", "Yield: {}", "for {} people", "about {}"]
    for _ in range(1000):
        low = rng.randint(2, 60)
        high = low + rng.choice([0, 0, 1, 2, 4])
        number = f"{low}{rng.choice(['-', ' - ', '–', ' to ', ' or '])}{high}" if high > low else low
        text = rng.choice(forms).format(number)
        assert read_servings(text) == (low + high) / 2, text


JUMBLES = st.lists(st.sampled_from([*FRAGMENTS, "serves", "servings", "makes", "loaf"]), max_size=8).map(" ".join)
SCALARS = st.none() | st.floats() | st.integers() | st.text() | JUMBLES


@SEEDED
@given(SCALARS | st.lists(SCALARS, max_size=4))
def test_any_value_gives_a_positive_number_or_none(value):
    servings = read_servings(value)
    assert servings is None or 0 < servings <= 10_000


@pytest.mark.parametrize("piece", ["1 ", "1 loaf ", "serves ", "2 x ", "1 cup "])
def test_work_grows_linearly_with_length(piece):
    short, long = (lines_run(read_servings, piece * repeats) for repeats in (100, 800))
    assert long < 9 * short

import numpy as np
import pytest
from evaluation_samples import made_up, prediction, recipe
from sklearn.metrics import average_precision_score

from recipe_hf.evaluation import comparison
from recipe_hf.evaluation.comparison import Comparison
from recipe_hf.evaluation.figures import describe, measure, metrics_of, print_metrics
from recipe_hf.evaluation.metrics import TagQuality, average_precision
from recipe_hf.model.analyzer import NO_TEXT


def near(expected):
    return pytest.approx(expected, rel=1e-5)


def test_nutriment_metrics_leave_out_missing_labels_and_intervals():
    labels = [{"calories": 100, "fat_g": 0}, {"calories": 200}, {"calories": 50}, None]
    values = [(105, [90, 120]), (240, [210, 260]), (20, None), (999, [0, 1])]
    predictions = [
        prediction(
            nutriments={"calories": value, "fat_g": 3, "salt_g": 1}, intervals={"calories": ends} if ends else {}
        )
        for value, ends in values
    ]
    assert measure([recipe(nutriments=label) for label in labels], predictions) == near(
        {
            "calories_mae": (5 + 40 + 30) / 3,
            "calories_within_10": 1 / 3,
            "calories_within_20": 2 / 3,
            "calories_coverage": 1 / 2,
            "fat_g_mae": 3,
        }
    )


def test_tag_metrics_equal_values_worked_out_by_hand():
    stated = [["a", "rare"], [], ["A"], ["a"], ["a"], ["a"], [], None]
    probabilities = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.99]
    predictions = [prediction(tag_probabilities={"a": p, "rare": 0.1}, tags=["a"] * (p > 0.55)) for p in probabilities]
    precision = (1 + 2 / 3 + 3 / 4 + 4 / 5 + 5 / 6) / 5
    expected = {"tags_map": precision, "tags_precision": 3 / 4, "tags_recall": 3 / 6, "tags_f1": 6 / 10}
    assert measure([recipe(tags=tags) for tags in stated], predictions) == near(expected)

    with_unknown = [recipe(tags=tags and [*tags, "new"]) for tags in stated]
    assert measure(with_unknown, predictions) == near(
        expected
        | {"tags_map": (precision + 5 / 7) / 2, "tags_known_map": precision, "tags_recall": 3 / 11, "tags_f1": 6 / 15}
    )


def test_other_letter_cases_match_and_unknown_labels_are_said():
    rows = [("SOUP", "Soup"), ("Soup", "Main"), ("main", "Main"), ("Tapas", "Main"), (None, "Soup")]
    recipes = [recipe(category=name, nutriments={"Umami": 2, "zinc_mg": 1}, tags=["x"]) for name, _ in rows]
    predictions = [
        prediction(category=name, category_probabilities={"Soup": 0.5, "Main": 0.5}, nutriments={"umami": 3})
        for _, name in rows
    ]
    compared = Comparison().add([recipe(category="Soup"), *recipes], [prediction(warnings=[NO_TEXT]), *predictions])
    expected = {"umami_mae": 1, "category_accuracy": 0.5, "category_macro_f1": (2 / 3 + 2 / 4 + 0) / 3}
    assert metrics_of(compared) == near(expected)
    assert compared.notes() == [
        "Rows left out for having no text: 1.",
        "Nutriments that the model does not know are left out: 'zinc_mg' (5).",
        "Nutriments matched under another spelling: 'Umami' as 'umami'.",
        "Tags that the model does not know are left out: 'x' (5).",
        "Categories that the model does not know count as missed: 'tapas' (1).",
        "Categories matched under another spelling: 'SOUP' as 'Soup', 'main' as 'Main'.",
    ]


def test_neighbours_are_by_cosine_and_among_the_labelled():
    # Two tight bundles of six, each with vectors of very different lengths, and an unlabelled recipe in the first.
    angles = np.r_[np.arange(6) / 100, 1.5 + np.arange(6) / 100, 0.025]
    vectors = np.c_[np.cos(angles), np.sin(angles)] * np.resize([1, 100], 13)[:, None]
    recipes = [recipe(tags=["a", str(n)], nutriments={"calories": 100 + 60 * (n == 0)}) for n in range(6)]
    recipes += [recipe(tags=["b"], nutriments={"calories": 900}, ingredients=["2 Red plums"])] * 6
    metrics = measure([*recipes, recipe(ingredients=[])], [prediction()] * 13, vectors)
    expected = {"tags_jaccard": (1 / 3 + 1) / 2, "ingredients_jaccard": 1, "calories_gap": 10 * 60 / 60}
    assert metrics == near({f"neighbour_{key}": value for key, value in expected.items()})


def test_chunks_change_nothing_and_few_recipes_are_kept(monkeypatch):
    monkeypatch.setattr(comparison, "SAMPLE_SIZE", 40)
    recipes, predictions, embeddings = made_up(400)
    chunked = Comparison()
    for start in range(0, 400, 70):
        chunked.add(*(rows[start : start + 70] for rows in (recipes, predictions, embeddings)))
    assert metrics_of(chunked) == measure(recipes, predictions, embeddings)
    assert len(chunked.sample) == 40
    assert 150 < np.mean([kept["id"] for kept, _ in chunked.sample]) < 250
    assert "within a random 40" in chunked.notes()[-1]
    errors = [
        abs(r["nutriments"]["calories"] - p["nutriments"]["calories"])
        for r, p in zip(recipes, predictions, strict=True)
    ]
    assert [m.recipe["id"] for m in chunked.mistakes("nutriment", "calories")] == np.argsort(errors)[:-11:-1].tolist()


def test_no_labels_give_no_metrics():
    assert measure([], [], np.zeros((0, 4))) == {}
    assert measure([recipe()], made_up(1)[1], np.ones((1, 4))) == {}


def test_metrics_have_readable_names_in_real_units():
    assert describe("calories_mae") == "Calories: mean absolute error (kcal)"
    assert describe("saturated_fat_g_mae") == "Saturated fat: mean absolute error (g)"
    assert describe("umami_mae") == "Umami: mean absolute error"
    assert all(describe(key) != key for key in measure(*made_up(30)))


def test_the_table_shows_names_as_text(capsys):
    columns = {
        "Empty": {},
        "Stage 1": {"calories_mae": 31.26},
        "Stage 2": {"calories_mae": 1234.5, "[/b]\x1b_mae": 0.5},
    }
    print_metrics(columns, "[red]Title")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"[red]Title", "Metric Stage 1 Stage 2", "Calories: mean absolute error (kcal) 31.3 1,234"} <= set(lines)
    assert "[/b]\\x1b: mean absolute error 0.500" in lines


def test_average_precision_is_scikit_learns_also_with_ties():
    random = np.random.default_rng(0)
    truth, scores = random.random(200) < 0.2, random.random(200).round(1)
    assert average_precision(truth, scores, 1) == near(average_precision_score(truth, scores))


def test_a_small_split_estimates_the_mean_average_precision_of_a_large_one():
    random = np.random.default_rng(0)
    truth = random.random((1000, 20)) < np.geomspace(0.5, 0.02, 20)
    scores = 1.5 * truth + random.normal(size=truth.shape)

    def mean_over(splits, **options):
        found = (TagQuality.scores(None, scores[rows], truth[rows], truth[rows], **options) for rows in splits)
        return np.mean([metrics["map"] for metrics in found])

    small, large = np.arange(1000).reshape(-1, 40), mean_over([slice(None)])
    assert mean_over(small) > large + 0.15
    assert mean_over(small, map_recipes=1000) == pytest.approx(large, abs=0.06)

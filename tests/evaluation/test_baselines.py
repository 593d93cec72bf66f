from types import SimpleNamespace

import pytest
from evaluation_samples import recipe

from recipe_hf.evaluation.baselines import baseline_metrics

CONFIG = SimpleNamespace(
    nutriment_names=["calories"], tag_names=["hot"], category_names=["a", "b"], targets=[], label_map={}
)


def corpus(count, flipped=False):
    """One recipe in three is a cake, and its title says so."""
    for number in range(count):
        is_cake = (number % 3 == 0) != flipped
        labels = {
            "nutriments": {"calories": 500 if is_cake else 100},
            "tags": ["hot"] * is_cake,
            "category": "ab"[is_cake],
        }
        yield recipe(title="cake" if number % 3 == 0 else "salad", ingredients=[], steps=[], **labels)


@pytest.mark.parametrize("training", [list(corpus(60)), None])
def test_the_constant_and_tfidf_on_labels_that_one_word_decides(training):
    constant, tfidf = baseline_metrics(CONFIG, training, list(corpus(30))).metrics.values()
    assert [constant["calories_mae"], constant["category_accuracy"]] == pytest.approx([400 / 3, 2 / 3], rel=1e-4)
    assert tfidf["calories_mae"] < 10 and tfidf["category_accuracy"] == tfidf["tags_map"] == tfidf["tags_f1"] == 1


def test_they_never_see_the_labels_that_they_are_scored_on():
    assert (
        baseline_metrics(CONFIG, list(corpus(60)), list(corpus(30, flipped=True))).metrics["TF-IDF"][
            "category_accuracy"
        ]
        == 0
    )

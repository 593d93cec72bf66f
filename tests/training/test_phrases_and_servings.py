from types import SimpleNamespace

import numpy as np
import pytest
import torch
from runs import config_of

from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.portions import CHOICES, ServingsEstimator
from recipe_hf.training.cache import Vectors
from recipe_hf.training.corpus import Corpus
from recipe_hf.training.servings import USUAL_SERVINGS, servings_labels


def test_phrases_learn_a_label_that_one_word_decides(trained):
    def marked(recipe, is_baked):
        step = "Bake in the oven." if is_baked else "Chill in the fridge."
        return recipe | {"steps": [step], "tags": ["baked"] * is_baked, "category": "hot" if is_baked else "cold"}

    starter = load_starter()
    # The heads learn nothing at this rate, so what the model knows comes from the phrases.
    folder = trained("--head_learning_rate", "0", recipes=[marked(r, n % 2) for n, r in enumerate(starter[::4])])
    assert config_of(folder)["phrase_counts"].keys() == {"title", "line", "step"}
    unseen = [marked(recipe, n % 2) for n, recipe in enumerate(starter[1::16])]
    predictions = load_analyzer(str(folder)).predict(unseen)
    assert [(p["tags"], p["category"]) for p in predictions] == [(r["tags"], r["category"]) for r in unseen]


def estimate(**odds):
    estimator = ServingsEstimator(SimpleNamespace(channels=[{"mean": 5.7}], basis="per_serving", dish_width=4))
    return estimator.estimate(torch.tensor([[odds.get(f"of_{choice}", 0.0) for choice in CHOICES]])).item()


def test_the_estimate_covers_near_choices_and_picks_between_far_ones():
    assert estimate(of_4=1.0) == pytest.approx(4, rel=0.03)
    assert 8 / 1.2 < estimate(of_6=0.5, of_8=0.5) < 6 / 0.8
    assert estimate(of_4=0.6, of_24=0.4) == pytest.approx(4, rel=0.03)


def labels_for(grams, stated, lessons=3):
    """Recipes of one line, of a food with 200 kcal in 100 g, and 500 kcal in a serving."""
    count, ones = len(grams), np.ones(len(grams), np.int64)
    arrays = {f"{role}_{part}": ones for role in ("title", "line", "step") for part in ("counts", "lengths")}
    arrays |= {"line_segments": 0 * ones, "line_kinds": ones, "line_amounts": np.float32(grams)}
    arrays |= {"servings": np.float32(stated), "training_rows": np.arange(count), "validation_rows": ones[:0]}
    taught = {"lesson_labels": np.full((lessons, 1), 200.0), "lesson_grams": np.full((lessons, 4), np.nan)}
    vectors = Vectors([np.ones((3, 2), np.float32)], np.array([0, 3]))
    return servings_labels(Corpus(arrays), np.full(count, 500.0), vectors, taught)


def test_a_corpus_of_one_size_gets_one_number_of_servings():
    assert labels_for([430, 500, 560, 500], stated=[0, 0, 0, 6]) == pytest.approx([2, 2, 2, 6])


def test_sizes_that_differ_widely_are_told_apart():
    assert labels_for([250, 250, 1000, 4000, 4000], stated=[0] * 5) == pytest.approx([1, 1, 4, 16, 16], rel=0.15)


def test_without_usda_servings_are_only_made_up_where_none_is_stated():
    assert labels_for([500, 900], stated=[0, 0], lessons=0).tolist() == [USUAL_SERVINGS] * 2
    assert np.isnan(labels_for([500, 900], stated=[0, 3], lessons=0)[0])

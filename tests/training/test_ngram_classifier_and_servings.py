import numpy as np
import pytest
import torch
from runs import config_of
from scipy import sparse
from tiny import make_tokenizer

from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.batching import build_table, recipe_ngrams, serialize_all
from recipe_hf.model.configuration_recipe import RecipeConfig
from recipe_hf.model.modeling_recipe import ServingsEstimator
from recipe_hf.training.corpus import Corpus
from recipe_hf.training.dataset import USUAL_SERVINGS, servings_labels
from recipe_hf.training.ngram_classifier import USUAL_SHARES, Examples, fit_shares
from recipe_hf.training.vectors import Vectors


def test_phrases_learn_a_label_that_one_word_decides(trained):
    def marked(recipe, is_baked):
        step = "Bake in the oven." if is_baked else "Chill in the fridge."
        return recipe | {"steps": [step], "tags": ["baked"] * is_baked, "category": "hot" if is_baked else "cold"}

    starter = load_starter()
    # The heads learn nothing at this rate, so what the model knows comes from the phrases.
    folder = trained("--head_learning_rate", "0", recipes=[marked(r, n % 2) for n, r in enumerate(starter[::4])])
    assert config_of(folder)["phrases_size"] > 0
    unseen = [marked(recipe, n % 2) for n, recipe in enumerate(starter[1::16])]
    predictions = load_analyzer(str(folder)).predict(unseen)
    assert [(p["tags"], p["category"]) for p in predictions] == [(r["tags"], r["category"]) for r in unseen]


def test_a_recipe_has_each_phrase_once_and_apart_by_role():
    recipes = [{"ingredients": ["salt"]}, {"ingredients": ["salt", "1 g salt"], "steps": ["salt salt salt"]}]
    slots, counts = recipe_ngrams(build_table(serialize_all(recipes), make_tokenizer().backend_tokenizer), 1 << 19)
    # The word and the word at a start; in the step, also the word after itself.
    assert counts.tolist() == [2, 5] and len(set(slots[2:])) == 5
    assert set(slots[:2]) < set(slots[2:])


def test_the_narrow_regression_keeps_the_phrases_that_decide():
    has = np.random.default_rng(0).random((600, 200)) < 0.1
    broad, narrow = Examples(sparse.csr_array(1.0 * has), np.ones(200, int)).fit(1.0 * (has[:, 3] | has[:, 7]))[:, :-1]
    assert set(np.argsort(broad)[-2:]) == set(np.flatnonzero(abs(narrow) > 1)) == {3, 7}
    assert np.count_nonzero(narrow) < 50 < np.count_nonzero(broad)


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_the_blend_follows_the_validation_labels(is_exclusive):
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (4000, 5, 3))
    probabilities = logits @ [0.1, 0.0, 0.9]
    if is_exclusive:
        truth = np.eye(5)[(probabilities + random.gumbel(size=probabilities.shape)).argmax(1)]
    else:
        truth = 1.0 * (probabilities + random.logistic(size=probabilities.shape) > 0)
    assert fit_shares(logits, truth, is_exclusive) == pytest.approx([0.1, 0.0, 0.9], abs=0.05)
    assert fit_shares(logits[:0], truth[:0], is_exclusive) == pytest.approx(USUAL_SHARES)


def estimate(**probabilities):
    estimator = ServingsEstimator(config := RecipeConfig())
    return estimator.estimate(
        torch.tensor([[probabilities.get(f"of_{choice}", 0.0) for choice in config.servings_choices]])
    ).item()


def test_the_estimate_covers_near_choices_and_picks_between_far_ones():
    assert estimate(of_4=1.0) == pytest.approx(4, rel=0.03)
    assert 8 / 1.2 < estimate(of_6=0.5, of_8=0.5) < 6 / 0.8
    assert estimate(of_4=0.6, of_24=0.4) == pytest.approx(4, rel=0.03)


def labels_for(grams, stated, examples=3):
    """Recipes of one line, of a food with 200 kcal in 100 g, and 500 kcal in a serving."""
    count, ones = len(grams), np.ones(len(grams), np.int64)
    arrays = {f"{role}_{part}": ones for role in ("title", "line", "step") for part in ("counts", "lengths")}
    arrays |= {"line_segments": 0 * ones, "line_kinds": ones, "line_amounts": np.float32(grams)}
    arrays |= {"servings": np.float32(stated), "training_rows": np.arange(count), "validation_rows": ones[:0]}
    taught = {"food_nutriments": np.full((examples, 1), 200.0), "food_grams": np.full((examples, 4), np.nan)}
    vectors = Vectors([np.ones((3, 2), np.float32)], np.array([0, 3]))
    return servings_labels(Corpus(arrays), np.full(count, 500.0), vectors, taught, RecipeConfig())


def test_a_corpus_of_one_size_gets_one_number_of_servings():
    assert labels_for([430, 500, 560, 500], stated=[0, 0, 0, 6]) == pytest.approx([2, 2, 2, 6])


def test_sizes_that_differ_widely_are_told_apart():
    assert labels_for([250, 250, 1000, 4000, 4000], stated=[0] * 5) == pytest.approx([1, 1, 4, 16, 16], rel=0.15)


def test_without_usda_servings_are_only_made_up_where_none_is_stated():
    assert labels_for([500, 900], stated=[0, 0], examples=0).tolist() == [USUAL_SERVINGS] * 2
    assert np.isnan(labels_for([500, 900], stated=[0, 3], examples=0)[0])

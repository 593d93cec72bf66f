import numpy as np
import pytest
from tiny import make_tokenizer

from recipe_hf.data.dataset import Records
from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.training.corpus import MAX_VALIDATION_RECIPES, build_corpus, choose_validation, near_duplicate_groups


def groups_of(recipes):
    return near_duplicate_groups(np.concatenate(recipes), np.array([*map(len, recipes)]), np.full(len(recipes), -1))


@pytest.mark.parametrize(("shared", "linked"), [(6, True), (4, False)])
def test_recipes_are_linked_by_most_of_their_lines(shared, linked):
    """Pairs of seven lines each: six in common overlap by 0.75, and four by 0.4."""
    recipes = [np.arange(7) + 20 * pair + shift for pair in range(500) for shift in (0, 7 - shared)]
    groups = groups_of(recipes)
    assert len(set(groups)) == (500 if linked else 1000)
    assert ((groups[::2] == groups[1::2]) == linked).all()


def test_variants_stay_on_one_side():
    originals = load_starter()
    renamed = [r | {"title": f"Best {r['title']}", "ingredients": r["ingredients"][::-1]} for r in originals]
    namesakes = [r | {"title": r["title"].upper(), "ingredients": [f"1 {r['title']} kit"]} for r in originals]
    records = Records(originals + renamed + namesakes).table
    corpus = build_corpus(records, None, make_tokenizer().backend_tokenizer, [], seed=0, quiet=True)
    held_out = np.isin(np.arange(len(records)), corpus["validation_rows"]).reshape(3, -1)
    assert (held_out == held_out[0]).all()
    assert 0.08 < held_out.mean() <= 0.101


def test_a_corpus_of_large_families_still_gets_a_split():
    assert choose_validation(np.arange(200) // 4, seed=0).sum() == 20


def test_one_huge_family_stays_in_training():
    groups = np.arange(60_000).clip(min=2000)
    held_out = choose_validation(groups, seed=0)
    assert held_out.sum() == MAX_VALIDATION_RECIPES and not held_out[:2001].any()
    assert (held_out != choose_validation(groups, seed=1)).any()

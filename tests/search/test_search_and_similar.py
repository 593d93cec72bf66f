import numpy as np
import pytest

from recipe_hf.inference.collection import Collection
from recipe_hf.inference.embeddings import unit_rows
from recipe_hf.inference.search import fit_scores, search
from recipe_hf.inference.similar import similar
from recipe_hf.model.records import RecipeError


def rows(results):
    return [result["row"] for result in results]


def test_an_exact_title_comes_first(model_dir, cookbook):
    collection = Collection(model_dir, [*cookbook, cookbook[0] | {"title": "Crème Brûlée without Tears"}])
    for row in (3, 20):
        assert rows(search(collection, cookbook[row]["title"].upper(), count=1)) == [row + 1]
    assert rows(search(collection, "creme brulee without tears", count=1)) == [len(collection)]


def test_a_rare_word_is_found_in_any_form_and_can_be_refused(model_dir, cookbook):
    dish = cookbook[5] | {"title": "Supper"}
    collection = Collection(
        model_dir, [dish | {"ingredients": [*dish["ingredients"], "2 pickled quinces with pecans"]}, dish]
    )
    assert rows(search(collection, "supper with quince")) == [1, 2]
    assert rows(search(collection, "supper without quince")) == [2]
    coverage = collection.keywords.coverage("pickling")
    assert coverage[0] > 0 == coverage[1]


def test_the_score_comes_from_the_decoder_or_the_title_as_the_recipe_allows(model_dir, cookbook, tiny_analyzer):
    untitled = cookbook[0] | {"title": None}
    scores = fit_scores(Collection(model_dir, [untitled, {"title": "quokka"}]), "quokka", "")
    query = unit_rows(tiny_analyzer.project_texts(["quokka"]))[0]
    decoded = unit_rows(next(tiny_analyzer.chunks(untitled)).outputs["reconstruction"][:, : len(query)])[0]
    np.testing.assert_allclose(scores, [decoded @ query, 1], atol=1e-4)


def test_similar_ranks_by_cosine_and_leaves_the_recipe_out(model_dir, cookbook, tiny_analyzer):
    collection, z_final = Collection(model_dir, cookbook), unit_rows(tiny_analyzer.embed(cookbook))
    nearest = (np.argsort(-z_final @ z_final[7])[:6] + 1).tolist()
    assert rows(similar(collection, cookbook[7], count=6)) == nearest
    for name in ({"row": 8}, {"id": cookbook[7]["id"]}, {"title": cookbook[7]["title"].lower()}):
        assert rows(similar(collection, **name, count=5)) == nearest[1:]


def test_rows_with_no_text_keep_their_place_and_are_never_results(model_dir):
    collection = Collection(model_dir, [{"id": 0, "title": "Plum jam"}, {"id": 1}, {"id": 2, "title": "Fig jam"}])
    assert rows(similar(collection, id="0")) == rows(similar(collection, title="plum")) == [3]
    assert sorted(rows(search(collection, "jam"))) == [1, 3]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"title": "jam"}, r"2 recipes match the title 'jam'. Choose one by its row: 1 \('Plum jam'\), 3"),
        ({"title": "Plumb jam"}, "Did you mean 'Plum jam'"),
        ({"id": "None"}, "No recipe has the id"),
        ({"row": 0}, "count from 1 to 3"),
        ({"row": 2}, "Row 2 has no title"),
        ({"recipe": {"servings": 2}}, "no title, ingredients or steps"),
        ({"row": 1, "title": "Fig jam"}, "Give one of"),
    ],
)
def test_an_unclear_recipe_is_an_error_before_any_embedding(model_dir, embedded_titles, given, message):
    with pytest.raises(RecipeError, match=message):
        similar(Collection(model_dir, [{"title": "Plum jam"}, {"id": 1}, {"title": "Fig jam"}]), **given)
    assert not embedded_titles

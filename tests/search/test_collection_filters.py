import pytest

from recipe_hf.inference.collection import Collection
from recipe_hf.inference.filters import Filters
from recipe_hf.inference.search import search
from recipe_hf.model.records import RecipeError

NO_LABELS = {"nutriments": None, "basis": None, "tags": None, "category": None}


def found(collection, **filters):
    results = search(collection, "dinner", count=len(collection), filters=Filters(**filters))
    return {result["row"] - 1: result for result in results}


def test_a_label_beats_the_prediction_and_a_gap_is_predicted(model_dir, cookbook, tiny_analyzer):
    dish = cookbook[0] | NO_LABELS
    predicted = tiny_analyzer.predict(dish)[0]["nutriments"]["calories"]
    labels = [None, {"calories": predicted + 500}, {"calories": 0}, {"protein_g": 3, "zinc_mg": 2}]
    collection = Collection(model_dir, [dish | {"nutriments": nutriments} for nutriments in labels])
    results = found(collection, maximum={"calories": predicted + 1})
    sources = {row: result["sources"]["nutriments"]["calories"] for row, result in results.items()}
    assert sources == {0: "prediction", 2: "label", 3: "prediction"}
    assert results[0]["nutriments"]["calories"] == pytest.approx(predicted, abs=0.01)
    assert found(collection, minimum={"Calories": 0}, maximum={"kcal": 0}).keys() == {2}
    assert found(collection, maximum={"zinc": 5}).keys() == {3}  # the model knows no zinc


def test_labels_on_another_basis_are_set_aside(model_dir, cookbook, caplog):
    per_100g = {"nutriments": {"calories": 0, "zinc_mg": 1}, "basis": "per_100g"}
    collection = Collection(model_dir, [cookbook[0] | per_100g])
    assert "per 100 g" in caplog.text
    assert not found(collection, maximum={"calories": 0})
    result = found(collection, minimum={"calories": 0})[0]
    assert result["basis"] == "per_serving" and set(result["sources"]["nutriments"].values()) == {"prediction"}
    with pytest.raises(RecipeError, match="labels are not per serving"):
        found(collection, maximum={"zinc_mg": 5})


@pytest.fixture
def predicted_quick_soups(model_dir, cookbook):
    """Makes a collection with the given labels, in which the model calls the even rows quick soups, and no others."""

    def make(field, labels):
        collection = Collection(model_dir, [cookbook[0] | NO_LABELS | {field: label} for label in labels])
        for kind, name in (("tag", "quick"), ("category", "soup")):
            predicted = collection.arrays[f"predicted_{kind}"]
            predicted[:] = False
            predicted[::2, collection.settings[f"{kind}_names"].index(name)] = True
        return collection

    return make


def test_tags(predicted_quick_soups):
    collection = predicted_quick_soups("tags", [None, None, [], ["Quick", "mum's"], ["mum's"]])
    sources = {row: result["sources"]["tags"]["quick"] for row, result in found(collection, tags="QUICK").items()}
    assert sources == {0: "prediction", 3: "label"}
    assert found(collection, tags=["quick", "mum's"]).keys() == {3}


def test_a_tag_that_the_collection_never_uses_is_predicted(predicted_quick_soups):
    results = found(predicted_quick_soups("tags", [["mum's"], ["mum's"]]), tags=["quick"])
    assert results.keys() == {0}
    assert results[0]["sources"]["tags"] == {"mum's": "label", "quick": "prediction"}


def test_categories(predicted_quick_soups):
    def shown(collection, *names):
        results = found(collection, categories=names)
        return {row: (result["category"], result["sources"]["category"]) for row, result in results.items()}

    collection = predicted_quick_soups("category", [None, "Soup", "Stew", None])
    assert shown(collection, "soup") == {0: ("soup", "prediction"), 1: ("Soup", "label")}
    assert shown(collection, "soup", "stew").keys() == {0, 1, 2}
    assert shown(predicted_quick_soups("category", ["Dinner", "Dinner"]), "soup") == {0: ("soup", "prediction")}


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"tags": ["vegn"]}, "tag 'vegn'. Did you mean 'vegan'"),
        ({"without": ["the"]}, "'the' names no food"),
        ({"categories": ["xyz"]}, "category 'xyz'. They have 'appetizer'"),
        ({"maximum": {"calries": 1}}, "Did you mean 'calories'"),
        ({"maximum": {"kj": 1}}, "nutriment 'kj'"),
        ({"maximum": {"sodium_g": 1}}, "nutriment 'sodium_g'"),
        ({"maximum": {"fat_100g": 1}}, "nutriment 'fat_100g'"),
        ({"maximum": {"fat": 1}, "minimum": {"fat_g": 2}}, "at least 2 and at most 1"),
    ],
)
def test_a_bad_filter_is_an_error_before_any_embedding(model_dir, cookbook, embedded_titles, filters, message):
    with pytest.raises(RecipeError, match=message):
        found(Collection(model_dir, cookbook), **filters)
    assert not embedded_titles

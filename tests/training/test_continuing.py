import pytest
import torch
from runs import config_of

from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.inference.loading import load_analyzer, load_model
from recipe_hf.training.arguments import RecipeTrainingArguments
from recipe_hf.training.building import Origin
from recipe_hf.training.ngram_classifier import owned_columns
from recipe_hf.training.stages import plan_stages

STILL = ("--head_learning_rate", "0", "--learning_rate", "0")


def relabelled(recipes):
    """Too few for a validation split, so that calibration leaves the heads as they are."""
    labels = [(["VEGAN", "smoky"], "Soup"), (["quick"], "Aperitif"), ([], "DESSERT"), (["smoky"], "Soup")]
    return [
        recipe | {"tags": tags, "category": category, "nutriments": {"calories": 50 * n, "fat_g": n, "Umami_mg": n}}
        for n, (recipe, (tags, category)) in enumerate(zip(recipes[1::7], labels, strict=False), 1)
    ]


@torch.no_grad()
def readings(folder, recipes):
    model = load_model(folder)
    config, outputs = model.config, model(**model.processor(recipes))
    names = [*config.nutriment_names, *config.tag_names, *config.category_names]
    columns = torch.cat([outputs.nutriments, outputs.tag_logits, outputs.category_logits], 1).T
    return dict(zip(map(str.lower, names), columns, strict=True))


def test_shared_labels_are_kept_and_new_ones_learned(trained, model_dir, few_recipes, recipes):
    corpus = relabelled(few_recipes)
    still = trained(*STILL, base=model_dir, recipes=corpus)
    config = config_of(still)
    assert config["tag_names"] == ["quick", "smoky", "vegan"]
    assert config["category_names"] == ["Aperitif", "DESSERT", "Soup"]
    assert [name.lower() for name in config["nutriment_names"]] == ["calories", "fat_g", "umami_mg"]
    old, new = readings(model_dir, recipes), readings(still, recipes)
    assert old.keys() & new.keys() == {"calories", "fat_g", "quick", "vegan", "dessert", "soup"}
    for name in old.keys() & new.keys():
        torch.testing.assert_close(new[name], old[name], atol=1e-4, rtol=1e-4)

    moved = trained("--max_steps", "30", "--num_train_epochs", "1", base=still, recipes=corpus, name="moved")
    smoky = readings(moved, corpus)["smoky"]
    assert smoky[[0, 3]].mean() > smoky[[1, 2]].mean() + 0.1


def test_a_nutriment_of_the_users_is_kept_in_another_letter_case(trained, few_recipes):
    first = trained(recipes=[recipe | {"nutriments": {"Umami_mg": 5}} for recipe in few_recipes[:3]])
    corpus = [recipe | {"nutriments": {"UMAMI_mg": 70}} for recipe in few_recipes[3:6]]
    second = trained(*STILL, base=first, recipes=corpus, name="second")
    torch.testing.assert_close(readings(second, corpus)["umami_mg"], readings(first, corpus)["umami_mg"])


@pytest.mark.parametrize("labelled", [True, False])
def test_continuing_across_bases_is_refused(refused, model_dir, few_recipes, labelled):
    recipes = [{"title": r["title"], "nutriments": r["nutriments"] if labelled else None} for r in few_recipes]
    message = refused("--basis", "per_100g", "--allow_unusual_labels", base=model_dir, recipes=recipes)
    assert "per_serving" in message and "per_100g" in message


def test_validating_across_bases_is_refused(refused, few_file, few_recipes):
    recipes = [recipe | {"basis": "per_100g"} for recipe in few_recipes]
    assert "per_100g" in refused("--validation_file", few_file, "--allow_unusual_labels", recipes=recipes)


def test_new_labels_get_phrases_though_the_base_met_more_recipes(trained, model_dir):
    def marked(recipe, is_smoked):
        tags = ["smoked"] * is_smoked + ["vegan"] * ("vegan" in recipe["tags"])
        step = "Bake in the oven." if is_smoked else "Chill in the fridge."
        return recipe | {"steps": [step], "tags": tags, "category": "hot" if is_smoked else "cold"}

    corpus, unseen = ([marked(r, n % 2) for n, r in enumerate(load_starter()[start::5])] for start in (0, 1))
    folder = trained(*STILL, base=model_dir, recipes=corpus)
    predictions = load_analyzer(str(folder)).predict(unseen)
    assert [("smoked" in p["tags"], p["category"]) for p in predictions] == [
        ("smoked" in r["tags"], r["category"]) for r in unseen
    ]
    # The tag that both corpora have keeps the phrases of the larger one.
    old, new = load_model(model_dir), load_model(folder)
    column = owned_columns(old, "tags")[old.config.tag_names.index("vegan")]
    assert owned_columns(new, "tags")[new.config.tag_names.index("vegan")].equal(column) and column.any()
    kept = new.composer.phrases.weight[: len(old.composer.phrases.weight), column]
    assert kept.equal(old.composer.phrases.weight[:, column])


def test_new_labels_learn_as_long_and_as_fast_as_in_a_fresh_run(model_dir, tmp_path):
    arguments, old, new = RecipeTrainingArguments(str(tmp_path)), load_model(model_dir), load_model(model_dir)
    same, new.config.calibration = plan_stages(arguments, new, 200)[0], {}
    fresh = plan_stages(arguments, new, 200)[0]
    new.origin = Origin(old.config, "", "", {})
    new.config.tag_names = [*old.config.tag_names, "smoked"]
    wider = plan_stages(arguments, new, 200)[0]
    assert (wider.steps, wider.label_learning_rate) == (fresh.steps, fresh.label_learning_rate)
    assert wider.head_learning_rate == same.head_learning_rate == same.label_learning_rate < fresh.head_learning_rate

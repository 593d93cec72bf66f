"""Messy labels: variants of spelling, the label map, a least count, and the suggested map."""

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from recipe_hf import Collection, Filters, RecipeError, RecipeTrainer, RecipeTrainingArguments, build_model
from recipe_hf.evaluation.figures import measure
from recipe_hf.model.batching import label_key
from recipe_hf.training.suggestions import cluster


@pytest.mark.parametrize(
    "spellings",
    [
        "Main|Mains|main course|Main Dishes|MAIN-COURSE",
        "Appetizer|Appetisers",
        "Stir fry|stir-fries|Stirfry",
        "Entrée|entree",
        "Savoury|savory",
        "Mac & cheese|mac and cheese",
        "Kid's|kids",
        "Soup recipes|soup",
        "30-minute|30 minutes",
    ],
)
def test_plain_variants_are_one_label(spellings):
    assert len(set(map(label_key, spellings.split("|")))) == 1


@pytest.mark.parametrize(
    "labels",
    [
        "$|$$",
        "<30 min|>30 min",
        "1-2|12|1.2",
        "A|A-|A+",
        "Baking|Baking dish|Baked",
        "Dessert|Desert",
        "Swiss|Swis",
        "sour|sor",
        "か|が",
    ],
)
def test_other_labels_stay_apart(labels):
    assert len(set(map(label_key, labels.split("|")))) == labels.count("|") + 1


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(categories=["Ll", "Nd", "Zs", "P"], max_codepoint=255)))
def test_outer_spaces_and_ascii_letter_case_never_matter(name):
    assert label_key(f" {name.encode().upper().decode()} ") == label_key(name)


def labelled(few, counts):
    names = [name for name, count in counts.items() for _ in range(count)]
    return [recipe | {"category": name, "tags": [name.lower()]} for recipe, name in zip(few, names, strict=False)]


def test_variants_are_merged_by_default_and_it_is_said(encoder_dir, few, capsys):
    recipes = labelled(few, {"Main": 2, "Mains": 3, "Main Course": 1, "Soup": 1})
    model = build_model(encoder_dir, recipes)
    assert (model.config.category_names, model.config.tag_names) == (["Mains", "Soup"], ["mains", "soup"])
    assert "Merged labels of category: 'Mains' + 'Main' + 'Main Course' as 'Mains'." in capsys.readouterr().err
    assert model.processor(recipes)["category_labels"].tolist() == [0] * 6 + [1]
    model.heads.category.bias.data[0] = 9
    assert measure(recipes[:6], model.predict(recipes[:6]))["category_accuracy"] == 1
    assert len(Collection(model, recipes).similar(row=7, filters=Filters(categories="main dish"))) == 6


def test_a_map_merges_drops_and_keeps_apart(encoder_dir, few, tmp_path):
    recipes = labelled(few, {"Dinners": 1, "Main": 2, "No": 1, "Green": 2, "Greens": 1, "Misc": 1})
    (tmp_path / "map.yaml").write_text("Dinner: Mains\nMisc: null\ncategory:\n  Greens: Greens\n  No: 1.10\n")
    model = build_model(encoder_dir, recipes, label_map=tmp_path / "map.yaml")
    assert model.config.category_names == ["1.10", "Green", "Greens", "Mains"]
    assert model.config.tag_names == ["green", "mains", "no"]
    assert model.processor(recipes)["category_labels"].tolist() == [3, 3, 3, 0, 1, 1, 2, -1]
    model.heads.category.bias.data[3] = 9
    scored = [*recipes[:3], recipes[-1]]
    assert measure(scored, model.predict(scored), label_map=model.config.label_map)["category_accuracy"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [("- a", "must map labels"), ("a: [b", "cannot be read"), ("a: [b]", "one label"), ("cuisine: {a: b}", "section")],
)
def test_a_bad_map_is_named(encoder_dir, few, tmp_path, text, message):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(RecipeError, match=rf"map\.yaml.*{message}"):
        build_model(encoder_dir, few, label_map=tmp_path / "map.yaml")


def test_the_least_count_is_of_merged_labels(encoder_dir, few, capsys):
    model = build_model(encoder_dir, labelled(few, {"Side": 1, "Sides": 1, "Pie": 1}), min_label_count=2)
    assert model.config.category_names == ["Side"] and "under 2 recipes: 'Pie'" in capsys.readouterr().err


def test_rare_categories_join_each_other_or_the_common_one_most_like_them():
    # Main, Cake, Pie, Tart, Stew: the three sweet ones are common once together.
    counts, vectors = np.array([40.0, 3, 2, 1, 2]), np.array([[1, 0], [0.1, 1], [0.2, 1], [0, 1], [1, 0.3]])
    assert cluster(counts, vectors, counts[:, None] * vectors).tolist() == [0, 1, 1, 1, 0]


def test_the_suggested_map_trains_as_it_is(encoder_dir, few, tmp_path, quick):
    recipes = labelled(few, {"Salad": 15, "Dessert": 15, 'Side salad: "#1"': 2, "Desserrt": 1, "Odd": 1})
    arguments = RecipeTrainingArguments(str(tmp_path), **quick)
    RecipeTrainer(build_model(encoder_dir, recipes), arguments, train_dataset=recipes).train()
    path = tmp_path / "suggested_label_map.yaml"
    suggested = yaml.safe_load(path.read_text())
    assert suggested["tags"] == {"desserrt": "dessert"}
    assert suggested["category"].keys() == {'Side salad: "#1"', "Desserrt", "Odd"}

    model = build_model(encoder_dir, recipes, label_map=path)
    assert model.config.category_names == ["Dessert", "Salad"]
    with pytest.raises(RecipeError, match="differs in: --label_map"):
        RecipeTrainer(model, arguments, train_dataset=recipes).train()

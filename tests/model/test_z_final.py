"""What `z_final` depends on, what it must not, and that the heads read nothing else."""

import pytest
import torch

from recipe_hf.model.batching import ROLES

STEW = {
    "title": "Bean stew",
    "ingredients": ["1 1/2 cups beans", "200 g bacon", "2 onions", "1 (14 ounce) can tomatoes", "salt to taste"],
    "steps": ["Fry the bacon.", "Add the rest and simmer for 40 minutes."],
    "servings": 4,
}
DOUBLED = ["3 cups beans", "400 g bacon", "4 onions", "2 (14 ounce) can tomatoes", "salt to taste"]
READINGS = ("nutriments", "tag_logits", "category_logits", "reconstruction")


@torch.no_grad()
def outputs_of(model, *recipes):
    return model(**model.processor(list(recipes)))


def gap(model, one, other):
    return (outputs_of(model, one).z_final - outputs_of(model, other).z_final).abs().max().item()


def test_labels_in_a_record_change_nothing(model):
    labels = {"id": "x", "nutriments": {"calories": 999}, "tags": ["vegan"], "category": "dessert"}
    assert gap(model, STEW, STEW | labels) == 0


def test_batch_mates_change_nothing(model, recipes):
    mates = [{"title": "Tea"}, STEW | {"servings": None}, {"steps": ["Stir well. " * 200]}, *recipes]
    together = outputs_of(model, *mates).z_final
    alone = torch.cat([outputs_of(model, recipe).z_final for recipe in mates])
    assert (together - alone).abs().max() < 1e-5


@pytest.mark.parametrize("servings", [4, None])
def test_the_order_of_lines_changes_nothing(model, servings):
    stew = STEW | {"servings": servings}
    assert gap(model, stew, stew | {"ingredients": STEW["ingredients"][::-1]}) < 1e-5


@pytest.mark.parametrize("per_100g", [False, True])
def test_doubling_amounts_with_servings_changes_nothing(model, per_100g):
    model.config.basis = "per_100g" if per_100g else "per_serving"
    assert gap(model, STEW, STEW | {"ingredients": DOUBLED, "servings": 8}) < 1e-5


@pytest.mark.parametrize(
    "change", [{"title": "Lemon cake"}, {"ingredients": DOUBLED}, {"steps": ["Bake."]}, {"servings": 8}]
)
def test_every_input_counts(model, change):
    assert gap(model, STEW, STEW | change) > 1e-3


@pytest.mark.parametrize("role", ROLES)
@torch.no_grad()
def test_the_encoder_reads_every_token_of_a_long_text(model, role):
    text = "red bean soup " * 400
    inputs = model.processor({"title": text, "ingredients": [text], "steps": [text]})
    assert inputs[f"{role}_lengths"].tolist() == [1200]
    read = []
    model.encoder.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.extend(ids[0].tolist()))
    ids = inputs[f"{role}_ids"].numpy()
    model.encode_segments(role, ids, inputs[f"{role}_lengths"].numpy())
    specials = model.processor.tokenizer.all_special_ids
    assert max(map(len, read)) <= model.config.window
    assert sorted(token for window in read for token in window if token not in specials) == sorted(ids)


def test_the_last_of_many_steps_and_lines_counts(model):
    long = STEW | {"steps": [f"Stir {n} times." for n in range(150)], "ingredients": ["1 g rice"] * 150}
    assert gap(model, long, long | {"steps": [*long["steps"][:-1], "Freeze the cake."]}) > 1e-5
    assert gap(model, long, long | {"ingredients": [*long["ingredients"][:-1], "900 g butter"]}) > 1e-3


def test_the_decoder_and_the_heads_read_only_z_final(model, recipes):
    stew, other = outputs_of(model, STEW), outputs_of(model, recipes[0])
    model.composer.register_forward_hook(lambda _, __, composition: composition._replace(z_final=stew.z_final))
    swapped = outputs_of(model, recipes[0])
    for name in READINGS:
        assert torch.equal(swapped[name], stew[name])
        assert not torch.allclose(other[name], stew[name])


def test_missing_servings_are_estimated_and_said_to_be(model):
    stated, estimated = model.analyzer().predict([STEW, STEW | {"servings": None}])
    assert stated["servings"] == 4 and estimated["servings"] >= 1
    assert not any("estimated" in warning for warning in stated["warnings"])
    assert any("estimated" in warning for warning in estimated["warnings"])


def test_remembered_vectors_agree_and_do_not_outlive_the_weights(model, recipes):
    analyzer = model.analyzer()
    for _ in range(2):
        analyzer.embed(recipes[:5])
        embeddings = torch.from_numpy(analyzer.embed(recipes))
        assert (embeddings - outputs_of(model, *recipes).z_final).abs().max() < 1e-5
        with torch.no_grad():
            for weight in model.encoder.parameters():
                weight += 0.05 * torch.randn_like(weight)

"""Each loss against a value worked out in plain Python from the model's public outputs."""

import math
from statistics import fmean

import pytest
import torch

from recipe_hf.model.losses import OBJECTIVES, count_labels
from recipe_hf.model.records import RecipeError

NAN = float("nan")
LABELS = {each.name: each.key for each in OBJECTIVES}
LOSSES = list(LABELS)


@pytest.fixture
def inputs(model, recipes):
    return dict(model.processor(recipes[:4], labels=False))


@pytest.fixture
def labels(model):
    """For four recipes. The second has no label at all, and the third lacks some."""
    config, random = model.config, torch.Generator().manual_seed(0)
    summaries = torch.randn(4, config.summary_dim, generator=random)
    nutriments = 300 * torch.rand(4, len(config.channels), generator=random)
    tags = (torch.rand(4, len(config.tag_names), generator=random) < 0.3).float()
    summaries[1] = nutriments[1] = tags[1] = summaries[2, :5] = nutriments[2, 1:] = NAN
    nutriments[3, 1] = tags[3] = 0  # known to be none
    return {
        "summary": summaries,
        "nutriment_labels": nutriments,
        "tag_labels": tags,
        "category_labels": torch.tensor([0, -1, -1, 3]),
        "servings_labels": torch.tensor([4, NAN, NAN, 12]),
        "food_segments": torch.tensor([0, 2]),
        "food_nutriments": 30 * torch.rand(2, len(config.channels), generator=random),
        "food_grams": torch.tensor([[NAN, NAN, 0.5, NAN], [NAN, NAN, NAN, 60]]),
    }


def known_pairs(predicted, labels):
    pairs = zip(predicted.flatten().tolist(), labels.flatten().tolist(), strict=True)
    return [(value, label) for value, label in pairs if not math.isnan(label)]


def negative_log_share(logits, place):
    return -math.log(math.exp(logits[place]) / sum(map(math.exp, logits)))


def nutriment_errors(model, outputs, labels):
    errors = []
    for column, channel in enumerate(model.config.channels):
        predicted = outputs.nutriments[:, model.config.nutriment_names.index(channel["name"])]
        for value, label in known_pairs(predicted, labels["nutriment_labels"][:, column]):
            errors.append(abs(math.log((value + channel["floor"]) / (label + channel["floor"]))) / channel["std"])
    return errors


def test_reconstruction_is_the_mean_squared_error(model, inputs, labels):
    outputs = model(**inputs, **labels)
    pairs = known_pairs(outputs.reconstruction, labels["summary"])
    assert outputs.losses["reconstruction"].item() == pytest.approx(fmean((a - b) ** 2 for a, b in pairs), rel=1e-5)


def test_nutriments_are_the_mean_squared_error_on_the_log_scale(model, inputs, labels):
    model.config.outlier_threshold = 1e6
    outputs = model(**inputs, **labels)
    expected = fmean(error**2 for error in nutriment_errors(model, outputs, labels))
    assert outputs.losses["nutriments"].item() == pytest.approx(expected, rel=1e-4)


def test_an_outlying_nutriment_costs_in_proportion(model, inputs, labels):
    model.config.outlier_threshold = 2.0
    outputs = model(**inputs, **labels)
    errors = nutriment_errors(model, outputs, labels)
    assert min(errors) < 2 < max(errors)
    expected = fmean(error**2 if error < 2 else 4 + 4 * (error - 2) for error in errors)
    assert outputs.losses["nutriments"].item() == pytest.approx(expected, rel=1e-4)


def test_tags_are_the_binary_cross_entropy(model, inputs, labels):
    outputs = model(**inputs, **labels)
    pairs = known_pairs(outputs.tag_logits, labels["tag_labels"])
    expected = fmean(negative_log_share([0, logit], int(label)) for logit, label in pairs)
    assert outputs.losses["tags"].item() == pytest.approx(expected, rel=1e-5)


def test_the_category_is_the_cross_entropy(model, inputs, labels):
    outputs = model(**inputs, **labels)
    logits = outputs.category_logits.tolist()
    expected = (negative_log_share(logits[0], 0) + negative_log_share(logits[3], 3)) / 2
    assert outputs.losses["category"].item() == pytest.approx(expected, rel=1e-5)


def test_servings_are_the_cross_entropy_over_usual_numbers(model, inputs, labels):
    seen = []
    model.composer.register_forward_hook(lambda _, __, composition: seen.extend(composition.servings_logits.tolist()))
    outputs = model(**inputs, **labels | {"servings_labels": torch.tensor([1, NAN, NAN, 2])})
    expected = (
        negative_log_share(seen[0], model.config.servings_choices.index(1))
        + negative_log_share(seen[3], model.config.servings_choices.index(2))
    ) / 2
    assert outputs.losses["servings"].item() == pytest.approx(expected, rel=1e-4)


def test_the_loss_is_the_weighted_sum(model, inputs, labels):
    weights = model.config.loss_weights = {name: 0.5 + number for number, name in enumerate(LOSSES)}
    outputs = model(**inputs, **labels)
    assert outputs.loss.item() == pytest.approx(sum(weights[name] * outputs.losses[name].item() for name in LOSSES))
    assert model(**inputs).loss is None


@pytest.mark.parametrize("name", ["reconstruction", "nutriments", "tags", "category", "servings"])
def test_missing_labels_cost_nothing_and_teach_nothing(model, inputs, labels, name):
    missing = torch.full_like(labels[LABELS[name]], -1 if name == "category" else NAN)
    outputs = model(**inputs, **{LABELS[name]: missing})
    outputs.loss.backward()
    assert outputs.loss.item() == 0
    assert not any(weight.grad.any() for weight in model.parameters() if weight.grad is not None)


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_reaches_every_layer_of_the_encoder(model, inputs, labels, name):
    model(**inputs, **labels).losses[name].backward()
    matrices = {path: weight for path, weight in model.encoder.named_parameters() if weight.ndim > 1}
    assert [path for path, weight in matrices.items() if weight.grad is None or not weight.grad.abs().sum() > 0] == []


def gradient(model, loss):
    parts = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.parametrize("name", LOSSES)
def test_weight_zero_is_the_same_as_no_such_labels(model, inputs, labels, name):
    model.config.loss_weights = dict.fromkeys(LOSSES, 1.0)
    others = {key: value for key, value in labels.items() if key != LABELS[name]}
    without, with_weight = (gradient(model, model(**inputs, **given).loss) for given in (others, labels))
    model.config.loss_weights[name] = 0
    torch.testing.assert_close(gradient(model, model(**inputs, **labels).loss), without)
    assert not torch.allclose(with_weight, without)


def test_parts_of_a_step_with_unequal_labels_add_up_to_the_whole(model, recipes, inputs, labels):
    labels = {key: value for key, value in labels.items() if not key.startswith("food")}
    whole = model(**inputs, **labels).loss
    parts = sum(
        model(
            **model.processor(recipes[rows], labels=False),
            **{key: value[rows] for key, value in labels.items()},
            known_counts=count_labels(OBJECTIVES, labels),
        ).loss
        for rows in (slice(0, 1), slice(1, 2), slice(2, 4))
    )
    torch.testing.assert_close(parts, whole)
    torch.testing.assert_close(gradient(model, parts), gradient(model, whole), atol=1e-4, rtol=1e-4)


def test_only_nutriment_labels_and_usda_shape_what_foods_hold(model, recipes):
    outputs = model(**model.processor(recipes))
    others = outputs.tag_logits.sum() + outputs.category_logits.sum() + outputs.reconstruction.sum()
    weight = model.composer.foods.contents.weight
    assert not torch.autograd.grad(others, weight, retain_graph=True)[0].any()
    assert torch.autograd.grad(outputs.nutriments.sum(), weight)[0].any()


@pytest.mark.parametrize("name", [*LABELS.values(), "food_grams"])
def test_labels_that_would_broadcast_are_refused(model, inputs, labels, name):
    for wrong in (labels[name][:1], labels[name].reshape(len(labels[name]), -1)[:, :1]):
        with pytest.raises(RecipeError, match=f"{name} has the shape"):
            model(**inputs, **labels | {name: wrong})

"""The config's numbers, the base encoder's pooling, and the CPU kernels."""

import copy
import json
import shutil

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from recipe_hf import RecipeError, RecipeModel, build_model
from recipe_hf.model import kernels
from recipe_hf.model.batching import tokenize
from recipe_hf.model.modeling_recipe import POOLINGS

TEXTS = ["leek soup", "stir the soup well and simmer it for ten minutes"]
SHAPING = """
z_final_scales max_calorie_angle profile_category_weight unit_grams unit_grams_factors initial_content_share
max_initial_content eaten_bias min_measured_share guessed_serving_grams guessed_serving_log_range
guessed_share_log_range guessed_share_slope log_features size_ranges size_offset size_sharpness input_gains
servings_per_piece servings_kernel_width servings_prior_weight servings_tolerance servings_tolerance_blur
servings_sharpness
"""


def scaled(value):
    if isinstance(value, dict):
        return {key: scaled(each) for key, each in value.items()}
    return [scaled(each) for each in value] if isinstance(value, list) else 0.1 * value


def test_each_number_in_the_config_shapes_the_outputs(model, recipes):
    few_amounts = {"ingredients": ["leeks", "stock", "2 onions"]}
    batch = model.processor([few_amounts, *(recipe | {"servings": None} for recipe in recipes)], labels=False)
    usual = model(**batch).z_final
    for name in SHAPING.split():
        value = getattr(model.config, name)
        setattr(model.config, name, scaled(value))
        assert not model(**batch).z_final.equal(usual), name
        setattr(model.config, name, value)


@pytest.mark.parametrize(
    ("name", "wrong"),
    [("line_amounts", lambda x: x[:1]), ("minutes", lambda x: x[:, None]), ("step_ids", lambda x: None)],
)
def test_inputs_of_another_shape_are_named(model, recipes, name, wrong):
    batch = model.processor(recipes)
    with pytest.raises(RecipeError, match=name):
        model(**batch | {name: wrong(batch[name])})


@pytest.mark.parametrize("pooling", POOLINGS)
def test_segments_are_pooled_as_the_base_encoder_says(encoder_dir, recipes, tmp_path, pooling):
    base = SentenceTransformer(modules=[Transformer(str(encoder_dir)), Pooling(32, pooling)], device="cpu")
    base.save(str(tmp_path), create_model_card=False)
    model = build_model(tmp_path, recipes, fit_inputs=False)
    vectors = model.encode_segments("title", *tokenize(model.processor.tokenizer.backend_tokenizer, TEXTS))
    assert model.config.pooling == pooling
    np.testing.assert_allclose(vectors.detach(), base.encode(TEXTS), atol=1e-5)


def test_the_older_form_of_a_pooling_is_read_and_saved(encoder_dir, recipes, tmp_path):
    base = shutil.copytree(encoder_dir, tmp_path / "base")
    (base / "modules.json").write_text(
        json.dumps([{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}])
    )
    (base / "1_Pooling").mkdir()
    (base / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}')
    build_model(base, recipes, fit_inputs=False).save_pretrained(tmp_path / "model")
    assert RecipeModel.from_pretrained(tmp_path / "model").config.pooling == "cls"


@pytest.fixture
def every_layer_replaced(monkeypatch):
    monkeypatch.setattr(kernels, "MIN_WEIGHTS", 1)
    monkeypatch.setattr(kernels, "MIN_PRODUCTS", 1)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"sse4a": True, "avx512_f": True})
    yield
    kernels.can_convolve.cache_clear()
    kernels.can_pack.cache_clear()


@pytest.mark.parametrize("is_broken", [False, True])
def test_the_kernels_agree_with_torch_or_step_aside(model, recipes, monkeypatch, every_layer_replaced, is_broken):
    def results():
        outputs = model(**model.processor(recipes[:3]))
        gradient = torch.autograd.grad(outputs.loss, model.encoder.encoder.layer[0].output.dense.weight)
        return gradient, torch.tensor(copy.deepcopy(model).encode(recipes[:3]))

    with monkeypatch.context() as patch:
        patch.setattr(kernels, "can_convolve", bool)
        patch.setattr(kernels, "can_pack", bool)
        expected = results()
    kernels.can_convolve.cache_clear()
    kernels.can_pack.cache_clear()
    if is_broken:  # as if a release of torch had changed its private calls
        monkeypatch.setattr(torch, "mkldnn_convolution", lambda: None)
        monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", lambda: None)
    torch.testing.assert_close(results(), expected, atol=1e-4, rtol=1e-3)
    assert kernels.can_convolve() == (torch.backends.mkldnn.is_available() and not is_broken)

import json
import shutil

import pytest
import torch
from runs import changed_in_encoder, weights_of
from safetensors.torch import save_file
from tiny import make_encoder

from recipe_hf.inference.loading import load_model
from recipe_hf.model.modeling_recipe import LAYER_PATHS, auto_class_for, layers_of
from recipe_hf.training.base import load_encoder


@pytest.mark.parametrize("model_type", LAYER_PATHS)
def test_the_contract(trained, few_recipes, tmp_path, model_type):
    base = make_encoder(tmp_path / "encoder", model_type)
    flags = ("--trainable_layers", "all", "--step_layers", "2", "--weight_decay", "0", "--learning_rate", "1e-4")
    folder = trained(*flags, base=base, recipes=few_recipes[:4])
    changed = changed_in_encoder(folder, base)
    assert all(changed[name] for name, weight in weights_of(base).items() if name in changed and weight.ndim > 1)
    shutil.rmtree(base)

    model = load_model(folder)
    recipes = [*few_recipes[:3], {"title": "Tea"}, {"steps": ["Stir the soup. " * 200]}]
    together = model(**model.processor(recipes)).z_final
    with torch.no_grad():  # training looks tokens up in another way
        alone = torch.cat([model(**model.processor(recipe)).z_final for recipe in recipes])
    assert (together - alone).abs().max() < 1e-5
    # With several processes, a weight that no loss reaches would stop the run.
    together.sum().backward()
    assert [name for name, weight in model.encoder.named_parameters() if weight.grad is None] == []

    # A segment's vector is what the library's own class makes of the text, with as many layers as its role has.
    stock = auto_class_for(model_type).from_config(model.config.encoder_config).eval()
    stock.load_state_dict(model.encoder.state_dict(), strict=False)
    text = "Simmer the lentil soup."
    inputs, ids = model.processor({"title": text}), model.processor.tokenizer(text, return_tensors="pt").input_ids
    for role, layers in (("title", 3), ("step", 2)):
        del layers_of(stock)[layers:]
        vector = model.encode_segments(role, inputs["title_ids"].numpy(), inputs["title_lengths"].numpy())
        torch.testing.assert_close(vector, stock(input_ids=ids).last_hidden_state.mean(1), atol=1e-5, rtol=1e-5)


@pytest.fixture
def base(encoder_dir, tmp_path):
    return shutil.copytree(encoder_dir, tmp_path / "encoder")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gpt2"}, "`gpt2` model cannot be the encoder"),
        ({"model_type": "homemade"}, "Supported: bert"),
        ({"is_decoder": True}, "is a decoder"),
        ({"num_hidden_layers": 4}, "lacks"),
        ({"intermediate_size": 64}, "cannot be loaded"),
    ],
)
def test_an_unfit_model_is_refused(refused, base, change, cause):
    (base / "config.json").write_text(json.dumps(json.loads((base / "config.json").read_text()) | change))
    assert cause in refused(base=base)


@pytest.mark.parametrize("pattern", ["config.json", "model.safetensors", "tokenizer*"])
def test_an_incomplete_folder_is_refused(refused, base, pattern):
    for path in base.glob(pattern):
        path.unlink()
    assert str(base) in refused(base=base)


def test_damaged_weights_are_refused(refused, base):
    (base / "model.safetensors").write_bytes(b"version https://git-lfs")
    assert "cannot be loaded" in refused(base=base)


def test_a_tokenizer_of_another_model_is_refused(refused, base):
    weights = {name: tensor.clone() for name, tensor in weights_of(base).items()}
    name = "embeddings.word_embeddings.weight"
    save_file(weights | {name: weights[name][:100]}, base / "model.safetensors")
    (base / "config.json").write_text(json.dumps(json.loads((base / "config.json").read_text()) | {"vocab_size": 100}))
    assert "embeddings for 100" in refused(base=base)


def test_no_kernel_comes_from_the_hub_unless_asked(encoder_dir, model_dir, monkeypatch):
    """transformers would fetch them only on a GPU, so this looks at its switch."""
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    assert not load_encoder(str(encoder_dir), "bert", {})[0].use_kernels
    assert not load_model(model_dir).use_kernels
    assert load_model(model_dir, use_kernels=True).use_kernels

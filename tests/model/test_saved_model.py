import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from recipe_hf.inference.loading import load_model
from recipe_hf.model.errors import RecipeError
from recipe_hf.model.format_version import FORMAT_VERSION


@pytest.fixture
def folder(model_dir, tmp_path):
    return shutil.copytree(model_dir, tmp_path / "copy")


def test_save_and_load_give_the_same_outputs(model, recipes, tmp_path):
    model.save_pretrained(tmp_path)
    loaded = load_model(tmp_path)
    before, after = (dict(each(**each.processor(recipes))) for each in (model, loaded))
    torch.testing.assert_close(after, before, atol=0, rtol=0)
    assert loaded.analyzer().predict(recipes) == model.analyzer().predict(recipes)


@pytest.mark.parametrize("part", ["encoder.", "composer.scale.", "heads.tags."])
def test_missing_weights_are_an_error(folder, part):
    weights = load_file(folder / "model.safetensors")
    kept = {name: tensor.clone() for name, tensor in weights.items() if not name.startswith(part)}
    save_file(kept, folder / "model.safetensors")
    with pytest.raises(RecipeError, match=f"lacks .* {part}"):
        load_model(folder)


def test_a_cut_file_of_weights_is_an_error(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(RecipeError, match="damaged"):
        load_model(folder)


def test_a_newer_format_is_an_error(folder):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(RecipeError, match="format version"):
        load_model(folder)

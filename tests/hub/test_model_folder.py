import importlib.metadata
import json
import os
import runpy
import shutil
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import BertTokenizer

from recipe_hf.model.modeling_recipe import RecipeModel
from recipe_hf.model.processing_recipe import RecipeProcessor
from recipe_hf.model.records import FORMAT_VERSION, RecipeError


@pytest.fixture
def folder(model_dir, tmp_path):
    return shutil.copytree(model_dir, tmp_path / "model")


def edit_config(folder, edit):
    settings = json.loads((folder / "config.json").read_text())
    edit(settings)
    (folder / "config.json").write_text(json.dumps(settings))


@pytest.mark.parametrize("part", ["encoder.", "composer.", "heads."])
def test_a_missing_weight_is_an_error(folder, part):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    lost = max(name for name in weights if name.startswith(part))
    del weights[lost]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(RecipeError, match=f"lacks 1 of the model's weights, such as {lost}"):
        RecipeModel.from_pretrained(folder)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda settings: settings["tag_names"].append("one more"), "another shape"),
        (lambda settings: settings["encoder_config"].update(num_hidden_layers=2), "no place for"),
        (lambda settings: settings.update(format_version=FORMAT_VERSION + 1), "Upgrade recipe-hf"),
    ],
)
def test_a_config_that_does_not_fit_is_an_error(folder, edit, message):
    edit_config(folder, edit)
    with pytest.raises(RecipeError, match=message):
        RecipeModel.from_pretrained(folder)


def test_a_missing_tokenizer_is_an_error(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(RecipeError, match=r"tokenizer\.json"):
        RecipeModel.from_pretrained(folder)


def test_a_pickle_is_never_loaded(folder, model):
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(OSError, match=r"model\.safetensors"):
        RecipeModel.from_pretrained(folder)


@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_files_follow_the_umask(model, tmp_path, umask):
    before = os.umask(umask)
    try:
        model.save_pretrained(tmp_path / "saved")
    finally:
        os.umask(before)
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "saved").iterdir()} == {0o666 & ~umask}


@pytest.mark.parametrize("options", [{}, {"max_shard_size": "2MB"}])
def test_a_model_saves_over_its_own_folder(folder, options):
    model = RecipeModel.from_pretrained(folder)
    with torch.no_grad():
        model.heads.tags.bias += 1
    model.save_pretrained(folder, **options)
    again = RecipeModel.from_pretrained(folder)
    torch.testing.assert_close(again.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert again.card == model.card is not None


def test_a_local_encoder_leaves_no_path_and_reads_the_same(model, tmp_path):
    source = tmp_path / "private-place"
    source.mkdir()
    (source / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nleek\n##s\n")
    (source / "special_tokens_map.json").write_text('{"unk_token": "[UNK]"}')
    model.processor = RecipeProcessor(BertTokenizer.from_pretrained(source, token="hf_private", cache_dir=source))
    model.config.name_or_path = model.config.encoder_config.name_or_path = str(source)
    model.save_pretrained(tmp_path / "saved")
    for file in (tmp_path / "saved").iterdir():
        assert b"private-place" not in file.read_bytes() and b"hf_private" not in file.read_bytes(), file.name
    loaded = RecipeProcessor.from_pretrained(tmp_path / "saved")
    assert loaded.tokenizer.backend_tokenizer.encode("Leeks").ids == [2, 5, 6, 3]


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("entry", ["configuration_recipe", "processing_recipe"])
def test_an_older_transformers_is_told_what_to_install(entry, monkeypatch):
    monkeypatch.delitem(sys.modules, "recipe_hf.model.configuration_recipe")
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "4.57.1")
    monkeypatch.delattr("transformers.configuration_utils.SubConfigSpec")
    with pytest.raises(ImportError, match=r"pip install --upgrade 'transformers>=5\.27'"):
        runpy.run_module(f"recipe_hf.model.{entry}")

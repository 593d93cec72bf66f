"""`--cache_dir` saves work, and never changes a result."""

import inspect
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from runs import assert_same_weights
from tiny import make_encoder, train

from recipe_hf.model.modeling_recipe import RecipeModel

HEADS_ONLY = ("--trainable_layers", "0", "--max_steps", "2")


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, encoder_dir, few_file):
    folder = tmp_path_factory.mktemp("first")
    assert train(encoder_dir, few_file, folder / "model", *HEADS_ONLY, "--cache_dir", folder / "cache") == 0
    return folder


@pytest.fixture
def encoded(trained, first_run, tmp_path, monkeypatch):
    """The roles that a run has to encode, given the cache of the first."""
    cache, roles, encode = shutil.copytree(first_run / "cache", tmp_path / "cache"), set(), RecipeModel.encode_segments
    monkeypatch.setattr(
        RecipeModel, "encode_segments", lambda self, role, *rest: roles.add(role) or encode(self, role, *rest)
    )
    monkeypatch.setattr("recipe_hf.training.finishing.suggest_label_map", lambda *_: None)  # it encodes labels' names

    def encoded(*flags, **options):
        trained(*HEADS_ONLY, "--cache_dir", cache, *flags, **options)
        return roles

    return encoded


def test_a_copy_of_the_encoder_reuses_everything(encoded, encoder_dir, first_run, tmp_path):
    assert encoded(base=shutil.copytree(encoder_dir, tmp_path / "copy")) == set()
    assert_same_weights(tmp_path / "model", first_run / "model")


def test_other_weights_reuse_nothing(encoded, tmp_path):
    assert encoded(base=make_encoder(tmp_path / "other", seed=1)) == {"title", "line", "step"}


def test_another_config_reuses_nothing(encoded, encoder_dir, tmp_path):
    config = shutil.copytree(encoder_dir, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
    assert encoded(base=config.parent) == {"title", "line", "step"}


def test_another_precision_reuses_nothing(encoded):
    assert encoded("--bf16") == {"title", "line", "step"}


def test_a_changed_word_and_more_step_layers_are_encoded_again(encoded, few_recipes):
    recipes = [few_recipes[0] | {"title": "Soup"}, *few_recipes[1:]]
    assert encoded("--step_layers", "2", recipes=recipes) == {"title", "step"}


def test_other_code_reuses_nothing(encoded, tmp_path, monkeypatch):
    source = Path(inspect.getfile(RecipeModel))
    edited = shutil.copytree(source.parent, tmp_path / "edited")
    (edited / "kernels.py").write_text((edited / "kernels.py").read_text() + "# edited")
    monkeypatch.setattr("recipe_hf.training.vectors.inspect", SimpleNamespace(getfile=lambda _: edited / source.name))
    assert encoded() == {"title", "line", "step"}


def test_damaged_files_are_encoded_again(encoded, first_run, tmp_path):
    for path, place in zip((tmp_path / "cache").glob("*.npy"), (20, 2000, -20), strict=True):
        data = bytearray(path.read_bytes())
        data[place] ^= 0x40
        path.write_bytes(data)
    assert encoded() == {"title", "line", "step"}
    assert_same_weights(tmp_path / "model", first_run / "model")

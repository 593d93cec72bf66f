"""Models and base encoders by their names on the Hub."""

import json
import socket

import numpy as np
import pytest
from loopback_hub import Repository
from tiny import write_jsonl

from recipe_hf.cli import main
from recipe_hf.inference.collection import Collection
from recipe_hf.inference.loading import load_analyzer, load_model
from recipe_hf.model.modeling_recipe import RecipeModel
from recipe_hf.model.records import RecipeError
from recipe_hf.training.base import load_base


@pytest.fixture
def published(hub, model_dir, encoder_dir):
    for name, folder in (("cook/soups", model_dir), ("cook/encoder", encoder_dir)):
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        hub.repositories[name] = Repository(private=True, branches={"main": files})
    return hub


LOADERS = {
    "model": lambda: load_model("cook/soups"),
    "encoder": lambda: load_base("cook/encoder", None, None, RecipeModel),
}


def test_every_command_takes_a_revision(published, model, recipes, tmp_path, capsys, monkeypatch):
    repository = published.repositories["cook/soups"]
    repository.branches = {"main": {}, "trial": repository.files}
    given = ["cook/soups", str(write_jsonl(tmp_path / "in.jsonl", recipes)), "--device", "cpu"]
    monkeypatch.setattr("recipe_hf.export.exporting.export_model", lambda *_: exit("It was loaded."))
    for words in (
        ["predict", *given],
        ["embed", *given, "--output", str(tmp_path / "out.npy")],
        ["evaluate", *given],
        ["search", *given, "--query", "soup"],
        ["similar", *given, "--row", "1"],
        ["duplicates", *given],
    ):
        assert main(words) == 1 and "another branch" in capsys.readouterr().err
        assert main([*words, "--revision", "trial"]) == 0
    with pytest.raises(SystemExit, match="was loaded"):
        main(["export", "cook/soups", "--output", str(tmp_path / "export"), "--revision", "trial"])
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), model.analyzer().embed(recipes))

    commit = repository.sha("trial")
    assert Collection("cook/soups", recipes, revision="trial").fingerprint == commit
    assert load_analyzer("cook/soups", revision=commit).config.tag_names == model.config.tag_names
    assert load_base("cook/soups", None, "trial", RecipeModel).previous
    with pytest.raises(RecipeError, match="no such revision"):
        load_analyzer("cook/soups", revision="trail")


def test_a_base_encoder_takes_a_revision(published):
    repository = published.repositories["cook/encoder"]
    repository.branches = {"main": {"config.json": json.dumps({"model_type": "gpt2"}).encode()}, "v2": repository.files}
    assert load_base("cook/encoder", None, "v2", RecipeModel).settings["base_model"] == "cook/encoder"


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize(
    ("paths", "status", "code", "message"),
    [
        ("", 401, None, r"refuses access to cook/\w+ \(401\)"),
        ("", 403, None, r"refuses access to cook/\w+ \(403\)"),
        ("", 404, "RepoNotFound", "shows you no model"),
        ("resolve", 403, "GatedRepo", "is gated"),
        (r"model\.safetensors", 403, None, r"\(403\)"),
        (r"model\.safetensors", 401, "GatedRepo", "is gated"),
        (r"tokenizer\.json", 401, None, r"\(401\)"),
        (r"tokenizer\.json", 403, None, r"\(403\)"),
        (r"tokenizer_config\.json", 403, None, r"\(403\)"),
    ],
)
def test_a_refusal_reads_as_one(published, loader, paths, status, code, message):
    published.refusals[paths] = status, code
    with pytest.raises(RecipeError, match=message):
        LOADERS[loader]()
    published.refusals.clear()
    assert LOADERS[loader]()


@pytest.mark.parametrize("loader", LOADERS)
def test_no_login_no_network_and_offline_mode_read_as_such(published, loader, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.delenv("HF_TOKEN")
        with pytest.raises(RecipeError, match=r"asks for a login \(401\)"):
            LOADERS[loader]()
    load_model("cook/soups")
    published.shutdown()
    published.socket.shutdown(socket.SHUT_RDWR)
    assert load_model("cook/soups")  # from the cache

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(RecipeError, match="the Hub cannot be reached"):
        LOADERS[loader]()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(RecipeError, match="HF_HUB_OFFLINE"):
        LOADERS[loader]()

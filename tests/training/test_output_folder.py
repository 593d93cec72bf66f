import shutil

import pytest
from runs import config_of, files_of
from tiny import make_encoder, train, write_jsonl

from recipe_hf.training.folder import OutputFolder


@pytest.fixture(scope="module")
def original(tmp_path_factory, encoder_dir, few_file):
    folder = tmp_path_factory.mktemp("original")
    assert train(encoder_dir, few_file, folder, "--max_steps", "2") == 0
    return folder


@pytest.fixture
def folder(original, tmp_path):
    """The finished model of `run()`."""
    return shutil.copytree(original, tmp_path / "model")


def test_the_same_command_is_done_already(run, folder, original):
    result = run("--logging_steps", "7")
    assert result.code == 0 and "Done already" in result.output
    assert files_of(folder) == files_of(original)
    assert not (folder / "unfinished-run").exists()


def test_another_command_is_refused_by_name(refused, folder, original, few_recipes, tmp_path):
    assert "--learning_rate" in refused("--learning_rate", "0.123")
    assert "--train_file" in refused(recipes=few_recipes[1:])
    assert "--validation_file" in refused("--validation_file", write_jsonl(tmp_path / "v.jsonl", few_recipes[:2]))
    assert "--model_name_or_path" in refused(base=make_encoder(tmp_path / "other", seed=1))
    assert files_of(folder) == files_of(original)


def test_a_model_without_its_weights_is_not_done(refused, folder):
    (folder / "model.safetensors").unlink()
    assert "without its weights" in refused()


def test_overwrite_replaces_the_model_only_with_a_whole_one(run, trained, folder, original):
    assert run("--overwrite", "--head_learning_rate", "1e30").code == 1
    assert files_of(folder) == files_of(original)
    (folder / "notes.txt").write_text("mine")
    trained("--overwrite", "--tags_weight", "0.25")
    assert config_of(folder)["loss_weights"]["tags"] == 0.25
    assert files_of(folder).keys() == {*files_of(original), "notes.txt"}


@pytest.mark.parametrize("name", ["README.md", "config.json", "train.py"])
def test_other_files_are_never_replaced(refused, tmp_path, name):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / name).write_text("mine")
    assert name in refused("--overwrite")
    assert files_of(tmp_path / "model") == {name: b"mine"}


def test_a_file_is_no_output_folder(refused, tmp_path):
    (tmp_path / "model").write_text("mine")
    assert "is a file" in refused()


def test_two_runs_cannot_share_a_folder(refused, tmp_path):
    first = OutputFolder(tmp_path / "model")
    first.open()
    assert "Another run" in refused()
    assert first.work.exists()
    first.close()

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from runs import assert_same_weights, config_of, files_of
from tiny import make_encoder, train, write_jsonl
from transformers import TrainerCallback
from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

from recipe_hf.model.batching import serialize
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
    (folder / "notes.py").write_text("mine")
    (folder / "retired.py").write_text("")
    with (folder / "modeling_recipe.py").open("a") as code:
        code.write("from .retired import layer\n")
    trained("--overwrite", "--tags_weight", "0.25")
    assert config_of(folder)["loss_weights"]["tags"] == 0.25
    assert files_of(folder).keys() == {*files_of(original), "notes.py"}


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
    with ThreadPoolExecutor(1) as other:
        other.submit(first.open).result()
        assert "Another run" in refused()
        assert first.work.exists()
        other.submit(first.close).result()


def test_arrays_from_before_a_checkpoint_are_built_again(run, trained, original, tmp_path, monkeypatch):
    def broken_off(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("recipe_hf.training.corpus.serialize", lambda recipe: serialize(recipe | {"title": "Older"}))
        patch.setattr("recipe_hf.training.dataset.build_summaries", broken_off)
        assert run().code == 130
    assert_same_weights(trained(), original)


def test_what_reporters_write_is_kept(trained, monkeypatch):
    class Reporter(TrainerCallback):
        def on_train_begin(self, args, *_, **__):
            Path(args.output_dir, "runs").mkdir()
            Path(args.output_dir, "runs", "events").write_text("loss")

    monkeypatch.setitem(INTEGRATION_TO_CALLBACK, "tensorboard", Reporter)
    folder = trained("--report_to", "tensorboard")
    kept = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/**/*") if path.is_file())
    assert kept == ["logs/stage-1/runs/events", "logs/stage-2/runs/events"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nothing_is_deleted_while_it_is_mapped(trained, monkeypatch):
    mapped, remove = {}, shutil.rmtree

    def noting(path, **options):
        mapped[Path(path).name] = str(path) in Path("/proc/self/maps").read_text()
        remove(path, **options)

    monkeypatch.setattr(shutil, "rmtree", noting)
    trained()
    assert "unfinished-run" in mapped and not any(mapped.values())


def test_files_that_cannot_be_deleted_stop_neither_the_push_nor_the_next_run(run, monkeypatch):
    pushed, unlink = [], os.unlink

    def busy(path, **options):
        if str(path).endswith(".arrow") and ".partial" not in str(path):
            raise PermissionError(path)
        unlink(path, **options)

    monkeypatch.setattr("recipe_hf.training.run.check_can_push", lambda *_: None)
    monkeypatch.setattr("recipe_hf.training.trainer.push_finished", lambda *given, **_: pushed.append(given))
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", busy)
        result = run("--push_to_hub", "--hub_model_id", "cook/model")
    assert result.code == 0 and pushed and (result.folder / "unfinished-run").exists()
    assert "Done already" in run().output and not (result.folder / "unfinished-run").exists()

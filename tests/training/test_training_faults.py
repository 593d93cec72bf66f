"""Real processes that are killed, stopped or out of disk. benchmarks/kills.py kills at random moments instead."""

import shutil
from signal import SIGINT, SIGKILL, SIGTERM

import pytest
from runs import FULL_DISK, TRAINER, Fault, assert_same_weights, checkpoints_of, files_of, record_of, train_apart
from tiny import make_encoder, train_words

from recipe_hf.training.trainer import StageControl

# Two steps to an epoch, so that resuming meets both the middle and the end of one, with every dropout on.
FLAGS = (
    *("--max_steps", "5", "--save_steps", "2", "--threads", "1", "--encoder_dropout", "0.1"),
    *("--per_device_train_batch_size", "8", "--gradient_accumulation_steps", "2"),
)
STEP = f"{TRAINER}.training_step"
OPTIMIZER_SAVE = f"{TRAINER}._save_optimizer_and_scheduler"
FINISH = "recipe_hf.training.folder:OutputFolder.finish"


def at_step(step, kind):
    """Counted from where the attempt starts, through both stages."""
    return Fault(STEP, 2 * step, kind)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, encoder_dir, few_file):
    folder = tmp_path_factory.mktemp("unbroken")
    code, output = train_apart(train_words(encoder_dir, few_file, folder / "model", *FLAGS), folder / "log")
    assert code == 0, output
    return folder / "model"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def attempt(encoder_dir, few_file, folder, tmp_path):
    def attempt(fault=None, *flags):
        return train_apart(train_words(encoder_dir, few_file, folder, *FLAGS, *flags), tmp_path / "log", fault)

    return attempt


def assert_ends_like(unbroken, folder, attempt, *flags):
    code, output = attempt(None, *flags)
    assert code == 0, output
    assert_same_weights(folder, unbroken)
    assert record_of(folder)["figures"] == record_of(unbroken)["figures"]
    assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in unbroken.iterdir())
    return output


def test_a_run_killed_again_and_again_ends_like_an_unbroken_one(unbroken, folder, attempt):
    moments = [
        (Fault("recipe_hf.model.modeling_recipe:RecipeModel.encode_segments", 2, SIGKILL), []),
        (at_step(3, SIGKILL), ["stage-1/checkpoint-2"]),
        (Fault(OPTIMIZER_SAVE, 2, SIGKILL), ["stage-1/checkpoint-4"]),
        (Fault("recipe_hf.training.calibration:Validation.metrics", 1, SIGKILL), ["stage-1/checkpoint-5"]),
        (Fault(OPTIMIZER_SAVE, 2, SIGKILL), ["stage-1/checkpoint-5", "stage-2/checkpoint-2"]),
        (Fault(FINISH, 1, SIGKILL), ["stage-1/checkpoint-5", "stage-2/checkpoint-5"]),
    ]
    for fault, checkpoints in moments:
        assert attempt(fault)[0] == -SIGKILL
        assert checkpoints_of(folder) == checkpoints
        assert not (folder / "config.json").exists()
    assert_ends_like(unbroken, folder, attempt)
    assert record_of(folder)["history"] == record_of(unbroken)["history"]


def test_a_kill_while_the_model_moves_in_never_leaves_a_mixture(unbroken, folder, attempt, model_dir):
    shutil.copytree(model_dir, folder)
    assert attempt(Fault(FINISH, 1, SIGKILL), "--overwrite")[0] == -SIGKILL
    assert files_of(folder) == files_of(model_dir)
    assert attempt(Fault("pathlib:Path.replace", 9, SIGKILL), "--overwrite")[0] == -SIGKILL
    assert not (folder / "config.json").exists()
    assert "Done already" in assert_ends_like(unbroken, folder, attempt)


def test_sigterm_and_ctrl_c_leave_a_checkpoint_and_no_model(unbroken, folder, attempt):
    assert attempt(at_step(3, SIGTERM))[0] == 128 + SIGTERM
    assert checkpoints_of(folder) == ["stage-1/checkpoint-3"]
    code, output = attempt(at_step(3, SIGINT))
    assert code == 128 + SIGINT
    assert "resuming after step 3" in output and "Traceback" not in output
    assert checkpoints_of(folder) == ["stage-1/checkpoint-5", "stage-2/checkpoint-1"]
    assert attempt(at_step(4, SIGTERM))[0] == 128 + SIGTERM  # in the very last step
    assert files_of(folder) == {}
    assert_ends_like(unbroken, folder, attempt)


def signal_in_stage(patch, number):
    patch.setattr(
        StageControl,
        "on_step_begin",
        lambda self, *_, **__: self.signals.append(SIGTERM * (self.stage.number == number)),
    )


def test_a_stopped_run_publishes_nothing(run, monkeypatch):
    pushed = []
    monkeypatch.setattr("recipe_hf.training.run.check_can_push", lambda *_: None)
    monkeypatch.setattr("recipe_hf.training.trainer.push_finished", lambda *given, **_: pushed.append(given))
    flags = ("--push_to_hub", "--hub_model_id", "cook/model")
    with monkeypatch.context() as patch:
        signal_in_stage(patch, 1)
        assert run(*flags).code == 128 + SIGTERM
    assert not pushed
    assert run(*flags).code == 0 and len(pushed) == 1


def test_resuming_with_a_change_is_refused_by_name(attempt, folder, refused, trained, few_recipes, tmp_path):
    attempt(at_step(3, SIGKILL))
    relabelled = [few_recipes[0] | {"category": "other"}, *few_recipes[1:]]
    for flag, value in (("--seed", "5"), ("--tags_weight", "0.1"), ("--step_layers", "2"), ("--max_steps", "9")):
        assert f"changed: {flag}." in refused(*FLAGS, flag, value)
    assert "changed: --train_file." in refused(*FLAGS, recipes=relabelled)
    assert "changed: --model_name_or_path." in refused(*FLAGS, base=make_encoder(tmp_path / "other", seed=1))
    assert checkpoints_of(folder) == ["stage-1/checkpoint-2"]
    assert len(record_of(trained("--overwrite"))["history"]) == 4


def test_a_full_disk_leaves_the_earlier_checkpoint_and_model(unbroken, folder, attempt, model_dir):
    shutil.copytree(model_dir, folder)
    tokenizer_save = "transformers:PreTrainedTokenizerBase.save_pretrained"
    moments = [
        (Fault(f"{TRAINER}.save_model", 2, FULL_DISK), ["stage-1/checkpoint-2"]),
        (Fault(OPTIMIZER_SAVE, 1, FULL_DISK), ["stage-1/checkpoint-2"]),
        (Fault(tokenizer_save, 1, FULL_DISK), ["stage-1/checkpoint-2"]),
        (Fault(FINISH, 1, FULL_DISK), ["stage-1/checkpoint-5", "stage-2/checkpoint-5"]),
    ]
    for fault, checkpoints in moments:
        code, output = attempt(fault, "--overwrite")
        assert code == 1 and "disk is full" in output and "Traceback" not in output, output
        assert checkpoints_of(folder) == checkpoints
        assert files_of(folder) == files_of(model_dir)
        assert not list(folder.rglob("*partial*"))
    assert_ends_like(unbroken, folder, attempt, "--overwrite")


def test_a_begun_stage_keeps_its_length_when_the_defaults_change(run, trained, monkeypatch):
    flags = ("--max_steps", "-1", "--head_epochs", "0.5", "--logging_steps", "1")
    with monkeypatch.context() as patch:
        patch.setattr("recipe_hf.training.stages.FINE_TUNING_STEPS", 3)
        signal_in_stage(patch, 2)
        assert run(*flags).code == 128 + SIGTERM
    assert [entry["step"] for entry in record_of(trained(*flags))["history"] if entry["stage"] == 2] == [1, 2, 3]

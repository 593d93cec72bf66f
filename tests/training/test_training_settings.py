"""Flags, files of settings, and the errors that come before any long work."""

import json

import pytest
import yaml
from runs import checkpoints_of, config_of

from recipe_hf.cli import main


@pytest.mark.parametrize(("name", "dump"), [("run.yaml", yaml.safe_dump), ("run.json", json.dumps)])
def test_a_file_of_settings_and_flags_that_win(encoder_dir, few_file, tmp_path, name, dump):
    settings = {
        "model_name_or_path": str(encoder_dir),
        "train_file": [str(few_file)],
        "output_dir": str(tmp_path / "model"),
        "max_steps": 1,
        "learning_rate": 1e-5,
        "trainable_layers": 0,
        "step_layers": "all",
        "save_strategy": False,  # how YAML reads a bare `no`
        "disable_tqdm": True,
        "validation_file": None,
        "grounding_weight": 0,
        "tags_weight": 3,
        "category_weight": 3,
    }
    (tmp_path / name).write_text(dump(settings))
    assert main(["train", str(tmp_path / name), "--tags_weight", "7"]) == 0
    config = config_of(tmp_path / "model")
    assert (config["loss_weights"]["tags"], config["loss_weights"]["category"], config["step_layers"]) == (7, 3, 3)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("run.yaml", "learning_rat: 1", "`learning_rat` is not a setting"),
        ("run.yaml", "max_steps: many", "--max_steps"),
        ("run.yaml", "seed: [1", "cannot be read"),
        ("run.yaml", "settings: other.yaml", "`settings` is not a setting"),
        ("run.json", '[{"title": "Soup"}]', "--train_file"),
        ("recipes.csv", "title\nSoup", "--train_file"),
    ],
)
def test_a_bad_file_of_settings(refused, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    message = refused(tmp_path / name)
    assert name in message and cause in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--learning_rat 1", "--learning_rat"),
        ("--learning_rate nan", "--learning_rate"),
        ("--head_epochs inf", "--head_epochs"),
        ("--tags_weight -1", "--tags_weight"),
        ("--seed -1", "--seed"),
        ("--dropout 1", "--dropout"),
        ("--per_device_train_batch_size 0", "--per_device_train_batch_size"),
        ("--step_layers 0", "--step_layers"),
        ("--trainable_layers 4", "allows 0 to 3"),
        ("--trainable_layers top", "--trainable_layers"),
        ("--max_steps 0", "nothing to train"),
        ("--head_epochs 0 --trainable_layers 0", "nothing to train"),
        ("--load_best_model_at_end", "--load_best_model_at_end"),
        ("--save_strategy best", "--save_strategy"),
        ("--adam_beta1 2", "beta"),
        ("--lr_scheduler_type cosine_with_min_lr", "min_lr"),
        ("--report_to nowhere", "nowhere"),
    ],
)
def test_a_bad_flag(refused, tmp_path, flags, cause):
    assert cause in refused(*flags.split())
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("flag", ["--train_file", "--validation_file"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "bad.jsonl"),
        ("", "no recipes"),
        ('{"title": "", "tags": ["a"]}\n', "no recipe with text"),
        ('{"title": "Soup"}\n{"title": \n{"title": "Tea"}\n', "line 2"),
    ],
    ids=["missing", "empty", "no text", "malformed"],
)
def test_a_bad_corpus(refused, tmp_path, flag, text, cause):
    if text is not None:
        (tmp_path / "bad.jsonl").write_text(text)
    message = refused(flag, tmp_path / "bad.jsonl")
    assert "bad.jsonl" in message and cause in message
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("flags", "stage"),
    [
        ("--head_learning_rate 1e30 --max_steps 6", 1),
        ("--head_learning_rate 1e30 --max_steps 1 --warmup_steps 0", 1),  # no loss follows this update
        ("--learning_rate 1e30 --max_steps 6 --logging_strategy no", 2),
    ],
)
def test_a_non_finite_loss_stops_the_run(run, flags, stage):
    result = run(*flags.split())
    assert result.code == 1
    assert "not finite" in result.output and f"of stage {stage}" in result.output
    assert not (result.folder / "config.json").exists()
    assert not any(name.startswith(f"stage-{stage}") for name in checkpoints_of(result.folder))

"""Flags, files of settings, and the errors that come before any long work."""

import json
import re
from dataclasses import fields, replace

import pytest
import yaml
from runs import checkpoints_of, config_of
from transformers import TrainingArguments

from recipe_hf.cli import main
from recipe_hf.model.records import RecipeError
from recipe_hf.training.arguments import UNSUPPORTED, RecipeTrainingArguments
from recipe_hf.training.trainer import RecipeTrainer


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
        ("--torch_compile_backend eager", "--torch_compile_backend"),
        ("--torch_compile_mode default", "--torch_compile_mode"),
        ("--fp16 --use_cpu", "needs a GPU"),
        ("--bf16_full_eval", "--bf16_full_eval"),
        ("--do_train false", "--do_train"),
        ("--dataloader_in_order false", "--dataloader_in_order"),
        ("--dataloader_persistent_workers", "num_workers"),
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


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("ACCELERATE_DYNAMO_BACKEND", "INDUCTOR", "--dynamo_backend"), ("ACCELERATE_MIXED_PRECISION", "fp16", "GPU")],
)
def test_the_launcher_cannot_pass_what_the_flags_cannot(refused, monkeypatch, variable, value, cause):
    monkeypatch.setenv(variable, value)
    assert cause in refused("--use_cpu")


# Those that the run, or the parts of the `Trainer` that it keeps, read.
READ = """
lr_scheduler_type lr_scheduler_kwargs optim optim_args adam_beta1 adam_epsilon gradient_accumulation_steps max_grad_norm
fp16 tf32 activation_checkpointing activation_checkpointing_kwargs gradient_checkpointing gradient_checkpointing_kwargs
torch_empty_cache_steps logging_strategy logging_first_step log_on_each_node log_level log_level_replica disable_tqdm
report_to run_name project trackio_space_id trackio_bucket_id trackio_static_space_id eval_strategy eval_steps
eval_delay eval_on_start save_strategy push_to_hub hub_token hub_private_repo hub_model_id hub_revision
restore_callback_states_from_checkpoint full_determinism seed data_seed use_cpu dataloader_num_workers
dataloader_pin_memory dataloader_persistent_workers dataloader_prefetch_factor dataloader_multiprocessing_context
ddp_bucket_cap_mb ddp_backend ddp_timeout debug skip_memory_metrics
"""
MOOT = {"remove_unused_columns", "local_rank"}  # batches have no columns, and the launcher sets the rank


def test_every_flag_of_the_trainer_is_read_or_refused(tmp_path):
    known = {*READ.split(), *MOOT, *UNSUPPORTED, *RecipeTrainingArguments.__annotations__}
    assert {each.name for each in fields(TrainingArguments)} - known == set()
    assert replace(RecipeTrainingArguments(str(tmp_path)), seed=1).seed == 1  # a copy is not refused


def test_the_data_loader_follows_its_flags(trained, monkeypatch):
    loaders, make = [], RecipeTrainer.get_train_dataloader
    monkeypatch.setattr(RecipeTrainer, "get_train_dataloader", lambda self: loaders.append(make(self)) or loaders[-1])
    flags = "--dataloader_num_workers 1 --dataloader_prefetch_factor 3 --dataloader_persistent_workers"
    trained(*flags.split(), "--trainable_layers", "0")
    assert [(each.num_workers, each.prefetch_factor, each.persistent_workers) for each in loaders] == [(1, 3, True)]


def test_help_gives_the_default_of_every_training_flag(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    text = capsys.readouterr().out.partition("\ntraining:")[2].partition("\nreading:")[0]
    entries = {entry.split()[0].rstrip(","): " ".join(entry.split()) for entry in re.split(r"\n  --", text)[1:]}
    assert entries["learning_rate"].endswith("Default: 2e-05.") and entries["seed"].endswith("Default: 42.")
    assert [name for name, entry in entries.items() if "Default: " not in entry and not name.startswith("no_")] == []
    assert not {name.removeprefix("no_") for name in entries} & UNSUPPORTED.keys()


def test_the_base_is_loaded_at_the_given_revision(refused, monkeypatch):
    def load_base(name, token, revision, model_class):
        raise RecipeError(f"asked for {revision}")

    monkeypatch.setattr("recipe_hf.training.building.load_base", load_base)
    assert "asked for trial" in refused("--model_revision", "trial")

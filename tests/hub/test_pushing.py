import shlex
import shutil
import socket

import numpy as np
import pytest
from loopback_hub import READ_TOKEN, WRITE_TOKEN, Repository
from tiny import train

from recipe_hf.cli import main
from recipe_hf.inference.loading import load_model
from recipe_hf.model.records import RecipeError
from recipe_hf.training import run
from recipe_hf.training.arguments import RecipeTrainingArguments
from recipe_hf.training.hub import RunFacts, render_card

NOT_CODE = {
    *("README.md", "config.json", "model.safetensors", "modules.json"),
    *("processor_config.json", "tokenizer.json", "tokenizer_config.json"),
}
PUSH = ("--push_to_hub", "--hub_model_id")


def push(folder, name, *flags):
    return main(["push", str(folder), "--hub_model_id", name, *flags])


def assert_whole_and_private(repository):
    assert repository.private and len(repository.commits) == 1
    assert {name for name in repository.files if not name.endswith(".py")} == NOT_CODE


def test_only_the_model_goes_up(hub, model, model_dir, encoder_dir, recipes, tmp_path):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    for name in (".env", "my_script.py", "training_args.bin", "recipes.jsonl", "model-old.safetensors"):
        (folder / name).write_text("a private matter")
    with open(folder / "README.md", "a", encoding="utf-8") as card:
        card.write("Trained on Oma's recipes.\n")

    assert push(folder, "soups", "--commit_message", "First try") == 0

    repository = hub.repositories["cook/soups"]
    assert_whole_and_private(repository)
    assert repository.commits == ["First try"]
    card = repository.files["README.md"].decode()
    assert 'name = "cook/soups"' in card and "Oma's recipes" in card
    for secret in ("a private matter", WRITE_TOKEN, tmp_path, model_dir, encoder_dir, recipes[0]["steps"][0]):
        assert not [name for name, content in repository.files.items() if str(secret).encode() in content]
    loaded = load_model("cook/soups")
    assert loaded.card == card
    np.testing.assert_array_equal(loaded.analyzer().embed(recipes), model.analyzer().embed(recipes))


def test_a_run_pushes_and_writes_no_token(hub, encoder_dir, train_file, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("HF_TOKEN")
    hub.repositories["cook/open"] = Repository(private=False)
    assert train(encoder_dir, train_file, tmp_path / "out", *PUSH, "cook/open", "--hub_token", WRITE_TOKEN) == 0
    said = capsys.readouterr().err
    assert said.index("cook/open exists and is public") < said.index("Stage 1") and WRITE_TOKEN not in said
    assert len(hub.repositories["cook/open"].commits) == 1
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and WRITE_TOKEN.encode() in file.read_bytes()]


def test_the_trainer_and_save_pretrained_push_the_same_way(hub, encoder_dir, recipes, tmp_path):
    settings = {"max_steps": 2, "grounding_weight": 0, "disable_tqdm": True, "hub_model_id": "kitchen/trained"}
    arguments = RecipeTrainingArguments(str(tmp_path / "out"), model_name_or_path=str(encoder_dir), **settings)
    trainer = run.train(arguments, recipes)
    assert not hub.repositories
    trainer.push_to_hub()
    trainer.model.save_pretrained(tmp_path / "out", push_to_hub=True, repo_id="cook/saved")
    assert_whole_and_private(hub.repositories["kitchen/trained"])
    assert_whole_and_private(hub.repositories["cook/saved"])


def test_a_failed_upload_prints_a_command_that_works(hub, encoder_dir, train_file, tmp_path, capsys):
    hub.refuses_commits = True
    folder = tmp_path / "Oma's $model"
    assert train(encoder_dir, train_file, folder, *PUSH, "cook/soups", "--hub_revision", "trial") == 1
    said = capsys.readouterr().err
    assert "Storage quota exceeded" in said and "Traceback" not in said

    hub.refuses_commits = False
    program, *words = shlex.split(said.splitlines()[-1])
    assert program == "recipe-hf" and main(words) == 0
    assert set(hub.repositories["cook/soups"].branches["trial"]) > NOT_CODE
    assert not hub.repositories["cook/soups"].files


@pytest.mark.parametrize(
    ("token", "flags", "message"),
    [
        (None, (*PUSH, "cook/soups"), "not logged in"),
        ("hf_unknown", (*PUSH, "cook/soups"), "refuses this token"),
        (READ_TOKEN, (*PUSH, "cook/soups"), "may only read"),
        (WRITE_TOKEN, ("--push_to_hub",), "needs --hub_model_id"),
        (WRITE_TOKEN, (*PUSH, "a/b/c"), "not a repository's name"),
        (WRITE_TOKEN, (*PUSH, "stranger/soups"), "cannot create"),
        (WRITE_TOKEN, (*PUSH, "stranger/open"), "refuses this token"),
        (WRITE_TOKEN, (*PUSH, "cook/open", "--hub_private_repo", "true"), "exists and is public"),
    ],
)
def test_what_would_fail_is_refused_before_training(
    hub, encoder_dir, train_file, tmp_path, monkeypatch, capsys, token, flags, message
):
    monkeypatch.setenv("HF_TOKEN", token or "")
    hub.repositories.update({name: Repository(private=False) for name in ("cook/open", "stranger/open")})
    capsys.readouterr()
    assert train(encoder_dir, train_file, tmp_path / "out", *flags) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists() and len(hub.repositories) == 2


def test_a_hub_that_is_down_gives_one_message(hub, model_dir, capsys):
    hub.shutdown()
    hub.socket.shutdown(socket.SHUT_RDWR)
    assert push(model_dir, "cook/soups") == 1
    assert capsys.readouterr().err.startswith("error: The Hub cannot be reached")


def test_visibility(hub, model, model_dir):
    assert push(model_dir, "cook/open", "--hub_private_repo", "false") == 0
    assert not hub.repositories["cook/open"].private
    with pytest.raises(RecipeError, match="is public"):
        model.push_to_hub("cook/open", private=True)
    assert len(hub.repositories["cook/open"].commits) == 1
    with pytest.warns(UserWarning, match="is public"):
        model.push_to_hub("cook/open")
    model.processor.push_to_hub("cook/closed")
    assert hub.repositories["cook/closed"].private
    with pytest.warns(UserWarning, match="stays private"):
        model.push_to_hub("cook/closed", private=False)


def test_new_shards_replace_earlier_weights(hub, model):
    repository = hub.repositories["cook/soups"] = Repository(private=True)
    repository.files.update({"model.safetensors": b"earlier", "LICENSE": b"kept"})
    model.push_to_hub("cook/soups", max_shard_size="2MB", tags=["soup"])
    assert "model.safetensors" not in repository.files and "LICENSE" in repository.files
    assert "\n- soup\n" in load_model("cook/soups").card


def test_a_push_keeps_what_was_added_to_the_hubs_card(hub, model, model_dir, capsys):
    model.card = render_card(model.config, RunFacts(7777, 1, {"calories_mae": 88.8}, is_starter=False))
    model.push_to_hub("cook/soups")
    files = hub.repositories["cook/soups"].files
    added = b"license: mit\nextra_gated_prompt: Ask first\n"
    files["README.md"] = files["README.md"].replace(b"---\n", b"---\n" + added, 1) + b"\nBy Oma.\n"
    assert push(model_dir, "cook/soups") == 0
    card = files["README.md"]
    assert added in card and b"By Oma." in card and b"tags_map" in card and b"7,777" not in card

    files["README.md"] = own = b"---\r\nlicense: mit\r\n---\r\n# Our own card\r\n"
    assert push(model_dir, "cook/soups") == 0
    assert files["README.md"] == own and "warning: The card of cook/soups keeps" in capsys.readouterr().err

    hub.refusals[r"resolve/.+/README\.md"] = 403, None
    assert push(model_dir, "cook/soups") == 1
    assert files["README.md"] == own


def test_an_older_models_code_goes_and_the_users_stays(hub, model, tmp_path):
    older = {
        "modeling_recipe.py": b"from .gone import x\nfrom .errors import y\n",
        "gone.py": b"from .gone_too import z\n",
        "gone_too.py": b"",
        "my_script.py": b"from .gone import x\n",
    }
    hub.repositories["cook/soups"] = Repository(private=True, branches={"main": dict(older)})
    (folder := tmp_path / "older").mkdir()
    for name, content in older.items():
        (folder / name).write_bytes(content)
    model.save_pretrained(folder, push_to_hub=True, repo_id="cook/soups")
    published = set(hub.repositories["cook/soups"].files)
    assert published == {path.name for path in folder.iterdir()} > {"records.py"}
    assert published & set(older) == {"modeling_recipe.py", "my_script.py"}


def test_a_broken_folder_is_not_published(hub, model_dir, encoder_dir, tmp_path, capsys):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"half a download")
    for wrong, message in ((folder, "damaged"), (encoder_dir, "not a recipe model"), (tmp_path / "no", "not a model")):
        assert push(wrong, "cook/soups") == 1
        assert message in capsys.readouterr().err
    assert not hub.repositories

"""Two real processes over gloo on loopback, and `accelerate launch`."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from runs import (
    PATIENCE,
    TRAINER,
    Fault,
    assert_same_weights,
    checkpoints_of,
    record_of,
    run_together,
    train_here,
    weights_of,
)
from tiny import train_words, write_jsonl

from recipe_hf.model.modeling_recipe import RecipeModel
from recipe_hf.training import dataset, run
from recipe_hf.training.trainer import RecipeTrainer

LAUNCH = [sys.executable, "-m", "accelerate.commands.accelerate_cli", "launch"]
SCRIPT = str(Path(__file__).parents[2] / "train.py")
# Plain SGD moves each weight in proportion to its gradient, where Adam would hide a wrong scale.
PLAIN = (
    *("--optim", "sgd", "--max_grad_norm", "0", "--head_learning_rate", "0.001", "--learning_rate", "0.001"),
    *(
        "--dropout",
        "0",
        "--max_steps",
        "3",
        "--trainable_layers",
        "all",
        "--warmup_steps",
        "0",
        "--save_strategy",
        "no",
    ),
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def train_rank(rank, port, words, folder, fault):
    """Leaves in `folder` what this rank did, and the weights that it ended with."""
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", OMP_NUM_THREADS="1")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port, GLOO_SOCKET_IFNAME="lo")
    did = {"read": [], "serialized": [], "encoded": [], "tagged": [], "weights": []}

    def watch(owner, name, list_name, note):
        function = getattr(owner, name)

        def watched(*arguments, **options):
            result = function(*arguments, **options)
            did[list_name] += note(result, *arguments)
            return result

        setattr(owner, name, watched)

    watch(run, "load_recipes", "read", lambda *_: [True])
    watch(dataset, "build_corpus", "serialized", lambda *_: [True])
    watch(RecipeModel, "encode_segments", "encoded", lambda _, __, role, *___: [] if did["tagged"] else [role])
    watch(RecipeTrainer, "compute_loss", "tagged", lambda _, __, ___, inputs: [bool((inputs["tag_labels"] >= 0).any())])
    watch(run, "train", "weights", lambda trainer, _: [trainer.model.state_dict()])
    try:
        train_here([*words, "--threads", "1", "--use_cpu"], folder / f"log-{rank}", fault)
    finally:
        torch.save(did, folder / f"rank-{rank}.pt")


def train_two(words, folder, faults=(None, None)):
    port = free_port()
    codes = run_together(train_rank, [(rank, port, words, folder, fault) for rank, fault in enumerate(faults)])
    return codes, "".join((folder / f"log-{rank}").read_text() for rank in range(2))


@pytest.fixture
def uneven(few_recipes):
    """One recipe has tags and one a category, so in every step one rank lacks them. Some lack text."""
    recipes = [recipe | {"tags": None, "category": None, "nutriments": None} for recipe in few_recipes[::9]]
    recipes[0] = few_recipes[0] | {"category": None}
    recipes[1] |= {"category": "soup", "servings": None}
    recipes[2] |= {"category": "main", "nutriments": {"calories": 200}}
    recipes[3] |= {"title": None, "steps": []}
    recipes[4] |= {"title": None, "steps": []}
    return recipes


def test_the_split_over_ranks_and_accumulation_steps_changes_nothing(trained, uneven, encoder_dir, tmp_path):
    whole = trained(*PLAIN, recipes=uneven, name="whole")
    accumulated = trained(*PLAIN, "--gradient_accumulation_steps", "3", recipes=uneven, name="accumulated")
    # Six parts of five recipes: one is empty.
    words = train_words(encoder_dir, tmp_path / "recipes.jsonl", tmp_path / "shared", *PLAIN)
    codes, output = train_two([*words, "--gradient_accumulation_steps", "3"], tmp_path)
    assert codes == [0, 0], output

    for split in (accumulated, tmp_path / "shared"):
        torch.testing.assert_close(weights_of(split), weights_of(whole), atol=1e-6, rtol=1e-4)
        for entry, expected in zip(record_of(split)["history"], record_of(whole)["history"], strict=True):
            assert entry == pytest.approx(expected, rel=1e-4, abs=1e-6)
            assert entry["grad_norm"] > 0

    first, second = (torch.load(tmp_path / f"rank-{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first["weights"][0], second["weights"][0], atol=0, rtol=0)
    assert sum(first["tagged"] + second["tagged"]) == 6  # one part in each of the six steps
    assert (first["read"], first["serialized"], second["read"], second["serialized"]) == ([True], [True], [], [])
    assert sorted(first["encoded"] + second["encoded"]) == ["line", "step", "title"]
    assert first["encoded"] and second["encoded"]


def test_usda_examples_are_split_over_parts_too(trained, uneven, monkeypatch):
    examples = dataset.load_lessons()[::200]
    monkeypatch.setattr(dataset, "load_lessons", lambda: examples)
    flags = (*PLAIN, "--grounding_weight", "1", "--max_steps", "1", "--gradient_accumulation_steps")
    whole, split = (record_of(trained(*flags, parts, recipes=uneven, name=parts))["history"] for parts in "13")
    assert split == [pytest.approx(entry, rel=1e-4) for entry in whole]
    assert all(entry["grounding_loss"] > 0.01 for entry in whole)


def test_a_signal_to_one_rank_stops_both_and_they_resume(encoder_dir, few_file, tmp_path):
    words = train_words(encoder_dir, few_file, tmp_path / "unbroken", "--max_steps", "3")
    assert train_two(words, tmp_path)[0] == [0, 0]
    first, second = (torch.load(tmp_path / f"rank-{rank}.pt")["weights"][0] for rank in range(2))
    torch.testing.assert_close(first, second, atol=0, rtol=0)  # calibrated, too

    words += ["--output_dir", str(tmp_path / "broken")]
    codes, output = train_two(words, tmp_path, (None, Fault(f"{TRAINER}.training_step", 5, signal.SIGTERM)))
    assert codes == [128 + signal.SIGTERM] * 2, output
    assert checkpoints_of(tmp_path / "broken")[-1] == "stage-2/checkpoint-2"
    assert train_two(words, tmp_path)[0] == [0, 0]
    assert_same_weights(tmp_path / "broken", tmp_path / "unbroken")


def test_an_error_on_the_main_rank_ends_both(encoder_dir, tmp_path):
    codes, output = train_two(
        train_words(encoder_dir, write_jsonl(tmp_path / "no.jsonl", []), tmp_path / "m"), tmp_path
    )
    assert codes == [1, 1]
    assert "no recipes" in output and "Traceback" not in output


@pytest.fixture
def bare_environment(tmp_path):
    """No thread count, and no accelerate config of the user's."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return environment | {"HF_HOME": str(tmp_path / "home"), "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}


def test_accelerate_launch_with_two_processes(encoder_dir, few_file, tmp_path, bare_environment):
    launch = [*LAUNCH, "--multi_gpu", "--num_processes", "2", "--main_process_port", free_port()]
    words = train_words(encoder_dir, few_file, tmp_path / "model", "--max_steps", "2")
    done = subprocess.run([*launch, SCRIPT, *words], env=bare_environment, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr.decode()
    assert record_of(tmp_path / "model")["identity"]["the number of processes"] == "2"
    assert done.stderr.count(b"Saved the model") == 1


def test_a_bare_accelerate_launch_uses_all_cores_and_survives_ctrl_c(encoder_dir, few_file, tmp_path, bare_environment):
    endless = ("--max_steps", "-1", "--head_epochs", "100000", "--logging_steps", "1", "--save_strategy", "no")
    command = [*LAUNCH, SCRIPT, *train_words(encoder_dir, few_file, tmp_path / "model", *endless)]
    options = {"env": bare_environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # an ignored signal would be inherited
    with subprocess.Popen(command, **options) as launcher:
        signal.signal(signal.SIGINT, earlier)
        output = ""
        while "Stage 1" not in output and (line := launcher.stderr.readline()):
            output += line
        os.killpg(launcher.pid, signal.SIGINT)  # as a terminal does
        output += launcher.stderr.read()
    assert launcher.returncode == 128 + signal.SIGINT, output
    assert "Traceback" not in output and checkpoints_of(tmp_path / "model")
    threads = int(re.search(r"Using (\d+) CPU threads", output)[1])
    assert threads >= min(psutil.cpu_count(logical=False), len(psutil.Process().cpu_affinity()))

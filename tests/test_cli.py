"""What all commands share: how they end, and where they run."""

import os
import resource
import signal
import subprocess
import sys

import pytest
import torch

import recipe_hf
from recipe_hf.cli import main
from recipe_hf.inference.loading import choose_device


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"recipe-hf {recipe_hf.__version__}\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_partial_file(train_file, tmp_path, monkeypatch, request, number):
    def interrupt(_):
        assert list(tmp_path.glob(".partial-*")) and callable(signal.getsignal(number))
        signal.raise_signal(number)

    earlier = signal.signal(number, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(number, earlier))
    monkeypatch.setattr("recipe_hf.commands.predict.open_analyzer", interrupt)
    with pytest.raises(SystemExit, match=str(128 + number)):
        main(["embed", "model", str(train_file), "--output", str(tmp_path / "out.npy")])
    assert not list(tmp_path.iterdir()) and signal.getsignal(number) == signal.SIG_DFL


@pytest.mark.parametrize("flags", [("--output", "out.jsonl"), ()])
def test_a_full_disk_names_what_could_not_be_written(train_file, tmp_path, flags):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with open(tmp_path / "redirected", "w") as output:
        result = subprocess.run(
            [sys.executable, "-B", "-m", "recipe_hf", "convert", train_file, *flags],
            cwd=tmp_path,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=limit_files,
        )
    assert result.returncode == 1
    assert ("'out.jsonl'" if flags else "standard output") in result.stderr.splitlines()[-1]
    assert os.listdir(tmp_path) == ["redirected"]


def test_the_cpu_can_be_chosen_beside_a_gpu(model_dir, train_file, monkeypatch, capsys):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)
    assert [str(choose_device(name)) for name in (None, "auto", "cuda:1")] == ["cuda", "cuda", "cuda:1"]
    assert main(["predict", str(model_dir), str(train_file), "--device", "cpu"]) == 0
    assert main(["predict", str(model_dir), str(train_file), "--device", "cuda:2"]) == 1
    assert "auto, cpu, cuda, cuda:0, cuda:1" in capsys.readouterr().err

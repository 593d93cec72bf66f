"""Looking at the results of runs, and runs in processes of their own that meet a fault at a chosen call."""

import json
import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
from itertools import count
from typing import NamedTuple

import pytest
import torch
from safetensors.torch import load_file

from recipe_hf.cli import main

FULL_DISK = "full disk"
TRAINER = "recipe_hf.training.trainer:RecipeTrainer"
PATIENCE = 180  # seconds: only so that a deadlock ends

# A server that has done the imports once, and no arithmetic, forks each process.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["pytest", "recipe_hf.commands.train", "recipe_hf.training.run"])


def weights_of(folder):
    return load_file(folder / "model.safetensors")


def assert_same_weights(folder, other):
    torch.testing.assert_close(weights_of(folder), weights_of(other), atol=0, rtol=0)


def changed_in_encoder(folder, encoder_dir):
    """For each weight of the encoder, whether training has changed it."""
    base, trained = weights_of(encoder_dir), weights_of(folder)
    names = [name for name in base if not name.startswith("pooler.")]
    return {name: not torch.equal(base[name], trained[f"encoder.{name}"]) for name in names}


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def record_of(folder):
    return json.loads((folder / "training_run.json").read_text())


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def checkpoints_of(folder):
    return sorted(f"{path.parent.name}/{path.name}" for path in folder.glob("unfinished-run/*/stage-?/checkpoint-*"))


class Fault(NamedTuple):
    method: str  # as module:Class.method
    call: int  # it strikes just before this call, counted from 1
    kind: signal.Signals | str

    def arm(self):
        path, _, name = self.method.rpartition(".")
        owner, calls = pkgutil.resolve_name(path), count(1)
        method = getattr(owner, name)

        def faulty(*arguments, **options):
            if next(calls) == self.call:
                if self.kind == FULL_DISK:
                    resource.setrlimit(resource.RLIMIT_FSIZE, (16_000, 16_000))  # room for the log alone
                else:
                    os.kill(os.getpid(), self.kind)
            return method(*arguments, **options)

        setattr(owner, name, faulty)


def skip_report(patch):
    """Drawing its charts takes longer than a tiny run does. `model_dir` and the launched runs draw them."""
    patch.setattr("recipe_hf.training.finishing.write_report", lambda path, *_: path.touch())


def train_here(words, log, fault=None):
    with open(log, "w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    skip_report(pytest.MonkeyPatch())
    if fault:
        fault.arm()
    sys.exit(main(["train", *words]))


def run_together(target, argument_lists):
    """The exit codes of one process for each list of arguments."""
    started = [processes.Process(target=target, args=arguments) for arguments in argument_lists]
    try:
        for process in started:
            process.start()
        for process in started:
            process.join(PATIENCE)
        return [process.exitcode for process in started]
    finally:
        for process in started:
            if process.is_alive():
                process.kill()


def train_apart(words, log, fault=None):
    """The exit code and the output."""
    (code,) = run_together(train_here, [(words, log, fault)])
    return code, log.read_text()

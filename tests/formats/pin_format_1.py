"""Wrote the archives in `1/`. It runs only against the release of format 1, and is kept to say what they hold:

git worktree add ../format-1 05b14a6 && PYTHONPATH=../format-1:../format-1/tests python tests/formats/pin_format_1.py
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import tiny

from recipe_hf.cli import main
from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.configuration_recipe import RecipeConfig

PINNED = Path(__file__).resolve().with_name("1")
WIDTHS = {"bag_width": 2, "line_width": 8, "dish_width": 8, "meaning_dim": 8, "phrases_dim": 4, "profile_dim": 8}
COMMAND = [
    *("train", "--model_name_or_path", "model", "--train_file", "train.jsonl", "--max_steps", "6"),
    *("--save_steps", "2", "--head_learning_rate", "0.003", "--threads", "1", "--disable_tqdm", "true"),
]
KILLED = """
import os, signal, sys
from recipe_hf.cli import main
from recipe_hf.training.trainer import RecipeTrainer
step = RecipeTrainer.training_step
def dying(self, *arguments):
    if self.state.global_step == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return step(self, *arguments)
RecipeTrainer.training_step = dying
main(sys.argv[1:])
"""


def outputs_of(name):
    analyzer, recipes = load_analyzer(name), json.loads((PINNED / "recipes.json").read_text())
    return {"predictions": analyzer.predict(recipes, explain=True), "z_final": analyzer.embed(recipes).tolist()}


def anonymous(member):
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def pin(name, members, expected):
    with tarfile.open(PINNED / f"{name}.tar.xz", "w:xz", preset=9) as archive:
        for member in members:
            archive.add(member, filter=anonymous)
    (PINNED / f"{name}.json").write_text(json.dumps(expected) + "\n")


os.chdir(tempfile.mkdtemp())
tiny.BERT_LIKE.update(hidden_size=8, num_hidden_layers=2, intermediate_size=8, max_position_embeddings=130)
tiny.make_encoder("encoder")
tiny.write_jsonl(Path("all.jsonl"), load_starter())
tiny.write_jsonl(Path("train.jsonl"), load_starter()[::3])
with patch("recipe_hf.training.building.RecipeConfig", partial(RecipeConfig, **WIDTHS)):
    flags = ["--max_steps", "400", "--head_learning_rate", "0.03", "--grounding_weight", "5", "--threads", "1"]
    assert tiny.train("encoder", "all.jsonl", "model", *flags) == 0
Path("model/report.html").unlink()  # nothing opens it again
pin("model", ["model"], outputs_of("model"))

for precision in ("fp32", "int8"):
    assert main(["export", "model", "--output", precision, "--precision", precision]) == 0
pin("exports", ["fp32", "int8"], {precision: outputs_of(precision) for precision in ("fp32", "int8")})

assert main([*COMMAND, "--output_dir", "unbroken"]) == 0
assert subprocess.run([sys.executable, "-c", KILLED, *COMMAND, "--output_dir", "run"]).returncode == -signal.SIGKILL
checkpoint = "run/unfinished-run/state/stage-1/checkpoint-2"
expected = {"command": COMMAND, "checkpoint": outputs_of(checkpoint), "finished": outputs_of("unbroken")}
pin("run", ["run", "train.jsonl"], expected)
shutil.rmtree(Path.cwd())

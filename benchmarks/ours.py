"""Our model behind the peers' interface."""

import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from recipe_hf.cli import parse
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.analyzer import Analyzer, Prediction
from recipe_hf.model.records import Recipe


class Ours:
    """The model in `folder`. `fit` trains it there, with `flags` of `recipe-hf train`."""

    def __init__(self, folder: str | Path, flags: Sequence[str] = ()) -> None:
        self.folder, self.flags = folder, flags

    def fit(self, recipes: Sequence[Recipe]) -> None:
        """Through a file, as a user would."""
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
            path = Path(scratch, "recipes.jsonl")
            path.write_text("".join(json.dumps(recipe) + "\n" for recipe in recipes))
            arguments = parse(["train", "--train_file", str(path), "--output_dir", str(self.folder), *self.flags])
            arguments.run(arguments)

    @cached_property
    def analyzer(self) -> Analyzer:
        return load_analyzer(str(self.folder))

    def predict(self, recipes: Sequence[Mapping[str, Any]]) -> tuple[list[Prediction], np.ndarray]:
        predictions = self.analyzer.predict(recipes, z_final=True)
        return predictions, np.array([prediction.pop("z_final") for prediction in predictions])

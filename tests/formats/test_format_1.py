"""What 0.1.0 stored opens whole. The files in `1/` were written by that release, and are never made again."""

import json
import pkgutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from recipe_hf.cli import main
from recipe_hf.inference.loading import load_analyzer, load_model
from recipe_hf.model.verdicts import Verdicts, packaged_contents

PINNED = Path(__file__).with_name("1")
RECIPES = json.loads((PINNED / "recipes.json").read_text())
DOCUMENTED_NAMES = {
    "recipe_hf.auto": "",
    "recipe_hf.data.reading": "ReadOptions RecipeReader RecipeReader.summary RecipeReader.place RecipeReader.problems "
    "read_recipes",
    "recipe_hf.data.starter.corpus": "load_starter",
    "recipe_hf.data.usda.lessons": "load_lessons",
    "recipe_hf.data.usda.preparations": "PREPARATIONS",
    "recipe_hf.evaluation.figures": "measure",
    "recipe_hf.evaluation.metrics": "CategoryAgreement NutrimentError TagQuality",
    "recipe_hf.inference.collection": "Collection",
    "recipe_hf.inference.duplicates": "duplicates",
    "recipe_hf.inference.filters": "Filters",
    "recipe_hf.inference.loading": "load_analyzer",
    "recipe_hf.inference.search": "search",
    "recipe_hf.inference.similar": "similar",
    "recipe_hf.model.amounts": "IngredientLine Kind.MASS Kind.VOLUME Kind.COUNT Kind.NONE read_line",
    "recipe_hf.model.pasted": "read_pasted",
    "recipe_hf.model.servings": "read_servings",
    "recipe_hf.training.arguments": "RecipeTrainingArguments",
    "recipe_hf.training.run": "train",
}


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Into the current folder. Gives the outputs that 0.1.0 had."""
    monkeypatch.chdir(tmp_path)

    def unpack(name):
        with tarfile.open(PINNED / f"{name}.tar.xz") as archive:
            archive.extractall(filter="data")
        return json.loads((PINNED / f"{name}.json").read_text())

    return unpack


def assert_holds(found, pinned, tolerance):
    """A later release may add fields, and changes none."""
    if isinstance(pinned, dict):
        for name, value in pinned.items():
            assert_holds(found[name], value, tolerance)
    elif isinstance(pinned, list):
        for one, other in zip(found, pinned, strict=True):
            assert_holds(one, other, tolerance)
    else:
        assert found == (pytest.approx(pinned, rel=tolerance, abs=tolerance) if isinstance(pinned, float) else pinned)


def assert_gives(analyzer, pinned, tolerance=2e-3):
    np.testing.assert_allclose(analyzer.embed(RECIPES), pinned["z_final"], atol=tolerance / 10)
    for found, prediction in zip(analyzer.predict(RECIPES, explain=True), pinned["predictions"], strict=True):
        assert_holds(found, {name: value for name, value in prediction.items() if name != "tags"}, tolerance)
        # 0.1.0 asserted tags that the lines contradict, and withheld `vegan` by the predicted cholesterol.
        verdicts = Verdicts(packaged_contents(), [row["line"] for row in found["explanation"] if row["line"]])
        allowed = [tag for tag in prediction["tags"] if verdicts.allow_tag(tag)]
        assert [tag for tag in found["tags"] if tag != "vegan" or tag in allowed] == allowed


@pytest.mark.parametrize("module", DOCUMENTED_NAMES)
def test_every_documented_name_imports(module):
    for name in ["", *DOCUMENTED_NAMES[module].split()]:
        assert pkgutil.resolve_name(f"{module}:{name}") is not None


def test_a_model_folder_gives_its_outputs_also_once_saved_again(unpack):
    pinned = unpack("model")
    assert_gives(load_analyzer("model"), pinned)
    load_model("model").save_pretrained("again")
    assert_gives(load_analyzer("again"), pinned)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 2e-3), ("int8", 2e-2)])
def test_an_export_gives_its_outputs(unpack, precision, tolerance):
    pinned = unpack("exports")[precision]
    assert_gives(load_analyzer(precision), pinned, tolerance)


def test_an_unfinished_run_resumes_and_ends_as_it_would_have(unpack, capsys):
    import torch

    unpack("model")
    pinned, threads = unpack("run"), torch.get_num_threads()
    assert_gives(load_analyzer("run/unfinished-run/state/stage-1/checkpoint-2"), pinned["checkpoint"])
    try:
        assert main([*pinned["command"], "--output_dir", "run"]) == 0
    finally:
        torch.set_num_threads(threads)
    assert "resuming after step 2 of 6" in capsys.readouterr().err
    assert_gives(load_analyzer("run"), pinned["finished"], tolerance=1e-2)


def test_a_folders_own_pipeline_runs_on_the_installed_model(unpack):
    from transformers import pipeline

    from recipe_hf import RecipeModel

    pinned = unpack("model")
    analyze = pipeline("recipe-analysis", model="model", trust_remote_code=True)
    assert type(analyze.model) is RecipeModel and type(analyze).__module__.startswith("transformers_modules.")
    np.testing.assert_allclose([each["z_final"] for each in analyze(RECIPES)], pinned["z_final"], atol=2e-4)


def test_saving_over_a_folder_leaves_only_todays_code(unpack):
    unpack("model")
    load_model("model").save_pretrained("model")
    assert len(list(Path("model").glob("*.py"))) <= 15

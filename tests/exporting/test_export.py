import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tiny import train, write_jsonl

from recipe_hf.cli import main
from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.export import exporting
from recipe_hf.export import folder as exported
from recipe_hf.inference.loading import load_analyzer, load_model

WITHOUT_TORCH = """
import json, sys
from recipe_hf.cli import main
codes = [main(words) for words in json.loads(sys.argv[1])]
print(json.dumps([codes, sorted({"torch", "transformers", "onnx"} & set(sys.modules))]))
"""


def run(*words):
    return main([str(word) for word in words])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def export_dir(tmp_path_factory, model_dir):
    folder = tmp_path_factory.mktemp("export") / "fp32"
    assert run("export", model_dir, "--output", folder) == 0
    return folder


@pytest.fixture
def copy(export_dir, tmp_path):
    return shutil.copytree(export_dir, tmp_path / "copy")


@pytest.fixture
def skip_tracing(export_dir, monkeypatch):
    """`export` copies the finished export in place of tracing, and then applies `change` to it."""

    def install(change=lambda folder: None):
        def write(model, folder, precision):
            shutil.copytree(export_dir, folder, dirs_exist_ok=True)
            change(folder)

        monkeypatch.setattr(exporting, "write_export", write)

    return install


def test_an_export_gives_the_models_results(model_dir, export_dir, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")  # sums must survive threads
    model, export = load_analyzer(model_dir), load_analyzer(export_dir)
    recipes = [*load_starter(), {}, {"title": "Toast"}, "Tea\n\n1 tea bag\n250 ml water\n\nSteep."]
    expected, found = (next(analyzer.chunks(recipes)).outputs for analyzer in (model, export))
    assert found.keys() == expected.keys()
    np.testing.assert_allclose(found["z_final"], expected["z_final"], atol=1e-4)
    np.testing.assert_allclose(found["line_nutriments"], expected["line_nutriments"], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(export.project_texts(["soup", ""]), model.project_texts(["soup", ""]), atol=1e-4)
    for ours, theirs in zip(export.predict(recipes[-6:]), model.predict(recipes[-6:]), strict=True):
        assert ours["nutriments"] == pytest.approx(theirs["nutriments"], rel=1e-3, abs=0.01)
        assert ours["tag_probabilities"] == pytest.approx(theirs["tag_probabilities"], abs=1e-4)
        assert (ours["category"], ours["warnings"]) == (theirs["category"], theirs["warnings"])


def test_batch_mates_do_not_matter(export_dir, recipes):
    together = load_analyzer(export_dir).embed(recipes)
    alone = [load_analyzer(export_dir).embed(recipe)[0] for recipe in recipes[:3]]
    np.testing.assert_allclose(alone, together[:3], atol=1e-5)


def test_commands_run_an_export_without_torch(export_dir, recipes, tmp_path):
    given = [str(export_dir), str(write_jsonl(tmp_path / "in.jsonl", recipes))]
    commands = [
        ["predict", *given, "--explain", "--output", "out.jsonl"],
        ["embed", *given, "--output", "out.npy"],
        ["search", *given, "--query", "soup", "--cache_dir", "cache"],
    ]
    words = [sys.executable, "-c", WITHOUT_TORCH, json.dumps(commands)]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout.splitlines()[-1]) == [[0, 0, 0], []], result.stderr
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == len(recipes)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), load_analyzer(export_dir).embed(recipes), atol=1e-6)


def test_an_export_holds_no_local_path(export_dir, tmp_path_factory):
    for content in contents(export_dir).values():
        for path in (tmp_path_factory.getbasetemp(), exporting.__file__.rpartition("recipe_hf")[0], sys.prefix):
            assert str(path).encode() not in content


def test_int8_on_a_model_per_100g_with_no_tags_or_categories(encoder_dir, recipes, tmp_path):
    bare = [{**recipe, "tags": None, "category": None, "basis": "per_100g"} for recipe in load_starter()[::5]]
    bare_file = write_jsonl(tmp_path / "bare.jsonl", bare)
    assert train(encoder_dir, bare_file, tmp_path / "model", "--allow_unusual_labels") == 0
    assert run("export", tmp_path / "model", "--output", tmp_path / "int8", "--precision", "int8") == 0
    export = load_analyzer(tmp_path / "int8")
    together = export.embed(recipes)
    assert 1e-6 < np.abs(together - load_analyzer(tmp_path / "model").embed(recipes)).max() < 0.02
    export.forget()
    np.testing.assert_allclose(export.embed(recipes[0])[0], together[0], atol=1e-3)
    prediction = export.predict(recipes[0])[0]
    assert (prediction["basis"], prediction["tags"], prediction["category"]) == ("per_100g", [], None)


def swap_encoders(folder):
    shutil.copyfile(folder / exported.ENCODER_FILE, folder / exported.STEP_ENCODER_FILE)
    exported.write_description(folder, "fp32", json.loads((folder / exported.DESCRIPTION_FILE).read_text())["config"])


def test_an_export_that_disagrees_leaves_the_earlier_one(model_dir, copy, skip_tracing, capsys):
    before = contents(copy.parent)
    skip_tracing(swap_encoders)
    assert run("export", model_dir, "--output", copy, "--overwrite") == 1
    assert "does not agree with the model" in capsys.readouterr().err
    assert contents(copy.parent) == before


def test_an_earlier_export_is_replaced_only_on_request(model_dir, export_dir, copy, skip_tracing, capsys):
    skip_tracing()
    (copy / exported.WEIGHTS_FILE).write_bytes(b"old")
    assert run("export", model_dir, "--output", copy) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert run("export", model_dir, "--output", copy, "--overwrite") == 0
    assert contents(copy) == contents(export_dir)
    assert list(copy.parent.iterdir()) == [copy]


def test_other_files_are_never_replaced(model_dir, copy, capsys):
    (copy / "notes.txt").write_text("mine")
    before = contents(model_dir), contents(copy)
    for output in (model_dir, model_dir.parent, model_dir / "config.json", copy):
        assert run("export", model_dir, "--output", output, "--overwrite") == 1
        assert "Give a new folder" in capsys.readouterr().err
    assert (contents(model_dir), contents(copy)) == before


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (exported.DESCRIPTION_FILE, lambda b: b.replace(b'"export_version": ', b'"export_version": 9'), "Upgrade"),
        (exported.DESCRIPTION_FILE, lambda b: b.replace(b'"format_version": ', b'"format_version": 9'), "Upgrade"),
        (exported.DESCRIPTION_FILE, lambda b: b[:50], "is damaged"),
        (exported.WEIGHTS_FILE, lambda b: b[:50], "weights.bin is missing or incomplete"),
        (exported.COMPOSER_FILE, lambda b: bytes(len(b)), "composer.onnx is damaged"),
        (exported.WEIGHTS_FILE, lambda b: b[:-4096] + bytes(4096), "weights.bin is damaged"),
        (exported.WEIGHTS_FILE, lambda b: b[:9] + bytes([b[9] ^ 1]) + b[10:], "weights.bin is damaged"),
        (exported.TOKENIZER_FILE, lambda b: b.replace(b'"salt"', b'"sal_"'), "tokenizer.json is damaged"),
    ],
)
def test_a_damaged_or_newer_export_is_refused(copy, train_file, capsys, name, change, message):
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    assert run("predict", copy, train_file) == 1
    assert message in capsys.readouterr().err


def test_an_export_has_no_revision_and_only_the_cpu(export_dir, train_file, capsys):
    assert load_analyzer(export_dir, device="cpu").embed("Tea").any()
    for flags, message in ((("--device", "cuda"), "runs on the CPU"), (("--revision", "trial"), "no revision")):
        assert run("predict", export_dir, train_file, *flags) == 1
        assert message in capsys.readouterr().err


def test_a_missing_extra_is_named(model_dir, export_dir, train_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for words in (("export", model_dir, "--output", tmp_path / "new"), ("predict", export_dir, train_file)):
        assert run(*words) == 1
        assert "pip install '.[onnx]'" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_export_is_no_model_to_export_or_train(export_dir):
    with pytest.raises(exported.RecipeError, match="is an export"):
        load_model(export_dir)

import json
import os
import shutil
import threading

import pytest
from tiny import write_jsonl

from recipe_hf.cli import main
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.analyzer import Analyzer


def evaluate(*words):
    return main(["evaluate", *map(str, words)])


def test_metrics_and_report(model_dir, recipes, tmp_path, capsys):
    rows = [*recipes[:-1], recipes[-1] | {"category": "tapas"}]
    data = write_jsonl(tmp_path / "test.jsonl", [{"title": "", "nutriments": {"calories": 9e5}}, *rows])
    assert evaluate(model_dir, data, "--report", tmp_path / "r.html", "--output", tmp_path / "f.json") == 0
    printed, metrics = capsys.readouterr(), json.loads((tmp_path / "f.json").read_text())

    pairs = list(zip(rows, load_analyzer(model_dir).predict(rows), strict=True))
    errors = [abs(row["nutriments"]["calories"] - own["nutriments"]["calories"]) for row, own in pairs]
    assert metrics["calories_mae"] == pytest.approx(sum(errors) / len(rows), rel=1e-4)
    right = sum(row["category"] == own["category"] for row, own in pairs)
    assert metrics["category_accuracy"] == pytest.approx(right / len(rows), rel=1e-4)
    assert {"calories_coverage", "tags_recall", "neighbour_calories_gap"} <= set(metrics)
    assert f"On {len(rows)} recipes" in printed.out and "mean absolute error (kcal)" in printed.out
    assert "'tapas' (1)" in printed.err and "no text: 1" in printed.err
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Reconstruction loss over training" in page and 'class="absent"' not in page
    assert str(tmp_path) not in page and str(model_dir) not in page


def test_training_writes_a_report(model_dir):
    page = (model_dir / "report.html").read_text(encoding="utf-8")
    assert "validation recipes" in page and "stage 2, step" in page and 'class="absent"' not in page


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"basis": "per_100g"}, [], "nutriments are per 100 g, but"),
        ({"basis": None}, ["--basis", "per_100g"], "predicts them per serving"),
        ({"nutriments": None, "tags": None, "category": None}, [], "no recipe with text has nutriments"),
        ({}, ["--report", "report.pdf"], "must end in .html"),
        ({}, ["--output", "test.json"], "is an input"),
        ({}, ["--output", "model/config.json"], "is an input"),
    ],
)
def test_refusals_come_before_any_prediction(model_dir, recipes, tmp_path, monkeypatch, capsys, change, flags, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(Analyzer, "chunks")
    shutil.copytree(model_dir, "model")
    (tmp_path / "test.json").write_text(json.dumps([row | change for row in recipes]))
    (tmp_path / "old.html").write_text("kept")
    assert evaluate("model", "test.json", "--report", "old.html", *flags) == 1
    assert message in capsys.readouterr().err
    assert sorted(os.listdir()) == ["model", "old.html", "test.json"]
    assert (tmp_path / "old.html").read_text() == "kept"


def test_training_recipes_need_a_report(model_dir, train_file, capsys):
    assert evaluate(model_dir, train_file, "--train_file", train_file) == 1
    assert "give --report" in capsys.readouterr().err


@pytest.mark.parametrize(("basis", "code"), [("per_serving", 0), ("per_100g", 1)])
def test_a_pipe_is_read_once_and_still_checked(model_dir, recipes, tmp_path, basis, code):
    pipe = tmp_path / "pipe.jsonl"
    os.mkfifo(pipe)
    threading.Thread(target=write_jsonl, args=(pipe, [recipes[0] | {"basis": basis}]), daemon=True).start()
    assert evaluate(model_dir, pipe) == code


def test_a_damaged_or_absent_history(model_dir, recipes, tmp_path, capsys):
    model = shutil.copytree(model_dir, tmp_path / "model")
    words = (
        model,
        write_jsonl(tmp_path / "one.jsonl", [{"title": "Soup", "category": "soup"}]),
        "--report",
        tmp_path / "r.html",
    )
    (model / "training_run.json").write_text('{"history": [{"step": "one"}]}')
    assert evaluate(*words) == 1
    assert "training_run.json is damaged" in capsys.readouterr().err
    (model / "training_run.json").unlink()
    assert evaluate(*words) == 0
    assert "no record of its training" in (tmp_path / "r.html").read_text(encoding="utf-8")

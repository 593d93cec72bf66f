import csv
import json
import subprocess
import sys

import pytest
from tiny import write_jsonl

from recipe_hf.cli import main
from recipe_hf.commands.collection import Sheet, print_table

ODD_TITLE = "=SUM(1) [bold]jam[/] :pie:"


@pytest.fixture
def book(tmp_path, cookbook):
    odd = cookbook[0] | {"id": "odd", "title": ODD_TITLE, "nutriments": None, "tags": None, "category": None}
    return write_jsonl(tmp_path / "book.jsonl", [*cookbook, odd])


@pytest.fixture
def run(model_dir, book, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")

    def run(command, *flags):
        try:
            code = main([command, str(model_dir), str(book), *map(str, flags)])
        except SystemExit as exit:
            code = exit.code
        return code, *capsys.readouterr()

    return run


def results_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_search_gives_json_lines_to_a_pipe(run):
    flags = ["--max", "calories=300", "--max", "calories=900", "--tag", "vegan", "--count", 3]
    code, output, _ = run("search", "--query", "something warm", *flags)
    results = results_of(output)
    assert code == 0 and [result["rank"] for result in results] == [1, 2, 3]
    assert all(result["nutriments"]["calories"] <= 300 and "vegan" in result["tags"] for result in results)
    assert run("search", "--query", "soup", "--min", "calories=1e9")[:2] == (0, "")


def test_a_terminal_gets_a_table_that_marks_predictions(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("LINES", "50")
    lines = run("search", "--query", ODD_TITLE, "--count", 2)[1].splitlines()
    assert ODD_TITLE in lines[2] and "~" in lines[2] and "~" not in lines[3]
    assert "per serving" in lines[-1]
    assert ODD_TITLE in run("duplicates")[1]


def test_a_table_spells_out_what_a_terminal_would_obey(capsys):
    print_table(Sheet([{"title": "a\x1b[2J"}], "b\x07"))
    assert capsys.readouterr().out.split()[::3] == [r"b\x07", r"a\x1b[2J"]


def test_similar_answers_each_recipe_of_a_file(run, cookbook, tmp_path):
    new = write_jsonl(tmp_path / "new.jsonl", [cookbook[4], cookbook[9]])
    results = results_of(run("similar", "--recipe", new, "--count", 1)[1])
    assert [(result["like"]["row"], result["row"]) for result in results] == [(1, 5), (2, 10)]
    code, _, errors = run("similar", "--recipe", new, "--output", new)
    assert code == 1 and "is an input" in errors


def test_files_of_results(run, book, cookbook, tmp_path):
    before = book.read_bytes()
    assert run("duplicates", "--output", tmp_path / "groups.jsonl")[0] == 0
    (group,) = results_of((tmp_path / "groups.jsonl").read_text())
    assert [recipe["row"] for recipe in group["recipes"]] == [1, len(cookbook) + 1]
    assert run("search", "--query", ODD_TITLE, "--output", tmp_path / "found.csv")[0] == 0
    first, second, *_ = csv.DictReader((tmp_path / "found.csv").read_text("utf-8-sig").splitlines())
    assert first["title"] == f"'{ODD_TITLE}"
    assert (first["calories_source"], second["calories_source"]) == ("prediction", "label")
    assert run("duplicates", "--output", book)[0] == 1 and book.read_bytes() == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search", "--query", " ? "], "no words"),
        (["search", "--query", "soup", "--max", "calories"], "such as calories=500"),
        (["search", "--query", "soup", "--max", "calories=nan"], "such as calories=500"),
        (["search", "--query", "soup", "--count", "0"], "1 or more"),
        (["search", "--query", "soup", "--output", "found.txt"], "must end in"),
        (["similar"], "one of the arguments"),
        (["similar", "--row", "1", "--tag", "vegn"], "Did you mean"),
        (["duplicates", "--threshold", "90"], "up to 1"),
    ],
)
def test_a_mistake_gets_one_line_before_any_embedding(run, embedded_titles, words, message):
    code, output, errors = run(*words)
    assert code and not output and message in errors and errors.count("\n") == 1
    assert not embedded_titles


def test_a_cached_collection_needs_no_torch(run, model_dir, book, tmp_path):
    flags = ["--cache_dir", str(tmp_path / "elsewhere")]
    commands = {"similar": ["--row", "3", "--tag", "vegan", *flags], "duplicates": flags}
    expected = "".join(run(command, *given)[1] for command, given in commands.items())
    calls = "; ".join(f"main({[name, str(model_dir), str(book), *given]})" for name, given in commands.items())
    script = f"import sys; sys.modules['torch'] = None; from recipe_hf.cli import main; {calls}"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == expected

"""`recipe-hf convert`, and the spreadsheets that commands write."""

import csv
import json

import pytest
from reading_samples import HEADER, RECORDS, ROWS, as_csv, as_json_lines, read

from recipe_hf.cli import main
from recipe_hf.files import write_csv


def convert(*words):
    return main(["convert", *map(str, words)])


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.json"])
def test_what_is_written_reads_back(save, tmp_path, name):
    assert convert(save("r.csv", as_csv([HEADER, *ROWS])), "--output", tmp_path / name) == 0
    assert read(tmp_path / name) == RECORDS


def test_records_go_to_standard_output_and_the_summary_does_not(save, capsys):
    path = save("r.dat", "Plat\tIngredients\tkcal\tNotes\nSoup\t1 leek|salt\tlots\t\nPie\t1 egg|2 g salt\t90\t\n")
    assert convert(path, "--input_format", "csv", "--delimiter", "tab", "--columns", "Plat=title") == 0
    printed = capsys.readouterr()
    assert [json.loads(line)["title"] for line in printed.out.splitlines()] == ["Soup", "Pie"]
    summary = " ".join(printed.err.split())
    told = ["Read 2 recipes", "Plat -> title", "kcal -> calories", "Ignored Notes", "per serving: calories 50%"]
    for fact in (*told, "75% of 4 ingredient lines", "row 2: calories 'lots'"):
        assert fact in summary


def test_a_failure_leaves_the_old_output(save, tmp_path, capsys):
    source, output = save("r.jsonl", as_json_lines(RECORDS) + "{broken\n"), save("out.jsonl", "old")
    assert convert(source, "--output", output) == 1
    assert "r.jsonl, line 3" in capsys.readouterr().err
    assert output.read_text() == "old" and set(tmp_path.iterdir()) == {source, output}


def test_the_output_never_replaces_an_input(save, tmp_path, capsys):
    source = save("r.jsonl", '{"name": "Soup"}\n')
    assert convert(tmp_path, "--output", source) == 1
    assert "is an input" in capsys.readouterr().err and source.read_text() == '{"name": "Soup"}\n'


@pytest.mark.parametrize(
    ("flag", "value"), [("--columns", "title"), ("--columns", "a=b"), ("--encoding", "klingon"), ("--delimiter", ";;")]
)
def test_a_bad_flag_is_named(save, capsys, flag, value):
    assert convert(save("r.csv", "title\nSoup\n"), flag, value) == 1
    assert capsys.readouterr().err.startswith(f"error: {flag}")


def test_no_text_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\n=1"]
    write_csv(tmp_path / "p.csv", ["=name", "number"], [*([text, -1.5] for text in texts), ["Crème pie", None]])
    with open(tmp_path / "p.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows, last = csv.reader(file)
    assert [text for text, _ in rows] == [*(f"'{text}" for text in texts[:5]), "'\t'=1", "a;'=1", "a\n'=1"]
    assert (header[0], rows[0][1], last) == ("'=name", "-1.5", ["Crème pie", ""])

"""Past a limit the refusal is clear, and comes before the memory is spent."""

import gzip
import subprocess
import sys

import pytest
from reading_samples import RECORDS, as_json_lines, as_xlsx, as_zip, read, read_one

from recipe_hf.data import documents, sources, tables
from recipe_hf.model.records import (
    MAX_ARCHIVE_DEPTH,
    MAX_INGREDIENT_LINES,
    MAX_ITEMS,
    MAX_RECIPE_CHARACTERS,
    MAX_STEPS,
    RecipeError,
)

CAPPED = (
    "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2); "
    "from recipe_hf.cli import main; sys.exit(main())"
)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize(
    ("name", "start", "piece", "message"),
    [
        ("r.jsonl.gz", '{"title": "', "a", "characters in a line"),
        ("r.json.gz", "[", " ", "characters in a JSON object"),
        ("r.json.gz", "", "[", "nested too deeply"),
        ("r.csv.gz", "title,steps\n", '"a\n",', "characters in a row"),
        ("r.txt.gz", "", "a\n", "characters in a file"),
        ("r.zip.gz", "", "\0", "bytes in a packed"),
    ],
)
def test_two_gigabytes_are_refused_under_a_memory_cap(save, name, start, piece, message):
    megabyte = gzip.compress((piece * (1_000_000 // len(piece))).encode())
    path = save(name, gzip.compress(start.encode()) + megabyte * 2000)
    done = subprocess.run([sys.executable, "-c", CAPPED, "convert", path], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith(f"error: {path}") and message in done.stderr


@pytest.mark.parametrize(
    ("field", "at_limit", "more", "message"),
    [
        ("ingredients", ["salt"] * MAX_INGREDIENT_LINES, ["salt"], "2,000 ingredient lines"),
        ("steps", ["Stir."] * MAX_STEPS, ["Stir."], "5,000 steps"),
        ("tags", ["a"] * MAX_ITEMS, ["a"], "20,000 items"),
        ("title", "a" * (MAX_RECIPE_CHARACTERS - len("1 leek")), "a", "1,000,000 characters"),
    ],
    ids=["ingredients", "steps", "tags", "title"],
)
def test_the_size_of_a_recipe(field, at_limit, more, message):
    assert read_one(**{field: at_limit})[0][field]
    with pytest.raises(RecipeError, match=f"recipe 1: .*over the limit of {message}"):
        read_one(**{field: at_limit + more})


def test_nesting():
    with pytest.raises(RecipeError, match="levels of nesting"):
        read_one(steps="[" * 30 + '"Stir."' + "]" * 30)


def test_archives_inside_archives(save):
    packed = as_zip({"r.jsonl": as_json_lines(RECORDS)})
    for _ in range(MAX_ARCHIVE_DEPTH - 1):
        packed = as_zip({"inner.zip": packed})
    assert read(save("r.zip", packed)) == RECORDS
    with pytest.raises(RecipeError, match="archives inside one another"):
        read(save("r.zip", as_zip({"inner.zip": packed})))


@pytest.mark.parametrize(
    ("limit", "name", "content", "message"),
    [
        ("ARCHIVE_BYTES", "r.zip", as_zip({"a.txt": "Leek soup"}), "bytes unpacked from an archive"),
        ("ARCHIVE_FILES", "r.zip", as_zip(dict.fromkeys(["a.txt", "b.txt", "c.txt"], "Pie")), "files in an archive"),
        ("UNPACKED_IN_MEMORY_BYTES", "r.xlsx", as_xlsx(One=[["title"], ["Pie"]]), "bytes in an unpacked workbook"),
        ("BLANK_RUN", "r.jsonl", "\n\n\n{}", "blank lines"),
        ("COLUMNS", "r.csv", "title,a,b\nPie,,\n", "columns"),
        ("PAGE_TAGS", "r.html", "<p><p><p>", "HTML tags"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_other_limits(save, monkeypatch, limit, name, content, message):
    for module in (documents, sources, tables):
        monkeypatch.setattr(module, f"MAX_{limit}", 2, raising=False)
    with pytest.raises(RecipeError, match=f"over the limit of 2 {message}"):
        read(save(name, content))

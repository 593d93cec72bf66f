"""Files, folders, archives and Python objects."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import tracemalloc

import pytest
from reading_samples import HEADER, RECORDS, ROWS, as_csv, as_json_lines, as_zip, read, summary_of

from recipe_hf.data import documents as json_files
from recipe_hf.data.reading import RecipeReader
from recipe_hf.model.records import RecipeError

LINES = as_json_lines(RECORDS)
FILES = {
    "r.jsonl": LINES,
    "windows.JSONL": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "r.jsonl.gz": gzip.compress(LINES.encode()),
    "r.jsonl.bz2": bz2.compress(LINES.encode()),
    "r.csv.xz": lzma.compress(as_csv([HEADER, *ROWS]).encode()),
    "list.json": json.dumps(RECORDS, indent=2),
    "lines.json": LINES,
    "wrapped.json": json.dumps({"version": 2, "recipes": RECORDS}),
    "by_id.json": json.dumps({r["id"]: {k: v for k, v in r.items() if k != "id"} for r in RECORDS}),
    "by_column.json": json.dumps({name: {i: r[name] for i, r in enumerate(RECORDS)} for name in RECORDS[0]}),
    "r.zip": as_zip({"my_files/r.jsonl": LINES, "__MACOSX/._r.jsonl": "\0", "README.md": "Hi", "a.jpg": ""}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_container_gives_the_same_records(save, name):
    assert read(save(name, FILES[name])) == RECORDS


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_json_may_be_cut_anywhere_between_reads(save, monkeypatch, chunk):
    monkeypatch.setattr(json_files, "CHUNK", chunk)
    assert read(save("r.json", json.dumps(RECORDS * 3, indent=1))) == RECORDS * 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.jsonl", LINES + '{"title": \n', r"r\.jsonl, line 3: is not valid JSON"),
        ("r.jsonl", LINES + "null\n", "line 3: None is not a recipe"),
        ("r.jsonl", '{"title": ["a"]}\n', "line 1: column 'title'"),
        ("r.jsonl", '{"plat": "Soup"}\n', "found no title.*'plat'"),
        ("r.json", json.dumps(RECORDS)[:-1], "is not valid JSON"),
        ("r.jsonl.gz", gzip.compress(LINES.encode())[:-12], "cannot be read"),
        ("r.parquet", LINES, "not a readable Parquet"),
        ("r.xlsx", as_zip({"a": "b"}), "not a readable xlsx"),
        ("r.dat", LINES, "--input_format"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_broken_files_are_refused_by_name(save, name, content, message):
    with pytest.raises(RecipeError, match=message):
        read(save(name, content))


def test_a_missing_file_is_told_before_any_is_read(save):
    with pytest.raises(RecipeError, match=r"absent/r\.csv does not exist"):
        RecipeReader([save("r.jsonl", LINES), "absent/r.csv"])


def test_a_folder_is_read_in_order_without_its_litter(save, tmp_path):
    save("a.jsonl", as_json_lines(RECORDS[:1]))
    save("more_files/b.json", json.dumps(RECORDS[1]))
    for name in ("README.md", ".hidden.json", "~$open.xlsx", "photo.jpg"):
        save(name, "no recipe")
    assert read(tmp_path) == RECORDS
    summary = summary_of(tmp_path)
    assert "a.jsonl (1)" in summary and ".jpg files" in summary


def test_bases_cannot_be_mixed_across_files(save):
    files = [save("a.csv", "title,fat\nSoup,1\n"), save("b.csv", "title,Fat (g/100g)\nPie,2\n")]
    with pytest.raises(RecipeError, match=r"b\.csv, row 2: nutriments are per 100 g, but per serving in .*a\.csv"):
        read(files)
    assert [recipe["basis"] for recipe in read(files, basis="per_100g")] == ["per_100g"] * 2


def test_the_reader_tells_where_it_is(save):
    path = save("r.jsonl", LINES)
    reader = RecipeReader(path)
    assert [reader.place for _ in reader] == [f"{path}, line 1", f"{path}, line 2"]
    assert (reader.files, reader.basis, list(reader)) == ([path], "per_serving", RECORDS)


def test_json_lines_imports_nothing_heavy(save):
    code = "import sys; from recipe_hf.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "convert", save("r.jsonl", LINES)]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split()
    assert "recipe_hf.data.reading" in modules
    assert not {"numpy", "pandas", "pyarrow", "torch", "datasets", "openpyxl"}.intersection(modules)


@pytest.mark.parametrize("name", ["r.jsonl", "r.json", "r.csv"])
def test_files_are_streamed(save, name):
    rows = [{"title": f"Soup {number}", "steps": "Stir. " * 2000} for number in range(1500)]
    table = as_csv([rows[0].keys(), *(row.values() for row in rows)])
    path = save(name, {"r.jsonl": as_json_lines(rows), "r.json": json.dumps(rows), "r.csv": table}[name])
    tracemalloc.start()
    try:
        count = sum(1 for _ in RecipeReader(path))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == len(rows) and peak < path.stat().st_size / 2


def test_dicts_and_frames():
    import pandas

    frame = pandas.DataFrame(ROWS, columns=HEADER)
    assert read(RECORDS) == read(frame) == read(frame.convert_dtypes().set_index("id")) == RECORDS
    assert read(RECORDS[0]) == RECORDS[:1]


@pytest.fixture
def datasets(monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return datasets


def test_class_labels_are_read_by_name(datasets, tmp_path):
    dataset = datasets.Dataset.from_dict({"title": ["Soup", "Pie"], "category": [1, -1]})
    dataset = dataset.cast_column("category", datasets.ClassLabel(names=["dessert", "soup"]))
    dataset.to_parquet(tmp_path / "r.parquet")
    for source in (dataset, tmp_path / "r.parquet"):
        assert [recipe["category"] for recipe in read(source)] == ["soup", None]


def test_a_saved_data_set_gives_one_split(datasets, tmp_path):
    splits = {"train": datasets.Dataset.from_list(RECORDS), "test": datasets.Dataset.from_list(RECORDS[1:])}
    datasets.DatasetDict(splits).save_to_disk(tmp_path)
    assert (read(tmp_path), read(tmp_path, split="test")) == (RECORDS, RECORDS[1:])
    with pytest.raises(RecipeError, match="--split with one of: train, test"):
        read(tmp_path, split="dev")


def test_a_hub_name_is_loaded_as_a_data_set(datasets, monkeypatch, save, tmp_path):
    save("hub/cook/soups/train.jsonl", LINES)
    load = datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda name: load(f"{tmp_path}/hub/{name}", cache_dir=str(tmp_path)))
    assert read("cook/soups") == RECORDS
    with pytest.raises(RecipeError, match="cook/pies is no file or folder, and cannot be loaded as a data set"):
        read("cook/pies")


RESULTS = {
    "predictions.csv": "\ufeffid,title,servings,basis,calories,category,category_probability,tags,new,warnings\r\n"
    "r1,Soup,4,per_serving,99,soup,0.9,vegan,,\r\n",
    "mine.jsonl": as_json_lines([{"id": 1, "intervals": {}, "basis": "", "contains": {"method": 1}, "warnings": []}]),
    "found.csv": "rank;score;row;id;title;calories\n1;0,9;1;r1;Soup;99\n",
    "same.json": as_json_lines([{"group": 1, "recipes": [{"row": 1, "title": "Soup", "score": 1.0}]}] * 2),
    "suspect_labels.csv": "place,id,title,nutriment,stated,predicted,reason\nr.csv,r1,Soup,fat_g,1,9,far\n",
    "figures.json": '{\n "recipes": 2,\n "tags_map": 0.5\n}',
    "page.html": "<html><head><title>Recipe model report</title>",
    "my-model/config.json": "{}",
    "my-model/model.safetensors": "",
    "my-model/notes.csv": "title\nNot a recipe\n",
}


def test_our_own_results_beside_a_collection_are_no_recipes(save):
    labelled = [recipe | {"contains": ["milk"], "may_contain": [], "row": 1, "score": 5} for recipe in RECORDS]
    files = RESULTS | {"recipes.jsonl": as_json_lines(labelled)}
    paths = {name: save(f"all/{name}", content) for name, content in files.items()}
    folder = paths["recipes.jsonl"].parent
    assert read(folder) == read(save("all.zip", as_zip(files))) == RECORDS
    assert paths["predictions.csv"] not in RecipeReader(folder).files  # so that it can be written again
    with pytest.raises(RecipeError, match=r"predictions\.csv \(results, not recipes\)"):
        read(paths["predictions.csv"])


def test_labels_that_a_prediction_does_not_need_are_not_called_ignored(save):
    assert "Ignored" not in summary_of(save("r.jsonl", as_json_lines(RECORDS)), labels=False)

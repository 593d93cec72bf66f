import json
import os
import shutil
import stat

import numpy as np
import pytest

from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.inference import collection as collection_module
from recipe_hf.inference import embeddings as collection_cache
from recipe_hf.inference.collection import Collection
from recipe_hf.inference.embeddings import ArrayCache, unit_rows
from recipe_hf.model.records import RecipeError


def test_a_collection_is_embedded_once_whatever_its_labels(model_dir, cookbook, embedded_titles, tiny_analyzer):
    first = Collection(model_dir, cookbook).arrays
    assert len(embedded_titles) == len(cookbook)
    np.testing.assert_allclose(first["z_final"], unit_rows(tiny_analyzer.embed(cookbook)), atol=1e-5)
    again = Collection(model_dir, [recipe | {"tags": ["new"], "id": None} for recipe in cookbook]).arrays
    assert len(embedded_titles) == len(cookbook)
    np.testing.assert_equal(again, first)


@pytest.mark.parametrize("change", [{"title": "x"}, {"ingredients": ["1 egg"]}, {"steps": ["Wait."]}, {"servings": 99}])
def test_a_changed_recipe_is_embedded_again(model_dir, cookbook, change):
    before = Collection(model_dir, cookbook[:3]).arrays["z_final"]
    after = Collection(model_dir, [cookbook[0] | change, *cookbook[1:3]]).arrays["z_final"]
    assert not np.allclose(before[0], after[0], atol=1e-5)


def test_an_insertion_embeds_only_its_part(model_dir, embedded_titles, monkeypatch):
    monkeypatch.setattr(collection_module, "USUAL_PART", 16)
    monkeypatch.setattr(collection_module, "SMALLEST_PART", 2)
    new, *recipes = load_starter()[:150]
    before = Collection(model_dir, recipes).arrays["z_final"]
    embedded_titles.clear()
    after = Collection(model_dir, [new, *recipes]).arrays["z_final"]
    assert new["title"] in embedded_titles and len(embedded_titles) < len(recipes) / 2
    np.testing.assert_allclose(after[1:], before, atol=1e-5)


def test_other_weights_or_code_are_never_served_old_arrays(model_dir, cookbook, embedded_titles, tmp_path, monkeypatch):
    def is_embedded():
        embedded_titles.clear()
        return bool(Collection(copy, cookbook[:2]).arrays and embedded_titles)

    copy = shutil.copytree(model_dir, tmp_path / "copy")
    assert is_embedded()
    (copy / "notes.md").write_text("Works well.")
    assert not is_embedded()

    opened = Collection(copy, cookbook[:3])
    weights = copy / "model.safetensors"
    status, content = weights.stat(), weights.read_bytes()
    weights.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert is_embedded()
    with pytest.raises(RecipeError, match="has changed since"):
        _ = opened.arrays

    monkeypatch.setattr(collection_module, "code_fingerprint", lambda: "upgraded")
    assert is_embedded()


def test_a_folder_with_another_model_is_refused(tmp_path, cookbook):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(RecipeError, match="not a recipe model"):
        Collection(tmp_path, cookbook)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-100], lambda b: b[:900] + b"damage" + b[906:]])
def test_a_damaged_entry_is_made_again(model_dir, cookbook, cache_folder, damage):
    before = Collection(model_dir, cookbook[:5]).arrays
    (entry,) = cache_folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_equal(Collection(model_dir, cookbook[:5]).arrays, before)
    assert ArrayCache().read(entry.stem)


def test_no_flipped_bit_is_served_or_raises(cache_folder):
    cache, key = ArrayCache(), "a" * 64
    cache.write(key, {"z_final": np.ones((3, 2)), "titles": np.arange(4)})
    assert set(cache.read(key)) == {"z_final", "titles"}
    (entry,) = cache_folder.iterdir()
    content = entry.read_bytes()
    for place, byte in enumerate(content):
        with entry.open("r+b") as file:
            file.write(content[:place] + bytes([byte ^ 1 << place % 8]))
        assert cache.read(key) is None


def test_entries_are_private_numbers(model_dir, cookbook, cache_folder):
    assert Collection(model_dir, cookbook, cache=False).arrays and not cache_folder.exists()
    arrays = Collection(model_dir, cookbook).arrays
    assert {array.dtype.kind for array in arrays.values()} <= set("fiub")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (cache_folder, *cache_folder.iterdir())] == [0o700, 0o600]


def test_a_cache_that_cannot_be_written_costs_only_time(model_dir, cookbook, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert len(Collection(model_dir, cookbook, cache_dir=tmp_path / "file").arrays["z_final"]) == len(cookbook)
    assert "cannot be kept" in caplog.text


def test_pruning_keeps_what_is_in_use_recent_or_not_ours(cache_folder, monkeypatch):
    cache, keys = ArrayCache(), [letter * 64 for letter in "abcde"]
    for age, key in enumerate(keys):
        cache.write(key, {"zeros": np.zeros(1000)})
        status = (cache_folder / f"{key}.npz").stat()
        os.utime(cache_folder / f"{key}.npz", (status.st_mtime - 100 * age,) * 2)
    for name in ("mine.npz", f".partial-0123abcd-{keys[1]}.npz"):
        (cache_folder / name).touch()
        os.utime(cache_folder / name, (0, 0))
    cache.read(keys[3])
    monkeypatch.setattr(collection_cache, "MAX_BYTES", 3 * status.st_size + 1)
    cache.prune(in_use={keys[4]})
    assert {path.stem for path in cache_folder.iterdir()} == {keys[0], keys[3], keys[4], "mine"}

import json
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from recipe_hf.inference.collection import Collection
from recipe_hf.inference.loading import load_analyzer, load_model
from recipe_hf.model import analyzer as analyzing
from recipe_hf.model.records import FORMAT_VERSION, RecipeError


@pytest.fixture
def folder(model_dir, tmp_path):
    return shutil.copytree(model_dir, tmp_path / "copy")


def test_save_and_load_give_the_same_outputs(model, recipes, tmp_path):
    model.save_pretrained(tmp_path)
    loaded = load_model(tmp_path)
    before, after = (dict(each(**each.processor(recipes))) for each in (model, loaded))
    torch.testing.assert_close(after, before, atol=0, rtol=0)
    assert loaded.analyzer().predict(recipes) == model.analyzer().predict(recipes)


@pytest.mark.parametrize("part", ["encoder.", "composer.scale.", "heads.tags."])
def test_missing_weights_are_an_error(folder, part):
    weights = load_file(folder / "model.safetensors")
    kept = {name: tensor.clone() for name, tensor in weights.items() if not name.startswith(part)}
    save_file(kept, folder / "model.safetensors")
    with pytest.raises(RecipeError, match=f"lacks .* {part}"):
        load_model(folder)


def test_a_cut_file_of_weights_is_an_error(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(RecipeError, match="damaged"):
        load_model(folder)


def test_a_newer_format_is_an_error(folder):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(RecipeError, match="format version"):
        load_model(folder)


def edit_json(path, edit):
    settings = json.loads(path.read_text())
    edit(settings)
    path.write_text(json.dumps(settings))


def zero_tail(path, count):
    path.write_bytes(path.read_bytes()[:-count] + bytes(count))


def drop_checksums(path):
    save_file({name: tensor.clone() for name, tensor in load_file(path).items()}, path)


@pytest.mark.parametrize("options", [{}, {"max_shard_size": "2MB"}, {"variant": "tuned"}])
def test_one_flipped_bit_in_any_file_of_weights_is_refused(model, tmp_path, options):
    model.save_pretrained(tmp_path, **options)
    for path in tmp_path.glob("*.safetensors"):
        content = path.read_bytes()
        path.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
        with pytest.raises(RecipeError, match=f"{path.name} is damaged"):
            load_model(tmp_path, variant=options.get("variant"))
        path.write_bytes(content)
    assert load_model(tmp_path, variant=options.get("variant"))


def test_checksums_do_not_go_stale(folder):
    model, weights = load_model(folder), folder / "model.safetensors"
    for options in ({"max_shard_size": "2MB"}, {}):
        model.heads.tags.bias.data += 1
        model.save_pretrained(folder, **options)
        assert torch.equal(load_model(folder).heads.tags.bias, model.heads.tags.bias)
    assert [path.name for path in folder.glob("*safetensors*")] == [weights.name]

    with safe_open(weights, "pt") as file:  # a converter that keeps the metadata
        metadata = file.metadata()
    halved = {name: each.half() if name.startswith("encoder.") else each for name, each in model.state_dict().items()}
    save_file(halved, weights, metadata)
    assert load_model(folder)
    load_model(folder, dtype="bfloat16").save_pretrained(folder)
    assert load_model(folder).encoder.dtype == torch.bfloat16
    save_file(model.state_dict(), weights)  # a training loop of the user's
    assert load_model(folder)


@pytest.mark.parametrize("count", [4096, 7_000_000])
@pytest.mark.parametrize(("archive", "file"), [("model", "model/model.safetensors"), ("exports", "int8/weights.bin")])
def test_a_zeroed_tail_is_refused_in_what_the_first_release_wrote(tmp_path, archive, file, count):
    with tarfile.open(Path(__file__).parents[1] / f"formats/1/{archive}.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    zero_tail(tmp_path / file, count)
    with pytest.raises(RecipeError, match=f"{file} is damaged"):
        load_analyzer((tmp_path / file).parent)


def test_a_zeroed_tail_is_refused_in_bf16_without_checksums(folder):
    load_model(folder, dtype="bfloat16").save_pretrained(folder)
    drop_checksums(folder / "model.safetensors")
    assert load_model(folder)
    zero_tail(folder / "model.safetensors", 4096)
    with pytest.raises(RecipeError, match="filled with zeros"):
        load_model(folder)


def swap_words(tokenizer):
    words = tokenizer["model"]["vocab"]
    words["salt"], words["sugar"] = words["sugar"], words["salt"]


def add_word(tokenizer):
    words = tokenizer["model"]["vocab"]
    words["unheard"] = len(words)


@pytest.mark.parametrize(("edit", "has_checksums"), [(swap_words, True), (add_word, True), (add_word, False)])
def test_another_models_tokenizer_is_refused(folder, edit, has_checksums):
    edit_json(folder / "tokenizer.json", edit)
    if not has_checksums:
        drop_checksums(folder / "model.safetensors")
    with pytest.raises(RecipeError, match=r"tokenizer\.json .* is not the one"):
        load_model(folder)


def test_a_config_without_a_format_has_the_first(folder, model_dir, recipes):
    edit_json(folder / "config.json", lambda settings: settings.pop("format_version"))
    expected = load_analyzer(model_dir).predict(recipes)
    assert Collection(folder, recipes, cache=False).analyzer.predict(recipes) == expected


@pytest.mark.parametrize("change", [{"format_version": "1"}, {"basis": None}, {"window": "x"}, {"channels": [{}]}])
def test_a_damaged_config_is_an_error(folder, recipes, change):
    edit_json(folder / "config.json", lambda settings: settings.update(change))
    with pytest.raises(RecipeError, match=r"format_version|damaged"):
        _ = Collection(folder, recipes, cache=False).arrays


def test_an_analyzer_ignores_the_training_mode_and_leaves_it(model_dir, recipes):
    model = load_model(model_dir)
    expected, earlier = model.analyzer().embed(recipes), model.analyzer()
    model.train()
    for analyzer in (earlier, model.analyzer()):
        np.testing.assert_array_equal(analyzer.embed(recipes), expected)
    assert all(module.training for module in model.modules())


def test_an_analyzer_follows_adapters_and_single_tokens(model_dir, recipes):
    from peft import LoraConfig, get_peft_model

    model, seen = load_model(model_dir), []
    analyzer = model.analyzer()

    def check(is_new=True):
        expected = model.eval()(**model.processor(recipes[:2])).z_final.detach().numpy()
        np.testing.assert_allclose(analyzer.embed(recipes[:2]), expected, atol=1e-5)
        assert is_new == all(np.abs(expected - each).max() > 1e-4 for each in seen)
        seen.append(expected)

    check()
    torch.manual_seed(0)
    settings = {"target_modules": ["value", "dense"], "init_lora_weights": False, "lora_alpha": 64}
    adapted = get_peft_model(model, LoraConfig(**settings), "first")
    adapted.add_adapter("second", LoraConfig(**settings))
    check()
    adapted.set_adapter("second")
    check()
    with adapted.disable_adapter():
        check(is_new=False)
    check(is_new=False)
    adapted.merge_and_unload()
    check(is_new=False)
    with torch.no_grad():
        model.encoder.get_input_embeddings().weight[model.config.prefix_ids[0], :9] += 1
    check()


def test_threads_share_an_analyzer_and_leave_onednn_alone(model_dir, recipes, monkeypatch):
    monkeypatch.setattr(analyzing, "REMEMBERED_SEGMENTS", {"line": 20, "step": 5})
    model, states = load_model(model_dir), set()
    model.composer.register_forward_hook(lambda *_: states.add(torch.backends.mkldnn.enabled))
    analyzer = model.analyzer()
    expected = analyzer.embed(recipes)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(analyzer.embed, recipes * 3))
    np.testing.assert_allclose(np.concatenate(found), np.tile(expected, (3, 1)), atol=1e-5)
    assert states == {True} and torch.backends.mkldnn.enabled

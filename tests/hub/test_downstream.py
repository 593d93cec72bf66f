import copy
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from loopback_hub import WRITE_TOKEN, Repository
from tiny import write_jsonl

from recipe_hf.cli import main
from recipe_hf.model.pasted import read_pasted
from recipe_hf.model.processing_recipe import RecipePipeline
from recipe_hf.model.records import RecipeError

DOCS = Path(__file__).parents[2] / "docs"
PASTED = "Leek soup\nServes 3\n2 leeks, sliced\n500 ml stock\nSimmer the leeks in the stock until they are soft."


def snippets(markdown):
    return re.findall(r"^```python\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL)


def run_python(hub, folder, *words):
    options = {"cwd": folder, "env": hub.environment, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, *map(str, words)], **options)
    assert result.returncode == 0, result.stderr[-5000:]
    return result


def test_every_route_works_without_the_package(hub, model_dir, encoder_dir, recipes, tmp_path):
    """One process, since its imports take seconds: by name and by folder, saved again, the docs and the card."""
    shutil.copytree(model_dir, tmp_path / "recipe-model")
    assert main(["push", str(model_dir), "--hub_model_id", "cook/soups"]) == 0
    published = hub.repositories["cook/soups"].files
    for route in ("by_model", "by_pipeline", "by_sentence_transformer"):  # so that each starts with nothing cached
        hub.repositories[f"cook/{route}"] = hub.repositories["cook/soups"]
    records = write_jsonl(tmp_path / "records.jsonl", [*recipes, read_pasted(PASTED)])
    assert main(["embed", str(model_dir), str(records), "--output", str(tmp_path / "expected.npy")]) == 0
    (tmp_path / "recipes.json").write_text(json.dumps([*recipes, PASTED]))
    using = [code for code in snippets((DOCS / "using.md").read_text()) if "recipe_hf" not in code]
    pages = {"card": snippets(published["README.md"].decode()), "using": using}
    (tmp_path / "snippets.json").write_text(json.dumps({page: "\n".join(codes) for page, codes in pages.items()}))
    hub.failing_once.add(r"/cook/by_model/resolve/.+/amounts\.py")
    edited = hub.repositories["cook/edited"] = Repository(private=True)
    edited.files["README.md"] = b"# Our own card\n"

    run_python(hub, tmp_path, Path(__file__).with_name("downstream_user.py"))

    expected, embeddings = np.load(tmp_path / "expected.npy"), np.load(tmp_path / "embeddings.npz")
    assert len(embeddings) == 6 + 3 * 6
    for route, z_final in embeddings.items():
        np.testing.assert_allclose(z_final, expected, atol=1e-5, rtol=0, err_msg=route)
    for folder in (tmp_path / "saved").iterdir():
        saved = {file.name: file.read_bytes() for file in folder.iterdir()}
        assert set(saved) - {"config_sentence_transformers.json"} == set(published), folder.name
        card = published["README.md"] if folder.name.endswith("hub") else (model_dir / "README.md").read_bytes()
        assert saved["README.md"] == card
        for secret in (WRITE_TOKEN, tmp_path, encoder_dir):
            assert not [name for name, content in saved.items() if str(secret).encode() in content]
    assert {match[1] for path in hub.paths if (match := re.match("/(.+)/resolve/", path))} <= set(hub.repositories)

    facts = json.loads((tmp_path / "facts.json").read_text())
    assert facts["card_name"] == "cook/soups" and facts["card_gap"] < 1e-5
    assert facts["suits_breakfast"][0] < 0.5 < facts["suits_breakfast"][1]
    assert facts["encoder_gradient"] > 0
    np.testing.assert_allclose(facts["features"], expected[:, None], atol=1e-5)
    np.testing.assert_allclose(facts["features_of_a_text"], expected[-1:], atol=1e-5)
    assert facts["usual_task"] == "recipe-analysis"
    assert edited.files["README.md"] == b"# Our own card\n" and "model.safetensors" in edited.files
    for name in ("cook/from-sentence-transformers", "cook/from-pipeline"):
        assert hub.repositories[name].private
        assert set(hub.repositories[name].files) >= set(published)


def test_the_installed_code_needs_no_trust(hub, model_dir, tmp_path):
    folder = shutil.copytree(model_dir, tmp_path / "recipe-model")
    for file in folder.glob("*.py"):
        file.write_text("raise SystemExit('the shipped code ran')\n")
    using = snippets((DOCS / "using.md").read_text())
    publishing = snippets((DOCS / "publishing.md").read_text().replace("your-name", "cook"))
    shown = "print(type(model).__module__, type(processor).__module__, predictions[0]['id'])"
    code = [using[0], *(code for code in using if "recipe_hf" in code), *publishing, shown]

    output = run_python(hub, tmp_path, "-c", "\n".join(code)).stdout

    assert output.split() == ["recipe_hf.model.modeling_recipe", "recipe_hf.model.processing_recipe", "soup"]
    assert b"class RecipeModel" in hub.repositories["cook/recipe-model"].files["modeling_recipe.py"]


def test_the_pipeline_takes_any_collection_in_order(model, recipes):
    analyze, expected = RecipePipeline(model, z_final=False), model.analyzer().predict(recipes)
    for collection in (recipes, tuple(recipes), pd.DataFrame(recipes), Dataset.from_list(recipes)):
        assert analyze(collection, batch_size=2) == expected
    stream = analyze(recipe for recipe in recipes)
    assert [next(stream), *stream] == expected
    assert analyze([]) == []
    assert analyze(recipes[3])["id"] == recipes[3]["id"]
    assert analyze(PASTED)["servings"] == 3
    explained = analyze(PASTED, explain=True, z_final=True)
    assert len(explained["explanation"]) == 2 and len(explained["z_final"]) == model.config.projection_dim
    assert all(f"| `{field}` |" in (DOCS / "using.md").read_text() for field in json.loads(json.dumps(explained)))
    with pytest.raises(TypeError, match="top_k"):
        analyze(recipes, top_k=3)


@pytest.fixture
def sentence_transformer(model):
    from sentence_transformers import SentenceTransformer

    from recipe_hf.model.sentence_module import RecipeModule

    return SentenceTransformer(modules=[RecipeModule(model)], device="cpu")


def test_small_batches_encode_each_segment_once(model, sentence_transformer, recipes, monkeypatch):
    counts, encode = [], model.encode_segments
    monkeypatch.setattr(model, "encode_segments", lambda *given: counts.append(len(given[2])) or encode(*given))
    model.analyzer().embed(recipes)
    distinct = sum(counts)
    for run in (lambda given: sentence_transformer.encode(given, batch_size=2), RecipePipeline(model)):
        counts.clear()
        run(recipes * 3)
        assert 0 < sum(counts) <= distinct


def test_sentence_transformer_follows_its_weights_and_refuses_tables(model, sentence_transformer, recipes):
    before, twin = sentence_transformer.encode(recipes), copy.deepcopy(sentence_transformer)
    assert before.shape == (len(recipes), sentence_transformer.get_embedding_dimension())
    sentence_transformer(sentence_transformer.preprocess(recipes))["sentence_embedding"][:, 0].sum().backward()
    torch.optim.Adam(model.encoder.parameters(), lr=0.01).step()
    after = sentence_transformer.encode(recipes)
    assert np.abs(after - before).max() > 1e-4
    np.testing.assert_allclose(twin.encode(recipes), before, atol=1e-5)
    np.testing.assert_allclose(after, model.analyzer().embed(recipes), atol=1e-5)
    with pytest.raises(RecipeError, match="to_dict"):
        sentence_transformer.encode(pd.DataFrame(recipes))
    with pytest.raises(RecipeError, match="no prompt"):
        sentence_transformer.encode(PASTED, prompt="query: ")

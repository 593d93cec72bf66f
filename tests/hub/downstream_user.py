"""A user who has no recipe_hf. Run in a folder that holds `recipe-model`, `recipes.json` and `snippets.json`."""

import json
import sys
from contextlib import suppress
from pathlib import Path

sys.modules["recipe_hf"] = None  # importing it now fails

import numpy as np  # noqa: E402
import torch  # noqa: E402
from transformers import AutoModel, AutoProcessor, pipeline  # noqa: E402

recipes = json.loads(Path("recipes.json").read_text())
embeddings, facts = {}, {}


def by_model(name):
    model = AutoModel.from_pretrained(name, trust_remote_code=True)
    processor = AutoProcessor.from_pretrained(name, trust_remote_code=True)
    assert type(model).__module__.startswith("transformers_modules.")
    with torch.no_grad():
        return model(**processor(recipes, return_tensors="pt")).z_final.numpy(), model.save_pretrained


def by_pipeline(name):
    analyze = pipeline("recipe-analysis", model=name, trust_remote_code=True)
    assert analyze({"ingredients": ["2 tbsp pesto"]})["contains"]["nuts"]["verdict"] == "yes"
    return np.array([prediction["z_final"] for prediction in analyze(recipes)]), analyze.save_pretrained


def by_sentence_transformer(name):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(name, trust_remote_code=True)
    return encoder.encode(recipes, batch_size=5), encoder.save


with suppress(OSError):  # the Hub fails once, on a file that only one other imports
    by_model("cook/by_model")
    raise SystemExit("The download did not fail.")
sys.modules["sentence_transformers"] = None  # the other two routes must not need it
for route in (by_model, by_pipeline):
    for source, name in (("hub", f"cook/{route.__name__}"), ("folder", "recipe-model")):
        embeddings[f"{route.__name__} {source}"], save = route(name)
        save(f"saved/{route.__name__}_{source}")
del sys.modules["sentence_transformers"]
for source, name in (("hub", "cook/by_sentence_transformer"), ("folder", "recipe-model")):
    embeddings[f"by_sentence_transformer {source}"], save = by_sentence_transformer(name)
    save(f"saved/by_sentence_transformer_{source}")
for route in (by_model, by_pipeline, by_sentence_transformer):
    for folder in Path("saved").iterdir():
        embeddings[f"{route.__name__} {folder.name}"], _ = route(str(folder))
np.savez("embeddings.npz", **embeddings)

features = pipeline("feature-extraction", model="cook/by_pipeline", trust_remote_code=True)
facts["features"] = features(recipes)
facts["features_of_a_text"] = features(recipes[-1], return_tensors=True).tolist()
facts["usual_task"] = pipeline(model="cook/by_pipeline", trust_remote_code=True).task

scopes = {}
for page, code in json.loads(Path("snippets.json").read_text()).items():
    exec(code, scopes.setdefault(page, {}))
card, using = scopes["card"], scopes["using"]
facts["card_name"] = card["name"]
facts["card_gap"] = float(np.abs(card["z_final"].detach().numpy() - card["embeddings"]).max())
facts["suits_breakfast"] = using["suits_breakfast"].tolist()
facts["encoder_gradient"] = sum(float(w.grad.abs().sum()) for w in using["model"].encoder.parameters())

using["encoder"].push_to_hub("cook/from-sentence-transformers")
using["encoder"].push_to_hub("cook/edited", exist_ok=True)
using["analyze"].push_to_hub("cook/from-pipeline")
Path("facts.json").write_text(json.dumps(facts))

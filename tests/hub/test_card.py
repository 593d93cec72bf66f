import json
import math

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from recipe_hf.training.card import RunFacts, render_card

FIGURES = {"calories_mae": 29.54321, "tags_map": 0.67, "category_accuracy": math.nan}
ODD_NAMES = [
    *("<b>bold</b>", "[a](https://example.com)", "![a](b.png)", "a | b", r"a \| b", "`code`", "*x*", "_x_", "~~x~~"),
    *("{{ 7 * 7 }}", "$$x$$", "&amp;", "crème: brûlée #1", "x\n---\nlicense: mit\n# Heading", "fat_g"),
]


def test_a_run_fills_the_card(model, model_dir):
    card = ModelCard.load(model_dir / "README.md")
    figures = json.loads((model_dir / "training_run.json").read_text())["figures"]["Saved"]
    assert card.data.library_name == "transformers" and card.data.base_model is None
    stated = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert stated == pytest.approx(figures, abs=1e-4) and "calories_mae" in stated
    config = model.config
    for text in (*config.tag_names, *config.category_names, *config.nutriment_names, "per serving"):
        assert text in card.text
    assert f"| Tags | {config.loss_weights['tags']:g} |" in card.text
    assert "not for medical use" in card.text and "no allergen guarantee" in card.text
    assert "starter corpus" not in card.text


def test_the_starter_corpus_and_the_base_are_credited(model):
    model.config.base_model = "some-lab/mini_encoder"
    card = ModelCard(render_card(model.config, RunFacts(1290, 32, FIGURES, is_starter=True)))
    assert card.data.base_model == "some-lab/mini_encoder"
    assert card.data.metrics == ["calories_mae", "tags_map"]
    for text in ("model-written and model-labelled", "US Department of Agriculture", "1,290 recipes", "| 29.5 |"):
        assert text in card.text


def test_no_figures_claim_nothing(model):
    card = ModelCard(render_card(model.config, RunFacts(3, 0, {}, is_starter=False)))
    assert card.data.eval_results is None and "None were measured" in card.text


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_stay_text(model, name):
    def parsed(name):
        config = model.config
        config.tag_names = config.category_names = config.nutriment_names = [name]
        card = ModelCard(render_card(config, RunFacts(9, 1, {f"{name}_mae": 1.0}, is_starter=False)))
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(card.text)
        return card.data, [token for block in blocks for token in (block, *(block.children or []))]

    (data, tokens), (plain_data, plain_tokens) = parsed(name), parsed("plain")
    assert [token.type for token in tokens] == [token.type for token in plain_tokens]
    assert [token.content for token in tokens if token.type == "text"].count(name.replace("\n", " ")) == 3
    assert data.to_dict().keys() == plain_data.to_dict().keys()
    assert data.metrics == [name.replace("\n", " ") + "_mae"]

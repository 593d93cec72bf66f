import json
import math
import re
import tarfile
from pathlib import Path

import pytest
import yaml
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from recipe_hf.model.configuration_recipe import RecipeConfig
from recipe_hf.model.saving import STAMP, merge_cards
from recipe_hf.training.hub import RunFacts, render_card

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


def test_no_metrics_claim_nothing(model):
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


@pytest.fixture(scope="module")
def cards(model_dir):
    """Of two runs, with other figures."""
    config = RecipeConfig.from_pretrained(model_dir)
    first = RunFacts(1111, 11, {"calories_mae": 11.1, "fat_g_mae": 1.11, "tags_map": 0.5}, is_starter=True)
    second = RunFacts(2222, 22, {"calories_mae": 22.2, "tags_map": 0.5, "category_accuracy": 0.2}, is_starter=False)
    return render_card(config, first), render_card(config, second)


def pushed(*cards):
    """The Hub's card after each of these was pushed, with nothing held back."""
    on_hub = cards[0]
    for card in cards[1:]:
        on_hub, held_back = merge_cards(on_hub, card)
        assert not held_back
    return on_hub


def content(card):
    card = ModelCard(STAMP.sub("", card))
    return card.data.to_dict(), [line for line in card.text.splitlines() if line]


def with_field(field):
    return lambda card: card.replace("---\n", f"---\n{field}\n", 1)


EDITS = {
    "licence": with_field("license: cc-by-4.0"),
    "gating": with_field("extra_gated_fields:\n  Company: text\n  I agree: checkbox"),
    "tag": lambda card: card.replace("- recipe-hf\n", "- recipe-hf\n- soup\n"),
    "title": lambda card: card.replace("# Recipe encoder", "# Soups"),
    "note above a figure": lambda card: card.replace("## Training data\n", "## Training data\n\nFrom Oma's box.\n"),
    "section": lambda card: card + "\n## Citation\n\n```\n@misc{soups}\n```\n",
    "deletion": lambda card: card.replace("- The model repeats the errors and habits of its training labels.\n", ""),
}


def test_an_untouched_card_is_replaced(cards):
    assert pushed("", cards[0]) == cards[0]
    assert content(pushed("", *cards)) == content(cards[1])


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_outlives_retraining_and_the_metrics_do_not(cards, edit):
    first, second = cards
    assert content(edit(second)) != content(second)
    for history in (
        (edit(first), second),  # made on the Hub
        (edit(first).replace("\n", "\r\n"), first, second, second),
        ("", edit(first), second),  # made in the folder
        ("", edit(first), first, second),
        ("", first, edit(second)),
        ("", edit(first), edit(second), edit(second)),
    ):
        assert content(pushed(*history)) == content(edit(second))


def test_an_edit_in_the_folder_can_be_changed_but_does_not_undo_a_later_one_on_the_hub(cards):
    mit, apache = (with_field(f"license: {name}")(cards[0]) + f"\nUnder {name}.\n" for name in ("mit", "apache-2.0"))
    assert content(pushed("", mit, apache)) == content(apache)
    changed = pushed("", mit).replace("license: mit", "license: other")
    assert content(pushed(changed, mit))[0]["license"] == "other"
    merged, held_back = merge_cards(changed, apache)
    assert content(merged)[0]["license"] == "other" and held_back == ["`license`"]


def test_a_figure_edited_on_the_hub_stays_and_is_reported(cards):
    merged, held_back = merge_cards(cards[0].replace("| 11.1 |", "| 11.1 (dinners only) |"), cards[1])
    assert "dinners only" in merged and "2,222 recipes" in merged and held_back


def test_metrics_deleted_on_the_hub_do_not_come_back_as_loose_rows(cards):
    before, _, rest = cards[0].partition("## Metrics")
    merged, _ = merge_cards(before + rest[rest.index("## Limits") :], cards[1])
    assert "2,222 recipes" in merged and not re.search(r"\| (22\.2|0\.200|0\.500) \|", merged)


def test_the_hubs_editor_and_its_new_repositories_leave_the_metrics_free(cards):
    _, front, body = cards[0].split("---\n", 2)
    laid_out_anew = f"---\n{yaml.safe_dump(yaml.safe_load(front), indent=4, width=30)}---\n{body}"
    assert content(pushed(laid_out_anew, cards[1])) == content(cards[1])
    assert content(pushed("---\nlicense: mit\n---\n", *cards)) == content(with_field("license: mit")(cards[1]))


def test_a_card_of_the_first_release_is_told_from_its_edits(cards):
    with tarfile.open(Path(__file__).parents[1] / "formats/1/model.tar.xz") as archive:
        old = archive.extractfile("model/README.md").read().decode()
    assert content(pushed("", old)) == content(old)
    for edit in (str, *EDITS.values()):
        assert content(pushed(edit(old), cards[1])) == content(edit(cards[1]))
        assert content(pushed("", edit(old), cards[0])) == content(edit(cards[0]))

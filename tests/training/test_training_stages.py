"""What each stage trains and logs, and what the result does not depend on."""

import csv

import numpy as np
import pytest
import torch
from runs import assert_same_weights, changed_in_encoder, config_of, record_of, skip_report, weights_of

from recipe_hf.evaluation.figures import measure
from recipe_hf.inference.loading import load_analyzer, load_model
from recipe_hf.model.batching import with_ngrams
from recipe_hf.model.losses import OBJECTIVES
from recipe_hf.model.records import RecipeError
from recipe_hf.training.arguments import DEFAULT_ENCODER, RecipeTrainingArguments
from recipe_hf.training.dataset import Items, StageBatches
from recipe_hf.training.finishing import MAX_DRIFT
from recipe_hf.training.run import train
from recipe_hf.training.stages import plan_stages
from recipe_hf.training.trainer import RecipeTrainer

LOSSES = [each.name for each in OBJECTIVES]
FULL = ("--trainable_layers", "all", "--step_layers", "all", "--weight_decay", "0")


def test_the_default_run_fine_tunes_the_top_and_reports_both_stages(run, encoder_dir):
    result = run()
    changed = changed_in_encoder(result.folder, encoder_dir)
    assert changed["encoder.layer.2.output.dense.weight"] and not changed["embeddings.word_embeddings.weight"]
    metrics = record_of(result.folder)["figures"]
    assert metrics["Stage 1"].keys() == metrics["Stage 2"].keys() != set()
    table = result.output.rpartition("validation recipes")[2]
    assert "Stage 1" in table and "Stage 2" in table
    assert not (result.folder / "unfinished-run").exists()


def test_each_loss_is_logged_apart_and_falls(model_dir):
    history, weights = record_of(model_dir)["history"], config_of(model_dir)["loss_weights"]
    for entry in history:
        assert entry["loss"] == pytest.approx(sum(weights[name] * entry[f"{name}_loss"] for name in LOSSES), rel=1e-4)
    first = [entry for entry in history if entry["stage"] == 1]
    assert len(first) < len(history)
    for name in ("reconstruction_loss", "nutriments_loss", "tags_loss", "category_loss"):
        assert sum(entry[name] for entry in first[-5:]) < sum(entry[name] for entry in first[:5]), name


def test_a_loss_of_weight_zero_leaves_its_labels_unlearned(trained, few_recipes):
    # Five recipes leave none for validation, so calibration does not read the labels either.
    recipes = few_recipes[::9]
    swapped = [recipe | {"category": other["category"]} for recipe, other in zip(recipes, recipes[::-1], strict=True)]
    assert swapped != recipes
    one = trained("--category_weight", "0", recipes=recipes)
    assert config_of(one)["category_names"] == []
    assert_same_weights(one, trained("--category_weight", "0", recipes=swapped, name="swapped"))


def test_one_seed_gives_one_result_whatever_is_logged_or_saved(trained):
    flags = ("--max_steps", "4", "--encoder_dropout", "0.1")
    first = trained(*flags)
    watched = ("--eval_strategy", "steps", "--eval_steps", "1", "--save_strategy", "epoch", "--disable_tqdm", "false")
    assert_same_weights(first, trained(*flags, *watched, name="again"))
    other = trained(*flags, "--seed", "1", name="other")
    assert not torch.equal(weights_of(first)["heads.decoder.weight"], weights_of(other)["heads.decoder.weight"])


def test_full_fine_tuning_trains_every_layer_on_every_recipe_each_epoch(trained, encoder_dir, monkeypatch):
    seen, take = [], RecipeTrainer.training_step

    def training_step(trainer, model, inputs, *rest):
        assert not any(name.endswith("_vectors") for name in inputs)
        seen.extend(inputs["nutriment_labels"][:, 0].tolist())
        return take(trainer, model, inputs, *rest)

    monkeypatch.setattr(RecipeTrainer, "training_step", training_step)
    recipes = [{"title": "Soup", "steps": [f"Stir {n} times."], "nutriments": {"calories": n}} for n in range(1, 5)]
    schedule = ("--max_steps", "-1", "--head_epochs", "0", "--num_train_epochs", "3")
    folder = trained(*FULL, *schedule, "--per_device_train_batch_size", "2", recipes=recipes)
    assert [sorted(seen[start : start + 4]) for start in range(0, len(seen), 4)] == [[1, 2, 3, 4]] * 3
    assert config_of(folder)["step_layers"] == 3
    assert all(changed for name, changed in changed_in_encoder(folder, encoder_dir).items() if name.endswith("weight"))


def test_steps_pass_through_as_many_layers_as_asked(model_dir):
    model, ids = load_model(model_dir), (np.array([7, 8, 9]), np.array([3]))
    model.config.step_layers = 1
    assert not torch.allclose(model.encode_segments("step", *ids), model.encode_segments("title", *ids))
    model.config.step_layers = 3
    assert torch.equal(model.encode_segments("step", *ids), model.encode_segments("title", *ids))


def test_bf16_with_activation_checkpointing_keeps_fp32_weights(trained, encoder_dir):
    folder = trained(*FULL, "--bf16", "--activation_checkpointing", "--per_device_train_batch_size", "4")
    assert changed_in_encoder(folder, encoder_dir)["embeddings.word_embeddings.weight"]
    assert {weight.dtype for weight in weights_of(folder).values() if weight.is_floating_point()} == {torch.float32}


@pytest.mark.parametrize("layers", ["0", "1"])
def test_cached_and_uncached_paths_agree(encoder_dir, few_recipes, tmp_path, layers, monkeypatch):
    stages = []
    monkeypatch.setattr(
        "recipe_hf.training.trainer.StageBatches",
        lambda *given, **more: stages.append(StageBatches(*given, **more)) or stages[-1],
    )
    settings = {"max_steps": 3, "grounding_weight": 0, "learning_rate": 1e-2, "trainable_layers": layers}
    arguments = RecipeTrainingArguments(output_dir=str(tmp_path), model_name_or_path=str(encoder_dir), **settings)
    trainer = train(arguments, few_recipes)
    model, data, stage = trainer.model, stages[-1].data, stages[-1].stage
    batch = StageBatches(data, stage, parts=1, seed=0, hides_text=True)[0, 0]
    assert "step_vectors" in batch
    uncached = {name: value for name, value in batch.items() if not name.endswith("_vectors")}
    torch.testing.assert_close(dict(model(**batch)), dict(model(**uncached)), atol=1e-5, rtol=1e-4)

    table = with_ngrams(
        data.corpus.take(np.arange(len(few_recipes)), data.cached(stage.cached_roles)), model.config.ngram_slots
    )
    from_corpus = model(**{name: torch.tensor(array) for name, array in table.items()}).z_final
    assert np.abs(from_corpus.detach().numpy() - load_analyzer(tmp_path).embed(few_recipes)).max() < 1e-5


def test_a_resumed_epoch_skips_whole_steps():
    items = Items(steps_per_epoch=3, parts=range(1, 4, 2))
    items.epoch, items.skipped = 2, 4
    assert list(items) == [(8, 1), (8, 3)]
    items.epoch = 3
    assert next(iter(items)) == (9, 1)


def test_a_short_run_on_the_default_encoder(trained, few_recipes):
    folder = trained(base=DEFAULT_ENCODER, recipes=few_recipes[:12])
    assert config_of(folder)["base_model"] == DEFAULT_ENCODER
    dishes = [{"title": title} for title in ("Chocolate cake", "Cocoa brownies", "Grilled mackerel")]
    analyzer = load_analyzer(folder)
    cake, brownies, fish = analyzer.embed(dishes)
    assert cake @ brownies > cake @ fish
    queries = analyzer.encode_query([recipe["title"] for recipe in few_recipes[:12]])
    nearest = (queries @ analyzer.embed(few_recipes[:12]).T).argmax(1)
    assert (nearest == range(12)).mean() > 0.7


def test_without_a_first_stage_the_second_does_its_work(model_dir, tmp_path):
    model = load_model(model_dir)
    model.config.calibration = {}  # as before training
    first, _ = plan_stages(RecipeTrainingArguments(str(tmp_path)), model, 200)
    (alone,) = plan_stages(RecipeTrainingArguments(str(tmp_path), head_epochs=0), model, 200)
    for name in ("steps", "head_learning_rate", "label_learning_rate"):
        assert getattr(alone, name) == getattr(first, name)


@pytest.mark.parametrize("flags", [(), ("--head_epochs", "0", "--learning_rate", "0.01")])
def test_suspect_labels_and_the_tag_probe_are_those_of_the_saved_model(trained, few_recipes, flags, monkeypatch):
    probed = []
    monkeypatch.setattr("recipe_hf.training.finishing.fit_tag_gate", lambda embeddings, _: probed.append(embeddings))
    recipes = [few_recipes[0] | {"nutriments": {"calories": 77_000}}, *few_recipes[1:5]]
    folder = trained(*flags, recipes=recipes)
    with open(folder / "suspect_labels.csv", encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    analyzer = load_analyzer(folder)
    assert float(row["predicted"]) == pytest.approx(analyzer.predict(recipes[0])[0]["nutriments"]["calories"], abs=0.06)
    saved = analyzer.embed(recipes)[:, : probed[0].shape[1]]
    assert np.linalg.norm(probed[0] - saved) < MAX_DRIFT * np.linalg.norm(saved)


def test_evaluate_scores_the_set_that_it_is_given(encoder_dir, few_recipes, recipes, tmp_path, monkeypatch):
    skip_report(monkeypatch)
    settings = {"model_name_or_path": str(encoder_dir), "max_steps": 1, "grounding_weight": 0}
    trainer = train(RecipeTrainingArguments(str(tmp_path), **settings), few_recipes)
    expected = measure(recipes, load_analyzer(tmp_path).predict(recipes))
    found = trainer.evaluate(recipes, metric_key_prefix="test")
    assert {name: value for name, value in found.items() if not name.endswith("_loss")} == pytest.approx(
        {f"test_{name}": value for name, value in expected.items()}, rel=1e-4
    )
    assert found["test_loss"] == pytest.approx(trainer.model(**trainer.model.processor(recipes)).loss.item(), rel=1e-4)
    assert trainer.evaluate()["eval_calories_mae"] == pytest.approx(
        record_of(tmp_path)["figures"]["Saved"]["calories_mae"], rel=1e-4
    )
    with pytest.raises(RecipeError, match="per_100g"):
        trainer.evaluate([recipes[0] | {"basis": "per_100g"}])

"""The names that `recipe_hf` exports, as the README uses them."""

import gc
import pickle
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import Dataset
from tiny import write_jsonl
from transformers import AutoModel, AutoProcessor, Trainer, TrainerCallback, TrainingArguments

import recipe_hf
from recipe_hf import (
    Collection,
    RecipeConfig,
    RecipeError,
    RecipeModel,
    RecipeProcessor,
    RecipeTrainer,
    RecipeTrainingArguments,
    build_model,
    load_recipes,
)
from recipe_hf.cli import main
from recipe_hf.data.starter.corpus import load_starter
from recipe_hf.evaluation.figures import measure

ROOT = Path(__file__).parents[2]


def test_the_readmes_snippet_runs(encoder_dir, few, recipes, tmp_path, monkeypatch, quick):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("train.csv", few), ("test.csv", recipes)):
        Dataset.from_list([{**row, "nutriments": str(row["nutriments"])} for row in rows]).to_pandas().to_csv(name)
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    code = code.replace("sentence-transformers/all-MiniLM-L6-v2", str(encoder_dir)).replace(
        'ents("out"', 'ents("out", **quick'
    )
    pushed = []
    monkeypatch.setattr("recipe_hf.model.saving.upload", lambda model, name: pushed.append(model))
    exec(code, scope := {"quick": quick})
    assert pushed[0].predict(recipes) == scope["model"].predict(recipes) and pushed[0].card == scope["model"].card
    assert type(AutoModel.from_pretrained("out")) is RecipeModel


def test_every_exported_name_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text()
    assert all(getattr(recipe_hf, name) and f"`{name}" in reference for name in recipe_hf.__all__)


def test_load_recipes_gives_a_dataset_that_reads_back_the_same(few, tmp_path):
    rows = [few[0] | {"id": 7, "nutriments": None, "basis": None, "tags": []}, {}, few[1] | {"tags": None}]
    dataset = load_recipes(write_jsonl(tmp_path / "r.jsonl", rows))
    assert isinstance(dataset, Dataset) and dataset["source"][1].endswith("r.jsonl, line 3")
    assert [(row["id"], row["tags"]) for row in dataset] == [("7", []), (few[1]["id"], None)]
    assert [row["nutriments"] for row in dataset] == [None, few[1]["nutriments"]]
    assert load_recipes(dataset).remove_columns("source")[:] == dataset.remove_columns("source")[:]
    assert load_recipes([{"title": "Tea", "id": 7}])[0]["id"] == 7


def test_python_and_the_command_train_the_same_model(encoder_dir, few, tmp_path, quick):
    file = write_jsonl(tmp_path / "few.jsonl", few)
    flags = [f"--{name}={value}" for name, value in quick.items()]
    assert (
        main(
            [
                "train",
                f"--train_file={file}",
                f"--model_name_or_path={encoder_dir}",
                f"--output_dir={tmp_path}/a",
                *flags,
            ]
        )
        == 0
    )
    train = load_recipes(file)
    model = build_model(encoder_dir, train)
    arguments = RecipeTrainingArguments(str(tmp_path / "b"), **quick)
    assert RecipeTrainer(model, arguments, train_dataset=train).train().global_step == 4
    torch.testing.assert_close(
        model.state_dict(), RecipeModel.from_pretrained(tmp_path / "a").state_dict(), rtol=0, atol=0
    )

    # Running the cell again gives the finished model, and never an untrained one.
    again = build_model(encoder_dir, train)
    assert RecipeTrainer(again, arguments, train_dataset=train).train().global_step == 0
    assert again.predict(few) == model.predict(few)
    with pytest.raises(RecipeError, match="--train_file"):
        RecipeTrainer(build_model(encoder_dir, train), arguments, train_dataset=train.select(range(30))).train()


def test_the_eval_dataset_is_scored_and_never_fitted(encoder_dir, few, recipes, tmp_path, quick):
    models = []
    for name, test in (
        ("true", recipes),
        ("wrong", [recipe | {"tags": ["baked"], "category": "soup"} for recipe in recipes]),
    ):
        models.append(build_model(encoder_dir, few))
        arguments = RecipeTrainingArguments(str(tmp_path / name), eval_strategy="steps", eval_steps=2, **quick)
        trainer = RecipeTrainer(models[-1], arguments, train_dataset=few, eval_dataset=load_recipes(test))
        trainer.train()
        expected = measure(test, models[-1].predict(test))["category_accuracy"]
        assert trainer.evaluate()["eval_category_accuracy"] == expected
    assert models[0].predict(recipes) == models[1].predict(recipes)
    assert [entry["stage"] for entry in trainer.state.log_history if "eval_loss" in entry and "stage" in entry] == [
        1,
        2,
    ]
    assert "eval_other_loss" in trainer.evaluate({"other": load_recipes(few)})


def test_an_interrupted_train_goes_on_when_called_again(encoder_dir, few, tmp_path, quick):
    class Interrupt(TrainerCallback):
        steps = 0

        def on_step_begin(self, *_, **__):
            self.steps += 1
            if self.steps == 5:
                signal.raise_signal(signal.SIGINT)

    unbroken, broken = (
        RecipeTrainer(
            build_model(encoder_dir, few),
            RecipeTrainingArguments(str(tmp_path / str(len(callbacks))), **quick | {"max_steps": 3}),
            train_dataset=few,
            callbacks=callbacks,
        )
        for callbacks in ([], [Interrupt()])
    )
    unbroken.train()
    with pytest.raises(KeyboardInterrupt):
        broken.train()
    broken.train()
    torch.testing.assert_close(broken.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)


def test_a_loaded_model_trains_on(model_dir, few, tmp_path, quick):
    model = RecipeModel.from_pretrained(model_dir)
    before = model.encode(few)
    RecipeTrainer(model, RecipeTrainingArguments(str(tmp_path), **quick), train_dataset=few).train()
    cosines = torch.cosine_similarity(torch.tensor(before), torch.tensor(model.encode(few)))
    assert 0.95 < cosines.min() < 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"args": TrainingArguments("unused", use_cpu=True)}, "RecipeTrainingArguments"),
        ({"args": RecipeTrainingArguments("unused", targets="rating=number")}, "build_model"),
        ({"data_collator": list}, "data_collator"),
        ({"model": torch.nn.Linear(1, 1)}, "build_model"),
    ],
)
def test_what_the_trainer_would_ignore_is_refused(model_dir, given, message):
    with pytest.raises(RecipeError, match=message):
        RecipeTrainer(**{"model": RecipeModel.from_pretrained(model_dir)} | given)


def test_library_calls_change_nothing_else(encoder_dir, few, tmp_path, quick):
    def state():
        return torch.get_num_threads(), gc.get_threshold(), gc.isenabled(), signal.getsignal(signal.SIGTERM)

    before, generator = state(), torch.get_rng_state()
    model = build_model(encoder_dir, few)
    assert torch.get_rng_state().equal(generator)
    arguments = RecipeTrainingArguments(str(tmp_path), threads=before[0] + 1, **quick)
    RecipeTrainer(model, arguments, train_dataset=few).train()
    model.predict(few)
    assert state() == before
    assert not [each for each in model.encoder.modules() if type(each).__module__.startswith("recipe_hf")]


def test_a_stock_trainer_trains_it_and_reports_eval_loss(encoder_dir, tmp_path):
    train, test = load_recipes(load_starter()[::2]), load_recipes(load_starter()[1::16])
    model = build_model(encoder_dir, train)
    settings = {"max_steps": 25, "learning_rate": 3e-3, "save_strategy": "no", "disable_tqdm": True, "use_cpu": True}
    arguments = TrainingArguments(str(tmp_path), remove_unused_columns=False, per_device_eval_batch_size=8, **settings)
    trainer = Trainer(model, arguments, model.processor, train, test)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < 0.95 * before
    np.testing.assert_allclose(trainer.predict(test).predictions[0], model.encode(test), atol=1e-5)
    trainer.save_model()
    np.testing.assert_array_equal(RecipeModel.from_pretrained(tmp_path).encode(test), model.encode(test))


def test_the_processor_gives_the_labels_of_records(model_dir):
    processor = pickle.loads(pickle.dumps(AutoProcessor.from_pretrained(model_dir)))
    config = processor.config
    labelled = {
        "title": "Soup",
        "servings": 2,
        "nutriments": {"Fat_g": 3},
        "tags": ["VEGAN", "new"],
        "category": "Soups",
    }
    batch = processor([labelled, {"title": "Tea"}])
    assert batch["category_labels"].tolist() == [config.category_names.index("soup"), -1]
    assert batch["tag_labels"][0].tolist() == [name == "vegan" for name in config.tag_names]
    assert (~batch["nutriment_labels"].isnan()).nonzero().tolist() == [[0, config.channel_names.index("fat_g")]]
    assert batch["tag_labels"][1].isnan().all() and batch["servings_labels"][0] == 2
    assert not [name for name in processor([{"title": "Tea"}]) if "label" in name]
    with pytest.warns(UserWarning, match="nutriments"):
        assert processor({"title": "Tea", "nutriments": "2 kcal"})["nutriment_labels"].isnan().all()


def test_a_model_is_built_from_its_config_alone(model_dir, recipes):
    trained = RecipeModel.from_pretrained(model_dir)
    model = AutoModel.from_config(RecipeConfig(encoder_config=trained.config.encoder_config, meaning_dim=8)).eval()
    with pytest.raises(RecipeError, match="processor"):
        model.encode(recipes)
    model.processor = RecipeProcessor(trained.processor.tokenizer)
    outputs = model(**model.processor(recipes))
    assert outputs.loss.isfinite() and outputs.z_final.shape == (len(recipes), model.config.projection_dim)
    assert model.predict(recipes)[0]["nutriments"]["calories"] > 0


def test_queries_collections_and_embeddings_of_a_loaded_model(model_dir, recipes):
    model, dataset = RecipeModel.from_pretrained(model_dir), load_recipes(recipes)
    predictions = model.predict(dataset, z_final=True)
    np.testing.assert_array_equal([each["z_final"] for each in predictions], model.encode(dataset))
    assert model.encode_query("soup").shape == (1, model.config.projection_dim)
    assert np.linalg.norm(model.encode_query(["lentil soup", "2 eggs"]), axis=1).all()
    in_memory, by_name = Collection(model, dataset), Collection(model_dir, recipes, cache=False)
    found = in_memory.search("a quick dinner without dairy")
    assert found == by_name.search("a quick dinner without dairy") and all(
        "dairy-free" in each["diets"] for each in found
    )
    assert in_memory.similar(row=1, count=2) == by_name.similar(row=1, count=2) and in_memory.duplicates() == []

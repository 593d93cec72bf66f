"""Training and every route of inference on a CUDA GPU, held against the CPU."""

import json
from signal import SIGTERM

import numpy as np
import pytest
import torch
from runs import TRAINER, Fault, changed_in_encoder, checkpoints_of, record_of, train_apart, weights_of
from tiny import make_encoder, train_words
from transformers import AutoModel, AutoProcessor, Trainer, TrainingArguments, pipeline

from recipe_hf import RecipeTrainer, RecipeTrainingArguments, build_model, load_recipes
from recipe_hf.cli import main
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.modeling_recipe import LAYER_PATHS

pytestmark = pytest.mark.gpu

EVERY_LAYER = ("--trainable_layers", "all", "--step_layers", "all", "--learning_rate", "1e-3")
# By dtype: the least cosine with the CPU's z_final, and the largest relative move in calories.
TOLERANCES = {torch.float32: (0.99999, 0.002), torch.bfloat16: (0.999, 0.02), torch.float16: (0.999, 0.02)}


@pytest.fixture(scope="module")
def on_cpu(model_dir):
    return load_analyzer(model_dir, device="cpu")


def calories_of(predictions):
    return [prediction["nutriments"]["calories"] for prediction in predictions]


def least_cosine(vectors, others):
    return torch.cosine_similarity(torch.tensor(np.array(vectors)), torch.tensor(np.array(others))).min()


@pytest.mark.parametrize("flags", [(), ("--fp16",), ("--bf16", "false"), ("--activation_checkpointing",)])
def test_each_precision_trains_fp32_weights(run, encoder_dir, flags):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = run(*EVERY_LAYER, "--max_steps", "20", "--num_train_epochs", "20", "--grounding_weight", "2", *flags)
    assert result.code == 0, result.output
    assert torch.cuda.max_memory_allocated() > before
    assert changed_in_encoder(result.folder, encoder_dir)["embeddings.word_embeddings.weight"]
    weights = [weight for weight in weights_of(result.folder).values() if weight.is_floating_point()]
    assert all(weight.dtype == torch.float32 and weight.isfinite().all() for weight in weights)


@pytest.mark.parametrize("model_type", LAYER_PATHS)
def test_each_encoder_trains_and_agrees_with_the_cpu(trained, few_recipes, tmp_path, model_type):
    folder = trained(*EVERY_LAYER, base=make_encoder(tmp_path / "encoder", model_type))
    on_gpu, on_cpu = (load_analyzer(folder, device=device).embed(few_recipes) for device in ("cuda", "cpu"))
    assert np.abs(on_gpu - on_cpu).max() < 1e-4


def test_the_python_api_with_targets_and_a_stock_trainer(encoder_dir, few_recipes, tmp_path):
    rows = [each | {"kind": each["category"], "length": len(each["steps"])} for each in few_recipes]
    train = load_recipes(rows, targets={"kind": "category", "length": "number"})
    model = build_model(encoder_dir, train)
    model.encoder.requires_grad_(False)
    arguments = TrainingArguments(tmp_path / "stock", remove_unused_columns=False, max_steps=10, learning_rate=1e-3)
    stock = Trainer(model, arguments, data_collator=model.processor, train_dataset=train, eval_dataset=train)
    before = stock.evaluate()["eval_loss"]
    stock.train()
    assert model.device.type == "cuda" and stock.evaluate()["eval_loss"] < before

    model = build_model(encoder_dir, train)
    trainer = RecipeTrainer(model, RecipeTrainingArguments(tmp_path / "own", max_steps=10), train_dataset=train)
    trainer.train()
    assert {"eval_loss", "eval_kind_accuracy", "eval_length_mae"} <= trainer.evaluate(train).keys()
    on_cpu = load_analyzer(tmp_path / "own", device="cpu").embed(few_recipes)
    assert model.device.type == "cuda" and least_cosine(model.encode(few_recipes), on_cpu) > 0.9999


def test_use_cpu_leaves_the_gpu_unused(encoder_dir, few_file, tmp_path):
    code, output = train_apart(train_words(encoder_dir, few_file, tmp_path / "model", "--use_cpu"), tmp_path / "log")
    assert code == 0 and "CPU threads, in fp32" in output, output


def test_a_stopped_run_resumes(encoder_dir, few_file, tmp_path):
    words = train_words(encoder_dir, few_file, tmp_path / "unbroken", "--bf16", "false")
    assert train_apart(words, tmp_path / "log")[0] == 0
    words += ["--output_dir", str(tmp_path / "broken")]
    assert train_apart(words, tmp_path / "log", Fault(f"{TRAINER}.training_step", 3, SIGTERM))[0] == 128 + SIGTERM
    assert checkpoints_of(tmp_path / "broken")[-1] == "stage-1/checkpoint-3"
    code, output = train_apart(words, tmp_path / "log")
    assert code == 0 and "resuming after step 3" in output, output
    # A GPU adds in no fixed order, so the losses are near and not equal.
    resumed, unbroken = (
        [entry["loss"] for entry in record_of(tmp_path / name)["history"]] for name in ("broken", "unbroken")
    )
    assert len(resumed) > 3 and resumed == pytest.approx(unbroken, rel=1e-3)


def test_predict_gives_the_cpus_answers(model_dir, train_file, capsys):
    def predictions(device):
        capsys.readouterr()
        assert main(["predict", str(model_dir), str(train_file), "--device", device]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    on_gpu, on_cpu = predictions("cuda"), predictions("cpu")
    assert calories_of(on_gpu) == pytest.approx(calories_of(on_cpu), rel=0.002)
    assert [each["contains"] for each in on_gpu] == [each["contains"] for each in on_cpu]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("count", [1, 40])
def test_the_pipeline(model_dir, on_cpu, few_recipes, dtype, count):
    recipes, (cosine, move) = few_recipes[:count], TOLERANCES[dtype]
    analyze = pipeline("recipe-analysis", model=str(model_dir), trust_remote_code=True, device="cuda", dtype=dtype)
    predictions = analyze(recipes)
    assert analyze.model.device.type == "cuda"
    assert least_cosine([each["z_final"] for each in predictions], on_cpu.embed(recipes)) > cosine
    assert calories_of(predictions) == pytest.approx(calories_of(on_cpu.predict(recipes)), rel=move)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_model_that_is_moved_and_cast(model_dir, on_cpu, few_recipes, dtype):
    model = AutoModel.from_pretrained(model_dir, trust_remote_code=True).to("cuda", dtype)
    processor = AutoProcessor.from_pretrained(model_dir, trust_remote_code=True)
    with torch.no_grad():
        z_final = model(**processor(few_recipes, return_tensors="pt").to("cuda")).z_final
    assert z_final.is_cuda
    assert least_cosine(z_final.float().cpu().numpy(), on_cpu.embed(few_recipes)) > TOLERANCES[dtype][0]


def test_sentence_transformers(model_dir, on_cpu, few_recipes):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(str(model_dir), trust_remote_code=True)
    assert encoder.device.type == "cuda"
    assert least_cosine(encoder.encode(few_recipes), on_cpu.embed(few_recipes)) > TOLERANCES[torch.float32][0]

"""The speed benchmark's rows for inference. Each side is warmed up, and then every cache of ours is emptied."""

import os
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer, pipeline

from recipe_hf.evaluation.figures import measure
from recipe_hf.inference.loading import load_analyzer
from recipe_hf.model.analyzer import Analyzer
from recipe_hf.model.records import Recipe

from .common import PEER_TOKENS, one_string
from .timing import Race, Setting, duration, forget, sample, timed, timed_command, timed_process

Work = Callable[[Sequence[Recipe]], Any]

WARM_UP_RECIPES = 8
PEER_BATCH = 32  # sentence-transformers' default
COLD_PEER = """
import sys
from sentence_transformers import SentenceTransformer
SentenceTransformer(sys.argv[1]).encode(sys.argv[2])
"""


def warm_time(setting: Setting, work: Work, recipes: Sequence[Recipe], analyzer: Analyzer | None = None) -> float:
    work(setting.train[:WARM_UP_RECIPES])
    if analyzer:
        forget(analyzer)
    return timed(work, recipes)


def load_sentence_model(setting: Setting, name: str, **options: Any) -> Any:
    return SentenceTransformer(name, device=setting.device, model_kwargs={"dtype": setting.dtype}, **options)


def load_peer(setting: Setting) -> Work:
    model = load_sentence_model(setting, setting.flags.encoder)
    model.max_seq_length = PEER_TOKENS
    return lambda recipes: model.encode([one_string(recipe) for recipe in recipes])


def load_pipeline(setting: Setting) -> Any:
    options = {"trust_remote_code": True, "device": setting.device, "dtype": setting.dtype}
    return pipeline("recipe-analysis", model=setting.model, **options)


def load_int8_peer(setting: Setting) -> Work:
    """The base encoder under ONNX Runtime's own dynamic quantization, in length-sorted batches."""
    import onnx_ir
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    from recipe_hf.export.exporting import trace_encoder
    from recipe_hf.export.runtime import SLOW_FUSIONS

    plain, quantized = setting.scratch / "peer.onnx", setting.scratch / "peer-int8.onnx"
    onnx_ir.save(trace_encoder(AutoModel.from_pretrained(setting.flags.encoder).eval(), "fp32"), plain)
    quantize_dynamic(plain, quantized, op_types_to_quantize=["MatMul"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(quantized, options, disabled_optimizers=SLOW_FUSIONS)  # as for us
    tokenizer = AutoTokenizer.from_pretrained(setting.flags.encoder)

    def encode(recipes: Sequence[Recipe]) -> None:
        texts = [one_string(recipe) for recipe in recipes]
        rows = sorted(tokenizer(texts, truncation=True, max_length=PEER_TOKENS)["input_ids"], key=len)
        for start in range(0, len(rows), PEER_BATCH):
            session.run(None, dict(tokenizer.pad({"input_ids": rows[start : start + PEER_BATCH]}, return_tensors="np")))

    return encode


def timed_predict(setting: Setting, model: str, file: object) -> float:
    return timed_command("predict", model, file, "--output", setting.scratch / "predictions.jsonl")


def bulk(setting: Setting) -> Iterator[Race]:
    recipes, count = setting.test, f"{len(setting.test):,} recipes"
    peer = warm_time(setting, load_peer(setting), recipes)
    ours = timed_predict(setting, setting.model, setting.test_file)
    yield Race(f"{count}, fp32, `recipe-hf predict` with its start-up", peer, ours, 4)
    ours = timed_command("embed", setting.model, setting.test_file, "--output", setting.scratch / "embeddings.npy")
    yield Race(f"{count}, fp32, `recipe-hf embed` with its start-up", peer, ours, 4)
    analyze = load_pipeline(setting)
    ours = warm_time(setting, analyze, recipes, analyze.analyzer)
    yield Race(f"{count}, {setting.precision}, the pipeline", peer, ours, 4)
    model = load_sentence_model(setting, setting.model, trust_remote_code=True)
    ours = warm_time(setting, model.encode, recipes, model[0].analyzer)
    yield Race(f"{count}, {setting.precision}, our `SentenceTransformer`", peer, ours, 4)
    setting.notes.append("Except in the cold start, the peers' times leave out their imports and loading.")


def whole_corpus(setting: Setting) -> Iterator[Race]:
    some, count = sample(setting.train, setting.flags.peer_sample), len(setting.train)
    peer = warm_time(setting, load_peer(setting), some) * count / len(some)
    ours = timed_predict(setting, setting.model, setting.train_file)
    yield Race(f"{count:,} recipes, fp32, `recipe-hf predict` with its start-up", peer, ours, 6, len(some))


def int8(setting: Setting) -> Iterator[Race]:
    recipes, count = setting.test, f"{len(setting.test):,} recipes"
    peer = warm_time(setting, load_int8_peer(setting), recipes)
    folder, predictions = setting.exported("int8"), list[dict[str, Any]]()
    analyzer = load_analyzer(folder)
    ours = warm_time(setting, lambda batch: predictions.extend(analyzer.predict(batch)), recipes, analyzer)
    yield Race(f"{count}, int8, loaded", peer, ours, 3.5)
    ours = timed_predict(setting, folder, setting.test_file)
    yield Race(f"{count}, int8, `recipe-hf predict` with its start-up", peer, ours, 3.5)

    predictions = predictions[-len(recipes) :]
    exact, rough = measure(recipes, load_analyzer(setting.model).predict(recipes)), measure(recipes, predictions)
    for key, target in (("calories_mae", "3%"), ("tags_map", "0.005")):
        if key in exact:
            setting.notes.append(
                f"{key}: {exact[key]:.4f} in fp32, {rough[key]:.4f} in int8 (target: within {target})."
            )
    moves = []
    for recipe, together in zip(recipes[: setting.flags.single_recipes], predictions, strict=False):
        forget(analyzer)
        if calories := together["nutriments"].get("calories"):
            moves.append(abs(analyzer.predict(recipe)[0]["nutriments"]["calories"] / calories - 1))
    if moves:
        setting.notes.append(
            f"In int8, batch mates move calories by {np.median(moves):.3%} at the median (target: under 1%), "
            f"and {max(moves):.3%} at most, on {len(moves):,} recipes."
        )


def one_recipe(setting: Setting) -> Iterator[Race]:
    recipes = sample(setting.test, setting.flags.single_recipes)

    def usual_time(work: Work, emptied: Analyzer | None = None) -> float:
        times = []
        for recipe in recipes:
            if emptied:
                forget(emptied)
            times.append(timed(work, [recipe]))
        return median(times)

    peer, analyze = usual_time(load_peer(setting)), load_pipeline(setting)
    work = f"One recipe, median of {len(recipes):,}"
    yield Race(f"{work}, the pipeline, nothing remembered", peer, usual_time(analyze, analyze.analyzer), 2)
    forget(analyze.analyzer)
    yield Race(f"{work}, the pipeline, remembering the lines of those before", peer, usual_time(analyze))
    if setting.device == "cpu":
        analyzer = load_analyzer(setting.exported("fp32"))
        yield Race(f"{work}, fp32 export, nothing remembered", peer, usual_time(analyzer.predict, analyzer))


def cold_start(setting: Setting) -> Iterator[Race]:
    recipe, repeats = setting.test[0], range(setting.flags.cold_starts)
    load_peer(setting)  # downloads it, so that the timed script need not ask the Hub
    offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
    peer = median(
        timed_process("-c", COLD_PEER, setting.flags.encoder, one_string(recipe), env=offline) for _ in repeats
    )
    file = setting.as_file([recipe], "one")
    for precision in ("fp32", "int8"):
        ours = median(timed_predict(setting, setting.exported(precision), file) for _ in repeats)
        yield Race(f"One recipe from a cold start, {precision} export", peer, ours, 5)
    seconds = median(timed_command("--help") for _ in repeats)
    setting.notes.append(f"`recipe-hf --help` takes {duration(seconds)} (target: under 300 ms).")

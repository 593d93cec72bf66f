import json

import pytest
import torch
from safetensors.torch import load_file

from examples import lora, new_head
from recipe_hf import RecipeError, RecipeModel, RecipeTrainer, build_model


def test_a_head_added_outside_the_package_is_trained_logged_and_saved(encoder_dir, few, tmp_path, quick):
    new_head.main(
        few,
        str(tmp_path),
        encoder_dir,
        **quick | {"max_steps": 40, "head_learning_rate": 0.01, "trainable_layers": "0"},
    )
    history = json.loads((tmp_path / "training_run.json").read_text())["history"]
    assert history[-1]["validation_log_steps_loss"] < history[0]["log_steps_loss"] - 0.3
    model = new_head.StepCountModel.from_pretrained(tmp_path)
    steps = torch.tensor([each["targets"]["log_steps"] for each in model.predict(few)]).exp()
    assert steps.mean().item() == pytest.approx(sum(len(each["steps"]) for each in few) / len(few), rel=0.2)
    assert model(**model.processor([{"title": "Tea"}], labels=True)).losses["log_steps"] == 0
    with pytest.raises(RecipeError, match=r"heads\.added"):
        RecipeModel.from_pretrained(tmp_path)


def test_lora_changes_only_the_adapted_matrices_and_leaves_a_plain_model(encoder_dir, few, tmp_path, quick):
    lora.main(few, str(tmp_path), encoder_dir, **quick)
    base, trained = (
        load_file(encoder_dir / "model.safetensors"),
        RecipeModel.from_pretrained(tmp_path).encoder.state_dict(),
    )
    changed = {name for name in trained if not trained[name].equal(base[name])}
    assert changed == {
        f"encoder.layer.{n}.attention.self.{part}.weight" for n in range(3) for part in ("query", "value")
    }


def test_adapters_after_the_encoder_are_refused(encoder_dir, few):
    model = lora.get_peft_model(build_model(encoder_dir, few), lora.LoraConfig(target_modules=["query", "decoder"]))
    with pytest.raises(RecipeError, match="encoder alone"):
        RecipeTrainer(model)

"""LoRA through peft: stage two trains adapters in every layer of the encoder, and the saved model has them merged.

python examples/lora.py recipes.csv my-model [ENCODER]
"""

import sys
from typing import Any

from peft import LoraConfig, get_peft_model
from transformers import set_seed

from recipe_hf import RecipeTrainer, RecipeTrainingArguments, build_model, load_recipes


def main(recipes: Any, output_dir: str, encoder: str = "sentence-transformers/all-MiniLM-L6-v2", **flags: Any) -> None:
    train = load_recipes(recipes)
    set_seed(0)  # a run resumes only from the adapters that it began with
    model = get_peft_model(
        build_model(encoder, train), LoraConfig(r=8, lora_alpha=16, target_modules=["query", "value"])
    )
    arguments = RecipeTrainingArguments(output_dir, learning_rate=5e-4, num_train_epochs=1, **flags)
    RecipeTrainer(model, arguments, train_dataset=train).train()


if __name__ == "__main__":
    main(*sys.argv[1:])

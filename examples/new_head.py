"""A head of your own: the number of steps that a recipe takes, by Poisson regression.

python examples/new_head.py recipes.csv my-model [ENCODER]
"""

import sys
from collections.abc import Mapping
from typing import Any

from torch import nn

from recipe_hf import Objective, RecipeModel, RecipeTrainer, RecipeTrainingArguments, build_model, load_recipes


def count_steps(recipe: Mapping[str, Any]) -> int | None:
    return len(recipe["steps"]) or None  # None is masked


class StepCountModel(RecipeModel):
    objectives = (
        *RecipeModel.objectives,
        Objective(
            "log_steps", nn.functional.poisson_nll_loss, 2.0, head=lambda width: nn.Linear(width, 1), read=count_steps
        ),
    )


def main(recipes: Any, output_dir: str, encoder: str = "sentence-transformers/all-MiniLM-L6-v2", **flags: Any) -> None:
    train = load_recipes(recipes)
    model = build_model(encoder, train, model_class=StepCountModel)
    trainer = RecipeTrainer(model, RecipeTrainingArguments(output_dir, **flags), train_dataset=train)
    trainer.train()
    print("Validation loss:", trainer.evaluate()["eval_log_steps_loss"])

    model = StepCountModel.from_pretrained(output_dir)
    print(model.predict({"title": "Lasagne", "ingredients": ["500 g minced beef", "12 lasagne sheets"]})[0]["targets"])


if __name__ == "__main__":
    main(*sys.argv[1:])

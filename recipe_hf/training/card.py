from typing import Any, NamedTuple


class RunFacts(NamedTuple):
    training_recipes: int
    validation_recipes: int
    figures: dict[str, float]
    is_starter: bool


def render_card(config: Any, facts: RunFacts) -> str:
    return f"Trained on {facts.training_recipes} recipes.\n"

from pathlib import Path

from .arguments import RecipeTrainingArguments


def check_can_push(arguments: RecipeTrainingArguments) -> None:
    raise NotImplementedError


def push_finished(folder: Path, arguments: RecipeTrainingArguments) -> None:
    raise NotImplementedError

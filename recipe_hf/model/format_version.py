from .errors import RecipeError

FORMAT_VERSION = 1


def check_format_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise RecipeError(
            f"This model has format version {version}, and this code reads up to {FORMAT_VERSION}. Upgrade recipe-hf."
        )

"""What a model needs of the code that opens it, and that code of transformers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import RecipeError

FORMAT_VERSION = 1
MIN_TRANSFORMERS = "5.27"
# No weight's shape shows that one of these is lost, and its default would change the answers.
NEEDED_SETTINGS: dict[type, tuple[str, ...]] = {
    int: ("step_layers", "window", "pad_id"),
    str: ("basis",),
    list: ("prefix_ids", "suffix_ids", "nutriment_names", "tag_names", "category_names", "channels"),
    dict: ("encoder_config", "summary_widths", "calibration"),
}


def check_format_version(version: object) -> None:
    if not isinstance(version, int):
        raise RecipeError(f"This model's `format_version` is {version!r}, which is no whole number.")
    if version > FORMAT_VERSION:
        raise RecipeError(
            f"This model has format version {version}, and this code reads up to {FORMAT_VERSION}. Upgrade recipe-hf."
        )


def check_settings(settings: Mapping[str, Any], file: Path) -> None:
    """A config that states no format has the first."""
    check_format_version(settings.get("format_version", 1))
    for kind, names in NEEDED_SETTINGS.items():
        if wrong := [name for name in names if not isinstance(settings.get(name), kind)]:
            raise RecipeError(f"{file} is damaged: `{wrong[0]}` is missing, or is no {kind.__name__}.")


def require_transformers() -> None:
    """A model's files run under whatever release its user has, with no installer to check that."""
    from transformers.utils.versions import require_version

    wanted = f"transformers>={MIN_TRANSFORMERS}"
    require_version(wanted, f"A recipe model needs it. Run: pip install --upgrade '{wanted}'")

"""What an exported folder holds. This file needs neither torch nor ONNX Runtime."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..model.errors import RecipeError
from ..model.format_version import check_format_version

EXPORT_VERSION = 1
PRECISIONS = ("fp32", "int8")

DESCRIPTION_FILE = "export.json"
TOKENIZER_FILE = "tokenizer.json"
ENCODER_FILE, STEP_ENCODER_FILE, COMPOSER_FILE = "encoder.onnx", "step_encoder.onnx", "composer.onnx"
WEIGHTS_FILE = "weights.bin"
PROJECTION_FILE = "title_projection.npz"
DESCRIBED_FILES = (TOKENIZER_FILE, ENCODER_FILE, STEP_ENCODER_FILE, COMPOSER_FILE, WEIGHTS_FILE, PROJECTION_FILE)
OUTPUT_PREFIX = "output."  # `servings` is both an input and an output


def is_exported(name: str | Path) -> bool:
    return Path(name, DESCRIPTION_FILE).is_file() and not Path(name, "config.json").exists()


def require_extra(purpose: str, *packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package)]:
        raise RecipeError(f"{purpose} needs {', '.join(missing)}. In recipe-hf's folder, run: pip install '.[onnx]'")


def check_destination(folder: Path, overwrite: bool) -> None:
    """Nothing is ever replaced but the files of an earlier export."""
    if folder.resolve() == Path.cwd():
        raise RecipeError(f"--output {folder} is the current folder. Give a new one.")
    if folder.is_file():
        raise RecipeError(f"--output {folder} is a file. Give a new folder.")
    held = sorted(file.name for file in folder.iterdir()) if folder.exists() else []
    own = (DESCRIPTION_FILE, *DESCRIBED_FILES) if is_exported(folder) else ()
    if foreign := [name for name in held if name not in own]:
        raise RecipeError(f"--output {folder} holds {foreign[0]}, which is no part of an export. Give a new folder.")
    if held and not overwrite:
        raise RecipeError(f"--output {folder} holds an export already. --overwrite replaces it.")


def write_description(folder: Path, precision: str, config: dict[str, Any]) -> None:
    sizes = {name: (folder / name).stat().st_size for name in DESCRIBED_FILES}
    description = {"export_version": EXPORT_VERSION, "precision": precision, "file_sizes": sizes, "config": config}
    (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=1), encoding="utf-8")


def read_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        if (version := description["export_version"]) != EXPORT_VERSION:
            raise RecipeError(
                f"{folder} has export version {version}, and this code reads version {EXPORT_VERSION}. "
                "Upgrade recipe-hf, or export the model again."
            )
        check_format_version(description["config"]["format_version"])
        sizes = {name: description["file_sizes"][name] for name in DESCRIBED_FILES}
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise RecipeError(f"{folder / DESCRIPTION_FILE} is damaged. Export the model again.") from None
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise RecipeError(f"{folder / name} is missing or incomplete. Copy the whole folder, or export again.")
    return description

"""What an exported folder holds. This file needs neither torch nor ONNX Runtime."""

import json
import os
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..model.records import POST_PROCESSING, RecipeError, check_settings

EXPORT_VERSION = 1
PRECISIONS = ("fp32", "int8")

DESCRIPTION_FILE = "export.json"
TOKENIZER_FILE = "tokenizer.json"
ENCODER_FILE, STEP_ENCODER_FILE, COMPOSER_FILE = "encoder.onnx", "step_encoder.onnx", "composer.onnx"
WEIGHTS_FILE = "weights.bin"
PROJECTION_FILE = "title_projection.npz"
DESCRIBED_FILES = (TOKENIZER_FILE, ENCODER_FILE, STEP_ENCODER_FILE, COMPOSER_FILE, WEIGHTS_FILE, PROJECTION_FILE)
NOT_IN_FORMAT_1 = {
    "ngram_slots": 1 << 19,
    "min_measured_share": 0.5,
    "post_processing": POST_PROCESSING,
    "targets": [],
    "label_map": {},
}
OUTPUT_PREFIX = "output."  # `servings` is both an input and an output
LAST_TABLE_BYTES, LAST_TABLE_ZEROS = 25_088, 32  # with its padding, and more zeros than it ends in


def is_exported(name: str | Path) -> bool:
    return Path(name, DESCRIPTION_FILE).is_file() and not Path(name, "config.json").exists()


def require_extra(purpose: str, extra: str, *packages: str) -> None:
    if missing := [package for package in packages if not find_spec(package)]:
        raise RecipeError(f"{purpose} needs {', '.join(missing)}. In recipe-hf's folder, run: pip install '.[{extra}]'")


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


def checksum_of(path: Path) -> int:
    return zlib.crc32(np.memmap(path, mode="r").data)


def ends_in_zeroed_table(folder: Path) -> bool:
    """For the exports of 0.1.0, which have no checksums. Their weights end in a constant table that is not zero."""
    with (folder / WEIGHTS_FILE).open("rb") as file:
        start = file.seek(0, os.SEEK_END) - LAST_TABLE_BYTES
        file.seek(max(file.tell() - LAST_TABLE_ZEROS, 0))
        return not any(file.read()) and str(start).encode() in (folder / COMPOSER_FILE).read_bytes()


def write_description(folder: Path, precision: str, config: dict[str, Any]) -> None:
    sizes = {name: (folder / name).stat().st_size for name in DESCRIBED_FILES}
    description = {"export_version": EXPORT_VERSION, "precision": precision, "file_sizes": sizes}
    description |= {"file_crc32": {name: checksum_of(folder / name) for name in DESCRIBED_FILES}, "config": config}
    (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=1), encoding="utf-8")


def read_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        if (version := description["export_version"]) != EXPORT_VERSION:
            raise RecipeError(
                f"{folder} has export version {version}, and this code reads version {EXPORT_VERSION}. "
                "Upgrade recipe-hf, or export the model again."
            )
        check_settings(description["config"], folder / DESCRIPTION_FILE)
        description["config"] = NOT_IN_FORMAT_1 | description["config"]
        sizes = {name: description["file_sizes"][name] for name in DESCRIBED_FILES}
    except json.JSONDecodeError, UnicodeDecodeError, AttributeError, KeyError, TypeError:
        raise RecipeError(f"{folder / DESCRIPTION_FILE} is damaged. Export the model again.") from None
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise RecipeError(f"{folder / name} is missing or incomplete. Copy the whole folder, or export again.")
    return description


def check_contents(folder: Path, description: dict[str, Any]) -> None:
    if checksums := description.get("file_crc32"):
        damaged = [name for name in DESCRIBED_FILES if checksum_of(folder / name) != checksums.get(name)]
    else:
        damaged = [WEIGHTS_FILE] if ends_in_zeroed_table(folder) else []
    if damaged:
        raise RecipeError(f"{folder / damaged[0]} is damaged. Copy the whole folder again, or export again.")

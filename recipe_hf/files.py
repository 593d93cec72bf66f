"""Writing files so that they appear whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .model.errors import NO_ROOM, RecipeError


def flush_to_disk(folder: Path) -> None:
    """Before `folder` takes the place of an older copy, so that a power cut cannot lose both."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


@contextmanager
def naming_failed_writes(path: str | Path) -> Iterator[None]:
    """A failed `write` names no file, and a failed `open` the temporary one, which the user never asked for."""
    try:
        yield
    except OSError as error:
        if error.errno and (".partial-" in str(error.filename) or (error.errno in NO_ROOM and not error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextmanager
def whole_file(path: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds. `path` may not be one of `inputs`."""
    path = Path(path)
    if path.is_dir():
        raise RecipeError(f"{path} is a folder. Give a file name.")
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise RecipeError(f"{path} is an input of this command. Give another output name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with naming_failed_writes(path):
            yield partial
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""Writing files: whole or not at all, and with users' text kept as text."""

import csv
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

from .model.records import NO_ROOM, RecipeError


@contextmanager
def naming_failed_writes(path: str | Path) -> Iterator[None]:
    """A failed `write` names no file, and a failed `open` the temporary one, which the user never asked for."""
    try:
        yield
    except OSError as error:
        if error.errno and (".partial-" in str(error.filename) or (error.errno in NO_ROOM and not error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


def put_in_place(partial: Path, path: Path) -> None:
    """A folder is first flushed to the disk, so that a power cut cannot lose both it and the one that it replaces."""
    for file in filter(Path.is_file, partial.rglob("*")):
        with file.open("r+b") as opened:
            os.fsync(opened.fileno())
    replaced = partial.with_name(f"{partial.name}.old")
    try:
        if path.is_dir():
            path.rename(replaced)
        partial.replace(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)


@contextmanager
def atomic_write(path: str | Path, inputs: Iterable[str | Path] = (), *, folder: bool = False) -> Iterator[Path]:
    """Yields a temporary file or folder, which becomes `path` if the block succeeds. That may not be among `inputs`."""
    path = Path(path)
    if path.is_dir() and not folder:
        raise RecipeError(f"{path} is a folder. Give a file name.")
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise RecipeError(f"{path} is an input of this command. Give another output name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with naming_failed_writes(path):
            if folder:
                partial.mkdir()
            yield partial
            put_in_place(partial, path)
    finally:
        if folder:
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


# --- Writing a table that a spreadsheet opens without running any of its text.

FORMULA_START = re.compile(r"""^(?=\s*[=+\-@＝＋－＠]|[\t\r])|[;\t\r\n](?="?[=+\-@＝＋－＠])""")


def as_inert_cell(value: Any) -> Any:
    """Numbers stay numbers. Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    if value is None or isinstance(value, Real):
        return value
    text = str(value)
    # A spreadsheet set to semicolons ignores our quotes, so a cell may also begin after a separator.
    return FORMULA_START.sub(r"\g<0>'", text)


def write_csv(path: str | Path, header: list[str], rows: Iterable[list[Any]]) -> None:
    # Excel takes a file for UTF-8 only if it has a byte-order mark.
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_inert_cell, header))
        writer.writerows(map(as_inert_cell, row) for row in rows)

"""Checkpoints that are whole or absent, and a clean stop on SIGTERM and Ctrl-C."""

import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from ..files import flush_to_disk
from ..model.errors import RecipeError

PARTIAL = "partial"


def checkpoints_in(folder: Path) -> list[Path]:
    """Oldest first. A checkpoint gets its name only once it is whole, and loses it before it is deleted."""
    return sorted(folder.glob("checkpoint-*"), key=step_of)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def accept_checkpoint(folder: Path, kept: int | None) -> None:
    for checkpoint in checkpoints_in(folder / PARTIAL):
        if not (folder / checkpoint.name).exists():
            flush_to_disk(checkpoint)
            checkpoint.rename(folder / checkpoint.name)
    for old in checkpoints_in(folder)[:-kept] if kept else []:
        old.rename(folder / PARTIAL / old.name)
    shutil.rmtree(folder / PARTIAL)


@contextmanager
def reporting_failed_writes(what: str, partial: Path) -> Iterator[None]:
    """torch and safetensors each have their own exception for a full disk, and tokenizers has a bare one."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError | SafetensorError) and type(error) not in (RuntimeError, Exception):
            raise
        shutil.rmtree(partial, ignore_errors=True)
        raise RecipeError(
            f"Could not write {what}: {error}. If the disk is full, make room; the same command then resumes."
        ) from None


@contextmanager
def noting_signals() -> Iterator[list[int]]:
    """Yields the signals received so far. The first only is noted: a second one ends the process as usual."""
    received: list[int] = []
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, earlier[signal.Signals(number)])

    earlier = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

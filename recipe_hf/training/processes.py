"""Sharing cores and work among the processes of a run."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from tqdm.auto import tqdm

from ..model.records import RecipeError


@contextmanager
def using_cores(threads: int | None) -> Iterator[None]:
    # `accelerate launch` and torchrun set one thread where the user set nothing.
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ or "LOCAL_RANK" in os.environ
    if threads is None and launched and os.environ.get("OMP_NUM_THREADS") == "1":
        allowed = os.process_cpu_count() or 1
        cores = min(allowed, max(psutil.cpu_count(logical=False) or allowed, 2))
        threads = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def describe_hardware() -> str:
    state = PartialState()
    each = f"{torch.get_num_threads()} CPU threads" if state.device.type == "cpu" else state.device.type
    return each if state.num_processes == 1 else f"{each} in each of {state.num_processes} processes"


def on_main[Result](work: Callable[[], Result]) -> Result:
    """Do `work` once. Every process waits for it, and gets its result or its error."""
    state = PartialState()
    if state.num_processes == 1:
        return work()
    outcome: list[Any] = [None, None]
    if state.is_main_process:
        try:
            outcome[0] = work()
        except (RecipeError, OSError) as error:
            outcome[1] = str(error)
    result, failure = broadcast_object_list(outcome)
    if failure is not None:
        raise RecipeError(failure)
    return result


def is_main_process() -> bool:
    """Not from `PartialState`, whose first use fixes the device before any arguments have chosen it."""
    return int(os.environ.get("RANK", 0)) == 0


def announce(text: str) -> None:
    if is_main_process():
        tqdm.write(text, file=sys.stderr)


def progress(label: str, quiet: bool, **options: Any) -> tqdm:
    hidden = quiet or not is_main_process()
    seconds = 0.2 if sys.stderr.isatty() else 10  # a log file keeps every redrawing
    return tqdm(desc=label, disable=hidden, dynamic_ncols=True, mininterval=seconds, **options)

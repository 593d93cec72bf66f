"""Sharing cores and work among the processes of a run."""

import ctypes
import os
import platform
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import psutil
import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from tqdm.auto import tqdm

from ..model.errors import RecipeError

Result = TypeVar("Result")

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of malloc.h


def use_cores(threads: int | None) -> None:
    # `accelerate launch` and torchrun set one thread where the user set nothing.
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ or "LOCAL_RANK" in os.environ
    if threads is None and launched and os.environ.get("OMP_NUM_THREADS") == "1":
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cores = min(allowed, max(psutil.cpu_count(logical=False) or allowed, 2))
        threads = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    if threads:
        torch.set_num_threads(threads)


def keep_freed_memory() -> None:
    """glibc would hand a step's large tensors back to the system, and every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(M_TRIM_THRESHOLD, 256 << 20)
        library.mallopt(M_MMAP_THRESHOLD, 32 << 20)


def describe_hardware() -> str:
    state = PartialState()
    each = f"{torch.get_num_threads()} CPU threads" if state.device.type == "cpu" else state.device.type
    return each if state.num_processes == 1 else f"{each} in each of {state.num_processes} processes"


def on_main(work: Callable[[], Result]) -> Result:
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


def say(text: str) -> None:
    if PartialState().is_main_process:
        tqdm.write(text, file=sys.stderr)


def progress(label: str, quiet: bool, **options: Any) -> tqdm:
    hidden = quiet or not PartialState().is_main_process
    seconds = 0.2 if sys.stderr.isatty() else 10  # a log file keeps every redrawing
    return tqdm(desc=label, disable=hidden, dynamic_ncols=True, mininterval=seconds, **options)

"""The output folder: which run it belongs to, its checkpoints, and how a finished model gets into it."""

import gc
import json
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from accelerate import PartialState
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ..files import atomic_write, put_in_place
from ..inference.loading import is_recipe_model, read_config
from ..model.records import FORMAT_VERSION, RecipeError, check_format_version
from ..model.saving import code_in
from .arguments import LABEL_SETTINGS
from .processes import on_main
from .vectors import write_array

# --- Checkpoints that are whole or absent, and a clean stop on SIGTERM and Ctrl-C.

PARTIAL = "partial"


def checkpoints_in(folder: Path) -> list[Path]:
    """Oldest first. A checkpoint gets its name only once it is whole, and loses it before it is deleted."""
    return sorted(folder.glob("checkpoint-*"), key=step_of)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def accept_checkpoint(folder: Path, kept: int | None) -> None:
    for checkpoint in checkpoints_in(folder / PARTIAL):
        if not (folder / checkpoint.name).exists():
            put_in_place(checkpoint, folder / checkpoint.name)
    for old in checkpoints_in(folder)[:-kept] if kept else []:
        old.rename(folder / PARTIAL / old.name)
    shutil.rmtree(folder / PARTIAL)


@contextmanager
def reporting_failed_writes(what: str) -> Iterator[None]:
    """torch and safetensors each have their own exception for a full disk, and tokenizers has a bare one."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError | SafetensorError) and type(error) not in (RuntimeError, Exception):
            raise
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


# --- The output folder: which run it belongs to, and how a finished model gets into it.

RUN_FILE = "training_run.json"
WORK_FOLDER = "unfinished-run"
VECTORS_FOLDER = "vectors"
LOGS_FOLDER = "logs"
REPORT_FILE, SUSPECTS_FILE, SUGGESTIONS_FILE = "report.html", "suspect_labels.csv", "suggested_label_map.yaml"
LAST_FILE = "config.json"  # without it nothing loads the folder
REPLACED = ("README.md", LAST_FILE, "*.safetensors", "*.py", "tokenizer*", REPORT_FILE, SUSPECTS_FILE)


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, value: Any) -> None:
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value, indent=1), encoding="utf-8")


def differences(path: Path, identity: dict[str, str]) -> list[str]:
    run = read_json(path)
    check_format_version(run["format_version"])
    # A setting that only one release has cannot differ. Those of the labels are recorded only where they were given.
    shared = identity.keys() & run["identity"].keys() | {f"--{name}" for name in LABEL_SETTINGS}
    return [
        name
        for name in run["identity"] | identity
        if name in shared and identity.get(name) != run["identity"].get(name)
    ]


def migrate_arrays(state: Path) -> None:
    """Format 1 kept a run's arrays as Arrow files. Its vectors are made again, as after any change of code."""
    for path in [path for path in state.glob("*/*.arrow") if path.parent.name != VECTORS_FOLDER]:
        stored = pa.ipc.open_file(path.read_bytes())
        array = stored.get_batch(0)["values"].to_numpy().reshape(json.loads(stored.schema.metadata[b"shape"]))
        name = str(path.relative_to(state).with_suffix(".npy"))
        for old, new in (("lessons", "foods"), ("lesson_labels", "food_nutriments"), ("lesson_grams", "food_grams")):
            name = name.replace(old, new)
        write_array(state / name, array)
        path.unlink()


class OutputFolder:
    """Only the main process calls the methods."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.work = self.path / WORK_FOLDER
        self.state = self.work / "state"  # all that belongs to one run's data and settings
        self.run = self.state / RUN_FILE  # without it the state is only waiting to be deleted
        self.finished = self.work / "finished"
        self.lock = FileLock(self.work / "lock", timeout=0, is_singleton=True)  # `train` and its trainer both open it

    def open(self) -> None:
        if self.path.is_file():
            raise RecipeError(f"--output_dir {self.path} is a file.")
        foreign = [file.name for pattern in REPLACED for file in self.path.glob(pattern)]
        if foreign and not self.holds_model() and not self.finished.exists():
            raise RecipeError(f"--output_dir {self.path} holds {foreign[0]} but no recipe model. Give a new folder.")
        self.work.mkdir(parents=True, exist_ok=True)
        try:
            self.lock.acquire()
        except Timeout:
            raise RecipeError(f"Another run is training in {self.path}.") from None
        for path in self.work.glob("**/.partial-*"):  # of a run that was killed
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.move_in()

    def close(self) -> None:
        """Leave nothing behind but a run that can resume. What cannot be deleted now goes with the next run."""
        if self.lock.is_locked:
            is_over = self.lock.lock_counter == 1 and not self.run.exists() and not self.finished.exists()
            if is_over:
                shutil.rmtree(self.work, ignore_errors=True)
            self.lock.release()
            for folder in (self.work, self.path) if is_over else ():
                with suppress(OSError):  # only an empty one goes. Windows and NFS keep the lock's file until now
                    folder.rmdir()

    def last_checkpoint(self) -> Path | None:
        return next(
            (each for stage in sorted(self.state.glob("stage-*"))[::-1] for each in checkpoints_in(stage)[::-1]), None
        )

    def holds_model(self) -> bool:
        with suppress(RecipeError):
            return is_recipe_model(read_config(self.path, self.path))
        return False

    def holds_result_of(self, identity: dict[str, str], overwrite: bool) -> bool:
        """Whether the run is done already. Another model in its place is an error."""
        if overwrite or not self.holds_model():
            return False
        run = self.path / RUN_FILE
        changed = differences(run, identity) if run.exists() else ["how it was trained is not recorded"]
        if not any(self.path.glob("*.safetensors")):
            raise RecipeError(f"{self.path} holds a model without its weights. --overwrite trains it again.")
        if changed:
            raise RecipeError(
                f"{self.path} holds another model (it differs in: {', '.join(changed)}). "
                "Give another --output_dir, or --overwrite to replace it once the new one is whole."
            )
        return True

    def begin(self, identity: dict[str, str], overwrite: bool) -> None:
        changed = differences(self.run, identity) if self.run.exists() else []
        has_checkpoint = self.run.exists() and self.last_checkpoint()
        if has_checkpoint and changed and not overwrite:
            raise RecipeError(
                f"The unfinished run in {self.path} cannot resume, since this changed: {', '.join(changed)}. "
                "Restore that, or start afresh with --overwrite."
            )
        if changed or not has_checkpoint:
            # Before a checkpoint some arrays may be missing, and other code would build them to fit other texts.
            # Vectors are named after all that they depend on.
            self.keep_logs()
            self.run.unlink(missing_ok=True)
            for path in list(self.state.glob("*")):
                if path.is_file():
                    path.unlink()
                elif changed or path.name != VECTORS_FOLDER:
                    shutil.rmtree(path)
        migrate_arrays(self.state)
        write_json(self.run, {"format_version": FORMAT_VERSION, "identity": identity})

    def keep_logs(self) -> None:
        """Reporters such as TensorBoard write beside a stage's checkpoints."""
        ignore = shutil.ignore_patterns("checkpoint-*", PARTIAL)
        for stage in self.state.glob("stage-*"):
            names = [path.name for path in stage.iterdir()]
            if set(names) - ignore(stage, names):
                shutil.copytree(stage, self.path / LOGS_FOLDER / stage.name, ignore=ignore, dirs_exist_ok=True)

    def finish(self, write: Callable[[Path], None], results: dict[str, Any]) -> None:
        with reporting_failed_writes(f"the model in {self.path}"), atomic_write(self.finished, folder=True) as partial:
            write(partial)
            write_json(partial / RUN_FILE, read_json(self.run) | results)
        self.move_in()

    def move_in(self) -> None:
        """Renames need no room on the disk. If they are broken off, the next run completes them."""
        if not self.finished.exists():
            return
        if (self.finished / LAST_FILE).exists():
            (self.path / LAST_FILE).unlink(missing_ok=True)
        earlier_code = code_in(self.path)
        for file in sorted(self.finished.iterdir(), key=lambda file: file.name == LAST_FILE):
            file.replace(self.path / file.name)
        for name in earlier_code - code_in(self.path):
            (self.path / name).unlink()
        self.keep_logs()
        self.run.unlink(missing_ok=True)
        self.finished.rmdir()


@contextmanager
def open_output(path: str) -> Iterator[OutputFolder]:
    output = OutputFolder(path)
    try:
        on_main(output.open)
        yield output
        # Windows and NFS cannot delete a file that some process still maps.
        gc.collect()
        PartialState().wait_for_everyone()
    finally:
        output.close()

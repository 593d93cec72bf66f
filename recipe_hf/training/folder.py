"""The output folder: which run it belongs to, and how a finished model gets into it."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..files import flush_to_disk, whole_file
from ..model.errors import RecipeError
from ..model.format_version import FORMAT_VERSION, check_format_version
from ..model.shipped_code import code_in
from .checkpoints import PARTIAL, reporting_failed_writes

RUN_FILE = "training_run.json"
WORK_FOLDER = "unfinished-run"
VECTORS_FOLDER = "vectors"
LOGS_FOLDER = "logs"
LAST_FILE = "config.json"  # without it nothing loads the folder
REPLACED = ("README.md", LAST_FILE, "*.safetensors", "*.py", "tokenizer*", "report.html", "suspect_labels.csv")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, value: Any) -> None:
    with whole_file(path) as partial:
        partial.write_text(json.dumps(value, indent=1), encoding="utf-8")


def differences(path: Path, identity: dict[str, str]) -> list[str]:
    run = read_json(path)
    check_format_version(run["format_version"])
    return [name for name, value in run["identity"].items() if identity.get(name, value) != value]


class OutputFolder:
    """Only the main process calls the methods."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.work = self.path / WORK_FOLDER
        self.state = self.work / "state"  # all that belongs to one run's data and settings
        self.run = self.state / RUN_FILE  # without it the state is only waiting to be deleted
        self.finished = self.work / "finished"
        self.lock = FileLock(self.work / "lock", timeout=0)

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
        self.move_in()

    def close(self) -> None:
        """Leave nothing behind but a run that can resume. What cannot be deleted now goes with the next run."""
        if self.lock.is_locked:
            is_over = not self.run.exists() and not self.finished.exists()
            if is_over:
                shutil.rmtree(self.work, ignore_errors=True)
            self.lock.release()
            for folder in (self.work, self.path) if is_over else ():
                with suppress(OSError):  # only an empty one goes. Windows and NFS keep the lock's file until now
                    folder.rmdir()

    def holds_model(self) -> bool:
        config = self.path / LAST_FILE
        return config.exists() and b'"model_type": "recipe"' in config.read_bytes()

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
        has_checkpoint = self.run.exists() and any(self.state.glob("stage-*/checkpoint-*"))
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
        write_json(self.run, {"format_version": FORMAT_VERSION, "identity": identity})

    def keep_logs(self) -> None:
        """Reporters such as TensorBoard write beside a stage's checkpoints."""
        ignore = shutil.ignore_patterns("checkpoint-*", PARTIAL)
        for stage in self.state.glob("stage-*"):
            names = [path.name for path in stage.iterdir()]
            if set(names) - ignore(stage, names):
                shutil.copytree(stage, self.path / LOGS_FOLDER / stage.name, ignore=ignore, dirs_exist_ok=True)

    def finish(self, write: Callable[[Path], None], results: dict[str, Any]) -> None:
        partial = self.finished.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        with reporting_failed_writes(f"the model in {self.path}", partial):
            write(partial)
            write_json(partial / RUN_FILE, read_json(self.run) | results)
            flush_to_disk(partial)
        partial.rename(self.finished)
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

"""Kill training with SIGKILL at random moments, resume it, and compare its weights with an unbroken run's.

    python -m benchmarks.kills --kills 24 [flags of `recipe-hf train`]

A round goes through the phases of a run in order. It kills the run at a random time after it enters each, then lets it
finish. Short phases thus get their share of kills. The counts are by where a run really was when it died.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

PHASES = (
    *("preparing", "saving in stage 1", "stage 1", "reviewing labels"),
    *("saving in stage 2", "stage 2", "writing the model", "moving the model in"),
)

# A server that has done the imports forks each run, so that the time goes to real work.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["recipe_hf.commands.train", "recipe_hf.training.run"])


def train_and_report(words: list[str], log: Path, pipe: Connection) -> None:
    """Sends the time and the phases that are under way, outermost first, whenever one begins or ends."""
    from recipe_hf.cli import main
    from recipe_hf.training import folder, run, trainer

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which each kill would leak
    under_way: list[str] = []

    def report(owner: Any, name: str, phase_of: Callable[[Any], str]) -> None:
        function = getattr(owner, name)

        def reported(first: Any, *others: Any) -> Any:
            under_way.append(phase_of(first))
            pipe.send((time.monotonic(), under_way))
            result = function(first, *others)
            under_way.pop()
            pipe.send((time.monotonic(), under_way))
            return result

        setattr(owner, name, reported)

    report(run, "prepare", lambda _: "preparing")
    report(trainer.RecipeTrainer, "run", lambda self: f"stage {self.stage.number}")
    report(trainer.RecipeTrainer, "_save_checkpoint", lambda self: f"saving in stage {self.stage.number}")
    report(run.Run, "review", lambda _: "reviewing labels")
    report(run.Run, "finish", lambda _: "writing the model")
    report(folder.OutputFolder, "move_in", lambda self: "moving the model in" if self.finished.exists() else "other")
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.exit(main(["train", *words]))


class Attempt:
    def __init__(self, flags: list[str], folder: Path) -> None:
        self.log = folder.with_suffix(".log")
        self.pipe, sender = processes.Pipe(duplex=False)
        words = [*flags, "--output_dir", str(folder)]
        self.process = processes.Process(target=train_and_report, args=(words, self.log, sender))
        self.process.start()
        sender.close()

    def reports(self) -> Iterator[tuple[float, list[str]]]:
        with suppress(EOFError):
            while True:
                yield self.pipe.recv()

    def was_killed(self) -> bool:
        self.process.join()
        if self.process.exitcode not in (0, -signal.SIGKILL):
            sys.exit(f"A run failed:\n{self.log.read_text()}")
        return self.process.exitcode != 0

    def finish(self) -> dict[str, float]:
        """The seconds of each phase's longest span."""
        began: dict[str, float] = {}
        seconds: dict[str, float] = {}
        for now, under_way in self.reports():
            for phase in began.keys() - set(under_way):
                seconds[phase] = max(seconds.get(phase, 0), now - began[phase])
            began = {phase: began.get(phase, now) for phase in under_way}
        if self.was_killed():
            sys.exit("Something else killed a run, perhaps for lack of memory.")
        return seconds

    def kill(self, phase: str, delay: float) -> str | None:
        """The phase in which the run died, or None if it finished first."""
        last: list[str] = []
        sent = False
        for _, last in self.reports():
            if phase in last and not sent:
                time.sleep(delay)
                self.process.kill()
                sent = True
        return (last[-1] if last else "other") if self.was_killed() else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=24, help="at least this many")
    parser.add_argument("--kill_seed", type=int, default=0)
    arguments, flags = parser.parse_known_args()
    chance = random.Random(arguments.kill_seed)
    kills: Counter[str] = Counter()
    equal: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
        seconds = Attempt(flags, unbroken).finish()
        while kills.total() < arguments.kills:
            for phase in filter(seconds.__contains__, PHASES):
                if died_in := Attempt(flags, broken).kill(phase, chance.uniform(0, seconds[phase])):
                    kills[died_in] += 1
            Attempt(flags, broken).finish()
            equal.append(len({(folder / "model.safetensors").read_bytes() for folder in (unbroken, broken)}) == 1)
            print(f"Round {len(equal)}: {'equal' if equal[-1] else 'OTHER'} weights", file=sys.stderr)
            shutil.rmtree(broken)
    for phase in (*PHASES, "other"):
        print(f"{kills[phase]:4} {phase}")
    print(f"{kills.total()} kills in {len(equal)} runs. {sum(equal)} of them ended with the unbroken run's weights.")
    return 0 if all(equal) else 1


if __name__ == "__main__":
    sys.exit(main())

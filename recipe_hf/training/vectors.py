"""Arrays that a run keeps on the disk, of which the largest is the encoder's vector for every segment."""

import hashlib
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from accelerate import PartialState

from ..files import atomic_write
from ..inference.loading import digest_of
from ..model.batching import ROLES
from ..model.kernels import TorchBackend
from ..model.modeling_recipe import RecipeModel
from .arguments import RecipeTrainingArguments
from .corpus import Corpus
from .processes import on_main, progress


def write_array(path: Path, array: np.ndarray) -> None:
    with atomic_write(path) as partial:
        np.save(partial, array)


def map_array(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


def built_once(folder: Path, build: Callable[[], Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays in `folder`, mapped. The main process builds them, unless the run did so before it was broken off."""

    def write() -> None:
        if not folder.exists():
            with atomic_write(folder, folder=True) as partial:
                for name, array in build().items():
                    np.save(partial / f"{name}.npy", array)

    on_main(write)
    return {path.stem: map_array(path) for path in folder.glob("*.npy")}


# --- What the encoder, as the run found it, makes of every segment. The processes share the work.

SEGMENTS_PER_CALL = 4096
MAX_SHARDS = 32  # a broken run loses one at most, and a batch reads from all
BAR = "{l_bar}{bar}| [{elapsed}<{remaining}]"


class Vectors:
    def __init__(self, shards: list[np.ndarray], bounds: np.ndarray) -> None:
        self.shards, self.bounds = shards, bounds

    def take(self, segments: np.ndarray) -> np.ndarray:
        """`segments` ascend."""
        parts = np.split(segments, np.searchsorted(segments, self.bounds[1:-1]))
        return np.concatenate(
            [shard[part - start] for shard, part, start in zip(self.shards, parts, self.bounds, strict=False)]
        )


def fingerprint(settings: Any, *arrays: np.ndarray) -> str:
    digest = hashlib.sha256(json.dumps([settings, [array.shape for array in arrays]], sort_keys=True).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def code_version() -> list[str]:
    """All the code between tokens and vectors. A release's number would miss a checkout that was edited."""
    sources = [*Path(inspect.getfile(RecipeModel)).parent.glob("*.py"), Path(__file__)]
    return [digest_of(sources), torch.__version__, transformers.__version__]


def write_shard(path: Path, vectors: np.ndarray) -> None:
    write_array(path, vectors)
    with atomic_write(path.with_suffix(".sha256")) as partial:
        partial.write_text(digest_of([path]))


def is_intact(shard: Path) -> bool:
    try:
        return shard.with_suffix(".sha256").read_bytes() == digest_of([shard]).encode()
    except FileNotFoundError:
        return False


def cache_vectors(
    model: RecipeModel, corpus: Corpus, encoder_fingerprint: str, folder: Path, arguments: RecipeTrainingArguments
) -> dict[str, Vectors]:
    state, config = PartialState(), model.config
    reading = [encoder_fingerprint, config.pooling, config.window, config.prefix_ids, config.suffix_ids, arguments.bf16]
    reading += code_version()
    bounds, paths, shards = {}, {}, []
    for role in ROLES:
        lengths = corpus.arrays[f"{role}_lengths"]
        layers = config.step_layers if role == "step" else "all"
        name = fingerprint([*reading, layers], corpus.arrays[f"{role}_ids"], lengths)
        count = min(max(len(lengths) // SEGMENTS_PER_CALL, 1), MAX_SHARDS)
        bounds[role] = np.arange(count + 1) * len(lengths) // count
        paths[role] = [folder / f"{name}-{number}-of-{count}.npy" for number in range(count)]
        for number, path in enumerate(paths[role]):
            shards.append((role, np.arange(*bounds[role][number : number + 2]), path))
    missing = on_main(lambda: [shard for shard in shards if not is_intact(shard[2])])

    def work(role: str, segments: np.ndarray) -> int:
        layers = config.step_layers if role == "step" else config.encoder_config.num_hidden_layers
        return int(layers * (corpus.arrays[f"{role}_lengths"][segments] + 2).sum())

    mine = missing[state.process_index :: state.num_processes]
    total = sum(work(role, segments) for role, segments, _ in mine)
    bar = progress("Encoding segments", arguments.disable_tqdm or not mine, total=total, bar_format=BAR)
    backend = TorchBackend(model.eval())
    with bar, torch.autocast(model.device.type, torch.bfloat16, bool(arguments.bf16)):
        for role, segments, path in mine:
            vectors = []
            for part in np.array_split(segments, max(len(segments) // SEGMENTS_PER_CALL, 1)):
                vectors.append(backend.encode(role, *corpus.tokens(role, part)))
                bar.update(work(role, part))
            write_shard(path, np.concatenate(vectors))
    state.wait_for_everyone()
    return {role: Vectors([map_array(path) for path in paths[role]], bounds[role]) for role in ROLES}

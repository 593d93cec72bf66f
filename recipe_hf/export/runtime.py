"""An exported folder under ONNX Runtime, without torch or transformers."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import psutil
from tokenizers import Tokenizer

from ..model.analyzer import Analyzer, Outputs
from ..model.batching import CPU_BLOCK_TOKENS, Block, Table, blocks
from ..model.records import RecipeError
from .folder import (
    COMPOSER_FILE,
    ENCODER_FILE,
    OUTPUT_PREFIX,
    PROJECTION_FILE,
    STEP_ENCODER_FILE,
    TOKENIZER_FILE,
    check_contents,
    read_description,
)

SLOW_FUSIONS = ["SkipLayerNormFusion"]  # its kernel takes several times as long as the two that it replaces


def thread_count() -> int:
    """As for torch: OMP_NUM_THREADS, or else the physical cores that this process may use."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    if given.isdecimal() and int(given):
        return int(given)
    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors arrive as exceptions
    options.enable_mem_pattern = False  # it keeps a plan for each shape, and shapes seldom repeat
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS)


class OnnxBackend:
    def __init__(self, folder: Path, config: Any) -> None:
        self.config, self.threads = config, thread_count()
        # Each thread takes whole blocks, since most of a block's operations are too small to share out.
        self.encoder = open_session(folder / ENCODER_FILE, 1)
        self.step_encoder = open_session(folder / STEP_ENCODER_FILE, 1)
        self.composer = open_session(folder / COMPOSER_FILE, self.threads)
        self.input_names = [each.name for each in self.composer.get_inputs()]
        self.output_names = [each.name.removeprefix(OUTPUT_PREFIX) for each in self.composer.get_outputs()]
        with np.load(folder / PROJECTION_FILE) as arrays:
            self.projection = arrays["centre"], arrays["axes"]

    def encode(self, role: str, ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        session = self.step_encoder if role == "step" else self.encoder

        def encode_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
            (means,) = session.run(None, {"input_ids": block.input_ids, "attention_mask": block.attention_mask})
            return block.segments, means * block.shares[:, None]

        vectors = np.zeros((len(lengths), len(self.projection[0])), np.float32)
        with ThreadPoolExecutor(self.threads) as pool:
            for segments, parts in pool.map(encode_block, blocks(ids, lengths, self.config, CPU_BLOCK_TOKENS)):
                np.add.at(vectors, segments, parts)
        return vectors

    def compose(self, table: Table) -> Outputs:
        arrays = self.composer.run(None, {name: table[name] for name in self.input_names})
        return dict(zip(self.output_names, arrays, strict=True))

    def title_projection(self) -> tuple[np.ndarray, np.ndarray]:
        return self.projection

    def version(self) -> object:
        return None


def open_exported(folder: Path) -> Analyzer:
    description = read_description(folder)
    check_contents(folder, description)
    config = SimpleNamespace(**description["config"])
    try:
        return Analyzer(config, Tokenizer.from_file(str(folder / TOKENIZER_FILE)), OnnxBackend(folder, config))
    except Exception as error:  # neither library's errors have a narrower class in common
        raise RecipeError(f"{folder} cannot be opened: {str(error).splitlines()[0]}") from None

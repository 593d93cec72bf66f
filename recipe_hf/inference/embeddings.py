"""What a collection keeps of each recipe, which is numbers only, and the cache that holds them between runs."""

import io
import logging
import os
import re
import time
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from ..files import atomic_write
from ..model.analyzer import Analyzer, Chunk
from ..model.verdicts import Verdicts, packaged_contents
from .loading import digest_of
from .requests import content_words, read_request

# --- Arrays kept between runs in a private folder, least recently used first out.

MAX_BYTES = 2 << 30
MAX_IDLE_SECONDS = 90 * 24 * 3600
CHECKSUM_BYTES = 4
OWN_FILE = re.compile(r"(?:\.partial-\w+-)?([0-9a-f]{64})\.npz")

Arrays = dict[str, np.ndarray]

logger = logging.getLogger(__name__)


def checksum_bytes(archive: bytes) -> bytes:
    """They follow the archive, whose own checksums leave out its names and its directory."""
    return zlib.crc32(archive).to_bytes(CHECKSUM_BYTES)


class ArrayCache:
    """A key is a SHA-256 digest of all that its arrays depend on, so an entry is right or absent."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = Path(folder or user_cache_path("recipe-hf", appauthor=False)) / "collections"
        self.is_writable = True

    def read(self, key: str) -> Arrays | None:
        path = self.folder / f"{key}.npz"
        try:
            content = path.read_bytes()
        except OSError:
            return None
        if not content[:-CHECKSUM_BYTES] or checksum_bytes(content[:-CHECKSUM_BYTES]) != content[-CHECKSUM_BYTES:]:
            return None
        with np.load(io.BytesIO(content)) as archive:
            arrays = dict(archive)
        with suppress(OSError):
            os.utime(path)
        return arrays

    def write(self, key: str, arrays: Arrays) -> None:
        if not self.is_writable:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write(self.folder / f"{key}.npz") as partial:
                partial.touch(mode=0o600)
                np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
                partial.write_bytes(archive.getvalue() + checksum_bytes(archive.getvalue()))
        except OSError as error:
            self.is_writable = False
            logger.warning("The embeddings cannot be kept for next time (%s). --cache_dir names another place.", error)

    def prune(self, in_use: Container[str]) -> None:
        """What is in use stays, even if it alone is over the limit."""
        entries = []
        for path in self.folder.glob("*.npz"):
            if own := OWN_FILE.fullmatch(path.name):
                with suppress(FileNotFoundError):  # another run is pruning too
                    status = path.stat()
                    entries.append((own[1] in in_use, status.st_mtime, status.st_size, path))
        total = 0
        for is_used, last_used, size, path in sorted(entries, reverse=True):
            total += size
            if not is_used and (total > MAX_BYTES or time.time() - last_used > MAX_IDLE_SECONDS):
                with suppress(OSError):
                    path.unlink()


# --- Matching a request's very words, which finds the rare names that an encoder blurs.

# What a word adds in a recipe's title, in its ingredient lines and in its steps.
TITLE_WEIGHT, LINE_WEIGHT, STEP_WEIGHT = 4.0, 1.5, 1.0
LENGTH_ALLOWANCE = 0.6  # BM25's b
ENDING = re.compile(r"(?<=\w{3})(?:ied|ing|ed|y|e)$")
DOUBLED_END = re.compile(r"(\w)\1$")


@lru_cache(maxsize=1 << 16)
def code_of(word: str) -> int:
    """The same for `grill`, `grilled` and `grilling`."""
    return zlib.crc32(DOUBLED_END.sub(r"\1", ENDING.sub("", word)).encode())


def codes_in(texts: Iterable[str]) -> list[int]:
    return list(map(code_of, content_words(" ".join(texts))))


def keyword_arrays(recipes: Sequence[Mapping[str, Any]]) -> Arrays:
    """The distinct words of each recipe, end to end."""
    codes: list[int] = []
    strengths, counts = [], []
    for recipe in recipes:
        title = Counter(codes_in([read_request(recipe["title"] or "").wanted]))
        lines, steps = Counter(codes_in(recipe["ingredients"])), Counter(codes_in(recipe["steps"]))
        distinct = dict.fromkeys([*title, *lines, *steps])
        codes += distinct
        strengths += [TITLE_WEIGHT * title[c] + LINE_WEIGHT * lines[c] + STEP_WEIGHT * steps[c] for c in distinct]
        counts.append(len(distinct))
    return {
        "word_codes": np.array(codes, np.uint32),
        "word_strengths": np.array(strengths, np.float32),
        "word_counts": np.array(counts, np.int64),
    }


class Keywords:
    def __init__(self, arrays: Arrays) -> None:
        self.count = len(arrays["word_counts"])
        order = np.argsort(arrays["word_codes"])
        self.rows = np.repeat(np.arange(self.count, dtype=np.int32), arrays["word_counts"])[order]
        self.codes, strengths = arrays["word_codes"][order], arrays["word_strengths"][order]
        lengths = np.bincount(self.rows, strengths, self.count)
        halfway = 1 + LENGTH_ALLOWANCE * (lengths / (lengths.mean() or 1) - 1)
        self.matches = strengths / (strengths + halfway.astype(np.float32)[self.rows])

    def places(self, text: str) -> list[slice]:
        codes = np.unique(np.array(codes_in([text]), np.uint32))
        return list(map(slice, self.codes.searchsorted(codes), self.codes.searchsorted(codes, "right"), strict=True))

    def coverage(self, text: str) -> np.ndarray:
        """(recipes,) from 0 to 1: BM25, as a share of the most that `text` could score."""
        scores, most = np.zeros(self.count, np.float32), 0.0
        for place in self.places(text):
            rarity = np.log((self.count + 1) / (place.stop - place.start + 0.5))
            scores[self.rows[place]] += rarity * self.matches[place]
            most += rarity
        return scores / np.float32(most or 1)


# --- What is kept of each recipe in a collection: numbers only.


@cache
def code_fingerprint() -> str:
    """Of the code that the arrays depend on, so that an upgrade needs no version number to be raised."""
    here = Path(__file__).parent
    return digest_of([*here.with_name("model").glob("*.*"), here / "requests.py", Path(__file__)])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """A row of zeros stays."""
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)).astype(np.float32)


def title_vectors(chunk: Chunk) -> np.ndarray:
    """(recipes, hidden): what the encoder makes of each title. Zeros where there is none."""
    vectors = chunk.table["title_vectors"]
    titles = np.zeros((len(chunk.recipes), chunk.table["line_vectors"].shape[1]), np.float32)
    titles[chunk.table["title_recipes"]] = vectors[chunk.table["title_segments"]]
    return unit_rows(titles)


def naming_texts(recipe: Mapping[str, Any]) -> list[str]:
    """Where a refused food is looked for."""
    return recipe["ingredients"] or [recipe["title"] or "", *recipe["steps"]]


def prediction_arrays(chunk: Chunk, analyzer: Analyzer) -> Arrays:
    predictions, config, contents = analyzer.decode(chunk), analyzer.config, packaged_contents()
    masks = (
        Verdicts(contents, recipe["ingredients"]).maybe | Verdicts(contents, naming_texts(recipe)).maybe
        for recipe in chunk.recipes
    )
    nutriments = [[each["nutriments"].get(name) for name in config.nutriment_names] for each in predictions]
    tags = [[name in each["tags"] for name in config.tag_names] for each in predictions]
    categories = [[name == each["category"] for name in config.category_names] for each in predictions]
    return {
        "predicted_nutriment": np.array(nutriments, float),
        "predicted_tag": np.array(tags, bool),
        "predicted_category": np.array(categories, bool),
        "may_hold": np.array([[mask & bit > 0 for bit in contents.bits.values()] for mask in masks], bool),
    }


def arrays_of(chunk: Chunk, analyzer: Analyzer) -> Arrays:
    return {
        "z_final": unit_rows(chunk.outputs["z_final"]),
        "titles": title_vectors(chunk),
        "decoded_titles": unit_rows(chunk.outputs["reconstruction"][:, : analyzer.config.summary_widths["title"]]),
        **prediction_arrays(chunk, analyzer),
        **keyword_arrays(chunk.recipes),
    }

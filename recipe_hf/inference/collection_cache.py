"""Arrays kept between runs in a private folder, least recently used first out."""

import io
import logging
import os
import re
import time
import zlib
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from ..files import whole_file

MOST_BYTES = 2 << 30
MOST_IDLE_SECONDS = 90 * 24 * 3600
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
            with whole_file(self.folder / f"{key}.npz") as partial:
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
            if not is_used and (total > MOST_BYTES or time.time() - last_used > MOST_IDLE_SECONDS):
                with suppress(OSError):
                    path.unlink()

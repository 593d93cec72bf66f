"""Arrays kept in memory-mapped Arrow files, so that a corpus need not fit in memory."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..files import whole_file
from .processes import on_main


def write_array(path: Path, array: np.ndarray) -> None:
    table = pa.table({"values": array.reshape(-1)}, metadata={"shape": json.dumps(array.shape)})
    with whole_file(path) as partial, pa.ipc.new_file(str(partial), table.schema) as writer:
        writer.write_batch(pa.record_batch([table["values"].chunk(0)], table.schema))


def map_array(path: Path) -> np.ndarray:
    file = pa.ipc.open_file(pa.memory_map(str(path)))
    return file.get_batch(0)["values"].to_numpy().reshape(json.loads(file.schema.metadata[b"shape"]))


def built_once(folder: Path, build: Callable[[], Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays in `folder`. The main process builds them, unless the run did so before it was broken off."""

    def write() -> None:
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            for name, array in build().items():
                write_array(partial / f"{name}.arrow", array)
            partial.rename(folder)

    on_main(write)
    return {path.stem: map_array(path) for path in folder.glob("*.arrow")}

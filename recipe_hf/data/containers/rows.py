"""What every container is given, and what it yields."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

from ...model import limits
from ...model.errors import RecipeError
from ..columns import Columns
from ..options import ReadOptions

Row = tuple[str, Mapping[Any, Any], str | None]  # its place, its cells by column, and any problem with its shape


class PlacedError(RecipeError):
    """Its message already names the file."""


@dataclass
class Context:
    options: ReadOptions
    columns: Columns
    pass_over: Callable[[str], None]  # told of each file, sheet or split that is not read
    is_among_others: bool = False  # the file lies in a folder or an archive, so it need not hold recipes
    archive_depth: int = 0
    archive_bytes: int = 0
    archive_files: int = 0


def as_text_stream(stream: IO[bytes], context: Context) -> IO[str]:
    encoding = context.options.encoding
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)


def lines_of(text: IO[str]) -> Iterator[str]:
    blanks = 0
    while line := text.readline(limits.ROW_CHARACTERS + 1):
        blanks = blanks + 1 if line.isspace() else 0
        if blanks > limits.BLANK_RUN or len(line) > limits.ROW_CHARACTERS:
            limits.check(blanks, limits.BLANK_RUN, "blank lines in a row")
            limits.check(len(line), limits.ROW_CHARACTERS, "characters in a line")
        yield line


def whole_text(stream: IO[bytes], context: Context, limit: int) -> str:
    text = as_text_stream(stream, context).read(limit + 1)
    limits.check(len(text), limit, "characters in a file of this kind")
    return text


def seekable(stream: IO[bytes]) -> IO[bytes]:
    """Zip, xlsx and Parquet are read from their end, which is slow or impossible in a stream being unpacked."""
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        return stream
    copy = io.BytesIO()
    while chunk := stream.read(1 << 20):
        copy.write(chunk)
        limits.check(copy.tell(), limits.UNPACKED_IN_MEMORY_BYTES, "bytes in a packed zip, xlsx or Parquet file")
    copy.seek(0)
    return copy

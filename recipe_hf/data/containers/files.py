"""One file, packed or not, handed to the container that its name calls for."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from ...model.errors import RecipeError
from .. import limits
from ..text import printable
from .delimited import delimited_rows
from .documents import page_rows, text_rows
from .json_files import json_lines_rows, json_rows
from .rows import Context, PlacedError, Row, seekable
from .tables import parquet_rows
from .workbook import workbook_rows

SUFFIXES = {
    "csv": "csv",
    "tsv": "tsv tab",
    "xlsx": "xlsx xlsm",
    "parquet": "parquet pq",
    "json": "json jsonld paprikarecipe",
    "jsonl": "jsonl ndjson",
    "html": "html htm",
    "text": "txt md markdown text",
    "zip": "zip paprikarecipes",
}
FORMAT_BY_SUFFIX = {f".{suffix}": name for name, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".paprikarecipe": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
ABOUT_THE_FOLDER = ("readme", "license", "licence", "changelog", "dataset_infos", "dataset-metadata")


def format_of(path: PurePath) -> str | None:
    suffix = path.suffix.lower()
    if suffix in UNPACKERS and suffix not in FORMAT_BY_SUFFIX:
        suffix = PurePath(path.stem).suffix.lower()
    return FORMAT_BY_SUFFIX.get(suffix)


def is_litter(part: str) -> bool:
    """What systems and office programs leave beside people's files."""
    return part.startswith((".", "~$", "__MACOSX")) and part != ".."


def belongs_to_page(folder: str, neighbours: Container[str]) -> bool:
    """A browser saves the scripts and frames of `soup.html` in `soup_files`."""
    page = folder.removesuffix("_files")
    return page != folder and any(page + suffix in neighbours for suffix in (".html", ".htm"))


def holds_recipes(path: PurePath) -> bool:
    """Whether a file in a folder or an archive is one to read."""
    return format_of(path) is not None and path.stem.lower() not in ABOUT_THE_FOLDER


def kind_of_file(path: PurePath) -> str:
    return path.name if format_of(path) or not path.suffix else f"{path.suffix.lower()} files"


def archive_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    context.archive_depth += 1
    limits.check(context.archive_depth, limits.ARCHIVE_DEPTH, "archives inside one another")
    with zipfile.ZipFile(seekable(stream)) as archive:
        members, names = [], set(archive.namelist())
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            path = PurePath(member.filename)
            if member.is_dir() or any(map(is_litter, path.parts)):
                continue
            if "_files" in member.filename and any(belongs_to_page(p.as_posix(), names) for p in path.parents):
                continue
            if holds_recipes(path):
                members.append(member)
            else:
                context.pass_over(kind_of_file(path))
        # zipfile unpacks no more than a member's stated size.
        context.archive_bytes += sum(member.file_size for member in members)
        context.archive_files += len(members)
        limits.check(context.archive_bytes, limits.ARCHIVE_BYTES, "bytes unpacked from an archive")
        limits.check(context.archive_files, limits.ARCHIVE_FILES, "files in an archive")
        for member in members:
            yield from file_rows(partial(archive.open, member), f"{name}/{member.filename}", context)
    context.archive_depth -= 1


CONTAINERS: dict[str | None, Callable[[IO[bytes], str, Context], Iterator[Row]]] = {
    "csv": delimited_rows,
    "tsv": partial(delimited_rows, usual="\t"),
    "xlsx": workbook_rows,
    "parquet": parquet_rows,
    "json": json_rows,
    "jsonl": json_lines_rows,
    "html": page_rows,
    "text": text_rows,
    "zip": archive_rows,
}


def file_rows(
    open_file: Callable[[], IO[bytes]], name: str, context: Context, input_format: str | None = None
) -> Iterator[Row]:
    """Whatever goes wrong on the way from bytes to rows is told with the file's name."""
    path = PurePath(name)
    try:
        with open_file() as stream:
            unpack = UNPACKERS.get(path.suffix.lower())
            yield from CONTAINERS[input_format or format_of(path)](unpack(stream) if unpack else stream, name, context)
        return
    except PlacedError as error:
        message = str(error)
    except RecipeError as error:
        message = f"{name}: {error}"
    except UnicodeError as error:
        near = error.object[max(0, error.start - 20) : error.end + 10] if isinstance(error, UnicodeDecodeError) else b""
        message = (
            f"{name}: is not {context.options.encoding.upper()} text, near {str(near)[1:]}. Give --encoding: "
            "Excel on Windows saves CSV as cp1252, and Unicode text as utf-16."
        )
    except MemoryError:
        message = f"{name}: has a row that does not fit in memory."
    except RecursionError:
        message = f"{name}: is nested too deeply."
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        message = f"{name}: cannot be read ({getattr(error, 'strerror', None) or error})."
    raise PlacedError(printable(message))

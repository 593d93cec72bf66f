"""One file, packed or not, handed to the container that its name calls for."""

import bz2
import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from ...model import limits
from ...model.errors import RecipeError
from ...model.records import field_named
from ..text import printable
from .delimited import delimited_rows
from .documents import page_rows, text_rows
from .json_files import json_lines_rows, json_rows
from .long_tables import whole_recipes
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
MODEL_WEIGHTS = (".safetensors", ".onnx")
UNFINISHED_RUN = "unfinished-run"
# A file that has one of these sets of columns, and no ingredients, was written by one of our commands.
RESULT_MARKS = (
    {"basis", "warnings", "category_probability"},
    {"basis", "warnings", "intervals"},
    {"row", "score"},
    {"stated", "predicted", "reason"},
)
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
OUR_OUTPUT = "results, not recipes"
REPORT_TITLE = b"<title>Recipe model report</title>"


def format_of(path: PurePath) -> str | None:
    suffix = path.suffix.lower()
    if suffix in UNPACKERS and suffix not in FORMAT_BY_SUFFIX:
        suffix = PurePath(path.stem).suffix.lower()
    return FORMAT_BY_SUFFIX.get(suffix)


def is_litter(part: str) -> bool:
    """What systems and office programs leave beside people's files."""
    return part.startswith((".", "~$", "__MACOSX")) and part != ".."


def why_not_entered(folder: str, neighbours: Collection[str], files: Collection[str]) -> str | None:
    """Why the folder that holds `files`, and lies beside the files `neighbours`, has none of the user's recipes."""
    if folder.endswith("_files") and any(folder[:-6] + suffix in neighbours for suffix in (".html", ".htm")):
        return "parts of saved pages"  # a browser saves the scripts and frames of `soup.html` in `soup_files`
    if folder == "assets" and sum(name.endswith(".json") for name in neighbours) == 1:
        return "assets of recipes"  # as Mealie exports them
    if folder == UNFINISHED_RUN or ("config.json" in files and any(name.endswith(MODEL_WEIGHTS) for name in files)):
        return f"{folder} (a model)"
    return None


def is_our_output(open_file: Callable[[], IO[bytes]], path: PurePath) -> bool:
    """Predictions have titles and nutriments, and would pass for labelled recipes."""
    if path.suffix.lower() not in (".csv", ".jsonl", ".ndjson", ".json", ".html"):
        return False
    try:
        with open_file() as stream:
            if path.suffix.lower() == ".html":
                return REPORT_TITLE in stream.read(2_000)
            line = stream.readline(limits.RECIPE_CHARACTERS).decode("utf-8-sig")
        names = set(json.loads(line) if line.startswith("{") else re.split(r'[,;\t"\r\n]', line))
    except (ValueError, *READ_ERRORS):
        return False  # reading will tell what is wrong with it
    if "recipes" in names and line.startswith('{"group"'):  # a group of duplicates
        names = set(re.findall(r'"(\w+)":', line))
    has_marks = any(marks <= names for marks in RESULT_MARKS)
    return has_marks and not any(field_named(name) in ("ingredients", "steps") for name in names)


def holds_recipes(path: PurePath) -> bool:
    """Whether a file in a folder or an archive is one to read."""
    return format_of(path) is not None and path.stem.lower() not in ABOUT_THE_FOLDER


def kind_of_file(path: PurePath) -> str:
    return path.name if format_of(path) or not path.suffix else f"{path.suffix.lower()} files"


def archive_rows(stream: IO[bytes], name: str, context: Context) -> Iterator[Row]:
    context.archive_depth += 1
    limits.check(context.archive_depth, limits.ARCHIVE_DEPTH, "archives inside one another")
    with zipfile.ZipFile(seekable(stream)) as archive:
        paths = {member: PurePath(member.filename) for member in archive.infolist() if not member.is_dir()}
        files: defaultdict[PurePath, set[str]] = defaultdict(set)
        for path in paths.values():
            files[path.parent].update([] if is_litter(path.name) else [path.name])
        folders = {folder for parent in list(files) for folder in (parent, *parent.parents)}
        reasons = {folder: why_not_entered(folder.name, files[folder.parent], files[folder]) for folder in folders}
        members = []
        for member, path in sorted(paths.items(), key=lambda item: item[0].filename):
            if any(map(is_litter, path.parts)):
                continue
            if reason := next(filter(None, map(reasons.get, path.parents)), None):
                context.pass_over(reason)
            elif holds_recipes(path):
                members.append(member)
            else:
                context.pass_over(kind_of_file(path))
        # zipfile unpacks no more than a member's stated size.
        context.archive_bytes += sum(member.file_size for member in members)
        context.archive_files += len(members)
        limits.check(context.archive_bytes, limits.ARCHIVE_BYTES, "bytes unpacked from an archive")
        limits.check(context.archive_files, limits.ARCHIVE_FILES, "files in an archive")
        for member in members:
            if is_our_output(partial(archive.open, member), paths[member]):
                context.pass_over(f"{name}/{member.filename} ({OUR_OUTPUT})")
            else:
                yield from file_rows(partial(archive.open, member), f"{name}/{member.filename}", context, None, True)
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
    open_file: Callable[[], IO[bytes]],
    name: str,
    context: Context,
    input_format: str | None = None,
    is_among_others: bool = False,
) -> Iterator[Row]:
    """Whatever goes wrong on the way from bytes to rows is told with the file's name."""
    path, context.is_among_others = PurePath(name), is_among_others
    try:
        with open_file() as stream:
            unpack = UNPACKERS.get(path.suffix.lower())
            kind = input_format or format_of(path)
            rows = CONTAINERS[kind](unpack(stream) if unpack else stream, name, context)
            yield from rows if kind == "zip" else whole_recipes(rows, context.columns, kind in ("csv", "tsv", "xlsx"))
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
    except READ_ERRORS as error:
        message = f"{name}: cannot be read ({getattr(error, 'strerror', None) or error})."
    raise PlacedError(printable(message))

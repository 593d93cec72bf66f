"""Whatever a user hands us, packed or not, checked at once and ready to yield rows."""

import bz2
import gzip
import json
import lzma
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from ..model.records import (
    MAX_ARCHIVE_BYTES,
    MAX_ARCHIVE_DEPTH,
    MAX_ARCHIVE_FILES,
    MAX_RECIPE_CHARACTERS,
    HubError,
    RecipeError,
    check_limit,
    explaining_hub_errors,
    field_named,
    hub_fault,
)
from .documents import json_lines_rows, json_rows, page_rows, pasted_row, recipes_in, text_rows
from .long_tables import whole_recipes
from .options import FORMATS, ReadOptions, printable, quoted
from .tables import (
    Context,
    PlacedError,
    Row,
    dataset_rows,
    delimited_rows,
    frame_rows,
    parquet_rows,
    seekable,
    workbook_rows,
)

# --- One file, packed or not, handed to the container that its name calls for.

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
            line = stream.readline(MAX_RECIPE_CHARACTERS).decode("utf-8-sig")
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
    check_limit(context.archive_depth, MAX_ARCHIVE_DEPTH, "archives inside one another")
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
        check_limit(context.archive_bytes, MAX_ARCHIVE_BYTES, "bytes unpacked from an archive")
        check_limit(context.archive_files, MAX_ARCHIVE_FILES, "files in an archive")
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


# --- Files, folders, Hub data sets and objects.

HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*")
SAVED_DATASET_MARKS = ({"dataset_dict.json"}, {"state.json", "dataset_info.json"})


class Source(NamedTuple):
    name: str
    rows: Callable[[Context], Iterator[Row]]
    files: Sequence[Path] = ()


def is_dataset(value: Any) -> bool:
    return hasattr(value, "with_format")


def is_frame(value: Any) -> bool:
    return hasattr(value, "itertuples")


def is_recipe(value: Any) -> bool:
    """A string of one line names a file."""
    return "\n" in value if isinstance(value, str) else isinstance(value, Mapping) and not is_dataset(value)


def object_rows(items: list[tuple[int, Any]], context: Context) -> Iterator[Row]:
    for number, item in items:
        place = f"recipe {number}"
        if isinstance(item, str):
            yield pasted_row(item, place)
        else:
            yield from list(recipes_in(item if isinstance(item, dict) else dict(item), place)) or [(place, item, None)]


def table_source(name: str, rows: Callable[[Context], Iterator[Row]], files: Sequence[Path] = ()) -> Source:
    return Source(name, lambda context: whole_recipes(rows(context), context.columns), files)


def passed_over(name: str, what: Iterable[str]) -> Source:
    def no_rows(context: Context) -> Iterator[Row]:
        for kind in what:
            context.pass_over(kind)
        return iter(())

    return Source(name, no_rows)


def file_source(path: Path, input_format: str | None = None, is_among_others: bool = False) -> Source:
    def open_file() -> IO[bytes]:
        return path.open("rb")

    if path.is_file() and is_our_output(open_file, path):
        return passed_over(str(path), [f"{path} ({OUR_OUTPUT})"])
    rows = partial(file_rows, open_file, str(path), input_format=input_format, is_among_others=is_among_others)
    return Source(str(path), rows, [path])


def check_access(name: str, revision: str | None, token: str | None) -> None:
    """Asks again, since `datasets` drops the Hub's reason for a refusal."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    with suppress(errors.EntryNotFoundError), explaining_hub_errors(name, "data set"):
        get_hf_file_metadata(
            hf_hub_url(name, "README.md", repo_type="dataset", revision=revision), token=token, timeout=10
        )


def loaded(name: str, loader: str, failure: str, /, **options: Any) -> Callable[[Context], Iterator[Row]]:
    import datasets

    try:
        return partial(dataset_rows, getattr(datasets, loader)(name, **options), name)
    except Exception as error:  # the network, the Hub and each file format have errors of their own
        if isinstance(error, datasets.exceptions.DatasetNotFoundError):
            check_access(name, options.get("revision"), options.get("token"))
        if isinstance(error, ConnectionError):
            raise HubError(f"{name} is not on this machine, and the Hub cannot be reached. {error}") from None
        if fault := hub_fault(name, error, "data set"):
            raise HubError(fault) from None
        cause = " ".join(str(error).strip().partition("\nExample of usage")[0].splitlines()[:2])
        if cause.startswith("Config name is missing"):
            cause += ". Give --dataset_config_name"
        raise RecipeError(printable(f"{name} {failure} ({cause})")) from None


def folder_sources(folder: Path) -> Iterator[Source]:
    others: dict[str, None] = {}
    neighbours: dict[Path, list[str]] = {}
    for parent, subfolders, all_names in os.walk(folder):
        here, names = Path(parent), sorted(name for name in all_names if not is_litter(name))
        if any(marks <= set(names) for marks in SAVED_DATASET_MARKS):
            rows = loaded(parent, "load_from_disk", "cannot be read as a saved data set")
            yield table_source(parent, rows, [path for path in here.rglob("*") if path.is_file()])
            subfolders.clear()
        elif reason := why_not_entered(here.name, neighbours.get(here.parent, ()), names):
            others[reason] = None
            subfolders.clear()
        else:
            neighbours[here] = names
            subfolders[:] = sorted(name for name in subfolders if not is_litter(name))
            for path in (here / name for name in names):
                if holds_recipes(path):
                    yield file_source(path, is_among_others=True)
                else:
                    others[kind_of_file(path)] = None
    yield passed_over(str(folder), others)


def named_sources(name: str | os.PathLike[str], options: ReadOptions) -> list[Source]:
    path = Path("/dev/stdin" if name == "-" else os.path.expanduser(name))
    shown = printable(os.fspath(name))
    if name and os.path.isdir(path):
        sources = list(folder_sources(path))
        if not any(source.files for source in sources):
            raise RecipeError(f"{shown} holds no file of recipes of a kind that we read: {', '.join(FORMATS)}.")
        return sources
    if name and os.path.exists(path):
        if not (options.input_format or format_of(path)):
            raise RecipeError(
                f"{shown}: its name does not tell a format that we read. "
                f"Save it as one of {', '.join(FORMATS)}; or if it is one, say which with --input_format."
            )
        return [file_source(path, options.input_format)]
    on_hub = HUB_NAME.fullmatch(name) if isinstance(name, str) else None
    if on_hub and not (format_of(path) or path.suffix in UNPACKERS or os.path.exists(on_hub[1])):
        failure = "is no file or folder, and cannot be loaded as a data set from the Hub"
        hub = {
            "name": options.dataset_config_name,
            "revision": options.dataset_revision,
            "token": options.dataset_token,
        }
        given = {key: value for key, value in hub.items() if value}
        return [table_source(shown, loaded(shown, "load_dataset", failure, **given))]
    if shown.startswith(("http://", "https://")):
        raise RecipeError(f"{shown} is a web address, and we fetch nothing. Save the page, and give that file.")
    raise RecipeError(f"{shown} does not exist.")


def open_sources(sources: Any, options: ReadOptions) -> list[Source]:
    is_one = isinstance(sources, str | bytes | Mapping) or is_dataset(sources) or is_frame(sources)
    items = list(sources) if isinstance(sources, Iterable) and not is_one else [sources]
    among_recipes = any(map(is_recipe, items))

    def in_memory(numbered: tuple[int, Any]) -> bool:
        item = numbered[1]
        if among_recipes and isinstance(item, str):  # there, `Tomato soup` is a recipe and not a missing file
            return is_recipe(item) or not (format_of(Path(item)) or os.path.exists(item))
        return is_recipe(item)

    opened = []
    for are_recipes, group in groupby(enumerate(items, 1), in_memory):
        if are_recipes:
            opened.append(table_source("the recipes", partial(object_rows, list(group))))
            continue
        for number, item in group:
            if isinstance(item, str | os.PathLike):
                opened += named_sources(item, options)
            elif is_dataset(item):
                opened.append(table_source("the Dataset", partial(dataset_rows, item, "the Dataset")))
            elif is_frame(item):
                opened.append(table_source("the DataFrame", partial(frame_rows, item, "the DataFrame")))
            else:
                raise RecipeError(
                    f"item {number} is {quoted(item)}. Give a path, a dict, text, a DataFrame or a Dataset."
                )
    return opened

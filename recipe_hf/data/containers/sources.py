"""Whatever a user hands us, checked at once and ready to yield rows."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...model.errors import HubError, RecipeError, explaining_hub_errors, hub_fault
from ..options import FORMATS, ReadOptions
from ..text import printable, quoted
from .documents import pasted_row
from .files import (
    OUR_OUTPUT,
    UNPACKERS,
    file_rows,
    format_of,
    holds_recipes,
    is_litter,
    is_our_output,
    kind_of_file,
    why_not_entered,
)
from .json_files import recipes_in
from .long_tables import whole_recipes
from .rows import Context, Row
from .tables import dataset_rows, frame_rows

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
        get_hf_file_metadata(hf_hub_url(name, "README.md", repo_type="dataset", revision=revision), token=token)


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

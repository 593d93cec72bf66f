"""What a user may say about their files, and their words in our messages. Every default suits a clean file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ..model.records import Basis, Recipe, RecipeError, key_of

# --- Users' text in our messages.


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value[:200] if isinstance(value, str | list) else value)
    return printable(text if len(text) <= 60 else f"{text[:57]}...")


# --- The options.

# A file may give nutriments for the whole recipe. A record never does: they are divided by its servings.
StatedBasis = Literal["per_serving", "per_100g", "per_recipe"]
BASES: tuple[StatedBasis, ...] = get_args(StatedBasis)
DECIMAL_MARKS = (".", ",")
FORMATS = ("csv", "tsv", "xlsx", "parquet", "json", "jsonl", "html", "text", "zip")


TARGET_KINDS = ("category", "number", "tags")
RESERVED_NAMES = (*Recipe.__annotations__, "number", "reconstruction", "grounding", "source", "neighbour")
PAIR = re.compile(r"([^=]*)=([^=,]+)(?:,|$)")  # a column's name may hold commas
PAIR_EXAMPLES = {
    "columns": "Dish=title,What you need=ingredients",
    "targets": "cuisine=category,rating=number,equipment=tags",
    "target_weights": "cuisine=3,rating=0.5",
}


def read_pairs(flag: str, given: Mapping[str, Any] | Iterable[str] | str | None) -> dict[str, Any]:
    """A program may give a mapping or one string, where the command line gives a list."""
    if isinstance(given, Mapping):
        return dict(given)
    pairs: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given or ():
        if PAIR.sub("", text).strip():
            raise RecipeError(f"--{flag} is {text!r}. Write it as '{PAIR_EXAMPLES[flag]}'.")
        pairs |= {column.strip(): name.strip() for column, name in PAIR.findall(text)}
    return pairs


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # column name -> field, nutriment or "ignore"
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal_mark: str | None = None
    list_separator: str | None = None
    basis: StatedBasis | None = None
    sheet: str | None = None
    split: str | None = None
    input_format: str | None = None
    dataset_config_name: str | None = None
    dataset_revision: str | None = None
    dataset_token: str | None = field(default=None, repr=False)
    targets: Mapping[str, str] = field(default_factory=dict)  # column name -> category, number or tags

    @property
    def record_basis(self) -> Basis | None:
        """The basis of the records that come of `basis`."""
        return "per_serving" if self.basis == "per_recipe" else self.basis

    def __post_init__(self) -> None:
        for name in ("columns", "targets"):
            object.__setattr__(self, name, read_pairs(name, getattr(self, name)))
        for name, kind in self.targets.items():
            if kind not in TARGET_KINDS:
                raise RecipeError(
                    f"--targets: {quoted(name)} is {quoted(kind)}. Give one of: {', '.join(TARGET_KINDS)}."
                )
            if not key_of(name) or key_of(name) in RESERVED_NAMES:
                raise RecipeError(
                    f"--targets: the model has its own use for the name {quoted(name)}. Rename the column."
                )
        for name, choices in (("decimal_mark", DECIMAL_MARKS), ("basis", BASES), ("input_format", FORMATS)):
            if getattr(self, name) not in (None, *choices):
                raise RecipeError(f"--{name} is {getattr(self, name)!r}. Give one of: {' '.join(choices)}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise RecipeError(f"--delimiter is {self.delimiter!r}. Give one character, such as ';', or `tab`.")
        try:
            "text".encode(self.encoding)
        except LookupError:
            raise RecipeError(f"--encoding {self.encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None

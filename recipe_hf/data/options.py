"""What a user may say about their files. Every default suits a clean file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from ..model.errors import RecipeError
from ..model.records import Basis

# A file may give nutriments for the whole recipe. A record never does: they are divided by its servings.
StatedBasis = Literal["per_serving", "per_100g", "per_recipe"]
BASES: tuple[StatedBasis, ...] = get_args(StatedBasis)
DECIMAL_MARKS = (".", ",")
FORMATS = ("csv", "tsv", "xlsx", "parquet", "json", "jsonl", "html", "text", "zip")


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

    @property
    def record_basis(self) -> Basis | None:
        """The basis of the records that come of `basis`."""
        return "per_serving" if self.basis == "per_recipe" else self.basis

    def __post_init__(self) -> None:
        for name, choices in (("decimal_mark", DECIMAL_MARKS), ("basis", BASES), ("input_format", FORMATS)):
            if getattr(self, name) not in (None, *choices):
                raise RecipeError(f"--{name} is {getattr(self, name)!r}. Give one of: {' '.join(choices)}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise RecipeError(f"--delimiter is {self.delimiter!r}. Give one character, such as ';', or `tab`.")
        try:
            "text".encode(self.encoding)
        except LookupError:
            raise RecipeError(f"--encoding {self.encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None

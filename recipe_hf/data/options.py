"""What a user may say about their files. Every default suits a clean file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..model.records import Basis


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # column name -> field
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal_mark: str | None = None
    list_separator: str | None = None
    basis: Basis | None = None
    sheet: str | None = None
    split: str | None = None
    input_format: str | None = None

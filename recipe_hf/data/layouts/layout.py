"""A layout says only where its rows depart from the usual column names and values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...model.records import Basis


class Rule(NamedTuple):
    """A field is `combine` of these columns' cells. The first column must be there; the others may be absent."""

    columns: tuple[Any, ...]
    combine: Callable[..., Any] | None = None


class Doubtful(NamedTuple):
    """A value whose row belongs among the problems in the summary."""

    value: Any
    doubt: str


@dataclass(frozen=True)
class Layout:
    """Columns are named as `key_of` spells them. A row has this layout if it has every column of `signature`."""

    name: str
    signature: tuple[str, ...] = ()
    rules: Mapping[str, Rule] = field(default_factory=dict)
    basis: Basis | None = None
    remark: str = ""


def unknown_if_empty(value: Any) -> Any:
    """An app writes an empty list, or zero, for whatever its user has not filled in."""
    return value or None

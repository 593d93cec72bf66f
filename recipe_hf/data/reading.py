"""Any source of recipes as a stream of records."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..model.errors import RecipeError
from ..model.records import Basis, Recipe
from .options import ReadOptions

__all__ = ["ReadOptions", "RecipeReader", "read_recipes"]


class RecipeReader:
    def __init__(self, sources: Any, options: ReadOptions | None = None, *, labels: bool = True) -> None:
        self.sources = [sources] if isinstance(sources, str | Path | dict) else list(sources)
        self.files = [Path(source) for source in self.sources if isinstance(source, str | Path)]
        for path in self.files:
            if not path.exists():
                raise RecipeError(f"{path} does not exist.")
        self.labels = labels
        self.place = ""
        self.basis: Basis | None = None
        self.count = 0

    def rows(self) -> Iterator[dict[str, Any]]:
        for source in self.sources:
            if isinstance(source, dict):
                self.place = f"item {self.count + 1}"
                yield source
                continue
            with (gzip.open if str(source).endswith(".gz") else open)(source, "rt", encoding="utf-8-sig") as lines:
                for number, line in enumerate(lines, 1):
                    self.place = f"{source}, line {number}"
                    yield json.loads(line)

    def __iter__(self) -> Iterator[Recipe]:
        for row in self.rows():
            self.count += 1
            labels = row if self.labels else {}
            nutriments = {name: value for name, value in (labels.get("nutriments") or {}).items() if value is not None}
            if nutriments:
                self.basis = row.get("basis") or "per_serving"
            yield Recipe(
                id=row.get("id"),
                title=row.get("title"),
                ingredients=row.get("ingredients") or [],
                steps=row.get("steps") or [],
                servings=row.get("servings"),
                nutriments=nutriments or None,
                basis=self.basis if nutriments else None,
                tags=labels.get("tags"),
                category=labels.get("category"),
            )

    def summary(self) -> str:
        return f"Read {self.count:,} recipes."


def read_recipes(sources: Any, options: ReadOptions | None = None) -> list[Recipe]:
    return list(RecipeReader(sources, options))

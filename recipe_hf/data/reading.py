"""Any source of recipes as a stream of records."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..model.records import TEXT_FIELDS, Basis, Recipe, RecipeError
from .columns import CACHED_PLANS, Columns, Plan, no_text_column
from .findings import BASIS_WORDS, Findings, listed
from .mapping import RecipeMapper
from .options import ReadOptions, printable, quoted
from .sources import Source, open_sources
from .tables import Context
from .values import Numbers

__all__ = ["ReadOptions", "RecipeReader", "read_recipes"]

ROWS_TO_FIND_TEXT = 100
ROWS_TO_FIND_DECIMAL_MARK = 10_000


class RecipeReader:
    """Yields one record for each row of `sources`, in order and in constant memory.

    `sources` are paths, Hub data set names, dicts, pasted texts, DataFrames or Datasets: one, or a list.
    With `labels=False` no label is parsed, so that a bad one cannot stop a prediction.
    """

    def __init__(self, sources: Any, options: ReadOptions | None = None, *, labels: bool = True) -> None:
        self.options = options or ReadOptions()
        self.labels = labels
        self.columns = Columns(self.options, labels)
        self.sources = open_sources(sources, self.options)
        self.files: list[Path] = [path for source in self.sources for path in source.files]
        self.findings = Findings()
        self.plans: dict[tuple[Any, ...], Plan] = {}
        self.basis_place = ""

    @property
    def place(self) -> str:
        """Where the recipe yielded last came from."""
        return printable(self.findings.place)

    @property
    def problems(self) -> list[str]:
        """What was doubtful about the recipe yielded last."""
        return self.findings.row_problems

    @property
    def basis(self) -> Basis | None:
        return self.findings.basis

    def summary(self) -> str:
        return self.findings.summary(self.labels)

    def __iter__(self) -> Iterator[Recipe]:
        self.findings, self.plans = Findings(), {}
        mapper = RecipeMapper(self.options, self.labels, self.findings)
        for source in self.sources:
            mapper.numbers = Numbers(self.options.decimal_mark, partial(self.nutriment_cells, source))
            yield from self.read(source, mapper)
        if (self.files or self.findings.not_read) and not self.findings.recipes:
            names = ", ".join(source.name for source in self.sources[:5])
            not_read = f" Not read: {listed(self.findings.not_read)}." if self.findings.not_read else ""
            raise RecipeError(printable(f"found no recipes in {names}.{not_read}"))
        if self.findings.recipes and self.columns.unseen:
            raise RecipeError(f"--columns names {quoted(next(iter(self.columns.unseen.values())))}, which no row has.")

    def read(self, source: Source, mapper: RecipeMapper) -> Iterator[Recipe]:
        findings = self.findings
        count, found_text, strangers = 0, False, dict[Any, None]()
        for place, row, problem in source.rows(Context(self.options, self.columns, findings.pass_over)):
            findings.place, findings.row_problems = place, []
            if problem:
                findings.report(problem)
            try:
                plan = self.plans.get(tuple(row)) or self.new_plan(row)
                recipe = mapper.recipe(row, plan)
                if recipe["basis"] and recipe["basis"] != findings.basis:
                    self.set_basis(recipe["basis"])
            except RecipeError as error:
                raise RecipeError(printable(f"{place}: {error}")) from None
            count += 1
            if not found_text:
                found_text = any(name in plan.rules for name in TEXT_FIELDS)
                strangers |= dict.fromkeys(row if plan.ignored else ())
                if strangers and not found_text and count >= ROWS_TO_FIND_TEXT:
                    break
            findings.add_recipe(recipe, plan)
            yield recipe
        if strangers and not found_text:
            raise RecipeError(printable(f"{source.name}: {no_text_column(strangers)}"))
        if count:
            findings.add_source(source.name, count)
        elif source.files:
            findings.pass_over(f"{source.name} (no recipes)")

    def new_plan(self, row: Mapping[Any, Any]) -> Plan:
        if len(self.plans) >= CACHED_PLANS:
            self.plans.clear()
        plan = self.plans[tuple(row)] = self.columns.plan(tuple(row))
        self.findings.add_plan(plan)
        return plan

    def set_basis(self, basis: Basis) -> None:
        if self.findings.basis:
            raise RecipeError(
                f"nutriments are {BASIS_WORDS[basis]}, but {BASIS_WORDS[self.findings.basis]} in {self.basis_place}. "
                "One model has one basis: read these apart, or give --basis for files that do not state theirs."
            )
        self.findings.basis, self.basis_place = basis, self.findings.place

    def nutriment_cells(self, source: Source) -> Iterator[str]:
        """A second look at `source`, to see how it writes decimals. A pipe allows none."""
        if not all(path.is_file() for path in source.files):
            return
        rows = source.rows(Context(self.options, self.columns, lambda _: None))
        for _, row, _ in islice(rows, ROWS_TO_FIND_DECIMAL_MARK):
            plan = self.columns.plan(tuple(row))
            numbers = [column for name, column in plan.targets.items() if self.options.targets[name] == "number"]
            nested = plan.rules["nutriments"].columns if "nutriments" in plan.rules else ()
            for column in (*plan.nutriments, *nested, *numbers):
                cell = row.get(column)
                values = cell.values() if isinstance(cell, Mapping) else [cell]
                yield from (value for value in values if isinstance(value, str))


def read_recipes(sources: Any, options: ReadOptions | None = None) -> list[Recipe]:
    return list(RecipeReader(sources, options))

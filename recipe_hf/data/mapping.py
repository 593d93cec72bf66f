"""One row, under its plan, as a record."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from ..model import limits
from ..model.cells import as_text, as_title, is_unknown, plain
from ..model.errors import RecipeError
from ..model.lists import Splitter, read_list, split_ingredients, split_outside_brackets, split_steps, split_tags
from ..model.records import Basis, Recipe
from ..model.servings import is_date, servings_in
from .columns import Plan
from .findings import Findings
from .items import Items, read_items
from .labels import NutrimentsOfRow, already_clean, read_basis
from .layouts.layout import Doubtful
from .numbers import Numbers
from .options import ReadOptions, StatedBasis
from .text import quoted

LARGEST_EXACT_FLOAT = 2**53


def read_id(value: Any) -> str | int | None:
    if type(value) is int:
        return value
    value = plain(value)
    if isinstance(value, float) and value.is_integer() and abs(value) <= LARGEST_EXACT_FLOAT:
        return int(value)  # a table with one id missing holds the rest as floats
    if isinstance(value, Mapping) and len(value) == 1:
        value = next(iter(value.values()))  # MongoDB's {"$oid": ...}
    if value is None or type(value) is int:
        return value
    return (value.strip() if isinstance(value, str) and value.isprintable() else as_text(value)) or None


class RecipeMapper:
    def __init__(self, options: ReadOptions, labels: bool, findings: Findings) -> None:
        self.options = options
        self.findings = findings
        self.report = findings.report
        self.labels = labels
        self.numbers = Numbers(options.decimal_mark)
        self.plan: Plan  # of the row being read
        self.category_spellings: dict[str, str] = {}
        self.readers: dict[str, Callable[[Any], Any]] = {
            "id": read_id,
            "title": as_title,
            "ingredients": self.ingredients,
            "steps": self.steps,
            "servings": self.servings,
            "nutriments": lambda value: value,
            "basis": read_basis,
            "tags": self.tags,
            "category": self.category,
        }

    def recipe(self, row: Mapping[Any, Any], plan: Plan) -> Recipe:
        self.plan = plan
        fields: dict[str, Any] = {}
        for name, (columns, combine) in plan.rules.items():
            read = self.readers[name]
            try:
                if combine:
                    fields[name] = read(self.undoubted(combine(*(plain(row.get(column)) for column in columns))))
                elif len(columns) == 1:
                    value = row[columns[0]]
                    fields[name] = None if value is None else read(value)
                elif name == "servings":
                    fields[name] = self.servings(*(row[column] for column in columns))
                else:
                    lists = [items for column in columns if (items := read(row[column])) is not None]
                    fields[name] = read([item for items in lists for item in items]) if lists else None
            except RecipeError as error:
                raise RecipeError(f"column {quoted(columns[0])}: {error}") from None
        nutriments, basis = self.nutriments(row, plan, fields) if self.labels else (None, None)
        recipe: Recipe = {
            "id": fields.get("id"),
            "title": fields.get("title"),
            "ingredients": fields.get("ingredients") or [],
            "steps": fields.get("steps") or [],
            "servings": fields.get("servings"),
            "nutriments": nutriments,
            "basis": basis,
            "tags": fields.get("tags"),
            "category": fields.get("category"),
        }
        check_size(recipe)
        return recipe

    def undoubted(self, value: Any) -> Any:
        if isinstance(value, Doubtful):
            self.report(value.doubt, "")
            return value.value
        return value

    def items(self, value: Any, split: Splitter, items: Items) -> list[str] | None:
        separator = self.options.list_separator
        return read_list(value, (lambda text: text.split(separator)) if separator else split, items.lines)

    def ingredients(self, value: Any) -> list[str] | None:
        lines = self.items(value, self.split_ingredients, items := Items())
        if items.left_out:
            self.report("an ingredient has a part that was not read", ", ".join(map(quoted, islice(items.left_out, 5))))
        return lines

    def steps(self, value: Any) -> list[str] | None:
        steps = self.items(value, split_steps, items := Items(are_steps=True))
        if items.left_out:
            self.findings.ignore(self.plan, (f"steps.{name}" for name in items.left_out))
        return steps

    def split_ingredients(self, text: str) -> list[str]:
        lines = split_ingredients(text)
        if ";" not in text and "|" not in text and len(split_outside_brackets(text, ",")) > 1:
            self.report("ingredients on one line were told apart by their commas (see --list_separator)", quoted(text))
        return lines

    def servings(self, *cells: Any) -> float | None:
        if type(cells[0]) is int and 0 < cells[0] < 1000:
            return float(cells[0])
        if servings := servings_in(cells, Items().lines):
            return servings
        stated = [cell for cell in map(plain, cells) if not is_unknown(cell) and cell != []]
        if dates := list(filter(is_date, stated)):
            self.report("a spreadsheet turned the servings into a date, so they are unknown", str(dates[0]))
        elif stated:
            self.report("the yield is no number of servings, so they are unknown", quoted(stated[0]))
        return None

    def tags(self, value: Any) -> list[str] | None:
        tags = self.items(as_text(value) if isinstance(value, int | float) else value, split_tags, Items())
        return tags and list(dict.fromkeys(" ".join(tag.lower().split()) for tag in tags))

    def category(self, value: Any) -> str | None:
        if type(value) is str and value in self.category_spellings:
            return self.category_spellings[value]
        names = read_items(as_text(value) if isinstance(value, int | float) else value, lambda text: [text])
        if not names:
            return None
        if len(names) > 1:
            self.report("several categories, of which the first was kept", quoted(names))
        name = " ".join(names[0].split())
        return self.category_spellings.setdefault(name.casefold(), name)

    def nutriments(
        self, row: Mapping[Any, Any], plan: Plan, fields: dict[str, Any]
    ) -> tuple[dict[str, float] | None, Basis | None]:
        nested = fields.get("nutriments")
        given = self.basis_of_row(fields.get("basis"), plan)
        amounts = None if plan.nutriments else {} if nested is None else already_clean(nested)
        bases = {fields.get("basis"), plan.basis, plan.layout.basis, self.options.basis}
        if amounts is None or "per_recipe" in bases:
            found = NutrimentsOfRow(self.numbers, self.report)
            column = None
            try:
                if nested is not None:
                    column = plan.rules["nutriments"].columns[0]
                    found.add_all(nested, str(column).lower() == "nutriments", plan.basis)
                    self.findings.ignore(plan, (f"{column}.{name}" for name in found.ignored))
                for column, nutriment in plan.nutriments.items():
                    found.add(nutriment, row[column])
            except RecipeError as error:
                raise RecipeError(f"column {quoted(column)}: {error}") from None
            amounts, stated = found.on_one_basis(given, fields.get("servings"))
            bases |= stated
        if not amounts:
            return None, None
        if "per_100g" in bases and bases - {"per_100g", None}:
            against = f"--basis is {self.options.basis}, but the row says otherwise" if self.options.basis else None
            raise RecipeError(f"{against or 'has nutriments both per serving and per 100 g'}. Bases cannot be mixed.")
        return amounts, "per_100g" if "per_100g" in bases else "per_serving"

    def basis_of_row(self, stated: StatedBasis | None, plan: Plan) -> StatedBasis | None:
        """`convert` writes per_serving for a file that did not say, so that field is no proof against the flag."""
        if stated == "per_serving" and self.options.basis == "per_recipe":
            self.report("the row's basis is per_serving, but --basis per_recipe was followed")
            return "per_recipe"
        return stated or self.options.basis or plan.layout.basis


def check_size(recipe: Recipe) -> None:
    ingredients, steps = recipe["ingredients"], recipe["steps"]
    limits.check(len(ingredients), limits.INGREDIENT_LINES, "ingredient lines in a recipe")
    limits.check(len(steps), limits.STEPS, "steps in a recipe")
    limits.check_characters(len(recipe["title"] or "") + sum(map(len, ingredients)) + sum(map(len, steps)))

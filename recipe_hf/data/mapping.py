"""One row, under its plan, as a record."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from ..model.records import (
    MAX_INGREDIENT_LINES,
    MAX_STEPS,
    Basis,
    Recipe,
    RecipeError,
    Splitter,
    as_text,
    as_title,
    check_characters,
    check_limit,
    is_unknown,
    key_of,
    plain,
    read_list,
    split_ingredients,
    split_outside_brackets,
    split_steps,
    split_tags,
)
from ..model.servings import is_date, servings_in
from .columns import Plan
from .findings import Findings
from .items import Items, read_items
from .layouts import Doubtful
from .nutriments import NutrimentsOfRow, already_clean, read_basis
from .options import ReadOptions, StatedBasis, quoted
from .values import NUMBER, Numbers, UnreadableError

LARGEST_EXACT_FLOAT = 2**53
MAX_TARGET = 1e18  # its square fits in fp32
SIGNED_NUMBER = re.compile(rf"([-−+]?)({NUMBER})")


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
        if self.options.targets and self.labels:
            recipe["targets"] = {name: self.target(name, row, plan.targets.get(name)) for name in self.options.targets}
        check_size(recipe)
        return recipe

    def target(self, name: str, row: Mapping[Any, Any], column: Any) -> Any:
        value = None if column is None else plain(row[column])
        if key_of(column) == "targets":  # as `convert` and `load_recipes` give them
            value = value.get(name) if isinstance(value, Mapping) else None
        kind = self.options.targets[name]
        read = {"category": self.category, "tags": self.tags, "number": self.number}[kind]
        value = str(value) if isinstance(value, bool) and kind != "number" else value
        try:
            return None if value is None else read(value)
        except RecipeError as error:
            raise RecipeError(f"column {quoted(column)}: {error}") from None

    def number(self, value: Any) -> float | None:
        if is_unknown(value):
            return None
        with suppress(UnreadableError, OverflowError):
            if isinstance(value, str) and (found := SIGNED_NUMBER.fullmatch(value.strip().lower())):
                value = self.numbers.read(found[2]) * (-1 if found[1] in ("-", "−") else 1)
            if isinstance(value, int | float) and abs(value) < MAX_TARGET:
                return float(value)
        raise RecipeError(f"{quoted(value)} is not a number. Give plain numbers, all in one unit, or leave it empty.")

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
    check_limit(len(ingredients), MAX_INGREDIENT_LINES, "ingredient lines in a recipe")
    check_limit(len(steps), MAX_STEPS, "steps in a recipe")
    check_characters(len(recipe["title"] or "") + sum(map(len, ingredients)) + sum(map(len, steps)))

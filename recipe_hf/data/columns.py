"""Which column of a row becomes which field of the record."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from ..model.records import (
    FIELD_BY_KEY,
    MAX_COLUMNS,
    TEXT_FIELDS,
    USUAL_NAMES,
    RecipeError,
    check_limit,
    field_named,
    is_amount_column,
    is_unknown,
    key_of,
    lacks_amounts,
    part_named,
    rank_of,
    read_literal,
    split_ingredients,
    split_outside_brackets,
)
from .items import read_items
from .layouts import USUAL, Doubtful, Layout, Rule, layout_for
from .options import ReadOptions, StatedBasis, quoted
from .values import BASIS, OTHER_NAME, Nutriment, basis_in, nutriment_named, other_nutriment

LIST_FIELDS = ("ingredients", "steps", "tags")
LABEL_FIELDS = ("nutriments", "basis", "tags", "category")
IGNORE = "ignore"
NUMBERED = re.compile(r"(?:str)?(ingredient|ing|step|instruction|direction|tag)s?(?:name|no)?(\d{1,4})(?:name|text)?")
NUMBERED_PART = re.compile(r"(\D*+)(\d{0,4})(\D*)")
ONE_INGREDIENT = ("ingredient", "ingredientname", "zutat")
CACHED_PLANS = 256
NUTRIMENTS_ON_A_BASIS = re.compile(rf"(?:total)?(?:{USUAL_NAMES['nutriments'].replace(' ', '|')})(?:{BASIS}|totals?)?")
FLATTENED = re.compile(r"nutriments[./](.+)")

Meaning = str | Nutriment


@dataclass
class Plan:
    """How to read the rows that have these columns."""

    layout: Layout
    rules: dict[str, Rule] = field(default_factory=dict)  # by field
    nutriments: dict[Any, Nutriment] = field(default_factory=dict)  # by column
    targets: dict[str, Any] = field(default_factory=dict)  # the column of each of the user's, or `targets`
    ignored: list[Any] = field(default_factory=list)
    is_by_ingredient: bool = False  # its columns suggest a row for each ingredient
    basis: StatedBasis | None = None  # that the name of the `nutriments` column states


def meaning_named(name: str) -> Meaning | None:
    if name.lower() in (*USUAL_NAMES, IGNORE):
        return name.lower()
    return nutriment_named(name) or (other_nutriment(name) if OTHER_NAME.fullmatch(name) else None)


def no_text_column(columns: Iterable[Any]) -> RecipeError:
    found = ", ".join(quoted(column) for column in list(columns)[:20])
    return RecipeError(
        f"found no title, ingredients or steps among the columns {found}. "
        "Name them with --columns, as in --columns 'Dish=title,What you need=ingredients'."
    )


def in_order(*cells: Any) -> list[Any]:
    return list(cells)


class OnePerRow(list[Any]):
    """The cells of one column, from the rows of one recipe."""


def parallel_cells(cell: Any, count: int) -> list[Any] | None:
    """The `count` items of a cell, blank ones too."""
    if is_unknown(cell):
        return [None] * count
    if isinstance(cell, str) and isinstance(cell := read_literal(cell), str):
        splits = [cell.splitlines(), *(split_outside_brackets(cell, mark) for mark in "|;,"), cell.split(","), [cell]]
        return next((items for items in splits if len(items) == count), None)
    items = cell if isinstance(cell, list) else [cell]
    return items if len(items) == count else None


def with_amounts(columns: list[Any], foods: Any, *cells: Any) -> Any:
    """Foods in one cell, and their amounts and units in the cells of `columns`."""
    names = foods if isinstance(foods, OnePerRow) else read_items(foods, split_ingredients)
    if not names or all(map(is_unknown, cells)) or not (names is foods or lacks_amounts(names)):
        return foods
    lists = [items for cell in cells if (items := parallel_cells(cell, len(names))) is not None]
    if len(lists) < len(cells):
        return Doubtful(names, "amounts and ingredients differ in number, so the amounts were left out")
    return [dict(zip(("name", *columns), parts, strict=True)) for parts in zip(names, *lists, strict=True)]


def numbered_with_amounts(parts: list[tuple[int, str]], *cells: Any) -> list[Any]:
    items: dict[int, dict[str, Any]] = {}
    for (number, part), cell in zip(parts, cells, strict=True):
        items.setdefault(number, {})[part] = cell
    return [item for _, item in sorted(items.items()) if not all(map(is_unknown, item.values()))]


class Columns:
    def __init__(self, options: ReadOptions, labels: bool = True) -> None:
        self.labels = labels
        self.basis = options.basis
        self.chosen: dict[str, Meaning] = {}
        self.unseen: dict[str, str] = {}
        self.user_targets = {key_of(name): name for name in options.targets}
        self.plan = lru_cache(CACHED_PLANS)(self.new_plan)
        for column, name in options.columns.items():
            if meaning_named(name) is None and meaning_named(column) is not None:
                column, name = name, column  # FIELD=COLUMN can mean only one thing
            if (meaning := meaning_named(name)) is None:
                raise RecipeError(
                    f"--columns: {quoted(name)} is not a field. Give one of {', '.join(USUAL_NAMES)}, {IGNORE}, "
                    "or a nutriment with its unit, such as calories or zinc_mg."
                )
            self.chosen[key_of(column)] = meaning
            self.unseen[key_of(column)] = column

    def meaning_of(self, column: Any) -> Meaning | None:
        key = key_of(column)
        if key in self.user_targets:
            return self.chosen.get(key, IGNORE)  # as far as the record's own fields go
        if numbered := NUMBERED.fullmatch(key):
            return self.chosen.get(key) or FIELD_BY_KEY.get(numbered[1], "ingredients")
        if usual := self.chosen.get(key) or field_named(str(column)) or nutriment_named(str(column)):
            return usual
        if NUTRIMENTS_ON_A_BASIS.fullmatch(key):
            return "nutriments"
        flattened = FLATTENED.fullmatch(str(column))
        return other_nutriment(flattened[1]) if flattened else None

    def is_read(self, meaning: Meaning | None) -> bool:
        is_label = isinstance(meaning, Nutriment) or meaning in LABEL_FIELDS
        return meaning not in (None, IGNORE) and (self.labels or not is_label)

    def count_known(self, names: Iterable[Any]) -> int:
        """How well `names` would do as the columns of a recipe: 0 if none of them is a text field."""
        meanings = {self.meaning_of(name) for name in names if isinstance(name, str) and len(name) < 200} - {None}
        return len(meanings) if meanings.intersection(TEXT_FIELDS) else 0

    def new_plan(self, columns: Sequence[Any]) -> Plan:
        check_limit(len(columns), MAX_COLUMNS, "columns")
        by_key = {key_of(column): column for column in columns}
        for key in by_key:
            self.unseen.pop(key, None)
        layout = layout_for(by_key.keys())
        plan = Plan(layout)
        overruled = {self.chosen[key] for key in by_key.keys() & self.chosen.keys()}
        for name, (keys, read) in layout.rules.items():
            if self.is_read(name) and name not in overruled and keys[0] in by_key and keys[0] not in self.chosen:
                plan.rules[name] = Rule(tuple(by_key.get(key) for key in keys), read)
        used = {column for rule in plan.rules.values() for column in rule.columns}
        candidates: dict[Meaning | None, list[Any]] = {}
        for column in columns:
            if column not in used and self.is_read(meaning := self.meaning_of(column)):
                candidates.setdefault(meaning, []).append(column)
        for meaning, found in candidates.items():
            if isinstance(meaning, str) and meaning not in plan.rules:
                plan.rules[meaning] = self.rule_for(meaning, found)
        if not (layout.rules.keys() & {"ingredients"}):
            self.add_amounts(plan, [column for column in columns if self.meaning_of(column) != IGNORE])
        self.add_nutriments(plan, {t: found for t, found in candidates.items() if isinstance(t, Nutriment)})
        for key, name in self.user_targets.items() if self.labels else ():
            if key in by_key or "targets" in by_key:
                plan.targets[name] = by_key.get(key, by_key.get("targets"))
        used = {
            *plan.nutriments,
            *plan.targets.values(),
            *(column for rule in plan.rules.values() for column in rule.columns),
        }
        used |= {by_key.get(key) for name in LABEL_FIELDS for key in layout.rules.get(name, Rule(())).columns[:1]}
        unused = ((column, self.meaning_of(column)) for column in columns if column not in used)
        plan.ignored = [column for column, meaning in unused if meaning in (None, IGNORE) or self.is_read(meaning)]
        return plan

    def add_amounts(self, plan: Plan, columns: list[Any]) -> None:
        """Amounts and units may have columns of their own: `Amount 1` beside `Ingredient 1`, or one of each."""
        used = {column for rule in plan.rules.values() for column in rule.columns}
        rule = plan.rules.get("ingredients", Rule(()))
        if rule.combine is in_order:
            parts = {}
            for column in columns:
                found = NUMBERED_PART.fullmatch(key_of(column))
                if found and (column in rule.columns or (column not in used and part_named(found[1] + found[3]))):
                    parts[column] = int(found[2] or 0), "name" if column in rule.columns else found[1] + found[3]
            numbers = {parts[column][0] for column in rule.columns if column in parts}
            parts = {column: part for column, part in parts.items() if part[0] in numbers}
            if len(parts) > len(rule.columns):
                plan.rules["ingredients"] = Rule(tuple(parts), partial(numbered_with_amounts, list(parts.values())))
            return
        free = [column for column in columns if column not in used]
        amounts = list(filter(is_amount_column, free))
        foods = rule.columns or [c for c in free if amounts and key_of(c) in ("item", "food", "product", "name")][:1]
        if len(foods) != 1:
            return
        plan.is_by_ingredient = plan.layout is USUAL and (not rule.columns or key_of(foods[0]) in ONE_INGREDIENT)
        if amounts and plan.is_by_ingredient and not plan.rules.keys() & {"id", "title"}:
            raise RecipeError("has a row for each ingredient, but no column of titles or ids to tell its recipe.")
        if amounts:
            plan.rules["ingredients"] = Rule((*foods, *amounts), partial(with_amounts, amounts))

    def rule_for(self, name: str, columns: list[Any]) -> Rule:
        chosen = [column for column in columns if key_of(column) in self.chosen]
        numbered = {column: int(found[2]) for column in columns if (found := NUMBERED.fullmatch(key_of(column)))}
        stems = {key_of(column).rstrip("0123456789") for column in numbered}
        numbered |= {column: 0 for column in columns if key_of(column) in stems}  # `Step`, `Step 2`
        if name in LIST_FIELDS and len(chosen) > 1:
            return Rule(tuple(chosen), None)
        if not chosen and len(numbered) == len(columns):
            return Rule(tuple(sorted(numbered, key=numbered.__getitem__)), in_order)
        ranked = chosen or sorted(columns, key=rank_of)
        if name == "nutriments" and not chosen:
            wanted = "per_100g" if self.basis == "per_100g" else "per_serving"
            ranked.sort(key=lambda column: {wanted: 0, None: 1}.get(basis_in(column), 2))
        alike = rank_of if name in TEXT_FIELDS else key_of
        if len(chosen) > 1 or (len(ranked) > 1 and alike(ranked[0]) == alike(ranked[1])):
            raise rivals(ranked, name)
        return Rule(tuple(ranked if name == "servings" else ranked[:1]), None)

    def add_nutriments(self, plan: Plan, found: Mapping[Nutriment, list[Any]]) -> None:
        """Of columns per 100 g and others, one kind is read. Of kcal and kJ, kcal is."""
        if "nutriments" in plan.rules:
            plan.basis = basis_in(plan.rules["nutriments"].columns[0])
        bases = {nutriment.basis for nutriment in found}
        both = "per_100g" in bases and len(bases) > 1
        names_by_basis = [{n.name for n in found if (n.basis == "per_100g") == side} for side in (True, False)]
        if both and not self.basis and not set.intersection(*names_by_basis):
            raise RecipeError("has some nutriments per 100 g and others per serving. Choose with --basis.")

        def preference(nutriment: Nutriment) -> tuple[bool, bool]:
            return key_of(found[nutriment][0]) not in self.chosen, nutriment.unit in (None, "kj")

        for nutriment in sorted(found, key=preference):
            if both and (nutriment.basis == "per_100g") != (self.basis == "per_100g"):
                continue
            columns = [column for column in found[nutriment] if key_of(column) in self.chosen] or found[nutriment]
            if len(columns) > 1:
                raise rivals(columns, nutriment.name)
            if all(nutriment != taken._replace(unit=nutriment.unit) for taken in plan.nutriments.values()):
                plan.nutriments[columns[0]] = nutriment


def rivals(columns: list[Any], name: str) -> RecipeError:
    return RecipeError(
        f"the columns {quoted(columns[0])} and {quoted(columns[1])} both give {name}. "
        f"Rename one, or leave it out with --columns COLUMN={IGNORE}."
    )

"""Which column of a row becomes which field of the record."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model.errors import RecipeError
from . import limits
from .cells import key_of
from .layouts.known import layout_for
from .layouts.layout import Layout, Rule
from .nutriment_names import BASIS, OTHER_NAME, Nutriment, basis_in, nutriment_named, other_nutriment
from .options import ReadOptions, StatedBasis
from .text import quoted

# Where a row has several names for one field, the earliest here wins.
USUAL_NAMES = {
    "id": "id recipeid uid uuid",
    "title": "title recipetitle recipename name dishname dish recipe headline titel rezept titre nom titulo nombre",
    "ingredients": "ingredients ingredientlines recipeingredient recipeingredients ingredientlist ingredientslist "
    "ingredient zutaten ingredientes",
    "steps": "steps instructions directions recipeinstructions method cookinginstructions cookingdirections "
    "instruction step preparation procedure zubereitung etapes preparacion",
    "servings": "servings recipeservings serves numberofservings portions yield yields recipeyield makes portionen "
    "porciones",
    "nutriments": "nutriments nutrition nutrients nutritionfacts nutritionalinfo nutritioninfo nutritionalinformation "
    "nutritioninformation nutritionalvalues nutritionvalues macros",
    "basis": "basis nutritionbasis nutrimentbasis nutritionper valuesper",
    "tags": "tags keywords labels tag categories",
    "category": "category recipecategory course dishtype mealtype kategorie categorie categoria cuisine",
}
FIELD_BY_KEY = {key: name for name, keys in USUAL_NAMES.items() for key in keys.split()}
RANK = {key: rank for rank, key in enumerate(FIELD_BY_KEY)}
TEXT_FIELDS = ("title", "ingredients", "steps")
LIST_FIELDS = ("ingredients", "steps", "tags")
LABEL_FIELDS = ("nutriments", "basis", "tags", "category")
IGNORE = "ignore"
NUMBERED = re.compile(r"(ingredient|step|instruction|direction|tag)s?(\d{1,4})")
NUTRIMENTS_ON_A_BASIS = re.compile(rf"(?:total)?(?:{USUAL_NAMES['nutriments'].replace(' ', '|')})(?:{BASIS}|totals?)?")
FLATTENED = re.compile(r"nutriments[./](.+)")

Target = str | Nutriment


@dataclass
class Plan:
    """How to read the rows that have these columns."""

    layout: Layout
    rules: dict[str, Rule] = field(default_factory=dict)  # by field
    nutriments: dict[Any, Nutriment] = field(default_factory=dict)  # by column
    ignored: list[Any] = field(default_factory=list)
    basis: StatedBasis | None = None  # that the name of the `nutriments` column states


def target_named(name: str) -> Target | None:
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


class Columns:
    def __init__(self, options: ReadOptions, labels: bool = True) -> None:
        self.labels = labels
        self.basis = options.basis
        self.chosen: dict[str, Target] = {}
        self.unseen: dict[str, str] = {}
        for column, name in options.columns.items():
            if target_named(name) is None and target_named(column) is not None:
                column, name = name, column  # FIELD=COLUMN can mean only one thing
            if (target := target_named(name)) is None:
                raise RecipeError(
                    f"--columns: {quoted(name)} is not a field. Give one of {', '.join(USUAL_NAMES)}, {IGNORE}, "
                    "or a nutriment with its unit, such as calories or zinc_mg."
                )
            self.chosen[key_of(column)] = target
            self.unseen[key_of(column)] = column

    def target_of(self, column: Any) -> Target | None:
        key = key_of(column)
        if numbered := NUMBERED.fullmatch(key):
            return self.chosen.get(key) or FIELD_BY_KEY[f"{numbered[1]}s"]
        if usual := self.chosen.get(key) or FIELD_BY_KEY.get(key) or nutriment_named(str(column)):
            return usual
        if NUTRIMENTS_ON_A_BASIS.fullmatch(key):
            return "nutriments"
        flattened = FLATTENED.fullmatch(str(column))
        return other_nutriment(flattened[1]) if flattened else None

    def is_read(self, target: Target | None) -> bool:
        is_label = isinstance(target, Nutriment) or target in LABEL_FIELDS
        return target not in (None, IGNORE) and (self.labels or not is_label)

    def count_known(self, names: Iterable[Any]) -> int:
        """How well `names` would do as the columns of a recipe: 0 if none of them is a text field."""
        targets = {self.target_of(name) for name in names if isinstance(name, str) and len(name) < 200} - {None}
        return len(targets) if targets.intersection(TEXT_FIELDS) else 0

    def plan(self, columns: Sequence[Any]) -> Plan:
        limits.check(len(columns), limits.COLUMNS, "columns")
        by_key = {key_of(column): column for column in columns}
        for key in by_key:
            self.unseen.pop(key, None)
        if "ingredient" in by_key and by_key.keys() & {"quantity", "amount"} and "ingredient" not in self.chosen:
            raise RecipeError("has a row for each ingredient. Give a row for each recipe, its ingredients in one cell.")
        layout = layout_for(by_key.keys())
        plan = Plan(layout)
        overruled = {self.chosen[key] for key in by_key.keys() & self.chosen.keys()}
        for name, (keys, read) in layout.rules.items():
            if self.is_read(name) and name not in overruled and keys[0] in by_key and keys[0] not in self.chosen:
                plan.rules[name] = Rule(tuple(by_key.get(key) for key in keys), read)
        used = {column for rule in plan.rules.values() for column in rule.columns}
        candidates: dict[Target | None, list[Any]] = {}
        for column in columns:
            if column not in used and self.is_read(target := self.target_of(column)):
                candidates.setdefault(target, []).append(column)
        for target, found in candidates.items():
            if isinstance(target, str) and target not in plan.rules:
                plan.rules[target] = self.rule_for(target, found)
        self.add_nutriments(plan, {t: found for t, found in candidates.items() if isinstance(t, Nutriment)})
        used = {*plan.nutriments, *(column for rule in plan.rules.values() for column in rule.columns)}
        plan.ignored = [column for column in columns if column not in used]
        return plan

    def rule_for(self, name: str, columns: list[Any]) -> Rule:
        chosen = [column for column in columns if key_of(column) in self.chosen]
        numbered = {column: int(found[2]) for column in columns if (found := NUMBERED.fullmatch(key_of(column)))}
        if name in LIST_FIELDS and len(chosen) > 1:
            return Rule(tuple(chosen), None)
        if not chosen and len(numbered) == len(columns):
            return Rule(tuple(sorted(numbered, key=numbered.__getitem__)), in_order)
        ranked = chosen or sorted(columns, key=lambda column: RANK.get(key_of(column), len(RANK)))
        if name == "nutriments" and not chosen:
            wanted = "per_100g" if self.basis == "per_100g" else "per_serving"
            ranked.sort(key=lambda column: {wanted: 0, None: 1}.get(basis_in(column), 2))
        if len(chosen) > 1 or (len(ranked) > 1 and key_of(ranked[0]) == key_of(ranked[1])):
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

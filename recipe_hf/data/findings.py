"""What reading understood and its warnings, kept in bounded memory, and the summary that tells it."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..model.amounts import Kind, read_line
from ..model.records import Basis, Recipe, has_text
from .columns import Plan
from .options import printable

NO_TEXT, NO_INGREDIENTS = "no text at all", "no ingredients"
SAMPLED_RECIPES = 2_000
SAMPLED_CHARACTERS = 2_000_000
COMPARED_RECIPES = 20_000
EXAMPLES = 3
LISTED_NAMES = 40
LISTED_SOURCES = 8
LABELS = ("servings", "nutriments", "tags", "category")
BASIS_WORDS = {"per_serving": "per serving", "per_100g": "per 100 g"}


@dataclass
class LayoutSeen:
    remark: str
    recipes: int = 0
    mappings: dict[str, None] = field(default_factory=dict)
    ignored: dict[str, None] = field(default_factory=dict)


def remember(names: dict[str, None], more: Iterable[str]) -> None:
    for name in more:
        if len(names) > LISTED_NAMES:
            return
        names[name if len(name) <= 80 else f"{name[:30]}...{name[-47:]}"] = None  # a path ends in what tells it apart


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:LISTED_NAMES]) + (" and more" if len(names) > LISTED_NAMES else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(part: int, whole: int) -> str:
    """Never rounded to all or to none."""
    percent = round(100 * part / whole) if part in (0, whole) else min(99, max(1, round(100 * part / whole)))
    return f"{percent}%"


class Findings:
    def __init__(self) -> None:
        self.place = ""
        self.row_problems: list[str] = []
        self.recipes = 0
        self.basis: Basis | None = None
        self.layouts: dict[str, LayoutSeen] = {}
        self.known = dict.fromkeys(LABELS, 0)
        self.nutriments: Counter[str] = Counter()
        self.sampled_lines: list[str] = []
        self.sampled_recipes = self.sampled_characters = 0
        self.fingerprints: set[int] = set()
        self.repeats = 0
        self.problems: Counter[str] = Counter()
        self.examples: defaultdict[str, list[str]] = defaultdict(list)
        self.not_read: dict[str, None] = {}
        self.sources = 0
        self.first_sources: list[str] = []

    def report(self, problem: str, value: str = "") -> None:
        """A problem of the row at `place`."""
        if problem not in self.row_problems:
            self.row_problems.append(problem)
            self.problems[problem] += 1
            if len(self.examples[problem]) < EXAMPLES:
                self.examples[problem].append(f"{self.place}: {value}" if value else self.place)

    def pass_over(self, what: str) -> None:
        remember(self.not_read, [what])

    def add_source(self, name: str, recipes: int) -> None:
        self.sources += 1
        if self.sources <= LISTED_SOURCES:
            self.first_sources.append(f"{name} ({recipes:,})")

    def add_plan(self, plan: Plan) -> None:
        seen = self.layouts.setdefault(plan.layout.name, LayoutSeen(plan.layout.remark))
        sources = {name: rule.columns for name, rule in plan.rules.items()}
        sources |= {nutriment.name: (column,) for column, nutriment in plan.nutriments.items()}
        sources |= {f"targets.{name}": (column,) for name, column in plan.targets.items()}
        for name, columns in sources.items():
            names = " + ".join(str(column) or "(unnamed)" for column in columns if column is not None)
            remember(seen.mappings, [name if names == name else f"{names[:50]} -> {name}"])
        self.ignore(plan, (str(column) or "(unnamed)" for column in plan.ignored))

    def ignore(self, plan: Plan, columns: Iterable[str]) -> None:
        remember(self.layouts[plan.layout.name].ignored, columns)

    def add_recipe(self, recipe: Recipe, plan: Plan) -> None:
        self.recipes += 1
        self.layouts[plan.layout.name].recipes += 1
        for label in LABELS:
            if recipe[label] is not None:  # type: ignore[literal-required]
                self.known[label] += 1
        if recipe["nutriments"] and len(self.nutriments) < 1000:
            self.nutriments.update(list(recipe["nutriments"]))
        if not recipe["ingredients"]:
            self.report(NO_INGREDIENTS if has_text(recipe) else NO_TEXT)
        if self.recipes <= SAMPLED_RECIPES and self.sampled_characters < SAMPLED_CHARACTERS:
            self.sampled_recipes += 1
            self.sampled_lines += recipe["ingredients"]
            self.sampled_characters += sum(map(len, recipe["ingredients"]))
        if self.recipes <= COMPARED_RECIPES and has_text(recipe):
            fingerprint = hash((recipe["title"], *recipe["ingredients"]))
            self.repeats += fingerprint in self.fingerprints
            self.fingerprints.add(fingerprint)

    def among_first(self, count: int) -> str:
        return f" in the first {count:,} recipes" if self.recipes > count else ""

    def facts(self, labels: bool) -> Iterator[tuple[str, str]]:
        if self.sources > 1:
            more = self.sources - len(self.first_sources)
            yield "From", ", ".join(self.first_sources) + (f" and {more:,} more" if more else "")
        for name, seen in self.layouts.items():
            yield "Layout", f"{name}, {counted(seen.recipes, 'recipe')}. {seen.remark}".strip()
            yield "  Columns", listed(seen.mappings)
            yield "  Ignored", listed(seen.ignored)
        shown = LABELS if labels else ("servings",)
        yield "Known", ", ".join(f"{label} {share(self.known[label], self.recipes)}" for label in shown)
        if self.basis:
            coverage = listed(f"{name} {share(count, self.recipes)}" for name, count in self.nutriments.most_common())
            yield "Nutriments", f"{BASIS_WORDS[self.basis]}: {coverage}"
        kinds = [kind for _, _, kind, is_heading in map(read_line, self.sampled_lines) if not is_heading]
        if kinds:
            with_amount = share(sum(kind != Kind.NONE for kind in kinds), len(kinds))
            lines = counted(len(kinds), "ingredient line") + self.among_first(self.sampled_recipes)
            yield "Amounts", f"{with_amount} of {lines} have an amount"
        if self.repeats:
            rows = counted(self.repeats, "row") + self.among_first(COMPARED_RECIPES)
            yield "Repeats", f"{rows} with the title and ingredients of an earlier one, kept"
        yield "Not read", listed(self.not_read)
        for problem, count in self.problems.most_common():
            yield "Problem", f"{counted(count, 'row')}: {problem}"
            yield from (("", example) for example in self.examples[problem])

    def summary(self, labels: bool) -> str:
        lines = [f"Read {counted(self.recipes, 'recipe')}."]
        for topic, fact in self.facts(labels) if self.recipes else ():
            if topic:
                lines += textwrap.wrap(
                    printable(fact),
                    110,
                    initial_indent=f"{topic:<12}",
                    subsequent_indent=" " * 12,
                    break_on_hyphens=False,
                )
            else:
                lines.append(f"{'':<14}{printable(fact)}")
        return "\n".join(lines)
